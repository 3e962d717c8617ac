"""Convex sets whose LMO is a formula."""

import copy
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices, as_numbers, as_vector, check_count, check_number
from pyfw_wdro.errors import EmptySetError, InputError
from pyfw_wdro.labels import (
    LabelledShape,
    Labels,
    entry_labels,
    in_order,
    is_labelled,
    shape_of,
)
from pyfw_wdro.linear.constraints import CURVED_TOLERANCE
from pyfw_wdro.linear.formulation import FEASIBILITY, Formulation, Rows
from pyfw_wdro.sets.base import FeasibleSet, as_shape
from pyfw_wdro.sets.protocols import HasFaces, HasFormulation, Reorderable


class Simplex(FeasibleSet, HasFaces):
    """Non-negative weights on `n` items that sum to 1.

    Parameters
    ----------
    n : int
        The number of items.

    Examples
    --------
    >>> fw.sets.Simplex(3).minimize([2, 1, 3])
    array([0., 1., 0.])
    """

    convex = True

    def __init__(self, n: int) -> None:
        check_count("n", n)
        self.shape = (int(n),)

    def vertex(self, direction: Array) -> Array:
        vertex = np.zeros(len(direction))
        vertex[direction.argmin()] = 1.0
        return vertex

    def checked(self, point: Array) -> Array | None:
        weights = point.clip(0, 1)
        return weights if abs(weights.sum() - 1) <= FEASIBILITY else None

    def formulation(self) -> Formulation:
        return _box(np.zeros(self.shape), np.ones(self.shape)).having(
            [Rows.dense(np.ones((1, *self.shape)), 1, 1)]
        )


class Box(FeasibleSet, HasFaces, Reorderable):
    """The decisions with `lower ≤ z ≤ upper`.

    Parameters
    ----------
    lower, upper : array or float
        Finite bounds in the shape of a decision. One of the two may be a single number. A Series or a dict labels
        the coordinates, and a `Problem` matches those labels to its scenario columns.

    Examples
    --------
    >>> fw.sets.Box(0, [5, 8]).minimize([1, -1])
    array([0., 8.])
    """

    convex = True
    _labels: Labels | None = None

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        given = {"lower": lower, "upper": upper}
        named = next((end for end in given.values() if entry_labels(end)), None)
        self._labels = entry_labels(named)
        for name, end in given.items():
            if is_labelled(end):
                own = LabelledShape(shape_of(end if named is None else named), self._labels, "bounds")
                given[name] = in_order(name, end, own)
        ends = [as_numbers(name, end) for name, end in given.items()]
        if ends[0].shape != ends[1].shape and ends[0].ndim and ends[1].ndim:
            raise InputError(f"lower has shape {ends[0].shape} and upper {ends[1].shape}; they must agree.")
        self.shape = as_shape(ends[0].shape or ends[1].shape or 1)
        self.lower = as_vector("lower", np.broadcast_to(ends[0], self.shape), self.shape)
        self.upper = as_vector("upper", np.broadcast_to(ends[1], self.shape), self.shape)
        if (self.lower > self.upper).any():
            index = int((self.lower > self.upper).argmax())
            raise EmptySetError(f"The box is empty: lower is above upper at {self.label(index)}.")

    @property
    def labels(self) -> Labels | None:
        return self._labels

    def label(self, index: int) -> str:
        return repr(self._labels[index]) if self._labels else super().label(index)

    def reordered(self, order: Indices, decision: LabelledShape) -> "Box":
        other = copy.copy(self)
        other.lower, other.upper = self.lower[order], self.upper[order]
        other.shape, other._labels = tuple(decision), decision.labels
        return other

    def vertex(self, direction: Array) -> Array:
        return np.where(direction < 0, self.upper, self.lower)

    def checked(self, point: Array) -> Array | None:
        return self.formulation().checked(point)

    def formulation(self) -> Formulation:
        return _box(self.lower, self.upper)


class Ball(FeasibleSet, HasFormulation):
    """The vectors with `‖z‖ ≤ radius`.

    Parameters
    ----------
    n : int
        The number of coordinates.
    radius : float
        Above 0, in the unit of the decision.
    norm : float
        The order of the norm, from 1 to `numpy.inf`.

    Examples
    --------
    >>> fw.sets.Ball(2, radius=5).minimize([3, -4])
    array([-3.,  4.])
    """

    convex = True

    def __init__(self, n: int, radius: float = 1.0, *, norm: float = 2) -> None:
        check_count("n", n)
        check_number("radius", radius)
        if norm != np.inf:
            check_number("norm", norm)
        if norm < 1:
            raise InputError(f"A ball is convex only for norm ≥ 1, not {norm}.")
        self.shape, self.radius, self.norm = (int(n),), float(radius), float(norm)

    def vertex(self, direction: Array) -> Array:
        if self.norm == np.inf:
            return np.where(direction < 0, self.radius, -self.radius)
        size = np.abs(direction)
        top = size.argmax()
        if self.norm == 1 or size[top] == 0:
            vertex = np.zeros(len(direction))
            vertex[top] = self.radius if direction[top] < 0 else -self.radius
            return vertex
        size = (size / size[top]) ** (1 / (self.norm - 1))
        return np.copysign(size, -direction) * (self.radius / np.linalg.norm(size, self.norm))

    def checked(self, point: Array) -> Array | None:
        point = point.clip(-self.radius, self.radius)
        tolerance = FEASIBILITY if self.norm == 1 else CURVED_TOLERANCE
        return point if np.linalg.norm(point / self.radius, self.norm) <= 1 + tolerance else None

    def formulation(self) -> Formulation:
        """A formulation with an auxiliary variable for each `|z/radius|^norm`.

        Cuts on those converge far faster than cuts on the ball itself.
        """
        size, each = np.full(self.shape, self.radius), np.arange(self.dimension)
        box, powers = _box(-size, size), self.dimension + each
        if self.norm == np.inf:
            return box
        rows = [Rows.sparse(1, [(0, powers, 1)], 0, 1)]
        if self.norm == 1:
            rows += [self._cuts_at(np.full(self.shape, sign)) for sign in (1.0, -1.0)]
        extended = box.with_columns(np.zeros(self.shape), np.ones(self.shape), integer=False)
        return extended.having(rows, [] if self.norm == 1 else [self._separate])

    def _cuts_at(self, touched: Array) -> Rows:
        """For each coordinate, the cut that touches `|z/radius|^norm` at `radius·touched`."""
        each, lengths = np.arange(self.dimension), np.abs(touched)
        slopes = np.copysign(self.norm * lengths ** (self.norm - 1), touched) / self.radius
        terms = [(each, each, slopes), (each, self.dimension + each, -1)]
        return Rows.sparse(len(each), terms, -np.inf, (self.norm - 1) * lengths**self.norm)

    def _separate(self, point: Array) -> Iterator[Rows]:
        scaled = point[: self.dimension] / self.radius
        length = np.linalg.norm(scaled, self.norm)
        if length > 1 + CURVED_TOLERANCE:
            cuts = self._cuts_at(scaled / length)
            yield cuts.subset(np.flatnonzero(cuts.excess(point) > 0))
            normal = np.copysign(np.abs(scaled / length) ** (self.norm - 1), scaled)
            yield Rows.dense(normal[None], -np.inf, self.radius)


class KSparse(FeasibleSet, HasFormulation):
    """The mixtures of the vectors that have `k` entries of `±radius`: `‖z‖_∞ ≤ radius` and `‖z‖₁ ≤ k·radius`.

    Parameters
    ----------
    n : int
        The number of coordinates.
    k : int
        How many entries of a vertex are not 0.
    radius : float
        The size of those entries, in the unit of the decision.

    Examples
    --------
    >>> fw.sets.KSparse(4, 2).minimize([3, -1, -4, 2])
    array([-1.,  0.,  1.,  0.])
    """

    convex = True

    def __init__(self, n: int, k: int, radius: float = 1.0) -> None:
        check_count("n", n)
        check_count("k", k)
        check_number("radius", radius)
        self.shape, self.k, self.radius = (int(n),), int(min(k, n)), float(radius)

    def vertex(self, direction: Array) -> Array:
        vertex, largest = np.zeros(len(direction)), np.argpartition(-np.abs(direction), self.k - 1)[: self.k]
        vertex[largest] = np.where(direction[largest] < 0, self.radius, -self.radius)
        return vertex

    def checked(self, point: Array) -> Array | None:
        return self._l1_ball.checked(point.clip(-self.radius, self.radius))

    def formulation(self) -> Formulation:
        formulation = self._l1_ball.formulation()
        formulation.lower[: self.dimension], formulation.upper[: self.dimension] = -self.radius, self.radius
        return formulation

    @property
    def _l1_ball(self) -> Ball:
        return Ball(self.dimension, self.k * self.radius, norm=1)


def _box(lower: Array, upper: Array) -> Formulation:
    return Formulation(lower, upper, np.zeros(len(lower), bool))
