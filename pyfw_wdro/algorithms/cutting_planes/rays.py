"""Follows a ray of an unbounded master problem, to cut it off or to find that the objective has no minimum."""

import numpy as np

from pyfw_wdro.algorithms.model import Subgradient
from pyfw_wdro.arrays import Array, rounding_error
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.unbounded import runaway

# Distances along a ray, as multiples of the size of its origin. An objective that falls at all of them has no minimum.
_DISTANCES = 100.0 ** np.arange(8)


def point_beyond_minimum(feasible: FeasibleSet, subgradient: Subgradient, origin: Array, ray: Array) -> Array:
    """A point on the ray at which the objective has stopped falling. Raises `UnboundedError` if there is none."""
    step = ray * (max(1.0, float(np.abs(origin).max())) / np.abs(ray).max())
    for distance in _DISTANCES:
        gradient = subgradient(origin + distance * step)[1]
        if gradient @ step >= -rounding_error(0.0, gradient, step):
            return origin + distance * step
    raise UnboundedError(
        f"The objective has no finite optimum: {runaway(feasible, gradient, ray)}. "
        "Give it a bound, or add the constraint that is missing."
    )
