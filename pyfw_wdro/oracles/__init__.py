"""Values and gradients of the robust objective: exact, tilted and plain."""
