"""Losses: the cost of a decision in a scenario.

For one of your own, use `Custom`, or subclass `PiecewiseLoss`, which gets an exact worst case, or `FlatLoss`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.losses.base import FlatLoss, Loss
from pyfw_wdro.losses.custom import Custom
from pyfw_wdro.losses.cvar import CVaR, MeanCVaR
from pyfw_wdro.losses.distance import Distance
from pyfw_wdro.losses.learning import Hinge, Logistic, Quantile, Squared
from pyfw_wdro.losses.linear import Linear
from pyfw_wdro.losses.max_affine import MaxAffine, MinAffine, Piece
from pyfw_wdro.losses.newsvendor import Newsvendor
from pyfw_wdro.losses.protocols import HasGradXi, MayBeThreadSafe, Negatable
from pyfw_wdro.losses.quadratic import Quadratic
from pyfw_wdro.losses.recourse import Recourse
from pyfw_wdro.losses.transaction_costs import TransactionCosts

__all__ = [
    "CVaR",
    "Custom",
    "Dispatch",
    "Distance",
    "Facility",
    "FlatLoss",
    "Generator",
    "HasGradXi",
    "Hinge",
    "Linear",
    "Logistic",
    "Loss",
    "MaxAffine",
    "MayBeThreadSafe",
    "MeanCVaR",
    "MinAffine",
    "Negatable",
    "Newsvendor",
    "Piece",
    "PiecewiseLoss",
    "Quadratic",
    "Quantile",
    "Recourse",
    "Squared",
    "Traffic",
    "TrafficCapacities",
    "TransactionCosts",
]

# A field's own loss lives in its folder under `models`. That imports this package, so these names load on first use.
_IN_MODELS = {
    "Dispatch": "power.dispatch",
    "Facility": "facility.loss",
    "Generator": "power.generator",
    "Traffic": "traffic.losses",
    "TrafficCapacities": "traffic.losses",
}

if TYPE_CHECKING:
    from pyfw_wdro.models.facility.loss import Facility
    from pyfw_wdro.models.power.dispatch import Dispatch
    from pyfw_wdro.models.power.generator import Generator
    from pyfw_wdro.models.traffic.losses import Traffic, TrafficCapacities
else:

    def __getattr__(name):
        if name not in _IN_MODELS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"pyfw_wdro.models.{_IN_MODELS[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
