"""The line search of both engines."""

import math
from typing import NamedTuple

from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.arrays import Array

_TRIALS = 30


class Probe(NamedTuple):
    """The function at one step length along a line."""

    step: float
    point: Array
    value: float
    gradient: Array


class SecantSearch:
    """Secant steps on the slope inside a bracket. It learns the curvature, so its first guesses tend to pass.

    It accepts a step at which the slope has fallen to `flatness` times its size at the start.
    """

    def __init__(self, run: Run, flatness: float = 0.1) -> None:
        self._run, self._flatness, self._curvature = run, flatness, 0.0

    def __call__(self, start: Probe, direction: Array, limit: float, guess: float = 0.0) -> Probe:
        """A step in `[0, limit]` along `direction` at which the value is no higher and the slope is flat."""
        if self._run.outdated:
            self._run.outdated = False
            return Probe(0.0, start.point, *self._run.evaluate(start.point))
        first = float(start.gradient @ direction)
        best = Probe(0.0, *start[1:])
        if not (first < 0 < limit):
            return best
        length = float(direction @ direction)
        highest_value = start.value + 1e-10 * self._run.scale + 1e-14 * abs(start.value)
        step = min(limit, guess or (-first / (self._curvature * length) if self._curvature else limit))
        low, high, high_slope = first, math.inf, math.nan
        for _ in range(_TRIALS):
            point = start.point + step * direction
            probe = Probe(step, point, *self._run.evaluate(point))
            slope = float(probe.gradient @ direction)
            if not guess:
                self._curvature = max(slope - first, 0.0) / (step * length)
            if probe.value > highest_value:
                high, high_slope = step, slope
            elif abs(slope) <= -self._flatness * first or (slope < 0 and step == limit):
                return probe
            elif slope > 0:
                high, high_slope = step, slope
            else:
                best, low = probe, slope
            if high == math.inf:
                step = min(limit, step * (first / (first - slope) if slope > first else 16))
            else:
                share = low / (low - high_slope) if high_slope > 0 else 0.25
                share = min(0.9, max(share, 0.1 if best.step else 1e-4))
                step = best.step + share * (high - best.step)
        self._run.kinks += first < -1e-9 * self._run.scale
        self._curvature = 0.0
        return best
