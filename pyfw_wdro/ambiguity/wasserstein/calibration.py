"""The default radius of a chance constraint, from an order statistic of cross-validated residuals.

A ball adds a margin to the empirical CVaR of the constraint. That margin must make up for two things. A few rows
may understate the tail, and the solver then picks the decision whose tail they understate most.

Both are measured on probe constraints, which stand in for the user's own so that the radius depends on no objective
and no feasible set. In each fold a probe is optimised on the other rows. A held-out row's residual is the amount, in
standard deviations, by which it exceeds the probe's CVaR. The margin is a distribution-free upper confidence limit on
the `1 − alpha` quantile of those residuals (Wilks, 1941), averaged over the probes. Folds share rows and probes are
not the real constraint, so the confidence is an estimate.
"""

import math
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.ambiguity.wasserstein.estimation import estimate_metric
from pyfw_wdro.arrays import Array, Indices, Mask
from pyfw_wdro.clock import check_time
from pyfw_wdro.losses import Linear
from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.ball import TransportBall

CONFIDENCE = 0.9
# A probe with one piece gets half of the allowed risk, and the rest is left for how the real constraint differs.
_ONE_PIECE_CONFIDENCE = 1 - (1 - CONFIDENCE) / 2

# These limit the work. More folds, probes, rounds or steps make the margin steadier.
_FOLDS, _FEWEST_FOLDS = 20, 5
_PROBES, _FEWEST_PROBES = 32, 4
_ROUNDS = 3
_STEPS_PER_COLUMN, _FEWEST_STEPS, _MOST_STEPS = 3, 12, 60
_ROWS_AT_FULL_EFFORT = 250
_MOST_COLUMNS = 500
# The margin falls as rows are added, so that of a subsample with this many rows in its tail errs on the safe side.
_TAIL_ROWS, _TAIL_ROWS_PER_COLUMN = 100, 5
_RIDGE = 1e-9  # keeps the covariance of a fold invertible when a column is constant in it


def fewest_rows(alpha: float) -> int:
    """The least N with `(1 − alpha)^N ≤ 1 − CONFIDENCE`. Fewer rows too often miss the whole tail."""
    return math.ceil(math.log(1 - CONFIDENCE) / math.log1p(-alpha) - 1e-9)


def calibrated_radius(data: Scenarios, ball: TransportBall, alpha: float, dimension: int) -> float:
    """The radius, to three digits, for a constraint on `data` whose decision has `dimension` coordinates.

    It is seeded, and depends on nothing but its arguments.
    """
    generator = np.random.default_rng(0)
    # A decision can turn a constraint in as many directions as it has coordinates, and those span one more column.
    width = min(dimension + 1, _MOST_COLUMNS, data.loss.width)
    tail_rows = max(_TAIL_ROWS, _TAIL_ROWS_PER_COLUMN * width)
    points = _subsample(data, math.ceil(tail_rows / alpha), generator)
    columns = _heaviest_columns(points, np.flatnonzero(ball.scales * data.deviation), width)
    if not len(columns):
        return 0.0
    sample = (points[:, columns] - points[:, columns].mean(axis=0)) / points[:, columns].std(axis=0, ddof=1)
    margin = _margin(sample, alpha, min(dimension, _piece_count(data, dimension)), generator)
    unit = _radius_per_deviation(data, ball, columns, sample)
    return float(f"{margin * unit / ball.leverage(data.loss.tail):.3g}")


def quantile_limit(values: Array, alpha: float, confidence: float) -> Array:
    """An upper confidence limit on the `1 − alpha` quantile of each sample along the last axis.

    The j-th largest of N values is above that quantile with probability `I_alpha(j, N + 1 − j)`, and the limit
    interpolates between ranks. Where even the largest value falls short, an exponential tail extends it.
    """
    from scipy.optimize import brentq
    from scipy.special import betainc

    count, ranked = values.shape[-1], -np.sort(-values, axis=-1)
    above_largest = 1 - (1 - confidence) ** (1 / count)  # the probability above it is at most this
    if above_largest >= alpha:
        top = math.isqrt(count)
        mean_excess = ranked[..., :top].mean(axis=-1) - ranked[..., top]
        return ranked[..., 0] + mean_excess * math.log(above_largest / alpha)
    if alpha**count >= confidence:
        return ranked[..., -1]
    rank = brentq(lambda rank: betainc(rank, count + 1 - rank, alpha) - confidence, 1, count)
    return np.quantile(values, (count - rank) / (count - 1), axis=-1)


def _margin(sample: Array, alpha: float, pieces: int, generator: np.random.Generator) -> float:
    """The margin in standard deviations, for standardised rows (N, d) and a constraint with that many `pieces`."""
    count = len(sample)
    effort = min(1.0, _ROWS_AT_FULL_EFFORT / count)  # many rows give a steady figure from little work
    fold_count = min(count, max(_FEWEST_FOLDS, round(effort * _FOLDS)))
    fold_of_row = generator.permutation(count) % fold_count
    folds = [_Fold.of(sample, fold_of_row == each, alpha) for each in range(fold_count)]
    signs = _signs(sample, max(_FEWEST_PROBES, round(effort * _PROBES)), generator)
    gains = (signs * np.abs(generator.standard_normal(signs.shape))) @ _covariance(sample)

    # A margin also regularises the probes, which then need less of it. Averaging settles that fixed point.
    margin = trial = 0.0
    for done in range(_ROUNDS):
        residuals = [fold.half_space_residuals(gains, trial) for fold in folds]
        margin = _mean_margin(residuals, alpha, _ONE_PIECE_CONFIDENCE)
        if margin == trial:
            break
        trial = (trial + margin) / 2 if done else margin
    if pieces > 1:
        residuals = [fold.joint_residuals(signs[:, :pieces]) for fold in folds]
        margin = max(margin, _mean_margin(residuals, alpha, CONFIDENCE))
    return margin


def _mean_margin(residuals: list[Array], alpha: float, confidence: float) -> float:
    """The mean over the probes of the margin that each needs, from each fold's residuals (probes, rows)."""
    pooled = np.hstack(residuals)
    # A fold may see no variation in a column. In the whole sample, no row lies √N deviations from the mean.
    furthest = math.sqrt(pooled.shape[1])
    return max(0.0, float(quantile_limit(pooled.clip(-furthest, furthest), alpha, confidence).mean()))


@dataclass(frozen=True)
class _Fold:
    """Rows to fit probes on and rows to score them on, both centred on the mean of the first."""

    seen: Array  # (n, d)
    unseen: Array  # (N − n, d)
    covariance: Array  # (d, d), of the seen rows
    alpha: float

    @classmethod
    def of(cls, sample: Array, held_out: Mask, alpha: float) -> "_Fold":
        check_time()
        centred = sample - sample[~held_out].mean(axis=0)
        return cls(centred[~held_out], centred[held_out], _covariance(centred[~held_out]), alpha)

    def half_space_residuals(self, gains: Array, margin: float) -> Array:
        """For each gain, the residuals of `uᵀξ`, where `u` minimises `CVaR(uᵀξ) + margin·‖u‖_Σ` at `gainᵀu = 1`."""
        whitening = np.linalg.inv(np.linalg.cholesky(self.covariance))
        seen, axes = self.seen @ whitening.T, _normalised(gains @ whitening.T)
        normals = axes
        steps = min(max(_FEWEST_STEPS, _STEPS_PER_COLUMN * seen.shape[1]), _MOST_STEPS)
        if seen.shape[1] == 1:  # one column leaves a probe no direction to turn in
            steps = 0
        for step in range(steps):  # of the projected subgradient method
            check_time()
            rows, weights = _tail(normals @ seen.T, self.alpha)
            gradients = weights @ seen[rows] + margin * _normalised(normals)
            # The objective is homogeneous, so near its minimum its curvature is about its value.
            curvature = np.maximum(np.vecdot(gradients, normals), 1.0)[:, None]
            projected = gradients - axes * np.vecdot(gradients, axes)[:, None]
            normals = normals - projected / (curvature * (step + 2))
        normals = _normalised(normals) @ whitening
        return normals @ self.unseen.T - _cvar(normals @ self.seen.T, self.alpha)[:, None]

    def joint_residuals(self, signs: Array) -> Array:
        """The residuals of `max_j (sign_j·ξ_j − u_j)`, whose thresholds `u` share the tail evenly. One row a probe."""
        pieces = signs.shape[1]
        deviations = np.sqrt(self.covariance.diagonal()[:pieces])
        seen, unseen = self.seen[:, :pieces] / deviations, self.unseen[:, :pieces] / deviations
        upper, lower = (_cvar(sign * seen.T, self.alpha / pieces) for sign in (1, -1))
        return np.where(signs[:, None] > 0, unseen - upper, -unseen - lower).max(axis=2)


def _tail(values: Array, alpha: float) -> tuple[Indices, Array]:
    """The places of the largest `alpha` of each row of `values`, and their weights in its CVaR."""
    mass = alpha * values.shape[1]
    size = math.ceil(mass)
    return np.argpartition(-values, size - 1, axis=1)[:, :size], np.minimum(mass - np.arange(size), 1) / mass


def _cvar(values: Array, alpha: float) -> Array:
    places, weights = _tail(values, alpha)
    return np.take_along_axis(values, places, axis=1) @ weights


def _normalised(rows: Array) -> Array:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def _covariance(sample: Array) -> Array:
    """The default metric of standardised rows, as a dense matrix."""
    shape = sample.shape[1:]
    metric = estimate_metric("mahalanobis", Scenarios(sample, Linear().flatten(shape, shape)))
    return np.diag(metric.diagonal + _RIDGE) + metric.factor @ metric.factor.T


def _signs(sample: Array, probes: int, generator: np.random.Generator) -> Array:
    """Which side of each column each probe limits: the long tail of a clearly skewed one, and else either."""
    skewness, standard_error = (sample**3).mean(axis=0), math.sqrt(6 / len(sample))
    either = generator.choice([-1.0, 1.0], (probes // 2, sample.shape[1]))
    return np.where(np.abs(skewness) > 2 * standard_error, np.sign(skewness), np.vstack([either, -either]))


def _piece_count(data: Scenarios, dimension: int) -> int:
    """How many conditions the constraint joins. One that declares no structure may have one for each column."""
    if not isinstance(data.loss, PiecewiseLoss):
        return data.loss.width
    return data.loss.pieces(np.ones(dimension))[1].size


def _subsample(data: Scenarios, most: int, generator: np.random.Generator) -> Array:
    """At most `most` distinct rows, which stand for an unweighted sample of the scenarios' distribution.

    Unequal weights take priority sampling (Duffield, Lund and Thorup, 2007), of no more than the effective number of
    rows. A row that repeated would be both fitted and held out.
    """
    if data.given_weights is None:
        chosen = generator.permutation(data.count) < most
    else:
        ranks = np.argsort(generator.random(data.count) / data.weights).argsort()
        chosen = ranks < min(most, math.floor(data.effective_count + 1e-9))
    return np.concatenate(data.each(_chosen_points, split=chosen))


def _chosen_points(part: Scenarios, chosen: Mask) -> Array:
    return part.all_points[chosen]


def _heaviest_columns(points: Array, movable: Indices, most: int) -> Indices:
    """Those of `movable` that vary in `points`, with the furthest outlier first."""
    varying = movable[np.ptp(points, axis=0)[movable] > 0]
    centred = points[:, varying] - points[:, varying].mean(axis=0)
    furthest = np.abs(centred).max(axis=0) / centred.std(axis=0)
    # Rounding lets columns that tie keep their order in any units.
    return varying[np.argsort(-furthest.round(9), kind="stable")[:most]]


def _radius_per_deviation(data: Scenarios, ball: TransportBall, columns: Indices, sample: Array) -> float:
    """The length of one standard deviation in the ball's own metric, along the axis or component where it is most."""
    if ball.metric.name == "mahalanobis":
        return 1.0
    movable, covariance = ball.scales > 0, _covariance(sample)
    lengths = [float((data.deviation[movable] / ball.scales[movable]).max())]
    components = np.linalg.eigh(covariance)[1].T
    for normal in (*components, *np.where(components < 0, -1.0, 1.0)):
        features = np.zeros(data.loss.width)
        features[columns] = normal / data.deviation[columns]
        if size := ball.dual_norm(features):
            lengths.append(math.sqrt(normal @ covariance @ normal) / size)
    return max(lengths)
