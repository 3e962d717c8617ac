"""Limits on the 1-norm of a decision or of its change, and on its sums over groups."""

import math
from abc import abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pyfw_wdro.arrays import EPSILON, Array, Shape, check_number
from pyfw_wdro.errors import InputError
from pyfw_wdro.holdings import as_holdings
from pyfw_wdro.labels import is_labelled, labels_of
from pyfw_wdro.linear.constraints import Constraint, HasRows
from pyfw_wdro.linear.distance import Deviations
from pyfw_wdro.linear.formulation import FEASIBILITY, Formulation, Rows
from pyfw_wdro.linear.groups import group_limits, memberships

# From a formulation and a cost for each of its columns to the least total over its linear relaxation.
LeastCost = Callable[[Formulation, Array], float]


class ExplainsConflict(Constraint):
    """A constraint that can say why it leaves a set empty."""

    @abstractmethod
    def conflict(self, others: Formulation, shape: Shape, least: LeastCost) -> str | None:
        """A sentence on why no point of `others` meets it, or None if it cannot tell."""


class _DistanceLimit(ExplainsConflict):
    """`‖z − centre‖₁ ≤ most`, with an auxiliary variable for each coordinate."""

    most: float
    _noun: str  # what a message calls the distance

    def __post_init__(self) -> None:
        check_number("most", self.most, zero=True)

    @abstractmethod
    def _centre(self, shape: Shape) -> Array | None:
        """Flat; None lifts the limit."""

    def impose(self, formulation: Formulation, shape: Shape) -> Formulation:
        centre = self._centre(shape)
        if centre is None:
            return formulation
        size, lower, upper = len(centre), formulation.lower.copy(), formulation.upper.copy()
        # The implied bounds tighten the big-M rows of `Cardinality`. Those of an integer would have to be rounded.
        continuous = np.flatnonzero(~formulation.integer[:size])
        for bounds in (lower, upper):
            implied = centre[continuous] + (self.most if bounds is upper else -self.most)
            bounds[continuous] = implied.clip(formulation.lower[continuous], formulation.upper[continuous])
        wider = _with_deviations(replace(formulation, lower=lower, upper=upper), centre)
        own = np.arange(len(lower), len(wider.lower))
        return wider.having([Rows.sparse(1, [(0, own, 1)], -np.inf, self.most)])

    def check_for(self, shape: Shape) -> Callable[[Array], bool]:
        centre = self._centre(shape)
        if centre is None:
            return lambda decision: True

        def check(decision: Array) -> bool:
            # As for `Rows.allowance`, whole numbers are exact.
            sizes, deviations = np.abs(decision) + np.abs(centre), np.abs(decision - centre)
            inexact = (np.abs(decision) + deviations)[decision != np.rint(decision)]
            allowance = (len(centre) + 16) * EPSILON * sizes.sum() + FEASIBILITY * inexact.sum()
            return bool(deviations.sum() <= self.most + allowance)

        return check

    def conflict(self, others: Formulation, shape: Shape, least: LeastCost) -> str | None:
        centre = self._centre(shape)
        assert centre is not None
        needed = least(
            _with_deviations(others, centre), np.r_[np.zeros(len(others.lower)), np.ones(len(centre))]
        )
        return f"The {self._noun} may be at most {self.most:.10g}, but the other limits need {needed:.10g}."


def _with_deviations(formulation: Formulation, centre: Array) -> Formulation:
    """`formulation` with a further column above each `|z − centre|`."""
    each = np.arange(len(centre))
    deviations = Deviations(each, centre, formulation.lower[each], formulation.upper[each])
    wider = formulation.with_columns(np.zeros(len(each)), deviations.largest, integer=False)
    return wider.having([deviations.rows(len(formulation.lower) + each)])


@dataclass(frozen=True, eq=False)
class OneNorm(_DistanceLimit):
    """`‖z − centre‖₁ ≤ most`: a limit on a portfolio's gross exposure, or on its distance from a benchmark.

    Parameters
    ----------
    most
        The largest sum of absolute differences, in the units of the decision.
    centre
        In the shape of the decision, and 0 by default. A Series or a dict is matched to the decision's labels, and
        what it leaves out is 0.

    Examples
    --------
    >>> gross = fw.sets.Constrained(fw.sets.Box([-1, -1], 1), [fw.constraints.OneNorm(1.5)])
    >>> gross.minimize([2.0, -1.0])
    array([-1. ,  0.5])
    """

    most: float
    centre: Any = None

    @property
    def _noun(self) -> str:  # type: ignore[override]
        return "gross exposure (1-norm)" if self.centre is None else "1-norm distance from the centre"

    @property
    def is_free_of_order(self) -> bool:
        return self.centre is None or labels_of(self.centre) is not None

    def _centre(self, shape: Shape) -> Array:
        if self.centre is None:
            return np.zeros(math.prod(shape))
        return as_holdings("centre", self.centre, shape)


@dataclass(frozen=True, eq=False)
class Turnover(_DistanceLimit):
    """`‖z − current‖₁ ≤ most`: a limit on the change from the decision that is held now.

    Purchases and sales both count, so moving 10% of a portfolio from one asset to another is a turnover of 0.2.
    Unlike the centre of `OneNorm`, `current` moves on with each decision of a back-test.

    Parameters
    ----------
    most
        The largest sum of absolute changes, in the units of the decision.
    current
        In the shape of the decision. A Series or a dict is matched to the decision's labels, and what it leaves out
        is 0. None means that nothing is held yet, so this decision has no limit.

    Examples
    --------
    >>> slow = fw.constraints.Turnover(0.5, current={"coal": 1})
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), {"gas": [1], "coal": [2]}, constraints=slow)
    >>> fw.solve(problem).chosen
    {'gas': 0.25, 'coal': 0.75}
    """

    most: float
    current: Any = None

    _noun = "turnover"

    @property
    def is_free_of_order(self) -> bool:
        return self.current is None or labels_of(self.current) is not None

    def following(self, decision: Array) -> Self:
        """The same limit on the change from the flat `decision` (n,)."""
        return replace(self, current=decision)

    def _centre(self, shape: Shape) -> Array | None:
        return None if self.current is None else as_holdings("current", self.current, shape)


@dataclass(frozen=True, eq=False)
class Groups(HasRows, ExplainsConflict):
    """Limits on the sum of the decision over each of some named groups, such as a portfolio's sectors.

    Parameters
    ----------
    groups
        A Series or a dict from each label of the decision to its group, or a sequence of n groups. A coordinate that
        is left out, or whose group is None, is in no group. Or a dict from each group to a list of its members, in
        which case groups may overlap.
    lower, upper
        One number for every group, or a Series or a dict by group, which leaves the others without that limit.
        Negative coordinates count against positive ones.

    Examples
    --------
    >>> fossil = fw.constraints.Groups({"fossil": ["coal", "gas"]}, upper={"fossil": 0.75})
    >>> prices = {"coal": [1], "gas": [2], "wind": [3]}
    >>> fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), prices, constraints=fossil)).chosen
    {'coal': 0.75, 'wind': 0.25}
    """

    groups: Any
    lower: float | Mapping[Hashable, float] = -np.inf
    upper: float | Mapping[Hashable, float] = np.inf

    def __post_init__(self) -> None:
        if isinstance(self.groups, str) or not hasattr(self.groups, "__len__") or not len(self.groups):
            raise InputError(
                f"groups must name each coordinate's group, or each group's members, not {self.groups!r}."
            )

    @property
    def is_free_of_order(self) -> bool:
        return is_labelled(self.groups) and labels_of(self.groups) is not None

    def impose(self, formulation: Formulation, shape: Shape) -> Formulation:
        return formulation.having([self.rows(shape)])

    def rows(self, shape: Shape) -> Rows:
        """A row for each group, on a flattened decision of `shape`."""
        names, row, column = memberships(self.groups, shape)
        return Rows.sparse(len(names), [(row, column, 1)], *group_limits(names, self.lower, self.upper))

    def conflict(self, others: Formulation, shape: Shape, least: LeastCost) -> str | None:
        rows = self.rows(shape)
        for place, name in enumerate(memberships(self.groups, shape).names):
            row = rows.subset(np.array([place]))
            members = row.transposed_times(np.ones(1), len(others.lower))
            lower, upper = row.lower[0], row.upper[0]
            if upper < np.inf and (needed := least(others, members)) > upper:
                return f"The group {name!r} may have at most {upper:.10g}, but the other limits need {needed:.10g}."
            if lower > -np.inf and (most := 0.0 - least(others, -members)) < lower:
                return (
                    f"The group {name!r} needs at least {lower:.10g}, but the other limits allow {most:.10g}."
                )
            others = others.having([row])
        return None
