"""The numbers that a model states, which a scenario's numbers replace."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.models.linear.headings import Bound, Coefficient, Cost, Headings, Meaning, RightHandSide
from pyfw_wdro.models.linear.plausibility import FEWEST_COMPARED, UNCHECKED, has_other_sign
from pyfw_wdro.models.linear.stated_rows import StatedRows
from pyfw_wdro.models.linear.statement import Statement


class StatedNumbers:
    """A model's numbers by their meaning.

    `anchors` has, for the ranges of an SMPS program, the right-hand side with which both limits of the row move.
    """

    def __init__(self, statement: Statement, anchors: Mapping[int, float] | None = None) -> None:
        self.statement, self._anchors = statement, anchors or {}
        self.headings = Headings(statement.variables, statement.rows, bounds=True)

    @cached_property
    def rows(self) -> StatedRows:
        return StatedRows(self.statement)

    def value(self, meaning: Meaning) -> float:
        """The stated number. It is not finite for a bound that the model lacks."""
        if isinstance(meaning, Cost):
            return float(self.statement.costs[meaning.variable])
        if isinstance(meaning, Coefficient):
            variables, coefficients = self.rows.terms(meaning.row)
            return float(coefficients[variables == meaning.variable].sum())
        if isinstance(meaning, Bound):
            formulation = self.statement.formulation
            lower, upper = (
                float(formulation.lower[meaning.variable]),
                float(formulation.upper[meaning.variable]),
            )
            return {"lower": lower, "upper": upper, "fixed": lower if lower == upper else math.nan}[
                meaning.side
            ]
        side, distance = next(iter(self.moved_limits(meaning).items()))
        return self.rows.limits(meaning.row)[side] - distance

    def moved_limits(self, meaning: RightHandSide) -> dict[str, float]:
        """The limits of the row, "lower" or "upper", that follow this number, and by how much each lies above it."""
        row, limits = meaning.row, self.rows.limits(meaning.row)
        name = self.statement.rows[row]
        is_range = len(set(limits.values())) == 2
        if meaning.side == "rhs" and is_range and row in self._anchors:
            return {side: limit - self._anchors[row] for side, limit in limits.items()}
        if meaning.side == "rhs" and limits and not is_range:
            return dict.fromkeys(limits, 0.0)
        if meaning.side in limits and (is_range or len(limits) == 1):
            return {meaning.side: 0.0}
        if not limits:
            fault = "limits nothing, so it has no right-hand side."
        elif is_range:
            fault = f"is a range. Call its column '{name}:lower' or '{name}:upper'."
        else:
            fault = f"has no {meaning.side} limit of its own. Call its column {name!r}."
        raise InputError(f"The row {name!r} ({self.rows.text(row)}) {fault}")

    def check_signs(self, meanings: Sequence[Meaning], scenarios: Array, whose: str) -> None:
        """Refuse a column of `scenarios` (N, D) that never has the sign of the number that it replaces.

        A cost is refused only where the model's is negative, since nobody writes a price with a minus by oversight.
        """
        if len(scenarios) < FEWEST_COMPARED:
            return
        stated = np.array([0.0 if isinstance(each, Bound) else self.value(each) for each in meanings])
        lowest, highest = scenarios.min(axis=0), scenarios.max(axis=0)
        for at in np.flatnonzero(has_other_sign(stated, lowest, highest)).tolist():
            meaning = meanings[at]
            if isinstance(meaning, Coefficient | RightHandSide):
                advice = f"Give them for the row as it was read: {self.rows.text(meaning.row)}."
            elif stated[at] < 0:
                advice = "A column replaces the coefficient itself, so negate it."
            else:
                continue
            raise InputError(
                f"{whose}: {self.headings.described(meaning)} is {stated[at]:g} in the model, but all its scenarios "
                f"have the other sign ({lowest[at]:g} to {highest[at]:g}). {advice} {UNCHECKED}"
            )
