"""Feasible sets. Each has `minimize(direction)`, its linear minimisation oracle."""

from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.callback import Callback
from pyfw_wdro.sets.product import Product
from pyfw_wdro.sets.simple import Ball, Box, Simplex
from pyfw_wdro.sets.trees import SpanningTrees

__all__ = ["Ball", "Box", "Callback", "FeasibleSet", "Product", "Simplex", "SpanningTrees"]
