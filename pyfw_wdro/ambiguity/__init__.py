"""Ambiguity sets: the distributions that a decision must hold up against."""

from pyfw_wdro.ambiguity.wasserstein import Wasserstein

__all__ = ["Wasserstein"]
