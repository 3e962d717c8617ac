"""The iterations of a stochastic method on either engine: its gradients, its gap estimate and its stopping rule."""

import math
from collections import deque
from collections.abc import Callable

from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Stop
from pyfw_wdro.result import Status
from pyfw_wdro.sets.base import FeasibleSet

_WINDOW = 20  # iterations in a row whose gap estimates must meet the tolerance; one alone may be luck


class StochasticSteps:
    """The gap estimate at `x` is `⟨d, x − v⟩`, for the latest direction `d` that the LMO answered with `v`.

    Without momentum that is the Frank-Wolfe gap of a mini-batch. With it, `d` averages the recent gradients, and the
    estimate usually lies between the distance from the optimal value and the Frank-Wolfe gap. It is never a bound.
    """

    def __init__(
        self, run: Run, feasible: FeasibleSet, source: Callable[[Array, int], tuple[float, Array]]
    ) -> None:
        self._run, self._feasible, self._source = run, feasible, source
        self._gaps: deque[float] = deque(maxlen=_WINDOW)
        self._value = math.nan  # the latest that is known
        self._largest = (
            0.0  # of the gap estimates; a constant that is added to the objective must loosen nothing
        )

    def gradient(self, x: Array, direction: Array, vertex: Array) -> Array:
        """Report one iteration, and give its gradient. The first one ignores `direction` and `vertex`."""
        run = self._run
        if self._gaps and run.visit:
            run.visit(vertex)
        value, gradient = run.sample(x, self._source)
        if not self._gaps:
            direction, vertex = gradient, self._feasible.vertex(gradient)
        gap = max(0.0, float(direction @ (x - vertex)))
        self._gaps.append(gap)
        self._largest = max(self._largest, gap)
        self._value = self._value if math.isnan(value) else value
        # Iteration t gets a weight in proportion to about t².
        run.average = (
            x.copy() if run.average is None else run.average + 3 / (run.iteration + 3) * (x - run.average)
        )
        run.step(x, value, gap)
        if len(self._gaps) == _WINDOW and self._is_small(gap) and self._is_small(max(self._gaps)):
            raise Stop(Status.CONVERGED)
        return gradient

    def _is_small(self, gap: float) -> bool:
        size = min(abs(self._value), self._largest, self._run.objective.largest_gap)
        tolerance = self._run.limits.tolerance
        return tolerance > 0 and gap <= tolerance * size
