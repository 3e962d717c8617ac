"""The many inner solves of validation: how each is done, and how they are spread over workers."""

import math
import sys
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.algorithms.state import CUT_SHORT
from pyfw_wdro.clock import Clock, Stop, check_time, running
from pyfw_wdro.errors import NoDecisionError
from pyfw_wdro.planner.driver import solve_once
from pyfw_wdro.planner.engines import lacking
from pyfw_wdro.planner.plan import named_method
from pyfw_wdro.problem import Problem
from pyfw_wdro.progress import Bar
from pyfw_wdro.result import ActiveSet, Result, Status
from pyfw_wdro.sets.protocols import lmo_is_mip
from pyfw_wdro.threads import at_most_threads
from pyfw_wdro.validation.backends import spread

T = TypeVar("T")
_ATTEMPTS = 3  # at the jobs of a worker that died
TOLERANCE = 1e-3  # the relative gap of an inner solve, which is far below what held-out data can tell apart
# A tail is known from few rows, and its kinks make the gap far larger than the true error.
_TAIL_TOLERANCE = 2e-2
_EFFORT = 0.1  # of the heuristics and of branch and bound, as a share of the default


@dataclass(frozen=True)
class InnerSolver:
    """Loose solves that share one deadline. It is pickled to the workers."""

    options: Options
    clock: Clock

    @classmethod
    def of(cls, options: Options, seconds: float | None) -> "InnerSolver":
        """Workers cannot all start Julia, and must agree with a serial run. So "auto" takes the embedded engine."""
        embedded = options.engine == "auto" and not lacking("embedded", named_method(options), options)
        inner = replace(
            options,
            engine="embedded" if embedded else options.engine,
            callback=None,
            progress=False,
            start_is_feasible=True,
        )
        return cls(inner, Clock(seconds))

    @property
    def remaining(self) -> float | None:
        """The seconds that are left, or None without a limit."""
        left = min(self.clock.remaining, running().remaining)
        return None if left == math.inf else max(0.0, left)

    def solve(self, problem: Problem, start: ActiveSet | None = None) -> Result:
        """Like `attempt`, but it raises `Stop` rather than return a decision that was cut short."""
        if self.remaining == 0:
            raise Stop(Status.TIME_LIMIT)
        result = self.attempt(problem, start)
        if result.status in CUT_SHORT:
            raise Stop(result.status)
        return result

    def attempt(self, problem: Problem, start: ActiveSet | None = None) -> Result:
        """A good decision, without its proof."""
        tolerance = max(self.options.tolerance, _TAIL_TOLERANCE if problem.data.loss.tail else TOLERANCE)
        # Where the LMO is a MIP, branch and bound is what finds the decision, so it cannot be skipped.
        prove = None if lmo_is_mip(problem.domain) else False
        options = replace(self.options, tolerance=tolerance, prove=prove, effort=_EFFORT)
        return solve_once(problem, options, start, self.remaining)


class Workers:
    """Runs independent jobs, here or through joblib. A stop keeps those that have finished, and is left in `stopped`.

    The jobs of a worker that died are run again.
    """

    def __init__(self, count: int | None, progress: bool | None) -> None:
        self._count, self._progress = count, progress
        self.stopped: Status | None = None

    def map(
        self,
        label: str,
        function: Callable[..., T],
        jobs: int,
        arguments: Callable[[int], tuple[Any, ...]],
        local: bool,
    ) -> dict[int, T]:
        """`function(*arguments(job))` for each job that finishes within the running time limit, by its number.

        `label` is for the progress bar. Jobs on data that is not `local` run in turn, as each uses the whole cluster.
        """
        done: dict[int, T] = {}
        with Bar(label, lambda: (len(done) / jobs, f"{len(done)} of {jobs}"), self._progress) as bar:
            try:
                if local and jobs > 1 and not self.stopped and self._parallel:
                    with bar.ticking():
                        self._spread(function, jobs, arguments, done)
                for job in range(jobs):
                    if job not in done and not self.stopped:
                        check_time()
                        done[job] = function(*arguments(job))
            except Stop as stop:
                self.stopped = stop.status
            except NoDecisionError:
                self.stopped = Status.TIME_LIMIT
            except KeyboardInterrupt:
                self.stopped = Status.INTERRUPTED
        return dict(sorted(done.items()))

    @property
    def _parallel(self) -> bool:
        if self._count is None and "joblib" not in sys.modules:  # then nobody has chosen a back end
            return False
        from joblib import effective_n_jobs

        return effective_n_jobs(self._count) > 1

    def _spread(
        self,
        function: Callable[..., T],
        jobs: int,
        arguments: Callable[[int], tuple[Any, ...]],
        done: dict[int, T],
    ) -> None:
        for attempt in range(1, _ATTEMPTS + 1):
            calls = {}
            for job in range(jobs):
                if job not in done:
                    check_time()
                    calls[job] = partial(_on_one_thread, function, *arguments(job))
            try:
                for job, answer in spread(calls, self._count):
                    if isinstance(answer, Stop):
                        self.stopped = answer.status
                    else:
                        done[job] = answer
                return
            except (BrokenExecutor, CancelledError):
                if attempt == _ATTEMPTS:
                    raise


def _on_one_thread(function: Callable[..., T], *arguments: Any) -> T:
    """The other workers have the other cores."""
    with at_most_threads(1):
        return function(*arguments)
