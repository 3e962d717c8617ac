"""A support keeps the metric, whether it binds or not."""

import itertools
import time
from dataclasses import replace

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from conic import root_of, some_loss, worst_case
from scipy.optimize import minimize_scalar, nnls
from scipy.special import logsumexp
from support import all_trees, correlated, dense_metric, linear_as_custom, logistic

import pyfw_wdro as fw
from pyfw_wdro.clock import Clock, Stop

LINEAR, POSITIVE = fw.losses.Linear(), (0, np.inf)
KINDS = ["mahalanobis", "matrix", "singular", "copies"]


def delays(generator, count, size):
    """Skewed and correlated both ways. About a third of the entries lie on the bound 0."""
    common = generator.standard_normal((count, 2)) @ generator.standard_normal((2, size))
    return np.expm1(common / 2 + generator.normal(0.3, 0.2, (count, size))).clip(0)


def metric_of(kind, generator, size):
    root = generator.standard_normal((size, size // 2 if kind == "singular" else size))
    if kind == "copies":
        root[1], root[2], root[3] = root[0], -2 * root[0], 0
    return kind if kind == "mahalanobis" else root @ root.T / size


def problem_of(loss, rows, ball):
    return fw.Problem(loss, fw.sets.Box(-np.ones(rows.shape[1]), 2), rows, ball)


def nearest_by_least_squares(root, target, lower, upper):
    """The `w` nearest to `target` with `lower ≤ root·w ≤ upper`, by Lawson and Hanson's least distance program."""
    normals, limits = np.vstack([root, -root]), np.r_[upper, -lower]
    normals, limits = normals[np.isfinite(limits)], limits[np.isfinite(limits)]
    matrix = np.vstack([-normals.T, normals @ target - limits])
    last = np.eye(len(matrix))[-1]
    residual = matrix @ nnls(matrix, last, maxiter=10_000)[0] - last
    return target - residual[:-1] / residual[-1]


def check_inside(worst, rows, ball):
    root, shifts = root_of(dense_metric(ball.metric, rows)), (worst.scenarios - rows[worst.origins]).T
    moves = np.linalg.lstsq(root, shifts)[0]
    assert np.abs(root @ moves - shifts) @ worst.weights == pytest.approx(0, abs=1e-10)
    assert worst.weights @ np.linalg.norm(moves, axis=0) ** ball.order <= ball.radius**ball.order * (1 + 1e-9)
    assert np.bincount(worst.origins, worst.weights) == pytest.approx(1 / len(rows))
    assert ((worst.scenarios >= ball.support[0]) & (worst.scenarios <= ball.support[1])).all()


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", ["linear", "cvar-linear", "max", "cvar-max"])
def test_a_support_that_never_binds_changes_nothing(name, order):
    generator = np.random.default_rng(0)
    rows, loss = correlated(generator, 30, 4), some_loss(name, generator, 4)
    free, bounded = (
        fw.solve(
            fw.Problem(loss, fw.sets.Simplex(4), rows, fw.Wasserstein(0.5, order=order, support=support)),
            engine="embedded",
        )
        for support in (None, (-1e12, 1e12))
    )
    assert (bounded.metric, bounded.status) == ("mahalanobis", "optimal")
    assert bounded.objective == pytest.approx(free.objective, rel=1e-6)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("loss", [LINEAR, fw.losses.MeanCVaR(LINEAR, 0.5)])
def test_a_support_that_is_slack_at_this_decision_takes_no_projection(loss, order, monkeypatch):
    monkeypatch.setattr("pyfw_wdro.oracles.wasserstein.piecewise.best_moves", None)
    rows, ball = (
        delays(np.random.default_rng(0), 9, 2),
        fw.Wasserstein(1, order=order, metric=[[2, -1], [-1, 2]]),
    )
    free, bounded = (problem_of(loss, rows, each) for each in (ball, replace(ball, support=POSITIVE)))
    assert bounded.fitted.binding_ball.support
    assert bounded.oracle()([1, 1]).value == free.oracle()([1, 1]).value


@pytest.mark.parametrize("seed", range(8))
def test_a_support_is_dropped_only_if_no_decision_reaches_it(seed):
    generator = np.random.default_rng(seed)
    rows = correlated(generator, 12, 5)
    root = root_of(dense_metric("mahalanobis", rows))
    # The furthest that a unit move lowers number i is the length of the projection of −L_i onto the cone of the rows.
    falls = np.array([np.linalg.norm(root.T @ nnls(root.T, -row)[0]) for row in root])

    def kept(distances):
        ball = fw.Wasserstein(1, support=(rows.min(axis=0) - distances, np.inf))
        return fw.Problem(LINEAR, fw.sets.Simplex(5), rows, ball).fitted.binding_ball.support is not None

    ample = 0.999 * rows.std(axis=0, ddof=1)
    assert not kept(ample)
    for i in np.flatnonzero(falls > 1e-9):
        assert kept(np.where(np.arange(5) == i, 0.999 * falls, ample))


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", ["linear", "cvar-max"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("upper", ["open", "mixed", "closed"])
def test_a_binding_support_matches_the_conic_dual_in_any_units(upper, kind, name, order):
    generator = np.random.default_rng(len(upper + kind + name) + order)
    rows, loss, z = delays(generator, 6, 7), some_loss(name, generator, 7), generator.uniform(-1, 2, 7)
    spare = {"open": np.inf, "mixed": np.resize([0, np.inf, 0.2], 7), "closed": 0.1}[upper]
    metric = metric_of(kind, generator, 7)
    ball = fw.Wasserstein(0.7, order=order, metric=metric, support=(0, rows.max(axis=0) + spare))
    problem = problem_of(loss, rows, ball)
    oracle = problem.oracle()
    found = oracle(z)
    assert found.value == pytest.approx(worst_case(loss, rows, ball, z), rel=1e-7)
    check_inside(fw.worst_case(problem, z), rows, ball)
    for move in generator.standard_normal((4, 7)) * np.logspace(-6, 0, 4)[:, None]:
        assert oracle(z + move).value >= found.value + found.grad_z @ move - 1e-9 * abs(found.value)
    if name == "linear":
        units = np.logspace(-9, 12, 7)
        metric = metric if kind == "mahalanobis" else metric * np.outer(units, units)
        scaled = replace(ball, metric=metric, support=(0, ball.support[1] * units))
        assert problem_of(loss, rows * units, scaled).oracle()(z / units).value == pytest.approx(
            found.value, rel=1e-9
        )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(8, 40), (200, 6)])
def test_the_value_at_order_two_has_nine_digits(shape, kind):
    generator = np.random.default_rng(0)
    rows, z = delays(generator, *shape), generator.uniform(-1, 2, shape[1])
    ball = fw.Wasserstein(2.0, metric=metric_of(kind, generator, shape[1]), support=(0, rows.max()))
    found, root = problem_of(LINEAR, rows, ball).oracle()(z), root_of(dense_metric(ball.metric, rows))
    target = root.T @ z / (2 * found.multiplier)
    moves = np.array([nearest_by_least_squares(root, target, -row, rows.max() - row) for row in rows])
    dual = np.mean((rows + moves @ root.T) @ z + found.multiplier * (4 - (moves**2).sum(axis=1)))
    assert found.value == pytest.approx(dual, rel=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_the_value_at_order_one_has_nine_digits(kind):
    """One scenario gains as much at order 1 as at order 2, since the gain is concave in the length of its move."""
    generator = np.random.default_rng(1)
    rows, z = delays(generator, 10, 12), generator.uniform(-1, 2, 12)
    covariance = dense_metric(metric_of(kind, generator, 12), rows)
    root, row = root_of(covariance), rows[0]

    def dual(multiplier):
        move = nearest_by_least_squares(root, root.T @ z / (2 * multiplier), -row, np.full(12, np.inf))
        return (row + root @ move) @ z + multiplier * (4 - move @ move)

    ball = fw.Wasserstein(2.0, order=1, metric=covariance, support=POSITIVE)
    expected = minimize_scalar(dual, bounds=(1e-3, 10), options={"xatol": 1e-10}).fun
    assert problem_of(LINEAR, rows[:1], ball).oracle()(z).value == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("order", [1, 2])
def test_a_radius_larger_than_the_support_reaches_its_worst_corner(order):
    rows, z = delays(np.random.default_rng(0), 9, 5), np.array([1.0, -1, 1e-6, 0, 2])
    ball = fw.Wasserstein(1e4, order=order, support=(0, rows.max()))
    assert problem_of(LINEAR, rows, ball).oracle()(z).value == pytest.approx(
        rows.max() * z.clip(0).sum(), rel=1e-9
    )


@pytest.mark.parametrize("metric", ["mahalanobis", "scaled"])
@pytest.mark.parametrize("name", ["cvar-linear", "max"])
@pytest.mark.parametrize("seed", range(4))
def test_a_remote_bound_is_as_good_as_none_at_order_one(seed, name, metric):
    generator = np.random.default_rng(seed)
    rows, loss, z = delays(generator, 6, 4), some_loss(name, generator, 4), generator.uniform(-1, 2, 4)
    open_above, remote = (
        problem_of(loss, rows, fw.Wasserstein(3, order=1, metric=metric, support=(0, upper))).oracle()(z)
        for upper in (np.inf, 1e13)
    )
    assert remote.value == pytest.approx(open_above.value, rel=1e-9)


def test_the_worst_case_splits_a_scenario_whose_pieces_tie():
    """At the best multiplier, staying on the flat piece is exactly as good as moving to the bound."""
    loss = fw.losses.MaxAffine([fw.losses.Piece(slope=2, constant=-2), fw.losses.Piece()])
    rows, ball = np.zeros((1, 1)), fw.Wasserstein(0.5, order=1, metric="identity", support=(0, 2))
    worst = fw.worst_case(problem_of(loss, rows, ball), [0])
    check_inside(worst, rows, ball)
    assert worst.weights @ worst.losses == pytest.approx(0.5, rel=1e-9)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("loss", [LINEAR, fw.losses.MeanCVaR(LINEAR, 0.7)])
def test_the_optimum_under_a_binding_support_is_proved(loss, order):
    rows, z = delays(np.random.default_rng(3), 8, 5), cp.Variable(5)
    ball = fw.Wasserstein(1.0, order=order, metric="mahalanobis", support=(0, rows.max(axis=0)))
    least = worst_case(loss, rows, ball, z, [z >= 0, cp.sum(z) == 1])
    result = fw.solve(fw.Problem(loss, fw.sets.Simplex(5), rows, ball), engine="embedded")
    assert result.status == "optimal"
    assert result.objective == pytest.approx(least, rel=1e-6)
    assert result.lower_bound <= least * (1 + 1e-8)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["linear", "differences", "max"])
@pytest.mark.parametrize("order", [1, 2])
def test_the_tilted_oracle_keeps_the_metric(order, name, kind):
    generator = np.random.default_rng(2)
    rows, z = delays(generator, 7, 5), generator.uniform(-1, 2, 5)
    ball = fw.Wasserstein(0.7, order=order, metric=metric_of(kind, generator, 5), support=(0, rows.max()))
    loss = some_loss("max" if name == "max" else "linear", generator, 5)
    searched = {
        "linear": linear_as_custom(),
        "differences": fw.losses.Custom(lambda z, b: b @ z, lambda z, b: b),
    }
    problem = problem_of(searched.get(name, loss), rows, ball)
    assert problem.oracle("tilted")(z).value == pytest.approx(worst_case(loss, rows, ball, z), rel=1e-7)
    check_inside(fw.worst_case(problem, z), rows, ball)


@pytest.mark.parametrize("estimator", ["tilted", "plain"])
def test_a_distant_support_changes_nothing_for_the_sampled_oracles(estimator):
    rows = correlated(np.random.default_rng(0), 9, 3) - 2
    free, bounded = (
        problem_of(logistic(), rows, fw.Wasserstein(0.5, support=support)).oracle(estimator, seed=0)(
            [1, -1, 0.5]
        )
        for support in (None, (-1e3, 1e3))
    )
    assert bounded.value == pytest.approx(free.value, rel=1e-9)


def test_a_singular_metric_and_a_support_tame_a_fast_loss_together():
    """The two numbers move in opposite ways, so neither can grow without the other turning negative."""
    quartic = fw.losses.Custom(lambda z, b: (b @ z) ** 4, lambda z, b: 4 * (b @ z)[:, None] ** 3 * b)
    ball = fw.Wasserstein(5, metric=[[1, -1], [-1, 1]], support=POSITIVE)
    assert problem_of(quartic, np.ones((1, 2)), ball).oracle()([1, 0]).value == pytest.approx(2**4)


@pytest.mark.parametrize("order", [1, 2])
def test_the_plain_oracle_projects_its_draws_in_the_metric(order):
    row, z, covariance = np.array([0.1, 0.0]), np.array([1.0, 0.5]), np.array([[1, -0.8], [-0.8, 1]])
    root, nodes = root_of(covariance), np.linspace(-4.5, 4.5, 46)
    draws = np.array(list(itertools.product(nodes, nodes)))
    moves = np.array([nearest_by_least_squares(root, 0.4 * draw, -row, np.full(2, np.inf)) for draw in draws])
    heights = (row + moves @ root.T) @ z - 2 * np.linalg.norm(moves, axis=1) ** order
    prior = -(draws**2).sum(axis=1) / 2
    expected = 2 * 0.5**order + 0.3 * (logsumexp(heights / 0.3 + prior) - logsumexp(prior))
    ball = fw.Wasserstein(0.5, order=order, metric=covariance, support=POSITIVE, epsilon=0.3, sigma=0.4)
    found = problem_of(LINEAR, row[None], ball).oracle("plain", 100_000, seed=0)(z, 2.0)
    assert found.value == pytest.approx(expected, abs=3e-3)


@pytest.mark.parametrize("order", [1, 2])
def test_the_quadratic_loss_keeps_the_metric_of_its_pairs(order):
    generator, graph = np.random.default_rng(0), nx.cycle_graph(3)
    matrices, (high, low) = delays(generator, 8, 9).reshape(8, 3, 3), np.tril_indices(3)
    pairs = (matrices + matrices.swapaxes(1, 2))[:, high, low] / (1 + (high == low))
    ball = fw.Wasserstein(2.0, order=order, metric="mahalanobis", support=POSITIVE)
    problem = fw.Problem(
        fw.losses.Quadratic(), fw.sets.SpanningTrees(graph), matrices, replace(ball, metric="auto")
    )
    result = fw.solve(problem, engine="embedded")
    least = min(worst_case(LINEAR, pairs, ball, z[high] * z[low]) for z in all_trees(graph))
    assert result.objective == pytest.approx(least, rel=1e-7)
    z = np.array([1.0, -1, 0.5])
    worst = fw.worst_case(problem, z)
    assert worst.scenarios.min() >= 0
    assert worst.weights @ (worst.scenarios @ z @ z) == pytest.approx(
        worst_case(LINEAR, pairs, ball, z[high] * z[low]), rel=1e-6
    )


def test_a_support_that_pair_costs_never_reach_keeps_the_tabu_search():
    trees = fw.sets.SpanningTrees(nx.complete_graph(8))
    matrices = 0.7 + delays(np.random.default_rng(0), 20, 28**2).reshape(20, 28, 28) ** 0.5
    free, bounded = (
        fw.solve(
            fw.Problem(fw.losses.Quadratic(), trees, matrices, fw.Wasserstein(1.5, support=support)),
            engine="embedded",
            prove=False,
        )
        for support in (None, POSITIVE)
    )
    assert bounded.objective <= free.objective * (1 + 1e-12)


def test_a_fold_keeps_the_metric_of_its_own_rows():
    rows, z = delays(np.random.default_rng(0), 12, 4), np.array([1.0, 0, -0.5, 0])
    fold = problem_of(LINEAR, rows, fw.Wasserstein(1, support=POSITIVE)).on(slice(8)).at(1.5)
    ball = fw.Wasserstein(1.5, metric="mahalanobis", support=POSITIVE)
    assert fold.oracle()(z).value == pytest.approx(worst_case(LINEAR, rows[:8], ball, z), rel=1e-7)


def test_the_time_limit_holds_while_moves_are_projected():
    generator = np.random.default_rng(0)
    ball = fw.Wasserstein(2, order=1, support=POSITIVE)
    problem_of(LINEAR, delays(generator, 9, 4), ball).oracle()([1, -1, 1, -1])  # compiles the kernels
    oracle, z = problem_of(LINEAR, delays(generator, 3000, 150), ball).oracle(), generator.uniform(-1, 1, 150)
    began = time.process_time()
    with Clock(0.05).run(), pytest.raises(Stop):
        oracle(z)
    assert time.process_time() - began < 0.5
