"""The rows of one problem: their order in time, and how much each counts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.result import WeightSetting
from pyfw_wdro.scenarios.given_weights import checked_weights, positive_rows
from pyfw_wdro.scenarios.table import unsorted
from pyfw_wdro.weights.weighting import WeightRules, recency


@dataclass(frozen=True, eq=False)
class WeightedRows:
    """Every array has an entry for each of the user's `count` rows."""

    count: int
    ranks: Indices | None  # in time, unless the rows are oldest first
    plain: Array | None  # the weights before any rule; None makes them equal
    weighting: WeightRules | None = None
    chosen: Array | None = None  # the weights under the setting of `weighting`, once it has one

    @property
    def weights(self) -> Array | None:
        """Those in force."""
        return self.plain if self.chosen is None else self.chosen

    @cached_property
    def present(self) -> Indices | None:
        """The rows of positive weight, unless that is all of them."""
        return positive_rows(self.weights)

    @cached_property
    def time_order(self) -> Indices | None:
        """Of the `present` rows, unless they are oldest first."""
        if self.ranks is None:
            return None
        return unsorted(np.argsort(self.ranks if self.present is None else self.ranks[self.present]))

    @property
    def in_time(self) -> Indices:
        """The row numbers from oldest to newest, without those that have weight 0 before any rule."""
        rows = np.arange(self.count) if self.ranks is None else np.argsort(self.ranks)
        counting = positive_rows(self.plain)
        return rows if counting is None else rows[np.isin(rows, counting)]

    def on(self, rows: slice | Indices) -> "WeightedRows":
        """Some of the rows, without any rule."""
        count = len(range(self.count)[rows] if isinstance(rows, slice) else np.arange(self.count)[rows])
        plain = None if self.plain is None else checked_weights("weights", self.plain[rows], None, count)
        return WeightedRows(count, None if self.ranks is None else self.ranks[rows], plain)

    def with_numbers(self, weights: Array | None) -> "WeightedRows":
        return WeightedRows(self.count, self.ranks, weights)

    def under(self, weighting: WeightRules | None) -> "WeightedRows":
        """With `weighting` in place of any earlier rule. One that leaves nothing to choose is applied at once."""
        rows = WeightedRows(
            self.count, self.ranks, self.plain, weighting and replace(weighting, setting=None)
        )
        if weighting is None or weighting.stated is None:
            return rows
        in_time, chosen = self.in_time, np.zeros(self.count)
        chosen[in_time] = recency(np.arange(len(in_time))[::-1], weighting.stated.half_life)
        return rows.at_setting(weighting.stated, chosen if self.plain is None else chosen * self.plain)

    def at_setting(self, setting: WeightSetting, weights: Array) -> "WeightedRows":
        assert self.weighting
        return replace(self, weighting=replace(self.weighting, setting=setting), chosen=weights)
