"""Follows a ray of an unbounded master problem, to cut it off or to find that the objective has no minimum."""

from pyfw_wdro.algorithms.model import Subgradient
from pyfw_wdro.arrays import Array, rounding_error
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.linear.formulation import along
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.unbounded import runaway


def point_beyond_minimum(feasible: FeasibleSet, subgradient: Subgradient, origin: Array, ray: Array) -> Array:
    """A point on the ray at which the objective has stopped falling. Raises `UnboundedError` if there is none."""
    for point in along(origin, ray):
        gradient = subgradient(point)[1]
        if gradient @ ray >= -rounding_error(0.0, gradient, ray):
            return point
    raise UnboundedError(
        f"The objective has no finite optimum: {runaway(feasible, gradient, ray)}. "
        "Give it a bound, or add the constraint that is missing."
    )
