"""The weights that each setting gives, today and at any earlier origin."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.result import WeightSetting
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.sampled_columns import indicators
from pyfw_wdro.weights.features import Feature, encoded
from pyfw_wdro.weights.rules import METHODS
from pyfw_wdro.weights.similarity import SMALLEST_LEAF, Forest, Neighbours
from pyfw_wdro.weights.weighting import WeightRules, recency

_FEWEST_EFFECTIVE = 5.5  # rows; a metric takes five
_SHORTEST_HALF_LIFE = 2  # rows, which count as nearly six
_MOST_VALUES = 7  # that are tried for one parameter
_REFITS = 3  # over the later half of the rows


class FittedWeights:
    """`data` holds the scenarios, oldest first, and `weighting` their features in the same order.

    The weights at an origin depend on no scenario from that row on.
    """

    def __init__(self, weighting: WeightRules, data: Scenarios, fewest: float = 0) -> None:
        """The weights always count as `fewest` rows or more, where there are so many."""
        self.weighting, self.data = weighting, data
        tail = data.loss.tail
        # A tail needs about a row of its own.
        self._fewest = max(_FEWEST_EFFECTIVE, 1 / (1 - tail.level) if tail else 0, fewest)
        self._fits: dict[tuple[str, int], Forest | Neighbours] = {}
        self._points: dict[int, Array] = {}

    @cached_property
    def settings(self) -> list[WeightSetting]:
        """Those that the rules allow. The first is the one nearest to equal weights."""
        stated, count = self.weighting, self.data.count
        half_lives: Sequence[float | None] = [None, *_geometric(_SHORTEST_HALF_LIFE, count / 2)]
        if not isinstance(stated.half_life, str):
            half_lives = [stated.half_life]
        similarities: list[tuple[str | None, int | None]] = [(None, None)]
        if stated.features:
            methods = METHODS if stated.method == "auto" else [stated.method]
            if isinstance(stated.bandwidth, str):
                similarities += product(methods, _geometric(SMALLEST_LEAF, count / 3))
            else:
                similarities = [(method, stated.bandwidth) for method in methods]
        return [
            WeightSetting(half_life, *similarity)
            for half_life, similarity in product(half_lives, similarities)
        ]

    def today(self, setting: WeightSetting, today: Sequence[Feature]) -> Array:
        """The probabilities (N,) for a decision after the last row."""
        count = self.data.count
        point = encoded(today, self._known(count))[0] if setting.method else None
        return self._weights([setting], count, count, point)[0]

    def prepare(self, setting: WeightSetting) -> WeightSetting:
        """Fit what `today` needs under `setting`, and return that."""
        if setting.method:
            self._fit(setting.method, self.data.count)
        return setting

    def at(self, origin: int, settings: Sequence[WeightSetting]) -> Array:
        """The probabilities (settings, origin) of the rows before `origin`, for a decision at that row."""
        count = self.data.count
        refits = np.linspace(count // 2, count, _REFITS, endpoint=False).astype(int)
        known = int(refits[refits <= origin].max(initial=min(origin, refits[0])))
        point = self._encoded(known)[origin] if self.weighting.features else None
        return self._weights(settings, origin, known, point)

    def _weights(
        self, settings: Sequence[WeightSetting], count: int, known: int, today: Array | None
    ) -> Array:
        """Similarity is learnt from the first `known` rows, and weighs the first `count`."""
        similarity: dict[tuple[str | None, int | None], Array] = {(None, None): np.ones(count)}
        for method in METHODS:
            bandwidths = sorted({each.bandwidth or 0 for each in settings if each.method == method})
            if bandwidths:
                assert today is not None
                found = self._fit(method, known).similarity(today, count, bandwidths)
                similarity |= {(method, size): each for size, each in zip(bandwidths, found, strict=True)}
        ages = np.arange(count)[::-1]
        fading = {each: recency(ages, each) for each in {setting.half_life for setting in settings}}
        given = self.data.weights[:count]
        rows = []
        for setting in settings:
            broad = given * fading[setting.half_life]
            weights = broad * similarity[setting.method, setting.bandwidth]
            if self.weighting.stated is None:
                weights = _diluted(_diluted(weights, broad, self._fewest), given, self._fewest)
            rows.append(weights / weights.sum())
        return np.array(rows)

    def _fit(self, method: str, known: int) -> Forest | Neighbours:
        if (method, known) not in self._fits:
            points = self._encoded(known)
            if method == "neighbours":
                self._fits[method, known] = Neighbours(points)
            else:
                smallest = min(SMALLEST_LEAF, *(each.bandwidth or SMALLEST_LEAF for each in self.settings))
                self._fits[method, known] = Forest(points, indicators(self.data.on(slice(known))), smallest)
        return self._fits[method, known]

    def _known(self, count: int) -> list[Feature]:
        return [each.on(slice(count)) for each in self.weighting.features]

    def _encoded(self, known: int) -> Array:
        if known not in self._points:
            self._points[known] = encoded(self.weighting.features, self._known(known))
        return self._points[known]


def _geometric(least: int, most: float) -> list[int]:
    """Whole numbers from `most` down to `least`, each about half of the one before or less."""
    if most < least:
        return []
    steps = min(_MOST_VALUES, 1 + math.ceil(math.log2(most / least)))
    return sorted({round(each) for each in np.geomspace(least, most, steps).tolist()}, reverse=True)


def _diluted(weights: Array, broad: Array, fewest: float) -> Array:
    """`weights` with just enough of the `broad` ones mixed in to count as `fewest` rows, or else those alone."""
    broad = broad / broad.sum()
    if not weights.any():
        return broad
    weights = weights / weights.sum()
    excess = weights @ weights - 1 / fewest
    if excess <= 0:
        return weights
    if broad @ broad >= 1 / fewest:
        return broad
    # The least share s at which ‖weights + s·step‖² is 1/fewest.
    step = broad - weights
    slope = weights @ step
    return weights + excess / (math.sqrt(max(0.0, slope**2 - excess * (step @ step))) - slope) * step
