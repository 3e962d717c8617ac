"""What a loss that is built around another one takes over from it."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.losses.base import FlatLoss, Labeller
from pyfw_wdro.losses.protocols import class_count, is_thread_safe, program_cost


@cache
def class_with(*bases: type) -> type:
    """A loss declares its protocols by inheritance, so each combination of them needs a class."""
    return type(bases[0].__name__.lstrip("_"), bases, {})


class Wrapper(FlatLoss):
    """It has the names, the sizes and the layout of points of `inner`. Its class comes from `class_with`."""

    def __init__(self, inner: FlatLoss, convex: bool) -> None:
        self.inner, self.convex = inner, convex
        self.name, self.width, self.default_radius = inner.name, inner.width, inner.default_radius
        self.classes, self.program_cost = class_count(inner), program_cost(inner)
        self.thread_safe = is_thread_safe(inner)

    def fold(self, batch: Array) -> Array:
        return self.inner.fold(batch)

    def fold_largest(self, scenario: Array) -> Array:
        return self.inner.fold_largest(scenario)

    def unfold(self, shifts: Array, shares: Array) -> Array:
        return self.inner.unfold(shifts, shares)

    def notes(self, z: Array, chunks: Iterable[Array]) -> list[str]:
        return self.inner.notes(z, chunks)

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        return self.inner.label(entry, decision_label)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle cannot find a class of `class_with` by name, so it stores the bases."""
        return _blank, type(self).__bases__, vars(self)


def _blank(*bases: type) -> object:
    return object.__new__(class_with(*bases))
