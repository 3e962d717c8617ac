"""Fixes variables before the tree is built, by a linear function under the objective."""

from dataclasses import replace

import numpy as np

from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import Minorant, SolveState
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.sets.protocols import HasProbes


def fixed_by_bound(model: Model, state: SolveState, formulation: Formulation) -> Formulation:
    """Fix at 0 each integer variable that alone loses to the incumbent, such as one with a forbidding cost."""
    feasible, value, minorant = model.feasible, state.best.value, _best_minorant(model, state)
    if minorant is None:
        return formulation
    (offset, slope), size = minorant, feasible.dimension
    lower, upper = formulation.lower[:size], formulation.upper[:size]
    least_anywhere = float(slope @ np.where(slope > 0, lower, np.where(slope < 0, upper, 0.0)))
    least = least_anywhere + np.maximum(slope, 0)
    if isinstance(feasible, HasProbes):
        least = np.maximum(least, feasible.least_with_each(slope))
    margin = 1e-9 * (abs(value) + abs(offset) + abs(least_anywhere))
    excluded = np.flatnonzero(formulation.integer[:size] & (lower == 0) & (offset + least > value + margin))
    narrowed = formulation.upper.copy()
    narrowed[excluded] = 0
    return replace(formulation, upper=narrowed)


def _best_minorant(model: Model, state: SolveState) -> Minorant | None:
    """For probing, the smoothed gradient less its smoothing error is tighter than a subgradient from a kink."""
    objective = state.run.objective
    if not (isinstance(model.feasible, HasProbes) and state.relaxation and objective.convex):
        mean_costs, constant = model.structure.mean_costs, model.structure.constant
        return state.minorant or (None if mean_costs is None else Minorant(constant, mean_costs))
    value, gradient = objective.evaluate(state.relaxed)
    error = objective.smoother.latest_error if objective.smoother else 0.0
    return Minorant.touching(state.relaxed, value - error, gradient)
