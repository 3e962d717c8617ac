"""What solving the second stage tells about a batch of scenarios."""

from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Mask


class Reactions(NamedTuple):
    """For B scenarios at one decision `z`, where `bounds + grad_z·(x − z)` is a cut at any other decision `x`.

    That is an optimality cut, which is nowhere above the scenario's value. Where the scenario has no feasible
    recourse it is a feasibility cut: it is positive at `z`, and at most 0 wherever there is one.
    """

    values: Array  # (B,); infinite without a feasible recourse
    bounds: Array  # (B,)
    grad_z: Array  # (B, n)
    grad_xi: Array  # (B, D)
    duals: Array  # (B, rows), of the rows that were asked for
    solutions: Array  # (B, columns), of the variables that were asked for

    @classmethod
    def empty(cls, count: int, size: int, width: int, rows: int = 0, columns: int = 0) -> "Reactions":
        return cls(
            np.zeros(count),
            np.zeros(count),
            *(np.zeros((count, each)) for each in (size, width, rows, columns)),
        )

    @property
    def infeasible(self) -> Mask:
        return self.values == np.inf

    def part(self, rows: slice | Indices | Mask) -> "Reactions":
        return Reactions(*(each[rows] for each in self))
