"""cvxpy problems, through cvxpy's reduction of atoms to linear rows and its `get_problem_data`.

cvxpy regroups rows, and turns the attributes of a variable into rows or new variables. So the matrix is taken from
a copy of the problem whose variables have no signs or bounds and whose rows are all equalities, in their given order.
"""

import warnings
from dataclasses import dataclass
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.atom import Atom
from cvxpy.constraints import Equality, Inequality, NonNeg, NonPos, Zero
from cvxpy.expressions.leaf import Leaf
from cvxpy.reductions import Dcp2Cone
from scipy import sparse

from pyfw_wdro.arrays import Array, Mask
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.io.models.checks import not_linear, not_supported, shortened
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.models.linear.statement import Statement

# The limits that each kind of linear constraint sets on its `expr`.
_LIMITS = {
    Equality: (0.0, 0.0),
    Zero: (0.0, 0.0),
    Inequality: (-np.inf, 0.0),
    NonPos: (-np.inf, 0.0),
    NonNeg: (0.0, np.inf),
}
_ATTRIBUTES = ("nonneg", "nonpos", "pos", "neg", "boolean", "integer", "bounds")


@dataclass(frozen=True)
class _Block:
    """The rows `lower ≤ expression ≤ upper`, one for each entry of an affine expression."""

    name: str
    expression: Any
    lower: float
    upper: float


def read(problem: Any) -> Statement:
    if not isinstance(problem, cp.Problem):
        raise InputError(f"A cvxpy model is a cvxpy.Problem, not {type(problem).__name__}.")
    _check_leaves(problem)
    with warnings.catch_warnings():
        # cvxpy's advice on speed and on deprecated forms would be about our copies.
        warnings.simplefilter("ignore")
        return _statement(problem)


def _statement(problem: Any) -> Statement:
    own = problem.variables()
    # By its id, each variable and its name. `_linearised` adds the auxiliary ones.
    named = {variable.id: (variable, variable.name()) for variable in own}
    maximised = isinstance(problem.objective, cp.Maximize)
    goal = _checked(problem.objective, "The objective").expr
    linear, added = _linearised(cp.Problem(cp.Minimize(-goal if maximised else goal)), "objective", named)
    objective = -linear.objective.expr if maximised else linear.objective.expr
    blocks = []
    for index, given in enumerate(problem.constraints):
        name = getattr(given, "label", None) or f"constraints[{index}]"
        if type(given) not in _LIMITS:
            raise not_supported(f"Constraint {name!r} is of the type {type(given).__name__}")
        constraint = _checked(given, f"Constraint {name!r}")
        linear, more = _linearised(cp.Problem(cp.Minimize(0), [constraint]), name, named)
        blocks.append(_block(name, linear.constraints[-1]))
        added += more
    blocks += added

    variables = [variable for variable, _ in named.values()]
    matrix, offsets, binary, integer = _exported(
        [objective, *(block.expression for block in blocks)], variables
    )
    lower, upper = (np.concatenate(parts) for parts in zip(*map(_bounds, variables), strict=True))
    lower[binary], upper[binary] = np.maximum(lower[binary], 0), np.minimum(upper[binary], 1)
    return Statement(
        name="model",
        formulation=Formulation(lower, upper, binary | integer, [_rows(blocks, matrix[1:], offsets[1:])]),
        costs=matrix[:1].toarray()[0],
        constant=offsets[0],
        sense="max" if maximised else "min",
        variables=tuple(entry for each, name in named.values() for entry in _entry_names(name, each.shape)),
        rows=tuple(entry for block in blocks for entry in _entry_names(block.name, block.expression.shape)),
        assign=partial(_assign, own),
        auxiliary_count=sum(variable.size for variable in variables[len(own) :]),
    )


def _check_leaves(problem: Any) -> None:
    if not problem.variables():
        raise InputError("The model has no variables.")
    for variable in problem.variables():
        for attribute, setting in variable.attributes.items():
            if attribute not in _ATTRIBUTES and setting is not False and setting is not None:
                raise not_supported(f"The variable {variable.name()!r} has the attribute {attribute}")
    for parameter in problem.parameters():
        if parameter.value is None:
            raise InputError(f"The parameter {parameter.name()!r} has no value.")
    if any(leaf.is_complex() for leaf in (*problem.parameters(), *problem.constants())):
        raise not_supported("The model has complex numbers")


def _copied(node: Any, variables: dict[int, Any]) -> Any:
    """A copy of an expression with a number for each part that has no variable, and with `variables` by their ids."""
    if isinstance(node, cp.Variable):
        return variables.get(node.id, node)
    if not isinstance(node, Atom | Leaf):
        raise not_supported(f"The model has the transform {type(node).__name__}")
    if not node.variables():
        return node if isinstance(node, cp.Constant) else cp.Constant(node.value)
    return node.copy([_copied(argument, variables) for argument in node.args])


def _checked(given: Any, where: str) -> Any:
    """An objective or a constraint at the present values of its parameters, if it is piecewise linear and convex."""

    def faulty(terms: list[Any]) -> list[Any]:
        return [term for term in terms if not (term.is_pwl() and term.is_dcp())]

    part = type(given)(*(_copied(argument, {}) for argument in given.args))
    for term in faulty(part.args):
        while inner := faulty(term.args):
            term = inner[0]
        raise not_linear(where, term)
    if not part.is_dcp():
        raise UnsupportedError(
            f"{where} is not convex by cvxpy's rules: {shortened(part)}. Restate it with binary variables."
        )
    return part


def _linearised(part: Any, name: str, named: dict[int, tuple[Any, str]]) -> tuple[Any, list[_Block]]:
    """A problem of one objective or one constraint in affine form, and the rows that its atoms added."""
    linear, _ = Dcp2Cone().apply(part)
    added = linear.constraints[: len(linear.constraints) - len(part.constraints)]
    new = [variable for variable in linear.variables() if variable.id not in named]
    for number, variable in enumerate(new, 1):
        named[variable.id] = variable, f"{name}.aux{number}"
    if any(type(constraint) not in _LIMITS for constraint in added):
        raise not_supported(f"cvxpy needs a cone for {name}")
    return linear, [_block(f"{name}.row{number}", each) for number, each in enumerate(added, 1)]


def _block(name: str, constraint: Any) -> _Block:
    lower, upper = _LIMITS[type(constraint)]
    # cvxpy stores `x >= 3` as `3 - x <= 0`. The row keeps the sign that the author gave `x`.
    if len(constraint.args) == 2 and constraint.args[0].is_constant():
        return _Block(name, -constraint.expr, -upper, -lower)
    return _Block(name, constraint.expr, lower, upper)


def _exported(expressions: list[Any], variables: list[Any]) -> tuple[Any, Array, Mask, Mask]:
    """`A` and `b` such that `A·z + b` holds the entries of all `expressions`, and the binary and the integer columns.

    Arrays are flattened by columns.
    """
    copies = {
        each.id: cp.Variable(
            each.shape, boolean=each.attributes["boolean"], integer=each.attributes["integer"]
        )
        for each in variables
    }
    # The rows of the variables themselves keep each one in the problem, and show which columns cvxpy gave it.
    parts = [*copies.values(), *(_copied(expression, copies) for expression in expressions)]
    try:
        data, _, _ = cp.Problem(cp.Minimize(0), [Zero(part) for part in parts]).get_problem_data(cp.SCIPY)
    except (ValueError, cp.SolverError) as error:
        raise InputError(f"cvxpy cannot compile the model. {error}") from None
    matrix, count = sparse.csr_array(data["A"]), sum(variable.size for variable in variables)
    columns = matrix[:count].indices
    binary, integer = (np.isin(columns, data[key]) for key in ("bool_vars_idx", "int_vars_idx"))
    return matrix[count:][:, columns], -data["b"][count:], binary, integer


def _rows(blocks: list[_Block], matrix: Any, offsets: Array) -> Rows:
    limits = np.array([(block.lower, block.upper) for block in blocks]).reshape(-1, 2)
    limits = limits.repeat([block.expression.size for block in blocks], axis=0).T
    # An absent limit stays absent, even where the offset is infinite.
    lower, upper = limits - np.where(np.isinf(limits), 0.0, offsets)
    entries = matrix.tocoo()
    return Rows(entries.row.astype(int), entries.col.astype(int), entries.data, lower, upper)


def _bounds(variable: Any) -> tuple[Array, Array]:
    """The bounds that the attributes of a variable set on each entry."""
    attributes, shape = variable.attributes, variable.shape
    lower, upper = np.full(shape, -np.inf), np.full(shape, np.inf)
    if variable.bounds is not None:
        lower[...], upper[...] = (
            end.value if isinstance(end, cp.Expression) else end for end in variable.bounds
        )
    if attributes["nonneg"] or attributes["pos"]:
        lower = np.maximum(lower, 0)
    if attributes["nonpos"] or attributes["neg"]:
        upper = np.minimum(upper, 0)
    return np.ravel(lower, "F"), np.ravel(upper, "F")


def _entry_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """The name of each entry of an array, by columns: `X[0,0]`, `X[1,0]` and so on."""
    if not shape:
        return [name]
    return [f"{name}[{','.join(map(str, index[::-1]))}]" for index in np.ndindex(shape[::-1])]


def _assign(variables: list[Any], decision: Array) -> None:
    ends = np.cumsum([variable.size for variable in variables])
    # What follows the last end belongs to the auxiliary variables.
    for variable, values in zip(variables, np.split(np.array(decision, float), ends), strict=False):
        if not np.isnan(values).all():
            variable.save_value(values.reshape(variable.shape, order="F"))
