"""Branch and bound, and the relaxations that bound its nodes."""
