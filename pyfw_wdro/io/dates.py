"""The order in time of a table's rows."""

import re
from collections import Counter
from dataclasses import replace
from datetime import datetime
from itertools import compress
from pathlib import Path
from typing import Any

from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.table import Table, unsorted

_COUNTED = re.compile(r"(\D*)(\d+)(?:\.0*)?(?:\W?[qwm](\d+))?", re.IGNORECASE)  # 202401, week 7, 2024-Q1
_NUMERIC = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d+)")
_DATED = re.compile(r"\d{4}|\d+[-/. ]\w+[-/. ]\d|[a-z]{3}\W\d\d", re.IGNORECASE)


def dated(table: Table) -> Table:
    """`table`, with the order of its rows where its labels plainly give one. Otherwise they count as oldest first."""
    labels = table.labels
    if table.order is not None or labels is None or len(labels) < 2:
        return table
    texts = list(labels)
    if not all(_DATED.search(text) for text in texts):
        return table
    try:
        few = texts[:: 1 + len(texts) // 200]  # most files are in order, and parsing dates is slow
        if unsorted(time_order(Path(), few)) is None:
            return table
        return replace(table, order=unsorted(time_order(Path(), texts)))
    except InputError:
        return table


def time_order(path: Path, labels: list[str]) -> list[int]:
    """The rows from oldest to newest. Where 01/02 reads two ways, the reading that keeps the file sorted holds."""
    rows, readings = list(range(len(labels))), _readings(path, labels)
    distinct = [times for times in readings if len(set(times)) == len(times)]
    if not distinct:
        repeated = Counter(readings[0]).most_common(1)[0][0]
        raise InputError(f"{path} has more than one row for '{labels[readings[0].index(repeated)]}'.")
    orders = [sorted(rows, key=times.__getitem__) for times in distinct]
    orders = [order for order in orders if order in (rows, rows[::-1])] or orders
    if any(order != orders[0] for order in orders):
        raise InputError(
            f"{path}: the rows are not sorted, and dates such as '{labels[0]}' could have the day or the month "
            "first. Sort the rows, or write dates as 2024-01-31."
        )
    return orders[0]


def _readings(path: Path, labels: list[str]) -> list[list[Any]]:
    """The time of each label, under each date format that the labels allow."""
    counted = [found for label in labels if (found := _COUNTED.fullmatch(label))]
    if len(counted) == len(labels) and len({found[1].lower() for found in counted}) == 1:
        return [[(int(found[2]), int(found[3] or 0)) for found in counted]]
    # Whether the day comes first, and whether the year does.
    ways = [(False, False), (True, False), (False, True)]
    leading = [tuple(map(int, found.groups())) for label in labels if (found := _NUMERIC.match(label))]
    if re.match(r"\d{4}", labels[0]):
        ways = ways[:1]
    elif leading:  # a number above 12 cannot be a month, which settles the format for the whole column
        first, second, third = map(max, zip(*leading, strict=True))
        ways = list(compress(ways, (first <= 12, second <= 12, second <= 12 and third <= 31))) or ways
    return [[_date(path, label, *way) for label in labels] for way in ways]


def _date(path: Path, label: str, day_first: bool, year_first: bool) -> datetime:
    from dateutil.parser import parse

    try:
        return parse(
            label, default=datetime(2000, 1, 1), dayfirst=day_first, yearfirst=year_first, ignoretz=True
        )
    except (ValueError, OverflowError):
        raise InputError(
            f"{path}: '{label}' is not a date, so the order of the prices is unknown. Write dates as "
            "2024-01-31, or remove that column and put the oldest row first."
        ) from None
