"""The core file of an SMPS program, and the names by which the other two files refer to it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.models.checks import checked
from pyfw_wdro.io.models.file import read_as
from pyfw_wdro.io.models.plain import PlainFile
from pyfw_wdro.models.linear.headings import hint_for
from pyfw_wdro.models.linear.statement import Statement
from pyfw_wdro.spelling import Names


@dataclass(frozen=True, eq=False)
class Core:
    statement: Statement
    plain: PlainFile

    @cached_property
    def anchors(self) -> dict[int, float]:
        """The right-hand side of each row. A range keeps its width when that varies."""
        return {row: self.plain.right_hand_sides.get(row, 0.0) for row in range(len(self.plain.rows))}

    @property
    def has_spaces_in_names(self) -> bool:
        """Whether the files can be read only in the fixed format."""
        return any(" " in name for name in (*self.plain.variables, *self.plain.declared))

    def variable(self, name: str) -> int:
        if name not in self.plain.variables:
            hint = hint_for(Names(self.statement.variables), name, "variables")
            raise InputError(f"The core file has no variable {name!r}.{hint}")
        return self.plain.variables[name]

    def row(self, name: str) -> int:
        """The row's number, or else `OBJECTIVE` or `LEFT_OUT`."""
        if name not in self.plain.declared:
            hint = hint_for(Names(list(self.plain.declared)), name, "rows")
            raise InputError(f"The core file has no row {name!r}.{hint}")
        return self.plain.declared[name]


def read_core(path: Path, name: str, maximize: bool) -> Core:
    """`name` is for a model that has none."""
    statement, plain = read_as(path, ".mps", name)
    try:
        return Core(checked(replace(statement, sense="max") if maximize else statement), plain)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
