"""An oracle as the function that the continuous relaxation minimises."""

import math

from pyfw_wdro.algorithms.model import Subsamples, Surrogate
from pyfw_wdro.arrays import Array
from pyfw_wdro.oracles.base import Evaluation, Oracle
from pyfw_wdro.scenarios.base import RowIndices
from pyfw_wdro.schedules import GrowingBatch
from pyfw_wdro.sets.base import FeasibleSet


class OracleSurrogate(Surrogate):
    """A function of the decision alone, since the oracle finds the best multiplier at each point."""

    columns = ("multiplier", "effective_samples")

    def __init__(
        self,
        oracle: Oracle,
        feasible: FeasibleSet,
        batch: GrowingBatch | None,
        subsamples: Subsamples | None = None,
    ) -> None:
        self.subsamples = subsamples
        self._oracle, self.domain, self.exact, self.entropic = oracle, feasible, oracle.exact, oracle.entropic
        if batch and batch.start < oracle.data.count and oracle.takes_batches:
            self._batch: GrowingBatch | None = batch
            self.noise = "batch_size"
        else:
            self._batch = None if batch else oracle.default_batch
            self.noise = f"sampling (estimator={oracle.estimator!r})" if oracle.noisy else None
        self._details = math.nan, math.nan

    def evaluate(self, x: Array) -> tuple[float, Array]:
        found = self._noted(self._oracle.evaluate(x))
        return found.value, found.grad_z

    def sample(self, x: Array, iteration: int) -> tuple[float, Array]:
        found = self._noted(self._oracle.track(x, self._rows_at(iteration), iteration))
        return found.value, found.grad_z

    def smoothed(self, x: Array, smoothing: float) -> tuple[float, Array, float]:
        found = self._noted(self._oracle.smoothed(x, smoothing))
        return found.value, found.grad_z, found.smoothing_error

    def details(self) -> tuple[float, ...]:
        return self._details

    def _rows_at(self, iteration: int) -> RowIndices:
        """The mini-batch for one iteration."""
        return self._oracle.pick(self._batch.at(iteration)) if self._batch else None

    def _noted(self, found: Evaluation) -> Evaluation:
        """`found`, once its details are kept for the history."""
        self._details = found.multiplier, found.effective_samples
        return found
