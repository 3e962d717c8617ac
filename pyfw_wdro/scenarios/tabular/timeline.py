"""The order in time of a table's rows. Of several formats that fit, the one that leaves the rows in order is taken."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Mask
from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.tabular.dates import DAY, Reading

_HOUR = 3600.0


class Timeline(NamedTuple):
    order: Indices  # the rows from oldest to newest
    repeated: int | None = None  # a row that has the time of another


def timeline_of(readings: Sequence[Reading], example: str) -> Timeline:
    """`readings` each fit every row. `example` is a date for the message, if they leave the order open."""
    in_order = [line for reading in readings if (line := _as_they_stand(reading))]
    if not in_order and any(len(reading.formats) > 1 for reading in readings):
        raise InputError(
            "The dates have more than one format and are not in order; a spreadsheet may have swapped some days and "
            "months. Write them all as 2024-01-31."
        )
    lines = in_order or [sorted_by(_in_one_period(reading)) for reading in readings]
    if any(not np.array_equal(line.order, lines[0].order) for line in lines):
        formats = " or ".join(dict.fromkeys(reading.formats[0] for reading in readings))
        raise InputError(
            f"Dates such as '{example}' could have the day or the month or the year first ({formats}), "
            "and the order of the rows does not tell which. Sort the rows, write dates as 2024-01-31, or give their "
            "format with --date-format, such as %d/%m/%Y."
        )
    return min(lines, key=lambda line: line.repeated is not None)


def sorted_by(times: Array) -> Timeline:
    """The order of plain numbers. Rows of one time keep their places, as seen from the old end."""
    steps = np.diff(times)
    is_newest_first = (steps <= 0).all() and steps.any()
    order = np.arange(len(times))[::-1] if is_newest_first else np.argsort(times, kind="stable")
    ties = np.flatnonzero(np.diff(times[order]) == 0)
    return Timeline(order, int(order[ties[0]]) if len(ties) else None)


def _as_they_stand(reading: Reading) -> Timeline | None:
    """The timeline if the rows run forwards or backwards, across the turn of a century or a year if need be."""
    times = reading.seconds if reading.period is None else np.unwrap(reading.seconds, period=reading.period)
    rows = np.arange(len(times))
    for order in rows, rows[::-1]:
        steps = np.diff(times[order])
        ordinary = ~_clocks_go_back(times[order])
        if (steps[ordinary] >= 0).all():
            ties = np.flatnonzero(ordinary & (steps == 0))
            return Timeline(order, int(order[ties[0]]) if len(ties) else None)
    return None


def _clocks_go_back(times: Array) -> Mask:
    """For each step, whether it may be the end of daylight saving: an hour that repeats, once, in an autumn night."""
    steps = np.diff(times)
    forward = steps[steps > 0]
    if not len(forward) or forward.min() > _HOUR:
        return np.zeros(len(steps), bool)
    is_back = (steps <= 0) & (steps > -_HOUR) & (times[1:] % DAY < 4 * _HOUR)
    return is_back & (np.diff(times[1:][is_back]) > 180 * DAY).all()


def _in_one_period(reading: Reading) -> Array:
    """Dates without a century or a year, placed so that they span the shortest time."""
    if reading.period is None:
        return reading.seconds
    distinct = np.unique(reading.seconds)
    first = distinct[np.diff(distinct, prepend=distinct[-1] - reading.period).argmax()]
    return (reading.seconds - first) % reading.period
