"""The parts of a reformulation that a linear program holds exactly, without cuts."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.linear.distance import Deviations, WeightedDistance
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.reformulation import NormTerm, Reformulation


class Extensible(Protocol):
    """A linear program that takes further columns and rows."""

    def add_columns(self, cost: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> Indices: ...

    def add_rows(self, rows: Rows) -> None: ...

    def set_costs(self, columns: Indices, costs: ArrayLike) -> None: ...


def add_linear_part(
    program: Extensible, reformulation: Reformulation, formulation: Formulation, size: int, unit: float
) -> Indices:
    """Add the costs and the auxiliary variables to a program that began as `formulation`.

    Its first `size` columns are the decision, and its objective counts in `unit`s.
    Returns the columns on which the terms act.
    """
    columns = reformulation.columns(size)
    if lifted := reformulation.lifted:
        first = len(columns)
        columns = np.r_[columns, program.add_columns(0.0, lifted.lower[first:], lifted.upper[first:])]
        for rows in lifted.rows:
            program.add_rows(rows.on(columns))
    if reformulation.selection:
        program.set_costs(np.arange(size), reformulation.selection.certain / unit)
    program.set_costs(columns, reformulation.linear / unit)
    if reformulation.distance:
        add_distance(program, reformulation.distance, formulation, unit)
    return columns


def add_distance(
    program: Extensible, distance: WeightedDistance, formulation: Formulation, unit: float
) -> None:
    """Add the whole epigraph of a weighted distance, to a program that began as `formulation`."""
    used = np.flatnonzero(distance.rates)
    deviations = Deviations(used, distance.centre[used], formulation.lower[used], formulation.upper[used])
    program.add_rows(
        deviations.rows(program.add_columns(distance.rates[used] / unit, 0.0, deviations.largest))
    )


def add_polyhedral_norm(
    program: Extensible, norm: NormTerm, unit: float, columns: Indices, formulation: Formulation
) -> None:
    """Add the whole epigraph of a 1-norm or an ∞-norm of `columns`, to a program that began as `formulation`."""
    scales: Array = np.sqrt(norm.diagonal)
    each, largest = np.arange(len(scales)), scales.max()
    lengths = program.add_columns(
        norm.weight * largest / unit, np.zeros(len(each) if norm.order == 1 else 1), np.inf
    )
    may_be_negative = (formulation.lower[columns[columns < len(formulation.lower)]] < 0).any()
    for sign in (1, -1) if may_be_negative else (1,):
        terms = [(each, columns, sign * scales / largest), (each, lengths, -1)]
        program.add_rows(Rows.sparse(len(each), terms, -np.inf, 0))
