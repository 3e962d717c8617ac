"""The feasible set of a user's model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyfw_wdro.errors import InputError
from pyfw_wdro.linear.constraints import Constraint
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.models.linear.chance_rows import ChanceRows
from pyfw_wdro.models.linear.statement import Statement
from pyfw_wdro.sets.formulated import Polyhedron


class ModelSet(Polyhedron):
    """A model's bounds and rows, without the rows that `chances` replace. It is of no use without those."""

    def __init__(self, statement: Statement, chances: Sequence[ChanceRows]) -> None:
        formulation = _without(statement.formulation, chances) if chances else statement.formulation
        super().__init__(formulation, statement.variables)
        # The author's own variables come first.
        self.own_count = len(statement.variables) - statement.auxiliary_count
        self._replaced = [name for chance in chances for name in chance.names]

    def check_completed_by(self, constraints: Sequence[Constraint]) -> None:
        given = {name for each in constraints if isinstance(each, ChanceRows) for name in each.names}
        if lost := [name for name in self._replaced if name not in given]:
            raise InputError(
                f"This set lacks the model's row {lost[0]!r}, which a chance constraint has replaced. Pass "
                "constraints=problem.constraints too, or start again from model.problem()."
            )


def _without(formulation: Formulation, chances: Sequence[ChanceRows]) -> Formulation:
    """`formulation` without the sides of rows that `chances` replace."""
    matrix = formulation.matrix
    lower, upper = matrix.lower.copy(), matrix.upper.copy()
    for chance in chances:
        for each in chance.uncertain.inequalities:
            (upper if each.sign > 0 else lower)[each.row] = each.sign * np.inf
    limited = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
    return replace(formulation, rows=[replace(matrix, lower=lower, upper=upper).subset(limited)])
