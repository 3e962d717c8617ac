"""Objectives that are built from many convex parts. A cut for each part does the work of many cuts for their sum."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.losses.affine import HasFeatureCuts
from pyfw_wdro.losses.protocols import HasGradXi, program_cost
from pyfw_wdro.oracles.wasserstein.tilted import TiltedOracle
from pyfw_wdro.reformulation import BendersSubproblems, CVaRTerm, NormTerm, Reformulation
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.sets.base import FeasibleSet

_MOST_PARTS = 200
# This stands for an infinite multiplier, whose cuts keep the master bounded however steep the loss is.
_NO_MOVE = 1e100
_CALLS = 12  # of the loss, in the search for one move


def by_feature(loss: HasFeatureCuts, size: int, over_features: Reformulation) -> Reformulation:
    """For convex features: `over_features` rises with each, so a helper above a feature may stand for it."""
    unit = float(np.abs(loss.features(np.full(size, 0.5))).mean()) or 1.0

    def cuts(z: Array) -> tuple[Array, Array]:
        offsets, slopes = loss.cuts(z)
        return offsets / unit, slopes / unit

    top, norm = over_features.top, over_features.norm
    if top:
        top = CVaRTerm(np.pad(top.points * unit, ((0, 0), (size, 0))), top.mass, top.weight)
    if norm:
        padded = np.pad(norm.diagonal, (size, 0)), np.pad(norm.factor, ((size, 0), (0, 0)))
        norm = NormTerm(norm.weight * unit, norm.order, *padded)
    certain = (
        np.zeros(size) if loss.offset is None else loss.offset * (1 + loss.tail.weight if loss.tail else 1)
    )
    lifted = _helpers(size, np.zeros(loss.width))
    return Reformulation(
        np.r_[certain, over_features.linear * unit],
        top,
        norm,
        lifted,
        BendersSubproblems(cuts, np.zeros((1, 0)), size * loss.width / 30),
    )


def by_scenario(data: Scenarios, feasible: FeasibleSet, oracle: TiltedOracle | None) -> Reformulation | None:
    """The dual `uρ + mean_k max_δ f(z, ξ_k + δ) − u·c(δ)` is convex in `(z, u)`, and any move `δ` gives a cut."""
    if not program_cost(data.loss) or data.loss.tail:
        return None
    size, ball = feasible.dimension, oracle.ball if oracle else None
    firsts = np.unique(np.linspace(0, data.count, _MOST_PARTS, endpoint=False).astype(int))
    shares = np.diff(firsts, append=data.count) / data.count
    typical = feasible.nearest(np.ones(size))
    value, slopes = data.each(_first_scenario, typical)[0]
    unit = abs(value) or 1.0
    # The helper for u counts in the best u of a loss that is as steep everywhere as this one is here.
    price = 0.0
    if ball:
        slope = float(np.linalg.norm(ball.metric.whiten(slopes)))
        price = ball.price(slope or unit / ball.radius)

    def cuts(x: Array) -> tuple[Array, Array]:
        z = x[:size]
        if oracle and x[size] < _NO_MOVE:
            values, gradients, costs = oracle.moved(z, price * max(x[size], 1e-3))
            costs = -price * costs[:, None]
        else:
            outcomes = data.joined(_outcomes, z)
            values, gradients = outcomes[:, 0], outcomes[:, 1:]
            costs = np.zeros((data.count, len(x) - size))
        rows = np.column_stack([values - gradients @ z, gradients, costs])
        rows = np.add.reduceat(rows, firsts) / (unit * data.count * shares[:, None])
        return rows[:, 0], rows[:, 1:]

    free = np.full(len(firsts), -np.inf)
    if ball is None:
        parts = BendersSubproblems(cuts, np.zeros((1, 0)), data.count * program_cost(data.loss))
        return Reformulation(np.r_[np.zeros(size), unit * shares], None, None, _helpers(size, free), parts)
    parts = BendersSubproblems(
        cuts, np.array([[_NO_MOVE], [1.0]]), _CALLS * data.count * program_cost(data.loss)
    )
    linear = np.r_[np.zeros(size), price * ball.budget, unit * shares]
    return Reformulation(linear, None, None, _helpers(size, np.r_[0, free]), parts)


def _first_scenario(part: Scenarios, z: Array) -> tuple[float, Array]:
    assert isinstance(part.loss, HasGradXi)
    first = part.points(slice(1))
    return float(part.loss.values(z, first)[0]), part.loss.grad_xi(z, first)


def _outcomes(part: Scenarios, z: Array) -> Array:
    loss = part.loss
    return np.vstack(
        [np.column_stack([loss.values(z, rows), loss.grad_z(z, rows)]) for rows in part.chunks()]
    )


def _helpers(size: int, lower: Array) -> Formulation:
    lower = np.r_[np.zeros(size), lower]
    return Formulation(lower, np.full(len(lower), np.inf), np.zeros(len(lower), bool))
