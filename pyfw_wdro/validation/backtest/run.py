"""Runs each policy over time, and scores its decisions on the rows that follow them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.clock import Clock
from pyfw_wdro.errors import Error, InputError, NoDecisionError, UnsupportedError
from pyfw_wdro.labels import as_decision
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.planner.maximisation import Maximisation
from pyfw_wdro.problem import Problem
from pyfw_wdro.rebalancing import cost_of_change, costs_of_changes, depends_on_holdings
from pyfw_wdro.result import Status, counted
from pyfw_wdro.validation.backtest.changes import changes
from pyfw_wdro.validation.backtest.policies import Calling, Decided, Holding, Policy, Solving, Stretch
from pyfw_wdro.validation.backtest.record import ERM, POLICY, Backtest
from pyfw_wdro.validation.solving import Solver
from pyfw_wdro.validation.workers import Workers

# Decisions in one job, of which all but the first are warm-started. Shorter jobs spread better over workers.
_STRETCH = 8
_RENEWED = 1 / 6  # the share of a window that is replaced before its weights are chosen again


@dataclass(frozen=True)
class Schedule:
    """When decisions are taken. Places count `rows`, which are the user's row numbers from oldest to newest."""

    rows: Indices
    window: int
    every: int
    expanding: bool

    @property
    def origins(self) -> range:
        return range(self.window, len(self.rows), self.every)

    def stretches(self, chooses_weights: bool) -> list[range]:
        """The origins of each job. They do not depend on the workers, so neither does any decision."""
        size = max(1, int(_RENEWED * self.window / self.every)) if chooses_weights else _STRETCH
        return [self.origins[first : first + size] for first in range(0, len(self.origins), size)]

    def parts(self, origins: range) -> tuple[Indices, list[slice]]:
        """The rows that the decisions at `origins` need, and each one's window among those."""
        first = 0 if self.expanding else origins[0] - self.window
        windows = [
            slice(0 if self.expanding else each - self.window - first, each - first) for each in origins
        ]
        return self.rows[first : origins[-1] + 1], windows


def backtested(
    problem: Problem,
    schedule: Schedule,
    baselines: Mapping[str, Any],
    solver: Solver,
    workers: Workers,
    level: float,
) -> Backtest:
    """`problem` is a minimisation."""
    clock = Clock(None)
    if not problem.data.local:
        raise UnsupportedError("A back-test needs the scenarios in this process, and not in shards.")
    plain = problem.under(None) if problem.weighting else problem
    policies: dict[str, Policy] = {
        POLICY: Solving(_standing(problem, schedule.every), solver),
        ERM: Solving(plain.at(0), solver),
    }
    for name, baseline in baselines.items():
        if name in policies:
            raise InputError(f"The name {name!r} is taken. Give that baseline another.")
        policies[str(name)] = _as_policy(str(name), baseline, problem, schedule, solver)
    decided = _run(policies, schedule, workers)
    count = min(map(len, decided.values()))
    if not count and workers.stopped == Status.TIME_LIMIT:
        raise NoDecisionError("The time limit passed before the first window had a feasible decision.")
    if not count:
        raise KeyboardInterrupt
    decided = {name: each[:count] for name, each in decided.items()}

    origins = schedule.origins[:count]
    rows, starts = schedule.rows[origins[0] : origins[-1] + schedule.every], np.array(origins) - origins[0]
    losses = {name: _losses(plain, rows, starts, each) for name, each in decided.items()}
    weights = None if plain.row_weights is None else plain.row_weights[rows] / plain.row_weights[rows].sum()
    own, generator = decided[POLICY], np.random.default_rng(solver.options.seed)
    tails = list(dict.fromkeys([None, Tail.cvar(level), problem.data.loss.tail]))
    labels = problem.table.labels if problem.table else None
    status, notes = _outcome(decided, schedule, workers)
    return Backtest(
        losses=losses,
        decisions={
            name: np.array([one.decision for one in each]).reshape(count, *problem.feasible.shape)
            for name, each in decided.items()
        },
        changes=tuple(
            row
            for name in list(losses)[1:]
            for row in changes(
                name, np.array([losses[name], losses[POLICY]]), weights, tails, schedule.every, generator
            )
        ),
        rows=rows,
        labels=tuple(labels[row] for row in rows) if labels else None,
        starts=starts,
        radii=np.array([each.radius for each in own]),
        weightings=tuple(each.weighting for each in own),
        statuses=tuple(each.status for each in own if each.status),
        status=status,
        weights=weights,
        window=None if schedule.expanding else schedule.window,
        every=schedule.every,
        level=level,
        seconds=clock.elapsed,
        notes=tuple(notes),
    )


def _standing(problem: Problem, every: int) -> Problem:
    """`problem`, whose weights are chosen for the `every` rows that a decision stands, unless it states a horizon."""
    rule = problem.radius_rule
    if problem.weighting is None or problem.weighting.horizon > 1 or (rule and rule.horizon):
        return problem
    return problem.under(replace(problem.weighting, horizon=every))


def _as_policy(name: str, baseline: Any, problem: Problem, schedule: Schedule, solver: Solver) -> Policy:
    if callable(baseline):
        return Calling(name, baseline, problem)
    if not isinstance(baseline, Problem):
        return Holding(as_decision(f"The baseline {name!r}", baseline, problem.decision_shape))
    is_alike = baseline.feasible.shape == problem.feasible.shape and baseline.labels == problem.labels
    if not is_alike or not np.array_equal(baseline.rows_in_time, schedule.rows):
        raise InputError(
            f"The baseline {name!r} must have the problem's rows and its decision, in the same order."
        )
    if maximisation := Maximisation.asked_for(baseline):
        baseline, _ = maximisation.apply(baseline, solver.options)
    return Solving(_standing(baseline, schedule.every), solver)


def _run(policies: Mapping[str, Policy], schedule: Schedule, workers: Workers) -> dict[str, list[Decided]]:
    """Each policy's decisions from the first on, as far as they have finished."""
    # Jobs go in time order, so that Ctrl-C leaves the earlier decisions of every policy.
    jobs = sorted(
        ((name, origins) for name, policy in policies.items() for origins in _stretches(policy, schedule)),
        key=_first_origin,
    )
    # A decision that depends on the last one must wait for it.
    waits = any(isinstance(each, Solving) and depends_on_holdings(each.problem) for each in policies.values())
    stages = [list(stage) for _, stage in groupby(jobs, _first_origin)] if waits else [jobs]
    decided: dict[str, list[Decided]] = {name: [] for name in policies}

    def arguments(stage: list[tuple[str, range]], job: int) -> tuple[Stretch, Array | None, str]:
        name, origins = stage[job]
        held = decided[name][-1].decision if waits and decided[name] else None
        where = f"{name}, from row {schedule.rows[origins[0]]:,} on"
        return policies[name].stretch(*schedule.parts(origins)), held, where

    for stage in stages:
        done = workers.map("back-testing", _decide, len(stage), partial(arguments, stage), local=True)
        for job, found in done.items():
            name, origins = stage[job]
            if origins[0] == schedule.origins[len(decided[name])]:
                decided[name] += found
    return decided


def _first_origin(job: tuple[str, range]) -> int:
    return job[1][0]


def _stretches(policy: Policy, schedule: Schedule) -> list[range]:
    return schedule.stretches(isinstance(policy, Solving) and policy.problem.needs_tuning)


def _decide(stretch: Stretch, held: Array | None, where: str) -> list[Decided]:
    try:
        return stretch(held)
    except Error as error:
        error.args = (f"In the back-test of {where}: {error}",)
        raise


def _losses(problem: Problem, rows: Indices, starts: Indices, decided: list[Decided]) -> Array:
    """Transaction costs are paid once, in the first row of the decision that incurs them."""
    data = problem.data.on(np.searchsorted(problem.given_rows(np.arange(problem.data.count)), rows))
    decisions = [each.decision for each in decided]
    found = []
    for first, last, z, paid in zip(
        starts, [*starts[1:], len(rows)], decisions, costs_of_changes(problem, decisions), strict=True
    ):
        losses = data.on(slice(first, last)).losses(z) - cost_of_change(problem, z)
        losses[0] += paid
        found.append(losses)
    return np.concatenate(found)


def _outcome(
    decided: Mapping[str, list[Decided]], schedule: Schedule, workers: Workers
) -> tuple[Status, list[str]]:
    status, notes = Status.CONVERGED, []
    for name, own in decided.items():
        if late := sum(each.status == Status.TIME_LIMIT for each in own):
            status = Status.TIME_LIMIT
            notes.append(f"The time limit cut short {counted(late, 'solve')} of {name}.")
    if (count := len(decided[POLICY])) < len(schedule.origins):
        status = workers.stopped or Status.INTERRUPTED
        notes.append(f"It was stopped after {count:,} of {counted(len(schedule.origins), 'decision')}.")
    return status, notes
