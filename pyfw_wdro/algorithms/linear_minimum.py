"""The least value of a linear function over a set, with a decision and a proven bound even if it is cut short."""

from collections.abc import Callable

import numpy as np

from pyfw_wdro.arrays import Array, rounding_error
from pyfw_wdro.highs.minimizer import Minimizer
from pyfw_wdro.linear.certificate import UnboundedProgram
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.protocols import formulation_of, lmo_is_mip, lmo_is_relaxed
from pyfw_wdro.sets.unbounded import UnboundedDirection


def linear_minimum(
    feasible: FeasibleSet, direction: Array, nodes: float, keep: Callable[[Array], object]
) -> float:
    """Pass the best feasible solution for `direction` to `keep`, and return a proven bound on `direction·z`.

    Where the LMO is a MIP, it gives up after about `nodes` nodes, and a stop still passes on the best point so far.
    """
    if not lmo_is_mip(feasible) or formulation_of(feasible) is None:
        vertex = feasible.vertex(direction)
        if not lmo_is_relaxed(feasible) or feasible.checked(vertex) is not None:
            keep(vertex)
            rounding = rounding_error(0.0, direction, vertex)
            return float(direction @ vertex) - feasible.suboptimality(direction) - rounding
        keep(feasible.nearest(vertex))
    formulation = formulation_of(feasible)
    try:
        return -np.inf if formulation is None else Minimizer(formulation).search(direction, nodes, keep)
    except UnboundedProgram as unbounded:
        raise UnboundedDirection.along(feasible, direction, unbounded.ray) from None
