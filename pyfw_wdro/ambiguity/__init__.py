"""Ambiguity sets: the distributions that a decision must hold up against."""

from pyfw_wdro.ambiguity.base import Ambiguity
from pyfw_wdro.ambiguity.kernel import MMD
from pyfw_wdro.ambiguity.radius import Confidence, CrossValidation
from pyfw_wdro.ambiguity.reweighting import ChiSquared, KullbackLeibler, Superquantile
from pyfw_wdro.ambiguity.wasserstein import Wasserstein

__all__ = [
    "MMD",
    "Ambiguity",
    "ChiSquared",
    "Confidence",
    "CrossValidation",
    "KullbackLeibler",
    "Superquantile",
    "Wasserstein",
]
