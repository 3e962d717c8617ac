"""Rows that one 0/1 variable of the decision switches, such as the capacity of a site that may be closed."""

from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Indices, Mask
from pyfw_wdro.recourse.layout import Layout


class Switches(NamedTuple):
    """Coupling rows that share no variable. In each, the decision has one term, whose coordinate is 0 or 1."""

    rows: Indices
    terms: Indices  # the place of that term in `Layout.right`


def switches_of(layout: Layout, binary: Mask) -> Switches:
    """`binary` (n,) marks the coordinates that are 0 or 1 in every feasible decision."""
    matrix, right, count = layout.matrix, layout.right, len(layout.matrix.row_starts) - 1
    of_decision = np.flatnonzero(right.coordinate >= 0)
    term_counts = np.bincount(right.place[of_decision], minlength=len(layout.equal))
    places = right.place[of_decision]
    alone = of_decision[(term_counts[places] == 1) & (places < count) & binary[right.coordinate[of_decision]]]
    # A variable whose bound depends on the decision has its own part in the cut.
    is_taken = np.zeros(len(layout.costs), bool)
    is_taken[layout.bounded_columns[term_counts[count:] > 0]] = True
    chosen = []
    for term in alone:
        row = right.place[term]
        columns = matrix.row_columns[matrix.row_starts[row] : matrix.row_starts[row + 1]]
        if len(columns) and not is_taken[columns].any():
            is_taken[columns] = True
            chosen.append(term)
    terms = np.array(chosen, np.int64)
    return Switches(right.place[terms], terms)
