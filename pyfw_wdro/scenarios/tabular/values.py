"""Cells that should be numbers and are not: a gap, which the user may let pass, or a fault, which they must mend."""

import re
from collections.abc import Sequence

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import NonFiniteError
from pyfw_wdro.scenarios.tabular.sheet import Sheet
from pyfw_wdro.scenarios.tabular.words import is_gap_mark

_HOLDS_A_NUMBER = re.compile(r"\d|^\W*inf(inity)?$|∞", re.IGNORECASE)


def check_cells(
    sheet: Sheet, places: Sequence[int], numbers: Sequence[Array], labels: Sequence[str] | None
) -> None:
    """Refuse a cell that holds a number which cannot be read. Any cell without a digit marks a gap."""
    for place, values in zip(places, numbers, strict=True):
        if np.isfinite(values).all():
            continue
        rows = np.flatnonzero(~np.isfinite(values))
        codes, cells = sheet.columns[place].take(rows).coded
        for code, cell in enumerate(cells):
            if _HOLDS_A_NUMBER.search(cell) and not is_gap_mark(cell):
                row = int(rows[(codes == code).argmax()])
                raise NonFiniteError(
                    f"{described(sheet, row, place, labels)}. Mend it, or leave the column out with "
                    f"--ignore {sheet.name(place)}."
                )


def described(sheet: Sheet, row: int, place: int, labels: Sequence[str] | None) -> str:
    """A cell that holds no finite number, as a message starts with it."""
    cell = sheet.columns[place].cell(row)
    empty = "is missing" if sheet.lines is None else "is empty"
    found = f"holds '{cell}', which is not a finite number" if cell else empty
    return f"{sheet.where(row, place, labels[row] if labels else None)} {found}"
