"""The Wasserstein ball, from the options that users give to its oracles and reformulations."""

from pyfw_wdro.ambiguity.wasserstein.set import Wasserstein

__all__ = ["Wasserstein"]
