"""Ambiguity sets: the distributions that a decision must hold up against."""

from pyfw_wdro.ambiguity.base import AmbiguitySet, FittedSet
from pyfw_wdro.ambiguity.base import check_ambiguity as check_ambiguity
from pyfw_wdro.ambiguity.kernel import MMD
from pyfw_wdro.ambiguity.moments import Moments
from pyfw_wdro.ambiguity.radius import Confidence, CrossValidation
from pyfw_wdro.ambiguity.reweighting import ChiSquared, KullbackLeibler, Reweighting, Superquantile
from pyfw_wdro.ambiguity.wasserstein import Wasserstein
from pyfw_wdro.oracles.base import Evaluation, Oracle

__all__ = [
    "MMD",
    "AmbiguitySet",
    "ChiSquared",
    "Confidence",
    "CrossValidation",
    "Evaluation",
    "FittedSet",
    "KullbackLeibler",
    "Moments",
    "Oracle",
    "Reweighting",
    "Superquantile",
    "Wasserstein",
]
