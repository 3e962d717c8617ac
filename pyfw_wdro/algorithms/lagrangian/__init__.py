"""Lagrangian decomposition, with diving and local search for its decisions."""
