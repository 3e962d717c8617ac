"""Splits a linear model into the set of its first stage and the `Recourse` loss of its second."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Mask
from pyfw_wdro.errors import InputError
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.losses import Recourse
from pyfw_wdro.models.linear.headings import Bound, Coefficient, Cost, Meaning, RightHandSide
from pyfw_wdro.models.two_stage.stated import StatedNumbers

_SIGNS = {"lower": 1.0, "upper": -1.0}  # that turn each limit of a row into a lower one


class Stages(NamedTuple):
    first: Formulation
    recourse: Recourse  # a cost, with the objective negated if the model maximises


def split(stated: StatedNumbers, first_stage: Indices, meanings: Sequence[Meaning]) -> Stages:
    """The stages of a model in which number `i` of a scenario replaces the number that has `meanings[i]`."""
    model = _RandomModel(stated, first_stage, len(meanings))
    for number, meaning in enumerate(meanings):
        model.vary(meaning, number)
    return model.stages()


class _RandomModel:
    """A model whose numbers are made random one at a time. Each is then a stated part plus the scenario's number."""

    def __init__(self, stated: StatedNumbers, first_stage: Indices, width: int) -> None:
        statement, formulation = stated.statement, stated.statement.formulation
        self._stated, self._width, self._matrix = stated, width, formulation.matrix
        self._sign = -1.0 if statement.sense == "max" else 1.0
        # These are lists, since a random bound adds a row, and a random first-stage cost a row and a variable.
        self._is_first: list[bool] = np.isin(np.arange(len(statement.variables)), first_stage).tolist()
        self._costs: list[float] = statement.costs.tolist()
        self._integer: list[bool] = formulation.integer.tolist()
        self._bounds = {"lower": formulation.lower.tolist(), "upper": formulation.upper.tolist()}
        self._limits = {"lower": self._matrix.lower.tolist(), "upper": self._matrix.upper.tolist()}
        self._equal: list[bool] = (self._matrix.lower == self._matrix.upper).tolist()
        self._added: list[tuple[int, int, float]] = []  # row, variable and coefficient
        # The scenario's number for each random cost, cell (row, variable) and limit (row, side).
        self._random_costs: dict[int, int] = {}
        self._random_cells: dict[tuple[int, int], int] = {}
        self._random_limits: dict[tuple[int, str], int] = {}

    def vary(self, meaning: Meaning, number: int) -> None:
        if isinstance(meaning, Cost):
            self._vary_cost(meaning.variable, number)
        elif isinstance(meaning, Coefficient):
            self._random_cells[meaning.row, meaning.variable] = number
        elif isinstance(meaning, RightHandSide):
            self._vary_limits(meaning.row, self._stated.moved_limits(meaning), number)
        else:
            self._vary_bound(meaning, number)

    def _vary_cost(self, variable: int, number: int) -> None:
        self._costs[variable] = 0.0
        if self._is_first[variable]:
            # A free copy of the variable bears the cost in the second stage.
            original, variable = variable, len(self._costs)
            self._is_first.append(False)
            self._costs.append(0.0)
            self._integer.append(False)
            self._bounds["lower"].append(-np.inf)
            self._bounds["upper"].append(np.inf)
            self._add_row({variable: 1.0, original: -1.0}, list(_SIGNS))
        self._random_costs[variable] = number

    def _vary_limits(self, row: int, distances: dict[str, float], number: int) -> None:
        for side, distance in distances.items():
            if self._random_limits.setdefault((row, side), number) != number:
                name = self._stated.statement.rows[row]
                raise InputError(f"The row {name!r} has two columns for its right-hand side. Remove one.")
            self._limits[side][row] = distance

    def _vary_bound(self, bound: Bound, number: int) -> None:
        sides = list(_SIGNS) if bound.side == "fixed" else [bound.side]
        for side in sides:
            self._bounds[side][bound.variable] = -_SIGNS[side] * np.inf
        self._vary_limits(self._add_row({bound.variable: 1.0}, sides), dict.fromkeys(sides, 0.0), number)

    def _add_row(self, terms: dict[int, float], sides: Sequence[str]) -> int:
        """A further row, whose limit is 0 on each of `sides`."""
        row = len(self._equal)
        self._added += [(row, variable, value) for variable, value in terms.items()]
        self._equal.append(len(sides) == 2)
        for side, sign in _SIGNS.items():
            self._limits[side].append(0.0 if side in sides else -sign * np.inf)
        return row

    def stages(self) -> Stages:
        rows, first = self._certain_rows(), np.array(self._is_first)
        later = np.zeros(len(self._equal), bool)
        later[rows.row[~first[rows.column]]] = True
        later[[row for row, _ in (*self._random_cells, *self._random_limits)]] = True
        lower, upper = (np.array(self._bounds[side])[first] for side in _SIGNS)
        own_rows = rows.subset(np.flatnonzero(~later)).on(np.cumsum(first) - 1)
        formulation = Formulation(lower, upper, np.array(self._integer)[first], [own_rows])
        return Stages(formulation, self._recourse(rows, first, later))

    def _certain_rows(self) -> Rows:
        """All the rows, without the coefficients that vary."""
        matrix, size = self._matrix, len(self._costs)
        random = [row * size + variable for row, variable in self._random_cells]
        kept = ~np.isin(matrix.row * size + matrix.column, random)
        terms = [(matrix.row[kept], matrix.column[kept], matrix.value[kept]), *self._added]
        return Rows.sparse(len(self._equal), terms, self._limits["lower"], self._limits["upper"])

    def _recourse(self, rows: Rows, first: Mask, later: Mask) -> Recourse:
        """Each finite limit of the `later` rows becomes one row of the recourse. An equation needs only its lower."""
        equal, limits = np.array(self._equal, bool), np.column_stack([rows.lower, rows.upper])
        used = np.isfinite(limits) & np.column_stack([later, later & ~equal])
        origins, is_upper = np.nonzero(used)
        signs, count = 1.0 - 2.0 * is_upper, len(origins)
        places = {(row, list(_SIGNS)[side]): at for at, (row, side) in enumerate(np.argwhere(used).tolist())}
        # Each variable's place in its stage.
        columns = np.where(first, np.cumsum(first), np.cumsum(~first)) - 1

        cells = np.column_stack([rows.row, rows.column, rows.value])
        matrix = _sparse(cells, (len(equal), len(first)))[origins]
        matrix.data *= np.repeat(signs, np.diff(matrix.indptr))
        moved = [
            (places[key], at, _SIGNS[key[1]]) for key, at in self._random_limits.items() if key in places
        ]
        priced = [(columns[variable], at, self._sign) for variable, at in self._random_costs.items()]
        random: dict[bool, list[tuple[int, int, int, float]]] = {
            True: [],
            False: [],
        }  # by whether it is first
        for (row, variable), number in self._random_cells.items():
            random[self._is_first[variable]] += [
                (places[row, side], int(columns[variable]), number, sign)
                for side, sign in _SIGNS.items()
                if (row, side) in places
            ]

        costs = self._sign * np.array(self._costs) + 0.0
        return Recourse(
            first_stage=costs[first],
            cost=costs[~first],
            matrix=matrix[:, ~first],
            decision=matrix[:, first],
            scenario=_sparse(np.array(moved), (count, self._width)) if moved else None,
            constant=signs * limits[used] + 0.0,
            equal=equal[origins],
            lower=np.array(self._bounds["lower"])[~first],
            upper=np.array(self._bounds["upper"])[~first],
            integer=np.array(self._integer)[~first],
            offset=self._sign * self._stated.statement.constant + 0.0,
            random_cost=_sparse(np.array(priced), (int((~first).sum()), self._width)) if priced else None,
            random_decision=random[True],
            random_matrix=random[False],
        )


def _sparse(cells: Array, shape: tuple[int, int]) -> Any:
    """A matrix from `cells` (entries, 3), each of which is a row, a column and a value."""
    from scipy.sparse import csr_array

    return csr_array((cells[:, 2], (cells[:, 0].astype(int), cells[:, 1].astype(int))), shape)
