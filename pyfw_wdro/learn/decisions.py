"""Decisions as scikit-learn estimators. Each has its decision in `coef_`, and minus its loss as `score`."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from pyfw_wdro import losses
from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.learn.base import Robust
from pyfw_wdro.problem import Problem
from pyfw_wdro.sets import Box, FeasibleSet, Simplex, Space


class _Decision(Robust):
    def _parts(self, X: Array, y: Any) -> tuple[losses.Loss, FeasibleSet, Array]:
        """The loss, the set that holds without a constraint, and the scenarios."""
        raise NotImplementedError

    def _ambiguity(self, X: Array) -> Any:
        return self._ball(X, shuffle=False)

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=float)
        loss, free, rows = self._parts(X, y)
        self.coef_ = self._keep(
            self._solve(Problem(loss, self._set(X.shape[1]) or free, rows, self._ambiguity(X)))
        )
        return self

    def score(self, X: Any, y: Any = None) -> float:
        loss, free, rows = self._parts(self._checked(X), y)
        return -Problem(loss, free, rows).oracle().value(self.coef_)

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=float)


class Portfolio(_Decision):
    """Long-only weights for the mean loss plus `weight` times its CVaR. A row of `X` is one period's returns."""

    def __init__(
        self,
        radius: Any = 1.0,
        *,
        level: float = 0.95,
        weight: float = 1.0,
        order: int = 2,
        metric: Any = "auto",
        norm: float = 2,
        ambiguity: Any = None,
        constraint: Any = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self._store(locals())

    def _parts(self, X: Array, y: Any) -> tuple[losses.Loss, FeasibleSet, Array]:
        return losses.MeanCVaR(losses.Linear(), self.level, self.weight), Simplex(X.shape[1]), -X

    def _ambiguity(self, X: Array) -> Any:
        return self._ball(X, shuffle=False, norm=self.norm)

    def predict(self, X: Any) -> Array:
        """The portfolio's return in each period."""
        return self._checked(X) @ self.coef_


class Newsvendor(_Decision):
    """How much of each item to order. A row of `X` is one period's demands."""

    def __init__(
        self,
        radius: Any = 0.1,
        *,
        overage: Any = 1.0,
        underage: Any = 1.0,
        order: int = 2,
        metric: Any = "scaled",
        ambiguity: Any = None,
        constraint: Any = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self._store(locals())

    def _parts(self, X: Array, y: Any) -> tuple[losses.Loss, FeasibleSet, Array]:
        return losses.Newsvendor(overage=self.overage, underage=self.underage), Space(X.shape[1], lower=0), X

    def predict(self, X: Any) -> Array:
        """The same order for every row."""
        return np.zeros(self._checked(X).shape) + self.coef_


class Weber(_Decision):
    """The point with the least weighted distance to the places in `X`. `y` holds their weights, or is None."""

    def __init__(
        self,
        radius: Any = 0.1,
        *,
        order: int = 2,
        metric: Any = "scaled",
        label_cost: float | None = None,
        ambiguity: Any = None,
        constraint: Any = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self._store(locals())

    def _parts(self, X: Array, y: Any) -> tuple[losses.Loss, FeasibleSet, Array]:
        weights = np.ones(len(X)) if y is None else np.asarray(y, float).reshape(-1)
        if len(weights) != len(X) or (weights < 0).any():
            raise InputError(f"y must hold a weight from 0 up for each of the {len(X)} places.")
        around = Box(X.min(axis=0) - np.ptp(X, axis=0), X.max(axis=0) + np.ptp(X, axis=0))
        return losses.Distance(), around, np.column_stack([X, weights])

    def _ambiguity(self, X: Array) -> Any:
        return self._ball(X, shuffle=True, label_cost=self.label_cost)

    def predict(self, X: Any) -> Array:
        """Each place's distance from the point."""
        return np.linalg.norm(self._checked(X) - self.coef_, axis=1)
