"""The obvious answer to a problem: the set's LMO at the mean costs. No solve returns anything worse."""

from collections.abc import Callable

import numpy as np

from pyfw_wdro.arrays import Array, rounding_error
from pyfw_wdro.highs.minimizer import Minimizer
from pyfw_wdro.sets.base import FeasibleSet


def linear_minimum(
    feasible: FeasibleSet, direction: Array, nodes: float, keep: Callable[[Array], object]
) -> float:
    """Pass the best feasible solution for `direction` to `keep`, and return a proven bound on `direction·z`.

    Where the LMO is a MIP, it gives up after about `nodes` nodes, and a stop still passes on the best point so far.
    """
    if not feasible.costly or feasible.formulation() is None:
        vertex = feasible.vertex(direction)
        if not feasible.overshoots or feasible.checked(vertex) is not None:
            keep(vertex)
            rounding = rounding_error(0.0, direction, vertex)
            return float(direction @ vertex) - feasible.suboptimality(direction) - rounding
        keep(feasible.nearest(vertex))
    formulation = feasible.formulation()
    return -np.inf if formulation is None else Minimizer(formulation).search(direction, nodes, keep)
