"""Concrete Pyomo models, through Pyomo's standard representation of an expression."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyomo.environ as pyo
from pyomo.common.errors import PyomoException
from pyomo.core.base.component import ActiveComponent
from pyomo.core.base.matrix_constraint import MatrixConstraint
from pyomo.core.expr.numeric_expr import SumExpression
from pyomo.core.expr.visitor import ExpressionReplacementVisitor
from pyomo.repn import generate_standard_repn

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.io.models.checks import not_linear, not_supported, shortened
from pyfw_wdro.io.models.terms import Collector, Domain, Terms
from pyfw_wdro.models.linear.statement import Statement

# The components that can be active and are read, or that do not restrict the variables.
_READ = (pyo.Block, pyo.Objective, pyo.Constraint, pyo.Suffix)
# By the name of a component's type, what it is and the transformation that makes it linear.
_TRANSFORMED = {
    "Disjunction": ("a disjunction", "gdp.bigm"),
    "Disjunct": ("part of a disjunction", "gdp.bigm"),
    "LogicalConstraint": ("a logical constraint", "core.logical_to_linear"),
    "Arc": ("an arc of a network", "network.expand_arcs"),
    "DerivativeVar": ("a derivative", "dae.finite_difference"),
    "Integral": ("an integral", "dae.finite_difference"),
}


def read(model: Any) -> Statement:
    _check_components(model)
    objectives = list(model.component_data_objects(pyo.Objective, active=True))
    if len(objectives) > 1:
        names = shortened(", ".join(objective.name for objective in objectives))
        raise UnsupportedError(f"The model has several active objectives: {names}. Deactivate all but one.")

    expander = _Expander(model.model())
    collector = Collector(model.component_data_objects(pyo.Var, active=True), key=id)
    for constraint in _constraints(model):
        name = constraint.name
        with _evaluating(f"Constraint {name!r}"):
            terms, constant = expander.expand(constraint.body, f"Constraint {name!r}")
            collector.add_row(name, terms, constant, *_limits(constraint))
    with _evaluating("The objective"):
        terms, constant = expander.expand(objectives[0].expr if objectives else 0.0, "The objective")
    return collector.statement(
        name=model.name,
        objective=terms,
        constant=constant,
        sense="max" if objectives and objectives[0].sense == pyo.maximize else "min",
        domain=_domain,
        assign=_assign,
    )


def _constraints(model: Any) -> Iterable[Any]:
    """Each active constraint once. Pyomo's own `component_data_objects` fails on a `MatrixConstraint`."""
    components = model.component_objects(pyo.Constraint, active=True)
    return {id(each): each for component in components for each in component.values() if each.active}.values()


def _limits(constraint: Any) -> tuple[float | None, float | None]:
    if isinstance(constraint.parent_component(), MatrixConstraint):
        return pyo.value(constraint.lower), pyo.value(constraint.upper)
    return constraint.lb, constraint.ub


def _check_components(model: Any) -> None:
    if type(model).__module__.startswith("pyomo.core.kernel"):
        raise UnsupportedError(
            "A model of pyomo.kernel cannot be read. Write it to an MPS file, and read that."
        )
    if not hasattr(model, "block_data_objects") or model.is_indexed():
        raise InputError(f"A Pyomo model is a ConcreteModel or one block, not {type(model).__name__}.")
    if not model.parent_component().is_constructed():
        raise InputError("This Pyomo model is abstract. Read model.create_instance(data) instead.")
    for component in model.component_objects(active=True):
        kind = component.ctype
        if kind.__name__ not in _TRANSFORMED and (kind in _READ or not issubclass(kind, ActiveComponent)):
            continue
        if not any(getattr(part, "active", True) for part in component.values()):
            continue
        if kind.__name__ in _TRANSFORMED:
            what, transformation = _TRANSFORMED[kind.__name__]
            raise UnsupportedError(
                f"{component.name!r} is {what}, which cannot be read as it is. "
                f"First call TransformationFactory({transformation!r}).apply_to(model)."
            )
        what = "special ordered set (SOS)" if kind is pyo.SOSConstraint else kind.__name__
        raise not_supported(f"The model has the {what} {component.name!r}")


@contextmanager
def _evaluating(where: str) -> Iterator[None]:
    """Say where Pyomo met a parameter without a value, a division by zero or the like."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, ArithmeticError, PyomoException) as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"{where} cannot be evaluated. {cause}") from None


class _Expander:
    """Writes expressions as linear terms and a constant.

    Pyomo takes a fixed variable for a number, but its cost may be uncertain. So a free variable stands in for it,
    except in a term that is linear only because it is fixed.
    """

    def __init__(self, model: Any) -> None:
        fixed = [variable for variable in model.component_data_objects(pyo.Var) if variable.fixed]
        self._stand_ins = pyo.Var(range(len(fixed)))
        self._stand_ins.construct()
        pairs = list(zip(fixed, self._stand_ins.values(), strict=True))
        self._originals = {id(stand_in): variable for variable, stand_in in pairs}
        self._free = ExpressionReplacementVisitor({id(variable): stand_in for variable, stand_in in pairs})
        self._fix = ExpressionReplacementVisitor(self._originals)

    def expand(self, expression: Any, where: str) -> tuple[Terms, float]:
        if self._originals:
            expression = self._free.walk_expression(expression)
        parts = [generate_standard_repn(expression, quadratic=False)]
        if parts[0].nonlinear_expr is not None:
            rest = self._fix.walk_expression(parts[0].nonlinear_expr)
            parts.append(generate_standard_repn(rest, quadratic=False))
            if (term := parts[1].nonlinear_expr) is not None:
                raise not_linear(where, _first_nonlinear(term))
        terms = [
            (self._originals.get(id(variable), variable), float(coefficient))
            for part in parts
            for variable, coefficient in zip(part.linear_vars, part.linear_coefs, strict=True)
        ]
        return terms, sum(float(part.constant) for part in parts)


def _first_nonlinear(expression: Any) -> Any:
    if isinstance(expression, SumExpression):
        for term in expression.args:
            if pyo.polynomial_degree(term) not in (0, 1):
                return _first_nonlinear(term)
    return expression


def _domain(variable: Any) -> Domain:
    if variable.fixed:
        if variable.value is None:
            raise InputError(f"The variable {variable.name!r} is fixed, and has no value.")
        value = float(variable.value)
        return value, value, variable.is_integer() and value.is_integer()
    if not (variable.is_continuous() or variable.is_integer()):
        raise not_supported(f"The variable {variable.name!r} has the domain {shortened(variable.domain)}")
    with _evaluating(f"A bound of {variable.name!r}"):
        return *variable.bounds, variable.is_integer()


def _assign(variables: list[Any], decision: Array) -> None:
    for variable, value in zip(variables, decision, strict=True):
        if not (variable.fixed or math.isnan(value)):
            variable.set_value(float(value), skip_validation=True)
