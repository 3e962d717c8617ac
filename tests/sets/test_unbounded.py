"""A model's set may be unbounded while its objective is not."""

import cvxpy as cp
import numpy as np
import pytest
from conic import reweighted, root_of
from support import dense_metric

import pyfw_wdro as fw
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.sets.formulated import Polyhedron

LINEAR = fw.losses.Linear()
COSTS = np.random.default_rng(0).normal([-0.3, 0.1, 0.0, 0.2], 1, (60, 4))


def long_short(whole=(), total=1.0):
    """Free amounts with a given total. At the mean costs, one of them can grow without end."""
    free, rows = np.full(4, np.inf), Rows.dense(np.ones((1, 4)), total, total)
    return Polyhedron(Formulation(-free, free, np.isin(np.arange(4), whole), [rows]), list("abcd"))


def least(radius, total=1.0, first=None):
    z = cp.Variable(4)
    objective = COSTS.mean(axis=0) @ z + radius * cp.norm(root_of(dense_metric("mahalanobis", COSTS)).T @ z)
    return cp.Problem(
        cp.Minimize(objective), [cp.sum(z) == total, *([] if first is None else [z[0] == first])]
    ).solve(cp.CLARABEL)


@pytest.mark.parametrize("method", ["auto", "bundle"])
def test_the_radius_may_be_all_that_bounds_the_objective(engine, method):
    problem = fw.Problem(LINEAR, long_short(), COSTS, fw.Wasserstein(1.0))
    result = fw.solve(problem, method=method, engine=engine if method == "auto" else "embedded")
    assert (result.status, result.objective) == ("optimal", pytest.approx(least(1.0), rel=2e-6))


@pytest.mark.parametrize("prove", [None, False])
def test_that_holds_with_a_free_integer_too(prove):
    result = fw.solve(fw.Problem(LINEAR, long_short([0], 7.5), COSTS, fw.Wasserstein(1.0)), prove=prove)
    optimum = min(least(1.0, 7.5, first) for first in range(9))
    assert result.lower_bound <= optimum * (1 + 1e-7)
    assert result.objective == pytest.approx(optimum, rel=2e-6 if prove is None else 0.05)
    assert result.decision[0] % 1 == 0


def test_an_objective_known_only_by_its_subgradients_is_bounded_by_cuts():
    z, ambiguity = cp.Variable(4), fw.ChiSquared(1.0)
    objective, constraints = reweighted(ambiguity, COSTS @ z, COSTS)
    optimum = cp.Problem(cp.Minimize(objective), [cp.sum(z) == 1, *constraints]).solve(cp.CLARABEL)
    result = fw.solve(fw.Problem(LINEAR, long_short(), COSTS, ambiguity), engine="embedded")
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, rel=2e-6))


def test_a_convex_loss_of_ones_own_needs_no_bounds():
    loss = fw.losses.Custom(lambda z, b: ((z - b) ** 2).sum(axis=1), lambda z, b: 2 * (z - b), convex=True)
    result = fw.solve(fw.Problem(loss, long_short(), COSTS), engine="embedded")
    mean = COSTS.mean(axis=0)
    assert result.decision == pytest.approx(mean + (1 - mean.sum()) / 4, abs=5e-3)


@pytest.mark.parametrize("ambiguity", [None, fw.Wasserstein(0.1), fw.KullbackLeibler(0.01)], ids=str)
@pytest.mark.parametrize("integer", [False, True])
@pytest.mark.parametrize(("sense", "way"), [("min", "fall"), ("max", "rise")])
def test_an_objective_without_an_optimum_names_the_variable_that_runs_away(ambiguity, integer, sense, way):
    lower, upper = np.array([0, -np.inf, 0]), np.array([5, np.inf, 5])
    feasible = Polyhedron(Formulation(lower, upper, np.full(3, integer)), ["make", "sell", "keep"])
    problem = fw.Problem(LINEAR, feasible, COSTS[:, :3] + 3, ambiguity, sense=sense)
    with pytest.raises(UnboundedError, match=f"no finite optimum: variable sell can {way} without end"):
        fw.solve(problem, engine="embedded")


def test_a_method_that_needs_every_direction_says_which_variable_lacks_a_bound():
    problem = fw.Problem(LINEAR, long_short(), COSTS, fw.Wasserstein(1.0))
    with pytest.raises(UnboundedError, match=r"The set is unbounded: variable [a-d] can"):
        fw.solve(problem, batch_size=8, engine="embedded")


def test_a_decision_has_no_traces_of_the_vertices_that_the_method_has_left():
    simplex = Formulation(
        np.zeros(5), np.full(5, np.inf), np.zeros(5, bool), [Rows.dense(np.ones((1, 5)), 9, 9)]
    )
    for seed in range(30):
        costs = np.random.default_rng(seed).lognormal(np.linspace(0, 1, 5), 0.5, (30, 5))
        problem = fw.Problem(fw.losses.MeanCVaR(LINEAR, 0.9), Polyhedron(simplex), costs, fw.Wasserstein(0.3))
        decision = fw.solve(problem, engine="embedded").decision
        assert decision[decision != 0].min() > 1e-5


@pytest.mark.parametrize("whole", [(), (0,)])
@pytest.mark.parametrize("radius", [0, 0.05])
def test_a_chance_constraint_may_be_all_that_bounds_the_objective(whole, radius):
    """The cost stays below 20 on the worst tenth of the days."""
    above = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-20)])
    chance = fw.constraints.Chance(above, COSTS, alpha=0.1, ambiguity=None)
    result = fw.solve(fw.Problem(LINEAR, long_short(whole), COSTS, fw.Wasserstein(radius), chance))

    z = cp.Variable(4)
    risk = cp.norm(root_of(dense_metric("mahalanobis", COSTS)).T @ z)
    objective = cp.Minimize(COSTS.mean(axis=0) @ z + radius * risk)
    rows = [cp.sum(z) == 1, cp.sum_largest(COSTS @ z, 6) / 6 <= 20]
    cases = [[z[0] == first] for first in range(15)] if whole else [[]]
    optimum = min(cp.Problem(objective, rows + case).solve(cp.CLARABEL) for case in cases)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, rel=2e-6))
