"""A function with corners as Frank-Wolfe sees it: rounded off, and sharpened as the run closes in."""

from collections.abc import Callable

from pyfw_wdro.arrays import Array

# At a point and a temperature: the softened value, its gradient, and the slack (see `smoothing`).
SmoothFunction = Callable[[Array, float], tuple[float, Array, float]]


class SmoothedObjective:
    def __init__(self, function: SmoothFunction, smoothing: float) -> None:
        self._function, self.smoothing = function, smoothing
        self._errors: dict[float, float] = {}
        self.latest = 0.0  # slack

    def evaluate(self, x: Array) -> tuple[float, Array]:
        value, gradient, smoothing_error = self._function(x, self.smoothing)
        self._errors[value] = self.latest = smoothing_error
        return value, gradient

    def widen(self, value: float, gap: float) -> tuple[float, bool]:
        """The gap of the true function, from the softened one's; and whether it cooled, as softening was most of it.

        The slack is looked up by the value, since an engine may settle on any point that it has tried.
        """
        smoothing_error = self._errors[value]
        self._errors = {value: smoothing_error}
        if smoothing_error > gap:
            self.smoothing /= 3
        return gap + smoothing_error, smoothing_error > gap
