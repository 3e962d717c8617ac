"""The worst case of an affine loss, written down as a function of the decision. Without a ball, it is the mean."""

import numpy as np

from pyfw_wdro.ambiguity.benders import by_feature
from pyfw_wdro.arrays import Array
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.losses.affine import CoordinateCosts, HasFeatureCuts, LinearCosts, PairCosts
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.losses.protocols import Increasing
from pyfw_wdro.reformulation import CVaRTerm, MeanRisk, Reformulation
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.protocols import is_nonnegative
from pyfw_wdro.transport.ball import TransportBall


def affine_reformulation(
    data: Scenarios, feasible: FeasibleSet, ball: TransportBall | None
) -> Reformulation | None:
    """For a loss whose features are coordinates of the decision, or convex and piecewise linear in it."""
    loss, support = data.loss, ball.support if ball else None
    if not isinstance(loss, CoordinateCosts | HasFeatureCuts):
        return None
    # A tail or a support puts single scenarios into the linear program, and shards keep theirs.
    if not data.local and (loss.tail or support):
        return None
    if ball is None or support is None:
        over_features = _over_features(data, ball)
    elif raises_each_number(loss, feasible, ball):
        over_features = _over_points(
            data, np.minimum(data.all_points + ball.radius * ball.scales, support[1])
        )
    elif isinstance(loss, CoordinateCosts) and ball.order == ball.norm == 1:
        return _with_support(data, feasible, ball)
    else:
        return None
    if isinstance(loss, HasFeatureCuts):
        return by_feature(loss, feasible.dimension, over_features)
    return over_features


def raises_each_number(loss: FlatLoss, feasible: FeasibleSet, ball: TransportBall) -> bool:
    """Whether the worst case of an affine loss is the same for all decisions: each number as high as it can go."""
    if not ball.order == ball.norm == np.inf:
        return False
    return isinstance(loss, Increasing) or (isinstance(loss, CoordinateCosts) and is_nonnegative(feasible))


def mean_risk_of(data: Scenarios, ball: TransportBall | None) -> MeanRisk | None:
    """For linear or pair costs whose robust term is a 2-norm, or absent. A support is ignored."""
    loss = data.loss
    if not isinstance(loss, LinearCosts | PairCosts) or loss.tail or (ball and ball.norm != 2):
        return None
    mean, pairwise = data.mean_of(None), isinstance(loss, PairCosts)
    if ball is None:
        return MeanRisk(mean, np.zeros(loss.width), np.zeros((loss.width, 0)), 0.0, pairwise)
    term = ball.robust_term(None)
    return MeanRisk(mean, term.diagonal, term.factor, term.weight, pairwise)


def _over_features(data: Scenarios, ball: TransportBall | None) -> Reformulation:
    tail = data.loss.tail
    top = _cvar_term(data, data.all_points, tail.level, tail.excess_weight) if tail else None
    return Reformulation(
        _mean_weight(data) * data.mean_of(None), top, ball.robust_term(tail) if ball else None
    )


def _over_points(data: Scenarios, points: Array) -> Reformulation:
    """The objective without ambiguity, with `points` (N, width) in place of the scenarios."""
    tail = data.loss.tail
    top = _cvar_term(data, points, tail.level, tail.excess_weight) if tail else None
    return Reformulation(_mean_weight(data) * (data.weights @ points), top, None)


def _mean_weight(data: Scenarios) -> float:
    return data.loss.tail.mean if data.loss.tail else 1.0


def _cvar_term(data: Scenarios, points: Array, level: float, excess_weight: float) -> CVaRTerm:
    """`excess_weight` times the expectation of `points·z` over its highest `1 − level`, with 0 for the rest."""
    return CVaRTerm(points, (1 - level) * data.count, excess_weight / data.count, data.relative_weights)


def _with_support(data: Scenarios, feasible: FeasibleSet, ball: TransportBall) -> Reformulation:
    """At order and norm 1, a coordinate moves all the way to its bound once its slope is above the multiplier `λ`.

    The auxiliary variables are `λ` and the surpluses `max(0, ±factor·z − λ/scale)`, in the body and in the tail.
    """
    assert ball.support
    points, tail, scales = data.all_points, data.loss.tail, ball.scales
    size, largest, moving = len(scales), scales.max(), np.flatnonzero(scales)
    count, each = len(moving), np.arange(len(moving))
    bounds = [(1, ball.support[1])]
    if not is_nonnegative(feasible):
        bounds.append((-1, ball.support[0]))
    distances = np.hstack([np.abs(bound - points)[:, moving] for _, bound in bounds])
    reachable = np.isfinite(distances[0])
    distances[:, ~reachable] = 0
    lifted = Formulation(np.zeros(size + 1), np.full(size + 1, np.inf), np.zeros(size + 1, bool))
    for factor in tail.factors if tail else (1,):
        for side, (sign, _) in enumerate(bounds):
            surplus = len(lifted.lower) + side * count + each
            terms = [
                (each, moving, sign * factor),
                (each, size, -largest / scales[moving]),
                (each, surplus, -1),
            ]
            lifted = lifted.having([Rows.sparse(count, terms, -np.inf, 0)])
        lifted = lifted.with_columns(np.zeros(len(reachable)), np.where(reachable, np.inf, 0), integer=False)
    mean_distances = np.average(distances, axis=0, weights=data.given_weights)
    linear = np.r_[_mean_weight(data) * data.mean_of(None), ball.radius * largest, mean_distances]
    if tail is None:
        return Reformulation(linear, None, None, lifted)
    # What each scenario adds to the objective by joining the tail.
    gains = np.hstack([tail.excess_weight * points, np.zeros((len(points), 1)), -distances, distances])
    top = _cvar_term(data, gains, tail.level, 1.0)
    return Reformulation(np.r_[linear, np.zeros(len(reachable))], top, None, lifted)
