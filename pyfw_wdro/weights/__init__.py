"""Rules that weight the scenarios by what is known today, for `Problem(weights=…)`."""

from pyfw_wdro.weights.rules import Recent, Similar

__all__ = ["Recent", "Similar"]
