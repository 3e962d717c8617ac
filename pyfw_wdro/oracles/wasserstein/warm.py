"""The tilted estimator at order 2, without a support, a tail or smoothing: it starts each call from the last.

The maximisers and the multiplier converge together. Each sweep takes one gradient for each scenario, and the
multiplier then comes from the scenarios' quadratic models. Where that does not converge, `TiltedOracle` takes over.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.errors import NonFiniteError, UnboundedError
from pyfw_wdro.oracles.base import GROWING
from pyfw_wdro.oracles.wasserstein.growth_check import GrowthCheck
from pyfw_wdro.oracles.wasserstein.maximisers import Maximisers, Models
from pyfw_wdro.oracles.wasserstein.multiplier import Response, best_response, pooled
from pyfw_wdro.oracles.wasserstein.sampled import Respond
from pyfw_wdro.oracles.wasserstein.tilted import CHECKED, TiltedOracle
from pyfw_wdro.scenarios.base import RowIndices, Scenarios

# A part keeps its maximisers between calls if they are at most this many numbers (128 MiB). A larger one is solved
# afresh at each multiplier, in segments of `_SEGMENT` numbers.
_MOST_KEPT, _SEGMENT = 2**24, 2**20
_NUMBERS_BESIDE_SLOPE = 20  # that a scenario needs, for its model and for temporary arrays
_SEGMENTED_TOLERANCE = 1e-8  # on the multiplier's duality gap; each further digit takes another pass
_MOST_SWEEPS = 40
_LONGEST_MOVE = 1e6  # in radii, as a root mean square
_SAME_MULTIPLIER = 0.05  # the search for second modes is repeated if the multiplier then changes by more
# A quick search tries only the two most different slopes. A full one follows after this many calls, or once the
# gradients at the scenarios have changed by this share.
_QUICK_STARTS, _QUICK_CALLS, _QUICK_CHANGE = 2, 25, 0.3
_LONGEST_PAUSE = 32  # calls for which the iteration is not tried, after it has failed again and again


class WarmOracle(TiltedOracle):
    default_batch = GROWING

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # By the number of each part. On a worker, every call's shallow copy of the oracle shares this dictionary.
        self._kept: dict[int, Maximisers] = {}
        self._searched: Array | None = None  # the gradients at a few scenarios, at the latest full search
        self._quick_calls, self._several_modes = 0, False
        self._failures = self._pause = 0

    def value(self, z: Array) -> float:
        """Always from a full search that starts at the scenarios, so that it does not depend on earlier calls."""
        if self._quick_calls:
            self._searched, self._latest = None, []
        return super().value(z)

    def _search(self, z: Array, rows: RowIndices) -> Response:
        numbers = self.data.counts.max() * (self.metric.rank + _NUMBERS_BESIDE_SLOPE)
        if rows is not None or numbers > _MOST_KEPT:
            return self._search_with(*self._responder(z, rows, False), _SEGMENTED_TOLERANCE)
        growth = self._growth(z, None)
        if self._pause:
            self._pause -= 1
        elif response := self._quick_or_full(growth, partial(self._iterate_jointly, z, self._guess(growth))):
            self._failures = 0
            self._note_multiplier(response.u, self._affine_multiplier(growth))
            return response
        else:
            self._pause = min(2**self._failures - 1, _LONGEST_PAUSE)
            self._failures += 1
        self._searched, self._quick_calls, self._several_modes = None, 0, True
        return self._search_with(self._cold_responder(z, None, growth), self._affine_multiplier(growth))

    def _responder(self, z: Array, rows: RowIndices, once: bool) -> tuple[Respond, float]:
        growth = self._growth(z, None)

        def respond_from(u: float, start_slopes: Array, full: bool) -> Response:
            answers = self.data.each(self._respond_in_segments, z, rows, u, start_slopes, growth.start_slopes)
            return pooled(answers, self.data.part_weights)

        def respond(u: float) -> Response:
            # The search for the multiplier needs the same modes each time, and may be for the final value.
            if not once:
                self._searched = None
            response = self._quick_or_full(growth, partial(respond_from, u))
            assert response
            return response

        return respond, self._affine_multiplier(growth)

    def _quick_or_full(
        self, growth: GrowthCheck, search: Callable[[Array, bool], Response | None]
    ) -> Response | None:
        """`search(start slopes, full)`. A quick one is enough while no scenario shows a second mode."""
        if self._may_be_quick(growth):
            response = search(growth.start_slopes[:_QUICK_STARTS], False)
            if response and not response.several_modes:
                self._quick_calls += 1
                return response
        response = search(growth.start_slopes, True)
        self._searched, self._quick_calls = growth.slopes, 0
        self._several_modes = response is None or response.several_modes
        return response

    def _may_be_quick(self, growth: GrowthCheck) -> bool:
        if self._searched is None or self._several_modes or self._quick_calls >= _QUICK_CALLS:
            return False
        change = np.linalg.norm(growth.slopes - self._searched)
        return self.data.count > CHECKED and bool(change < _QUICK_CHANGE * np.linalg.norm(self._searched))

    def _guess(self, growth: GrowthCheck) -> float:
        return self._correction * self._affine_multiplier(growth)

    def _iterate_jointly(self, z: Array, u: float, start_slopes: Array, full: bool) -> Response | None:
        data, z, restart = self.data, z.copy(), full

        def advance(u: float) -> list[Models]:
            nonlocal restart
            models, restart = data.each(self._advance, z, u, restart), False
            return models

        def best_multiplier(models: list[Models], u: float) -> Response:
            return best_response(partial(_modelled, models, data.part_weights), self.dual.budget, 0.0, u)

        def finish(modelled: Response, slopes: Array | None) -> Response | None:
            answers = [
                each
                for each in data.each(self._finish, z, modelled.mixture, slopes, self._several_modes)
                if each
            ]
            if len(answers) < len(data.counts):
                return None
            return replace(pooled(answers, data.part_weights), u=modelled.u, sides=modelled.sides)

        # Without its second modes, a loss that has them would lead the multiplier astray.
        at_first = partial(_held, data.part_weights) if self._several_modes else best_multiplier
        return self._iterate(advance, at_first, best_multiplier, finish, u, start_slopes)

    def _advance(self, part: Scenarios, z: Array, u: float, restart: bool) -> Models:
        # A part that has moved to another worker starts again, as a first call does.
        if restart or part.number not in self._kept:
            self._kept.pop(part.number, None)
            self._kept[part.number] = Maximisers(part.count, self.metric.rank)
        return self._kept[part.number].advance(part, self._inner(z), u)

    def _finish(self, part: Scenarios, z: Array, *arguments: Any) -> Response | None:
        kept = self._kept.get(part.number)
        if kept is None or kept.z is None or not np.array_equal(kept.z, z):
            return None
        return kept.finish(part, self._inner(z), *arguments)

    def _respond_in_segments(
        self, part: Scenarios, z: Array, rows: RowIndices, u: float, start_slopes: Array, all_slopes: Array
    ) -> Response:
        batch = part.batch(rows)
        pieces = list(blocks(batch.count, self.metric.rank + _NUMBERS_BESIDE_SLOPE, _SEGMENT))
        responses = [
            self._at_multiplier(segment, z, u, start_slopes)
            or self._respond(segment, z, None, u, all_slopes, 0)
            for segment in map(batch.on, pieces)
        ]
        return pooled(responses, np.array([batch.probability(piece) for piece in pieces]))

    def _at_multiplier(self, part: Scenarios, z: Array, u: float, start_slopes: Array) -> Response | None:
        maximisers, inner = Maximisers(part.count, self.metric.rank), self._inner(z)
        held = partial(_held, np.ones(1))

        def advance(u: float) -> list[Models]:
            return [maximisers.advance(part, inner, u)]

        def finish(modelled: Response, slopes: Array | None) -> Response | None:
            response = maximisers.finish(part, inner, modelled.mixture, slopes, self._several_modes)
            return response and replace(response, cost_slope=modelled.cost_slope)

        return self._iterate(advance, held, held, finish, u, start_slopes)

    def _iterate(
        self,
        advance: Callable[[float], list[Models]],
        choose_at_first: Callable[[list[Models], float], Response],
        choose: Callable[[list[Models], float], Response],
        finish: Callable[[Response, Array | None], Response | None],
        u: float,
        start_slopes: Array,
    ) -> Response | None:
        """Sweep and choose the multiplier in turn, until the maximisers settle. None if they do not.

        `choose_at_first` stands in for `choose` until the first search for second modes.
        """
        radius, searched_at = self.ball.radius, math.nan
        # A step may overshoot to where the loss overflows. The safeguarded search will raise what is a real fault.
        with suppress(NonFiniteError, UnboundedError):
            for _ in range(_MOST_SWEEPS):
                models, is_first = advance(u), math.isnan(searched_at)
                modelled = (choose_at_first if is_first else choose)(models, u)
                if not modelled.cost < (_LONGEST_MOVE * radius) ** 2 or modelled.u < u / _LONGEST_MOVE:
                    return None
                u = modelled.u
                if not all(each.are_settled(u, radius) for each in models):
                    continue
                if abs(u - searched_at) <= _SAME_MULTIPLIER * u:
                    response = finish(modelled, None)
                else:
                    response, searched_at = finish(modelled, start_slopes), u
                if response and (choose is choose_at_first or not is_first):
                    return response
        return None


def _modelled(models: list[Models], weights: Array, u: float) -> Response:
    """The response of the parts' models. Its gain lacks a constant, and it has no gradient."""
    gain, cost = (weights @ [each.expected(u) for each in models]).tolist()
    return Response(u, gain, cost, np.zeros(0), math.nan)


def _held(weights: Array, models: list[Models], u: float) -> Response:
    """`_modelled` at the same multiplier, with the derivative of its cost."""
    here, nearby = (_modelled(models, weights, each) for each in (u, u * (1 + 1e-4)))
    return replace(here, cost_slope=(nearby.cost - here.cost) / (nearby.u - here.u))
