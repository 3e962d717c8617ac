"""Says which constraint leaves a set empty, and by how much."""

import math
from collections.abc import Sequence

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import EmptySetError, UnboundedError
from pyfw_wdro.highs.minimizer import Minimizer
from pyfw_wdro.labels import NoLabelsError
from pyfw_wdro.linear.constraints import Constraint
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.linear.limits import ExplainsConflict


def conflict(base: Formulation, constraints: Sequence[Constraint], shape: Shape) -> str | None:
    """A sentence on the first constraint that empties the linear relaxation, if that one can explain itself.

    Those that can are imposed last, so that they are the ones to blame.
    """
    for constraint in sorted(constraints, key=lambda each: isinstance(each, ExplainsConflict)):
        try:
            narrower = constraint.impose(base, shape)
            _least(narrower, np.zeros(len(narrower.lower)))
        except NoLabelsError:
            continue
        except EmptySetError:
            return (
                constraint.conflict(base, shape, _least) if isinstance(constraint, ExplainsConflict) else None
            )
        base = narrower
    return None


def _least(formulation: Formulation, costs: Array) -> float:
    try:
        return float(costs @ Minimizer(formulation.relaxed())(costs))
    except UnboundedError:
        return -math.inf
