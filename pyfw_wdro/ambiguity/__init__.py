"""Ambiguity sets: the distributions that a decision must hold up against."""

from pyfw_wdro.ambiguity.base import Ambiguity
from pyfw_wdro.ambiguity.radius import Confidence, CrossValidation
from pyfw_wdro.ambiguity.wasserstein import Wasserstein

__all__ = ["Ambiguity", "Confidence", "CrossValidation", "Wasserstein"]
