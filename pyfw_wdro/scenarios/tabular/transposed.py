"""Tables with one row for each asset or edge, and one column for each date."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.dates import are_years, looks_like_date
from pyfw_wdro.scenarios.tabular.decimal_mark import numbers_in
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout
from pyfw_wdro.scenarios.tabular.numbers import is_number
from pyfw_wdro.scenarios.tabular.sheet import Column, Sheet
from pyfw_wdro.scenarios.tabular.values import check_cells
from pyfw_wdro.spelling import cell_text


def transposed(sheet: Sheet, layout: Layout, expected: Expected) -> Sheet:
    """The sheet with one row for each date, if its headings are dates and its rows are items.

    Headings that are dates do not suffice, since a scenario may hold a number for each day of a plan.
    """
    dated = _dated(sheet)
    if not dated:
        return sheet
    labelling = list(sheet.columns[: dated[0]])
    if not labelling or len(labelling) + len(dated) < len(sheet.columns) or len(dated) == expected.width:
        return sheet
    items = _items(labelling, expected, len(sheet))
    if not items:
        return sheet
    numbers = numbers_in(sheet, dated, layout.decimal)
    check_cells(sheet, dated, numbers, None)
    names = items[0].cells if len(items) == 1 else list(zip(*(column.cells for column in items), strict=True))
    dates = Column("date", text=pa.array([cell_text(sheet.columns[place].heading) for place in dated]))
    columns = [dates, *map(Column, names, np.column_stack(numbers))]
    others = [column.heading for column in labelling if column not in items]
    remarks = ["turned, since it has one column for each date", *(f"left out {name!r}" for name in others)]
    return replace(sheet, columns=columns, lines=None).noting(*remarks)


def _dated(sheet: Sheet) -> list[int]:
    """The places of the headings that are dates, if the last is one. Years count only where names label the rows."""
    if len(sheet.columns) < 3:
        return []
    if looks_like_date(cell_text(sheet.columns[-1].heading)):
        return [at for at, column in enumerate(sheet.columns) if looks_like_date(cell_text(column.heading))]
    if not are_years([cell_text(column.heading) for column in sheet.columns[-3:]]):
        return []
    places = [at for at, column in enumerate(sheet.columns) if cell_text(column.heading).isdecimal()]
    is_timed = any(
        words.TIME.fullmatch(words.words_of(column.heading))
        or any(is_number(cell) or looks_like_date(cell) for cell in column.sample)
        for column in sheet.columns[: places[0]]
    )
    return (
        [] if is_timed or not are_years([cell_text(sheet.columns[at].heading) for at in places]) else places
    )


def _items(labelling: list[Column], expected: Expected, count: int) -> list[Column]:
    """The columns that name the rows, if the rows are items."""
    ends = [
        [column for column in labelling if end.fullmatch(words.words_of(column.heading))]
        for end in (words.TAIL, words.HEAD)
    ]
    if all(ends):
        return [ends[0][0], ends[1][0]]
    for column in labelling:
        is_sure = expected.assets or (count == expected.width and not expected.width_is_a_guess)
        if len(column.coded[1]) == count and (
            is_sure or words.is_item(column.heading) or all(map(expected.knows, column.cells))
        ):
            return [column]
    return []
