"""Oracles: the value and the gradient of the worst-case objective, for each pair of loss and ambiguity set."""
