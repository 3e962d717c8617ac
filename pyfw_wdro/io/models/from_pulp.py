"""PuLP problems, whose expressions are dictionaries of coefficients.

`LpProblem.toDict` is not used, because it adds a dummy variable to a problem without an objective.
"""

import math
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
    if _has_sos(problem):
        raise not_supported("The model has a special ordered set (SOS)")
    objective = {} if problem.objective is None else problem.objective
    constraints = list(_constraints(problem))

    # `problem.variables()` would register the objective's variables with the problem, for good.
    found = [
        *getattr(problem, "_variables", ()),
        *(variable for variable, _ in objective.items()),
        *(variable for _, constraint in constraints for variable, _ in constraint.items()),
    ]
    dummies = [variable for variable in found if variable.name == _DUMMY]
    variables = (variable for variable in found if variable.name != _DUMMY)
    collector = Collector(sorted(variables, key=lambda variable: variable.name), key=hash)
    for name, constraint in constraints:
        lower = None if constraint.sense == pulp.LpConstraintLE else 0.0
        upper = None if constraint.sense == pulp.LpConstraintGE else 0.0
        collector.add_row(name, _terms(constraint), constraint.constant, lower, upper)
    return collector.statement(
        name=problem.name,
        objective=_terms(objective),
        constant=getattr(objective, "constant", 0.0),
        sense="max" if problem.sense == pulp.LpMaximize else "min",
        domain=_domain,
        assign=partial(_assign, dummies),
    )


def _has_sos(problem: Any) -> bool:
    # PuLP 4 has a method in place of the two dictionaries.
    return problem.has_sos() if hasattr(problem, "has_sos") else bool(problem.sos1 or problem.sos2)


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
    if variable.cat != pulp.LpInteger and str(variable.cat).lower() != "continuous":
        raise InputError(
            f"The variable {variable.name!r} has the category {variable.cat!r}, which PuLP takes for continuous. "
            "Use 'Continuous', 'Integer' or 'Binary'."
        )
    return variable.lowBound, variable.upBound, variable.cat == pulp.LpInteger


def _assign(dummies: list[Any], variables: list[Any], decision: Array) -> None:
    for variable, value in zip(variables, decision, strict=True):
        if not math.isnan(value):
            variable.varValue = float(value)
    for dummy in dummies:
        dummy.varValue = 0.0
