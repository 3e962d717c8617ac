"""A nonsmooth function as a gradient method sees it: smoothed, and less so as the run closes in."""

from pyfw_wdro.algorithms.model import SmoothFunction
from pyfw_wdro.arrays import Array


class SmoothedObjective:
    """Remembers the smoothing error of each evaluation; `pyfw_wdro.smoothing` explains it."""

    def __init__(self, function: SmoothFunction, smoothing: float) -> None:
        self._function, self.smoothing = function, smoothing
        self._errors: dict[float, float] = {}
        self.latest_error = 0.0

    def evaluate(self, x: Array) -> tuple[float, Array]:
        value, gradient, error = self._function(x, self.smoothing)
        self._errors[value] = self.latest_error = error
        return value, gradient

    def certified_gap(self, value: float, gap: float) -> tuple[float, bool]:
        """The gap of the true function, given that of the smoothed one at the point with this `value`.

        If the smoothing error is the larger part, this lowers the smoothing parameter, and says so in the second
        result. The error is looked up by the value, since a method may settle on any point that it has tried.
        """
        error = self._errors[value]
        self._errors = {value: error}
        if error > gap:
            self.smoothing /= 3
        return gap + error, error > gap
