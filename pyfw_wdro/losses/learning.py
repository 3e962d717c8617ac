"""The losses of linear models. A scenario is a row of features and then its label.

The decision is the coefficients, and an intercept after them if the set has room for one.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pyfw_wdro.arrays import Array, Shape, check_count, check_share
from pyfw_wdro.losses.base import FlatLoss, Loss
from pyfw_wdro.losses.protocols import Nonsmooth
from pyfw_wdro.losses.single_index import Lift, SingleIndexLoss
from pyfw_wdro.smoothing import larger

_ROUNDS = 100


@dataclass(frozen=True)
class Squared(Loss):
    """`(wᵀx + b − y)²`."""

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        return _Squared(decision, scenario)


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss: `level` for each unit that `y` is above `wᵀx + b`, and `1 − level` for each unit below."""

    level: float = 0.5

    def __post_init__(self) -> None:
        check_share("level", self.level, "0.9")

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        return _Quantile(decision, scenario, self.level)


@dataclass(frozen=True)
class Hinge(Loss):
    """`max(0, 1 − y·(wᵀx + b))`. A label is 1, or else 0 or −1."""

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        return _Hinge(decision, scenario)


@dataclass(frozen=True)
class Logistic(Loss):
    """The log-loss. With two classes, labels are as for `Hinge`.

    With more, they count from 0, and the decision holds a row of coefficients for each class and then the intercepts.
    """

    classes: int = 2

    def __post_init__(self) -> None:
        check_count("classes", self.classes, least=2)

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        return (
            _Logistic(decision, scenario) if self.classes == 2 else _Softmax(decision, scenario, self.classes)
        )


class _Squared(SingleIndexLoss):
    name = "The Squared loss"
    extremes, growth = None, 1.0

    def lift(self, scores: Array, labels: Array, reach: Array, smoothing: float) -> Lift:
        slopes = scores * (2 / (1 - 2 * reach.item()))
        return Lift((slopes * scores)[:, 0] / 2, slopes)


def _two_pieces(scores: Array, low: float, high: float, reach: float, smoothing: float) -> Lift:
    """Of `max(low·score, high·score)`."""
    heights, share, smoothing_error = larger(
        low * scores + reach * low**2 / 2, high * scores + reach * high**2 / 2, smoothing
    )
    return Lift(
        heights,
        (low + (high - low) * share)[:, None],
        (high - low) ** 2 * share * (1 - share),
        smoothing_error,
    )


class _Quantile(SingleIndexLoss, Nonsmooth):
    name = "The Quantile loss"

    def __init__(self, decision: Shape, scenario: Shape, level: float) -> None:
        super().__init__(decision, scenario)
        self._level, self.extremes = level, np.full((1, 1), max(level, 1 - level))

    def lift(self, scores: Array, labels: Array, reach: Array, smoothing: float) -> Lift:
        return _two_pieces(scores[:, 0], -self._level, 1 - self._level, reach.item(), smoothing)


class _Hinge(SingleIndexLoss, Nonsmooth):
    name = "The Hinge loss"
    classes = 2

    def lift(self, scores: Array, labels: Array, reach: Array, smoothing: float) -> Lift:
        signs = np.where(labels > 0, -1.0, 1.0)
        found = _two_pieces(1 + signs * scores[:, 0], 0.0, 1.0, reach.item(), smoothing)
        return found._replace(slopes=found.slopes * signs[:, None])


class _Logistic(SingleIndexLoss):
    name = "The Logistic loss"
    classes = 2

    def lift(self, scores: Array, labels: Array, reach: Array, smoothing: float) -> Lift:
        """The moved score solves `x = v + a·sigmoid(x)`, which may have two stable roots.

        By symmetry the higher one has the sign of `v + a/2`. On that side the equation is convex, so Newton's
        method from the far end cannot overshoot.
        """
        signs, a = np.where(labels > 0, -1.0, 1.0), reach.item()
        start = signs * scores[:, 0]
        above, far = start > -a / 2, np.abs(start + a / 2) + a / 2
        size = far
        small = np.exp(-size)
        for _ in range(_ROUNDS if a else 0):
            lesser = small / (1 + small)
            step = (size - far + a * lesser) / np.maximum(1 - a * lesser * (1 - lesser), 1e-12)
            size = size - step
            small = np.exp(-size)
            if step.max() < 1e-7:
                break
        slopes = np.where(above, 1, small) / (1 + small)
        heights = above * size + np.log1p(small)
        return Lift(heights - a / 2 * slopes**2 if a else heights, (signs * slopes)[:, None])


class _Softmax(SingleIndexLoss):
    name = "The Logistic loss"

    def __init__(self, decision: Shape, scenario: Shape, classes: int) -> None:
        self.outputs = self.classes = classes
        super().__init__(decision, scenario)
        first, second = np.array(list(combinations(range(classes), 2))).T
        self.extremes = np.eye(classes)[first] - np.eye(classes)[second]

    def lift(self, scores: Array, labels: Array, reach: Array, smoothing: float) -> Lift:
        """Climbs from the scenario and, where there may be other modes, from the class that is cheapest to reach."""
        truth = np.eye(self.classes)[labels.astype(int)]
        found = self._climb(scores, truth, reach, np.zeros(scores.shape))
        centre = np.eye(self.classes) - 1 / self.classes
        if not reach.any() or np.linalg.eigvalsh(centre @ reach @ centre)[-1] < 2:  # then there is one mode
            return found
        promise = scores + np.diag(reach) / 2 - truth @ reach  # of a move straight to each class
        promise -= np.vecdot(promise, truth)[:, None] + np.where(truth > 0, np.inf, 0)
        rival = np.eye(self.classes)[promise.argmax(axis=1)]
        rows = np.flatnonzero(
            (promise.max(axis=1) > found.heights - 1) & (np.vecdot(found.slopes, rival) < 0.5)
        )
        other = self._climb(scores[rows], truth[rows], reach, (rival - truth)[rows])
        higher = other.heights > found.heights[rows]
        found.heights[rows[higher]], found.slopes[rows[higher]] = other.heights[higher], other.slopes[higher]
        return found

    def _climb(self, scores: Array, truth: Array, reach: Array, slopes: Array) -> Lift:
        heights, live = np.empty(len(scores)), np.arange(len(scores))
        for _ in range(_ROUNDS if reach.any() else 1):
            before = slopes[live]
            moves = before @ reach
            moved = scores[live] + moves
            moved -= moved.max(axis=1, keepdims=True)
            odds = np.exp(moved)
            totals = odds.sum(axis=1)
            heights[live] = np.log(totals) - np.vecdot(moved, truth[live]) - np.vecdot(moves, before) / 2
            slopes[live] = after = odds / totals[:, None] - truth[live]
            live = live[np.vecdot(after - before, after - before) > 1e-13]
            if not len(live):
                break
        return Lift(heights, slopes)
