"""PuLP problems, whose expressions are dictionaries of coefficients.

`LpProblem.toDict` is not used, because it adds a dummy variable to a problem without an objective.
"""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

import pulp

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.models.checks import not_supported
from pyfw_wdro.io.models.terms import Collector, Domain, Terms
from pyfw_wdro.models.linear.statement import Statement

_DUMMY = "__dummy"  # the variable, fixed at 0, with which PuLP fills an empty expression


def read(problem: Any) -> Statement:
    if not isinstance(problem, pulp.LpProblem):
        raise InputError(f"A PuLP model is an LpProblem, not {type(problem).__name__}.")
    for members in (*problem.sos1.values(), *problem.sos2.values()):
        raise not_supported(f"The model has a special ordered set (SOS) of {next(iter(members), 'nothing')}")
    objective = pulp.LpAffineExpression(problem.objective)
    constraints = list(_constraints(problem))

    # `problem.variables()` would reorder the problem's own list, and keeps the variables of a replaced objective.
    expressions = [objective, *(constraint for _, constraint in constraints)]
    used = {id(variable): variable for expression in expressions for variable, _ in expression.items()}
    dummies = [variable for variable in used.values() if variable.name == _DUMMY]
    variables = (variable for variable in used.values() if variable.name != _DUMMY)
    collector = Collector(sorted(variables, key=lambda variable: variable.name))
    for name, constraint in constraints:
        lower = None if constraint.sense == pulp.LpConstraintLE else 0.0
        upper = None if constraint.sense == pulp.LpConstraintGE else 0.0
        collector.add_row(name, _terms(constraint), constraint.constant, lower, upper)
    return collector.statement(
        name=problem.name,
        objective=_terms(objective),
        constant=objective.constant,
        sense="max" if problem.sense == pulp.LpMaximize else "min",
        domain=_domain,
        assign=partial(_assign, dummies),
    )


def _constraints(problem: Any) -> Iterator[tuple[str, Any]]:
    """Each constraint with its name. PuLP calls those without one `_C1`, `_C2` and so on."""
    if not callable(problem.constraints):
        yield from problem.constraints.items()
        return
    # Newer versions warn when the constraints are used as a dictionary, and list them without its keys.
    constraints = problem.constraints()
    taken = {constraint.name for constraint in constraints}
    unused = (name for number in count(1) if (name := f"_C{number}") not in taken)
    for constraint in constraints:
        yield constraint.name or next(unused), constraint


def _terms(expression: Any) -> Terms:
    return ((variable, value) for variable, value in expression.items() if variable.name != _DUMMY)


def _domain(variable: Any) -> Domain:
    if variable.cat not in (pulp.LpContinuous, pulp.LpInteger):
        raise InputError(
            f"The variable {variable.name!r} has the category {variable.cat!r}, which PuLP takes for continuous. "
            "Use 'Continuous', 'Integer' or 'Binary'."
        )
    return variable.lowBound, variable.upBound, variable.cat == pulp.LpInteger


def _assign(dummies: list[Any], variables: list[Any], decision: Array) -> None:
    for variable, value in zip(variables, decision, strict=True):
        variable.varValue = float(value)
    for dummy in dummies:
        dummy.varValue = 0.0
