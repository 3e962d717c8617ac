"""Ambiguity sets that move no scenario, and only change how much each counts."""

from pyfw_wdro.ambiguity.reweighting.base import Reweighting
from pyfw_wdro.ambiguity.reweighting.divergences import ChiSquared, KullbackLeibler
from pyfw_wdro.ambiguity.reweighting.superquantile import Superquantile

__all__ = ["ChiSquared", "KullbackLeibler", "Reweighting", "Superquantile"]
