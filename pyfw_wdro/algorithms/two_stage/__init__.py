"""Two-stage programs: the L-shaped method (Benders decomposition), its integer form, and the extensive form."""
