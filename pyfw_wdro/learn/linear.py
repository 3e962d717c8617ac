"""Linear models as scikit-learn estimators. `docs/learning.md` describes their parameters."""

from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import d2_pinball_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from pyfw_wdro.ambiguity import MMD
from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.learn.base import Robust
from pyfw_wdro.losses import Hinge, Logistic, Loss, Quantile, Squared
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import Result
from pyfw_wdro.sets import Box, FeasibleSet, Product, Space
from pyfw_wdro.sets.protocols import Unbounded

_WIDENINGS = 16
_SAMPLED = 32  # rows, which are enough for rough quartiles


def _quartiles(rows: Array) -> tuple[Array, Array]:
    """Roughly the lower and the upper quartile of each column."""
    sample = np.sort(rows[:: max(1, len(rows) // _SAMPLED)], axis=0)
    return sample[len(sample) // 4], sample[-1 - len(sample) // 4]


def _intercept_range(y: Array) -> tuple[float, float]:
    """The middle and the half-width of a range that holds the targets, but for far outliers."""
    lower, upper = _quartiles(y)
    if upper > lower:
        y = y.clip(lower - 10 * (upper - lower), upper + 10 * (upper - lower))
    return float(y.max() + y.min()) / 2, float(np.ptp(y)) or 1.0


class _LinearModel(Robust):
    def __init__(
        self,
        radius: Any = 0.1,
        *,
        order: int = 1,
        metric: Any = "scaled",
        norm: float = 2,
        label_cost: float | None = None,
        ambiguity: Any = None,
        constraint: Any = None,
        fit_intercept: bool = True,
        options: dict[str, Any] | None = None,
    ) -> None:
        self._store(locals())

    def _fit(self, loss: Loss, X: Array, y: Array, outputs: int = 1) -> tuple[Array, Array]:
        """The coefficients (outputs, features) and the intercepts."""
        size, extra = outputs * X.shape[1], outputs * bool(self.fit_intercept)
        ball = self._ball(X, shuffle=True, norm=self.norm, label_cost=self.label_cost)
        # On centred features the intercept is small, and does not pull on the coefficients.
        # The centre stays between the quartiles, since an outlier's share of the mean would round the others away.
        centre = X.mean(axis=0).clip(*_quartiles(X)) * (
            bool(extra) and getattr(ball, "support", None) is None and not isinstance(ball, MMD)
        )
        rows, feasible = np.empty((len(X), X.shape[1] + 1)), self._set(size)
        np.subtract(X, centre, out=rows[:, :-1])
        rows[:, -1] = y

        def solved(domain: FeasibleSet) -> Result:
            return self._solve(Problem(loss, domain, rows, ball))

        if feasible is None or isinstance(feasible, Unbounded):
            lower = np.full(size, -np.inf) if feasible is None else feasible.lower
            result = solved(Space(size + extra, np.r_[lower, np.full(extra, -np.inf)]))
        elif not extra:
            result = solved(feasible)
        else:  # an LMO needs bounds, so the intercept gets a box, which grows until it does not bind
            middle, reach = _intercept_range(y) if isinstance(self, RegressorMixin) else (0.0, 8.0)
            for _ in range(_WIDENINGS):
                result = solved(Product(feasible, Box(np.full(extra, middle - reach), middle + reach)))
                intercepts = result.decision[size:] - middle
                if (np.ptp(intercepts) / 2 if extra > 1 else abs(intercepts[0])) < 0.99 * reach:
                    break
                reach *= 10
        z = self._keep(result)
        coefficients = z[:size].reshape(outputs, -1)
        return coefficients, (z[size:] if extra else 0) - coefficients @ centre

    def _scores(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, dtype=float) @ self.coef_.T + self.intercept_


class _Regressor(RegressorMixin, _LinearModel):  # type: ignore[misc]
    def _loss(self) -> Loss:
        return Squared()

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        coefficients, intercepts = self._fit(self._loss(), X, y.astype(float))
        self.coef_, self.intercept_ = coefficients[0], float(intercepts[0])
        return self

    def predict(self, X: Any) -> Array:
        return self._scores(X)


class LinearRegression(_Regressor):
    """Least squares against the worst data within `radius`. Its objective is `(RMSE + radius·‖w‖)²`."""

    def __init__(
        self,
        radius: Any = 0.1,
        *,
        order: int = 2,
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
    """The `quantile` of the target, by the pinball loss. `score` is the share of that loss which it explains."""

    def __init__(
        self,
        radius: Any = 0.1,
        *,
        quantile: float = 0.5,
        order: int = 2,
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
        return float(d2_pinball_score(y, self.predict(X), sample_weight=sample_weight, alpha=self.quantile))


class _Classifier(ClassifierMixin, _LinearModel):  # type: ignore[misc]
    def _loss(self) -> Loss:
        return Logistic(len(self.classes_))

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=float)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError(f"y holds one class, {self.classes_[0]!r}; a classifier needs two.")
        outputs = len(self.classes_) if len(self.classes_) > 2 else 1
        self.coef_, self.intercept_ = self._fit(self._loss(), X, labels.astype(float), outputs)
        return self

    def decision_function(self, X: Any) -> Array:
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Any:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)]


class LogisticRegression(_Classifier):
    """Logistic regression, for two classes or more. At order 1 its objective is the log-loss plus `radius·‖w‖`."""

    def predict_proba(self, X: Any) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Array:
        scores = self._scores(X)
        return log_softmax(np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores, axis=1)


class LinearSVC(_Classifier):
    """The linear support vector machine, for two classes. `OneVsRestClassifier` extends it to more."""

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
