"""SciPy's L-BFGS, for a set without an LMO. Kinks are smoothed, and less so each time that it converges.

Where the data has outliers, or a kink blocks the line search, Shor's r-algorithm takes over.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from pyfw_wdro.algorithms.descent import Descent, Iterate
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.preconditioner import Preconditioner
from pyfw_wdro.algorithms.r_algorithm import MOST_DILATED, SpaceDilation
from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.algorithms.start import StartingPoint
from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Stop
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.result import ActiveSet, Status
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.protocols import Unbounded

_MEMORY = 30  # pairs of curvature; more converges in fewer iterations, each of which costs more
_WINDOW, _NONSMOOTH_WINDOW = 3, 15  # iterations over which progress is measured; it is uneven near kinks
_SETTLED = 1e-3  # what a window may still gain, as a share of the tolerance or of the smoothing error
_STOPPED_BY_CALLBACK = 99  # SciPy's status
_UNBOUNDED = 1e13  # a fall by this many times the first value means that there is no minimum


@dataclass(frozen=True, kw_only=True)
class LBFGS(Descent):
    name: str = "lbfgs"
    title: str = "L-BFGS, or Shor's r-algorithm on data with outliers"

    def unsupported(self, model: Model) -> str | None:
        if not isinstance(model.feasible, Unbounded):
            return "method='lbfgs' is for sets.Space; it cannot keep within another set."
        if not isinstance(model.surrogate.domain, Unbounded):
            return "multiplier='joint' needs a set with an LMO, which sets.Space lacks."
        return super().unsupported(model) if model.surrogate.noise else None

    def _find_start(self, run: Run, model: Model, feasible: FeasibleSet, start: StartingPoint) -> None:
        """Without a warm start, the loop takes the origin of the preconditioner."""

    def _iterate(self, run: Run, model: Model, feasible: FeasibleSet, start: ActiveSet | None) -> Iterate:
        assert isinstance(feasible, Unbounded)
        return _LbfgsLoop(run, model, feasible.lower, start.point.reshape(-1) if start else None)


class _LbfgsLoop:
    def __init__(self, run: Run, model: Model, lower: Array, start: Array | None) -> None:
        self._run, self._lower = run, lower
        self._preconditioner = model.structure.preconditioner or Preconditioner.unknown(len(lower))
        # The r-algorithm takes the kinks as they are, and not smoothed.
        self._unsmoothed = (
            model.subgradient if run.objective.smoother and model.subgradient else run.objective.evaluate
        )
        self._flat = False  # whether the gradient, and not just the gains, had vanished
        self._blocked = False  # whether a line search failed where the gradient still promised a gain
        self._latest: tuple[Array, tuple[float, Array]] | None = None
        self.x = np.maximum(self._preconditioner.origin if start is None else start, lower)

    def descend(self) -> None:
        preconditioner, small = self._preconditioner, len(self.x) <= MOST_DILATED
        if preconditioner.bulk_loss is not None and small:
            raise Stop(self._r_algorithm(preconditioner.bulk_loss))
        status = self._quasi_newton()
        if preconditioner.bulk_loss is not None:
            # Among outliers, L-BFGS cannot tell the optimum from a steep kink.
            raise Stop(Status.STALLED)
        blocked = status == Status.STALLED or self._blocked
        if blocked and small and preconditioner.fitted and self._run.objective.convex:
            status = self._r_algorithm(self._run.scale)
        raise Stop(status)

    def _r_algorithm(self, typical_loss: float) -> Status:
        method = SpaceDilation(
            self._run, self._unsmoothed, self._preconditioner, self._lower, self.x, typical_loss
        )
        try:
            return method.minimize()
        finally:
            self.x = method.x

    def _quasi_newton(self) -> Status:
        run, smoother = self._run, self._run.objective.smoother
        run.scale = abs(self._evaluate(self.x)[0]) or 1.0
        run.step(self.x, self._evaluate(self.x)[0])
        while True:
            with _scipy_threads().limit(limits=1):
                stuck = False
                while self._run_lbfgs(0):  # restart, and forget the curvature
                    stuck = True
                    reached = self._evaluate(self.x)[0]
                stuck = stuck and self._evaluate(self.x)[0] >= reached - self._negligible(reached)
                if self._preconditioner.intercepts and smoother and smoother.latest_error and not self._flat:
                    self._run_lbfgs(len(self.x) - self._preconditioner.intercepts)
            value = self._evaluate(self.x)[0]
            if not smoother or not smoother.certified_gap(value, self._negligible(value))[1]:
                return Status.STALLED if stuck else Status.CONVERGED
            smoother.certified_gap(value, 0.0)  # lowers the smoothing parameter once more
            self._latest = None

    def _negligible(self, value: float) -> float:
        """The change of `value` that is within the tolerance."""
        return max(self._run.limits.tolerance, 1e-12) * max(abs(value), 1e-6 * self._run.scale)

    def _evaluate(self, x: Array) -> tuple[float, Array]:
        if self._latest is None or not np.array_equal(x, self._latest[0]):
            self._latest = x, self._run.evaluate(x)
        return self._latest[1]

    def _run_lbfgs(self, first: int) -> bool:
        """One run from `x`, on the coordinates from `first` on. True if a kink cut its progress short."""
        from scipy.optimize import Bounds, minimize

        run, preconditioner, start, values = (
            self._run,
            self._preconditioner,
            self.x,
            [self._evaluate(self.x)[0]],
        )
        smoother = run.objective.smoother
        squared_gradient = math.inf  # the latest one, in units of the value

        def function(y: Array) -> tuple[float, Array]:
            nonlocal squared_gradient
            value, gradient = self._evaluate(start + preconditioner.forward(y))
            gradient = preconditioner.backward(gradient) / run.scale
            gradient[:first] = 0
            squared_gradient = float(gradient @ gradient) * run.scale
            return value / run.scale, gradient

        def observe(intermediate_result: Any) -> None:
            self.x = np.maximum(start + preconditioner.forward(intermediate_result.x), self._lower)
            values.append(intermediate_result.fun * run.scale)
            if values[-1] < -_UNBOUNDED * run.scale:
                raise UnboundedError("The objective falls without end. Give the decision a bounded set.")
            run.step(self.x, values[-1])
            error = smoother.latest_error if smoother else 0.0
            negligible = max(self._negligible(values[-1]), error)
            window = (_NONSMOOTH_WINDOW if error else _WINDOW) + len(values) // 8
            gains = values[-1 - window] - values[-1] if len(values) > window + 1 else math.inf
            self._flat = preconditioner.fitted and squared_gradient <= _SETTLED * negligible * (
                1 if error else 0.01
            )
            if self._flat or gains <= _SETTLED * negligible:
                raise StopIteration

        bounded = np.isfinite(self._lower).any()
        bounds = (
            Bounds((self._lower - start) / preconditioner.forward(np.ones(len(start))), np.inf)
            if bounded
            else None
        )
        options = {
            "maxcor": _MEMORY,
            "ftol": 0.0,
            "gtol": 1e-10,
            "maxiter": 2**30,
            "maxfun": 2**30,
            "maxls": 40,
        }
        ended = minimize(
            function,
            np.zeros(len(start)),
            jac=True,
            method="L-BFGS-B",
            bounds=bounds,
            callback=observe,
            options=options,
        )
        if not first:
            free = (
                ended.jac
                if bounds is None
                else np.where(ended.x > bounds.lb, ended.jac, ended.jac.clip(max=0))
            )
            promised = float(free @ free) * run.scale
            self._blocked = ended.status != _STOPPED_BY_CALLBACK and promised > self._negligible(values[-1])
        return (
            ended.status != _STOPPED_BY_CALLBACK
            and values[-_NONSMOOTH_WINDOW:][0] - values[-1] > 10 * self._negligible(values[-1])
            and "GRADIENT" not in ended.message
        )

    def active_set(self) -> None:
        return None


@cache
def _scipy_threads() -> Any:
    """SciPy's own BLAS gains nothing on L-BFGS's small matrices, and its idle threads starve NumPy's, fivefold."""
    import scipy.optimize  # noqa: F401
    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController()
    return pools.select(
        filepath=[pool["filepath"] for pool in pools.info() if "scipy.libs" in pool["filepath"]]
    )
