"""HiGHS's search on an outer approximation, against enumeration, a conic solver and SciPy's `milp`."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from conic import root_of
from scipy.optimize import Bounds, LinearConstraint, milp
from support import dense_metric, published

import pyfw_wdro as fw
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.algorithms.outer_approximation.points import Accuracy, Points
from pyfw_wdro.algorithms.outer_approximation.program import outer_program
from pyfw_wdro.highs import mip
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.losses.selected_costs import ModelCosts
from pyfw_wdro.planner.model import model_of, oracles_of
from pyfw_wdro.sets.formulated import Polyhedron

LINEAR = fw.losses.Linear()
TAIL = fw.losses.MeanCVaR(LINEAR, level=0.85)
AMBIGUITIES = {
    "none": None,
    "default": fw.Wasserstein(0.6),
    "scaled": fw.Wasserstein(1.0, metric="scaled"),
    "order 1, norm 1": fw.Wasserstein(0.3, order=1, norm=1, metric="scaled"),
    "norm inf": fw.Wasserstein(0.3, norm=np.inf, metric="scaled"),
    "support": fw.Wasserstein(0.5, order=1, norm=1, metric="scaled", support=(-np.inf, 0)),
    "moments": fw.Moments(0.5, 1.5),
    "kl": fw.KullbackLeibler(0.3),
}


def gains(generator, size, count=40):
    """Negative costs that are skewed, and share a common factor."""
    noise = generator.standard_normal((count, size)) + generator.standard_normal((count, 1))
    return -generator.uniform(1, 3, size) * np.exp(generator.uniform(0.1, 0.5, size) * noise)


def packing(seed, loss, ambiguity):
    """Six items of which one may be taken, and two of which three may, under two limits. Also its solutions."""
    generator, upper = np.random.default_rng(seed), np.array([1] * 6 + [3] * 2)
    weights = generator.uniform(1, 5, (2, 8))
    limits = 0.45 * weights @ upper
    grid = np.array(list(itertools.product(*(range(most + 1) for most in upper))), float)
    feasible = fw.sets.Polytope(weights, limits, upper=upper, integer=True)
    solutions = grid[(grid @ weights.T <= limits).all(axis=1)]
    return fw.Problem(loss, feasible, gains(generator, 8), ambiguity), solutions


@pytest.fixture
def searches(monkeypatch):
    """The warm start of each search that HiGHS makes at tight tolerances."""
    starts, search = [], mip.search

    def recorded(program, units, limits, keep, start=None):
        starts.append(start)
        return search(program, units, limits, keep, start)

    monkeypatch.setattr(mip, "search", recorded)
    return starts


@pytest.mark.parametrize("loss", [LINEAR, TAIL], ids=["mean", "tail"])
@pytest.mark.parametrize("name", AMBIGUITIES)
def test_it_proves_the_optimum_of_enumeration(loss, name):
    problem, solutions = packing(len(name), loss, AMBIGUITIES[name])
    assert "outer approximation" in str(fw.explain(problem))
    result, least = fw.solve(problem), min(map(problem.oracle().value, solutions))
    assert least < 0  # the empty choice would be too easy
    assert result.status == "optimal"
    assert result.objective == pytest.approx(least, rel=1e-6)
    assert result.lower_bound <= least + 1e-12 * abs(least)


@pytest.mark.parametrize("name", ["default", "scaled", "moments", "kl"])
def test_the_program_is_below_the_objective_and_meets_it_at_the_visited_points(name):
    problem, solutions = packing(1, TAIL, AMBIGUITIES[name])
    model, points = model_of(problem, oracles_of(problem, Options()), Options()), Points()
    chosen = solutions[np.random.default_rng(0).permutation(len(solutions))[:12]]
    for point in chosen[:3]:
        points.add(point, model.value(point))
    program = outer_program(model, problem.feasible.formulation(), points, Accuracy(0.0, np.inf))
    formulation, rows = program.formulation, program.formulation.matrix
    matrix = np.zeros((len(rows.lower), len(program.costs)))
    matrix[rows.row, rows.column] = rows.value
    for place, point in enumerate(chosen):
        bounds = Bounds(*(np.r_[point, end[8:]] for end in (formulation.lower, formulation.upper)))
        constraints = LinearConstraint(matrix, rows.lower, rows.upper)
        found = milp(program.costs, constraints=constraints, integrality=formulation.integer, bounds=bounds)
        shortfall = (model.value(point) - found.fun - program.constant) / abs(model.value(point))
        assert -1e-6 <= shortfall <= (1e-5 if place < 3 else np.inf)


def plants(seed, big=None, unit=1.0, upper=np.inf):
    """Three plants with a charge for opening serve two needs. Amounts count in `unit`s, and have uncertain costs."""
    generator = np.random.default_rng(seed)
    needs, charges, costs = generator.uniform(5, 20, 2), generator.uniform(5, 15, 3), -gains(generator, 6)
    serving, making = np.tile(np.eye(2), 3), np.kron(np.eye(3), np.ones(2))
    rows = [
        Rows.dense(serving, needs / unit, np.inf),
        Rows.dense(np.hstack([making, -np.eye(3) * (big or needs.sum() / unit)]), -np.inf, 0),
    ]
    formulation = Formulation(np.zeros(9), np.r_[np.full(6, upper), np.ones(3)], np.arange(9) >= 6, rows)
    loss = ModelCosts(np.arange(6), np.r_[np.zeros(6), charges], 100.0)
    problem = fw.Problem(loss, Polyhedron(formulation), costs * unit, fw.Wasserstein(2.0))

    amounts, opened = cp.Variable(6, nonneg=True), cp.Parameter(3)
    risk = cp.norm(root_of(dense_metric("mahalanobis", costs)).T @ amounts)
    conic = cp.Problem(
        cp.Minimize(costs.mean(axis=0) @ amounts + 2 * risk + charges @ opened + 100),
        [serving @ amounts >= needs, making @ amounts <= needs.sum() * opened],
    )
    values = []
    for opened.value in np.array(list(itertools.product((0.0, 1.0), repeat=3)))[1:]:
        values.append(conic.solve(cp.CLARABEL))
    return problem, min(values)


@pytest.mark.parametrize("form", [{}, {"big": 1e9}, {"unit": 1e-7}, {"unit": 1e6}, {"upper": 1e15}], ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_continuous_amounts_match_a_conic_solver_however_they_are_scaled(seed, form):
    problem, least = plants(seed, **form)
    result = fw.solve(problem)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(least, rel=2e-6)
    assert result.lower_bound <= least * (1 + 1e-7)


def test_a_plain_model_takes_one_search_as_it_is_stated(searches):
    problem, solutions = packing(0, LINEAR, None)
    result = fw.solve(problem)
    assert result.objective == pytest.approx((solutions @ problem.scenarios.mean(axis=0)).min())
    assert (result.status, searches) == ("optimal", [])


def test_a_start_becomes_the_first_incumbent():
    problem, solutions = packing(2, TAIL, fw.Wasserstein(3.0))
    best = min(solutions, key=problem.oracle().value)
    assert fw.solve(problem, tolerance=10).objective > problem.oracle().value(best)
    assert np.array_equal(fw.solve(problem, tolerance=10, start=best).decision, best)


def test_only_the_first_fold_searches_without_an_earlier_decision(searches):
    problem, _ = packing(3, LINEAR, fw.Wasserstein(fw.CrossValidation(folds=4, radii=[0.5, 2])))
    result = fw.solve(problem)
    assert result.held_out.folds == 4
    # Those are the loose solve at the default radius, the first fold's first radius, and the LMO at the mean.
    assert sum(start is None for start in searches) <= 3 < len(searches)


def test_no_fold_learns_of_later_rows_through_shared_decisions():
    problem, _ = packing(4, LINEAR, fw.Wasserstein(fw.CrossValidation(folds=4, radii=[0.5, 2])))
    changed = problem.scenarios.copy()
    changed[-5:] = changed[-5:, ::-1] * 10
    before, after = (
        fw.solve(fw.Problem(LINEAR, problem.feasible, costs, problem.ambiguity)).held_out
        for costs in (problem.scenarios, changed)
    )
    assert np.array_equal(before.objectives, after.objectives)
    assert np.array_equal(before.losses[:, :-5], after.losses[:, :-5])


def market_split(ambiguity):
    """Cornuéjols and Dawande's instances, whose proofs take any solver millions of nodes."""
    generator = np.random.default_rng(0)
    weights = generator.integers(0, 100, (6, 50))
    rows = Rows.dense(np.hstack([weights, np.eye(6), -np.eye(6)]), *[weights.sum(axis=1) // 2] * 2)
    formulation = Formulation(
        np.zeros(62), np.r_[np.ones(50), np.full(12, np.inf)], np.arange(62) < 50, [rows]
    )
    loss = ModelCosts(np.arange(50, 62), np.zeros(62), 5.0)
    return fw.Problem(loss, Polyhedron(formulation), -gains(generator, 12), ambiguity)


@pytest.mark.parametrize("ambiguity", [None, fw.Wasserstein(1.0)], ids=["plain", "robust"])
def test_a_time_limit_keeps_the_decision_and_the_bound(ambiguity):
    problem = market_split(ambiguity)
    result = fw.solve(problem, time_limit=1)
    assert result.status == "time_limit"
    assert problem.feasible.checked(result.decision) is not None
    assert 5 - 1e-5 <= result.lower_bound < result.objective


def test_the_default_effort_ends_and_says_so(monkeypatch):
    monkeypatch.setattr("pyfw_wdro.algorithms.outer_approximation.tally._EFFORT", 0)
    result = fw.solve(market_split(None))
    assert result.status == "iteration_limit"
    assert any("default effort" in note for note in result.notes)


@pytest.mark.parametrize("ambiguity", [None, fw.Wasserstein(1.0)], ids=["plain", "robust"])
def test_rows_that_no_whole_numbers_meet_are_an_empty_set(ambiguity):
    rows = Rows.dense(np.array([[2.0, -2.0]]), 1, 1)
    feasible = Polyhedron(Formulation(np.zeros(2), np.full(2, np.inf), np.ones(2, bool), [rows]))
    with pytest.raises(fw.errors.EmptySetError):
        fw.solve(fw.Problem(LINEAR, feasible, gains(np.random.default_rng(0), 2), ambiguity), time_limit=20)


def test_a_whole_number_that_meets_its_row_up_to_rounding_is_kept():
    assert 7 / 0.07 < 100
    feasible = fw.sets.Polytope([[0.07]], [7], upper=200, integer=True)
    assert feasible.minimize([-1]) == [100]


@pytest.mark.parametrize(("name", "optimum"), [("p0033", 3089), ("egout", 568.1007), ("flugpl", 1201500)])
def test_files_of_miplib_reach_their_published_optima(name, optimum):
    result = fw.solve(fw.read_model(published("miplib3", f"{name}.mps.gz")).problem())
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, rel=1e-6))
