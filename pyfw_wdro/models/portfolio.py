"""Fully invested portfolios, with the limits that a desk works under."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from pyfw_wdro.arrays import as_numbers, check_count, check_number
from pyfw_wdro.clock import first_use
from pyfw_wdro.errors import EmptySetError, InputError
from pyfw_wdro.labels import LabelledShape, in_order, is_labelled, values_of
from pyfw_wdro.linear.constraints import Cardinality, Constraint
from pyfw_wdro.linear.limits import Groups, OneNorm, Turnover
from pyfw_wdro.sets import Constrained, FeasibleSet, Polytope, Simplex

_ROUNDING = 1e-6  # bounds that miss a sum of 1 by less are left for the set itself to judge


def portfolios(
    assets: int | Sequence[Hashable],
    max_weight: Any = 1.0,
    max_assets: int | None = None,
    *,
    min_weight: Any = None,
    max_gross: float | None = None,
    max_turnover: float | None = None,
    current: Any = None,
    groups: Any = None,
    min_group: Any = None,
    max_group: Any = None,
) -> FeasibleSet:
    """The set of portfolios whose weights sum to 1. They are long-only unless `max_gross` or `min_weight` says not.

    A Series or a dict is matched to the assets by label. Transaction costs belong to the loss; see
    `losses.TransactionCosts`.

    Parameters
    ----------
    assets : int or sequence of names
        The number of assets, which the scenario columns may then name; or their names.
    max_weight : float or array (assets,)
        The largest share that an asset may have.
    max_assets : int, optional
        The most assets that a portfolio may hold, long or short.
    min_weight : float or array (assets,), optional
        The least share of an asset, which is negative to allow a short position. By default it is 0, or as low as
        `max_gross` allows.
    max_gross : float, optional
        The largest sum of absolute weights, from 1 up. 1.6 allows 130% long and 30% short.
    max_turnover : float, optional
        The largest sum of absolute changes from `current`. Purchases and sales both count.
    current : array (assets,), optional
        The weights held now. An asset that is left out has 0. Without them, `max_turnover` binds only the later
        decisions of a back-test.
    groups : optional
        Each asset's group, or each group's list of assets, as for `constraints.Groups`.
    min_group, max_group : float or dict, optional
        The limits on the net weight of every group, or of the groups that are named.

    Returns
    -------
    FeasibleSet
        Its decisions have shape (assets,).

    Examples
    --------
    >>> fw.models.portfolios(3, max_weight=0.6).minimize([1, 2, 3])
    array([0.6, 0.4, 0. ])
    >>> desk = fw.models.portfolios(["oil", "gas", "rail"], max_gross=1.5, groups={"fuel": ["oil", "gas"]}, max_group=1)
    >>> desk.minimize({"oil": 1, "gas": 4, "rail": 2})
    array([ 1.  , -0.25,  0.25])
    """
    limits = _limits(max_turnover, current, groups, min_group, max_group)
    if max_gross is not None:
        check_number("max_gross", max_gross)
        if max_gross < 1:
            raise EmptySetError(f"max_gross is {max_gross:g}, but weights that add up to 1 need at least 1.")
    if min_weight is None:
        min_weight = 0.0 if max_gross is None else (1 - max_gross) / 2
    feasible = _within_bounds(assets, min_weight, max_weight)
    if max_gross is not None and _numbers("min_weight", min_weight).min() < 0:
        limits.insert(0, OneNorm(max_gross))
    if max_assets and max_assets < feasible.dimension:
        limits.append(Cardinality(max_assets))
    return Constrained(feasible, limits) if limits else feasible


def _limits(
    max_turnover: float | None, current: Any, groups: Any, lower: Any, upper: Any
) -> list[Constraint]:
    limits: list[Constraint] = []
    if (groups is None) != (lower is None and upper is None):
        raise InputError("Give groups together with min_group or max_group.")
    if groups is not None:
        limits.append(Groups(groups, -np.inf if lower is None else lower, np.inf if upper is None else upper))
    if max_turnover is not None:
        check_number("max_turnover", max_turnover, zero=True)
        limits.append(Turnover(max_turnover, current))
    elif current is not None:
        raise InputError(
            "current has no effect without max_turnover. For costs, pass it to losses.TransactionCosts."
        )
    return limits


def _within_bounds(assets: int | Sequence[Hashable], lower: Any, upper: Any) -> FeasibleSet:
    """The weights that sum to 1. As bounds and not as rows, their limits also tighten those of `Cardinality`."""
    is_named = hasattr(assets, "__len__") and not isinstance(assets, str)
    names: Any = assets if is_named else None
    count: Any = len(names) if is_named else assets
    check_count("assets", count)
    low, high = _numbers("min_weight", lower), _numbers("max_weight", upper)
    for name, given in (("min_weight", low), ("max_weight", high)):
        if given.ndim and not is_named and given.shape != (count,):
            raise InputError(f"{name} has {given.size} entries for {count} assets. It needs one for each.")
    if not is_named and not low.ndim and not high.ndim and low == 0 and high >= 1:
        return Simplex(count)
    row: Any = np.ones((1, count))
    if is_named:
        shape = LabelledShape((count,), names, "assets")
        name, times = Counter(names).most_common(1)[0]
        if times > 1:
            raise InputError(f"assets has {name!r} more than once. Keep one.")
        low = lower = _numbers("min_weight", in_order("min_weight", lower, shape))
        high = upper = _numbers("max_weight", in_order("max_weight", upper, shape))
        row = first_use("pandas").Series(1.0, list(names))
    least, most = low.mean() * count, high.mean() * count
    if least > 1 + _ROUNDING or most < 1 - _ROUNDING:
        name, total = ("min_weight", least) if least > 1 + _ROUNDING else ("max_weight", most)
        raise EmptySetError(
            f"The set is empty: the weights must add up to 1, but {name} adds up to {total:g}."
        )
    return Polytope(A_eq=row, b_eq=[1], lower=lower, upper=upper)


def _numbers(what: str, given: Any) -> Any:
    return as_numbers(what, values_of(given) if is_labelled(given) else given)
