"""The tilted estimator at order 2, without a support, a tail or smoothing: it starts each call from the last.

This file decides what is kept between calls, and how thoroughly each call looks for other modes. `alternation` has the
iteration. Where that does not converge, or the loss levels off (see `saturation`), the safeguarded ascent of
`TiltedOracle` takes over.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.protocols import is_thread_safe
from pyfw_wdro.oracles.base import GROWING
from pyfw_wdro.oracles.wasserstein.alternation import Alternation
from pyfw_wdro.oracles.wasserstein.growth_check import GrowthCheck
from pyfw_wdro.oracles.wasserstein.maximisers import Maximisers, Models
from pyfw_wdro.oracles.wasserstein.multiplier import Mixture, Response
from pyfw_wdro.oracles.wasserstein.pilot import PilotSplit
from pyfw_wdro.oracles.wasserstein.sampled import Respond, is_same_point
from pyfw_wdro.oracles.wasserstein.segments import Share, pool_segments, read_segments
from pyfw_wdro.oracles.wasserstein.tilted import CHECKED, TiltedOracle
from pyfw_wdro.scenarios.base import RowIndices, Scenarios
from pyfw_wdro.scenarios.kept import Kept
from pyfw_wdro.threads import without_native_threads

# A part keeps its maximisers between calls if they are at most this many numbers (128 MiB). A larger one is solved
# afresh at each multiplier, in `segments`.
_MOST_KEPT = 2**24
_NUMBERS_BESIDE_SLOPE = 20  # that a scenario needs, for its model and for temporary arrays
_PILOT_TOLERANCE, _FINAL_PILOT_TOLERANCE = 1e-4, 1e-7
# A quick search tries only the two most different slopes. A full one follows after this many calls, or once the
# gradients at the scenarios have changed by this share.
_QUICK_STARTS, _QUICK_CALLS, _QUICK_CHANGE = 2, 25, 0.3
_LONGEST_PAUSE = 32  # calls for which the iteration is not tried, after it has failed again and again


class WarmOracle(TiltedOracle):
    default_batch = GROWING

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._kept: Kept[Maximisers] = Kept()
        self._searched: Array | None = None  # the gradients at a few scenarios, at the latest full search
        self._quick_calls, self._several_modes = 0, False
        self._failures = self._pause = 0
        self._correction = 1.0  # the latest best multiplier, over that of an affine loss with the same slopes
        self._split = PilotSplit(self.dual.budget)

    def value(self, z: Array) -> float:
        """Always from a full search that starts at the scenarios, so that it does not depend on earlier calls."""
        for point, response in self._latest:
            if is_same_point(z, point) and response.is_final:
                return super().value(z)
        self._searched = None
        return self._remember(z, self._search_all(z, _FINAL_PILOT_TOLERANCE)).gain

    def _search(self, z: Array, rows: RowIndices) -> Response:
        return self._search_all(z, _PILOT_TOLERANCE) if rows is None else super()._search(z, rows)

    def _search_all(self, z: Array, pilot_tolerance: float) -> Response:
        with without_native_threads() if is_thread_safe(self.loss) else nullcontext():
            return self._search_or_fall_back(z, pilot_tolerance)

    def _search_or_fall_back(self, z: Array, pilot_tolerance: float) -> Response:
        growth = self._growth(z, None)
        affine = self._affine_multiplier(growth)
        search = partial(self._iterate_jointly, z, self._correction * affine, growth)
        is_split = self.data.counts.max() * (self.metric.rank + _NUMBERS_BESIDE_SLOPE) > _MOST_KEPT
        if is_split:
            search = partial(self._split_budget, z, self._correction * affine, growth, pilot_tolerance)
        if self._pause:
            self._pause -= 1
        elif response := self._quick_or_full(growth, search):
            self._failures = 0
            self._correction = response.u / affine if growth.slope_norm else 1.0
            is_rough = self._quick_calls > 0 or (is_split and pilot_tolerance > _FINAL_PILOT_TOLERANCE)
            return replace(response, is_final=not is_rough)
        else:
            self._pause = min(2**self._failures - 1, _LONGEST_PAUSE)
            self._failures += 1
        respond = self._responder(z, None, False)[0] if is_split else self._cold_responder(z, None, growth)
        return self._search_with(respond, affine)

    def _responder(self, z: Array, rows: RowIndices, once: bool) -> tuple[Respond, float]:
        growth = self._growth(z, None)

        def respond(u: float) -> Response:
            if not once:  # a search for the multiplier must meet the same modes at each trial value
                self._searched = None
            response = self._quick_or_full(
                growth, lambda slopes, _: self._in_segments(z, rows, growth, slopes, u, None)[1]
            )
            assert response
            return response

        return respond, self._affine_multiplier(growth)

    def _split_budget(
        self, z: Array, guess: float, growth: GrowthCheck, tolerance: float, start_slopes: Array, full: bool
    ) -> Response | None:
        return self._split.best(partial(self._in_segments, z, None, growth, start_slopes), guess, tolerance)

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

    def _iterate_jointly(
        self, z: Array, u: float, growth: GrowthCheck, start_slopes: Array, full: bool
    ) -> Response | None:
        """A `full` search starts at the scenarios, and any other at the latest maximisers."""
        data, z, restart = self.data, z.copy(), full

        def advance(u: float) -> list[Models]:
            nonlocal restart
            models, restart = data.each(self._advance, z, u, restart), False
            return models

        def finish(mixture: Mixture, slopes: Array | None) -> list[Response | None]:
            return data.each(self._finish, z, mixture, slopes, self._several_modes)

        sweeps = Alternation(advance, finish, data.part_weights, self.ball.radius, start_slopes)
        response = sweeps.at_best_multiplier(u, self._several_modes)
        return None if response is None or growth.saturation.matters_at(response.u) else response

    def _advance(self, part: Scenarios, z: Array, u: float, restart: bool) -> Models:
        # A part that has moved to another worker starts again, as a first call does.
        if restart or self._kept.value is None:
            self._kept.value = None  # frees the old arrays before the new ones are made
            self._kept.value = Maximisers(part.count, self.metric.rank)
        return self._kept.value.advance(part, self._inner(z), u)

    def _finish(self, part: Scenarios, z: Array, *arguments: Any) -> Response | None:
        kept = self._kept.value
        if kept is None or kept.z is None or not np.array_equal(kept.z, z):
            return None
        return kept.finish(part, self._inner(z), *arguments)

    def _in_segments(
        self,
        z: Array,
        rows: RowIndices,
        growth: GrowthCheck,
        start_slopes: Array,
        u: float,
        pilot: bool | None,
    ) -> Share:
        """The probability and the response of the pilot's segments, of the others, or for None of all."""
        warm_slopes = None if growth.saturation.matters_at(u) else start_slopes
        by_part = self.data.each(
            self._segments_of_part, z, rows, u, pilot, warm_slopes, growth.start_slopes_at(u)
        )
        return pool_segments(by_part, self.data.part_weights)

    def _segments_of_part(
        self,
        part: Scenarios,
        z: Array,
        rows: RowIndices,
        u: float,
        pilot: bool | None,
        warm_slopes: Array | None,
        cold_slopes: Array,
    ) -> list[Share]:
        """Without `warm_slopes`, every segment takes the safeguarded ascent."""

        def respond(segment: Scenarios) -> Response:
            response = None if warm_slopes is None else self._at_multiplier(segment, z, u, warm_slopes)
            return response or self._respond(segment, z, None, u, cold_slopes, 0)

        return read_segments(part.batch(rows), self.metric.rank + _NUMBERS_BESIDE_SLOPE, pilot, respond)

    def _at_multiplier(self, part: Scenarios, z: Array, u: float, start_slopes: Array) -> Response | None:
        maximisers, inner = Maximisers(part.count, self.metric.rank), self._inner(z)
        sweeps = Alternation(
            lambda u: [maximisers.advance(part, inner, u)],
            lambda mixture, slopes: [maximisers.finish(part, inner, mixture, slopes, self._several_modes)],
            np.ones(1),
            self.ball.radius,
            start_slopes,
        )
        return sweeps.at_multiplier(u)
