"""A problem's objective in the forms that the methods and the integer searches can exploit."""

import numpy as np

from pyfw_wdro.algorithms.heuristics.tabu import MeanRisk
from pyfw_wdro.ambiguity.wasserstein.fitting import without_slack_support
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.losses.base import AffineLoss, HasFeatureCuts
from pyfw_wdro.oracles.base import Oracle
from pyfw_wdro.pipeline.parts import by_feature, by_scenario
from pyfw_wdro.problem import Problem
from pyfw_wdro.reformulation import CVaRTerm, NormTerm, Reformulation
from pyfw_wdro.transport.ball import TransportBall

_DUAL = {1: np.inf, 2: 2, np.inf: 1}


def structure_of(problem: Problem) -> Reformulation | None:
    """For a loss that is linear in both the decision and the scenario."""
    loss, geometry = problem.data.loss, problem.binding_geometry
    if not isinstance(loss, AffineLoss) or not loss.linear or not _at_hand(problem):
        return None
    if geometry and geometry.support:
        return _within_walls(problem, geometry) if geometry.order == geometry.norm == 1 else None
    return _over_features(problem)


def parts_of(problem: Problem, judge: Oracle) -> Reformulation | None:
    """For a loss with corners of its own in the decision."""
    loss, geometry = problem.data.loss, problem.binding_geometry
    planar = isinstance(loss, HasFeatureCuts) and not (geometry and geometry.support) and _at_hand(problem)
    if isinstance(loss, AffineLoss) and planar:
        return by_feature(loss, problem.domain.dimension, _over_features(problem))
    return by_scenario(problem, judge) if loss.costly and not (loss.tail or problem.weigher) else None


def _at_hand(problem: Problem) -> bool:
    """Whether the model can be written down. A tail or a support puts rows into it, which shards keep."""
    geometry = problem.binding_geometry
    if problem.weigher:  # its worst case has none of these forms
        return False
    return problem.data.local or not (problem.data.loss.tail or (geometry and geometry.support))


def _over_features(problem: Problem) -> Reformulation:
    loss, geometry, data = problem.data.loss, problem.binding_geometry, problem.data
    top = norm = None
    if loss.tail:
        top = CVaRTerm(data.all_points, (1 - loss.tail.level) * data.count, loss.tail.boost / data.count)
    if geometry:
        weight, metric = geometry.radius * geometry.leverage(loss.tail), geometry.metric
        norm = NormTerm(weight, _DUAL[geometry.norm], metric.diagonal, metric.factor)
    return Reformulation(data.mean_of(None), top, norm)


def _within_walls(problem: Problem, geometry: TransportBall) -> Reformulation:
    """At order and norm 1, a coordinate goes all the way to its wall once its slope is above the price `λ`.

    The helpers are `λ` and those surpluses, `max(0, ±factor·z − λ/scale)`, in the body and in the tail.
    """
    assert geometry.support
    points, tail, scales = problem.data.all_points, problem.data.loss.tail, geometry.scales
    size, largest, moving = len(scales), scales.max(), np.flatnonzero(scales)
    walls = [(1, geometry.support[1]), (-1, geometry.support[0])][: 1 if problem.nonnegative else 2]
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
    linear = np.r_[points.mean(axis=0), geometry.radius * largest, rooms.mean(axis=0)]
    if tail is None:
        return Reformulation(linear, None, None, lifted)
    gains = np.hstack([tail.boost * points, np.zeros((len(points), 1)), -rooms, rooms])  # of joining the tail
    top = CVaRTerm(gains, (1 - tail.level) * len(points), 1 / len(points))
    return Reformulation(np.r_[linear, np.zeros(len(reachable))], top, None, lifted)


def is_linear_program(problem: Problem) -> bool:
    """Whether the objective has corners and nothing but corners."""
    loss, geometry = problem.data.loss, problem.binding_geometry
    if not isinstance(loss, AffineLoss) or not loss.linear:
        return False
    if geometry is None:
        return loss.tail is not None and not problem.weigher
    return geometry.order == geometry.norm == 1 if geometry.support else geometry.norm != 2


def terms_of(problem: Problem) -> MeanRisk | None:
    """For an affine loss whose robust term is a 2-norm, or absent. Under a support they may lie above the objective."""
    loss, geometry = problem.data.loss, problem.binding_geometry
    if (
        not isinstance(loss, AffineLoss)
        or not (loss.linear or loss.pairwise)
        or loss.tail
        or problem.weigher
        or (geometry and geometry.norm != 2)
    ):
        return None
    # Pair costs have many local minima, so tabu search on a close upper bound beats descent on the objective.
    if geometry and geometry.support and not (loss.pairwise and _binds_by_correlation(problem, geometry)):
        return None
    mean = problem.data.mean_of(None)
    if geometry is None:
        return MeanRisk(mean, np.zeros(loss.width), np.zeros((loss.width, 0)), 0.0, loss.pairwise)
    return MeanRisk(mean, geometry.metric.diagonal, geometry.metric.factor, geometry.radius, loss.pairwise)


def _binds_by_correlation(problem: Problem, geometry: TransportBall) -> bool:
    """Whether a number can reach a bound only because others pull it there, so that the support changes little."""
    slack = without_slack_support(geometry.uncorrelated(), problem.data, lambda: problem.nonnegative)
    return slack.support is None
