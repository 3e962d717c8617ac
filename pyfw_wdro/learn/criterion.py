"""The tilted estimator as a criterion for an ordinary training loop.

The metric and the dual's constants are the library's. The ascent runs on tensors, so that no batch leaves its device.
A move is kept as its pull `p`: the move is `Σp`, and costs `pᵀΣp`.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.ambiguity.fitting import fit_geometry
from pyfw_wdro.ambiguity.metric import Metric
from pyfw_wdro.arrays import as_numbers, check_count, check_number
from pyfw_wdro.data.scenarios import Data
from pyfw_wdro.errors import InputError
from pyfw_wdro.learn.modules import RowWise, evaluating, fitted
from pyfw_wdro.losses import Linear
from pyfw_wdro.oracles.base import Dual

_ROWS = 256  # over which the multiplier is averaged; a small batch's own would give it the whole budget
_NOISE = 1e-3  # of the budget, that the draws use where epsilon is left open


def robustify(
    loss: Callable[..., Any],
    model: nn.Module | None = None,
    *,
    radius: float,
    metric: Any = "identity",
    data: Any = None,
    steps: int = 2,
    samples: int | None = None,
    epsilon: float | None = None,
    sigma: float | None = None,
    seed: int = 0,
) -> "Criterion":
    """`criterion(x, y)` is the worst mean of `loss(model(x), y)` within the order-2 Wasserstein `radius` of the batch.

    Without a model it is that of `loss(x, y)` or `loss(x)`. Labels stay fixed. The metrics "scaled" and "mahalanobis"
    are estimated from `data`, the training inputs. Each of `steps` climbs towards the worst case; `samples` and
    `epsilon` add the entropic smoothing.
    """
    check_number("radius", radius, zero=True)
    check_count("steps", steps)
    check_count("seed", seed, least=0)
    if samples is not None:
        check_count("samples", samples)
    ball = Wasserstein(radius, metric=_numbers(metric), epsilon=epsilon, sigma=sigma)
    if isinstance(metric, str) and metric != "identity" and data is None:
        raise InputError(f"metric={metric!r} is estimated from the training inputs; pass them as data.")
    return Criterion(loss, model, ball, _numbers(data), steps, samples or (8 if epsilon else 0), seed)


class Criterion(nn.Module):
    """`multiplier` is the latest `λ`. In evaluation mode the criterion's own state stays as it is."""

    steepness: Tensor

    def __init__(
        self,
        loss: Callable[..., Any],
        model: nn.Module | None,
        ball: Wasserstein,
        data: Any,
        steps: int,
        samples: int,
        seed: int,
    ) -> None:
        super().__init__()
        self.model, self.loss, self._judge = model, loss, RowWise(loss)
        self._ball, self._steps, self._pairs, self._seed = ball, steps, (samples + 1) // 2, seed
        self._metric = None if data is None else _fitted(ball, as_numbers("data", data))
        self._ready: tuple[object, Tensor, Tensor, torch.Generator] | None = None
        self.register_buffer("steepness", torch.tensor(math.nan))  # the running mean of the squared slope
        self.multiplier = math.nan

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_ready": None}

    def forward(self, x: Tensor, y: Tensor | None = None) -> Tensor:
        if not x.is_floating_point():
            raise InputError(f"The inputs must be floating point to be moved, not {x.dtype}.")
        if not self._ball.size or not self._prepared(x):
            return self._values(x, y).mean()
        pulls, moves, u, dual = self._climb(x.detach(), y)
        costs, self.multiplier = (pulls * moves).sum(dim=1), u - dual.floor
        if not u:  # the loss is flat here
            return self._values(x, y).mean()
        moved = x + moves.view(x.shape)
        if not self._pairs:
            return self._values(moved, y).mean() + u * (dual.budget - costs.mean())
        half, count = self._noise(len(x), math.sqrt(dual.variance(u))), 2 * self._pairs
        both = moved.new_empty((2, self._pairs, *x.shape))
        both[0], both[1] = half.view(-1, *x.shape), half.view(-1, *x.shape)
        both[1].neg_()
        labels = None if y is None else y.expand(count, *y.shape).flatten(0, 1)
        values = self._values(both.add_(moved).flatten(0, 2), labels).view(count, -1)
        crossed = torch.einsum("snd,nd->sn", half, pulls)  # the density ratio of a draw
        heights = values - u * (costs + 2 * torch.cat([crossed, -crossed]))
        top = heights.detach().amax(dim=0)
        soft = top + dual.epsilon * (torch.logsumexp((heights - top) / dual.epsilon, dim=0) - math.log(count))
        return soft.mean() + dual.constant(u)

    def _values(self, x: Tensor, y: Tensor | None) -> Tensor:
        if self.model is None:
            return self._judge(len(x), x) if y is None else self._judge(len(x), x, y)
        outputs = self.model(x)
        return self._judge(len(x), outputs) if y is None else self._judge(len(x), outputs, fitted(y, outputs))

    def _climb(self, x: Tensor, y: Tensor | None) -> tuple[Tensor, Tensor, float, Dual]:
        """`p ← ∇f/(2u)`, at the `u` that spends the budget. A row that has overshot goes half as far from then on."""
        known, share = float(self.steepness), min(1.0, len(x) / _ROWS)
        slopes = moves = x.new_zeros((len(x), x[0].numel()))
        strides, before = x.new_ones(len(x)), x.new_full((len(x),), -math.inf)
        with evaluating(self), torch.enable_grad():
            for step in range(self._steps):
                point = (x + moves.view(x.shape) if step else x).detach().requires_grad_()
                values = self._values(point, y)
                found = torch.autograd.grad(values.sum(), point, materialize_grads=True)[0].reshape(
                    len(x), -1
                )
                strides, before = torch.where(values < before, strides / 2, strides), values.detach()
                slopes = torch.lerp(slopes, found, strides[:, None]) if step else found
                stretched = self._stretch(slopes)
                squared = float((slopes * stretched).sum()) / len(x)
                squared = squared if math.isnan(known) else share * squared + (1 - share) * known
                u, dual = self._price(math.sqrt(max(squared, 0.0)))
                moves = stretched / (2 * u or 1.0)
        if self.training and math.isfinite(squared):
            self.steepness.fill_(squared)
        return slopes / (2 * u or 1.0), moves, u, dual

    def _price(self, steepness: float) -> tuple[float, Dual]:
        assert self._metric
        ball, size = self._ball, self._metric.dimension
        epsilon = (ball.epsilon or _NOISE * ball.size * steepness / size) if self._pairs else 0.0
        dual = Dual(ball.size**2, size, epsilon, ball.sigma or ball.size / math.sqrt(size))
        return dual.best(steepness), dual

    def _prepared(self, x: Tensor) -> bool:
        """Whether anything can move."""
        if self._metric is None:
            self._metric = _fitted(self._ball, np.zeros((1, *x.shape[1:])))
        if len(self._metric.diagonal) != x[0].numel():
            raise InputError(
                f"An input has {x[0].numel()} numbers, and the metric is for {len(self._metric.diagonal)}."
            )
        if self._ready is None or self._ready[0] != (x.device, x.dtype):
            diagonal, factor = x.new_tensor(self._metric.diagonal), x.new_tensor(self._metric.factor)
            self._ready = (
                (x.device, x.dtype),
                diagonal,
                factor,
                torch.Generator(x.device).manual_seed(self._seed),
            )
        return self._metric.rank > 0

    def _stretch(self, slopes: Tensor) -> Tensor:
        assert self._ready
        _, diagonal, factor, _ = self._ready
        return slopes * diagonal + slopes @ factor @ factor.T if factor.numel() else slopes * diagonal

    def _noise(self, rows: int, deviation: float) -> Tensor:
        """Shape (pairs, rows, width), with the covariance `deviation²·Σ`."""
        assert self._ready
        _, diagonal, factor, generator = self._ready
        noise = diagonal.new_empty((self._pairs, rows, len(diagonal))).normal_(generator=generator)
        noise *= deviation * diagonal.sqrt()
        if factor.numel():
            noise += (
                factor.new_empty((self._pairs, rows, factor.shape[1])).normal_(
                    0, deviation, generator=generator
                )
                @ factor.T
            )
        return noise


def _numbers(given: Any) -> Any:
    return given.detach().cpu().numpy() if isinstance(given, Tensor) else given


def _fitted(ball: Wasserstein, inputs: Any) -> Metric:
    geometry = fit_geometry(ball, Data(inputs, Linear().flatten(inputs.shape[1:], inputs.shape[1:])))
    width = inputs[0].size
    return geometry.metric if geometry else Metric("none", np.zeros(width), np.zeros((width, 0)))
