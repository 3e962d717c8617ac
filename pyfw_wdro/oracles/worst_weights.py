"""The inner problem of a reweighting set: the weights on the scenarios under which the mean loss is highest."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.smoothing import top_weights

_NEWTON_STEPS = 100


class WorstWeights(ABC):
    """Finds the distribution on the scenarios, among those of one set, under which the mean loss is highest."""

    radius: float
    nonsmooth = False  # the worst weights jump as the losses change, unless they are smoothed
    extra: Scenarios | None = None  # further scenarios that may get weight; their losses follow the others

    @property
    def budgets(self) -> tuple[bool, ...] | None:
        """For each constraint that couples the weights, whether it is an inequality.

        None unless each is a sum over the scenarios, which gives Benders decomposition a cut for each scenario.
        """
        return None

    def usage(self, weights: Array) -> Array:
        """Each scenario's share of each of those budgets under `weights`; shape (N, budgets)."""
        return np.zeros((len(weights), 0))

    @abstractmethod
    def weigh(self, losses: Array, smoothing: float) -> tuple[Array, float]:
        """The worst weights, which sum to 1, and the smoothing error; see `pyfw_wdro.smoothing`."""


@dataclass
class NominalWeights(WorstWeights):
    """The set that holds only the scenarios' own `probabilities`."""

    probabilities: Array
    radius = 0.0
    budgets = ()

    def weigh(self, losses: Array, smoothing: float) -> tuple[Array, float]:
        return self.probabilities, 0.0


@dataclass
class KullbackLeiblerWeights(WorstWeights):
    """Exponential tilting: `p ∝ counts·exp(rate·loss)`, at the rate where the divergence equals the radius.

    Smoothing limits the rate to `1/smoothing`. Its error is `smoothing` times the part of the radius that is unused.
    """

    radius: float
    counts: Array  # (N,): the probabilities, up to scale
    nonsmooth = True
    budgets = (False, True)

    def usage(self, weights: Array) -> Array:
        """Each term of the divergence has `q − p` added, which sums to 0 and keeps it from being negative."""
        centre = self.counts / self.counts.sum()
        terms = weights * np.log(np.where(weights > 0, weights / centre, 1.0)) - weights + centre
        return np.column_stack([weights, terms / self.radius])

    def weigh(self, losses: Array, smoothing: float) -> tuple[Array, float]:
        below, spread = losses - losses.max(), float(losses.std())
        whole = float(self.counts.sum())
        if not spread:
            return self.counts / whole, smoothing * self.radius
        if not smoothing:
            top = self.counts * (below == 0)
            if self.radius >= math.log(whole / float(top.sum())):
                return top / top.sum(), 0.0
        limit = 1 / smoothing if smoothing else math.inf
        low, high, rate = 0.0, math.inf, min(limit, math.sqrt(2 * self.radius) / spread)
        for _ in range(_NEWTON_STEPS):
            weights = self.counts * np.exp(rate * below)
            total = float(weights.sum())
            weights /= total
            mean = float(weights @ below)
            unused = self.radius - (rate * mean - math.log(total / whole))
            if abs(unused) <= 1e-12 * self.radius + 1e-15 or (unused > 0 and rate == limit):
                break
            low, high = (rate, high) if unused > 0 else (low, rate)
            newton = rate + unused / max(rate * float(weights @ (below - mean) ** 2), 1e-300)
            if low < newton < min(high, 8 * rate):
                rate = min(limit, newton)
            else:
                rate = min(limit, 8 * rate if high == math.inf else (low + high) / 2)
        return weights, smoothing * unused if rate == limit else 0.0


@dataclass
class ChiSquaredWeights(WorstWeights):
    """`p = probabilities·max(0, slope·(loss − threshold))`, at the slope where the divergence equals the radius.

    Smoothing limits the slope to `10/smoothing`. Its error is the unused part of the radius over twice that limit.
    """

    radius: float
    probabilities: Array
    nonsmooth = True
    budgets = (False, True)

    def usage(self, weights: Array) -> Array:
        return np.column_stack(
            [weights, (weights - self.probabilities) ** 2 / (self.probabilities * self.radius)]
        )

    def weigh(self, losses: Array, smoothing: float) -> tuple[Array, float]:
        order = np.argsort(-losses)
        ranked, shares = losses[order], self.probabilities[order]
        # Entry k describes the k + 1 largest losses: their probability, the probability of the others, their summed
        # excess over the least of them, and their summed squares about their mean (Welford's recurrence). No sum has
        # a negative term, so very unequal probabilities lose no digits.
        mass = shares.cumsum()
        others, excess, squares = np.zeros((3, len(losses)))
        others[:-1] = shares[:0:-1].cumsum()[::-1]
        excess[1:] = (mass[:-1] * (ranked[:-1] - ranked[1:])).cumsum()
        squares[1:] = (shares[1:] * (mass[:-1] / mass[1:]) * (excess[1:] / mass[:-1]) ** 2).cumsum()
        # If only they get weight, the divergence is `others/mass + slope²·squares`, and the least of them keeps a
        # weight from 0 up while `slope·excess ≤ 1`.
        budget = self.radius - others / mass
        last = np.flatnonzero(budget * excess**2 <= squares)[-1]
        slope = math.sqrt(max(0.0, budget[last]) / squares[last]) if squares[last] else math.inf
        smoothing_error = 0.0
        if smoothing and slope > 10 / smoothing:
            slope = 10 / smoothing
            last = np.flatnonzero(slope * excess <= 1)[-1]
            smoothing_error = max(0.0, float(budget[last] - slope**2 * squares[last])) / (2 * slope)
        ratios = np.full(last + 1, 1 / mass[last])
        if squares[last]:
            ratios *= max(0.0, 1 - slope * excess[last])
            ratios += slope * (ranked[: last + 1] - ranked[last])
        weights = np.zeros(len(losses))
        weights[order[: last + 1]] = shares[: last + 1] * ratios
        return weights, smoothing_error


@dataclass
class SuperquantileWeights(WorstWeights):
    """The groups with the highest mean loss get `1/(1 − radius)` times their probability, and the others nothing."""

    radius: float
    counts: Array | None  # (N,): N times the probabilities; None if they are equal
    groups: Indices | None  # (N,), numbered from 0; None if each scenario is a group
    nonsmooth = True

    @property
    def budgets(self) -> tuple[bool, ...] | None:
        return (False,) if self.groups is None else None

    def usage(self, weights: Array) -> Array:
        return weights[:, None]

    def weigh(self, losses: Array, smoothing: float) -> tuple[Array, float]:
        mass, counts = (1 - self.radius) * len(losses), 1.0 if self.counts is None else self.counts
        if self.groups is None:
            in_tail, smoothing_error = top_weights(losses, mass, smoothing, self.counts)
        else:
            sizes = np.bincount(self.groups, self.counts).astype(float)
            means = np.bincount(self.groups, counts * losses) / sizes
            in_tail, smoothing_error = top_weights(means, mass, smoothing, sizes)
            in_tail = in_tail[self.groups]
        return in_tail * counts / mass, smoothing_error / mass
