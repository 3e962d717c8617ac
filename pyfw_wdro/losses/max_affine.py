"""The maximum and the minimum of affine pieces."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Shape, as_vector, filled
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import (
    Labels,
    NamesDecision,
    filled_in_order,
    first_labels,
    is_frame,
    is_labelled,
    is_series,
    labelled,
    labels_of,
    matrix_in_order,
    tables_as_frames,
)
from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.losses.base import FlatLoss, Loss
from pyfw_wdro.losses.negated import negation_of
from pyfw_wdro.losses.protocols import Negatable, OnePerCoordinate


@dataclass(frozen=True, eq=False, kw_only=True)
class Piece:
    """One piece of `MaxAffine` or `MinAffine`: `ξᵀ(matrix·z + slope) + linearᵀz + constant`.

    A scenario `ξ` has D numbers, and the decision `z` has n. Labelled input is matched by label: `slope` and the index
    of a frame to the scenario columns, and `linear` and its columns to the decision. What a dict leaves out is 0.

    Parameters
    ----------
    matrix : array (D, n) or float
        A number stands for that multiple of the identity, and then D must equal n.
    slope : array (D,) or float
        The coefficients of the scenario alone. A number fills them all.
    linear : array (n,) or float
        The coefficients of the decision alone. A number fills them all.
    constant : float
        In the unit of the loss.

    Examples
    --------
    >>> over_budget = fw.losses.Piece(matrix=1, constant=-2)  # ξᵀz − 2
    >>> fw.Problem(fw.losses.MaxAffine([over_budget]), fw.sets.Simplex(2), [[1, 5]]).losses([0, 1])
    array([3.])
    """

    matrix: ArrayLike = 0.0
    slope: ArrayLike = 0.0
    linear: ArrayLike = 0.0
    constant: float = 0.0

    def __post_init__(self) -> None:
        tables_as_frames(self, "matrix")


@dataclass(frozen=True, eq=False)
class MaxAffine(Loss, NamesDecision):
    """The largest of several affine pieces: a hinge, a penalty, or the worst of several loads.

    It is convex and its worst case is exact, so minimising it comes with a proof.

    Parameters
    ----------
    pieces : sequence of Piece
        At least one.

    Examples
    --------
    >>> overrun = fw.losses.MaxAffine([fw.losses.Piece(), fw.losses.Piece(matrix=1, constant=-2)])
    >>> fw.Problem(overrun, fw.sets.Simplex(2), [[1, 5], [3, 1]]).losses([0, 1])  # max(0, ξᵀz − 2)
    array([3., 0.])
    """

    pieces: Sequence[Piece]

    def __post_init__(self) -> None:
        _check_pieces("MaxAffine", self.pieces)

    def decision_labels(self, shape: Shape) -> Labels | None:
        return _decision_labels(self.pieces)

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        return _flat(self.pieces, decision, scenario)


@dataclass(frozen=True, eq=False)
class MinAffine(Loss, NamesDecision):
    """The least of several affine pieces: a profit that is capped by demand, or a piecewise linear utility.

    It is concave, so maximising it with `Problem(sense="max")` has an exact worst case and comes with a proof.
    Minimising it has neither.

    Parameters
    ----------
    pieces : sequence of Piece
        At least one.

    Examples
    --------
    Buy `z` units at 1, and sell them at 3 up to the demand `ξ`:

    >>> profit = fw.losses.MinAffine([fw.losses.Piece(linear=2), fw.losses.Piece(slope=3, linear=-1)])
    >>> fw.Problem(profit, fw.sets.Box([0], [20]), [[4], [12]]).losses([10])
    array([ 2., 20.])
    """

    pieces: Sequence[Piece]

    def __post_init__(self) -> None:
        _check_pieces("MinAffine", self.pieces)

    def decision_labels(self, shape: Shape) -> Labels | None:
        return _decision_labels(self.pieces)

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        # The least of some pieces is minus the largest of their negatives.
        cost = _flat(self.pieces, decision, scenario).with_negated_pieces()
        return cost.named("The MinAffine loss").negated()


def _check_pieces(name: str, pieces: object) -> None:
    if not isinstance(pieces, Sequence) or {type(piece) for piece in pieces} != {Piece}:
        raise InputError(f"{name} takes a list of losses.Piece(…), with at least one.")


def _decision_labels(pieces: Sequence[Piece]) -> Labels | None:
    """A dict may leave coordinates out, so it does not name the decision."""
    in_vectors = (labels_of(piece.linear) for piece in pieces if is_series(piece.linear))
    return first_labels(*in_vectors, *(labels_of(piece.matrix, 1) for piece in pieces))


def _flat(pieces: Sequence[Piece], decision: Shape, scenario: Shape) -> "_FlatMaxAffine":
    for index, piece in enumerate(pieces):
        if is_labelled(piece.matrix) and not is_frame(piece.matrix) and labels_of(piece.matrix):
            raise InputError(
                f"Piece {index}'s matrix has labels on one axis only. Pass it as a pandas frame."
            )
    if not any(not np.ndim(piece.matrix) and piece.matrix != 0 for piece in pieces):
        return _FlatMaxAffine(pieces, decision, scenario)
    if labelled(scenario).labels is None and math.prod(scenario) == math.prod(decision):
        scenario = decision
    return _PairedMaxAffine(pieces, decision, scenario)


class _FlatMaxAffine(PiecewiseLoss, Negatable):
    name = "The MaxAffine loss"
    convex = True

    def __init__(self, pieces: Sequence[Piece], decision: Shape, scenario: Shape) -> None:
        size, width = math.prod(decision), math.prod(scenario)
        self.width = width
        # A piece's matrix is either in `_matrices`, by the piece's index, or a multiple of the identity.
        self._matrices: dict[int, Array] = {}
        self._multiples, self._constants = np.zeros(len(pieces)), np.zeros(len(pieces))
        self._slopes, self._linears = np.zeros((len(pieces), width)), np.zeros((len(pieces), size))
        for index, piece in enumerate(pieces):
            whose = f"Piece {index}'s"
            self._slopes[index] = filled_in_order(f"{whose} slope", piece.slope, scenario, sparse=True)
            self._linears[index] = filled_in_order(f"{whose} linear", piece.linear, decision, sparse=True)
            self._constants[index] = filled(f"{whose} constant", piece.constant, 1)[0]
            if np.ndim(piece.matrix):
                matrix = matrix_in_order(f"piece {index}'s matrix", piece.matrix, scenario, decision)
                entries = as_vector(f"{whose} matrix", matrix, (width, size))
                self._matrices[index] = entries.reshape(width, size)
            else:
                self._multiples[index] = filled(f"{whose} matrix", piece.matrix, 1)[0]
        if self._multiples.any() and width != size:
            raise InputError(
                f"A piece's matrix must have shape {(width, size)}; a number would make it square."
            )

    def negated(self) -> FlatLoss:
        if len(self._constants) == 1:
            return self.with_negated_pieces()
        return negation_of(self, convex=False)

    def with_negated_pieces(self) -> "_FlatMaxAffine":
        other = copy.copy(self)
        other._matrices = {index: -matrix for index, matrix in self._matrices.items()}
        other._multiples, other._constants = -self._multiples, -self._constants
        other._slopes, other._linears = -self._slopes, -self._linears
        return other

    def pieces(self, z: Array) -> tuple[Array, Array]:
        slopes = self._slopes.copy()
        if self._multiples.any():
            slopes += np.outer(self._multiples, z)
        for index, matrix in self._matrices.items():
            slopes[index] += matrix @ z
        return slopes[None], (self._linears @ z + self._constants)[None]

    def vector_jacobian_product(self, z: Array, moments: Array, masses: Array) -> Array:
        gradients = masses[:, 0] @ self._linears
        if self._multiples.any():
            gradients += self._multiples @ moments[:, 0]
        for index, matrix in self._matrices.items():
            gradients += moments[:, 0, index] @ matrix
        return gradients


class _PairedMaxAffine(_FlatMaxAffine, OnePerCoordinate):
    """Some piece's matrix is a multiple of the identity, which pairs each number of a scenario with a coordinate."""
