"""The dual of a second stage's linear relaxation, for a recourse matrix that does not vary."""

from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.linear.formulation import Rows
from pyfw_wdro.recourse.program import SecondStage


class DualProgram(NamedTuple):
    """The value is the largest `gains·y + ξ·(slopes·y)`, over `y ≥ lower` with `rows·y` equal to the costs.

    `y` has a multiplier for each row of the second stage, and then one for each finite bound.
    """

    rows: Rows  # one for each second-stage variable
    lower: Array
    gains: Array
    slopes: Rows  # one row for each number of the scenario


def dual_of(stage: SecondStage, z: Array) -> DualProgram:
    count, matrix, right = len(stage.equal), stage.matrix, stage.right
    below, above = np.flatnonzero(stage.lower > -np.inf), np.flatnonzero(stage.upper < np.inf)
    of_below, of_above = count + np.arange(len(below)), count + len(below) + np.arange(len(above))
    terms = [(matrix.column, matrix.row, matrix.value), (below, of_below, 1.0), (above, of_above, -1.0)]
    amounts, certain = right.value * np.append(z, 1.0)[right.coordinate], right.number < 0
    sides = np.bincount(right.place[certain], amounts[certain], count)
    cells, cell = np.unique(right.number[~certain] * count + right.place[~certain], return_inverse=True)
    slopes = (cells // count, cells % count, np.bincount(cell, amounts[~certain]))
    return DualProgram(
        Rows.sparse(len(stage.costs), terms, stage.costs, stage.costs),
        np.r_[np.where(stage.equal, -np.inf, 0.0), np.zeros(len(below) + len(above))],
        np.r_[sides, stage.lower[below], -stage.upper[above]],
        Rows.sparse(stage.width, [slopes], -np.inf, np.inf),
    )
