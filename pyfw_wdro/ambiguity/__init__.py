"""Ambiguity sets: the distributions that a decision must hold up against."""

from pyfw_wdro.ambiguity.base import AmbiguitySet
from pyfw_wdro.ambiguity.kernel import MMD
from pyfw_wdro.ambiguity.radius import Confidence, CrossValidation
from pyfw_wdro.ambiguity.reweighting import ChiSquared, KullbackLeibler, Reweighting, Superquantile
from pyfw_wdro.ambiguity.wasserstein.set import Wasserstein
from pyfw_wdro.errors import InputError

__all__ = [
    "MMD",
    "AmbiguitySet",
    "ChiSquared",
    "Confidence",
    "CrossValidation",
    "KullbackLeibler",
    "Reweighting",
    "Superquantile",
    "Wasserstein",
    "check_ambiguity",
]


def check_ambiguity(ambiguity: object) -> None:
    if not isinstance(ambiguity, AmbiguitySet | None):
        raise InputError(f"ambiguity must be None or a set such as Wasserstein(radius), not {ambiguity!r}.")
