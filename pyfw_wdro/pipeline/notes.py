"""What a summary should say about the problem itself."""

import numpy as np

from pyfw_wdro.losses.base import AffineLoss
from pyfw_wdro.problem import Problem


def problem_notes(problem: Problem) -> list[str]:
    loss, geometry = problem.data.loss, problem.binding_geometry
    if not problem.radius or problem.weigher:
        return []
    if geometry is None:
        return ["No number can move under this metric, so the robust problem equals ERM."]
    notes, metric = [], geometry.metric
    if fixed := np.count_nonzero(metric.variances[: loss.width - loss.labelled] == 0):
        notes.append(f"{fixed} of the {loss.width} numbers in a scenario are constant, and stay fixed.")
    even = isinstance(loss, AffineLoss) and not metric.factor.size and loss.is_even(metric.diagonal)
    if even and not geometry.support and problem.feasible.cardinality is not None:
        notes.append(
            "Under this metric every decision has the same robust term, so the robust problem provably "
            "equals ERM. The default metric tells decisions apart."
        )
    return notes
