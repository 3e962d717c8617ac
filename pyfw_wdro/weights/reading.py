"""Reads the features and `today` of `Similar`, and matches their rows to the scenarios."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.row_labels import in_row_order
from pyfw_wdro.scenarios.table import Table, listed
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.dates import CLOCK, DAY, looks_like_date, readings_of, seconds_of_day
from pyfw_wdro.weights.features import CALENDAR, Feature

_DATES = "dates"
_OFFSET = re.compile(r"(:\d\d(?:\.\d+)?) ?(?:z|utc|gmt|[-+]\d\d:?(?:\d\d)?)$", re.IGNORECASE)
_GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "-")
_MOST_CODES = 10  # distinct numbers beside a word, such as 1, 2 and "more"; more are measurements
_SERIALS, _SERIAL_OF_1970 = (18_000, 75_000), 25_569  # a spreadsheet's days from 1949 to 2105


def read_features(
    given: Any, scenarios: Any, count: int, table: Table | None
) -> tuple[tuple[Feature, ...], str]:
    """The features of the `count` scenarios in their order, and a clause on how the rows were matched.

    `table` is what was read from the scenarios, if anything.
    """
    if (calendar := _calendar(given)) is not None:
        times = _row_times(scenarios, table)
        if times is None:
            raise InputError(
                f"features={given!r} needs scenarios whose rows have dates that read only one way, such as "
                "2024-01-31 08:00. Otherwise pass the times themselves as the features."
            )
        return (replace(times, calendar=calendar or None),), "taken from the scenarios"
    frame = _as_frame(given)
    features = [_feature(name, cells) for name, cells in frame.items()]
    rows, key = _matched_rows(frame, features, scenarios, count, table)
    return tuple(feature.on(rows) for feature in features), f"rows matched by {key}"


def read_today(given: Any, features: Sequence[Feature]) -> tuple[Feature, ...]:
    """`given` as one row of `features`."""
    names = [feature.name for feature in features]
    if isinstance(given, Table):
        given = _as_frame(given)
    if isinstance(given, pd.DataFrame):
        if len(given) != 1:
            raise InputError(f"today must be one row, and it has {len(given)}. Solve once for each.")
        given = {name: cells.iloc[0] for name, cells in given.items()}
    # A Series of one entry may be labelled by its row, as `features.iloc[[row]]` is.
    if isinstance(given, pd.Series) and len(given) == len(names) == 1:
        given = given.iloc[0]
    if isinstance(given, Mapping | pd.Series):
        if missing := [name for name in names if name not in given]:
            raise InputError(
                f"today lacks the feature(s) {listed(missing)}; it has {listed(list(given.keys()))}."
            )
        values = [given[name] for name in names]
    else:
        is_sequence = np.ndim(given) > 0
        values = (
            list(pd.Series(given if np.ndim(given) == 1 else np.ravel(given))) if is_sequence else [given]
        )
    if len(values) != len(names):
        raise InputError(f"today has {len(values)} value(s), and there are {len(names)} feature(s).")
    return tuple(_like(feature, value) for feature, value in zip(features, values, strict=True))


def row_dated(frame: Any, day: Any) -> Any:
    """The row of a frame of features that has `day` in its first column of times."""
    for name, cells in frame.items():
        if (feature := _feature(name, cells)).kind == "time":
            rows = np.flatnonzero(feature.values == _like(feature, day).values[0])
            if len(rows) != 1:
                raise InputError(f"The features have {len(rows)} rows for {day}, and today needs one.")
            return frame.iloc[rows]
    raise InputError(f"The features have no column of dates in which to find {day}. Give each as NAME=VALUE.")


def is_gap(cell: str) -> bool:
    return cell.strip().casefold() in _GAPS


def _calendar(given: Any) -> tuple[str, ...] | None:
    """The parts of the calendar that `given` names, which are empty for "dates". None if it holds features itself."""
    names = [given] if isinstance(given, str) else given
    if not isinstance(names, list | tuple) or not 0 < len(names) <= len(CALENDAR):
        return None
    parts = [each.lower().replace("_", " ") if isinstance(each, str) else None for each in names]
    if parts == [_DATES]:
        return ()
    if all(part in CALENDAR for part in parts):
        return tuple(map(str, parts))
    if isinstance(given, str):
        raise InputError(
            f"features is the text {given!r}. Pass a frame or an array, or one of {listed([_DATES, *CALENDAR])}."
        )
    return None


def _as_frame(given: Any) -> Any:
    if isinstance(given, Table):
        return pd.DataFrame(given.values, index=given.labels, columns=given.names)
    try:
        frame = pd.DataFrame(given).infer_objects()
    except (ValueError, TypeError) as error:
        raise InputError(
            f"features must have one row a scenario, and one column a feature: {error}"
        ) from None
    if frame.empty:
        raise InputError("features is empty; it needs one row a scenario.")
    if frame.columns.has_duplicates:
        raise InputError(f"More than one feature is called {frame.columns[frame.columns.duplicated()][0]!r}.")
    return frame


def _feature(name: Hashable, cells: Any) -> Feature:
    """`cells` is a Series or an index."""
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = pd.PeriodIndex(cells).to_timestamp()
    kind = cells.dtype.kind
    if kind == "M":
        times = pd.DatetimeIndex(cells)
        return Feature(name, "time", _seconds(times), zone=times.tz and str(times.tz))
    if kind == "m":
        return Feature(name, "number", pd.TimedeltaIndex(cells).total_seconds().to_numpy())
    if kind in "fiub":
        return _of_numbers(name, cells.to_numpy(float, na_value=np.nan))
    text = np.array([_text(cell) for cell in cells], object)
    present = text != ""
    if isinstance(cells.dtype, pd.CategoricalDtype) or not present.any():
        return Feature(name, "category", text)
    values = np.full(len(text), np.nan)
    if (seconds := _seconds_in(text[present].tolist())) is not None:
        values[present] = seconds
        is_clock = CLOCK.fullmatch(text[present][0])
        return Feature(name, "time", values, calendar=("time of day",) if is_clock else None)
    values[present] = pd.to_numeric(text[present], errors="coerce")
    is_number = ~np.isnan(values)
    if is_number.sum() == present.sum():
        return _of_numbers(name, values)
    if is_number.sum() > present.sum() / 2 and len(set(text[is_number])) > _MOST_CODES:
        raise InputError(
            f"The feature {name!r} holds numbers, and also '{text[present & ~is_number][0]}'. Mend it, or leave a gap."
        )
    if looks_like_date(text[present][0]):
        raise InputError(
            f"The dates in the feature {name!r}, such as '{text[present][0]}', have no one format. "
            "Write them as 2024-01-31."
        )
    return Feature(name, "category", text)


def _like(feature: Feature, value: Any) -> Feature:
    """Today's `value`, read as the feature's own values were."""
    text = _text(value)
    if feature.kind == "category":
        return replace(feature, values=np.array([text], object))
    if not text:
        return replace(feature, values=np.array([np.nan]))
    if isinstance(value, date | np.datetime64):
        value = pd.Timestamp(value)
        value = value.tz_convert(feature.zone) if value.tz and feature.zone else value
    found = _feature(feature.name, pd.Series([value]))
    if found.kind != feature.kind:
        raise InputError(f"today has {value!r} for {feature.name!r}, which needs a {feature.kind}.")
    return replace(feature, values=found.values)


def _text(cell: Any) -> str:
    """A category is the same in any letter case, and 3.0 is 3."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = "" if pd.isna(cell) is True else str(cell).strip().casefold()
    return "" if is_gap(text) else text


def _of_numbers(name: Hashable, values: Array) -> Feature:
    """Under a heading such as 'date', numbers may be a spreadsheet's days, or spell 20240131."""
    if np.isinf(values).any():
        raise InputError(f"The feature {name!r} holds an infinite number. Use NaN for a gap.")
    if words.DATE.fullmatch(words.words_of(name)):
        if ((values > _SERIALS[0]) & (values < _SERIALS[1])).all():
            return Feature(name, "time", np.round((values - _SERIAL_OF_1970) * DAY))
        spelt = pd.to_datetime([f"{each:.0f}" for each in values], format="%Y%m%d", errors="coerce")
        if (values >= 1e7).all() and not spelt.isna().any():
            return Feature(name, "time", _seconds(spelt))
    return Feature(name, "number", values.copy())  # a fit that is kept must not change with the user's array


def _seconds(times: Any) -> Array:
    """People live by the local clock, so a time zone is dropped and not converted."""
    return (times.tz_localize(None).to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _seconds_in(cells: list[str], order: slice | Indices = slice(None)) -> Array | None:
    """The times that `cells` spell. Of several formats, that is the one which leaves them in `order`, either way."""
    cells = [_OFFSET.sub(r"\1", cell).upper() for cell in cells]
    if CLOCK.fullmatch(cells[0]):
        fitting = [seconds_of_day(cells)]
    else:
        fitting = [each.seconds for each in readings_of(cells, None)] if looks_like_date(cells[0]) else []
    fitting = [seconds for seconds in fitting if not np.isnan(seconds).any()]
    monotone = [each for each in fitting if abs(np.sign(np.diff(each[order])).sum()) == len(each) - 1]
    fitting = monotone or fitting
    return fitting[0] if fitting and all(np.array_equal(each, fitting[0]) for each in fitting) else None


def _row_times(scenarios: Any, table: Table | None) -> Feature | None:
    if table is None or not table.labels:
        return None
    index = getattr(scenarios, "index", None)
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) and len(index) == len(table):
        return _feature(_DATES, index)
    seconds = _seconds_in(list(table.labels), slice(None) if table.order is None else table.order)
    return None if seconds is None else Feature(_DATES, "time", seconds)


def _matched_rows(
    frame: Any, features: Sequence[Feature], scenarios: Any, count: int, table: Table | None
) -> tuple[slice | Indices, str]:
    """For each scenario its row of `frame`, and what they went by: "date" if both have one, "label" or "position"."""
    has_index = not frame.index.equals(pd.RangeIndex(len(frame)))
    if (own := _row_times(scenarios, table)) is not None:
        columns = [_feature("index", frame.index)] if has_index and frame.index.nlevels == 1 else []
        times = [each for each in (*columns, *features) if each.kind == "time" and each.calendar is None]
        if any(np.array_equal(each.values, own.values) for each in times):
            return slice(None), "date"
        keys = [pd.Index(each.values) for each in times]
        found = [key.get_indexer(own.values) for key in keys if key.is_unique]
        if found:
            rows = max(found, key=lambda each: np.count_nonzero(each >= 0))
            if rows.min() < 0:
                assert table
                assert table.labels
                raise InputError(
                    f"The features have no row for the scenario of {table.labels[rows.argmin()]}."
                )
            return rows, "date"
    if len(frame) != count:
        raise InputError(f"features has {len(frame)} row(s); expected one for each of {count} scenarios.")
    if has_index and table is not None and (table.labels or isinstance(scenarios, pd.DataFrame)):
        if own is not None and frame.index.dtype.kind in "iu":  # a count of the rows says nothing of dates
            return slice(None), "position"
        places = pd.Series(np.arange(count), frame.index)
        return np.asarray(in_row_order("features", places, scenarios, count, table), np.int64), "label"
    return slice(None), "position"
