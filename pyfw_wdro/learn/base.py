"""What the estimators share: from their parameters to a `Problem`, and from its result to attributes."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from pyfw_wdro.ambiguity import AmbiguitySet, CrossValidation, Wasserstein
from pyfw_wdro.ambiguity.wasserstein.estimation import FEWEST_SCENARIOS
from pyfw_wdro.api import solve
from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import LabelledShape, Labels
from pyfw_wdro.learn.inputs import in_column_order
from pyfw_wdro.learn.samples import empirical
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import Result, Status
from pyfw_wdro.sets import FeasibleSet
from pyfw_wdro.sets.base import check_set
from pyfw_wdro.sets.labelling import in_order_of


class RobustEstimator(BaseEstimator):  # type: ignore[misc]
    radius: Any
    order: float
    metric: Any
    ambiguity: AmbiguitySet | None
    constraint: Any
    options: dict[str, Any] | None
    _columns: Labels | None  # the names of the columns of `X` in `fit`

    def _store(self, given: dict[str, Any]) -> None:
        """Keep the constructor's `locals()` as they are. scikit-learn reads their names from its signature."""
        self.__dict__.update(
            {name: value for name, value in given.items() if name not in ("self", "__class__")}
        )

    def _ambiguity_for(self, X: Array, weights: Array | None, *, shuffle: bool, **more: Any) -> AmbiguitySet:
        """The set that the parameters ask for. `shuffle` is for the folds of "auto", and `more` for `Wasserstein`."""
        if isinstance(self.ambiguity, AmbiguitySet):
            if self.ambiguity.radius == "auto":
                return self.ambiguity.at(CrossValidation(shuffle=shuffle))
            return self.ambiguity
        if self.ambiguity is not None:
            raise InputError(f"ambiguity must be a set such as KullbackLeibler(0.1), not {self.ambiguity!r}.")
        radius, metric = self.radius, self.metric
        if isinstance(radius, str) and radius == "auto":
            radius = CrossValidation(shuffle=shuffle)
        if isinstance(metric, str) and metric in ("auto", "scaled"):
            # A problem refuses to estimate a metric from so few rows, but an estimator must fit any number.
            rows = empirical(X, weights)
            if rows.effective_count < FEWEST_SCENARIOS:
                metric = rows.deviation**2
        return Wasserstein(radius, order=self.order, metric=metric, **more)

    def _constraint_set(self, size: int) -> FeasibleSet | None:
        """The set that `constraint` gives for `size` coefficients, in the order of the columns; or None."""
        if self.constraint is None:
            return None
        feasible = self.constraint(size) if callable(self.constraint) else self.constraint
        check_set(feasible)
        if feasible.dimension != size:
            raise InputError(
                f"constraint is a set of dimension {feasible.dimension}, for {size} coefficients."
            )
        columns = self._columns if self._columns and len(self._columns) == size else None
        return in_order_of(feasible, LabelledShape(feasible.shape, columns, "columns of X"), "constraint")

    def _checked(self, X: Any) -> Array:
        """Other rows than those of `fit`, with their columns in its order."""
        check_is_fitted(self)
        return validate_data(self, in_column_order(X, self._columns), reset=False, dtype=float)

    def _solve(self, problem: Problem) -> Result:
        options: dict[str, Any] = {"held_out": False, **(self.options or {})}
        return solve(problem, **options)

    def _keep(self, result: Result) -> Array:
        """Set the fitted attributes, warn if the solve ended early, and return the flat decision."""
        if result.status not in (Status.OPTIMAL, Status.CONVERGED):
            if result.status == Status.INTERRUPTED and "callback" not in (self.options or {}):
                raise KeyboardInterrupt  # a grid search must end, and not go on to its next fit
            warnings.warn(
                f"The fit ended as {result.status}: {result.status.meaning}", ConvergenceWarning, stacklevel=3
            )
        self.result_, self.radius_, self.objective_ = result, result.radius, result.objective
        return np.array(result.decision).reshape(-1)
