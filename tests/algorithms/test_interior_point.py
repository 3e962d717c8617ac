"""The interior-point method on sets that it is not chosen for, and when it is stopped or falls short."""

import desks
import numpy as np
import pytest

import pyfw_wdro as fw
from pyfw_wdro.algorithms.interior_point.path import Breakdown, CentralPath

COSTS = np.random.default_rng(1).normal(0.3, 1, (40, 4))
SETS = {
    "simplex": fw.sets.Simplex(4),
    "large box": fw.sets.Box(np.full(4, 1e5), 3e6),
    "rows on pairs": fw.sets.Polytope([[1, -1, 0, 0], [0, -2, -1, 0]], [-0.2, -1], lower=-1, upper=1),
    "repeated equation": fw.sets.Polytope(A_eq=[[1, 1, 1, 1], [2, 2, 2, 2]], b_eq=[1, 2], upper=[1, 0, 1, 1]),
}


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("loss", [fw.losses.Linear(), fw.losses.MeanCVaR(fw.losses.Linear(), 0.9)])
@pytest.mark.parametrize("ambiguity", [fw.Wasserstein(0.3), fw.Moments(0.1, 1.5)])
def test_it_proves_the_same_optimum_as_cutting_planes(name, loss, ambiguity):
    problem = fw.Problem(loss, SETS[name], COSTS, ambiguity)
    result, other = (fw.solve(problem, method=method) for method in ("interior_point", "bundle"))
    assert result.status == "optimal"
    assert not any("bundle" in note for note in result.notes)
    assert result.lower_bound <= other.objective
    assert result.objective == pytest.approx(other.objective, rel=1e-6)


@pytest.mark.parametrize("steps", [0, 2, 6])
def test_an_early_stop_leaves_a_feasible_decision_and_a_true_bound(steps):
    problem = desks.problem(fw.Wasserstein(0.1), **desks.LIMITS)
    result = fw.solve(problem, max_iterations=steps)
    assert (result.method, result.status) == ("interior_point", "iteration_limit")
    assert problem.domain.checked(result.decision) is not None
    assert result.lower_bound <= fw.solve(problem).objective <= result.objective


def test_cutting_planes_go_on_after_a_breakdown(monkeypatch):
    def break_down(path):
        raise Breakdown

    problem = desks.problem(fw.Wasserstein(0.1), **desks.LIMITS)
    expected = fw.solve(problem).objective
    monkeypatch.setattr(CentralPath, "step", break_down)
    result = fw.solve(problem)
    assert (result.status, result.objective) == ("optimal", pytest.approx(expected))
    assert any("bundle method went on" in note for note in result.notes)


@pytest.mark.parametrize(
    ("feasible", "ambiguity", "reason"),
    [
        (fw.sets.ChooseK(4, 2), None, "convex set"),
        (fw.sets.Simplex(4), fw.ChiSquared(0.1), "linear loss under"),
    ],
)
def test_it_says_what_it_needs(feasible, ambiguity, reason):
    with pytest.raises(fw.errors.UnsupportedError, match=reason):
        fw.solve(fw.Problem(fw.losses.Linear(), feasible, COSTS, ambiguity), method="interior_point")
