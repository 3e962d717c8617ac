"""FrankWolfe.jl's loops. They call back through buffers that both languages share."""

import math
from dataclasses import astuple, is_dataclass

from pyfw_wdro.algorithms.frank_wolfe.line_search import Probe, SecantSearch
from pyfw_wdro.algorithms.frank_wolfe.stochastic import StochasticSteps
from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.bridge.session import GAP, GUESS, LIMIT, STEP, VALUE, Session
from pyfw_wdro.result import ActiveSet
from pyfw_wdro.schedules import Decay, StepRule
from pyfw_wdro.sets import audit
from pyfw_wdro.sets.base import FeasibleSet


class JuliaLoop:
    """`variant` is the method's name in `julia/src`."""

    def __init__(
        self,
        run: Run,
        feasible: FeasibleSet,
        start: ActiveSet,
        variant: str,
        step: StepRule,
        search: SecantSearch,
    ) -> None:
        self._run, self._feasible, self._variant, self._step, self._searcher = (
            run,
            feasible,
            variant,
            step,
            search,
        )
        self._momentum: Decay | None = None
        self._session = Session(feasible, start)
        self.x = self._session.x

    def descend(self) -> None:
        assert is_dataclass(self._step)
        self._session.descend(
            method=self._variant,
            rule=(type(self._step).__name__, *map(float, astuple(self._step))),
            momentum=tuple(map(float, astuple(self._momentum))) if self._momentum else (),
            scale=self._run.scale,
            evaluate=self._evaluate,
            search=self._search,
            observe=self._observe,
        )

    def active_set(self) -> ActiveSet | None:
        return None

    def _evaluate(self) -> None:
        session = self._session
        session.scalars[VALUE], session.gradient[:] = self._run.evaluate(session.point)

    def _search(self) -> None:
        session, scalars = self._session, self._session.scalars
        here = Probe(0.0, session.point, scalars[VALUE], session.gradient)
        found = self._searcher(here, session.direction, scalars[LIMIT], scalars[GUESS])
        scalars[STEP], session.point[:], scalars[VALUE], session.gradient[:] = found

    def _observe(self) -> None:
        session = self._session
        gap = session.scalars[GAP]
        # A call of an LMO in Julia never passes through Python, so the audit has not seen it.
        if session.lmo_is_in_julia and not math.isnan(gap):
            audit.record_if_watched(self._feasible, session.gradient, session.vertex)
        self._run.frank_wolfe_step(
            self._feasible, self.x, session.scalars[VALUE], session.gradient, gap, session.vertex
        )


class JuliaActiveSetLoop(JuliaLoop):
    def active_set(self) -> ActiveSet:
        return self._session.active_set()


class JuliaStochasticLoop(JuliaLoop):
    def __init__(
        self,
        run: Run,
        feasible: FeasibleSet,
        start: ActiveSet,
        variant: str,
        step: StepRule,
        momentum: Decay | None,
        steps: StochasticSteps,
    ) -> None:
        super().__init__(run, feasible, start, variant, step, SecantSearch(run))
        self._momentum, self._steps = momentum, steps

    def _evaluate(self) -> None:
        session = self._session
        session.gradient[:] = self._steps.gradient(self.x, session.lmo_direction, session.vertex)
