"""The losses of linear models. A scenario is a row of features and then its label."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pyfw_wdro.arrays import Array, Shape, check_count, check_share
from pyfw_wdro.losses.base import FlatLoss, Loss
from pyfw_wdro.losses.protocols import Nonsmooth
from pyfw_wdro.losses.single_index import InnerSolution, SingleIndexLoss
from pyfw_wdro.smoothing import larger

_MOST_ITERATIONS = 100


@dataclass(frozen=True)
class Squared(Loss):
    """The squared error `(wᵀx + b − y)²` of a linear regression.

    A scenario is d features `x` and then the target `y`, so the scenarios have shape (N, d + 1). The decision is
    the d coefficients `w`, followed by the intercept `b` if the set has d + 1 coordinates.

    Examples
    --------
    >>> rows = [[0, 1], [1, 3], [2, 5]]
    >>> fw.solve(fw.Problem(fw.losses.Squared(), fw.sets.Space(2), rows)).decision.round(3)
    array([2., 1.])
    """

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        return _Squared(decision, scenario)


@dataclass(frozen=True)
class Quantile(Loss):
    """The pinball loss of a linear quantile regression.

    A scenario is d features `x` and then the target `y`, so the scenarios have shape (N, d + 1). The decision is
    the d coefficients `w`, followed by the intercept `b` if the set has d + 1 coordinates.

    Parameters
    ----------
    level : float
        From 0 up to, and not including, 1. Each unit that `y` is above `wᵀx + b` costs `level`, and each unit below
        costs `1 − level`.

    Examples
    --------
    >>> fw.Problem(fw.losses.Quantile(0.9), fw.sets.Space(1), [[1, 3], [1, 1]]).losses([2])
    array([0.9, 0.1])
    """

    level: float = 0.5

    def __post_init__(self) -> None:
        check_share("level", self.level, "0.9")

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        return _Quantile(decision, scenario, self.level)


@dataclass(frozen=True)
class Hinge(Loss):
    """The hinge loss `max(0, 1 − y·(wᵀx + b))` of a linear support vector machine.

    A scenario is d features `x` and then the label `y`, so the scenarios have shape (N, d + 1). The decision is
    the d coefficients `w`, followed by the intercept `b` if the set has d + 1 coordinates.
    A label is 1, or else 0 or −1.

    Examples
    --------
    >>> fw.Problem(fw.losses.Hinge(), fw.sets.Space(1), [[2, 1], [0.5, -1]]).losses([1])
    array([0. , 1.5])
    """

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        return _Hinge(decision, scenario)


@dataclass(frozen=True)
class Logistic(Loss):
    """The log-loss of a logistic regression, or of a softmax regression on more than two classes.

    A scenario is d features `x` and then the label `y`, so the scenarios have shape (N, d + 1). The decision is
    the d coefficients `w`, followed by the intercept `b` if the set has d + 1 coordinates.

    Parameters
    ----------
    classes : int
        With 2, a label is 1, or else 0 or −1. With K > 2, the labels count from 0, and the decision holds d
        coefficients for each class, followed by the K intercepts if there is room for them.

    Examples
    --------
    >>> fw.Problem(fw.losses.Logistic(), fw.sets.Space(1), [[0, 1], [2, 0]]).losses([1]).round(3)
    array([0.693, 2.127])
    """

    classes: int = 2

    def __post_init__(self) -> None:
        check_count("classes", self.classes, least=2)

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        if self.classes == 2:
            return _Logistic(decision, scenario)
        return _Softmax(decision, scenario, self.classes)


class _Squared(SingleIndexLoss):
    name = "The Squared loss"
    extreme_slopes = None
    growth = 1.0

    def solve_inner(self, scores: Array, labels: Array, reach: Array, smoothing: float) -> InnerSolution:
        slopes = scores * (2 / (1 - 2 * reach.item()))
        return InnerSolution((slopes * scores)[:, 0] / 2, slopes)


def _two_pieces(scores: Array, low: float, high: float, reach: float, smoothing: float) -> InnerSolution:
    """The inner problem of the loss `max(low·score, high·score)`."""
    heights, share, smoothing_error = larger(
        low * scores + reach * low**2 / 2, high * scores + reach * high**2 / 2, smoothing
    )
    return InnerSolution(
        heights,
        (low + (high - low) * share)[:, None],
        (high - low) ** 2 * share * (1 - share),
        smoothing_error,
    )


class _Quantile(SingleIndexLoss, Nonsmooth):
    name = "The Quantile loss"

    def __init__(self, decision: Shape, scenario: Shape, level: float) -> None:
        super().__init__(decision, scenario)
        self._level = level
        self.extreme_slopes = np.full((1, 1), max(level, 1 - level))

    def solve_inner(self, scores: Array, labels: Array, reach: Array, smoothing: float) -> InnerSolution:
        return _two_pieces(scores[:, 0], -self._level, 1 - self._level, reach.item(), smoothing)


class _Hinge(SingleIndexLoss, Nonsmooth):
    name = "The Hinge loss"
    classes = 2

    def solve_inner(self, scores: Array, labels: Array, reach: Array, smoothing: float) -> InnerSolution:
        signs = np.where(labels > 0, -1.0, 1.0)
        found = _two_pieces(1 + signs * scores[:, 0], 0.0, 1.0, reach.item(), smoothing)
        return found._replace(slopes=found.slopes * signs[:, None])


class _Logistic(SingleIndexLoss):
    name = "The Logistic loss"
    classes = 2

    def solve_inner(self, scores: Array, labels: Array, reach: Array, smoothing: float) -> InnerSolution:
        """With `v` the signed score and `a` the reach, the moved score solves `x = v + a·sigmoid(x)`.

        That may have two stable roots. By symmetry the better one has the sign of `v + a/2`. On that side the equation
        is convex, so Newton's method on `|x|`, started from its largest possible value, cannot overshoot.
        """
        signs, a = np.where(labels > 0, -1.0, 1.0), reach.item()
        start = signs * scores[:, 0]
        above, largest = start > -a / 2, np.abs(start + a / 2) + a / 2
        magnitude = largest
        decay = np.exp(-magnitude)
        for _ in range(_MOST_ITERATIONS if a else 0):
            sigmoid = decay / (1 + decay)
            step = (magnitude - largest + a * sigmoid) / np.maximum(1 - a * sigmoid * (1 - sigmoid), 1e-12)
            magnitude = magnitude - step
            decay = np.exp(-magnitude)
            if step.max() < 1e-7:
                break
        slopes = np.where(above, 1, decay) / (1 + decay)
        heights = np.where(above, magnitude, 0.0) + np.log1p(decay)
        return InnerSolution(heights - a / 2 * slopes**2 if a else heights, (signs * slopes)[:, None])


class _Softmax(SingleIndexLoss):
    name = "The Logistic loss"

    def __init__(self, decision: Shape, scenario: Shape, classes: int) -> None:
        self.outputs = self.classes = classes
        super().__init__(decision, scenario)
        first, second = np.array(list(combinations(range(classes), 2))).T
        self.extreme_slopes = np.eye(classes)[first] - np.eye(classes)[second]

    def solve_inner(self, scores: Array, labels: Array, reach: Array, smoothing: float) -> InnerSolution:
        """The inner problem is not concave, so this is a local search.

        It starts from the scenario itself and, where there may be other local maxima, from the most promising class.
        """
        one_hot = np.eye(self.classes)[labels.astype(int)]
        found = self._ascend(scores, one_hot, reach, np.zeros(scores.shape))
        centring = np.eye(self.classes) - 1 / self.classes
        # The softmax has a curvature of at most 1/2, so below a reach of 2 the inner problem is concave.
        if not reach.any() or np.linalg.eigvalsh(centring @ reach @ centring)[-1] < 2:
            return found
        # Roughly the value of moving the scores straight towards each wrong class.
        jump_values = scores + np.diag(reach) / 2 - one_hot @ reach
        jump_values -= np.vecdot(jump_values, one_hot)[:, None] + np.where(one_hot > 0, np.inf, 0)
        wrong_class = np.eye(self.classes)[jump_values.argmax(axis=1)]
        rows = np.flatnonzero(
            (jump_values.max(axis=1) > found.heights - 1) & (np.vecdot(found.slopes, wrong_class) < 0.5)
        )
        other = self._ascend(scores[rows], one_hot[rows], reach, (wrong_class - one_hot)[rows])
        higher = other.heights > found.heights[rows]
        found.heights[rows[higher]], found.slopes[rows[higher]] = other.heights[higher], other.slopes[higher]
        return found

    def _ascend(self, scores: Array, one_hot: Array, reach: Array, slopes: Array) -> InnerSolution:
        """The fixed-point iteration `slopes ← ∇loss(scores + A·slopes)`, in which each step raises the value."""
        heights, active = np.empty(len(scores)), np.arange(len(scores))
        for _ in range(_MOST_ITERATIONS if reach.any() else 1):
            before = slopes[active]
            moves = before @ reach
            moved = scores[active] + moves
            moved -= moved.max(axis=1, keepdims=True)
            exponentials = np.exp(moved)
            totals = exponentials.sum(axis=1)
            heights[active] = (
                np.log(totals) - np.vecdot(moved, one_hot[active]) - np.vecdot(moves, before) / 2
            )
            slopes[active] = after = exponentials / totals[:, None] - one_hot[active]
            active = active[np.vecdot(after - before, after - before) > 1e-13]
            if not len(active):
                break
        return InnerSolution(heights, slopes)
