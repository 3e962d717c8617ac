"""The best multiplier in little more than one pass, for scenarios that are too many to read at each trial value.

A pilot sample suggests the multiplier, and the other scenarios respond to that once. The pilot then spends exactly
what they leave of the budget. That is a distribution in the ball, and its value is short of the best only by the square
of the difference between the two multipliers.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from pyfw_wdro.oracles.wasserstein.multiplier import Response, best_response, pooled

_ATTEMPTS = 4
_FIRST_TOLERANCE, _LAST_TOLERANCE = 1e-7, 1e-9  # of the pilot's two searches


@dataclass
class PilotSplit:
    """Remembers the pilot's share of the budget, which changes little from one decision to the next."""

    budget: float
    ratio: float = 1.0  # of the pilot's mean cost to that of all the scenarios

    def best(
        self, respond: Callable[[float, bool], tuple[float, Response]], guess: float, tolerance: float
    ) -> Response | None:
        """`respond(u, pilot)` gives the probability and the response of the pilot, or of the other scenarios.

        `tolerance` is on the loss in value, relative to `uρ`. None means that the pilot is too unlike the others.
        """

        @cache
        def of_pilot(u: float) -> Response:
            return respond(u, True)[1]

        u = guess
        for _ in range(_ATTEMPTS):
            u = best_response(of_pilot, self.ratio * self.budget, 0.0, u, _FIRST_TOLERANCE).u
            mass, others = respond(u, False)
            if others.escaped or not of_pilot(u).cost:
                return None
            self.ratio = of_pilot(u).cost / (mass * others.cost + (1 - mass) * of_pilot(u).cost)
            left = self.budget - mass * others.cost
            if left <= 0:
                continue
            pilot = best_response(of_pilot, left / (1 - mass), 0.0, u, _LAST_TOLERANCE)
            # By weak duality, the best value is at most the dual function at `u`. Only the pilot falls short of that.
            shortfall = (1 - mass) * (of_pilot(u).value(pilot.cost, 0.0) - pilot.gain)
            if shortfall + u * (left - (1 - mass) * pilot.cost) <= tolerance * u * self.budget:
                return replace(pooled([others, pilot], np.array([mass, 1 - mass])), u=u)
        return None
