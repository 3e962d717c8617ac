"""Two-stage problems: the cost of a decision includes that of the best reaction to the scenario."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices, Shape, as_numbers, as_vector, filled
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import (
    LabelledShape,
    Labels,
    NamesDecision,
    entry_labels,
    first_labels,
    in_order,
    is_frame,
    is_labelled,
    is_series,
    labels_of,
    matrix_in_order,
    shape_of,
    tables_as_frames,
    values_of,
)
from pyfw_wdro.linear.constraints import Linear
from pyfw_wdro.linear.formulation import Rows
from pyfw_wdro.losses.base import FlatLoss, Loss
from pyfw_wdro.losses.two_stage import FlatRecourse, IntegerRecourse
from pyfw_wdro.recourse.program import SecondStage, Terms

# What each axis of an argument runs over.
_VECTORS = {
    "cost": "variables",
    "lower": "variables",
    "upper": "variables",
    "integer": "variables",
    "constant": "rows",
    "equal": "rows",
    "first_stage": "decision",
}
_MATRICES = {
    "matrix": ("rows", "variables"),
    "decision": ("rows", "decision"),
    "scenario": ("rows", "scenario"),
    "random_cost": ("variables", "scenario"),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Recourse(Loss, NamesDecision):
    """The cost of a two-stage program: that of the decision, plus that of the best reaction `w` to the scenario.

    The loss is `offset + first_stage·z + min (cost + random_cost·ξ)·w`, over `lower ≤ w ≤ upper` with
    `matrix·w + decision·z ≥ scenario·ξ + constant`. A decision must leave some `w` in every scenario that the
    ambiguity set reaches. There are m rows, `w` has k numbers, `z` has n and `ξ` has D. Matrices may be sparse.

    Series, dicts and frames are matched by label: to each other along the rows and along `w`, and to the problem along
    `z` and `ξ`. The indices in `random_decision` and `random_matrix` are positions.

    Parameters
    ----------
    cost : array (k,)
        The cost of one unit of each second-stage variable.
    matrix : array (m, k)
        The coefficients of those variables: the recourse matrix.
    decision : array (m, n)
        The coefficients of the decision: the technology matrix.
    scenario : array (m, D), optional
        How the scenario enters the right-hand side.
    constant : float or array (m,)
        The rest of the right-hand side.
    equal : bool or array (m,)
        True for the rows that hold with equality.
    first_stage : float or array (n,)
        The cost of one unit of each coordinate of the decision.
    lower, upper : float or array (k,)
        The bounds of the second-stage variables, which may be infinite.
    integer : bool or array (k,)
        True for those that are whole numbers.
    offset : float
        A constant cost.
    random_cost : array (k, D), optional
        How the scenario enters the costs.
    random_decision, random_matrix : array (entries, 4), optional
        Each entry `(row, column, number, coefficient)` adds `coefficient·ξ[number]` to that cell of `decision`, or of
        `matrix`.

    Examples
    --------
    A machine costs 30 and makes 10 units. Any further demand is bought in at 5 a unit:

    >>> loss = fw.losses.Recourse(first_stage=[30], cost=[5], matrix=[[1]], decision=[[10]], scenario=[[1]])
    >>> fw.Problem(loss, fw.sets.Box([0], [5]), [[15], [24]]).losses([2])
    array([60., 80.])

    The demand is 24, and the scenario says how much a machine makes:

    >>> loss = fw.losses.Recourse(
    ...     first_stage=[30], cost=[5], matrix=[[1]], decision=[[0]], constant=24, random_decision=[(0, 0, 0, 1)]
    ... )
    >>> fw.Problem(loss, fw.sets.Box([0], [5]), [[12], [9]]).losses([2])
    array([60., 90.])
    """

    cost: ArrayLike
    matrix: Any
    decision: Any
    scenario: Any = None
    constant: ArrayLike = 0.0
    equal: ArrayLike = False
    first_stage: ArrayLike = 0.0
    lower: ArrayLike = 0.0
    upper: ArrayLike = np.inf
    integer: ArrayLike = False
    offset: float = 0.0
    random_cost: Any = None
    random_decision: ArrayLike | None = None
    random_matrix: ArrayLike | None = None

    def __post_init__(self) -> None:
        tables_as_frames(self, *_MATRICES)

    def decision_labels(self, shape: Shape) -> Labels | None:
        in_costs = labels_of(self.first_stage) if is_series(self.first_stage) else None
        return first_labels(labels_of(self.decision, 1), in_costs)

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        arguments = _without_labels(self, decision, scenario).arguments(
            math.prod(decision), math.prod(scenario)
        )
        return (IntegerRecourse if arguments[0].has_integers else FlatRecourse)(*arguments)

    def arguments(self, size: int, width: int) -> tuple[SecondStage, Array, float]:
        """The checked second stage, first-stage costs and offset, for a decision and a scenario of these lengths."""
        first_stage, offset = (
            filled("first_stage", self.first_stage, size),
            filled("offset", self.offset, 1)[0],
        )
        return _second_stage(self, size, width), first_stage, float(offset)


def _without_labels(loss: Recourse, decision: Shape, scenario: Shape) -> Recourse:
    """The same loss with arrays in place of its labelled input, all in one order."""
    given = vars(loss)
    labelled = [name for name in (*_VECTORS, *_MATRICES) if is_labelled(given[name])]
    if not labelled:
        return loss
    shapes = {"decision": decision, "scenario": scenario}
    for axis, noun in (("variables", "second-stage variables"), ("rows", "rows of the second stage")):
        found = [entry_labels(given[name]) for name, own in _VECTORS.items() if own == axis]
        found += [
            labels_of(given[name], own.index(axis))
            for name, own in _MATRICES.items()
            if axis in own and is_frame(given[name])
        ]
        labels = first_labels(*found)
        size = shape_of(loss.cost if axis == "variables" else loss.matrix)[:1]
        shapes[axis] = LabelledShape((len(labels),) if labels else size, labels, noun)
    changes = {}
    for name in labelled:
        what = f"Recourse's {name}"
        if name in _VECTORS:
            changes[name] = in_order(what, given[name], shapes[_VECTORS[name]], sparse=name == "first_stage")
        else:
            changes[name] = matrix_in_order(what, given[name], *(shapes[axis] for axis in _MATRICES[name]))
    has_labels = any(entry_labels(given[name]) for name in labelled)
    if has_labels and (loss.random_decision is not None or loss.random_matrix is not None):
        _check_order_is_kept(given, changes)
    return replace(loss, **changes)


def _check_order_is_kept(given: dict[str, Any], ordered: dict[str, Any]) -> None:
    """A position could refer to the order of any of the labelled arguments, so they must all have the same."""
    for name, numbers in ordered.items():
        if not np.array_equal(np.ravel(values_of(given[name])), np.ravel(numbers)):
            raise InputError(
                f"Recourse's random_decision and random_matrix go by position, but its {name} has its labels in "
                "another order than the rest of the problem. Give them all in one order."
            )


def _second_stage(loss: Recourse, size: int, width: int) -> SecondStage:
    costs = as_vector("cost", loss.cost, (as_numbers("cost", loss.cost).size,))
    matrix, decision = _matrix("matrix", loss.matrix, len(costs)), _matrix("decision", loss.decision, size)
    count = len(matrix.lower)
    scenario = _matrix("scenario", loss.scenario, width, count)
    if len(decision.lower) != count or len(scenario.lower) != count:
        raise InputError("matrix, decision and scenario must have the same number of rows.")
    random_cost = _matrix("random_cost", loss.random_cost, width, len(costs))
    if len(random_cost.lower) != len(costs):
        raise InputError(f"Recourse's random_cost needs a row for each of the {len(costs)} costs.")
    row, column, number, value = _entries("random_decision", loss.random_decision, (count, size, width))
    right = Terms.of(
        (np.arange(count), -1, -1, filled("constant", loss.constant, count)),
        (scenario.row, -1, scenario.column, scenario.value),
        (decision.row, decision.column, -1, -decision.value),
        (row, column, number, -value),
    )
    row, column, number, value = _entries("random_matrix", loss.random_matrix, (count, len(costs), width))
    matrix, cells = _with_cells(matrix, row, column, len(costs))
    lower, upper = _bounds(loss, len(costs))
    return SecondStage(
        costs=costs,
        lower=lower,
        upper=upper,
        integer=filled("integer", loss.integer, len(costs)) != 0,
        matrix=matrix,
        equal=filled("equal", loss.equal, count) != 0,
        right=right,
        cost_terms=Terms.of((random_cost.row, -1, random_cost.column, random_cost.value)),
        matrix_terms=Terms.of((cells, -1, number, value)),
        size=size,
        width=width,
    )


def _matrix(name: str, given: Any, columns: int, rows_if_absent: int | None = None) -> Rows:
    if given is None and rows_if_absent is not None:
        return Rows.dense(np.zeros((rows_if_absent, 0)), -np.inf, np.inf)
    try:
        return Linear(given).rows((columns,))
    except InputError as error:
        raise InputError(str(error).replace("coefficients", f"Recourse's {name}")) from None


def _entries(name: str, given: ArrayLike | None, shape: Shape) -> tuple[Indices, Indices, Indices, Array]:
    """The rows, columns, numbers and coefficients of the entries that are not 0. The indices must be within `shape`."""
    table = np.zeros((0, 4)) if given is None else as_numbers(name, given).astype(float)
    table = table if table.size else np.zeros((0, 4))
    if table.ndim != 2 or table.shape[1] != 4 or not np.isfinite(table).all():
        raise InputError(f"Recourse's {name} must list finite entries (row, column, number, coefficient).")
    indices = table[:, :3]
    if (wrong := ((indices < 0) | (indices >= shape) | (indices % 1 != 0)).any(axis=1)).any():
        raise InputError(
            f"Entry {wrong.argmax()} of Recourse's {name} needs a row, a column and a number below {shape}."
        )
    row, column, number = indices[table[:, 3] != 0].astype(np.int64).T
    return row, column, number, table[table[:, 3] != 0, 3]


def _with_cells(matrix: Rows, row: Indices, column: Indices, width: int) -> tuple[Rows, Indices]:
    """`matrix` with an entry in each of these cells, which is 0 where it had none; and the places of those entries."""
    if not len(row):
        return matrix, row
    cells, places = np.unique(
        np.r_[matrix.row, row] * width + np.r_[matrix.column, column], return_inverse=True
    )
    values = np.zeros(len(cells))
    values[places[: len(matrix.value)]] = matrix.value
    return Rows(cells // width, cells % width, values, matrix.lower, matrix.upper), places[
        len(matrix.value) :
    ]


def _bounds(loss: Recourse, count: int) -> tuple[Array, Array]:
    ends = as_numbers("lower", loss.lower), as_numbers("upper", loss.upper)
    if any(end.shape not in ((), (count,)) or np.isnan(end).any() for end in ends):
        raise InputError(f"Recourse's lower and upper must each be a number, or {count} of them.")
    lower, upper = (np.full(count, end, float) for end in ends)
    if (wrong := (lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
        raise InputError(f"Recourse's lower and upper leave no value for variable {wrong.argmax()}.")
    return lower, upper
