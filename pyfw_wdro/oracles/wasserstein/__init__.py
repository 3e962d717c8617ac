"""Values and gradients of the worst case over a Wasserstein ball."""
