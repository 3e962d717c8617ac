"""Pivots a long table into one with a row for each time and a column for each item."""

from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import InputError
from pyfw_wdro.memory import check_memory
from pyfw_wdro.scenarios.table import listed
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.decimal_mark import numbers_in
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout
from pyfw_wdro.scenarios.tabular.long import Long
from pyfw_wdro.scenarios.tabular.sheet import Column, Sheet, column_of
from pyfw_wdro.scenarios.tabular.values import check_cells
from pyfw_wdro.spelling import name_key


def pivoted(sheet: Sheet, long: Long, layout: Layout, expected: Expected) -> Sheet:
    """One row for each time, and one column for each item, both in the order in which they first appear."""
    value = _value(sheet, long, layout, expected)
    sheet = _with_one_spelling(sheet, long)
    rows, columns = sheet.codes(long.times), sheet.codes(long.items)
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


def _with_one_spelling(sheet: Sheet, long: Long) -> Sheet:
    """Items that differ only in case or spacing take their first spelling, unless one time has a row for each."""
    for place in long.items:
        codes, spellings = sheet.columns[place].coded
        firsts: dict[str, str] = {}
        usual = [firsts.setdefault(name_key(each), each) for each in spellings]
        if len(firsts) == len(spellings):
            continue
        columns = list(sheet.columns)
        columns[place] = column_of(columns[place].heading, usual).take(codes)
        merged = replace(sheet, columns=columns)
        if merged.tells_apart(long.times + long.items):
            others = [each for each, first in zip(spellings, usual, strict=True) if each != first]
            sheet = merged.noting(f"joined {listed(others)} to the same name in another case or spacing")
    return sheet


def _value(sheet: Sheet, long: Long, layout: Layout, expected: Expected) -> int:
    if layout.value is not None:
        return sheet.place(layout.value, "--value")
    headings = {words.words_of(sheet.columns[place].heading): place for place in long.values}
    if len(long.values) == 1:
        return long.values[0]
    usual = words.PRICES if expected.prices else (*words.RETURNS, *words.PRICES)
    chosen = next((headings[heading] for heading in usual if heading in headings and expected.assets), None)
    if chosen is None:
        keys = " and ".join(sheet.name(place) for place in (*long.times, *long.items))
        raise InputError(
            f"The table has one row for each {keys}, and several columns of numbers: "
            f"{listed([sheet.columns[place].heading for place in long.values], 8)}. Choose one with --value, or pass "
            f"--ignore or --keep {sheet.name(long.items[0])} if each row is a scenario."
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


def _firsts(codes: Indices) -> Indices:
    """The row in which each code first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
