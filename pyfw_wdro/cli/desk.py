"""The options of a portfolio's limits and costs, and the set and the loss that they describe."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.errors import EmptySetError, InputError
from pyfw_wdro.io.holdings import read_groups, read_holdings
from pyfw_wdro.labels import LabelledShape
from pyfw_wdro.linear.groups import memberships
from pyfw_wdro.losses import CVaR, Linear, Loss, TransactionCosts
from pyfw_wdro.models.portfolio import portfolios
from pyfw_wdro.sets import FeasibleSet

_desk = options.option_in("Limits and costs")


class Book(NamedTuple):
    """What the files of holdings and groups say, with an entry for each asset."""

    current: Array | None
    groups: list[str | None] | None
    readings: list[str]  # a sentence on each file


@dataclass(frozen=True)
class Desk:
    max_weight: Annotated[float, _desk(min=0, max=1, help="The largest share of one asset.")] = 1.0
    min_weight: Annotated[
        float | None, _desk(help="The least share of one asset. Below 0 it allows short positions.")
    ] = None
    max_assets: Annotated[int | None, _desk(min=1, help="How many assets may be held.")] = None
    max_gross: Annotated[
        float | None,
        _desk(min=1, help="Allow short positions, up to this sum of absolute weights; 1.6 is 130/30."),
    ] = None
    holdings: Annotated[
        Path | None, _desk(metavar="FILE", help="The weights held now: an asset and its weight a row.")
    ] = None
    max_turnover: Annotated[
        float | None, _desk(min=0, help="The largest sum of purchases and sales, from the holdings.")
    ] = None
    transaction_cost: Annotated[
        float | None,
        _desk(
            min=0, metavar="RATE", help="Of a unit traded, in the returns' units; 0.001 is 10 basis points."
        ),
    ] = None
    groups: Annotated[Path | None, _desk(metavar="FILE", help="An asset and its group a row.")] = None
    min_group: Annotated[
        list[str] | None, _desk(metavar="[GROUP=]SHARE", help="The least weight of every group, or of one.")
    ] = None
    max_group: Annotated[
        list[str] | None, _desk(metavar="[GROUP=]SHARE", help="The largest weight of every group, or of one.")
    ] = None
    cvar_only: Annotated[bool, _desk("--cvar-only", help="Minimise the CVaR without the mean.")] = False

    def __post_init__(self) -> None:
        if self.groups is None and (self.min_group or self.max_group):
            raise InputError("--min-group and --max-group need --groups FILE.")

    def require_holdings(self) -> None:
        """A single decision has no earlier one to take its holdings from."""
        if self.holdings is None and (self.max_turnover is not None or self.transaction_cost is not None):
            raise InputError("--max-turnover and --transaction-cost need --holdings FILE.")

    def book(self, names: Sequence[str], decimal: str | None) -> Book:
        current, groups, readings = None, None, []
        if self.holdings:
            current = read_holdings(self.holdings, names, decimal)
            held = np.count_nonzero(current)
            readings.append(
                f"{self.holdings.name}: {held} of {len(names)} assets, {current.sum():.2%} in all."
            )
        if self.groups:
            groups = read_groups(self.groups, names)
            found = memberships(groups, (len(names),))
            readings.append(
                f"{self.groups.name}: {len(found.column)} of {len(names)} assets in {len(found.names)} group(s)."
            )
        return Book(current, groups, readings)

    def feasible(self, count: int, book: Book) -> FeasibleSet:
        if self.max_weight * (held := min(count, self.max_assets or count)) < 1 - 1e-12:
            raise EmptySetError(
                f"{held} asset(s) of at most --max-weight {self.max_weight:g} cannot add up to 1."
            )
        has_group_limits = bool(self.min_group or self.max_group)
        return portfolios(
            count,
            self.max_weight,
            self.max_assets,
            min_weight=self.min_weight,
            max_gross=self.max_gross,
            max_turnover=self.max_turnover,
            current=None if self.max_turnover is None else book.current,
            groups=book.groups if has_group_limits else None,
            min_group=_by_group("--min-group", self.min_group, book),
            max_group=_by_group("--max-group", self.max_group, book),
        )

    def loss(self, costs: options.Costs, book: Book) -> Loss:
        inner: Loss = Linear()
        if self.transaction_cost is not None:
            inner = TransactionCosts(inner, self.transaction_cost, book.current)
        if not self.cvar_only:
            return costs.loss(tail=True, inner=inner)
        if costs.cvar_weight is not None:
            raise InputError("--cvar-only leaves no mean to weigh the CVaR against. Leave out --cvar-weight.")
        return CVaR(inner, CVaR.level if costs.cvar is None else costs.cvar)

    def figures(self, weights: Array, book: Book) -> dict[str, object]:
        """What these options add to the JSON object of a decision."""
        figures: dict[str, object] = {}
        if self.max_gross is not None or self.min_weight is not None:
            figures["gross"] = float(np.abs(weights).sum())
        if book.current is not None:
            figures["turnover"] = turnover = float(np.abs(weights - book.current).sum())
            figures["transaction_cost"] = turnover * (self.transaction_cost or 0.0)
        if book.groups is not None:
            names, row, column = memberships(book.groups, weights.shape)
            figures["groups"] = dict(zip(names, np.bincount(row, weights[column]).tolist(), strict=True))
        return figures


def _by_group(option: str, given: list[str] | None, book: Book) -> dict[Hashable, float] | None:
    """A bare share is for every group that no `GROUP=SHARE` names."""
    if not given:
        return None
    assert book.groups
    names = memberships(book.groups, (len(book.groups),)).names
    groups, limits = LabelledShape((len(names),), names, "groups"), dict[Hashable, float]()
    for text in sorted(given, key=lambda text: "=" in text):
        name, is_named, share = text.rpartition("=")
        try:
            number = float(share)
        except ValueError:
            raise InputError(f"{option} takes a share such as 0.3, or GROUP=0.3; got {text!r}.") from None
        places = groups.places(option, (name.strip(),), complete=False) if is_named else range(len(names))
        limits.update((names[place], number) for place in places)
    return limits
