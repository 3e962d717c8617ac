"""Robust tours: the local search on its own, and the solves that it begins."""

from dataclasses import replace

import numpy as np
import pytest
from round_trips import all_tours, travel_times
from support import is_member, linear_as_custom

import pyfw_wdro as fw
from pyfw_wdro.algorithms.heuristics.moves import MoveSearch
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.clock import Clock
from pyfw_wdro.planner.model import model_of, oracles_of
from pyfw_wdro.sets.tours.moves import TourMoves

LINEAR, TAIL = fw.losses.Linear(), fw.losses.MeanCVaR(fw.losses.Linear(), 0.8)
CASES = {
    "default": {"loss": LINEAR, "ambiguity": fw.Wasserstein(2.0)},
    "tail": {"loss": TAIL, "ambiguity": fw.Wasserstein(1.0, metric="scaled")},
    "norm 1": {"loss": TAIL, "ambiguity": fw.Wasserstein(2.0, order=1, norm=1, metric="scaled")},
    "gain": {"loss": TAIL, "ambiguity": fw.Wasserstein(1.0), "sense": "max"},
    "reweighted": {"loss": LINEAR, "ambiguity": fw.KullbackLeibler(0.5)},
    "moments": {"loss": LINEAR, "ambiguity": fw.Moments(1.0)},
    "custom": {"loss": linear_as_custom(), "ambiguity": fw.ChiSquared(0.5)},
}


def searched(problem):
    """The state after the search alone, and the points at which it evaluated the objective."""
    options, points = Options(), []
    model = model_of(problem, oracles_of(problem, options), options)

    def subgradient(point):
        points.append(point)
        return model.subgradient(point)

    state = SolveState(model, options, Clock(), None)
    MoveSearch().run(replace(model, subgradient=subgradient), state)
    return state, points


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_the_search_finds_the_best_tour_and_the_solve_proves_it(case, constrained, directed):
    generator = np.random.default_rng(list(CASES).index(case))
    graph, times = travel_times(generator, 6 if directed else 7, 20, directed)
    tours, members, constraints = fw.sets.Tours(graph), all_tours(graph), []
    problem = fw.Problem(feasible=tours, scenarios=times, **CASES[case])
    sign, oracle = -1 if case == "gain" else 1, problem.oracle()
    values = np.array([sign * oracle(each).value for each in members])
    if constrained:
        tolls, banned = generator.random(tours.dimension), members[values.argmin()].argmax()
        budget = np.median(members @ tolls) + 1e-6
        constraints = [fw.constraints.Linear(tolls, upper=budget), tours.avoiding(tours.edges[banned])]
        allowed = (members @ tolls <= budget) & (members[:, banned] == 0)
        members, values = members[allowed], values[allowed]
    problem = fw.Problem(feasible=tours, scenarios=times, constraints=constraints, **CASES[case])
    state, result = searched(problem)[0], fw.solve(problem)
    assert is_member(state.best.decision, members)
    assert state.bound <= values.min() <= state.best.value + 1e-9 * abs(values.min())
    assert state.best.value == pytest.approx(values.min(), rel=0.02)
    assert (result.status, is_member(result.decision, members)) == ("optimal", True)
    assert sign * result.objective == pytest.approx(values.min(), rel=1e-6)


def test_a_loss_that_is_not_convex_gets_the_best_tour_and_no_bound_from_tangents():
    graph, times = travel_times(np.random.default_rng(0), 7, 10)
    loss = fw.losses.Custom(
        lambda z, batch: np.sqrt(batch @ z), lambda z, batch: batch / (2 * np.sqrt(batch @ z))[:, None]
    )
    result = fw.solve(fw.Problem(loss, fw.sets.Tours(graph), times), max_iterations=3)
    assert result.objective == pytest.approx(np.sqrt(all_tours(graph) @ times.T).mean(axis=1).min())
    assert result.lower_bound is None


def test_on_50_cities_few_scores_come_near_the_proven_optimum_and_beat_the_tour_for_mean_costs():
    graph, times = travel_times(np.random.default_rng(0), 50, 50)
    problem = fw.Problem(TAIL, fw.sets.Tours(graph), times, fw.Wasserstein(1.0))
    (state, points), result = searched(problem), fw.solve(problem, tolerance=0.01)
    assert (result.status, len(points) < 600) == ("optimal", True)
    assert state.best.value <= 1.01 * result.lower_bound
    assert state.best.value < problem.oracle()(problem.feasible.minimize(times.mean(axis=0))).value


def test_penalties_lead_the_search_to_a_tour_within_a_tight_budget():
    generator = np.random.default_rng(0)
    graph, times = travel_times(generator, 40, 20)
    tours, tolls = fw.sets.Tours(graph), generator.random(graph.number_of_edges())
    budget = fw.constraints.Linear(tolls, upper=6)  # the shortest tour pays about 20
    state = searched(fw.Problem(LINEAR, tours, times, fw.Wasserstein(1.0), [budget]))[0]
    assert tours.checked(state.best.decision) is not None
    assert tolls @ state.best.decision <= 6


@pytest.mark.parametrize("directed", [False, True])
def test_a_solve_without_any_time_still_has_a_tour(directed):
    graph, times = travel_times(np.random.default_rng(0), 120, 10, directed)
    tours = fw.sets.Tours(graph)
    result = fw.solve(fw.Problem(TAIL, tours, times, fw.Wasserstein(1.0)), time_limit=1e-9)
    assert (result.status, sorted(tours.route(result.decision))) == ("time_limit", list(graph))


@pytest.mark.parametrize("calls", range(4))
def test_ctrl_c_in_any_call_of_the_search_still_gives_a_tour(calls, monkeypatch):
    graph, times = travel_times(np.random.default_rng(0), 30, 10)
    tours, search, countdown = fw.sets.Tours(graph), TourMoves.searched, iter(range(calls, -999, -1))

    def interrupted(*arguments):
        if not next(countdown):
            raise KeyboardInterrupt
        return search(*arguments)

    monkeypatch.setattr(TourMoves, "searched", interrupted)
    result = fw.solve(fw.Problem(TAIL, tours, times, fw.Wasserstein(1.0)))
    assert (result.status, sorted(tours.route(result.decision))) == ("interrupted", list(graph))


def test_without_a_proof_no_mip_is_solved(monkeypatch):
    graph, times = travel_times(np.random.default_rng(0), 7, 10)
    problem = fw.Problem(TAIL, fw.sets.Tours(graph), times, fw.Wasserstein(1.0))
    monkeypatch.setattr(fw.sets.Tours, "vertex", lambda *_: pytest.fail("the exact LMO was called"))
    best = min(problem.oracle()(each).value for each in all_tours(graph))
    assert fw.solve(problem, prove=False).objective == pytest.approx(best)
