"""Linear models as scikit-learn estimators."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import d2_pinball_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from pyfw_wdro.ambiguity.base import AmbiguitySet
from pyfw_wdro.ambiguity.protocols import TranslationInvariant
from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import labels_of
from pyfw_wdro.learn.base import RobustEstimator
from pyfw_wdro.learn.inputs import by_row, named
from pyfw_wdro.learn.samples import centre_of, present, probabilities, target_range
from pyfw_wdro.losses import Hinge, Logistic, Loss, Quantile, Squared
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import Result
from pyfw_wdro.sets import Box, FeasibleSet, Product, Space
from pyfw_wdro.sets.protocols import Unbounded

_MOST_GROWTHS = 16  # of the intercepts' box, each by a factor of 10
_LOG_ODDS = 8.0  # the first bound on a classifier's intercepts; it allows odds of 3,000 to 1 at the centre


def _can_centre(ambiguity: AmbiguitySet) -> bool:
    """Whether subtracting one point from all the features leaves the problem as it is."""
    return isinstance(ambiguity, TranslationInvariant) and ambiguity.is_translation_invariant()


def _in_row_order(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any]:
    return by_row("y", y, X), by_row("sample_weight", sample_weight, X)


def _solve_in_a_growing_box(
    solved: Callable[[FeasibleSet], Result],
    feasible: FeasibleSet,
    count: int,
    middle: float,
    half_width: float,
) -> Result:
    """An LMO needs bounds, so the `count` intercepts get a box, which grows until it does not bind."""
    for _ in range(_MOST_GROWTHS):
        box = Box(np.full(count, middle - half_width), middle + half_width)
        result = solved(Product(feasible, box))
        intercepts = result.decision[-count:] - middle
        # Adding one number to the intercepts of all classes changes nothing, so only their range can bind.
        used = np.ptp(intercepts) / 2 if count > 1 else abs(intercepts[0])
        if used < 0.99 * half_width:
            break
        half_width *= 10
    return result


class _LinearModel(RobustEstimator, ABC):
    def __init__(
        self,
        radius: Any = 0.1,
        *,
        order: float = 1,
        metric: Any = "scaled",
        norm: float = 2,
        label_cost: float | None = None,
        ambiguity: Any = None,
        constraint: Any = None,
        fit_intercept: bool = True,
        options: dict[str, Any] | None = None,
    ) -> None:
        self._store(locals())

    @abstractmethod
    def _loss(self) -> Loss: ...

    @abstractmethod
    def _intercept_range(self, y: Array, weights: Array | None) -> tuple[float, float]:
        """The middle and the half-width of a range that is likely to hold the intercepts, on centred features."""

    def _fit(self, X: Array, y: Array, weights: Array | None, outputs: int = 1) -> tuple[Array, Array]:
        """The coefficients (outputs, features) and the intercepts (outputs,)."""
        loss, size = self._loss(), outputs * X.shape[1]
        intercepts = outputs if self.fit_intercept else 0
        # The rows come in any order, and are often sorted by class, so their folds are shuffled.
        ambiguity = self._ambiguity_for(X, weights, shuffle=True, norm=self.norm, label_cost=self.label_cost)
        # On centred features the intercept is small, and nearly independent of the coefficients.
        centre = centre_of(X, weights) if intercepts and _can_centre(ambiguity) else np.zeros(X.shape[1])
        rows = np.empty((len(X), X.shape[1] + 1))
        np.subtract(X, centre, out=rows[:, :-1])
        rows[:, -1] = y

        def solved(domain: FeasibleSet) -> Result:
            return self._solve(Problem(loss, domain, named(rows, self._columns), ambiguity, weights=weights))

        feasible = self._constraint_set(size)
        if feasible is None or isinstance(feasible, Unbounded):
            lower = np.full(size, -np.inf) if feasible is None else feasible.lower
            result = solved(Space(size + intercepts, np.r_[lower, np.full(intercepts, -np.inf)]))
        elif intercepts:
            result = _solve_in_a_growing_box(solved, feasible, intercepts, *self._intercept_range(y, weights))
        else:
            result = solved(feasible)
        z = self._keep(result)
        coefficients = z[:size].reshape(outputs, -1)
        return coefficients, (z[size:] if intercepts else 0) - coefficients @ centre

    def _read(self, X: Any, y: Any, sample_weight: Any, **checks: Any) -> tuple[Array, Any, Array | None]:
        """The checked features of `fit`, and the targets and the probabilities in the order of their rows."""
        y, sample_weight = _in_row_order(X, y, sample_weight)
        self._columns = labels_of(X, 1)
        X, y = validate_data(self, X, y, dtype=float, **checks)
        return X, y, probabilities(sample_weight, len(X))

    def _scores(self, X: Any) -> Array:
        return self._checked(X) @ self.coef_.T + self.intercept_


class _Regressor(RegressorMixin, _LinearModel):  # type: ignore[misc]
    def _loss(self) -> Loss:
        return Squared()

    def _intercept_range(self, y: Array, weights: Array | None) -> tuple[float, float]:
        return target_range(y, weights)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X
            The features; shape (N, n).
        y
            The targets; shape (N,).
        sample_weight
            The probabilities of the rows up to scale, of shape (N,). A row of weight 0 is as if absent.

        Returns
        -------
        Self
            This estimator, fitted.
        """
        X, y, weights = self._read(X, y, sample_weight, y_numeric=True)
        coefficients, intercepts = self._fit(X, y.astype(float), weights)
        self.coef_, self.intercept_ = coefficients[0], float(intercepts[0])
        return self

    def predict(self, X: Any) -> Array:
        """The predictions, of shape (N,), for the features `X` of shape (N, n)."""
        return self._scores(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The coefficient of determination, R². `X`, `y` and `sample_weight` are as for `fit`."""
        return float(super().score(X, *_in_row_order(X, y, sample_weight)))


class LinearRegression(_Regressor):
    """Least squares against the worst data within `radius`. At order 2 its objective is `(RMSE + radius·‖w‖)²`.

    Parameters
    ----------
    radius
        The size of the Wasserstein ball, in the units of `metric`: by default, standard deviations. "auto"
        cross-validates it, and 0 is the ordinary fit.
    order
        2 or `numpy.inf`. The radius limits the root mean square of the rows' moves, or each row's move.
    metric
        The units of a move: "scaled", "mahalanobis", "identity", or the variances of the features, of shape (n,).
    norm
        1, 2 or `numpy.inf`: the norm in which a move is measured.
    label_cost
        Lets the targets move too: the distance that one standard deviation of them counts as, or one unit under a
        metric that is not estimated. By default they stay fixed.
    ambiguity
        Another ambiguity set, such as `KullbackLeibler(0.1)`, in place of the Wasserstein ball.
    constraint
        A set for the coefficients, or a function from their number to one. The intercept stays free.
    fit_intercept
        Whether the model has an intercept.
    options
        Keyword arguments for `solve`, such as `{"tolerance": 1e-8}`.

    Attributes
    ----------
    coef_, intercept_
        The coefficients, of shape (n,), and the intercept.
    radius_, objective_, result_
        The radius that was used, the worst-case mean loss, and the whole `Result`.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [2.0], [3.0], [4.0]], [1.0, 2.0, 6.0, 7.0, 9.0]
    >>> [fw.learn.LinearRegression(radius).fit(X, y).coef_.round(2) for radius in (0, 0.5)]
    [array([2.1]), array([1.81])]
    """

    def __init__(
        self,
        radius: Any = 0.1,
        *,
        order: float = 2,
        metric: Any = "scaled",
        norm: float = 2,
        label_cost: float | None = None,
        ambiguity: Any = None,
        constraint: Any = None,
        fit_intercept: bool = True,
        options: dict[str, Any] | None = None,
    ) -> None:
        self._store(locals())


class QuantileRegression(_Regressor):
    """A linear model of a quantile of the target, by the pinball loss against the worst data within `radius`.

    Parameters
    ----------
    radius
        The size of the Wasserstein ball, in the units of `metric`: by default, standard deviations. "auto"
        cross-validates it, and 0 is the ordinary fit.
    quantile
        The share of the targets that should lie below the prediction, between 0 and 1.
    order
        1, 2 or `numpy.inf`. The radius limits the mean move of the rows, its root mean square, or each row's move.
    metric
        The units of a move: "scaled", "mahalanobis", "identity", or the variances of the features, of shape (n,).
    norm
        1, 2 or `numpy.inf`: the norm in which a move is measured.
    label_cost
        Lets the targets move too: the distance that one standard deviation of them counts as, or one unit under a
        metric that is not estimated. By default they stay fixed.
    ambiguity
        Another ambiguity set, such as `KullbackLeibler(0.1)`, in place of the Wasserstein ball.
    constraint
        A set for the coefficients, or a function from their number to one. The intercept stays free.
    fit_intercept
        Whether the model has an intercept.
    options
        Keyword arguments for `solve`, such as `{"tolerance": 1e-8}`.

    Attributes
    ----------
    coef_, intercept_
        The coefficients, of shape (n,), and the intercept.
    radius_, objective_, result_
        The radius that was used, the worst-case mean loss, and the whole `Result`.

    Examples
    --------
    >>> X = np.linspace(0, 1, 200)[:, None]
    >>> y = X[:, 0] + np.random.default_rng(0).normal(size=200)
    >>> model = fw.learn.QuantileRegression(quantile=0.9).fit(X, y)
    >>> print(np.mean(y < model.predict(X)).round(1))
    0.9
    """

    def __init__(
        self,
        radius: Any = 0.1,
        *,
        quantile: float = 0.5,
        order: float = 2,
        metric: Any = "scaled",
        norm: float = 2,
        label_cost: float | None = None,
        ambiguity: Any = None,
        constraint: Any = None,
        fit_intercept: bool = True,
        options: dict[str, Any] | None = None,
    ) -> None:
        self._store(locals())

    def _loss(self) -> Loss:
        return Quantile(self.quantile)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the pinball loss that the model explains: 1 at best, and 0 for the best constant.

        `X`, `y` and `sample_weight` are as for `fit`.
        """
        y, sample_weight = _in_row_order(X, y, sample_weight)
        return float(d2_pinball_score(y, self.predict(X), sample_weight=sample_weight, alpha=self.quantile))


class _Classifier(ClassifierMixin, _LinearModel):  # type: ignore[misc]
    def _loss(self) -> Loss:
        return Logistic(len(self.classes_))

    def _intercept_range(self, y: Array, weights: Array | None) -> tuple[float, float]:
        return 0.0, _LOG_ODDS

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X
            The features; shape (N, n).
        y
            The labels, of any type; shape (N,).
        sample_weight
            The probabilities of the rows up to scale, of shape (N,). A row of weight 0 is as if absent.

        Returns
        -------
        Self
            This estimator, fitted.
        """
        X, y, weights = self._read(X, y, sample_weight)
        check_classification_targets(y)
        self.classes_ = np.unique(present(y, weights))
        if len(self.classes_) < 2:
            where = "" if weights is None else " in the rows of positive weight"
            raise InputError(f"y holds one class{where}, {self.classes_[0]!r}; a classifier needs two.")
        # A row of weight 0 may have a label that is not a class. It gets any valid one.
        labels = self.classes_.searchsorted(y).clip(max=len(self.classes_) - 1)
        outputs = len(self.classes_) if len(self.classes_) > 2 else 1
        self.coef_, self.intercept_ = self._fit(X, labels.astype(float), weights, outputs)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows that are classified correctly. `X`, `y` and `sample_weight` are as for `fit`."""
        return float(super().score(X, *_in_row_order(X, y, sample_weight)))

    def decision_function(self, X: Any) -> Array:
        """The scores for the features `X` (N, n): shape (N,), for `classes_[1]`, or (N, K) for K > 2 classes."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Any:
        """The label with the highest score, of shape (N,), for the features `X` of shape (N, n)."""
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]


class LogisticRegression(_Classifier):
    """Logistic regression for two classes or more. At order 1 its objective is the log-loss plus `radius·‖w‖`.

    Parameters
    ----------
    radius
        The size of the Wasserstein ball, in the units of `metric`: by default, standard deviations. "auto"
        cross-validates it, and 0 is the ordinary fit.
    order
        1, 2 or `numpy.inf`. The radius limits the mean move of the rows, its root mean square, or each row's move.
    metric
        The units of a move: "scaled", "mahalanobis", "identity", or the variances of the features, of shape (n,).
    norm
        1, 2 or `numpy.inf`: the norm in which a move is measured.
    label_cost
        Lets the labels change too: the distance that one change counts as. By default they stay fixed.
    ambiguity
        Another ambiguity set, such as `KullbackLeibler(0.1)`, in place of the Wasserstein ball.
    constraint
        A set for the coefficients, or a function from their number to one. The intercept stays free.
    fit_intercept
        Whether the model has an intercept.
    options
        Keyword arguments for `solve`, such as `{"tolerance": 1e-8}`.

    Attributes
    ----------
    classes_
        The K labels, sorted.
    coef_, intercept_
        Of shapes (1, n) and (1,) for two classes, and (K, n) and (K,) for more.
    radius_, objective_, result_
        The radius that was used, the worst-case mean loss, and the whole `Result`.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [2.0], [3.0], [4.0], [5.0]], ["no", "no", "no", "yes", "yes", "yes"]
    >>> model = fw.learn.LogisticRegression().fit(X, y)
    >>> model.predict([[0.5], [4.5]]).tolist(), model.predict_proba([[2.5]]).round(2)
    (['no', 'yes'], array([[0.5, 0.5]]))
    """

    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, of shape (N, K), for the features `X` of shape (N, n)."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Array:
        """The logarithm of `predict_proba`, which keeps its precision where a probability is tiny."""
        scores = self._scores(X)
        return log_softmax(
            np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores, axis=1
        )


class LinearSVC(_Classifier):
    """The linear support vector machine, for two classes. `OneVsRestClassifier` extends it to more.

    At order 1 its objective is the hinge loss plus `radius·‖w‖`.

    Parameters
    ----------
    radius
        The size of the Wasserstein ball, in the units of `metric`: by default, standard deviations. "auto"
        cross-validates it, and 0 is the ordinary fit.
    order
        1, 2 or `numpy.inf`. The radius limits the mean move of the rows, its root mean square, or each row's move.
    metric
        The units of a move: "scaled", "mahalanobis", "identity", or the variances of the features, of shape (n,).
    norm
        1, 2 or `numpy.inf`: the norm in which a move is measured.
    label_cost
        Lets the labels change too: the distance that one change counts as. By default they stay fixed.
    ambiguity
        Another ambiguity set, such as `KullbackLeibler(0.1)`, in place of the Wasserstein ball.
    constraint
        A set for the coefficients, or a function from their number to one. The intercept stays free.
    fit_intercept
        Whether the model has an intercept.
    options
        Keyword arguments for `solve`, such as `{"tolerance": 1e-8}`.

    Attributes
    ----------
    classes_
        The two labels, sorted.
    coef_, intercept_
        Of shapes (1, n) and (1,).
    radius_, objective_, result_
        The radius that was used, the worst-case mean loss, and the whole `Result`.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [2.0], [3.0], [4.0], [5.0]], [0, 0, 0, 1, 1, 1]
    >>> fw.learn.LinearSVC().fit(X, y).predict([[0.5], [4.5]])
    array([0, 1])
    """

    def _loss(self) -> Loss:
        if len(self.classes_) > 2:
            raise InputError(
                "Only binary classification is supported. Wrap LinearSVC in OneVsRestClassifier."
            )
        return Hinge()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
