"""What the methods for the continuous relaxation share: where they start, how long they get, and what they leave."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pyfw_wdro.algorithms.base import Method
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.run import Limits, Objective, Outcome, Run
from pyfw_wdro.algorithms.smoothed import SmoothedObjective
from pyfw_wdro.algorithms.start import StartingPoint
from pyfw_wdro.algorithms.state import CUT_SHORT, SolveState
from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Stop
from pyfw_wdro.result import ActiveSet, Status
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.unbounded import UnboundedDirection

_RELAXATION_TOLERANCE = (
    1e-3  # on a nonsmooth function before branch and bound, which has no use for more digits
)


class Iterate(Protocol):
    """The loop of one method. `descend` runs until something is raised; `x` is then its latest point."""

    @property
    def x(self) -> Array: ...

    def descend(self) -> None: ...

    def active_set(self) -> ActiveSet | None: ...


@dataclass(frozen=True, kw_only=True)
class Descent(Method):
    """A method that minimises the surrogate over the convex hull of the set."""

    patience: float = 100  # see `Limits`

    def run(self, model: Model, state: SolveState) -> Status:
        options, objective = state.options, self._objective(model)
        tolerance = options.tolerance
        if model.discrete and objective.smoother and model.convex and options.prove is not False:
            tolerance = max(tolerance, _RELAXATION_TOLERANCE)
        limits = Limits(tolerance, self.max_iterations, self.patience)
        run = state.begin_run(objective, limits, self._kind_of_run(model, state))
        start = StartingPoint(state.start, options.start_is_feasible)
        return self.relax(model, state, lambda: self.minimize(run, model, model.surrogate.domain, start))

    def relax(self, model: Model, state: SolveState, minimize: Callable[[], Outcome]) -> Status:
        """Run `minimize` in the relaxation's share of the time, and leave its point and bound in `state`."""
        clock = state.clock
        if clock.remaining < math.inf:
            # Half of the time is kept for the search among feasible solutions, or else enough to score the answer.
            clock.reserve(min(clock.remaining / 2, math.inf if model.discrete else 2 * state.scoring_seconds))
        try:
            state.relaxation = outcome = minimize()
        finally:
            state.raise_bound(state.run.bound, "the relaxation")
        out_of_time = outcome.status == Status.INTERRUPTED or (
            outcome.status in CUT_SHORT and not model.discrete
        )
        clock.overtime(1.0 if out_of_time else 0.0)
        return outcome.status

    def minimize(self, run: Run, model: Model, feasible: FeasibleSet, start: StartingPoint) -> Outcome:
        """A limit, a callback's False and Ctrl-C all end in an `Outcome`, once there is any point to return."""
        try:
            with run.clock.catching_interrupts():
                self._find_start(run, model, feasible, start)
        except Stop as stop:
            if start.mixture is None:
                raise
            return Outcome(start.mixture.point.reshape(-1), None, stop.status)
        return self.resume(run, model, feasible, start.mixture)

    def resume(self, run: Run, model: Model, feasible: FeasibleSet, start: ActiveSet | None) -> Outcome:
        """`minimize` from a start that is known to lie in the hull, with `run.scale` already set."""
        iterate = None
        try:
            with run.clock.catching_interrupts():
                iterate = self._iterate(run, model, feasible, start)
                iterate.descend()
            status = Status.STALLED  # FrankWolfe.jl gave up before any rule of ours was met
        except Stop as stop:
            status = stop.status
        except UnboundedDirection:
            # The objective may still be bounded, which cutting planes can find out if it is convex.
            if not run.objective.convex or model.surrogate.noise:
                raise
            status, run.unbounded = Status.STALLED, True
        if iterate is not None:
            return _outcome(iterate, status)
        if start is None:
            raise Stop(status)
        return Outcome(start.point.reshape(-1), None, status)

    def _kind_of_run(self, model: Model, state: SolveState) -> Callable[..., Run]:
        return Run

    def _objective(self, model: Model) -> Objective:
        surrogate, smoothing = model.surrogate, model.structure.smoothing
        smooths = smoothing and not surrogate.entropic and self._schedules_smoothing
        smoother = SmoothedObjective(surrogate.smoothed, smoothing) if smooths else None
        return Objective(
            smoother.evaluate if smoother else surrogate.evaluate,
            convex=model.convex and not surrogate.entropic,
            smoother=smoother,
            largest_gap=model.largest_gap,
            typical_value=model.structure.typical_value,
        )

    @property
    def _schedules_smoothing(self) -> bool:
        """Whether it should see the kinks rounded off. Otherwise it gets subgradients."""
        return True

    def _find_start(self, run: Run, model: Model, feasible: FeasibleSet, start: StartingPoint) -> None:
        start.settle(run, feasible, start.admit(run, feasible))

    @abstractmethod
    def _iterate(self, run: Run, model: Model, feasible: FeasibleSet, start: ActiveSet | None) -> Iterate: ...


def _outcome(iterate: Iterate, status: Status) -> Outcome:
    point, active = iterate.x.copy(), iterate.active_set()
    if active:
        # The mixture has no drift, unless Ctrl-C fell in the middle of an update.
        mixture = active.point
        whole = np.allclose(mixture, point, rtol=0, atol=1e-7 * np.abs(point).max())
        point, active = (mixture, active) if whole else (point, None)
    return Outcome(point, active, status)
