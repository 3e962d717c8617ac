"""The criterion of order 2: the tilted estimator of `docs/method.md`, on tensors.

A move is kept as its dual vector `p`: the move is `Σp`, and costs `pᵀΣp`. `u` is the multiplier of that cost.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.learn.criterion import Criterion, TensorMetric
from pyfw_wdro.learn.modules import differentiating, evaluating, gradient_of
from pyfw_wdro.learn.reductions import row_means
from pyfw_wdro.oracles.base import Dual

# The multiplier is averaged over about this many rows. A small batch's own would give that batch the whole budget.
_ROWS = 256
_NOISE = 1e-3  # the share of the budget that the draws use where epsilon is not given


class _BatchWorstCase(NamedTuple):
    dual_moves: Tensor  # (rows, width)
    moves: Tensor  # (rows, width)
    u: float
    dual: Dual
    factor: float  # from the mean element to the loss's own reduction; it is fixed, as the labels are

    @property
    def costs(self) -> Tensor:
        return (self.dual_moves * self.moves).sum(dim=1)

    def reduced(self, mean: Tensor) -> Tensor:
        return mean if self.factor == 1 else mean * self.factor


class TiltedCriterion(Criterion):
    """`multiplier` is the latest `λ`, for the loss's mean element.

    It follows from `steepness`, the running mean of the squared gradient in the inputs, which evaluation mode does
    not update. That name is a key in the state dicts that users have saved.
    """

    steepness: Tensor

    def __init__(
        self,
        loss: Callable[..., Any],
        model: nn.Module | None,
        ball: Wasserstein,
        data: NDArray[Any] | None,
        steps: int,
        seed: int,
        samples: int,
    ) -> None:
        super().__init__(loss, model, ball, data, steps, seed)
        self._pairs = (samples + 1) // 2  # of antithetic draws
        with differentiating():  # a buffer that is made in inference mode cannot be updated outside it
            self.register_buffer("steepness", torch.tensor(math.nan))
        self.multiplier = math.nan

    def _worst_loss(self, x: Tensor, y: Tensor | None, metric: TensorMetric) -> Tensor:
        with differentiating():
            worst = self._ascend(x.detach(), y, metric)
        if worst is None:
            return self._loss_at(x, y)
        moved = x + worst.moves.view(x.shape)
        if self._pairs:
            return self._smoothed(moved, y, worst, metric)
        elements = self._reducible.elements(len(x), *self._arguments(moved, y))
        unspent = worst.u * (worst.dual.budget - float(worst.costs.mean()))
        if self._reducible.reduction == "none":
            return elements + unspent
        return worst.reduced(elements.mean() + unspent)

    def _smoothed(
        self, moved: Tensor, y: Tensor | None, worst: _BatchWorstCase, metric: TensorMetric
    ) -> Tensor:
        """The entropic dual, by importance sampling from antithetic draws around the moved rows."""
        rows, count = len(moved), 2 * self._pairs
        u, dual = worst.u, worst.dual
        half = metric.noise(self._pairs, rows, math.sqrt(dual.variance(u)))
        both = moved.new_empty((2, self._pairs, *moved.shape))
        both[0], both[1] = half.view(-1, *moved.shape), half.view(-1, *moved.shape)
        both[1].neg_()
        labels = None if y is None else y.expand(count, *y.shape).flatten(0, 1)
        arguments = self._arguments(both.add_(moved).flatten(0, 2), labels)
        elements = self._elements_of_draws(arguments, count, rows)
        values = row_means(elements.flatten(0, 1)).view(count, rows)
        cross_terms = torch.einsum("snd,nd->sn", half, worst.dual_moves)  # these give a draw's density ratio
        penalised = values - u * (worst.costs + 2 * torch.cat([cross_terms, -cross_terms]))
        largest = penalised.detach().amax(dim=0)
        log_mean = torch.logsumexp((penalised - largest) / dual.epsilon, dim=0) - math.log(count)
        smoothed = largest + dual.epsilon * log_mean
        if self._reducible.reduction != "none":
            return worst.reduced(smoothed.mean() + dual.constant(u))
        if elements[0].numel() == rows:
            return (smoothed + dual.constant(u)).view(elements.shape[1:])
        # A row's elements share equally in what the smoothing adds to their mean.
        added = smoothed + dual.constant(u) - values.mean(dim=0)
        return (elements.mean(dim=0).flatten(1) + added[:, None]).view(elements.shape[1:])

    def _elements_of_draws(self, arguments: tuple[Tensor, ...], count: int, rows: int) -> Tensor:
        """The elements of the loss on `count` batches that are concatenated; shape (count, rows, …)."""
        if self._reducible.has_weights:  # they may be for the rows of one batch
            draws = zip(*(torch.split(each, rows) for each in arguments), strict=True)
            return torch.stack([self._reducible.elements(rows, *draw) for draw in draws])
        return torch.unflatten(self._reducible.elements(count * rows, *arguments), 0, (count, rows))

    def _ascend(self, x: Tensor, y: Tensor | None, metric: TensorMetric) -> _BatchWorstCase | None:
        """The fixed-point iteration `p ← ∇f/(2u)`, at the `u` that spends the budget.

        A row's step is halved each time that its loss falls. None where the loss is flat, or ignores every label.
        """
        running = float(self.steepness)
        share = min(1.0, len(x) / _ROWS)
        gradients = moves = x.new_zeros((len(x), x[0].numel()))
        step_sizes = x.new_ones(len(x))
        before = x.new_full((len(x),), -math.inf)
        with evaluating(self):
            for step in range(self._steps):
                point = (x + moves.view(x.shape) if step else x.clone()).requires_grad_()
                arguments = self._arguments(point.clone(), y)  # the first layer may work in place
                elements = self._reducible.elements(len(x), *arguments)
                if not step and not (divisor := self._reducible.divisor(elements, *arguments)):
                    return None
                values = row_means(elements)
                found = gradient_of(values.sum(), point).reshape(len(x), -1)
                step_sizes = torch.where(values < before, step_sizes / 2, step_sizes)
                before = values.detach()
                gradients = torch.lerp(gradients, found, step_sizes[:, None]) if step else found
                directions = metric.times(gradients)
                squared = float((gradients * directions).sum()) / len(x)
                if not math.isnan(running):
                    squared = share * squared + (1 - share) * running
                u, dual = self._best_multiplier(math.sqrt(max(squared, 0.0)), metric.dimension)
                moves = directions / (2 * u or 1.0)
        if self.training and math.isfinite(squared):
            self.steepness.fill_(squared)
        self.multiplier = u - dual.floor
        if not u:
            return None
        return _BatchWorstCase(gradients / (2 * u), moves, u, dual, elements.numel() / divisor)

    def _best_multiplier(self, gradient_norm: float, dimension: int) -> tuple[float, Dual]:
        """The best `u` for a linear loss whose gradients have this root mean square norm, and the dual's constants."""
        ball, epsilon = self._ball, 0.0
        if self._pairs:
            epsilon = ball.epsilon or _NOISE * ball.size * gradient_norm / dimension
        dual = Dual(ball.size**2, dimension, epsilon, ball.sigma or ball.size / math.sqrt(dimension))
        return dual.best(gradient_norm), dual
