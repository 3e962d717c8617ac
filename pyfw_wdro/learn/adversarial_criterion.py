"""The criterion of order ∞: adversarial training, by projected gradient ascent on each row within its own ball."""

import torch
from torch import Tensor

from pyfw_wdro.learn.criterion import Criterion, TensorMetric
from pyfw_wdro.learn.modules import differentiating, evaluating, gradient_of
from pyfw_wdro.learn.reductions import row_means


class AdversarialCriterion(Criterion):
    """The loss at the worst point that the ascent has seen in each row's ball, so an estimate from below."""

    def _worst_loss(self, x: Tensor, y: Tensor | None, metric: TensorMetric) -> Tensor:
        ball = (_Ellipsoid if self._ball.norm == 2 else _Cuboid)(metric, self._ball.size)
        with differentiating(), evaluating(self):
            moves = self._ascend(x.detach(), y, ball)
        return self._loss_at(x + moves, y)

    def _ascend(self, x: Tensor, y: Tensor | None, ball: "_Ellipsoid | _Cuboid") -> Tensor:
        """The moves, in the shape of `x`.

        The first step reaches the boundary, which is exact for a linear model with one output. A row takes a step only
        if its loss rises, and otherwise halves its step size.
        """
        best = x.new_zeros((len(x), x[0].numel()))  # in the ball's own coordinates
        step_sizes = x.new_ones((len(x), 1))
        values, gradients = self._probe(x, y)
        for step in range(self._steps):
            tried = ball.project(best + step_sizes * ball.steepest(gradients))
            moved = x + ball.moves(tried).view(x.shape)
            if step + 1 < self._steps:
                new_values, new_gradients = self._probe(moved, y)
            else:
                with torch.no_grad():
                    new_values, new_gradients = self._row_losses(moved, y), gradients
            risen = new_values > values
            values = torch.where(risen, new_values, values)
            best = torch.where(risen[:, None], tried, best)
            gradients = torch.where(risen[:, None], new_gradients, gradients)
            step_sizes = torch.where(risen[:, None], step_sizes, step_sizes / 2)
        return ball.moves(best).view(x.shape)

    def _probe(self, x: Tensor, y: Tensor | None) -> tuple[Tensor, Tensor]:
        """Each row's loss (rows,), and its gradient in the row's inputs (rows, width)."""
        point = x.clone().requires_grad_()
        values = self._row_losses(point.clone(), y)  # the first layer may work in place
        return values.detach(), gradient_of(values.sum(), point).reshape(len(x), -1)

    def _row_losses(self, x: Tensor, y: Tensor | None) -> Tensor:
        return row_means(self._reducible.elements(len(x), *self._arguments(x, y)))


class _Ellipsoid:
    """The ball of the Euclidean norm. A point `p`, with `pᵀΣp ≤ 1`, stands for the move `radius·Σp`."""

    def __init__(self, metric: TensorMetric, radius: float) -> None:
        self._metric, self._radius = metric, radius

    def steepest(self, gradients: Tensor) -> Tensor:
        """The point of the ball that gains most under each of `gradients`."""
        # The squares of a saturated row's gradient would underflow.
        gradients = _divided(gradients, gradients.abs().amax(dim=1, keepdim=True))
        return _divided(gradients, self._lengths(gradients))

    def project(self, points: Tensor) -> Tensor:
        return points / self._lengths(points).clamp(min=1)

    def moves(self, points: Tensor) -> Tensor:
        return self._radius * self._metric.times(points)

    def _lengths(self, points: Tensor) -> Tensor:
        return (points * self._metric.times(points)).sum(dim=1, keepdim=True).clamp(min=0).sqrt()


class _Cuboid:
    """The ball of the maximum norm, under a diagonal `Σ`. A point `p` of the unit cube stands for `radius·√Σ·p`."""

    def __init__(self, metric: TensorMetric, radius: float) -> None:
        self._half_widths = radius * metric.diagonal.sqrt()

    def steepest(self, gradients: Tensor) -> Tensor:
        return gradients.sign()

    def project(self, points: Tensor) -> Tensor:
        return points.clamp(-1, 1)

    def moves(self, points: Tensor) -> Tensor:
        return points * self._half_widths


def _divided(rows: Tensor, sizes: Tensor) -> Tensor:
    """`rows / sizes`, and 0 where a size is 0."""
    return torch.where(sizes > 0, rows / sizes, 0.0)
