"""Columns of durations, such as travel times that a spreadsheet shows as 0:12:30."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.tabular.dates import CLOCK
from pyfw_wdro.scenarios.tabular.findings import Role
from pyfw_wdro.scenarios.tabular.sheet import Column, Sheet

_DURATION = re.compile(r"(\d+ days?,? )?\d+:\d\d(:\d\d(\.\d+)?)?")


def is_clock(cell: str) -> bool:
    return bool(CLOCK.fullmatch(cell))


def is_duration(cell: str) -> bool:
    """Whether `cell` is a duration, or a time of day, which looks the same."""
    return bool(_DURATION.fullmatch(cell)) or is_clock(cell)


def in_seconds(sheet: Sheet, roles: Sequence[Role]) -> tuple[Sheet, list[Role]]:
    """Durations as numbers. Beside other numbers they are refused, since the unit of those is unknown."""
    if Role.DURATIONS not in roles:
        return sheet, list(roles)
    if Role.NUMBERS in roles:
        name = sheet.name(roles.index(Role.DURATIONS))
        raise InputError(
            f"Column {name} holds durations, and other columns hold plain numbers. Convert it to their unit, as with "
            f".dt.total_seconds() or by multiplying with 1440 in a spreadsheet, or pass --ignore {name}."
        )
    columns = [
        _converted(sheet, place) if role is Role.DURATIONS else sheet.columns[place]
        for place, role in enumerate(roles)
    ]
    converted = replace(sheet, columns=columns).noting("durations are in seconds")
    return converted, [Role.NUMBERS if role is Role.DURATIONS else role for role in roles]


def _converted(sheet: Sheet, place: int) -> Column:
    column = sheet.columns[place]
    if column.text is None:
        return Column(column.heading, column.stored)
    for row, cell in enumerate(column.cells):
        if cell.count(":") == 1:
            raise InputError(
                f"{sheet.where(row, place)} holds '{cell}', which could be hours and minutes or minutes and seconds. "
                "Write durations as 0:12:30, or as plain numbers."
            )
    durations = pd.to_timedelta(column.cells, errors="coerce")
    return Column(column.heading, durations.to_numpy() / np.timedelta64(1, "s"))
