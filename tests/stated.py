"""Statements as plain dictionaries, and their optima by SciPy."""

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp


def dense(statement):
    rows = statement.formulation.matrix
    matrix = np.zeros((len(statement.rows), len(statement.variables)))
    np.add.at(matrix, (rows.row, rows.column), rows.value)
    return matrix


def variables_of(statement):
    """By name: the cost, the bounds, and whether the variable is integer."""
    formulation = statement.formulation
    columns = zip(statement.costs, formulation.lower, formulation.upper, formulation.integer, strict=True)
    return dict(zip(statement.variables, columns, strict=True))


def rows_of(statement):
    """By name: the lower limit, the coefficient of each variable in the row, and the upper limit."""
    rows = statement.formulation.matrix
    terms = [
        {name: value for name, value in zip(statement.variables, row, strict=True) if value}
        for row in dense(statement)
    ]
    return dict(zip(statement.rows, zip(rows.lower, terms, rows.upper, strict=True), strict=True))


def optimum(statement):
    """The optimal value and decision."""
    formulation, sign = statement.formulation, 1 if statement.sense == "min" else -1
    rows = formulation.matrix
    result = milp(
        sign * statement.costs,
        integrality=formulation.integer,
        bounds=Bounds(formulation.lower, formulation.upper),
        constraints=[LinearConstraint(dense(statement), rows.lower, rows.upper)] if statement.rows else [],
        options={"mip_rel_gap": 0},
    )
    assert result.success, result.message
    return sign * result.fun + statement.constant, result.x
