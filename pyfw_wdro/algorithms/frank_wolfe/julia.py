"""FrankWolfe.jl as an engine: what it calls back, through buffers that both languages share."""

import math
from dataclasses import astuple, is_dataclass

from pyfw_wdro.algorithms.frank_wolfe.line_search import Probe, SecantSearch
from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.bridge.lmos import JuliaSet
from pyfw_wdro.bridge.session import GAP, GUESS, LIMIT, STEP, VALUE, Session
from pyfw_wdro.result import ActiveSet
from pyfw_wdro.sets import audit
from pyfw_wdro.sets.base import FeasibleSet


class JuliaEngine:
    """`descend` runs until something is raised; `x` and `active_set()` are then its latest state."""

    def __init__(self, run: Run, feasible: FeasibleSet, start: ActiveSet) -> None:
        self._run, self._feasible, self._searcher = run, feasible, SecantSearch(run)
        self._session = Session(feasible, start)
        self.x = self._session.x

    def descend(self) -> None:
        plan = self._run.plan
        assert is_dataclass(plan.step)
        self._session.descend(
            method=plan.method.name,
            rule=(type(plan.step).__name__, *map(float, astuple(plan.step))),
            momentum=tuple(map(float, astuple(plan.momentum))) if plan.momentum else (),
            scale=self._run.scale,
            evaluate=self._sample if plan.method.stochastic else self._evaluate,
            search=self._search,
            observe=self._observe,
        )

    def active_set(self) -> ActiveSet | None:
        return self._session.active_set() if self._run.plan.method.active_set else None

    def _sample(self) -> None:
        run, session = self._run, self._session
        if run.visit and run.iteration:
            run.visit(session.vertex)
        session.gradient[:] = run.sample(self.x)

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
        if isinstance(self._feasible, JuliaSet) and not math.isnan(gap):
            audit.record_if_watched(self._feasible, session.gradient, session.vertex)
        self._run.observe(
            self._feasible, self.x, session.scalars[VALUE], session.gradient, gap, session.vertex
        )
