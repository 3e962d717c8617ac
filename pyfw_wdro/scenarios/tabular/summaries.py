"""Rows and columns that only sum up the others, as spreadsheets have them."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from pyfw_wdro.arrays import Array, Mask
from pyfw_wdro.scenarios.table import listed
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.dates import may_be_date
from pyfw_wdro.scenarios.tabular.layout import Expected
from pyfw_wdro.scenarios.tabular.numbers import is_number
from pyfw_wdro.scenarios.tabular.sheet import Sheet

_FEWEST_AVERAGED = 4  # rows; among fewer, 'average' may be a scenario beside 'good' and 'bad'
_ROUNDING = 0.01  # relative to the sizes that were added


def without_summary_rows(sheet: Sheet, expected: Expected) -> Sheet:
    """Leave out rows such as 'Total', 'Mean' or 'Rows:'. Among other words, their numbers must bear that out."""
    first = next((column for column in sheet.columns if column.sample), None)
    if first is None or first.text is None or first.declared or words.is_item(first.heading):
        return sheet
    # Dates alone are quickly seen to hold no such word.
    if not pc.any(pc.match_substring_regex(first.text, r"^\W*[a-zA-Z]{3}")).as_py():
        return sheet
    codes, labels = first.coded
    found = [code for code, label in enumerate(labels) if _is_summary(label)]
    rows = np.isin(codes, found)
    if not found or rows.all() or any(expected.knows(labels[code]) for code in found):
        return sheet
    others = first.take(np.flatnonzero(~rows)).sample
    if not all(is_number(label) or may_be_date(label) for label in others) and not _borne_out(sheet, rows):
        return sheet
    remark = (
        f"left out the summary row{'s' if rows.sum() > 1 else ''} {listed([labels[code] for code in found])}"
    )
    return sheet.take(np.flatnonzero(~rows)).noting(remark)


def total_column(headings: Sequence[object], numbers: Sequence[Array], expected: Expected) -> int | None:
    """The place of a column that is called a total and is the sum of the others. A ticker may have such a name."""
    for place in (len(headings) - 1, 0) if len(headings) > 2 and len(headings) != expected.width else ():
        heading = str(headings[place])
        if words.TOTAL.fullmatch(words.words_of(heading)) and not expected.knows(heading):
            others = np.nan_to_num([column for at, column in enumerate(numbers) if at != place])
            if _agree(numbers[place], others.sum(axis=0), np.abs(others).sum(axis=0)):
                return place
    return None


def _is_summary(label: str) -> bool:
    name = words.words_of(label)
    return bool(words.TOTAL.fullmatch(name) or words.STATISTIC.fullmatch(name)) or label.endswith(":")


def _borne_out(sheet: Sheet, rows: Mask) -> bool:
    """Whether one of `rows` holds the sums or the means of the other rows, in most columns of numbers."""
    columns = [column.numbers for column in sheet.columns if np.isfinite(column.numbers[rows]).any()]
    if not columns:
        return True
    values = np.nan_to_num(np.column_stack(columns))
    others = values[~rows]
    sums, sizes = others.sum(axis=0), np.abs(others).sum(axis=0)
    divisors = (1, len(others)) if len(others) >= _FEWEST_AVERAGED else (1,)
    return any(_agree(row, sums / divisor, sizes / divisor) for row in values[rows] for divisor in divisors)


def _agree(stated: Array, computed: Array, sizes: Array) -> bool:
    return bool(np.mean(np.abs(stated - computed) <= _ROUNDING * sizes) > 0.5)
