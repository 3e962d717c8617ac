"""A model file after its checks, in the plain form that HiGHS reads without loss."""

import math
from dataclasses import dataclass, field

from pyfw_wdro.errors import InputError
from pyfw_wdro.result import Sense

# HiGHS refuses a bound that is infinite on the wrong side without naming it. `checked` names a huge one.
_HUGE = 1e300
OBJECTIVE, LEFT_OUT = -1, -2  # in place of a row's number


@dataclass
class PlainFile:
    """The lines for HiGHS, in which variable j is `v{j}` and row i is `r{i}`, and what HiGHS would not keep."""

    lines: list[str] = field(default_factory=list)
    name: str = ""
    sense: Sense = "min"
    variables: dict[str, int] = field(default_factory=dict)  # the column of each name, in order
    rows: list[str] = field(default_factory=list)
    tiny: list[tuple[int, int, float]] = field(default_factory=list)  # row, column and coefficient
    binary: list[int] = field(default_factory=list)  # columns whose bounds are to be cut to [0, 1]
    # What the other files of an SMPS program refer to in an MPS file.
    declared: dict[str, int] = field(default_factory=dict)  # each row's number, OBJECTIVE or LEFT_OUT
    right_hand_sides: dict[int, float] = field(default_factory=dict)  # by row, where one is given
    set_names: dict[str, str] = field(default_factory=dict)  # by section


def number(word: str, infinite: bool = False) -> float:
    """The number that `word` spells, as HiGHS reads it. Only a bound may be `infinite`."""
    try:
        # Fortran writes an exponent with D.
        value = float(word.replace("D", "e").replace("d", "e"))
    except ValueError:
        value = math.nan
    if "_" in word or not word.isascii():
        value = math.nan
    if math.isfinite(value):
        return value
    if infinite and math.isinf(value):
        return math.copysign(_HUGE, value)
    raise InputError(f"{word!r} is not a finite number.")
