"""The tilted estimator as a criterion for an ordinary training loop.

The metric and the dual's constants are the library's. The ascent runs on tensors, so that no batch leaves its device.
A move is kept as its pull `p`: the move is `Σp`, and costs `pᵀΣp`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.ambiguity.wasserstein.fitting import fit_ball
from pyfw_wdro.arrays import as_numbers, check_count, check_number
from pyfw_wdro.errors import InputError
from pyfw_wdro.learn.modules import differentiating, evaluating, fitted, gradient_of
from pyfw_wdro.learn.reductions import Reducible, row_means
from pyfw_wdro.losses import Linear
from pyfw_wdro.oracles.base import Dual
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.metric import Metric

_ROWS = 256  # over which the multiplier is averaged; a small batch's own would give it the whole budget
_NOISE = 1e-3  # of the budget, that the draws use where epsilon is left open


class _Ascent(NamedTuple):
    """The worst case of one batch."""

    pulls: Tensor  # (rows, width)
    moves: Tensor  # (rows, width)
    u: float
    dual: Dual
    factor: float  # from the mean element to the loss's own reduction; it is fixed, as the labels are

    @property
    def costs(self) -> Tensor:
        return (self.pulls * self.moves).sum(dim=1)

    def reduced(self, mean: Tensor) -> Tensor:
        return mean if self.factor == 1 else mean * self.factor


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
    """A criterion: `criterion(x, y)` is the worst `loss(model(x), y)` within the order-2 Wasserstein `radius` of `x`.

    `x` has shape (rows, …), and the labels `y` stay fixed. Without a `model` the loss is `loss(x, y)` or `loss(x)`.
    It is reduced as `loss` itself says, so radius 0 gives torch's own value and gradient. Under `reduction="none"` the
    result has the loss's own shape, and its mean is the worst mean. A loss without a `reduction` must give one value a
    row, and the result is their worst mean.

    `radius` is in the units of `metric`: "identity", a variance for each input, or "scaled" or "mahalanobis", which are
    estimated from `data`, the training inputs. Each of `steps` climbs towards the worst case. `samples`, `epsilon` and
    `sigma` add the entropic smoothing, with draws from `seed`.

        criterion = robustify(torch.nn.CrossEntropyLoss(), torch.nn.Linear(4, 3), radius=0.1)
        criterion(torch.randn(6, 4), torch.arange(6) % 3).backward()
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
    """`multiplier` is the latest `λ` of the loss's mean element. Evaluation mode keeps the running slope as it is."""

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
        self.model, self.loss, self._judge = model, loss, Reducible(loss)
        self._ball, self._steps, self._pairs, self._seed = ball, steps, (samples + 1) // 2, seed
        self._metric = None if data is None else _fitted(ball, as_numbers("data", data))
        self._ready: tuple[object, Tensor, Tensor, torch.Generator] | None = None
        with differentiating():  # the running mean of the squared slope, which inference mode would freeze
            self.register_buffer("steepness", torch.tensor(math.nan))
        self.multiplier = math.nan

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_ready": None}

    def forward(self, x: Tensor, y: Tensor | None = None) -> Tensor:
        if not self._ball.size or not len(x):
            return self._judge.reduced(len(x), *self._arguments(x, y))
        if not x.is_floating_point():
            raise InputError(f"The inputs must be floating point to be moved, not {x.dtype}.")
        with differentiating():
            worst = self._climb(x.detach(), y) if self._prepared(x) else None
        if worst is None:
            return self._judge.reduced(len(x), *self._arguments(x, y))
        moved = x + worst.moves.view(x.shape)
        if self._pairs:
            return self._smoothed(moved, y, worst)
        elements = self._judge.elements(len(x), *self._arguments(moved, y))
        unspent = worst.u * (worst.dual.budget - float(worst.costs.mean()))
        return (
            elements + unspent
            if self._judge.reduction == "none"
            else worst.reduced(elements.mean() + unspent)
        )

    def _smoothed(self, moved: Tensor, y: Tensor | None, worst: _Ascent) -> Tensor:
        """The entropic dual, from antithetic draws around the moved rows."""
        rows, count, u, dual = len(moved), 2 * self._pairs, worst.u, worst.dual
        half = self._noise(rows, math.sqrt(dual.variance(u)))
        both = moved.new_empty((2, self._pairs, *moved.shape))
        both[0], both[1] = half.view(-1, *moved.shape), half.view(-1, *moved.shape)
        both[1].neg_()
        labels = None if y is None else y.expand(count, *y.shape).flatten(0, 1)
        arguments = self._arguments(both.add_(moved).flatten(0, 2), labels)
        elements = self._of_draws(arguments, count, rows)
        values = row_means(elements.flatten(0, 1)).view(count, rows)
        crossed = torch.einsum("snd,nd->sn", half, worst.pulls)  # the density ratio of a draw
        heights = values - u * (worst.costs + 2 * torch.cat([crossed, -crossed]))
        top = heights.detach().amax(dim=0)
        soft = top + dual.epsilon * (torch.logsumexp((heights - top) / dual.epsilon, dim=0) - math.log(count))
        if self._judge.reduction != "none":
            return worst.reduced(soft.mean() + dual.constant(u))
        if elements[0].numel() == rows:
            return (soft + dual.constant(u)).view(elements.shape[1:])
        # A row's elements share equally in what the smoothing adds to their mean.
        added = soft + dual.constant(u) - values.mean(dim=0)
        return (elements.mean(dim=0).flatten(1) + added[:, None]).view(elements.shape[1:])

    def _of_draws(self, arguments: tuple[Tensor, ...], count: int, rows: int) -> Tensor:
        """The elements of the loss on `count` batches that lie end to end; shape (count, rows, …)."""
        if self._judge.has_weights:  # they may be for the rows of one batch
            draws = zip(*(torch.split(each, rows) for each in arguments), strict=True)
            return torch.stack([self._judge.elements(rows, *draw) for draw in draws])
        return torch.unflatten(self._judge.elements(count * rows, *arguments), 0, (count, rows))

    def _arguments(self, x: Tensor, y: Tensor | None) -> tuple[Tensor, ...]:
        """What the user's loss is called with."""
        if self.model is None:
            return (x,) if y is None else (x, y)
        outputs = self.model(x)
        return (outputs,) if y is None else (outputs, fitted(y, outputs))

    def _climb(self, x: Tensor, y: Tensor | None) -> _Ascent | None:
        """`p ← ∇f/(2u)`, at the `u` that spends the budget. A row that has overshot goes half as far from then on.

        None where the loss is flat, or ignores every label.
        """
        known, share = float(self.steepness), min(1.0, len(x) / _ROWS)
        slopes = moves = x.new_zeros((len(x), x[0].numel()))
        strides, before = x.new_ones(len(x)), x.new_full((len(x),), -math.inf)
        # Autograd cannot keep a tensor that was made in inference mode.
        labels = y.clone() if y is not None and y.is_inference() else y
        with evaluating(self):
            for step in range(self._steps):
                point = (x + moves.view(x.shape) if step else x.clone()).requires_grad_()
                arguments = self._arguments(point.clone(), labels)  # the first layer may work in place
                elements = self._judge.elements(len(x), *arguments)
                if not step and not (divisor := self._judge.divisor(elements, *arguments)):
                    return None
                values = row_means(elements)
                found = gradient_of(values.sum(), point).reshape(len(x), -1)
                strides, before = torch.where(values < before, strides / 2, strides), values.detach()
                slopes = torch.lerp(slopes, found, strides[:, None]) if step else found
                stretched = self._stretch(slopes)
                squared = float((slopes * stretched).sum()) / len(x)
                squared = squared if math.isnan(known) else share * squared + (1 - share) * known
                u, dual = self._price(math.sqrt(max(squared, 0.0)))
                moves = stretched / (2 * u or 1.0)
        if self.training and math.isfinite(squared):
            self.steepness.fill_(squared)
        self.multiplier = u - dual.floor
        return _Ascent(slopes / (2 * u), moves, u, dual, elements.numel() / divisor) if u else None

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
    geometry = fit_ball(ball, Scenarios(inputs, Linear().flatten(inputs.shape[1:], inputs.shape[1:])))
    width = inputs[0].size
    return geometry.metric if geometry else Metric("none", np.zeros(width), np.zeros((width, 0)))
