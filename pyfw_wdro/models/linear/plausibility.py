"""Compares scenarios with the numbers that they replace. A table of prices is often not one of coefficients."""

from collections.abc import Iterable, Sequence

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Mask
from pyfw_wdro.errors import InputError
from pyfw_wdro.losses.selected_costs import ModelCosts
from pyfw_wdro.models.linear.inequalities import ONE, Inequality
from pyfw_wdro.models.linear.stated_rows import StatedRows
from pyfw_wdro.models.linear.statement import Statement
from pyfw_wdro.result import figure

# Fewer scenarios than this are more likely a question of what if than a history.
FEWEST_COMPARED = 5
UNCHECKED = "If that is meant, pass check_signs=False (--no-check-signs)."


def has_other_sign(stated: Array, lowest: Array, highest: Array) -> Mask:
    """Whether the scenarios, which lie from `lowest` to `highest`, never have the sign of the stated number."""
    return ((stated > 0) & (lowest < 0) & (highest <= 0)) | ((stated < 0) & (highest > 0) & (lowest >= 0))


def check_cost_signs(statement: Statement, columns: Indices, costs: Array, whose: str) -> None:
    """Refuse `costs` (N, columns) that are positive where the objective subtracts, as a price that a profit pays is.

    Negative scenarios pass, since nobody writes a price with a minus sign by oversight.
    """
    if len(costs) < FEWEST_COMPARED:
        return
    lowest, highest = costs.min(axis=0), costs.max(axis=0)
    stated = statement.costs[columns]
    for at in np.flatnonzero((stated < 0) & has_other_sign(stated, lowest, highest))[:1]:
        raise InputError(
            f"{whose}: the objective has {stated[at]:g} for {statement.variables[columns[at]]!r}, "
            f"but all its scenarios have the other sign ({lowest[at]:g} to {highest[at]:g}). A column replaces the "
            f"coefficient itself, so negate it. {UNCHECKED}"
        )


def check_row_signs(
    stated: StatedRows, inequalities: Sequence[Inequality], lowest: Array, highest: Array
) -> None:
    """A modelling library may turn a row around. Scenarios in the author's own sign would then reverse its meaning."""
    for each in inequalities:
        variables, coefficients = stated.terms(each.row)
        numbers = dict(zip(variables.tolist(), coefficients.tolist(), strict=True))
        numbers[ONE] = stated.limits(each.row)["upper" if each.sign > 0 else "lower"]
        replaced = np.array([numbers.get(variable, 0.0) for variable in each.multiplied.tolist()])
        low, high = lowest[each.entries], highest[each.entries]
        for at in np.flatnonzero(has_other_sign(replaced, low, high))[:1]:
            raise InputError(
                f"The row {stated.names[each.row]!r} was read as {stated.text(each.row)}, but all the scenarios for "
                f"its {replaced[at]:g} have the other sign ({low[at]:g} to {high[at]:g}). Give them for the row as it "
                f"was read. {UNCHECKED}"
            )


class ComparedCosts(ModelCosts):
    """A model's objective, whose results remark on scenarios that lie far from the stated coefficients."""

    def __init__(self, statement: Statement, columns: Indices) -> None:
        offset = statement.costs.astype(float)
        self._stated, offset[columns] = offset[columns], 0.0
        self._names: Sequence[str] = [statement.variables[column] for column in columns]
        super().__init__(columns, offset, statement.constant)

    def __repr__(self) -> str:
        return f"<the model's objective, with {self.width:,} of its {len(self.offset):,} costs from the scenarios>"

    def notes(self, z: Array, chunks: Iterable[Array]) -> list[str]:
        count, lowest, highest = 0, np.full(self.width, np.inf), np.full(self.width, -np.inf)
        for chunk in chunks:
            count += len(chunk)
            lowest, highest = np.minimum(lowest, chunk.min(axis=0)), np.maximum(highest, chunk.max(axis=0))
        if count < FEWEST_COMPARED:
            return []
        # Far means by more than the whole range of the scenarios. A stated 0 only holds the place.
        distances = np.maximum(lowest - self._stated, self._stated - highest)
        far = np.flatnonzero(
            (self._stated != 0) & (distances > highest - lowest + 1e-6 * np.abs(self._stated))
        )
        if not len(far):
            return []
        at, others = far[0], f" The same goes for {len(far) - 1:,} more." if len(far) > 1 else ""
        return [
            f"The model's coefficient of {self._names[at]!r}, {figure(self._stated[at])}, is far from its scenarios "
            f"({figure(lowest[at])} to {figure(highest[at])}), which replace it whole.{others}"
        ]
