"""A model's rows as it states them, and the inequalities that they become when a table replaces some numbers."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.models.linear.headings import Coefficient, RightHandSide
from pyfw_wdro.models.linear.inequalities import ONE, Inequality
from pyfw_wdro.models.linear.statement import Statement

_SHOWN_TERMS = 8


class StatedRows:
    """The rows of a model, one at a time."""

    def __init__(self, statement: Statement) -> None:
        self._variables, self.names, self._matrix = (
            statement.variables,
            statement.rows,
            statement.formulation.matrix,
        )
        self._order = np.argsort(self._matrix.row, kind="stable")
        self._starts = np.searchsorted(self._matrix.row[self._order], np.arange(len(self.names) + 1))

    def terms(self, row: int) -> tuple[Indices, Array]:
        """The row's variables and their coefficients."""
        cells = self._order[self._starts[row] : self._starts[row + 1]]
        return self._matrix.column[cells], self._matrix.value[cells]

    def limits(self, row: int) -> dict[str, float]:
        """The row's finite sides, under "lower" and "upper"."""
        both = {"lower": float(self._matrix.lower[row]), "upper": float(self._matrix.upper[row])}
        return {side: limit + 0.0 for side, limit in both.items() if math.isfinite(limit)}

    def text(self, row: int) -> str:
        """The row as it was read, such as '2 x - y <= 5'."""
        variables, coefficients = self.terms(row)
        terms = [
            f"{'-' if value < 0 else '+'} {'' if abs(value) == 1 else f'{abs(value):g} '}{self._variables[variable]}"
            for variable, value in zip(variables[:_SHOWN_TERMS], coefficients, strict=False)
        ]
        left = " ".join(terms + ["+ ..."] * (len(variables) > _SHOWN_TERMS)).removeprefix("+ ") or "0"
        limits = self.limits(row)
        if len(limits) == 2:
            lower, upper = limits.values()
            return f"{left} = {upper:g}" if lower == upper else f"{lower:g} <= {left} <= {upper:g}"
        return (
            f"{left} >= {limits['lower']:g}"
            if "lower" in limits
            else f"{left} <= {limits.get('upper', math.inf):g}"
        )


def inequalities_of(stated: StatedRows, meanings: Sequence[Coefficient | RightHandSide]) -> list[Inequality]:
    """The uncertain sides of rows, where number `i` of a scenario has `meanings[i]`."""
    by_row: defaultdict[int, dict[int, Coefficient | RightHandSide]] = defaultdict(dict)
    for entry, meaning in enumerate(meanings):
        by_row[meaning.row][entry] = meaning
    found = []
    for row in sorted(by_row):
        for side, multiplied in _uncertain_sides(stated, row, by_row[row]):
            variables, coefficients = stated.terms(row)
            limit = stated.limits(row)[side]
            certain = ~np.isin(variables, list(multiplied.values()))
            entries = np.array(sorted(multiplied))
            inequality = Inequality(
                row=row,
                sign=1.0 if side == "upper" else -1.0,
                variables=variables[certain],
                coefficients=coefficients[certain],
                limit=0.0 if ONE in multiplied.values() else limit,
                entries=entries,
                multiplied=np.array([multiplied[entry] for entry in entries]),
            )
            found.append(inequality)
    return found


def _uncertain_sides(
    stated: StatedRows, row: int, meanings: dict[int, Coefficient | RightHandSide]
) -> Iterator[tuple[str, dict[int, int]]]:
    """Each side of `row` that has an uncertain number, with the variable that each such entry multiplies."""
    name, limits = stated.names[row], stated.limits(row)
    whose = f"The row {name!r} ({stated.text(row)})"
    if not limits:
        raise InputError(f"{whose} limits nothing, so it cannot be a chance constraint.")
    if limits.get("lower") == limits.get("upper"):
        raise UnsupportedError(
            f"{whose} is an equation, which no one decision can meet in scenarios that differ. State it as an "
            "inequality, such as supply >= demand."
        )
    coefficients = {entry: each.variable for entry, each in meanings.items() if isinstance(each, Coefficient)}
    sides = {side: dict(coefficients) for side in limits}
    for entry, each in meanings.items():
        if isinstance(each, Coefficient):
            continue
        if each.side == "rhs" and len(limits) == 2:
            raise InputError(f"{whose} is a range. Call its column '{name}:lower' or '{name}:upper'.")
        side = next(iter(limits)) if each.side == "rhs" else each.side
        if side not in sides:
            raise InputError(f"{whose} has no {side} limit. Call its column {name!r}.")
        if ONE in sides[side].values():
            raise InputError(f"{whose} has two columns for its right-hand side. Remove one.")
        sides[side][entry] = ONE
    return ((side, multiplied) for side, multiplied in sides.items() if multiplied)
