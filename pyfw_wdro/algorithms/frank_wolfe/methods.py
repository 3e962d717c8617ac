"""The Frank-Wolfe variants that `method=` can name."""

import math
from dataclasses import dataclass, replace
from typing import Self

from pyfw_wdro.algorithms.base import Method
from pyfw_wdro.algorithms.descent import Descent, Iterate
from pyfw_wdro.algorithms.frank_wolfe.embedded import CorrectiveLoop, PlainLoop, StochasticLoop
from pyfw_wdro.algorithms.frank_wolfe.julia import JuliaActiveSetLoop, JuliaLoop, JuliaStochasticLoop
from pyfw_wdro.algorithms.frank_wolfe.line_search import SecantSearch
from pyfw_wdro.algorithms.frank_wolfe.stochastic import StochasticSteps
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.options import ENGINES, Options
from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.algorithms.start import StartingPoint, central_mixture
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.errors import UnsupportedError
from pyfw_wdro.result import ActiveSet, Status
from pyfw_wdro.schedules import Decay, ExplicitStep, LineSearch, StepRule
from pyfw_wdro.sets.base import FeasibleSet

_LINE_SEARCH = LineSearch()
_COLD_STEP = Decay(2, 8)
_WARM_STEP = Decay(2, 200)  # it skips the long first steps, which would discard a warm start


@dataclass(frozen=True, kw_only=True)
class FrankWolfe(Descent):
    """The method of Frank and Wolfe (1956), under any step rule."""

    engines: tuple[str, ...] = ENGINES
    step: StepRule = _LINE_SEARCH
    flatness: float = 0.1  # see `SecantSearch`

    def configured(self, model: Model, options: Options, warm: bool) -> Self:
        step = options.step or self.step
        # A fixed step size may raise the value for long stretches, so such a run never counts as stalled.
        patience = math.inf if isinstance(step, ExplicitStep) else self.patience
        return replace(self._with_limit(model, options), step=step, patience=patience)

    @property
    def _schedules_smoothing(self) -> bool:
        # Fixed step sizes never evaluate the objective, so they cannot schedule the smoothing.
        return not isinstance(self.step, ExplicitStep)

    def _iterate(self, run: Run, model: Model, feasible: FeasibleSet, start: ActiveSet | None) -> Iterate:
        assert start
        search = SecantSearch(run, self.flatness)
        if self.engine == "julia":
            return JuliaLoop(run, feasible, start, self.name, self.step, search)
        return PlainLoop(run, feasible, start, self.step, search)


@dataclass(frozen=True, kw_only=True)
class ActiveSetFrankWolfe(FrankWolfe):
    """One of FrankWolfe.jl's variants that keep their point as a mixture of vertices."""

    engines: tuple[str, ...] = ("julia",)

    def _iterate(self, run: Run, model: Model, feasible: FeasibleSet, start: ActiveSet | None) -> Iterate:
        assert start
        return JuliaActiveSetLoop(
            run, feasible, start, self.name, self.step, SecantSearch(run, self.flatness)
        )


@dataclass(frozen=True, kw_only=True)
class CorrectiveFrankWolfe(ActiveSetFrankWolfe):
    """After each Frank-Wolfe step, a quasi-Newton step on the weights of the vertices; see `docs/method.md`."""

    name: str = "corrective"
    title: str = "corrective Frank-Wolfe"
    engines: tuple[str, ...] = ENGINES
    flatness: float = 0.9  # the corrective step makes up for a loose line search

    def configured(self, model: Model, options: Options, warm: bool) -> Self:
        return Method.configured(self, model, options, warm)

    def _iterate(self, run: Run, model: Model, feasible: FeasibleSet, start: ActiveSet | None) -> Iterate:
        assert start
        search = SecantSearch(run, self.flatness)
        if self.engine == "julia":
            return JuliaActiveSetLoop(run, feasible, start, "corrective", self.step, search)
        return CorrectiveLoop(run, feasible, start, search)


@dataclass(frozen=True, kw_only=True)
class StochasticFrankWolfe(FrankWolfe):
    """Frank-Wolfe on sampled gradients. With `momentum` it is that of Mokhtari, Hassani and Karbasi (2020)."""

    max_iterations: int = 1_000
    step: ExplicitStep = _COLD_STEP
    warm_step: ExplicitStep = _WARM_STEP
    momentum: Decay | None = None  # the weight of the newest gradient

    @property
    def takes_noise(self) -> bool:
        return True

    def configured(self, model: Model, options: Options, warm: bool) -> Self:
        step = options.step or (self.warm_step if warm else self.step)
        if not isinstance(step, ExplicitStep):
            raise UnsupportedError(
                f"method={self.name!r} cannot search along a line; use a Decay as its step."
            )
        if self.momentum is None:
            return replace(self._with_limit(model, options), step=step)
        limited = self._with_limit(model, replace(options, momentum=None))
        return replace(limited, step=step, momentum=options.momentum or self.momentum)

    def run(self, model: Model, state: SolveState) -> Status:
        status = super().run(model, state)
        if not math.isnan(gap := state.history.latest_gap):
            state.notes.append(
                f"The method's last gap, {gap:.3g}, is an estimate from its own gradients, and no bound."
            )
        return status

    def _default_iterations(self, model: Model, options: Options) -> int:
        return self.max_iterations

    def _find_start(self, run: Run, model: Model, feasible: FeasibleSet, start: StartingPoint) -> None:
        vertex = start.admit(run, feasible)
        if start.warm or run.objective.convex or vertex.any() or model.subgradient is None:
            return
        if not model.subgradient(vertex)[1].any():  # a stationary vertex may be a maximum
            start.mixture = central_mixture(feasible, vertex)

    def _iterate(self, run: Run, model: Model, feasible: FeasibleSet, start: ActiveSet | None) -> Iterate:
        assert start
        steps = StochasticSteps(run, feasible, model.surrogate.sample)
        if self.engine == "julia":
            return JuliaStochasticLoop(run, feasible, start, self.name, self.step, self.momentum, steps)
        return StochasticLoop(run, feasible, start, self.step, self.momentum, steps)
