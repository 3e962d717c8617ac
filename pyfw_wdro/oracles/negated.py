"""The worst-case gain of a maximisation, as `Problem.oracle` shows it. No algorithm sees this oracle."""

from dataclasses import replace

from pyfw_wdro.arrays import Array
from pyfw_wdro.oracles.base import DiscreteDistribution, Evaluation, Oracle
from pyfw_wdro.result import negative
from pyfw_wdro.scenarios.base import RowIndices


class NegatedOracle(Oracle):
    """The negative of the oracle `losses`. The multiplier and the worst distribution are the same."""

    def __init__(self, losses: Oracle) -> None:
        super().__init__(losses.data, losses.shape, losses.generator)
        self._losses = losses
        for name in ("title", "estimator", "exact", "nonsmooth", "takes_batches", "entropic", "noisy"):
            setattr(self, name, getattr(losses, name))

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        found = self._losses.evaluate(z, rows, multiplier, smoothing)
        return replace(
            found,
            value=negative(found.value),
            grad_z=negative(found.grad_z),
            grad_multiplier=negative(found.grad_multiplier),
            smoothing_error=negative(found.smoothing_error),
        )

    def value(self, z: Array) -> float:
        return negative(self._losses.value(z))

    def worst_case(self, z: Array) -> DiscreteDistribution:
        return self._losses.worst_case(z)
