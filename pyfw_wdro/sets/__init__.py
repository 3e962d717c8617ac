"""Feasible sets. Each has `minimize(direction)`, its linear minimisation oracle (LMO).

For one of your own, use `Callback`, or subclass `FeasibleSet`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.callback import Callback
from pyfw_wdro.sets.choices import Assignments, ChooseK
from pyfw_wdro.sets.formulated import Constrained, Knapsack, Polytope
from pyfw_wdro.sets.paths import Paths
from pyfw_wdro.sets.product import Product
from pyfw_wdro.sets.protocols import HasNeighbourhood, MayBeHeuristic
from pyfw_wdro.sets.simple import Ball, Box, KSparse, Simplex
from pyfw_wdro.sets.space import Space
from pyfw_wdro.sets.splits import Splits
from pyfw_wdro.sets.tours import Tours
from pyfw_wdro.sets.trees import SpanningTrees

__all__ = [
    "Assignments",
    "Ball",
    "Box",
    "Callback",
    "ChooseK",
    "Constrained",
    "FeasibleSet",
    "Flows",
    "HasNeighbourhood",
    "KSparse",
    "Knapsack",
    "MayBeHeuristic",
    "Paths",
    "Polytope",
    "Product",
    "Schedules",
    "Simplex",
    "Space",
    "SpanningTrees",
    "Splits",
    "Tours",
]

# A field's own set lives in its folder under `models`. That imports this package, so these names load on first use.
_IN_MODELS = {"Flows": "traffic.flows", "Schedules": "power.schedules"}

if TYPE_CHECKING:
    from pyfw_wdro.models.power.schedules import Schedules
    from pyfw_wdro.models.traffic.flows import Flows
else:

    def __getattr__(name):
        if name not in _IN_MODELS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"pyfw_wdro.models.{_IN_MODELS[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
