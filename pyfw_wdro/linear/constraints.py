"""Extra constraints on a set with a linear description."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Shape, as_numbers, check_callable, check_count, name_of
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.linear.formulation import Formulation, Rows

# No finite number of cuts reaches a curved boundary, so a cut counts as met within this share of its terms.
CURVED_TOLERANCE = 1e-8


def holds(cut: Rows, point: Array) -> bool:
    """Whether `point` meets a cut of a curved constraint."""
    inexact = point * (point != np.rint(point))
    return bool((cut.excess(point) <= cut.rounding(point) + CURVED_TOLERANCE * cut.terms(inexact)).all())


class Constraint(ABC):
    curved = False  # no finite number of its cuts describes it

    def is_exact(self, shape: Shape) -> bool:
        """Whether a point that it admits is known to meet it."""
        return True

    def notes(self, decision: Array) -> list[str]:
        """What a result should say about this constraint at `decision`."""
        return []

    def check_for(self, shape: Shape) -> Callable[[Array], bool]:
        """A test of whether a flat decision of `shape` meets this constraint."""
        everything = np.full(math.prod(shape), np.inf)
        alone = self.impose(Formulation(-everything, everything, np.zeros(len(everything), bool)), shape)
        return lambda decision: alone.matrix.hold_at(decision) and not alone.broken(decision)

    @abstractmethod
    def impose(self, formulation: Formulation, shape: Shape) -> Formulation:
        """`formulation` with this constraint on its decision, which has `shape`."""


class CurvedConstraint(Constraint):
    """A convex constraint that no finite number of cuts describes. Its cuts are met to `CURVED_TOLERANCE`."""

    curved = True


@dataclass(frozen=True, eq=False)
class Linear(Constraint):
    """`lower ≤ coefficients · z ≤ upper`: one row in the decision's shape, or a dense or sparse matrix."""

    coefficients: Any
    lower: ArrayLike = -np.inf
    upper: ArrayLike = np.inf

    def impose(self, formulation: Formulation, shape: Shape) -> Formulation:
        return formulation.having([self.rows(shape)])

    def rows(self, shape: Shape) -> Rows:
        given, size = self.coefficients, int(np.prod(shape))
        if hasattr(given, "tocsr"):
            given = given.tocsr().tocoo()  # adds up repeated cells
            triplet = [given.row, given.col, given.data]
        else:
            given = as_numbers("coefficients", given)
            given = (
                given.reshape(-1, size) if shape in (given.shape, given.shape[1:]) else np.atleast_2d(given)
            )
            triplet = [*np.nonzero(given), given[given != 0]]
        if given.ndim != 2 or given.shape[1] != size:
            raise InputError(f"coefficients has shape {given.shape}; expected {size} columns.")
        ends = as_numbers("lower", self.lower), as_numbers("upper", self.upper)
        if any(end.shape not in ((), (given.shape[0],)) or np.isnan(end).any() for end in ends):
            raise InputError(
                f"lower and upper must each be a number, or {given.shape[0]} of them, one a row."
            )
        if not np.isfinite(triplet[2]).all():
            raise InputError("coefficients holds NaN or infinity.")
        return Rows.sparse(given.shape[0], [triplet], *ends)


@dataclass(frozen=True)
class Lazy(Constraint):
    """Rows too many to list. `separate(z)` returns the `Linear` constraints that `z` breaks, or none.

    It also sees fractional points, for which it need find nothing. Every row must hold for all members.
    """

    separate: Callable[[Array], Iterable[Linear] | Linear | None]

    def __post_init__(self) -> None:
        check_callable("separate", self.separate)

    def impose(self, formulation: Formulation, shape: Shape) -> Formulation:
        def separate(point: Array) -> Iterator[Rows]:
            cuts = self.separate(point[: int(np.prod(shape))].reshape(shape).copy())
            for cut in cuts if isinstance(cuts, Iterable) else () if cuts is None else (cuts,):
                if not isinstance(cut, Linear):
                    raise InputError(f"{name_of(self.separate)} must return constraints.Linear, not {cut!r}.")
                rows = cut.rows(shape)
                if not rows.hold_at(point):
                    yield rows

        return formulation.having(separators=[separate])


@dataclass(frozen=True)
class Cardinality(Constraint):
    """At most `most` coordinates are non-zero."""

    most: int

    def __post_init__(self) -> None:
        check_count("most", self.most, least=0)

    def check_for(self, shape: Shape) -> Callable[[Array], bool]:
        return lambda decision: int(np.count_nonzero(decision)) <= self.most

    def impose(self, formulation: Formulation, shape: Shape) -> Formulation:
        each = np.arange(np.prod(shape))
        lower, upper, switch = formulation.lower[each], formulation.upper[each], len(formulation.lower) + each
        if not np.isfinite([lower, upper]).all():
            raise UnsupportedError("Cardinality needs finite bounds on every coordinate.")
        rows = [
            Rows.sparse(len(each), [(each, each, 1), (each, switch, -upper)], -np.inf, 0),
            Rows.sparse(1, [(0, switch, 1)], 0, self.most),
        ]
        if lower.min() < 0:
            rows.append(Rows.sparse(len(each), [(each, each, 1), (each, switch, -lower)], 0, np.inf))
        return formulation.widened(np.zeros(len(each)), np.ones(len(each)), integer=True).having(rows)
