"""What the heading of a table's column means in a model: a cost, a coefficient, a right-hand side or a bound."""

import copy
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.scenarios.tabular.words import is_index
from pyfw_wdro.spelling import Names, heading_text

_SIDES = Names(("rhs", "lower", "upper"))
# Where a row has a variable's name, only 'lb' and 'ub' mean the variable's bounds.
_BOUND_SIDES = {"lower": "lower", "upper": "upper", "fixed": "fixed", "lb": "lower", "ub": "upper"}
_FEWEST_COUNTED = 5  # rows; fewer numbers that rise by 1 may well be costs


@dataclass(frozen=True)
class Cost:
    variable: int


@dataclass(frozen=True)
class Coefficient:
    row: int
    variable: int


@dataclass(frozen=True)
class RightHandSide:
    row: int
    side: str = "rhs"  # or, for a range, "lower" or "upper"


@dataclass(frozen=True)
class Bound:
    variable: int
    side: str  # "lower", "upper", or "fixed" for both


Meaning = Cost | Coefficient | RightHandSide | Bound


class Headings:
    """The headings that a model knows: VARIABLE, ROW, ROW:VARIABLE, and ROW:rhs, ROW:lower or ROW:upper.

    With `bounds`, it also knows VARIABLE:lower, VARIABLE:upper and VARIABLE:fixed.
    """

    def __init__(self, variables: Sequence[str], rows: Sequence[str], bounds: bool = False) -> None:
        self.variables, self.rows, self._bounds = Names(variables), Names(rows), bounds

    def __contains__(self, heading: object) -> bool:
        return isinstance(heading, Hashable) and next(self._readings(heading), None) is not None

    def __iter__(self) -> Iterator[str]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)

    def meanings(self, table: Table | Shards, whose: str) -> dict[Meaning, int]:
        """The column that holds each number of the model, in the table's order. Dates and counters are left out."""
        names = list(table.names or ())
        found: dict[Meaning, tuple[int, int]] = {}
        for place, heading in enumerate(names):
            reading = self._reading(heading, whose)
            if reading is None:
                self._check_is_counter(table, place, whose)
                continue
            looseness, meaning = reading
            kept, *others = sorted(filter(None, [(looseness, place), found.get(meaning)]))
            # A counter called 'Day' may stand beside a variable called 'day'.
            if others and (others[0][0] == kept[0] or not is_index(names[others[0][1]])):
                raise InputError(
                    f"{whose}: the columns {heading_text(names[found[meaning][1]])!r} and {heading_text(heading)!r} "
                    f"both hold {self.described(meaning)}. Remove one."
                )
            found[meaning] = kept
        return dict(sorted(((meaning, at) for meaning, (_, at) in found.items()), key=lambda entry: entry[1]))

    def described(self, meaning: Meaning) -> str:
        if isinstance(meaning, Cost):
            return f"the cost of {self.variables[meaning.variable]!r}"
        if isinstance(meaning, Coefficient):
            return f"the coefficient of {self.variables[meaning.variable]!r} in {self.rows[meaning.row]!r}"
        if isinstance(meaning, Bound):
            bound = "fixed value" if meaning.side == "fixed" else f"{meaning.side} bound"
            return f"the {bound} of {self.variables[meaning.variable]!r}"
        side = "right-hand side" if meaning.side == "rhs" else f"{meaning.side} limit"
        return f"the {side} of {self.rows[meaning.row]!r}"

    def heading(self, meaning: Meaning) -> str:
        """The plainest heading that has this meaning."""
        if isinstance(meaning, Cost):
            return self.variables[meaning.variable]
        if isinstance(meaning, Coefficient):
            return f"{self.rows[meaning.row]}:{self.variables[meaning.variable]}"
        if isinstance(meaning, Bound):
            variable = self.variables[meaning.variable]
            is_shared = meaning.side != "fixed" and variable in self.rows
            return f"{variable}:{meaning.side[0]}b" if is_shared else f"{variable}:{meaning.side}"
        row = self.rows[meaning.row]
        return row if meaning.side == "rhs" and row not in self._variable_names else f"{row}:{meaning.side}"

    def row(self, name: Hashable) -> int:
        """The place of a row that the user names."""
        place = self.rows.place(name, "The row")
        if place is None:
            raise InputError(
                f"The model has no row {heading_text(name)!r}.{hint_for(self.rows, name, 'rows')}"
            )
        return place

    def _reading(self, heading: Hashable, whose: str) -> tuple[int, Meaning] | None:
        """The closest reading. A name that a variable shares with a row means the variable."""
        readings = list(self._readings(heading))
        if not readings:
            return None
        least = min(looseness for looseness, _ in readings)
        closest = [meaning for looseness, meaning in readings if looseness == least]
        closest = [meaning for meaning in closest if isinstance(meaning, Cost)] or closest
        if len(closest) > 1:
            raise InputError(
                f"{whose}: column {heading_text(heading)!r} could hold {self.described(closest[0])} or "
                f"{self.described(closest[1])}. Spell it as the model does."
            )
        return least, closest[0]

    def _readings(self, heading: Hashable) -> Iterator[tuple[int, Meaning]]:
        looseness, places = self.variables.match(heading)
        yield from ((looseness, Cost(place)) for place in places)
        if places and not looseness:
            return
        looseness, places = self.rows.match(heading)
        yield from ((looseness, RightHandSide(place)) for place in places)
        for first, second in _splits(heading):
            rows, variables, sides = (
                self.rows.match(first),
                self.variables.match(second),
                _SIDES.match(second),
            )
            for row in rows.places:
                if variables.looseness <= sides.looseness:
                    looseness = max(rows.looseness, variables.looseness)
                    yield from ((looseness, Coefficient(row, place)) for place in variables.places)
                else:
                    yield rows.looseness, RightHandSide(row, _SIDES[sides.places[0]])
            side = _BOUND_SIDES.get(heading_text(second).lower()) if self._bounds else None
            if side:
                looseness, places = self.variables.match(first)
                if not sides.places or looseness < rows.looseness:
                    yield from ((looseness, Bound(place, side)) for place in places)

    @cached_property
    def _variable_names(self) -> frozenset[str]:
        return frozenset(self.variables)

    def _check_is_counter(self, table: Table | Shards, place: int, whose: str) -> None:
        """Refuse a column that names nothing in the model, unless its heading or its numbers show a counter."""
        heading = (table.names or ())[place]
        if heading == "":
            raise InputError(f"{whose} has a column of numbers without a heading. Name it, or remove it.")
        if is_index(heading):
            return
        text, start = heading_text(heading), f"{whose}: column {heading_text(heading)!r}"
        for row, variable in _splits(heading) if isinstance(heading, str) else ():
            if row in self.rows:
                hint = hint_for(self.variables, variable, "variables")
                raise InputError(f"{start} names a row, but the model has no variable {variable!r}.{hint}")
            if variable in self.variables:
                raise InputError(
                    f"{start} names a variable, but the model has no row {row!r}.{hint_for(self.rows, row, 'rows')}"
                )
        if label := self._variable_in_rows(table):
            raise InputError(
                f"{whose} has the variable {label!r} in a row. It needs one scenario a row and one column a "
                "variable, so transpose or pivot it."
            )
        names = Names([*self.variables, *self.rows])
        if not place and names.nearest(text) is None and _counts_rows(table):
            return
        hint = hint_for(names, text, "variables")
        raise InputError(f"{start} names no variable or row of the model.{hint} Rename it, or remove it.")

    def _variable_in_rows(self, table: Table | Shards) -> str | None:
        if not isinstance(table, Table):
            return None
        firsts = [cells[0] for cells in (table.labels, *(each.cells for each in table.set_aside)) if cells]
        return next((cell for cell in firsts if cell in self.variables and not cell.isdigit()), None)


def selected(table: Table | Shards, places: list[int], names: Sequence[Hashable] | None) -> Table | Shards:
    """Some columns of `table`, under other `names`."""
    taken = table.columns(places)
    if isinstance(taken, Table):
        return replace(taken.settled(), names=names)
    taken = copy.copy(taken)
    taken.names = names
    return taken


def _splits(heading: Hashable) -> Iterator[tuple[Hashable, Hashable]]:
    """Each way to read a heading as a row and something in it. Names may hold colons themselves."""
    if isinstance(heading, tuple):
        yield from ((heading[:at], heading[at:]) for at in range(1, len(heading)))
        # An array under the key 'ROW:x' has headings such as ('ROW:x', '0').
        if heading:
            yield from ((row, (first, *heading[1:])) for row, first in _splits(heading[0]))
    elif isinstance(heading, str):
        parts = heading.split(":")
        yield from (
            (":".join(parts[:at]).strip(), ":".join(parts[at:]).strip()) for at in range(1, len(parts))
        )


def hint_for(names: Names, heading: Hashable, kind: str) -> str:
    if near := names.nearest(heading):
        return f" Did you mean {near!r}?"
    return f" Its {kind} have names such as {names[0]!r}." if len(names) else ""


def _counts_rows(table: Table | Shards) -> bool:
    if not isinstance(table, Table) or len(table) < _FEWEST_COUNTED:
        return False
    first = table.values[:, 0]
    return bool(first[0] % 1 == 0 and (np.diff(first) == 1).all())
