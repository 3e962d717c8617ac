"""The maximisers and the multiplier converge together: each sweep refits the models, which give the multiplier."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.oracles.wasserstein.maximisers import Models
from pyfw_wdro.oracles.wasserstein.multiplier import Mixture, Response, best_response, pooled

_MOST_SWEEPS = 40  # in one stage; the later ones read only the few scenarios that have not settled
_MOST_SEARCHES = 6  # for second modes
_SAME_MULTIPLIER = 0.05  # that search is repeated if the multiplier has since changed by a larger share
# The iteration has diverged if the moves reach this many radii, or the multiplier falls this much.
_FARTHEST = 1e6


class _NotConvergedError(Exception):
    pass


@dataclass(frozen=True)
class Alternation:
    """Its answers are None where the iteration fails, as it may on a concave kink."""

    advance: Callable[[float], list[Models]]  # `Maximisers.advance` on each part
    finish: Callable[[Mixture, Array | None], list[Response | None]]  # `Maximisers.finish` on each part
    weights: Array  # the probability of each part
    radius: float
    start_slopes: Array  # (P, rank)

    def at_multiplier(self, u: float) -> Response | None:
        with suppress(_NotConvergedError):
            models = self._settled(u, self._response)[0]
            response = self._finished(self._response(models, u), self.start_slopes)
            if response is None:
                models = self._settled(u, self._response)[0]
                response = self._finished(self._response(models, u), None)
            nearby = self._response(models, u * (1 + 1e-4))
            return response and replace(response, cost_slope=(nearby.cost - response.cost) / (nearby.u - u))
        return None

    def at_best_multiplier(self, u: float, several_modes: bool) -> Response | None:
        """`u` is a guess. A loss that had `several_modes` keeps it until those are found, since they move it far."""
        with suppress(_NotConvergedError, UnboundedError):
            if not several_modes:
                modelled = self._settled(u, self._best_response)[1]
                if response := self._finished(modelled, self.start_slopes):
                    return response
                u = modelled.u
            for search in range(_MOST_SEARCHES):
                if search or several_modes:
                    self.finish(self._settled(u, self._response)[1].mixture, self.start_slopes)
                # The first models of new modes are crude, so the multiplier waits until they have settled.
                models = self._settled(u, self._response)[0]
                modelled = self._settled(u, self._best_response, models)[1]
                if _is_near(modelled.u, u):
                    return self._finished(modelled, None)
                u = modelled.u
        return None

    def _settled(
        self,
        u: float,
        choose: Callable[[list[Models], float], Response],
        searched: list[Models] | None = None,
    ) -> tuple[list[Models], Response]:
        """Sweep, and `choose` the next multiplier, until no maximiser moves.

        `searched` are the models after a search for second modes at `u`. The sweeps then end as soon as the multiplier
        is no longer near that, since elsewhere a second mode may vanish, and would not come back.
        """
        start, models = u, searched or self.advance(u)
        for _ in range(_MOST_SWEEPS):
            modelled = choose(models, u)
            if not modelled.cost < (_FARTHEST * self.radius) ** 2 or modelled.u < u / _FARTHEST:
                break
            u = modelled.u
            if (searched and not _is_near(u, start)) or all(
                each.are_settled(u, self.radius) for each in models
            ):
                return models, modelled
            models = self.advance(u)
        raise _NotConvergedError

    def _finished(self, modelled: Response, start_slopes: Array | None) -> Response | None:
        answers = [each for each in self.finish(modelled.mixture, start_slopes) if each]
        if len(answers) < len(self.weights):
            return None
        response = pooled(answers, self.weights)
        # A part that has changed workers may hold other models than those that the multiplier came from.
        if not math.isclose(response.cost, modelled.cost, rel_tol=1e-11):
            raise _NotConvergedError
        return replace(response, u=modelled.u, sides=modelled.sides)

    def _response(self, models: list[Models], u: float) -> Response:
        """That of the models alone. Its gain lacks a constant, and it has no gradient."""
        gain, cost = (self.weights @ [each.expected(u) for each in models]).tolist()
        return Response(u, gain, cost, np.zeros(0), np.nan)

    def _best_response(self, models: list[Models], guess: float) -> Response:
        return best_response(partial(self._response, models), self.radius**2, 0.0, guess)


def _is_near(u: float, searched: float) -> bool:
    return abs(u - searched) <= _SAME_MULTIPLIER * searched
