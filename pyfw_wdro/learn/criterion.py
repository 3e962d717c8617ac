"""What the robust criteria for a training loop share: the user's loss and model, and the metric as tensors.

The search for the worst case runs on tensors, so that no batch leaves its device.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.ambiguity.wasserstein.fitting import fit_ball
from pyfw_wdro.errors import InputError
from pyfw_wdro.learn.modules import differentiating, matched_labels
from pyfw_wdro.learn.reductions import Reducible
from pyfw_wdro.learn.samples import empirical
from pyfw_wdro.transport.metric import Metric


class TensorMetric:
    """The metric `Σ = diag(diagonal) + factor·factorᵀ`, on the device and in the precision of `like`."""

    def __init__(self, metric: Metric, like: Tensor, seed: int) -> None:
        self.dimension = metric.dimension
        self.diagonal, self._factor = like.new_tensor(metric.diagonal), like.new_tensor(metric.factor)
        self._generator = torch.Generator(like.device).manual_seed(seed)

    def suits(self, x: Tensor) -> bool:
        return (self.diagonal.device, self.diagonal.dtype) == (x.device, x.dtype)

    def times(self, rows: Tensor) -> Tensor:
        """`Σ` times each of `rows`; shape (rows, width)."""
        if not self._factor.numel():
            return rows * self.diagonal
        return rows * self.diagonal + rows @ self._factor @ self._factor.T

    def noise(self, draws: int, rows: int, deviation: float) -> Tensor:
        """Normal draws with the covariance `deviation²·Σ`; shape (draws, rows, width)."""
        noise = self.diagonal.new_empty((draws, rows, len(self.diagonal))).normal_(generator=self._generator)
        noise *= deviation * self.diagonal.sqrt()
        if self._factor.numel():
            shared = self._factor.new_empty((draws, rows, self._factor.shape[1]))
            noise += shared.normal_(0, deviation, generator=self._generator) @ self._factor.T
        return noise


class Criterion(nn.Module, ABC):
    """The worst case of `loss(model(x), y)` within `ball`. The metric is estimated from `data`, if there is any."""

    def __init__(
        self,
        loss: Callable[..., Any],
        model: nn.Module | None,
        ball: Wasserstein,
        data: NDArray[Any] | None,
        steps: int,
        seed: int,
    ) -> None:
        super().__init__()
        self.model, self.loss = model, loss
        self._reducible = Reducible(loss)
        self._ball, self._steps, self._seed = ball, steps, seed
        self._metric = None if data is None else _fitted_metric(ball, data)
        self._tensor_metric: TensorMetric | None = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_tensor_metric": None}

    def forward(self, x: Tensor, y: Tensor | None = None) -> Tensor:
        """The worst-case loss of the inputs `x`, of shape (rows, …), with the fixed labels `y`."""
        if not self._ball.size or not len(x):
            return self._loss_at(x, y)
        if not x.is_floating_point():
            raise InputError(f"The inputs must be floating point to be moved, not {x.dtype}.")
        with differentiating():  # autograd can use no tensor that was made in inference mode
            metric = self._metric_for(x)
            if y is not None and y.is_inference():
                y = y.clone()
        return self._loss_at(x, y) if metric is None else self._worst_loss(x, y, metric)

    @abstractmethod
    def _worst_loss(self, x: Tensor, y: Tensor | None, metric: TensorMetric) -> Tensor: ...

    def _loss_at(self, x: Tensor, y: Tensor | None) -> Tensor:
        """The user's own loss, with its own reduction."""
        return self._reducible.reduced(len(x), *self._arguments(x, y))

    def _arguments(self, x: Tensor, y: Tensor | None) -> tuple[Tensor, ...]:
        """What the user's loss is called with."""
        if self.model is None:
            return (x,) if y is None else (x, y)
        outputs = self.model(x)
        return (outputs,) if y is None else (outputs, matched_labels(y, outputs))

    def _metric_for(self, x: Tensor) -> TensorMetric | None:
        """None if it lets no number move."""
        if self._metric is None:
            self._metric = _fitted_metric(self._ball, np.zeros((1, *x.shape[1:])))
        if len(self._metric.diagonal) != x[0].numel():
            raise InputError(
                f"An input has {x[0].numel()} numbers, and the metric is for {len(self._metric.diagonal)}."
            )
        if self._tensor_metric is None or not self._tensor_metric.suits(x):
            self._tensor_metric = TensorMetric(self._metric, x, self._seed)
        return self._tensor_metric if self._metric.rank else None


def _fitted_metric(ball: Wasserstein, inputs: NDArray[Any]) -> Metric:
    fitted, width = fit_ball(ball, empirical(inputs)), inputs[0].size
    return fitted.metric if fitted else Metric("none", np.zeros(width), np.zeros((width, 0)))
