"""The Wasserstein ball, from the options that users give to its oracles and reformulations."""
