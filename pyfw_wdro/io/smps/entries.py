"""The numbers of the core that a stoch file makes random."""

from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.io.models.checks import INFINITE
from pyfw_wdro.io.models.plain import LEFT_OUT, OBJECTIVE
from pyfw_wdro.io.smps.core import Core
from pyfw_wdro.io.smps.time import Periods
from pyfw_wdro.models.linear.headings import Bound, Coefficient, Cost, Meaning, RightHandSide
from pyfw_wdro.models.two_stage.stated import StatedNumbers

_BOUND_SIDES = {"UP": "upper", "UI": "upper", "LO": "lower", "LI": "lower", "FX": "fixed"}
_USUAL_SETS = ("RHS", "RIGHT")  # many stoch files call the right-hand side so, whatever the core calls it


class Entries:
    """The random numbers so far, each with its column in a scenario and the value that the core states."""

    def __init__(self, core: Core, periods: Periods) -> None:
        self._core, self._periods = core, periods
        self._numbers = StatedNumbers(core.statement, core.anchors)
        self.columns: dict[Meaning, int] = {}
        self.stated: list[float] = []
        self._named: dict[tuple[str, str], int] = {}  # the column of each pair of names that has been met

    def names(self) -> tuple[str, ...]:
        return tuple(map(self._numbers.headings.heading, self.columns))

    def described(self, column: int) -> str:
        return self._numbers.headings.described(list(self.columns)[column])

    def has_code(self, fields: list[str]) -> bool:
        """Whether a first field such as BL or UP is a code. It may instead be a variable with a row after it."""
        plain = self._core.plain
        return not (fields[0] in plain.variables and len(fields) > 1 and fields[1] in plain.declared)

    def is_bound(self, fields: list[str]) -> bool:
        return fields[0].upper() in _BOUND_SIDES and len(fields) > 2 and self.has_code(fields)

    def bound(self, fields: list[str]) -> tuple[int, list[str]]:
        """The column of the bound that a record begins with, and its other fields. The set's name may be left out."""
        variables = self._core.plain.variables
        is_set = fields[1] not in variables or fields[1] == self._core.plain.set_names.get("BOUNDS")
        at = 2 if is_set else 1
        return self._column(Bound(self._core.variable(fields[at]), _BOUND_SIDES[fields[0].upper()])), fields[
            at + 1 :
        ]

    def cell(self, name: str, row: str) -> int:
        """The column of a cost, a coefficient or a right-hand side. `name` is that of a variable or of a set."""
        column = self._named.get((name, row))
        if column is None:
            column = self._named[name, row] = self._column(self._meaning(name, row))
        return column

    def modification(self, column: int, modifier: str) -> tuple[float, float]:
        """The `offset` and `factor` under which a number `x` of the file stands for `offset + factor·x`."""
        stated = self.stated[column]
        if modifier == "REPLACE":
            return 0.0, 1.0
        if not abs(stated) < INFINITE or (modifier == "MULTIPLY" and not stated):
            raise InputError(
                f"{modifier} needs {self.described(column)}, which the core file leaves out or sets to 0."
            )
        return (stated, 1.0) if modifier == "ADD" else (0.0, stated)

    def _column(self, meaning: Meaning) -> int:
        if meaning not in self.columns:
            self.stated.append(self._numbers.value(meaning))
            self.columns[meaning] = len(self.columns)
        return self.columns[meaning]

    def _meaning(self, name: str, row_name: str) -> Meaning:
        plain, row = self._core.plain, self._core.row(row_name)
        if row == LEFT_OUT:
            raise InputError(
                f"The row {row_name!r} is neither the objective nor a constraint, so it cannot vary."
            )
        if row >= 0 and self._periods.is_first_row[row]:
            raise InputError(
                f"The row {row_name!r} is in the first period, whose rows cannot vary. Put it in the second period."
            )
        own_set = plain.set_names.get("RHS", "")
        if name in plain.variables and name == own_set:
            raise InputError(
                f"{name!r} names both a variable and the right-hand side. Rename one in the core file."
            )
        if name not in plain.variables and name == plain.set_names.get("RANGES") and name != own_set:
            raise UnsupportedError(
                f"The range of {row_name!r} is random, which cannot be read. State the row as two inequalities."
            )
        if name in plain.variables or name.upper() not in (own_set.upper(), *_USUAL_SETS):
            variable = self._core.variable(name)
            return Cost(variable) if row == OBJECTIVE else Coefficient(row, variable)
        if row == OBJECTIVE:
            raise UnsupportedError(
                "The objective's constant is random, which cannot be read. Make it the cost of a variable fixed at 1."
            )
        return RightHandSide(row)
