"""Decisions as scikit-learn estimators. Each has its decision in `coef_`, and minus its loss as `score`."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from pyfw_wdro import losses
from pyfw_wdro.ambiguity.base import AmbiguitySet
from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import Labels, labels_of
from pyfw_wdro.learn.base import RobustEstimator
from pyfw_wdro.learn.inputs import as_periods, by_row, named
from pyfw_wdro.learn.samples import present, probabilities
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.given_weights import checked_weights
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.sets import Box, FeasibleSet, Simplex, Space


class _Decision(RobustEstimator, ABC):
    _takes_y = False

    @abstractmethod
    def _loss(self) -> losses.Loss: ...

    @abstractmethod
    def _default_set(self, X: Array) -> FeasibleSet:
        """The set for the rows `X`, where `constraint` gives none."""

    def _scenarios(self, X: Array, y: Any) -> Array:
        return X

    def _ambiguity(self, X: Array, weights: Array | None) -> AmbiguitySet:
        return self._ambiguity_for(X, weights, shuffle=False)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the decision, and keep it in `coef_`.

        Parameters
        ----------
        X
            The scenarios; shape (N, n). The folds of a radius "auto" follow the dates of a frame or a table.
        y
            For `Weber`, the costs of distance, of shape (N,). The others ignore it.
        sample_weight
            The probabilities of the rows up to scale, of shape (N,). A row of weight 0 is as if absent.

        Returns
        -------
        Self
            This estimator, fitted.
        """
        X, y, weights, table = self._read(X, y, sample_weight, None)
        self._columns = labels_of(X, 1)
        X = validate_data(self, X, dtype=float)
        weights = probabilities(weights, len(X))
        feasible = self._constraint_set(X.shape[1]) or self._default_set(present(X, weights))
        ambiguity = self._ambiguity(X, weights)
        scenarios = named(self._scenarios(X, y), self._columns, table)
        problem = Problem(self._loss(), feasible, scenarios, ambiguity, weights=weights)
        self.coef_ = self._keep(self._solve(problem))
        return self

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the objective of the decision on other scenarios, at radius 0. Higher is better.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        float
            In the units of the loss.
        """
        check_is_fitted(self)
        X, y, weights, _ = self._read(X, y, sample_weight, self._columns)
        X = super()._checked(X)
        scenarios = named(self._scenarios(X, y), self._columns)
        problem = Problem(self._loss(), Space(X.shape[1]), scenarios, weights=probabilities(weights, len(X)))
        return -problem.oracle().value(self.coef_)

    def _read(
        self, X: Any, y: Any, sample_weight: Any, known: Labels | None
    ) -> tuple[Any, Any, Any, Table | None]:
        """The numbers in `X`, `y` and the weights in the order of its rows, and the table if `X` is one or a frame."""
        numbers, table = as_periods(X, known)
        weights = by_row("sample_weight", sample_weight, X, table)
        if table is not None and table.weights is not None:
            weights = checked_weights(
                "sample_weight", None if weights is None else np.asarray(weights), table, len(table)
            )
        return numbers, by_row("y", y, X, table) if self._takes_y else None, weights, table

    def _checked(self, X: Any) -> Array:
        check_is_fitted(self)
        return super()._checked(as_periods(X, self._columns)[0])


class Portfolio(_Decision):
    """The long-only portfolio that minimises the worst mean loss plus `weight` times its CVaR.

    A row of `X` holds one period's returns of the n assets, and the loss is minus the portfolio's return.

    Parameters
    ----------
    radius
        The size of the Wasserstein ball, in the units of `metric`: by default, standard deviations. "auto"
        cross-validates it, and 0 is the ordinary fit.
    level
        The CVaR is the mean of the worst `1 − level` of the losses.
    weight
        Of the CVaR in the objective, from 0 up.
    order
        1, 2 or `numpy.inf`. The radius limits the mean move of the rows, its root mean square, or each row's move.
    metric
        The units of a move: "scaled", "mahalanobis", "identity", or the variances of the returns, of shape (n,).
        "auto" is "mahalanobis" under `norm=2`, and otherwise "scaled".
    norm
        1, 2 or `numpy.inf`: the norm in which a move is measured.
    ambiguity
        Another ambiguity set, such as `KullbackLeibler(0.1)`, in place of the Wasserstein ball.
    constraint
        A set in place of the simplex, or a function from the number of assets to one.
    options
        Keyword arguments for `solve`, such as `{"tolerance": 1e-8}`.

    Attributes
    ----------
    coef_
        The share of each asset; shape (n,).
    radius_, objective_, result_
        The radius that was used, the worst-case objective, and the whole `Result`.

    Examples
    --------
    >>> returns = np.random.default_rng(0).normal(0.01, [0.01, 0.03], (100, 2))
    >>> fw.learn.Portfolio().fit(returns).coef_.round(1)
    array([0.9, 0.1])
    """

    def __init__(
        self,
        radius: Any = 1.0,
        *,
        level: float = 0.95,
        weight: float = 1.0,
        order: float = 2,
        metric: Any = "auto",
        norm: float = 2,
        ambiguity: Any = None,
        constraint: Any = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self._store(locals())

    def _loss(self) -> losses.Loss:
        return losses.MeanCVaR(losses.Linear(), self.level, self.weight)

    def _default_set(self, X: Array) -> FeasibleSet:
        return Simplex(X.shape[1])

    def _scenarios(self, X: Array, y: Any) -> Array:
        return -X

    def _ambiguity(self, X: Array, weights: Array | None) -> AmbiguitySet:
        return self._ambiguity_for(X, weights, shuffle=False, norm=self.norm)

    def predict(self, X: Any) -> Array:
        """The portfolio's return in each period, of shape (N,), for the returns `X` of shape (N, n)."""
        return self._checked(X) @ self.coef_


class Newsvendor(_Decision):
    """How much of each item to order, against the worst demands within `radius`.

    A row of `X` holds one period's demands for the n items.

    Parameters
    ----------
    radius
        The size of the Wasserstein ball, in the units of `metric`: by default, standard deviations. "auto"
        cross-validates it, and 0 is the ordinary fit.
    overage, underage
        The cost of a unit that is left over, and of a unit that is short: a number, or one an item, of shape (n,).
    order
        1, 2 or `numpy.inf`. The radius limits the mean move of the rows, its root mean square, or each row's move.
    metric
        The units of a move: "scaled", "identity", or the variances of the demands, of shape (n,).
    ambiguity
        Another ambiguity set, such as `KullbackLeibler(0.1)`, in place of the Wasserstein ball.
    constraint
        A set in place of all orders from 0 up, or a function from the number of items to one.
    options
        Keyword arguments for `solve`, such as `{"tolerance": 1e-8}`.

    Attributes
    ----------
    coef_
        The order of each item; shape (n,).
    radius_, objective_, result_
        The radius that was used, the worst-case mean loss, and the whole `Result`.

    Examples
    --------
    >>> demands = [[10.0], [20.0], [30.0], [40.0], [50.0]]
    >>> fw.learn.Newsvendor(0).fit(demands, sample_weight=[1, 1, 1, 3, 1]).coef_.round()
    array([40.])
    """

    def __init__(
        self,
        radius: Any = 0.1,
        *,
        overage: Any = 1.0,
        underage: Any = 1.0,
        order: float = 2,
        metric: Any = "scaled",
        ambiguity: Any = None,
        constraint: Any = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self._store(locals())

    def _loss(self) -> losses.Loss:
        return losses.Newsvendor(overage=self.overage, underage=self.underage)

    def _default_set(self, X: Array) -> FeasibleSet:
        return Space(X.shape[1], lower=0)

    def predict(self, X: Any) -> Array:
        """The order for each row of `X`, of shape (N, n). It is the same in every row."""
        return np.zeros(self._checked(X).shape) + self.coef_


class Weber(_Decision):
    """The point with the least weighted distance to some places, against their worst moves within `radius`.

    A row of `X` holds the n coordinates of a place. `y` holds the cost of one unit of distance to each place, which is
    1 by default. It is part of a scenario, while `sample_weight` is the scenario's probability.

    Parameters
    ----------
    radius
        The size of the Wasserstein ball, in the units of `metric`: by default, standard deviations. "auto"
        cross-validates it, and 0 is the ordinary fit.
    order
        1, 2 or `numpy.inf`. The radius limits the mean move of the rows, its root mean square, or each row's move.
    metric
        The units of a move: "scaled", "mahalanobis", "identity", or the variances of the coordinates, of shape (n,).
    label_cost
        Lets the costs `y` move too: the distance that one standard deviation of them counts as, or one unit under
        a metric that is not estimated. By default they stay fixed.
    ambiguity
        Another ambiguity set, such as `KullbackLeibler(0.1)`, in place of the Wasserstein ball.
    constraint
        A set in place of a box around the places, or a function from the number of coordinates to one.
    options
        Keyword arguments for `solve`, such as `{"tolerance": 1e-8}`.

    Attributes
    ----------
    coef_
        The point; shape (n,).
    radius_, objective_, result_
        The radius that was used, the worst-case mean loss, and the whole `Result`.

    Examples
    --------
    >>> corners = [[0.0, 0.0], [2.0, 0.0], [0.0, 2.0], [2.0, 2.0]]
    >>> fw.learn.Weber().fit(corners).coef_.round(2)
    array([1., 1.])
    """

    _takes_y = True

    def __init__(
        self,
        radius: Any = 0.1,
        *,
        order: float = 2,
        metric: Any = "scaled",
        label_cost: float | None = None,
        ambiguity: Any = None,
        constraint: Any = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self._store(locals())

    def _loss(self) -> losses.Loss:
        return losses.Distance()

    def _default_set(self, X: Array) -> FeasibleSet:
        return Box(X.min(axis=0) - np.ptp(X, axis=0), X.max(axis=0) + np.ptp(X, axis=0))

    def _scenarios(self, X: Array, y: Any) -> Array:
        costs = np.ones(len(X)) if y is None else np.asarray(y, float).reshape(-1)
        if len(costs) != len(X) or (costs < 0).any():
            raise InputError(f"y must hold a weight from 0 up for each of the {len(X)} places.")
        return np.column_stack([X, costs])

    def _ambiguity(self, X: Array, weights: Array | None) -> AmbiguitySet:
        return self._ambiguity_for(X, weights, shuffle=True, label_cost=self.label_cost)

    def predict(self, X: Any) -> Array:
        """Each place's distance from the point, of shape (N,), for the places `X` of shape (N, n)."""
        return np.linalg.norm(self._checked(X) - self.coef_, axis=1)
