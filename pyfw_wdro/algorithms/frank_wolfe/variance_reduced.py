"""Stochastic Frank-Wolfe for many scenarios: a growing subsample, and a control variate from the full gradient.

The corrective method minimises `f_S(x) + ⟨∇f(y) − ∇f_S(y), x⟩`, where `f_S` is the objective on the subsample and `y`
is the latest anchor. Its gradient is that of SVRG (Johnson and Zhang, 2013), with one batch for a whole epoch. A new
anchor changes only the linear term, so the method's model of the curvature carries over.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pyfw_wdro.algorithms.frank_wolfe.methods import CorrectiveFrankWolfe
from pyfw_wdro.algorithms.incumbent import Candidate
from pyfw_wdro.algorithms.model import Model, Subgradient
from pyfw_wdro.algorithms.run import Outcome, Run
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.arrays import Array
from pyfw_wdro.result import ActiveSet, Status
from pyfw_wdro.sets.base import FeasibleSet


@dataclass(frozen=True, kw_only=True)
class VarianceReducedFrankWolfe(CorrectiveFrankWolfe):
    name: str = "variance_reduced"
    title: str = "corrective Frank-Wolfe on a growing subsample, with variance reduction"

    # The first subsample has at least this many scenarios, and this many for each variable. A smaller one would save
    # little over the overhead of a call, and would misjudge the curvature.
    fewest: int = 1000
    per_variable: int = 20
    growth: int = 4  # the factor by which a subsample grows
    # Anchors begin once the subsample is this share of the data, where an epoch costs about as much as an anchor.
    anchored_share: float = 1 / 64
    epoch_gain: float = 100.0  # an epoch ends when it has divided the gap by this
    epoch_iterations: int = 100  # or after this many iterations
    kinks: int = 2  # or once more line searches than this have ended on a kink; more scenarios even those out
    # The subsample grows if the true gap has not fallen by this factor since the last anchor.
    least_gain: float = 2.0
    scoring_passes: float = 5.0  # what the final value may cost, in warm calls on all the scenarios

    def unsupported(self, model: Model) -> str | None:
        if model.surrogate.subsamples is None:
            return (
                f"method={self.name!r} needs a smooth objective whose cost grows with the number of scenarios, under "
                "a Wasserstein ball or none. Use 'corrective'."
            )
        return super().unsupported(model)

    def unsuited(self, model: Model) -> str | None:
        assert model.surrogate.subsamples
        if model.surrogate.subsamples.count < 2 * self.growth * self.first_size(model):
            return "there are too few scenarios for a subsample to save time"
        return None

    def first_size(self, model: Model) -> int:
        return max(self.fewest, self.per_variable * model.feasible.dimension)

    def resume(self, run: Run, model: Model, feasible: FeasibleSet, start: ActiveSet | None) -> Outcome:
        assert isinstance(run, _Epochs)
        epochs, outcome = 0, super().resume(run, model, feasible, start)
        # FrankWolfe.jl ends its loop at a gap of exactly 0, although that was only the gap of one epoch.
        while outcome.status == Status.STALLED and run.epochs > epochs and outcome.active_set:
            epochs, outcome = run.epochs, super().resume(run, model, feasible, outcome.active_set)
        if (anchor := run.better_anchor) and outcome.status != Status.CONVERGED:
            return Outcome(anchor.point, None, outcome.status, anchor.estimate)
        return replace(outcome, estimate=run.estimate)

    def _kind_of_run(self, model: Model, state: SolveState) -> Callable[..., Run]:
        return partial(_Epochs, self, model, state)


class _Epochs(Run):
    """A run whose function changes between epochs. Only an anchor has a true gap, so only there can it converge."""

    def __init__(
        self, method: VarianceReducedFrankWolfe, model: Model, state: SolveState, *arguments: Any
    ) -> None:
        super().__init__(*arguments)
        assert model.surrogate.subsamples
        self._method, self._model, self._state = method, model, state
        self._subsamples = model.surrogate.subsamples
        self._resample(method.first_size(model))
        self.epochs = 0  # that have ended
        # The gap at which this epoch ends, which is NaN until its first gap is known, and its first iteration.
        self._target, self._began = math.nan, 0
        self._anchor_gap = math.inf
        # The least value on all the scenarios so far, with its point; and the latest such value.
        self._best_anchor, self._latest_value = Candidate(np.zeros(0), math.inf), math.inf
        self._time_at_start = self.clock.remaining
        self._seconds = 0.0  # of one call on the subsample

    @property
    def better_anchor(self) -> Candidate | None:
        """An earlier point that beats the latest one to be checked. A subsample that misses rare rows leads astray."""
        return self._best_anchor if self._best_anchor.estimate < self._latest_value else None

    @property
    def estimate(self) -> float:
        """The objective at the latest iteration, as far as the subsample and the anchor tell."""
        return self._state.history.latest_value

    def evaluate(self, x: Array) -> tuple[float, Array]:
        if self._on_subsample is None:
            return super().evaluate(x)
        began = self.clock.check()
        value, gradient = self._on_subsample(x)
        self._seconds = self.clock.elapsed - began
        return value + self._offset + float(self._correction @ x), gradient + self._correction

    def frank_wolfe_step(
        self, feasible: FeasibleSet, x: Array, value: float, gradient: Array, gap: float, vertex: Array | None
    ) -> None:
        if self._on_subsample is None:
            self._latest_value = value
            super().frank_wolfe_step(feasible, x, value, gradient, gap, vertex)
            return
        if self.visit and vertex is not None:
            self.visit(vertex)
        if math.isnan(self._target):
            self._target, self._began = gap / self._method.epoch_gain, self.iteration
        # The true gap is a little larger than that of the subsample, so an epoch aims below the tolerance.
        is_done = gap <= self._target or self.converged(value, 4 * gap)
        is_stuck = (
            self.iteration >= self._began + self._method.epoch_iterations or self.kinks > self._method.kinks
        )
        if not is_done and not is_stuck:
            self.step(x, value, gap)
            return
        self.outdated, self._target = True, math.nan
        # Until the subsample is all the scenarios, a lack of progress makes it grow, and does not end the run.
        self.hand_over(self.limits.patience)
        self._keep_time_for_scoring()
        if self._size >= self._method.anchored_share * self._subsamples.count:
            self._anchor(feasible, x, grows=not is_done)
        else:
            self.step(x, value, gap)
            self._resample(self._size * self._method.growth)
        self.epochs += 1

    def _keep_time_for_scoring(self) -> None:
        """Under a time limit, end early enough to read all the scenarios once more, if that leaves half of the time."""
        seconds = self._method.scoring_passes * self._seconds * self._subsamples.count / self._size
        if not self._model.discrete and seconds < self._time_at_start / 2 < math.inf:
            self.clock.reserve(seconds)

    def _anchor(self, feasible: FeasibleSet, x: Array, grows: bool) -> None:
        """Read all the scenarios at `x`, report the true gap, and fit the control variate there."""
        value, gradient = super().evaluate(x)
        vertex = feasible.vertex(gradient)
        gap = float(gradient @ (x - vertex))
        self._latest_value = value
        if value < self._best_anchor.estimate:
            self._best_anchor = Candidate(x.copy(), value)
        if self._model.exact and not self._model.discrete:
            self._state.best.offer(x.copy(), value)
        super().frank_wolfe_step(feasible, x, value, gradient, gap, vertex)
        if grows or gap > self._anchor_gap / self._method.least_gain:
            self._resample(self._size * self._method.growth)
        self._anchor_gap, self._target, self._began = gap, gap / self._method.epoch_gain, self.iteration
        if self._on_subsample is not None:
            sample_value, sample_gradient = self._on_subsample(x)
            self._correction = gradient - sample_gradient
            self._offset = value - sample_value - float(self._correction @ x)

    def _resample(self, size: int) -> None:
        """From half of the scenarios up, the run goes on with all of them."""
        self._size = size
        self._offset, self._correction = 0.0, np.zeros(self._model.surrogate.domain.dimension)
        self._on_subsample: Subgradient | None = None
        if 2 * size < self._subsamples.count:
            self._on_subsample = self._subsamples.objective(size, self._state.generator)
