import pickle
import time

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from support import (
    METRICS,
    all_trees,
    correlated,
    dense_metric,
    generators,
    is_member,
    linear_as_custom,
    logistic,
    some_metric,
)

import pyfw_wdro as fw

GRAPH = nx.complete_graph(5)
ROWS = correlated(np.random.default_rng(0), 12, 10)


def tree_problem(loss=None, rows=ROWS, radius=1.0, **options):
    return fw.Problem(
        loss or fw.losses.Linear(), fw.sets.SpanningTrees(GRAPH), rows, fw.Wasserstein(radius, **options)
    )


@given(generators, st.sampled_from(METRICS))
def test_a_robust_portfolio_matches_a_conic_solver(engine, generator, kind):
    rows, metric = correlated(generator, 15, 6), some_metric(kind, 6, generator)
    z, root = cp.Variable(6, nonneg=True), np.linalg.cholesky(dense_metric(metric, rows))
    least = cp.Problem(cp.Minimize(rows.mean(0) @ z + 2 * cp.norm(root.T @ z)), [cp.sum(z) == 1]).solve(
        cp.CLARABEL
    )
    problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(6), rows, fw.Wasserstein(2, metric=metric))
    result = fw.solve(problem, engine=engine)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(least, rel=1e-6)
    assert result.lower_bound <= least + 1e-7
    assert result.empirical == pytest.approx(rows.mean(0) @ result.decision)


@pytest.mark.parametrize("slopes", [True, False])
@pytest.mark.parametrize(
    ("options", "error"), [({}, 1e-6), ({"batch_size": 10}, 1e-2)], ids=["whole", "batches"]
)
def test_robust_least_squares_reaches_its_known_form(engine, slopes, options, error):
    # Under the identity metric the worst case is (RMSE + radius·‖z‖)².
    rows, z = correlated(np.random.default_rng(1), 40, 4), cp.Variable(4, nonneg=True)
    worst = cp.norm(rows @ z - 2) / 40**0.5 + 0.2 * cp.norm(z)
    least = cp.Problem(cp.Minimize(worst), [cp.sum(z) == 1]).solve(cp.CLARABEL) ** 2
    loss = fw.losses.Custom(
        lambda z, b: (b @ z - 2) ** 2,
        lambda z, b: 2 * (b @ z - 2)[:, None] * b,
        (lambda z, b: 2 * (b @ z - 2)[:, None] * z) if slopes else None,
        convex=True,
    )
    problem = fw.Problem(loss, fw.sets.Simplex(4), rows, fw.Wasserstein(0.2, metric="identity"))
    result = fw.solve(problem, engine=engine, **options)
    assert result.objective == pytest.approx(least, rel=error)
    assert result.lower_bound <= least + 1e-8
    assert result.status != "optimal"


def test_the_published_algorithm_comes_within_a_percent_of_the_minimum_of_f(engine):
    rows = 1 + 0.3 * np.random.default_rng(0).standard_normal((30, 5))
    radius, epsilon, sigma = 0.5, 0.1, 0.2

    def smoothed(y):
        u = y[5] + epsilon / (2 * sigma**2)
        entropy = epsilon * 5 / 2 * np.log(2 * sigma**2 * u / epsilon)
        return y[5] * radius**2 - entropy + rows.mean(0) @ y[:5] + y[:5] @ y[:5] / (4 * u)

    budget = {"type": "eq", "fun": lambda y: y[:5].sum() - 1}
    least = minimize(smoothed, np.full(6, 0.2), bounds=[(0, None)] * 6, constraints=budget, tol=1e-12).fun
    ball = fw.Wasserstein(radius, metric="identity", epsilon=epsilon, sigma=sigma)
    problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(5), rows, ball)
    result = fw.solve(
        problem, engine=engine, estimator="plain", method="momentum", multiplier="joint", batch_size=10
    )
    assert least - 1e-9 <= smoothed(np.append(result.decision, result.multiplier)) <= 1.01 * least
    assert least - 1e-9 <= result.smoothed < result.objective
    assert (result.history["effective_samples"] >= 1).all()


def test_a_joint_multiplier_that_ends_on_its_bound_says_so(engine):
    options = {"engine": engine, "multiplier": "joint", "method": "momentum"}
    assert "upper end" in fw.solve(tree_problem(), multiplier_bound=0.01, **options).summary()
    assert "upper end" not in fw.solve(tree_problem(), **options).summary()


@given(generators, st.sampled_from([1000.0, 1e-6]), st.booleans())
def test_a_change_of_units_changes_no_decision(generator, unit, quadratic):
    rows = correlated(generator, 9, 100).reshape(9, 10, 10) if quadratic else correlated(generator, 9, 10)
    loss = fw.losses.Quadratic() if quadratic else fw.losses.Linear()
    first, second = (fw.solve(tree_problem(loss, rows * scale), engine="embedded") for scale in (1, unit))
    assert (first.decision == second.decision).all()
    assert second.objective == pytest.approx(unit * first.objective)


@pytest.mark.parametrize(("unit", "shift"), [(1000, 0), (1e-6, 0), (1, 1e6)])
def test_units_and_a_constant_change_no_decision_of_a_custom_loss(unit, shift):
    def decision(unit, shift):
        problem = fw.Problem(linear_as_custom(shift), fw.sets.Simplex(10), ROWS * unit, fw.Wasserstein(3))
        return fw.solve(problem, engine="embedded").decision

    assert np.count_nonzero(decision(1, 0)) > 1
    assert decision(unit, shift) == pytest.approx(decision(1, 0), abs=1e-4)


def test_radius_zero_and_no_ambiguity_are_the_minimum_tree_of_the_means(engine):
    trees = all_trees(GRAPH)
    for problem in (
        tree_problem(radius=0),
        fw.Problem(fw.losses.Linear(), fw.sets.SpanningTrees(GRAPH), ROWS),
    ):
        result = fw.solve(problem, engine=engine)
        assert result.status == "optimal"
        assert result.objective == result.empirical == pytest.approx((trees @ ROWS.mean(0)).min())


def test_the_summary_says_when_robustness_is_void_or_goes_negative():
    assert "provably equals ERM" in fw.solve(tree_problem(metric="identity"), engine="embedded").summary()
    assert "provably" not in fw.solve(tree_problem(), engine="embedded").summary()
    for loss in (fw.losses.Linear(), linear_as_custom()):
        flat = fw.Problem(loss, fw.sets.Box(-np.ones(10), 0), np.abs(ROWS), fw.Wasserstein(3))
        assert "support" in fw.solve(flat, engine="embedded").summary()
    assert "support" not in fw.solve(tree_problem(rows=ROWS + 100), engine="embedded").summary()


@pytest.mark.parametrize("method", ["auto", "momentum"])
def test_a_constant_loss_gives_a_member(engine, method):
    constant = fw.losses.Custom(lambda z, b: np.ones(len(b)), lambda z, b: 0 * b, lambda z, b: 0 * b)
    result = fw.solve(tree_problem(constant), engine=engine, method=method, max_iterations=20)
    assert is_member(result.decision, all_trees(GRAPH))
    assert result.objective == 1


@pytest.mark.parametrize("method", ["auto", "momentum"])
@pytest.mark.parametrize("radius", [0, 1])
@pytest.mark.parametrize("failing", [2, 3, 4, 7])
def test_a_nan_from_the_loss_is_an_error_that_no_lmo_sees(engine, method, radius, failing):
    calls, directions = iter(range(1, 10**6)), []

    def flaky(z, batch):
        return np.logaddexp(0, -batch @ z) * (np.nan if next(calls) == failing else 1)

    loss = fw.losses.Custom(flaky, logistic().grad_z, logistic().grad_xi)
    ball = fw.sets.Callback(lambda d: directions.append(d) or -d / np.linalg.norm(d), 10, convex=True)
    with pytest.raises(
        fw.errors.NonFiniteError, match=r"loss 'flaky' returned nan from value at iteration \d"
    ):
        fw.solve(fw.Problem(loss, ball, ROWS - 2, fw.Wasserstein(radius)), engine=engine, method=method)
    assert np.isfinite(directions).all()


@pytest.mark.parametrize("radius", [0, 1])
def test_a_time_limit_with_a_slow_loss_gives_a_tree_after_few_calls(engine, radius):
    calls = []

    def slow(z, batch):
        calls.append(time.sleep(0.1))
        return np.logaddexp(0, -batch @ z)

    loss = fw.losses.Custom(slow, logistic().grad_z, logistic().grad_xi)
    result = fw.solve(tree_problem(loss, radius=radius), engine=engine, time_limit=0.2)
    assert result.status == "time_limit"
    assert is_member(result.decision, all_trees(GRAPH))
    assert result.objective >= result.empirical > 0
    assert len(calls) <= 10


def test_a_solve_touches_neither_the_callers_arrays_nor_the_global_seed(engine):
    rows, variances, start = ROWS.copy(), np.ones(10), np.full(10, 0.4)
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    for array in (rows, variances, start):
        array.flags.writeable = False
    for estimator in ("exact", "tilted", "plain"):
        for metric in ("auto", variances):
            fw.solve(
                tree_problem(rows=rows, metric=metric),
                engine=engine,
                estimator=estimator,
                start=start,
                max_iterations=5,
            )
    assert (rows == ROWS).all()
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


def test_a_result_is_plain_data(engine):
    result = fw.solve(tree_problem(), engine=engine)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.summary() == result.summary()
    assert (copy.active_set.vertices == result.active_set.vertices).all()
    assert len({len(column) for column in result.history.values()}) == 1


def test_a_stochastic_iteration_reads_only_its_batch():
    sizes = []
    loss = fw.losses.Custom(
        logistic().value, lambda z, b: sizes.append(len(b)) or logistic().grad_z(z, b), logistic().grad_xi
    )
    rows = np.random.default_rng(0).standard_normal((20_000, 3))
    problem = fw.Problem(loss, fw.sets.Simplex(3), rows, fw.Wasserstein(0.2))
    seen = []
    fw.solve(
        problem,
        engine="embedded",
        batch_size=16,
        max_iterations=20,
        callback=lambda _: seen.append(max(sizes)),
    )
    assert seen == [16] * 20
