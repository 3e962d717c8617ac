"""Features as plain columns of numbers, categories and times, and their encoding as points."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.arrays import Array, Indices

CALENDAR = ("weekday", "time of day", "season")
_DAY = 86_400.0  # seconds
_YEAR = 365.2425 * _DAY
_MOST_CATEGORIES = 50  # of one feature; each costs a coordinate, and the rarer ones have few rows to offer


@dataclass(frozen=True, eq=False)
class Feature:
    """One column. A gap is NaN, or the empty text in a category."""

    name: Hashable
    kind: Literal["number", "category", "time"]
    values: NDArray[Any]  # (N,); a time is in seconds of local time since 1970
    calendar: tuple[str, ...] | None = (
        None  # the parts of a time that count; None takes those that the rows span
    )
    zone: str | None = None  # of a time that came with one

    def on(self, rows: slice | Indices) -> "Feature":
        return replace(self, values=self.values[rows])


def encoded(features: Sequence[Feature], known: Sequence[Feature]) -> Array:
    """The rows of `features` as points (rows, D), on scales that come from the rows of `known` alone.

    Two unrelated rows are at about the same distance in every feature, whatever its unit or its skew.
    """
    parts = [
        _ENCODINGS[feature.kind](feature.values, reference)
        for feature, reference in zip(features, known, strict=True)
    ]
    return np.column_stack(
        [np.zeros(len(features[0].values)), *(column for part in parts for column in part)]
    )


def _number(values: Array, known: Feature) -> list[Array]:
    """The rank among the known values, scaled to a variance of 1, and a mark for gaps. A gap ranks in the middle."""
    gaps = np.isnan(known.values)
    distinct, counts = np.unique(known.values[~gaps], return_counts=True)
    columns = [np.isnan(values).astype(float)] if gaps.any() else []
    if len(distinct) > 1:
        ranks = (counts.cumsum() - counts / 2) / counts.sum() - 0.5
        ranks /= np.sqrt(np.average(ranks**2, weights=counts))
        columns.append(np.nan_to_num(np.interp(values, distinct, ranks)))
    return columns


def _category(values: NDArray[Any], known: Feature) -> list[Array]:
    common = Counter(known.values.tolist()).most_common(_MOST_CATEGORIES)
    return [(values == name).astype(float) for name, count in common if count > 1]


def _time(seconds: Array, known: Feature) -> list[Array]:
    calendar = _spanned(known.values) if known.calendar is None else known.calendar
    columns = []
    if "weekday" in calendar:
        weekday = (np.floor(seconds / _DAY) + 3) % 7  # 1970 began on a Thursday
        columns += [(weekday == day).astype(float) for day in range(7)] + [(weekday >= 5).astype(float)]
    for part, period in ("time of day", _DAY), ("season", _YEAR):
        if part in calendar:
            angle = 2 * np.pi * (seconds % period) / period
            columns += [np.nan_to_num(np.cos(angle)), np.nan_to_num(np.sin(angle))]
    return columns


def _spanned(seconds: Array) -> list[str]:
    """The cycles that the rows both resolve and have been through."""
    distinct = np.unique(seconds[~np.isnan(seconds)])
    if len(distinct) < 2:
        return []
    step, span = np.median(np.diff(distinct)), np.ptp(distinct)
    periods = dict(zip(CALENDAR, (7 * _DAY, _DAY, _YEAR), strict=True))
    return [part for part, period in periods.items() if step < 0.9 * period and span + step >= period]


_ENCODINGS = {"number": _number, "category": _category, "time": _time}
