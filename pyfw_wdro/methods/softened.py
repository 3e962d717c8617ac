"""A function with corners as Frank-Wolfe sees it: rounded off, and sharpened as the run closes in."""

from collections.abc import Callable

from pyfw_wdro.arrays import Array

# At a point and a temperature: the softened value, its gradient, and the slack (see `softening`).
Soft = Callable[[Array, float], tuple[float, Array, float]]


class Softened:
    def __init__(self, function: Soft, temperature: float) -> None:
        self._function, self.temperature = function, temperature
        self._slacks: dict[float, float] = {}
        self.latest = 0.0  # slack

    def evaluate(self, x: Array) -> tuple[float, Array]:
        value, gradient, slack = self._function(x, self.temperature)
        self._slacks[value] = self.latest = slack
        return value, gradient

    def widen(self, value: float, gap: float) -> tuple[float, bool]:
        """The gap of the true function, from the softened one's; and whether it cooled, as softening was most of it.

        The slack is looked up by the value, since an engine may settle on any point that it has tried.
        """
        slack = self._slacks[value]
        self._slacks = {value: slack}
        if slack > gap:
            self.temperature /= 3
        return gap + slack, slack > gap
