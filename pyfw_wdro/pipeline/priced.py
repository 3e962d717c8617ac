"""The Lagrangian method from start to finish, for a loss with a market on a product of sets with runs."""

import math
from dataclasses import replace
from itertools import count

import numpy as np

from pyfw_wdro.algorithms.incumbent import Incumbent
from pyfw_wdro.algorithms.lagrangian.diving import dive, neighbourhood
from pyfw_wdro.algorithms.lagrangian.dual import Coupled, Lagrangian
from pyfw_wdro.algorithms.lagrangian.local_search import descend_by_stretches
from pyfw_wdro.algorithms.run import Run
from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.base import BlockSeparable
from pyfw_wdro.oracles.base import Oracle
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import Status, relative_gap
from pyfw_wdro.sets.base import CartesianProduct, HasRuns

_EFFORT = 2500  # passes over the blocks on one scenario
_POLISH = 4e6  # roughly in microseconds of the loss, for local search
_ROOT_STEPS, _ROUNDS, _PATIENCE = 200, 4, 150


def has_prices(problem: Problem) -> bool:
    loss, feasible = problem.data.loss, problem.domain
    if not (
        isinstance(loss, BlockSeparable)
        and isinstance(feasible, CartesianProduct)
        and problem.data.local
        and not loss.tail
    ):
        return False
    return all(isinstance(part, HasRuns) and part.dimension == loss.width for part in feasible.parts)


class PricedSearch:
    """Any distribution in the set gives a bound. Each round mixes in the worst for the latest decision."""

    def __init__(self, problem: Problem, judge: Oracle) -> None:
        self._problem, self._judge = problem, judge
        self._points, self._weights = (
            problem.data.all_points,
            np.full(problem.data.count, 1 / problem.data.count),
        )

    def __call__(self, run: Run, best: Incumbent, generator: np.random.Generator) -> Status:
        feasible, plan, robust = self._problem.domain, run.plan, self._problem.adversary is not None
        endless = plan.endless(run.clock.remaining)
        effort = 0 if plan.prove is False else _EFFORT * plan.effort * 10 / (9 + len(self._points))
        best.hold(feasible.nearest(np.ones(feasible.dimension)))
        if not robust:
            return self._minimise(run, best, best, math.inf if endless else effort, generator)
        for done in range(4 * _ROUNDS if endless else _ROUNDS):
            own = Incumbent(feasible.checked, self._cost)
            self._minimise(run, own, best, effort / _ROUNDS, generator)
            best.offer(own.decision)
            if relative_gap(best.value, run.bound) <= plan.tolerance:
                return Status.CONVERGED
            self._mix(own.decision, 2 / (done + 2))
        return Status.ITERATION_LIMIT

    def _minimise(
        self, run: Run, own: Incumbent, best: Incumbent, effort: float, generator: np.random.Generator
    ) -> Status:
        """Under the present distribution, whose cost `own` measures."""
        (coupled, exact), tolerance = self._coupled(False), run.plan.tolerance
        root = Lagrangian(coupled)
        bound, halfway = root.value, run.clock.remaining / 2
        for _ in range(_ROOT_STEPS):
            root.step()
            bound, point = max(bound, root.value), root.point.reshape(-1)
            run.bound = max(run.bound, bound)
            if best.value == own.value == math.inf:
                best.hold(self._rounded_up(point))
            run.step(point, root.value + max(root.promise, 0.0))
            if root.promise <= max(1e-7, min(tolerance, 0.02) / 200) * abs(root.value):
                break
            if run.clock.remaining < halfway:
                break

        def offer(solution: Array) -> float:
            value = self._cost(solution)
            if own.offer(solution, value) and own is not best:
                best.hold(own.decision, value)
            return value

        if halfway < math.inf:  # a dive may not end in time, and then a stop would find nothing scored
            offer(self._rounded_up(point))
        if not exact:  # a relaxation's answers would fall short, so the dives get a restriction
            root = Lagrangian(replace(self._coupled(True)[0], guess=root.centre))

        feasible, improved = self._problem.domain, 0
        assert isinstance(feasible, CartesianProduct)
        trials = int(run.plan.effort * _POLISH / (len(self._points) * self._problem.data.loss.costly))
        trials *= trials > feasible.dimension  # else most moves would go untried
        for attempt in count():
            dual, before = root.copy(), own.value
            if attempt % 3 and own.value < math.inf:
                dual.force(neighbourhood(own.decision.reshape(root.forced.shape), root.point, generator))
            cutoff = own.value - 1e-4 * abs(own.value) if own.value < math.inf else math.inf
            dive(dual, coupled.sizes, cutoff, offer, generator if attempt else None)
            if own.value == math.inf:
                offer(self._rounded_up(root.point.reshape(-1)))
            if own.value < before and relative_gap(own.value, bound) > tolerance:
                trials = descend_by_stretches(feasible.parts, own, trials, generator)
            improved = attempt if own.value < before else improved
            if relative_gap(own.value, bound) <= tolerance or attempt > improved + _PATIENCE:
                return Status.CONVERGED
            if root.passes + attempt > effort:
                break
        return Status.ITERATION_LIMIT

    def _rounded_up(self, point: Array) -> Array:
        """Too much of a first stage costs less than too little."""
        return self._problem.domain.nearest(np.ceil(point - 0.02))

    def _cost(self, solution: Array) -> float:
        return float(self._weights @ self._problem.data.loss.values(solution, self._points))

    def _mix(self, solution: Array, share: float) -> None:
        origins, weights, shifts = self._judge.worst_case(solution)
        points = np.vstack([self._points, self._problem.data.points(origins) + shifts])
        points, place = np.unique(points, axis=0, return_inverse=True)
        mixed = np.bincount(place.reshape(-1), np.r_[(1 - share) * self._weights, share * weights])
        self._points, self._weights = points[mixed > 0], mixed[mixed > 0].astype(float)

    def _coupled(self, cautious: bool) -> tuple[Coupled, bool]:
        """And whether it is exact."""
        loss, feasible = self._problem.data.loss, self._problem.domain
        assert isinstance(loss, BlockSeparable)
        assert isinstance(feasible, CartesianProduct)
        market, parts = (
            loss.market(self._points, self._weights, cautious),
            [part for part in feasible.parts if isinstance(part, HasRuns)],
        )

        def answer(block: int, prices: Array, forced: Array) -> tuple[float, Array, Array]:
            score, solution = parts[block].cheapest(*market.run_costs(block, prices), forced)
            return score, solution, market.supply(block, prices, solution)

        terms = market.least, market.most, market.lowest, market.highest, market.weights
        return Coupled(terms, market.guess, market.sizes, loss.width, answer), market.exact
