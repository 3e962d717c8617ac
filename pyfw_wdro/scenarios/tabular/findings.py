"""The roles that a column may have, and how the width of a scenario settles those in doubt."""

from collections.abc import Sequence
from enum import IntEnum, StrEnum
from typing import NamedTuple

from pyfw_wdro.scenarios.tabular.layout import Expected


class Role(StrEnum):
    """What a column of a file or a frame is for, in the words of `Table.reading`."""

    NUMBERS = "numbers"
    DURATIONS = "durations"
    DATES = "dates"
    CLOCK = "times of day"
    COUNTER = "a counter"
    TEXT = "text"
    WEIGHTS = "probabilities"
    TOTAL = "the sum of the others"
    IGNORED = "as asked"
    MARGIN = "empty"


# A column that is left out under one of these roles stays out, whatever names a problem brings.
NEVER_RESTORED = (Role.DATES, Role.IGNORED)


class Certainty(IntEnum):
    """How sure it is that a column of numbers is no part of a scenario."""

    UNLIKELY = 1  # it counts as numbers, unless there is then one column too many
    DOUBTFUL = 2  # the width must settle it, or else the user
    SURE = 3


class Finding(NamedTuple):
    role: Role
    certainty: Certainty | None = None  # None where the width has no say


def keeping(findings: Sequence[Finding], most: int) -> list[Role]:
    """The roles, where each column up to this certainty is taken as numbers after all."""
    return [Role.NUMBERS if certainty and certainty <= most else role for role, certainty in findings]


def by_width(findings: Sequence[Finding], expected: Expected) -> list[Role] | None:
    """The roles that leave a scenario its expected width, if any.

    Where the width is only a guess and nothing gives it, every column of numbers stays: 'year' may be a feature.
    """
    for most in (Certainty.DOUBTFUL, Certainty.UNLIKELY, 0):
        roles = keeping(findings, most)
        if roles.count(Role.NUMBERS) == expected.width:
            return roles
    return keeping(findings, Certainty.SURE) if expected.width_is_a_guess else None
