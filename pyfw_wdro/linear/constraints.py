"""Extra constraints on a set that has a linear formulation."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Shape, as_numbers, check_callable, check_count, name_of
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.labels import (
    in_order,
    tables_as_frames,
)
from pyfw_wdro.linear.coefficients import cells_of, column_labels
from pyfw_wdro.linear.formulation import Formulation, Rows

# No finite number of cuts reaches a curved boundary, so a cut counts as met within this share of its terms.
CURVED_TOLERANCE = 1e-8


def holds(cut: Rows, point: Array) -> bool:
    """Whether `point` meets a cut of a curved constraint."""
    inexact = np.where(point != np.rint(point), point, 0.0)
    return bool((cut.excess(point) <= cut.rounding(point) + CURVED_TOLERANCE * cut.terms(inexact)).all())


class Constraint(ABC):
    """The base of the values that `Problem(constraints=…)` takes.

    A constraint of your own implements `impose`. It is easiest to delegate to a `Linear` or a `Lazy` one.

    Examples
    --------
    >>> class AtMostHalfEach(fw.constraints.Constraint):
    ...     def impose(self, formulation, shape):
    ...         return fw.constraints.Linear(np.eye(shape[0]), upper=0.5).impose(formulation, shape)
    >>> fw.sets.Constrained(fw.sets.Simplex(3), [AtMostHalfEach()]).minimize([1.0, 2.0, 3.0])
    array([0.5, 0.5, 0. ])
    """

    @property
    def is_free_of_order(self) -> bool:
        """Whether it means the same in any order of the decision's coordinates, as it does if it goes by labels."""
        return False

    def is_exact(self, shape: Shape) -> bool:
        """Whether a decision of `shape` that passes this constraint's test is proven to meet it."""
        return True

    def notes(self, decision: Array) -> list[str]:
        """The sentences that the summary of a result should add about this constraint at `decision`."""
        return []

    def check_for(self, shape: Shape) -> Callable[[Array], bool]:
        """A test of whether a flat decision of `shape` meets this constraint."""
        everything = np.full(math.prod(shape), np.inf)
        alone = self.impose(Formulation(-everything, everything, np.zeros(len(everything), bool)), shape)
        return lambda decision: alone.matrix.hold_at(decision) and not alone.violated_rows(decision)

    @abstractmethod
    def impose(self, formulation: Formulation, shape: Shape) -> Formulation:
        """`formulation` with this constraint added. Its first columns are the flattened decision, which has `shape`."""


class HasRows(Constraint):
    """A constraint that is a fixed list of linear rows on the decision, which local search can check quickly."""

    @abstractmethod
    def rows(self, shape: Shape) -> Rows:
        """The rows, on a flattened decision of `shape`."""


class CurvedConstraint(Constraint):
    """A convex constraint that no finite number of cuts describes. Its cuts are met to `CURVED_TOLERANCE`."""


@dataclass(frozen=True, eq=False)
class Linear(HasRows):
    """The linear constraints `lower ≤ coefficients · z ≤ upper` on the decision `z`.

    Parameters
    ----------
    coefficients
        One row in the shape of the decision, m such rows on a first axis, or a dense or sparse (m, n) matrix on the
        flattened decision. A Series, a dict, the columns of a frame, and each of those in a list or dict of rows are
        matched to the decision's labels. The labels that a dict leaves out have the coefficient 0.
    lower, upper
        A number, or one for each row, of shape (m,). Make them equal for an equation. A Series or a dict is matched to
        the labels of the rows, such as the index of a frame.

    Examples
    --------
    >>> cap = fw.constraints.Linear([1, 0, 0], upper=0.25)
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), [[1.0, 2.0, 3.0]], constraints=[cap])
    >>> fw.solve(problem).decision
    array([0.25, 0.75, 0.  ])
    >>> cap = fw.constraints.Linear({"coal": 1}, upper=0.25)
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), {"gas": [2], "coal": [1]}, constraints=[cap])
    >>> fw.solve(problem).chosen
    {'gas': 0.75, 'coal': 0.25}
    """

    coefficients: Any
    lower: ArrayLike = -np.inf
    upper: ArrayLike = np.inf

    def __post_init__(self) -> None:
        tables_as_frames(self, "coefficients")

    def impose(self, formulation: Formulation, shape: Shape) -> Formulation:
        return formulation.having([self.rows(shape)])

    def rows(self, shape: Shape) -> Rows:
        """These constraints as checked sparse rows on a flattened decision of `shape`."""
        rows, triplet = cells_of("coefficients", self.coefficients, shape)
        ends = [
            as_numbers(name, in_order(name, end, rows))
            for name, end in (("lower", self.lower), ("upper", self.upper))
        ]
        if any(end.shape not in ((), rows) or np.isnan(end).any() for end in ends):
            raise InputError(f"lower and upper must each be a number, or {rows.size} of them, one a row.")
        return Rows.sparse(rows.size, [triplet], *ends)

    @property
    def is_free_of_order(self) -> bool:
        return column_labels(self.coefficients) is not None


@dataclass(frozen=True)
class Lazy(Constraint):
    """Linear constraints that are too many to list, and are added as cuts once a point violates them.

    Parameters
    ----------
    separate
        Takes a point `z` in the shape of the decision, and returns a `Linear` constraint that `z` violates, several,
        or None. Each must hold for every feasible decision. On an integer set it also receives fractional points,
        for which it need not find any.

    Examples
    --------
    >>> def no_neighbours(z):
    ...     pairs = np.eye(3, 4) + np.eye(3, 4, 1)
    ...     return [fw.constraints.Linear(pair, upper=1) for pair in pairs if pair @ z > 1]
    >>> spaced = fw.sets.Constrained(fw.sets.Knapsack([1, 1, 1, 1], 2), [fw.constraints.Lazy(no_neighbours)])
    >>> spaced.minimize([-1.0, -5.0, -4.0, -2.0])
    array([0., 1., 0., 1.])
    """

    separate: Callable[[Array], Iterable[Linear] | Linear | None]

    def __post_init__(self) -> None:
        check_callable("separate", self.separate)

    def impose(self, formulation: Formulation, shape: Shape) -> Formulation:
        def separate(point: Array) -> Iterator[Rows]:
            cuts = self.separate(point[: int(np.prod(shape))].reshape(shape).copy())
            if cuts is None:
                return
            for cut in cuts if isinstance(cuts, Iterable) else [cuts]:
                if not isinstance(cut, Linear):
                    raise InputError(f"{name_of(self.separate)} must return constraints.Linear, not {cut!r}.")
                rows = cut.rows(shape)
                if not rows.hold_at(point):
                    yield rows

        return formulation.having(separators=[separate])


@dataclass(frozen=True)
class Cardinality(Constraint):
    """A limit on the number of non-zero coordinates, such as the assets of a portfolio.

    It adds a binary variable for each coordinate, so the set must bound them all.

    Parameters
    ----------
    most
        The largest number of coordinates that may be non-zero.

    Examples
    --------
    >>> sparse = fw.sets.Constrained(fw.sets.Box(np.zeros(3), 1), [fw.constraints.Cardinality(2)])
    >>> sparse.minimize([-3.0, -1.0, -2.0])
    array([1., 0., 1.])
    """

    most: int

    def __post_init__(self) -> None:
        check_count("most", self.most, least=0)

    @property
    def is_free_of_order(self) -> bool:
        return True

    def check_for(self, shape: Shape) -> Callable[[Array], bool]:
        return lambda decision: int(np.count_nonzero(decision)) <= self.most

    def impose(self, formulation: Formulation, shape: Shape) -> Formulation:
        each = np.arange(np.prod(shape))
        lower, upper = formulation.lower[each], formulation.upper[each]
        switch = len(formulation.lower) + each  # the binary columns, with lower·switch ≤ z ≤ upper·switch
        if not np.isfinite([lower, upper]).all():
            raise UnsupportedError("Cardinality needs finite bounds on every coordinate.")
        rows = [
            Rows.sparse(len(each), [(each, each, 1), (each, switch, -upper)], -np.inf, 0),
            Rows.sparse(1, [(0, switch, 1)], 0, self.most),
        ]
        if lower.min() < 0:
            rows.append(Rows.sparse(len(each), [(each, each, 1), (each, switch, -lower)], 0, np.inf))
        return formulation.with_columns(np.zeros(len(each)), np.ones(len(each)), integer=True).having(rows)
