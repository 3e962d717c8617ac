"""What one solve of validation hands on to the next."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyfw_wdro.algorithms.start import even_mixture
from pyfw_wdro.arrays import Array
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, Result
from pyfw_wdro.sets.protocols import Unbounded, has_formulation, lmo_is_mip


def reuses_decisions(problem: Problem) -> bool:
    """Whether its solves are searches, which start from earlier decisions and take their first cuts at them."""
    return lmo_is_mip(problem.domain) and has_formulation(problem.domain)


def warm_start(problem: Problem, latest: Result | None, decisions: Sequence[Array] = ()) -> ActiveSet | None:
    """From the `latest` result on the same set or, for a search, from earlier flat `decisions` on any rows.

    A cut belongs to its scenarios and its radius, but the point at which it was taken serves any others.
    """
    size = problem.domain.dimension
    if latest and latest.active_set:
        return replace(latest.active_set, shape=(size,))
    if latest and isinstance(problem.domain, Unbounded):
        return ActiveSet.at(latest.decision.reshape(-1))
    if not reuses_decisions(problem):
        return None
    # A constraint may have been rebuilt on other rows.
    feasible = [each for each in decisions if problem.domain.checked(each) is not None]
    return even_mixture(np.array(feasible)) if feasible else None
