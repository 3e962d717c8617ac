import networkx as nx
import numpy as np
import pandas as pd
import pytest
from conic import GEOMETRIES, some_ball, some_loss
from conic import worst_case as conic_worst_case
from scipy import stats
from support import correlated, dense_metric, logistic

import pyfw_wdro as fw


def risk(loss, losses, weights):
    if not isinstance(loss, fw.losses.MeanCVaR):
        return weights @ losses
    tails = [at + weights @ np.maximum(losses - at, 0) / (1 - loss.level) for at in losses]
    return weights @ losses + loss.weight * min(tails)


def check_inside(worst, rows, ball):
    assert np.bincount(worst.origins, worst.weights) == pytest.approx(np.full(len(rows), 1 / len(rows)))
    moves = np.linalg.solve(
        np.linalg.cholesky(dense_metric(ball.metric, rows)), (worst.scenarios - rows[worst.origins]).T
    )
    assert worst.weights @ np.linalg.norm(
        moves, ball.norm, axis=0
    ) ** ball.order <= ball.radius**ball.order * (1 + 1e-6)
    lower, upper = ball.support or (-np.inf, np.inf)
    assert ((worst.scenarios >= lower - 1e-9) & (worst.scenarios <= upper + 1e-9)).all()


@pytest.mark.parametrize("name", ["linear", "cvar-linear", "pieces", "cvar-pieces"])
@pytest.mark.parametrize(("order", "norm", "boxed"), GEOMETRIES)
def test_the_worst_case_lies_in_the_ball_and_attains_the_conic_value(name, order, norm, boxed):
    generator = np.random.default_rng(order + 2 * boxed + len(name))
    rows, z, loss = correlated(generator, 7, 3), generator.uniform(-1, 1, 3), some_loss(name, generator, 3)
    ball = some_ball(generator, rows, order, norm, boxed)
    problem = fw.Problem(loss, fw.sets.Ball(3, 2), rows, ball)
    worst = fw.worst_case(problem, z)
    check_inside(worst, rows, ball)
    attained = risk(loss, problem.losses(z, worst.scenarios), worst.weights)
    assert attained == pytest.approx(conic_worst_case(loss, rows, ball, z), rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("slopes", [True, False])
def test_the_worst_case_of_a_custom_loss_attains_the_objective(slopes):
    rows, ball = correlated(np.random.default_rng(0), 9, 3) - 2, fw.Wasserstein(0.5, metric="scaled")
    problem, z = fw.Problem(logistic(slopes), fw.sets.Ball(3, 3), rows, ball), np.array([2.0, 0.0, -0.3])
    worst = fw.worst_case(problem, z)
    check_inside(worst, rows, ball)
    assert worst.weights @ np.logaddexp(0, -worst.scenarios @ z) == pytest.approx(problem.oracle()(z).value)
    assert [(move.name, move.shift < 0) for move in worst.moves] == [("entry 0", True), ("entry 2", False)]


def test_the_worst_matrices_keep_the_datas_storage():
    matrices = np.triu(np.random.default_rng(0).uniform(1, 2, (8, 3, 3)))
    problem = fw.Problem(
        fw.losses.Quadratic(), fw.sets.SpanningTrees(nx.cycle_graph(3)), matrices, fw.Wasserstein(1)
    )
    result = fw.solve(problem, engine="embedded")
    worst, z = fw.worst_case(problem, result), result.decision
    assert worst.weights @ (worst.scenarios @ z @ z) == pytest.approx(result.objective)
    assert not np.tril(worst.scenarios, -1).any()


def test_the_inputs_that_move_most_have_the_users_names():
    frame = pd.DataFrame(np.random.default_rng(0).normal(0, [1, 3, 2], (500, 3)), columns=["a", "b", "c"])
    problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), frame, fw.Wasserstein(1, metric="scaled"))
    first, second = fw.worst_case(problem, [0.5, 0.5, 0]).moves
    assert (first.name, second.name) == ("b", "a")
    assert first.harm == pytest.approx(frame.b.var() / (frame.a.var() + frame.b.var()))


def two_routes(count, seed, erratic_mean, spread=1.0):
    return np.random.default_rng(seed).normal([1, erratic_mean], [0.01, spread], (count, 2))


def compared(test, radius=1):
    problem = fw.Problem(
        fw.losses.Linear(), fw.sets.ChooseK(2, 1), two_routes(200, 0, 0.6), fw.Wasserstein(radius)
    )
    return fw.compare(problem, test=test, engine="embedded")


def test_compare_gives_each_measure_and_the_textbook_interval_of_the_mean():
    test = two_routes(1000, 1, 1.5)
    found = compared(test)
    mean, median, quantile, tail = (row for row in found.differences if row.data == "test")
    assert [row.erm for row in (mean, median, quantile, tail)] == pytest.approx(
        [test[:, 1].mean(), *np.quantile(test[:, 1], [0.5, 0.9]), np.sort(test[:, 1])[-100:].mean()]
    )
    interval = stats.ttest_rel(test[:, 0], test[:, 1]).confidence_interval()
    assert (mean.low, mean.high) == pytest.approx(interval, abs=0.015)
    assert found.verdict.startswith("Robustness helped on the test data")
    shifted = [row.erm for row in found.differences if row.data in found.shifts and row.measure == "mean"]
    assert shifted == pytest.approx(test[:, 1].mean() + np.array([0.5, 1, 2]), rel=0.06)


@pytest.mark.parametrize(
    ("test", "radius", "verdict"),
    [
        (two_routes(100, 1, 0.5, 0.01), 1, "Robustness did not help on the test data"),
        (two_routes(100, 1, 0.5), 1, "Robustness was a trade"),
        (two_routes(2, 1, 0.5), 1, "Robustness did not help measurably"),
        (None, 0.01, "Robustness did not help: the robust decision is the same"),
        (None, 1, "on the held-out folds"),
    ],
)
def test_compare_says_plainly_when_robustness_did_not_help(test, radius, verdict):
    assert verdict in compared(test, radius).summary()


def test_moves_that_keep_the_mean_are_blamed_for_their_harm_in_the_tail():
    rows = np.random.default_rng(0).normal(5, [1, 3], (200, 2))
    problem = fw.Problem(fw.losses.MeanCVaR(fw.losses.Linear()), fw.sets.Simplex(2), rows, fw.Moments())
    moves = fw.worst_case(problem, [0.5, 0.5]).moves
    assert [move.shift for move in moves] == [0, 0]
    assert moves[0].name == "coordinate 1"
    assert moves[0].harm == pytest.approx(np.cov(rows.T)[1].sum() / np.cov(rows.T).sum(), abs=0.02)
