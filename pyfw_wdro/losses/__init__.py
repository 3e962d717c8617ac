"""Losses: the cost of a decision in a scenario."""

from pyfw_wdro.losses.base import Loss
from pyfw_wdro.losses.custom import Custom
from pyfw_wdro.losses.cvar import MeanCVaR
from pyfw_wdro.losses.dispatch import Dispatch
from pyfw_wdro.losses.distance import Distance
from pyfw_wdro.losses.facility import Facility
from pyfw_wdro.losses.generators import Generator
from pyfw_wdro.losses.learning import Hinge, Logistic, Quantile, Squared
from pyfw_wdro.losses.linear import Linear
from pyfw_wdro.losses.max_affine import MaxAffine, MinAffine, Piece
from pyfw_wdro.losses.newsvendor import Newsvendor
from pyfw_wdro.losses.quadratic import Quadratic
from pyfw_wdro.losses.recourse import Recourse
from pyfw_wdro.losses.traffic import Traffic, TrafficCapacities

__all__ = [
    "Custom",
    "Dispatch",
    "Distance",
    "Facility",
    "Generator",
    "Hinge",
    "Linear",
    "Logistic",
    "Loss",
    "MaxAffine",
    "MeanCVaR",
    "MinAffine",
    "Newsvendor",
    "Piece",
    "Quadratic",
    "Quantile",
    "Recourse",
    "Squared",
    "Traffic",
    "TrafficCapacities",
]
