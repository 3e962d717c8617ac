"""The worst case of an affine loss, written down as a function of the decision. Without a ball, it is the mean."""

import numpy as np

from pyfw_wdro.ambiguity.benders import by_feature
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.losses.affine import HasFeatureCuts, LinearCosts, PairCosts
from pyfw_wdro.reformulation import CVaRTerm, MeanRisk, NormTerm, Reformulation
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.protocols import is_nonnegative
from pyfw_wdro.transport.ball import TransportBall

_DUAL = {1: np.inf, 2: 2, np.inf: 1}


def affine_reformulation(
    data: Scenarios, feasible: FeasibleSet, ball: TransportBall | None
) -> Reformulation | None:
    """For a loss whose features are the decision itself, or convex and piecewise linear in it."""
    loss, bounded = data.loss, ball is not None and ball.support is not None
    # A tail or a support puts single scenarios into the linear program, and shards keep theirs.
    if not data.local and (loss.tail or bounded):
        return None
    if ball and bounded:
        polyhedral = isinstance(loss, LinearCosts) and ball.order == ball.norm == 1
        return _with_support(data, feasible, ball) if polyhedral else None
    if isinstance(loss, LinearCosts):
        return _over_features(data, ball)
    if isinstance(loss, HasFeatureCuts):
        return by_feature(loss, feasible.dimension, _over_features(data, ball))
    return None


def mean_risk_of(data: Scenarios, ball: TransportBall | None) -> MeanRisk | None:
    """For linear or pair costs whose robust term is a 2-norm, or absent. A support is ignored."""
    loss = data.loss
    if not isinstance(loss, LinearCosts | PairCosts) or loss.tail or (ball and ball.norm != 2):
        return None
    mean, pairwise = data.mean_of(None), isinstance(loss, PairCosts)
    if ball is None:
        return MeanRisk(mean, np.zeros(loss.width), np.zeros((loss.width, 0)), 0.0, pairwise)
    return MeanRisk(mean, ball.metric.diagonal, ball.metric.factor, ball.radius, pairwise)


def _over_features(data: Scenarios, ball: TransportBall | None) -> Reformulation:
    loss = data.loss
    top = norm = None
    if loss.tail:
        top = CVaRTerm(data.all_points, (1 - loss.tail.level) * data.count, loss.tail.boost / data.count)
    if ball:
        weight, metric = ball.radius * ball.leverage(loss.tail), ball.metric
        norm = NormTerm(weight, _DUAL[ball.norm], metric.diagonal, metric.factor)
    return Reformulation(data.mean_of(None), top, norm)


def _with_support(data: Scenarios, feasible: FeasibleSet, ball: TransportBall) -> Reformulation:
    """At order and norm 1, a coordinate goes all the way to its wall once its slope is above the price `λ`.

    The helpers are `λ` and those surpluses, `max(0, ±factor·z − λ/scale)`, in the body and in the tail.
    """
    assert ball.support
    points, tail, scales = data.all_points, data.loss.tail, ball.scales
    size, largest, moving = len(scales), scales.max(), np.flatnonzero(scales)
    walls = [(1, ball.support[1]), (-1, ball.support[0])][: 1 if is_nonnegative(feasible) else 2]
    count, each = len(moving), np.arange(len(moving))
    rooms = np.hstack([np.abs(wall - points)[:, moving] for _, wall in walls])
    reachable = np.isfinite(rooms[0])
    rooms[:, ~reachable] = 0
    lifted = Formulation(np.zeros(size + 1), np.full(size + 1, np.inf), np.zeros(size + 1, bool))
    for factor in (1, 1 + tail.boost) if tail else (1,):
        for side, (sign, _) in enumerate(walls):
            surplus = len(lifted.lower) + side * count + each
            terms = [
                (each, moving, sign * factor),
                (each, size, -largest / scales[moving]),
                (each, surplus, -1),
            ]
            lifted = lifted.having([Rows.sparse(count, terms, -np.inf, 0)])
        lifted = lifted.widened(np.zeros(len(reachable)), np.where(reachable, np.inf, 0), integer=False)
    linear = np.r_[points.mean(axis=0), ball.radius * largest, rooms.mean(axis=0)]
    if tail is None:
        return Reformulation(linear, None, None, lifted)
    gains = np.hstack([tail.boost * points, np.zeros((len(points), 1)), -rooms, rooms])  # of joining the tail
    top = CVaRTerm(gains, (1 - tail.level) * len(points), 1 / len(points))
    return Reformulation(np.r_[linear, np.zeros(len(reachable))], top, None, lifted)
