"""A table has one decimal mark, which its cells usually show."""

from collections.abc import Sequence

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.tabular.sheet import Column, Sheet


def numbers_in(sheet: Sheet, places: Sequence[int], mark: str | None) -> list[Array]:
    """The numbers of some columns, with NaN where a cell is none. `mark` is the user's, if they have given one."""
    columns = [sheet.columns[place] for place in places]
    mark = (
        mark or sheet.mark or _shown_by([each for each in columns if each.text is not None], sheet.separator)
    )
    return [column.read(mark) for column in columns]


def _shown_by(columns: Sequence[Column], separator: str | None) -> str:
    if separator not in (";", "\t") and all(column.plain is not None for column in columns):
        return "."
    doubtful, largest_whole = list[str](), -1.0
    for column in columns:
        point, comma = column.with_point, column.with_comma
        only_point, only_comma = (
            np.isfinite(one) & np.isnan(other) for one, other in ((point, comma), (comma, point))
        )
        if only_point.any() or only_comma.any():
            return "." if only_point.sum() >= only_comma.sum() else ","
        differ = np.isfinite(point) & (point != comma)
        if differ.any():
            doubtful.append(column.cell(int(differ.argmax())))
        largest_whole = max(largest_whole, np.abs(point[point == comma]).max(initial=-1))
    # Programs write 1.234 as a decimal. It is in doubt only beside whole numbers, where a spreadsheet with
    # decimal commas may have written the file.
    may_group = largest_whole >= 0 if separator == ";" else separator == "\t" and 100 <= largest_whole < 1000
    for cell in doubtful:
        if "," in cell or may_group:
            raise InputError(
                f"In '{cell}' the mark could be a decimal or group thousands. Pass --decimal . or --decimal ,"
            )
    return "."
