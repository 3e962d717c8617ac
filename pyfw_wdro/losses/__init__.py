"""Losses: the cost of a decision in a scenario."""

from pyfw_wdro.losses.base import Loss
from pyfw_wdro.losses.custom import Custom
from pyfw_wdro.losses.linear import Linear
from pyfw_wdro.losses.quadratic import Quadratic

__all__ = ["Custom", "Linear", "Loss", "Quadratic"]
