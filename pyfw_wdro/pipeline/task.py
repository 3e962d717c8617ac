"""What the pipeline needs to know about the thing it minimises."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.algorithms.heuristics.tabu import MeanRisk
from pyfw_wdro.algorithms.incumbent import Incumbent
from pyfw_wdro.algorithms.run import Objective, Run
from pyfw_wdro.algorithms.smoothed import SmoothFunction
from pyfw_wdro.arrays import Array
from pyfw_wdro.result import Status
from pyfw_wdro.sets.base import FeasibleSet


@dataclass(frozen=True)
class Task:
    feasible: FeasibleSet
    searched: FeasibleSet  # `feasible`, followed by any further variables of the method
    # What the method descends, perhaps smoothed or noisy, and what is known of the truth.
    objective: Objective
    measure: Callable[[Array], float]  # the true objective
    convex: bool
    exact: bool  # `measure` is not an estimate
    mixes_by_default: bool  # take a set that does not say whether it is convex as its hull
    # For when time is up: ever quicker stand-ins for `measure`, each with what to call its figure.
    estimates: Sequence[tuple[Callable[[Array], float], str]] = ()
    mean_costs: Array | None = None  # of a linear loss; the objective is nowhere below `mean_costs·z`
    mean_gradient: Callable[[Array], Array] | None = None  # of the mean loss, where that is not linear
    terms: MeanRisk | None = None
    soft: SmoothFunction | None = (
        None  # the true objective, less the structure's 2-norm, with corners rounded
    )
    smoothing: float = 0.0  # at which to start rounding them
    # It gives, from a member, costs that are nowhere above the objective.
    pair_costs: Callable[[Array], Array] | None = None
    lottery: bool = False  # the objective at a hull point is that of drawing one of its vertices
    # A method that does every stage.
    search: Callable[[Run, Incumbent, np.random.Generator], Status] | None = None
    cost: float = 200.0  # of one iteration, roughly in microseconds

    def mixes(self, feasible: FeasibleSet) -> bool:
        """Whether a point of the hull may be returned as a member."""
        return self.mixes_by_default if feasible.convex is None else feasible.convex
