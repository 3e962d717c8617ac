"""Ambiguity sets: the distributions that a decision must hold up against."""

from pyfw_wdro.ambiguity.base import AmbiguitySet
from pyfw_wdro.ambiguity.kernel import MMD
from pyfw_wdro.ambiguity.radius import Confidence, CrossValidation
from pyfw_wdro.ambiguity.reweighting import ChiSquared, KullbackLeibler, Reweighting, Superquantile
from pyfw_wdro.ambiguity.wasserstein.set import Wasserstein
from pyfw_wdro.errors import InputError, UnsupportedError

__all__ = [
    "MMD",
    "AmbiguitySet",
    "ChiSquared",
    "Confidence",
    "CrossValidation",
    "KullbackLeibler",
    "Superquantile",
    "Wasserstein",
    "check_ambiguity",
]


def check_ambiguity(ambiguity: object) -> None:
    """Refuse anything but None and the two kinds of set that have an oracle. Any other would be solved as ERM."""
    if isinstance(ambiguity, Wasserstein | Reweighting | None):
        return
    if isinstance(ambiguity, AmbiguitySet):
        raise UnsupportedError(
            f"{type(ambiguity).__name__} is neither a Wasserstein ball nor a Reweighting, so its worst case "
            "cannot be found. Use Wasserstein, KullbackLeibler, ChiSquared, Superquantile or MMD."
        )
    raise InputError(f"ambiguity must be None or a set such as Wasserstein(radius), not {ambiguity!r}.")
