"""The inner problem `max f(z, ξ + δ) − u·cost(δ)` of each scenario, where `f` is convex and piecewise linear in `ξ`."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.two_stage import FlatRecourse, check_feasible
from pyfw_wdro.oracles.wasserstein.recourse.recession import Recession
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.ball import TransportBall


class Moves(NamedTuple):
    """The best known move of each of N scenarios."""

    values: Array  # (N,): the loss after it, or a lower bound on that
    costs: Array  # (N,)
    shifts: Array  # (N, D)

    def heights(self, u: float) -> Array:
        return self.values - u * self.costs


class Pieces(NamedTuple):
    """Affine functions of the scenario that are nowhere above the loss. Each comes from a vertex of the dual."""

    slopes: Array  # (K, D)
    intercepts: Array  # (K,)


class InnerProblems(ABC):
    """For the scenarios of one part, at one decision. `earlier` is the same for another decision, if there was one."""

    def __init__(
        self,
        part: Scenarios,
        ball: TransportBall,
        z: Array,
        recession: Recession,
        earlier: "InnerProblems | None",
    ) -> None:
        assert isinstance(part.loss, FlatRecourse)
        self.loss, self.ball, self.z, self.recession = part.loss, ball, z.copy(), recession
        self.points, self.weights = part.all_points, part.weights

    @abstractmethod
    def best(self, u: float) -> Moves:
        """On the pieces that are known. It solves no linear program."""

    @abstractmethod
    def escape(self) -> tuple[float, Array]:
        """As `steepest_escape` on those pieces, with a move of shape (D,)."""

    def improve(self, u: float) -> float:
        """Look for missing pieces. Returns how much those that it found raise the mean of the inner problems."""
        return 0.0

    def widen(self) -> None:  # noqa: B027 (there may be nothing to add)
        """Add the pieces that are too slow to find at every decision."""

    def prove(self, u: float, effort: float) -> float | None:
        """As `improve`, with the best pieces that exist. None if that takes more than `effort` times the default."""
        return None

    def pieces_at(self, points: Array) -> Pieces:
        """Those that touch the loss at `points`, once rounding errors have been kept within the support."""
        points = points.clip(*self.ball.support) if self.ball.support else points
        found = self.loss.reactions(self.z, points)
        check_feasible(found.values, points)
        return Pieces(found.grad_xi, found.values - np.vecdot(found.grad_xi, points))
