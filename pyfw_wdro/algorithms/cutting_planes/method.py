"""The cutting-plane method as a step of a solve: on its own, or after Frank-Wolfe has stalled."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.cutting_planes.master import OUTWARDS, MasterProblem
from pyfw_wdro.algorithms.descent import Descent, Iterate
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.run import CLOSED, Run
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import Stop
from pyfw_wdro.errors import SolverError
from pyfw_wdro.result import ActiveSet, Status, relative_gap
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.protocols import (
    Unbounded,
    formulation_of,
    has_formulation,
    lmo_is_mip,
    lmo_uses_cuts,
    may_be_unbounded,
)

_EXTRA_STEPS = 200  # towards a proof, once the gap is negligible beside how much the function varies


@dataclass(frozen=True, kw_only=True)
class CuttingPlanes(Descent):
    name: str = "bundle"
    title: str = "cutting planes with in-out stabilisation"
    patience: float = 2000

    def unsupported(self, model: Model) -> str | None:
        if model.surrogate.entropic:
            return "method='bundle' solves the unsmoothed problem; leave out epsilon and multiplier."
        if not model.convex and not isinstance(model.feasible, Unbounded):
            return (
                f"method='bundle' needs a convex objective, and {model.name} is not declared convex "
                "(or concave, if it is maximised)."
            )
        return super().unsupported(model)

    def unsuited(self, model: Model) -> str | None:
        feasible = model.feasible
        linear_program = model.polyhedral and feasible.convex and has_formulation(feasible)
        if model.solves_programs or lmo_uses_cuts(feasible):
            return None
        if model.surrogate.exact and (linear_program or lmo_is_mip(feasible)):
            return None
        return "the LMO and the objective are cheap, and the problem is not a linear program"

    @property
    def _schedules_smoothing(self) -> bool:
        return False

    def _iterate(self, run: Run, model: Model, feasible: FeasibleSet, start: ActiveSet | None) -> Iterate:
        assert start
        return _CuttingPlaneLoop(run, model, feasible, start.point.reshape(-1))


@dataclass(frozen=True)
class CutsAfterStall(Algorithm):
    """Where Frank-Wolfe ends without a proof on a convex problem, cutting planes go on from its point."""

    method: CuttingPlanes = field(default_factory=CuttingPlanes)

    def describe(self) -> str:
        return "cutting planes, if Frank-Wolfe stalls before it has a proof"

    def unsupported(self, model: Model) -> str | None:
        if model.discrete and not may_be_unbounded(model.feasible):
            return "the set is discrete"
        return self.method.unsupported(model)

    def run(self, model: Model, state: SolveState) -> Status | None:
        if state.run.unbounded:
            state.notes.append(
                "The set is unbounded where Frank-Wolfe led, and the bundle method went on from there."
            )
        elif not model.discrete and self._is_needed(model, state):
            state.notes.append("Frank-Wolfe stalled on a kink, and the bundle method went on from there.")
        else:
            return None
        run, start = state.run, ActiveSet.at(state.relaxed)
        run.hand_over(self.method.patience)
        return self.method.relax(model, state, lambda: self.method.resume(run, model, model.feasible, start))

    def _is_needed(self, model: Model, state: SolveState) -> bool:
        run, smoothed = state.run, state.run.objective.smoother is not None
        if state.status == Status.STALLED and (run.stuck_on_kinks or smoothed):
            return True
        # A wide set or a huge cost can also make a gap look negligible while it is large beside the value.
        gap = relative_gap(state.history.latest_value, run.bound)
        unproved = max(state.options.tolerance, 1e-9) < gap < math.inf
        ended = state.status in (Status.STALLED, Status.CONVERGED)
        return ended and unproved and (smoothed or model.structure.reformulation is not None)


class _CuttingPlaneLoop:
    """The cutting-plane method over the hull of a set. `x` is always the best point so far."""

    def __init__(self, run: Run, model: Model, feasible: FeasibleSet, start: Array) -> None:
        self._run, self._model, self._feasible, self.x = run, model, feasible, start

    def descend(self) -> None:
        run, feasible = self._run, self._feasible
        assert self._model.subgradient
        subgradient, formulation = self._model.subgradient, None
        # The vertices of an unbounded set do not span its hull, so its linear relaxation stands for that.
        if (feasible.convex or may_be_unbounded(feasible)) and (formulation := formulation_of(feasible)):
            formulation = replace(formulation, integer=np.zeros(len(formulation.lower), bool))
        master = MasterProblem(
            feasible, formulation, subgradient, self._model.structure.reformulation, self.x
        )
        value, precise, extra_steps = subgradient(self.x)[0], False, 0
        while True:
            try:
                step, before = master.step(self.x, precise=precise), value
            except SolverError:  # the best point and the bound so far still stand
                raise Stop(Status.STALLED) from None
            z = master.feasible_point(step)
            points = [] if z is None else [self.x + OUTWARDS * (z - self.x), z]
            if points and precise and step.unchanged:
                points.append(master.off_the_kink(points[-1]))
            for point in points:
                found = subgradient(point)[0]
                if found < value:
                    self.x, value = point, found
            run.bound = max(run.bound, step.bound)
            bound = step.estimate if run.bound == -np.inf else run.bound
            gap = max(0.0, value - bound)
            negligible = run.converged(value, gap)
            extra_steps += negligible
            proved = relative_gap(value, bound) <= max(run.limits.tolerance, CLOSED)
            run.step_with_gap(self.x, value, gap, may_converge=proved or extra_steps > _EXTRA_STEPS)
            if step.unchanged and precise and value == before:
                raise Stop(Status.CONVERGED if negligible or proved else Status.STALLED)
            precise |= step.unchanged

    def active_set(self) -> None:
        return None
