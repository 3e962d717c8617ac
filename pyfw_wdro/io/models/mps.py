"""Checks an MPS file, free or fixed, and puts it in plain form.

Left to itself, HiGHS reads `1,5` as 1, skips an unknown row, stops at a column called `name`, minimises under
`OBJSENSE MAXIMIZE`, and takes the right-hand side of any N row for the objective's constant.
"""

import re
from collections.abc import Callable

from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.highs.reading import DROPPED
from pyfw_wdro.io.models.checks import not_linear, not_supported, shortened
from pyfw_wdro.io.models.plain import LEFT_OUT, OBJECTIVE, PlainFile, number
from pyfw_wdro.result import Sense

_QUADRATIC = ("QUADOBJ", "QMATRIX", "QSECTION", "QCMATRIX")
_REFUSED = {
    "SOS": "a special ordered set (SOS)",
    "SETS": "a special ordered set (SOS)",
    "INDICATORS": "an indicator constraint",
    "CSECTION": "a cone",
    "GENCONS": "a general constraint (GENCONS)",
    "PWLOBJ": "a piecewise-linear objective",
    "PWLNAM": "a piecewise-linear constraint",
    "PWLCON": "a piecewise-linear constraint",
    "SCENARIOS": "a section of scenarios",
}
# Lazy rows belong to the model. Cuts only help a solver, and are left out like the N rows after the objective.
_ROWS, _CUTS = ("ROWS", "LAZYCONS", "DELAYEDROWS"), ("USERCUTS", "MODELCUTS")
_PREAMBLE = ("NAME", "OBJSENSE", "OBJSENS", "OBJNAME")
_DATA = ("COLUMNS", "RHS", "RANGES", "BOUNDS")
_SECTIONS = {*_PREAMBLE, *_ROWS, *_CUTS, *_DATA, *_QUADRATIC, *_REFUSED, "ENDATA"}
_SENSE = re.compile(r"(min|max)(imi[sz]e|imum)?", re.IGNORECASE)
_PULP_SENSE = re.compile(r"^\*\s*SENSE:\s*(min|max)", re.IGNORECASE)

_BOUNDS_WITH_VALUE = {"LO": "lower", "LI": "lower", "UP": "upper", "UI": "upper", "FX": "lower upper"}
_BOUND_SIDES = {**_BOUNDS_WITH_VALUE, "MI": "lower", "PL": "upper", "FR": "lower upper", "BV": "lower upper"}

# The six fields of the fixed format, in which a name may hold spaces.
_FIXED_LINE = re.compile(r" (.{2}) (.{8})  (.{8})  (.{12})   (.{8})  (.{12})")
_FIXED_WIDTH = 61


def check_mps(text: str) -> PlainFile:
    lines = text.split("\n")
    try:
        return _Checker().run(lines, str.split)
    except InputError:
        data = [line.rstrip().ljust(_FIXED_WIDTH) for line in lines if line.startswith(" ")]
        if not data or not all(map(_FIXED_LINE.fullmatch, data)):
            raise
        return _Checker().run(lines, fixed_fields)


def fixed_fields(line: str) -> list[str]:
    fields = _FIXED_LINE.fullmatch(line.rstrip().ljust(_FIXED_WIDTH))
    return [field.strip() for field in fields.groups() if field.strip()] if fields else line.split()


def _sense(word: str) -> Sense:
    if not _SENSE.fullmatch(word):
        raise InputError(f"The sense {word!r} is neither MIN nor MAX.")
    return "max" if word.lower().startswith("max") else "min"


class _Checker:
    """One pass over the lines, with a method for each section."""

    def __init__(self) -> None:
        self.plain = PlainFile()
        self.section = ""
        self.objective = ""
        self.rows = self.plain.declared
        self.written: dict[str, list[str]] = {section: [] for section in ("ROWS", *_DATA)}
        self.column = ""  # the variable whose entries are being read
        self.entered: set[str] = set()  # its rows so far
        self.integer = False  # whether an INTORG marker is open
        self.given: set[tuple[str, str]] = set()  # the right-hand sides, ranges and bounds so far
        self.quadratic_row = ""

    def run(self, lines: list[str], split: Callable[[str], list[str]]) -> PlainFile:
        read: Callable[[list[str]], None] = self._outside
        line_number = 1
        try:
            for index, line in enumerate(lines):
                if line.startswith("*"):
                    self._comment(line)
                elif fields := split(line):
                    line_number = index + 1
                    if fields[0].upper() in _SECTIONS and self._is_header(line, fields):
                        read = self._open(fields[0].upper(), fields[1:])
                    else:
                        read(self._without_comment(fields) if "$" in line else fields)
            return self._finished()
        except InputError as error:
            raise type(error)(f"line {line_number}: {error}") from None

    def _comment(self, line: str) -> None:
        """PuLP writes the sense as a comment at the top."""
        if not self.section and (sense := _PULP_SENSE.match(line)):
            self.plain.sense = _sense(sense[1])

    def _is_header(self, line: str, fields: list[str]) -> bool:
        """Whether a line that begins with a section's name opens that section. A variable may have such a name."""
        word = fields[0].upper()
        if len(fields) == 1 or (word in _PREAMBLE and self.section in ("", *_PREAMBLE)):
            return True
        # Some headers carry a name. Lines of data are indented or, in a few free files, have three fields or more.
        return not line[0].isspace() and (len(fields) == 2 or word == "CSECTION")

    def _open(self, section: str, arguments: list[str]) -> Callable[[list[str]], None]:
        """Start a section, and return the method that reads its lines."""
        if self.section == "ENDATA":
            raise InputError("A second model follows ENDATA. Keep one model in a file.")
        self.section = section
        if section == "ENDATA":
            return lambda fields: None
        if section == "NAME":
            self.plain.name = " ".join(arguments)
            return self._outside
        if section in _PREAMBLE:
            if arguments:
                self._setting(arguments)
            return self._setting
        if section in _QUADRATIC:
            self.quadratic_row = "".join(arguments)
            return self._quadratic
        if section in _REFUSED:
            return self._refused
        readers = {
            "COLUMNS": self._entries,
            "RHS": self._limits,
            "RANGES": self._limits,
            "BOUNDS": self._bound,
        }
        return readers.get(section, self._row)

    def _without_comment(self, fields: list[str]) -> list[str]:
        """A comment begins with $ where a row's name would."""
        for index, field in enumerate(fields[2:], 2):
            if field.startswith("$") and field not in self.rows and field not in self.plain.variables:
                return fields[:index]
        return fields

    def _outside(self, fields: list[str]) -> None:
        raise InputError(
            f"Expected a section of an MPS file, such as ROWS, not {shortened(' '.join(fields))!r}."
        )

    def _malformed(self, fields: list[str], expected: str) -> InputError:
        return InputError(f"A line of {self.section} has {expected}, not {shortened(' '.join(fields))!r}.")

    def _refused(self, fields: list[str]) -> None:
        raise not_supported(f"The model has {_REFUSED[self.section]}, at {shortened(' '.join(fields))!r}")

    def _quadratic(self, fields: list[str]) -> None:
        in_objective = self.quadratic_row in ("", self.objective)
        raise not_linear(
            "The objective" if in_objective else f"Row {self.quadratic_row!r}", "*".join(fields[:2])
        )

    def _setting(self, fields: list[str]) -> None:
        if self.section != "OBJNAME":
            self.plain.sense = _sense(" ".join(fields))
        elif self.rows:
            raise InputError("OBJNAME must come before ROWS.")
        else:
            self.objective = " ".join(fields)

    def _row(self, fields: list[str]) -> None:
        kind = fields[0].upper()
        if kind == "N" and len(fields) == 6:
            raise UnsupportedError(f"{fields[1]!r} is one of several ranked objectives. Keep one objective.")
        if len(fields) != 2 or kind not in ("N", "L", "G", "E"):
            raise self._malformed(fields, "a type (N, L, G or E) and a name")
        name = fields[1]
        if name in self.rows:
            raise InputError(f"A second row is named {name!r}.")
        if kind == "N" and self.objective in ("", name):
            self.objective, self.rows[name] = name, OBJECTIVE
        elif kind == "N" or self.section in _CUTS:
            self.rows[name] = LEFT_OUT
        else:
            self.rows[name] = len(self.plain.rows)
            self.plain.rows.append(name)
            self.written["ROWS"].append(f" {kind} r{self.rows[name]}")

    def _row_number(self, name: str) -> int:
        if name not in self.rows:
            raise InputError(f"The row {name!r} is not declared in ROWS.")
        return self.rows[name]

    def _entries(self, fields: list[str]) -> None:
        if "'MARKER'" in fields:
            self._marker(fields)
            return
        if len(fields) not in (3, 5):
            raise self._malformed(fields, "a variable and one or two pairs of a row and a number")
        if fields[0] != self.column:
            self._new_variable(fields[0])
        self._entry(fields[1], fields[2])
        if len(fields) == 5:
            self._entry(fields[3], fields[4])

    def _new_variable(self, name: str) -> None:
        variables = self.plain.variables
        if name in variables:
            raise InputError(f"The variable {name!r} appears again. Its lines must follow one another.")
        self.column, self.entered = name, set()
        variables[name] = len(variables)
        # This declares the variable, even if all of its entries are left out.
        self.written["COLUMNS"].append(f" v{variables[name]} r{OBJECTIVE} 0")

    def _entry(self, name: str, word: str) -> None:
        if name in self.entered:
            raise InputError(f"The variable {self.column!r} has a second coefficient in row {name!r}.")
        self.entered.add(name)
        row, column, value = self._row_number(name), self.plain.variables[self.column], number(word)
        if row >= 0 and abs(value) <= DROPPED:
            self.plain.tiny.append((row, column, value))
        elif row != LEFT_OUT:
            self.written["COLUMNS"].append(f" v{column} r{row} {word}")

    def _marker(self, fields: list[str]) -> None:
        if fields[-1].startswith("'SOS"):
            raise not_supported(f"The model has {_REFUSED['SOS']}")
        expected = "'INTEND'" if self.integer else "'INTORG'"
        if fields[-1] != expected:
            raise InputError(f"Expected the marker {expected}, not {fields[-1]}.")
        self.integer = not self.integer
        self.written["COLUMNS"].append(f" marker 'MARKER' {expected}")

    def _limits(self, fields: list[str]) -> None:
        """A line of RHS or of RANGES."""
        if not 2 <= len(fields) <= 5:
            raise self._malformed(fields, "a set's name and one or two pairs of a row and a number")
        if len(fields) % 2:
            self._check_set(fields.pop(0))
        for name, word in zip(fields[::2], fields[1::2], strict=True):
            row = self._row_number(name)
            self._check_first("range" if self.section == "RANGES" else "right-hand side", name)
            value = number(word, infinite=row != OBJECTIVE)
            if row >= 0 or (row == OBJECTIVE and self.section == "RHS"):
                self.written[self.section].append(f" set r{row} {value}")
            if row >= 0 and self.section == "RHS":
                self.plain.right_hand_sides[row] = value

    def _bound(self, fields: list[str]) -> None:
        kind, variables = fields[0].upper(), self.plain.variables
        if kind in ("SC", "SI"):
            raise not_supported(
                f"The model has a semi-continuous variable, at {shortened(' '.join(fields))!r}"
            )
        if kind not in _BOUND_SIDES or not 2 + (kind in _BOUNDS_WITH_VALUE) <= len(fields) <= 4:
            raise self._malformed(fields, "a type such as UP, a set's name, a variable and a number")
        # The set's name may be left out, and so may the number of a type that needs none.
        if len(fields) == 4 or (
            len(fields) == 3 and fields[2] in variables and kind not in _BOUNDS_WITH_VALUE
        ):
            self._check_set(fields.pop(1))
        name = fields[1]
        if name not in variables:
            raise InputError(f"{shortened(' '.join(fields))!r} is not the bound of a variable in COLUMNS.")
        for side in _BOUND_SIDES[kind].split():
            self._check_first(f"{side} bound", name)
        value = number(fields[2], infinite=True) if kind in _BOUNDS_WITH_VALUE else ""
        self.written["BOUNDS"].append(f" {kind} set v{variables[name]} {value}")

    def _check_set(self, name: str) -> None:
        """Some solvers merge several sets, and others read only the first."""
        first = self.plain.set_names.setdefault(self.section, name)
        if name != first:
            raise InputError(f"{self.section} has a second set, {name!r}, after {first!r}. Keep one set.")

    def _check_first(self, what: str, name: str) -> None:
        if (what, name) in self.given:
            raise InputError(f"{name!r} has a second {what}. Keep one.")
        self.given.add((what, name))

    def _finished(self) -> PlainFile:
        if self.section != "ENDATA":
            raise InputError("The last line, ENDATA, is missing. The file may have been cut short.")
        if self.objective and self.rows.get(self.objective) != OBJECTIVE:
            raise InputError(f"OBJNAME names {self.objective!r}, which is not an N row.")
        self.written["ROWS"].insert(0, f" N r{OBJECTIVE}")
        sections = (line for section, lines in self.written.items() for line in (section, *lines))
        self.plain.lines = ["NAME", *sections, "ENDATA"]
        return self.plain
