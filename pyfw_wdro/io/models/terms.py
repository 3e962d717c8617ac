"""Collects a model that a library gives one variable and one row at a time."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.models.linear.statement import Statement
from pyfw_wdro.result import Sense

Terms = Iterable[tuple[Any, float]]  # pairs of a library's variable and its coefficient
Domain = tuple[float | None, float | None, bool]  # the bounds, or None for none, and whether it is integer


class Collector:
    """The variables and rows so far. Variables are told apart by `key`, since their `==` builds a constraint."""

    def __init__(self, variables: Iterable[Any], key: Callable[[Any], int]) -> None:
        self._key = key
        self.variables: list[Any] = []
        self._columns: dict[int, int] = {}
        self._row_names: list[str] = []
        self._limits: list[tuple[float, float]] = []
        self._entries: dict[tuple[int, int], float] = {}
        for variable in variables:
            self._column(variable)

    def add_row(
        self, name: str, terms: Terms, constant: float, lower: float | None, upper: float | None
    ) -> None:
        """Add `lower ≤ terms + constant ≤ upper`."""
        row = len(self._row_names)
        self._row_names.append(name)
        lower, upper = _interval(lower, upper)
        self._limits.append((lower - constant, upper - constant))
        for variable, coefficient in terms:
            cell = row, self._column(variable)
            self._entries[cell] = self._entries.get(cell, 0.0) + coefficient

    def statement(
        self,
        name: str,
        objective: Terms,
        constant: float,
        sense: Sense,
        domain: Callable[[Any], Domain],
        assign: Callable[[list[Any], Array], None],
    ) -> Statement:
        """The whole model. `assign` sets a list of the library's variables to a decision."""
        costed = [(self._column(variable), cost) for variable, cost in objective]
        costs = np.zeros(len(self.variables))
        for column, cost in costed:
            costs[column] += cost
        domains = [domain(variable) for variable in self.variables]
        lower, upper = _columns_of([_interval(low, high) for low, high, _ in domains], float)
        integer = np.array([whole for _, _, whole in domains], bool)
        rows = Rows(
            *_columns_of(list(self._entries), int),
            np.array(list(self._entries.values()), float),
            *_columns_of(self._limits, float),
        )
        return Statement(
            name=name,
            formulation=Formulation(lower, upper, integer, [rows]),
            costs=costs,
            constant=constant,
            sense=sense,
            variables=tuple(variable.name for variable in self.variables),
            rows=tuple(self._row_names),
            assign=partial(assign, self.variables),
        )

    def _column(self, variable: Any) -> int:
        column = self._columns.setdefault(self._key(variable), len(self.variables))
        if column == len(self.variables):
            self.variables.append(variable)
        return column


def _interval(lower: float | None, upper: float | None) -> tuple[float, float]:
    return -math.inf if lower is None else lower, math.inf if upper is None else upper


def _columns_of(pairs: list[Any], dtype: type) -> tuple[Any, Any]:
    table: Any = np.array(pairs, dtype).reshape(-1, 2)
    return table[:, 0].copy(), table[:, 1].copy()
