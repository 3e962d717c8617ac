"""Recognises a long table, which has one row for each time and each asset or edge."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.findings import Role
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout
from pyfw_wdro.scenarios.tabular.sheet import Column, Sheet

_SPARSEST = 4  # cells of the pivoted table for each row, where no heading says that the table is long
_FEWEST_REPEATS = 1.5  # rows for each time and for each item, on average


class Long(NamedTuple):
    """The places of a long table's columns."""

    times: list[int]  # together they name the scenario
    items: list[int]
    values: list[int]  # those that may hold the numbers
    weights: int | None


def long_form(sheet: Sheet, roles: Sequence[Role], layout: Layout, expected: Expected) -> Long | None:
    """The columns of a long table, or None if each row is a scenario."""
    asked = [sheet.place(name, "--item") for name in layout.item]
    free = [
        at for at, role in enumerate(roles) if role not in (Role.IGNORED, Role.MARGIN) and at not in asked
    ]
    times = _times(sheet, roles, free) or _unnamed_time(sheet, free, asked, expected)
    if asked and not times:
        raise InputError("A long table needs a column of dates or scenarios beside those in --item.")
    if not asked and (not times or sheet.tells_apart(times)):
        return None
    weights = next((at for at in free if _holds_weights(sheet.columns[at], roles[at])), None)
    others = [place for place in free if place not in times and place != weights]
    numeric = [place for place in others if roles[place] in (Role.NUMBERS, Role.DURATIONS)]
    items = (
        asked
        or _named_items(sheet, others, times, expected)
        or _plain_items(sheet, others, numeric, times, expected)
    )
    values = [at for at in numeric if at not in items and not _names_items(sheet.columns[at])]
    values = values or [at for at in others if at not in items and _is_called_time(sheet.columns[at])]
    if not items or not values:
        return None
    long = Long(times, items, values, weights)
    if asked or layout.value is not None:
        return long
    is_kept = any(sheet.place(name, "--keep") in items for name in layout.keep)
    return None if is_kept or _may_be_wide(sheet, long, expected) else long


def _may_be_wide(sheet: Sheet, long: Long, expected: Expected) -> bool:
    """Whether the rows may be scenarios after all, of which several have the same time."""
    if len(long.values) == expected.width or any(
        expected.knows(sheet.columns[at].heading) for at in long.values
    ):
        return True
    if expected.width_is_a_guess and len(long.values) > 1:
        # Panel data, whose times and items are features like any other.
        keys = sum(
            sheet.columns[at].is_whole and not sheet.columns[at].in_index for at in long.times + long.items
        )
        if keys + len(long.values) == expected.width:
            return True
    if expected.assets or all(words.is_item(sheet.columns[place].heading) for place in long.items):
        return False
    return len(long.values) > 1 or (
        expected.width_is_a_guess and sheet.codes(long.items).max() + 1 != expected.width
    )


def _times(sheet: Sheet, roles: Sequence[Role], free: list[int]) -> list[int]:
    """The columns that say which scenario a row belongs to."""
    dated = [roles.index(role) for role in (Role.DATES, Role.CLOCK) if role in roles]
    named = {
        place: words.words_of(sheet.columns[place].heading)
        for place in free
        if roles[place] in (Role.COUNTER, Role.TEXT) and words.is_index(sheet.columns[place].heading)
    }
    # A number for each row of the file is none of them.
    places = [
        at for at, heading in named.items() if words.TIME.fullmatch(heading) or not sheet.tells_apart([at])
    ]
    # Beside any other, 'id' names the item, and 'time' holds its travel time if no other column holds numbers.
    has_values = any(roles[at] is Role.NUMBERS and not _names_items(sheet.columns[at]) for at in free)
    has_items = (
        any(words.is_item(sheet.columns[at].heading) for at in free) if "time" in named.values() else False
    )
    doubtful = ("id", "time") if has_items and not has_values else ("id",)
    return sorted(dated + [at for at in places if named[at] not in doubtful]) or places


def _unnamed_time(sheet: Sheet, free: list[int], asked: list[int], expected: Expected) -> list[int]:
    """A column such as 't' that tells apart the rows of each item, where the headings name items and no time."""
    labelled = [place for place in free if words.is_label(sheet.columns[place].heading)]
    items = asked or _named_items(sheet, labelled, [], expected)
    others = [place for place in free if place not in items]
    if not items or len(others) < 2 or sheet.tells_apart(items):
        return []
    for place in others[:2]:
        column = sheet.columns[place]
        is_label = column.is_whole or np.isnan(column.numbers).all()
        if is_label and _is_dense(sheet, [place], items, 2) and sheet.tells_apart([place, *items]):
            return [place]
    return []


def _is_called_time(column: Column) -> bool:
    return words.words_of(column.heading) == "time" and bool(np.isfinite(column.numbers).any())


def _holds_weights(column: Column, role: Role) -> bool:
    return role is Role.WEIGHTS or words.is_probability(column.heading)


def _names_items(column: Column) -> bool:
    heading = words.words_of(column.heading)
    is_named = words.is_item(column.heading) or words.KEY.fullmatch(heading) or words.NAME.fullmatch(heading)
    return bool(is_named) and (column.is_whole or bool(np.isnan(column.numbers).any()))


def _named_items(sheet: Sheet, others: list[int], times: list[int], expected: Expected) -> list[int]:
    """The columns whose headings say that they name an item. Of several choices, the first that tells rows apart."""
    named = {
        words.words_of(sheet.columns[at].heading): at for at in others if _names_items(sheet.columns[at])
    }
    tail, head, key, item = (
        [place for heading, place in named.items() if pattern.fullmatch(heading)]
        for pattern in (words.TAIL, words.HEAD, words.KEY, words.ITEM)
    )
    known = [[at] for at in named.values() if all(map(expected.knows, sheet.columns[at].coded[1]))]
    ends = [[tail[0], head[0], *key]] if tail and head else []
    choices = [*known, *ends, *([place] for place in item)]
    if len(choices) < 2:
        return choices[0] if choices else []
    return next((each for each in choices if sheet.tells_apart(times + each)), choices[0])


def _plain_items(
    sheet: Sheet, others: list[int], numeric: list[int], times: list[int], expected: Expected
) -> list[int]:
    """A column of text or whole numbers that takes the same few values at each time, whatever its heading."""
    # Whole numbers that repeat may also be demands, but hardly returns.
    may_be_numbers = expected.assets or sheet.codes(times).max() > 1
    for place in sorted(others, key=numeric.__contains__):
        is_text = place not in numeric
        if is_text or (may_be_numbers and sheet.columns[place].is_whole):
            sparsest = _SPARSEST if is_text or expected.assets else 1
            if _is_dense(sheet, times, [place], sparsest) and sheet.tells_apart([*times, place]):
                return [place]
    return []


def _is_dense(sheet: Sheet, times: list[int], items: list[int], sparsest: float) -> bool:
    """Whether times and items both repeat, and the pivoted table has at most `sparsest` cells for each row."""
    count, width = sheet.codes(times).max() + 1, sheet.codes(items).max() + 1
    return bool(_FEWEST_REPEATS * max(count, width) <= len(sheet) and count * width <= sparsest * len(sheet))
