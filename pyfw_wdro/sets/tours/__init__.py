"""Hamiltonian cycles: the set, its local search, its cuts and its lower bound."""

from pyfw_wdro.sets.tours.set import Tours

__all__ = ["Tours"]
