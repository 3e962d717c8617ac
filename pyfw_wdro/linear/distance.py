"""A weighted 1-norm of the distance from a point, and its linear formulation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.linear.formulation import Rows
from pyfw_wdro.smoothing import larger


@dataclass(frozen=True)
class WeightedDistance:
    """`Σ rates·|z − centre|`."""

    rates: Array  # (n,), from 0 up
    centre: Array  # (n,)

    def value(self, z: Array) -> float:
        return float(self.rates @ np.abs(z - self.centre))

    def subgradient(self, z: Array) -> Array:
        return self.rates * np.sign(z - self.centre)

    def smoothed(self, z: Array, smoothing: float) -> tuple[float, Array, float]:
        """Huber's function in place of each term: the value, the gradient and the smoothing error."""
        if not smoothing:
            return self.value(z), self.subgradient(z), 0.0
        terms = self.rates * (z - self.centre)
        # The terms share the parameter, so that the error does not grow with their number.
        values, shares, errors = larger(-terms, terms, smoothing / len(z))
        return float(values.sum()), self.rates * (2 * shares - 1), float(errors.sum())


class Deviations(NamedTuple):
    """Auxiliary variables `d ≥ |z − centre|`, for the coordinates `columns` of a decision within bounds."""

    columns: Indices
    centre: Array  # this and the bounds have an entry for each of `columns`
    lower: Array
    upper: Array

    @property
    def largest(self) -> Array:
        """The upper bound of each variable, whose lower bound is 0."""
        return np.maximum(self.upper - self.centre, self.centre - self.lower)

    def rows(self, own: Indices) -> Rows:
        """`d ≥ ±(z − centre)` on the variables in the columns `own`. A side that the bounds rule out has no row."""
        blocks = []
        for sign, is_possible in ((1, self.upper > self.centre), (-1, self.lower < self.centre)):
            used = np.flatnonzero(is_possible)
            each = np.arange(len(used))
            terms = [(each, self.columns[used], sign), (each, own[used], -1)]
            blocks.append(Rows.sparse(len(used), terms, -np.inf, sign * self.centre[used]))
        return Rows.stacked(blocks)
