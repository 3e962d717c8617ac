"""What is raised and said when a set is unbounded in some direction."""

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.sets.base import FeasibleSet


class UnboundedDirection(UnboundedError):
    """An LMO has no minimum in the direction that it was given. The objective may have one all the same."""

    @classmethod
    def along(cls, feasible: FeasibleSet, direction: Array, ray: Array) -> "UnboundedDirection":
        return cls(
            f"The set is unbounded: {runaway(feasible, direction, ray)}. Give it a bound. "
            "Only a convex objective whose gradients are free of noise can do without."
        )


def runaway(feasible: FeasibleSet, costs: Array, ray: Array) -> str:
    """Names the coordinate that lowers `costs·z` the most along a `ray` of the set, and the way that it moves."""
    index = int((costs * ray[: len(costs)]).argmin())
    return f"{feasible.label(index)} can {'rise' if ray[index] > 0 else 'fall'} without end"
