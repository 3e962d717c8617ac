"""How the recourse behaves far from the scenarios: how fast its cost rises, and whether it stays feasible."""

from itertools import product
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import NoRecourseError
from pyfw_wdro.losses.protocols import Increasing
from pyfw_wdro.losses.two_stage import FlatRecourse, check_feasible, shown
from pyfw_wdro.transport.ball import TransportBall

_MOST_TWO_SIDED = 10  # numbers whose every combination of bounds is checked for a feasible recourse


class Recession(NamedTuple):
    """The recession function of the loss along each axis. It is infinite where the recourse ends up infeasible."""

    rates: Array  # (2, D): downwards and upwards; 0 for a number that cannot move
    slopes: Array  # (K, D): the pieces that have the finite rates


def recession_of(loss: FlatRecourse, ball: TransportBall, z: Array, centre: Array) -> Recession:
    """Raises `NoRecourseError` if a scenario such as `centre` may go without end to where it has no recourse."""
    rates, metric = np.zeros((2, loss.width)), ball.metric
    if not metric.diagonal.any() and metric.rank < np.count_nonzero(ball.scales):  # no axis need be reachable
        directions = np.vstack([metric.factor.T, -metric.factor.T])[: 0 if ball.support else None]
        is_open = np.ones(len(directions), bool)
        found = loss.solver.solve(z, directions, scale=0.0)
    else:
        is_increasing = np.array([[isinstance(loss, Increasing)], [False]])
        side, number = np.nonzero((ball.scales > 0) & ~is_increasing)
        directions = np.zeros((len(side), loss.width))
        directions[np.arange(len(side)), number] = (2 * side - 1) * ball.scales[number]
        is_open = np.isinf(ball.support)[side, number] if ball.support else np.ones(len(side), bool)
        found = loss.solver.solve(z, directions, scale=0.0)
        rates[side, number] = found.values / ball.scales[number]
    if (endless := found.infeasible & is_open).any():
        raise _beyond_recourse(loss, z, centre, directions[endless.argmax()])
    return Recession(rates, found.grad_xi[~found.infeasible])


def check_corners(
    loss: FlatRecourse, ball: TransportBall, z: Array, centre: Array, recession: Recession
) -> None:
    """Raise `NoRecourseError` unless `z` has a recourse in the corners of the support that may lack one.

    The scenarios that have one form a convex set. If many numbers can be too high and too low, only some corners are
    tried.
    """
    too_low, too_high = np.isinf(recession.rates)
    if not ball.support or not (too_low | too_high).any():
        return
    both = np.flatnonzero(too_low & too_high)
    if len(both) <= _MOST_TWO_SIDED:
        sides = np.array(list(product((False, True), repeat=len(both))), bool)
    else:
        generator = np.random.default_rng(0)
        sides = (
            generator.random((2**_MOST_TWO_SIDED, len(both))) < np.linspace(0, 1, 2**_MOST_TWO_SIDED)[:, None]
        )
    lower, upper = ball.support
    corners = np.tile(np.where(too_high, upper, np.where(too_low, lower, centre)), (len(sides), 1))
    corners[:, both] = np.where(sides, upper[both], lower[both])
    found = loss.reactions(z, corners)
    worst = [np.where(found.infeasible, found.bounds, -np.inf).argmax()]
    check_feasible(found.values[worst], corners[worst])


def _beyond_recourse(loss: FlatRecourse, z: Array, centre: Array, direction: Array) -> NoRecourseError:
    points = centre + 2.0 ** np.arange(64)[:, None] * direction
    first = points[loss.solver.solve(z, points).infeasible.argmax()]
    which = " for some decisions" if loss.stage.slopes_depend_on_decision else ""
    return NoRecourseError(
        f"The Wasserstein ball reaches the scenario {shown(first)}, in which the recourse program has no solution"
        f"{which}. "
        "Keep the scenarios within Wasserstein(support=(lower, upper)), or give each shortfall a column with a price."
    )
