"""The 2-norm in extended form, with one small cone for each coordinate (Vielma, Dunning, Huchette and Lubin, 2017).

`t ≥ ‖y‖` holds exactly when there are `w_i ≥ y_i²/t` with `Σ w_i ≤ t`. Each tangent `w_i ≥ 2r·y_i − r²·t` has three
entries, and serves every point at which `y_i/t` is near `r`. So far fewer cuts are needed than on the whole norm.
"""

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.linear_part import Extensible
from pyfw_wdro.arrays import ROUNDING, Array, Indices
from pyfw_wdro.linear.formulation import Rows
from pyfw_wdro.reformulation import NormTerm


class Cone:
    """Adds `cost·‖y‖` to a program's objective, where `y` is `scales` times the columns `inputs`."""

    def __init__(self, program: Extensible, inputs: Indices, scales: Array, cost: float) -> None:
        self.inputs, self.scales, self.cost = inputs, scales, cost * (1 - ROUNDING)
        self.length = program.add_columns(self.cost, 0.0, np.inf)
        self._squares = program.add_columns(0.0, np.zeros(len(inputs)), np.inf)
        program.add_rows(Rows.sparse(1, [(0, self._squares, 1), (0, self.length, -1)], -np.inf, 0))

    def tangents(self, coordinates: Indices, ratios: Array) -> Rows:
        """A cut for each of `coordinates`, which is exact where `y_i/‖y‖` is its entry of `ratios`."""
        each = np.arange(len(coordinates))
        terms = [
            (each, self.inputs[coordinates], 2 * ratios * self.scales[coordinates]),
            (each, self.length, -(ratios**2)),
            (each, self._squares[coordinates], -1),
        ]
        return Rows.sparse(len(each), terms, -np.inf, 0)


def add_loadings(program: Extensible, factor: Array, columns: Indices) -> Indices:
    """Add a column for each entry of `factorᵀz`, where `z` is in `columns`, and return them."""
    each = np.arange(factor.shape[1])
    loadings = program.add_columns(0.0, np.full(len(each), -np.inf), np.inf)
    program.add_rows(Rows.sparse(len(each), [(each[:, None], columns, factor.T), (each, loadings, -1)], 0, 0))
    return loadings


def length_unit(norm: NormTerm, typical: Array) -> float:
    """A unit for `y` in which the `w_i` are not far below 1 at the point `typical`, so that no tolerance hides them."""
    largest = float(np.sqrt(norm.diagonal + np.vecdot(norm.factor, norm.factor)).max())
    length = norm.euclidean(typical)[0] / norm.weight
    return min(largest, length / np.sqrt(len(typical)) or largest) or 1.0
