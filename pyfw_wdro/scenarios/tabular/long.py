"""Long tables, with one row for each time and each asset or edge."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import InputError
from pyfw_wdro.memory import check_memory
from pyfw_wdro.scenarios.table import listed
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.decimal_mark import numbers_in
from pyfw_wdro.scenarios.tabular.findings import Role
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout
from pyfw_wdro.scenarios.tabular.sheet import Column, Sheet
from pyfw_wdro.scenarios.tabular.values import check_cells


class Long(NamedTuple):
    """The places of a long table's columns."""

    times: list[int]  # together they name the scenario
    items: list[int]
    values: list[int]  # those that may hold the numbers
    weights: int | None


def long_form(sheet: Sheet, roles: Sequence[Role], layout: Layout, expected: Expected) -> Long | None:
    """The columns of a long table, or None if each row is a scenario."""
    asked = [sheet.place(name, "--item") for name in layout.item]
    times = [place for place in _times(sheet, roles) if place not in asked]
    if not asked and (not times or _codes(sheet, times).max() + 1 == len(sheet)):
        return None
    if not times:
        raise InputError(
            "A long table needs a column of dates, or one called 'scenario', beside those in --item."
        )
    others = [
        at for at, role in enumerate(roles) if at not in times and role not in (Role.IGNORED, Role.MARGIN)
    ]
    weights = next((at for at in others if _holds_weights(sheet.columns[at], roles[at])), None)
    others = [place for place in others if place != weights]
    numeric = [place for place in others if roles[place] in (Role.NUMBERS, Role.DURATIONS)]
    items = (
        asked or _named_items(sheet, others, times, expected) or _plain_items(sheet, others, numeric, times)
    )
    values = [at for at in numeric if at not in items and not _names_items(sheet.columns[at])]
    if not items or not values:
        return None
    if not asked and layout.value is None:
        is_named = all(words.is_item(sheet.columns[place].heading) for place in items)
        fits_as_it_is = len(values) == expected.width or any(
            expected.knows(sheet.columns[at].heading) for at in numeric
        )
        may_be_wide = len(values) > 1 or (
            expected.width_is_a_guess and _codes(sheet, items).max() + 1 != expected.width
        )
        if fits_as_it_is or (may_be_wide and not is_named):
            return None
    return Long(times, items, values, weights)


def pivoted(sheet: Sheet, long: Long, layout: Layout, expected: Expected) -> Sheet:
    """One row for each time, and one column for each item, both in the order in which they first appear."""
    value = _value(sheet, long, layout, expected)
    rows, columns = _codes(sheet, long.times), _codes(sheet, long.items)
    first_rows, first_columns = _firsts(rows), _firsts(columns)
    check_memory(
        "Turning the long table", 3 * len(first_rows) * len(first_columns), "Keep fewer times or items."
    )
    rows_of = np.full((len(first_columns), len(first_rows)), -1)
    rows_of[columns, rows] = np.arange(len(sheet))
    _check_labels(sheet, long, rows_of[columns, rows])
    source = sheet.columns[value]
    if source.text is None or not np.isnan(source.numbers).all():
        numbers = numbers_in(sheet, [value], layout.decimal)
        check_cells(sheet, [value], numbers, None)
        source = Column(source.heading, numbers[0], declared=source.declared)
    parts = [sheet.columns[place].take(first_columns).cells for place in long.items]
    names = parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))
    wide = [replace(sheet.columns[place].take(first_rows), in_index=True) for place in long.times]
    wide += [replace(source.take(own), heading=name) for name, own in zip(names, rows_of, strict=True)]
    if long.weights is not None:
        wide.append(
            Column(sheet.columns[long.weights].heading, _weights(sheet, long, rows, first_rows, layout))
        )
    used = {*long.times, *long.items, value, long.weights}
    unused = [
        each.heading
        for at, each in enumerate(sheet.columns)
        if at not in used and each.heading not in (None, "")
    ]
    keys = " and ".join(sheet.name(place) for place in (*long.times, *long.items))
    remarks = [
        f"turned from {len(sheet):,} rows, one for each {keys}, with the numbers of {sheet.name(value)}"
    ]
    if unused:
        remarks.append(f"left out {listed(unused)}")
    return replace(sheet, columns=wide, lines=None).noting(*remarks)


def _times(sheet: Sheet, roles: Sequence[Role]) -> list[int]:
    """The columns that say which scenario a row belongs to. A count of the rows themselves is none of them."""
    dated = [roles.index(role) for role in (Role.DATES, Role.CLOCK) if role in roles]
    named = [
        place
        for place, column in enumerate(sheet.columns)
        if roles[place] in (Role.COUNTER, Role.TEXT)
        and words.is_index(column.heading)
        and not (dated and words.words_of(column.heading) == "id")
        and len(column.coded[1]) < len(sheet)
    ]
    return sorted(dated + named)


def _holds_weights(column: Column, role: Role) -> bool:
    return role is Role.WEIGHTS or bool(words.PROBABILITY.fullmatch(words.words_of(column.heading)))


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
    return next((each for each in choices if _tells_apart(sheet, times + each)), choices[0])


def _plain_items(sheet: Sheet, others: list[int], numeric: list[int], times: list[int]) -> list[int]:
    """A column of text or whole numbers that takes the same few values at each time, whatever its heading."""
    scenarios = _codes(sheet, times).max() + 1
    for place in sorted(others, key=numeric.__contains__):
        column = sheet.columns[place]
        if place not in numeric or (column.is_whole and scenarios > 2):
            is_dense = scenarios * len(column.coded[1]) <= (1 if place in numeric else 2) * len(sheet)
            if is_dense and _tells_apart(sheet, [*times, place]):
                return [place]
    return []


def _value(sheet: Sheet, long: Long, layout: Layout, expected: Expected) -> int:
    if layout.value is not None:
        return sheet.place(layout.value, "--value")
    headings = {words.words_of(sheet.columns[place].heading): place for place in long.values}
    usual = words.PRICES if expected.prices else (*words.RETURNS, *words.PRICES) if expected.assets else ()
    chosen = (
        long.values[0]
        if len(long.values) == 1
        else next((headings[at] for at in usual if at in headings), None)
    )
    if chosen is None:
        keys = " and ".join(sheet.name(place) for place in (*long.times, *long.items))
        raise InputError(
            f"The table has one row for each {keys}, and several columns of numbers: "
            f"{listed([sheet.columns[place].heading for place in long.values], 8)}. Choose one with --value, or pass "
            f"--ignore {sheet.name(long.items[0])} if each row is a scenario."
        )
    return chosen


def _check_labels(sheet: Sheet, long: Long, taken: Indices) -> None:
    """`taken` has, for each row, the one whose number its time and item have got."""
    for place in long.items:
        codes, distinct = sheet.columns[place].coded
        if "" in distinct:
            raise InputError(f"{sheet.where(int((codes == distinct.index('')).argmax()), place)} is empty.")
    repeated = taken != np.arange(len(sheet))
    if repeated.any():
        row = int(taken[repeated.argmax()])
        cells = " and ".join(repr(sheet.columns[place].cell(row)) for place in (*long.times, *long.items))
        raise InputError(
            f"{sheet.where(row, long.items[0])}: there is more than one row for {cells}. Remove one, or name all the "
            "columns that tell an item with --item."
        )


def _weights(sheet: Sheet, long: Long, rows: Indices, first_rows: Indices, layout: Layout) -> Array:
    assert long.weights is not None
    [numbers] = numbers_in(sheet, [long.weights], layout.decimal)
    differ = numbers != numbers[first_rows][rows]
    if differ.any():
        raise InputError(
            f"{sheet.where(int(differ.argmax()), long.weights)}: each row of a scenario must give one probability."
        )
    return numbers[first_rows]


def _codes(sheet: Sheet, places: Sequence[int]) -> Indices:
    """For each row, the number of its combination of cells, counted in the order in which they first appear."""
    codes = sheet.columns[places[0]].coded[0]
    for place in places[1:]:
        codes = pd.factorize(codes * len(sheet) + sheet.columns[place].coded[0])[0]
    return codes


def _firsts(codes: Indices) -> Indices:
    """The row in which each code first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _tells_apart(sheet: Sheet, places: Sequence[int]) -> bool:
    return bool(_codes(sheet, places).max() + 1 == len(sheet))
