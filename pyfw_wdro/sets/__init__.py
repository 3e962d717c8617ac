"""Feasible sets. Each has `minimize(direction)`, its linear minimisation oracle."""

from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.callback import Callback
from pyfw_wdro.sets.choices import Assignments, ChooseK
from pyfw_wdro.sets.flows import Flows
from pyfw_wdro.sets.formulated import Constrained, Knapsack, Polytope
from pyfw_wdro.sets.paths import Paths
from pyfw_wdro.sets.product import Product
from pyfw_wdro.sets.schedules import Schedules
from pyfw_wdro.sets.simple import Ball, Box, KSparse, Simplex
from pyfw_wdro.sets.space import Space
from pyfw_wdro.sets.splits import Splits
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
    "KSparse",
    "Knapsack",
    "Paths",
    "Polytope",
    "Product",
    "Schedules",
    "Simplex",
    "Space",
    "SpanningTrees",
    "Splits",
]
