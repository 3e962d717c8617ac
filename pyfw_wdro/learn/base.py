"""What the estimators share: from their parameters to a `Problem`, and from its result to attributes."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning

from pyfw_wdro.ambiguity import AmbiguitySet, CrossValidation, Wasserstein
from pyfw_wdro.ambiguity.wasserstein.estimation import FEWEST_SCENARIOS
from pyfw_wdro.api import solve
from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import Result, Status
from pyfw_wdro.sets import FeasibleSet
from pyfw_wdro.sets.base import check_set


class Robust(BaseEstimator):  # type: ignore[misc]
    radius: Any
    order: int
    metric: Any
    ambiguity: AmbiguitySet | None
    constraint: Any
    options: dict[str, Any] | None

    def _store(self, given: dict[str, Any]) -> None:
        """scikit-learn reads the parameters off each class's own signature, and wants them kept as they are."""
        self.__dict__.update(
            {name: value for name, value in given.items() if name not in ("self", "__class__")}
        )

    def _ball(self, X: Array, shuffle: bool, **more: Any) -> AmbiguitySet:
        """Rows for a model come in any order, often sorted by class, so their folds are shuffled."""
        if isinstance(self.ambiguity, AmbiguitySet):
            return (
                self.ambiguity.at(CrossValidation(shuffle=shuffle))
                if self.ambiguity.radius == "auto"
                else self.ambiguity
            )
        if self.ambiguity is not None:
            raise InputError(f"ambiguity must be a set such as KullbackLeibler(0.1), not {self.ambiguity!r}.")
        radius, metric = self.radius, self.metric
        if isinstance(radius, str) and radius == "auto":
            radius = CrossValidation(shuffle=shuffle)
        if isinstance(metric, str) and metric in ("auto", "scaled") and len(X) < FEWEST_SCENARIOS:
            metric = X.var(axis=0, ddof=int(len(X) > 1))
        return Wasserstein(radius, order=self.order, metric=metric, **more)

    def _set(self, size: int) -> FeasibleSet | None:
        """`constraint` is a set, or a function from the number of coefficients to one."""
        if self.constraint is None:
            return None
        feasible = self.constraint(size) if callable(self.constraint) else self.constraint
        check_set(feasible)
        if feasible.dimension != size:
            raise InputError(
                f"constraint is a set of dimension {feasible.dimension}, for {size} coefficients."
            )
        return feasible

    def _solve(self, problem: Problem) -> Result:
        options: dict[str, Any] = {"held_out": False, **(self.options or {})}
        return solve(problem, **options)

    def _keep(self, result: Result) -> Array:
        if result.status not in (Status.OPTIMAL, Status.CONVERGED):
            if result.status == Status.INTERRUPTED and "callback" not in (self.options or {}):
                raise KeyboardInterrupt  # a grid search must end, and not go on to its next fit
            warnings.warn(
                f"The fit ended as {result.status}: {result.status.meaning}", ConvergenceWarning, stacklevel=3
            )
        self.result_, self.radius_, self.objective_ = result, result.radius, result.objective
        return np.array(result.decision).reshape(-1)
