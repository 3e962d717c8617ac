"""Convex sets whose LMO is a formula."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, as_numbers, as_vector, check_count, check_number
from pyfw_wdro.errors import EmptySetError, InputError
from pyfw_wdro.linear.constraints import FEASIBILITY
from pyfw_wdro.linear.description import Description, Rows
from pyfw_wdro.sets.base import FeasibleSet, as_shape


class Simplex(FeasibleSet):
    """Non-negative weights on `n` items that sum to 1."""

    convex = True

    def __init__(self, n: int) -> None:
        check_count("n", n)
        self.shape = (int(n),)

    def vertex(self, direction: Array) -> Array:
        corner = np.zeros(len(direction))
        corner[direction.argmin()] = 1.0
        return corner

    def describe(self) -> Description:
        return _box(np.zeros(self.shape), np.ones(self.shape)).having(
            [Rows.dense(np.ones((1, *self.shape)), 1, 1)]
        )


class Box(FeasibleSet):
    """`lower ≤ z ≤ upper`. One of the two may be a single number."""

    convex = True

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        ends = as_numbers("lower", lower), as_numbers("upper", upper)
        if ends[0].shape != ends[1].shape and ends[0].ndim and ends[1].ndim:
            raise InputError(f"lower has shape {ends[0].shape} and upper {ends[1].shape}; they must agree.")
        self.shape = as_shape(ends[0].shape or ends[1].shape or 1)
        self.lower = as_vector("lower", np.broadcast_to(ends[0], self.shape), self.shape)
        self.upper = as_vector("upper", np.broadcast_to(ends[1], self.shape), self.shape)
        if (self.lower > self.upper).any():
            index = int((self.lower > self.upper).argmax())
            raise EmptySetError(f"The box is empty: lower is above upper at coordinate {index}.")

    def vertex(self, direction: Array) -> Array:
        return np.where(direction < 0, self.upper, self.lower)

    def describe(self) -> Description:
        return _box(self.lower, self.upper)


class Ball(FeasibleSet):
    """`‖z‖ ≤ radius` in `n` dimensions, for any `norm` from 1 to `numpy.inf`."""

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
            corner = np.zeros(len(direction))
            corner[top] = self.radius if direction[top] < 0 else -self.radius
            return corner
        size = (size / size[top]) ** (1 / (self.norm - 1))
        return np.copysign(size, -direction) * (self.radius / np.linalg.norm(size, self.norm))

    def describe(self) -> Description:
        size, each = np.full(self.shape, self.radius), np.arange(self.dimension)
        box = _box(-size, size)
        if self.norm != 1:
            return box if self.norm == np.inf else box.having(separators=[self._tangent])
        length = self.dimension + each  # helpers for |z|
        rows = [
            Rows.sparse(len(each), [(each, each, sign), (each, length, 1)], 0, np.inf) for sign in (1, -1)
        ]
        return box.widened(0 * size, size, False).having(
            [*rows, Rows.sparse(1, [(0, length, 1)], 0, self.radius)]
        )

    def _tangent(self, point: Array) -> Iterator[Rows]:
        point = point[: self.dimension]
        length = np.linalg.norm(point, self.norm)
        if length > self.radius * (1 + FEASIBILITY):
            yield Rows.dense(
                np.copysign(np.abs(point / length) ** (self.norm - 1), point)[None], -np.inf, self.radius
            )


class KSparse(FeasibleSet):
    """Mixtures of the vectors with `k` entries of `±radius`: `‖z‖_∞ ≤ radius` and `‖z‖₁ ≤ k·radius`."""

    convex = True

    def __init__(self, n: int, k: int, radius: float = 1.0) -> None:
        check_count("n", n)
        check_count("k", k)
        check_number("radius", radius)
        self.shape, self.k, self.radius = (int(n),), int(min(k, n)), float(radius)

    def vertex(self, direction: Array) -> Array:
        corner, largest = np.zeros(len(direction)), np.argpartition(-np.abs(direction), self.k - 1)[: self.k]
        corner[largest] = np.where(direction[largest] < 0, self.radius, -self.radius)
        return corner

    def describe(self) -> Description:
        wider = Ball(self.dimension, self.k * self.radius, norm=1).describe()
        return replace(wider, lower=wider.lower.clip(-self.radius), upper=wider.upper.clip(max=self.radius))


def _box(lower: Array, upper: Array) -> Description:
    return Description(lower, upper, np.zeros(len(lower), bool))
