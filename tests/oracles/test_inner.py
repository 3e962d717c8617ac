import itertools

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from support import dense_metric, gradient_of

import pyfw_wdro as fw

LOSSES = {
    "squared": (fw.losses.Squared(), lambda t, y: (t - y) ** 2),
    "quantile": (fw.losses.Quantile(0.8), lambda t, y: np.maximum(0.8 * (y - t), 0.2 * (t - y))),
    "hinge": (fw.losses.Hinge(), lambda t, y: np.maximum(0, 1 - y * t)),
    "logistic": (fw.losses.Logistic(), lambda t, y: np.logaddexp(0, -y * t)),
}


def sample(name, generator, count=9, size=3):
    features = generator.standard_normal((count, size)) @ generator.uniform(0, 1, (size, size))
    target = features[:, 0] + generator.standard_normal(count)
    return np.column_stack([features, np.sign(target) if name in ("hinge", "logistic") else target])


def least_over_the_price(dual):
    return minimize_scalar(lambda log: dual(np.exp(log)), bounds=(-6, 8), options={"xatol": 1e-10}).fun


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("metric", ["identity", "mahalanobis"])
@pytest.mark.parametrize("label_cost", [None, 0.7])
@pytest.mark.parametrize("scale", [0.5, 6])  # at 6 the logistic loss has two modes
def test_order_2_matches_a_search_over_a_grid_of_moves(name, metric, label_cost, scale):
    generator, (loss, formula) = np.random.default_rng(len(name)), LOSSES[name]
    rows, z = sample(name, generator), scale * generator.standard_normal(4)
    features, labels, classes = rows[:, :-1], rows[:, -1:], name in ("hinge", "logistic")
    spread = z[:-1] @ dense_metric(metric, features) @ z[:-1]
    if label_cost and not classes:
        spread += (labels.std(ddof=1) if metric != "identity" else 1) ** 2 / label_cost**2
    moves = np.linspace(-6, 6, 24001)
    scores = (features @ z[:-1] + z[-1])[:, None] + np.sqrt(spread) * moves
    kept, flipped = formula(scores, labels), formula(scores, -labels)

    def dual(u):
        heights = np.maximum(kept, flipped - u * label_cost**2) if label_cost and classes else kept
        return u * 0.4**2 + (heights - u * moves**2).max(axis=1).mean()

    ball = fw.Wasserstein(0.4, metric=metric, label_cost=label_cost)
    problem = fw.Problem(loss, fw.sets.Space(4), rows, ball)
    oracle, worst = problem.oracle(), fw.worst_case(problem, z)
    assert oracle(z).value == pytest.approx(least_over_the_price(dual), rel=1e-6)
    assert oracle(z).grad_z == pytest.approx(gradient_of(lambda z: oracle(z).value, z), rel=1e-4, abs=1e-5)
    assert worst.weights @ problem.losses(z, worst.scenarios) == pytest.approx(oracle(z).value)
    assert label_cost or (worst.scenarios[:, -1] == rows[worst.origins, -1]).all()


@pytest.mark.parametrize("name", ["hinge", "logistic"])
@pytest.mark.parametrize(("norm", "dual"), [(1, np.inf), (2, 2), (np.inf, 1)])
@pytest.mark.parametrize("label_cost", [None, 0.5])
@pytest.mark.parametrize("bounded", [False, True])
def test_order_1_reaches_the_optimum_of_the_conic_model(name, norm, dual, label_cost, bounded):
    rows, z, price = sample(name, np.random.default_rng(0), 40), cp.Variable(4), cp.Variable()
    margins = cp.multiply(rows[:, -1], rows[:, :-1] @ z[:-1] + z[-1])
    cost = cp.logistic if name == "logistic" else lambda negative: cp.pos(1 + negative)
    losses = cp.maximum(cost(-margins), cost(margins) - price * label_cost) if label_cost else cost(-margins)
    limits = [cp.norm(z[:-1], dual) <= price, *([cp.norm1(z) <= 0.8] if bounded else [])]
    least = cp.Problem(cp.Minimize(0.05 * price + cp.mean(losses)), limits).solve(cp.CLARABEL)
    ball = fw.Wasserstein(0.05, order=1, norm=norm, metric="identity", label_cost=label_cost)
    problem = fw.Problem(
        LOSSES[name][0], fw.sets.Ball(4, 0.8, norm=1) if bounded else fw.sets.Space(4), rows, ball
    )
    result = fw.solve(problem, engine="embedded")
    assert (result.status, result.objective) == (
        "optimal" if bounded else "converged",
        pytest.approx(least, rel=3e-6),
    )
    assert not bounded or result.lower_bound <= least + 1e-8
    worst = fw.worst_case(problem, result)
    assert worst.weights @ worst.losses == pytest.approx(result.objective, rel=1e-5)


def three_classes(count=30):
    generator = np.random.default_rng(0)
    labels = np.arange(count) % 3
    return np.column_stack([generator.standard_normal((count, 2)) + np.eye(3)[labels, :2] * 2, labels])


def test_several_classes_at_order_1_reach_the_conic_optimum():
    rows, slopes, intercepts = three_classes(), cp.Variable((3, 2)), cp.Variable(3)
    scores = rows[:, :2] @ slopes.T + np.ones((30, 1)) @ intercepts[None]
    fit = cp.mean(cp.log_sum_exp(scores, axis=1) - scores[np.arange(30), rows[:, 2].astype(int)])
    steepest = cp.maximum(*(cp.norm(slopes[j] - slopes[k]) for j, k in itertools.combinations(range(3), 2)))
    least = cp.Problem(cp.Minimize(fit + 0.1 * steepest)).solve(cp.CLARABEL)
    ball = fw.Wasserstein(0.1, order=1, metric="identity")
    assert fw.solve(
        fw.Problem(fw.losses.Logistic(3), fw.sets.Space(9), rows, ball)
    ).objective == pytest.approx(least, rel=3e-6)


@pytest.mark.parametrize("label_cost", [None, 1.0])
@pytest.mark.parametrize("scale", [1, 4])
def test_several_classes_at_order_2_match_a_grid_of_moves(label_cost, scale):
    rows, z = three_classes(9), scale * np.random.default_rng(1).standard_normal(9)
    moves = np.array(np.meshgrid(*[np.linspace(-3, 3, 401)] * 2)).reshape(2, -1).T
    scores = (rows[:, None, :2] + moves) @ z[:6].reshape(3, 2).T + z[6:]
    total, lengths = logsumexp(scores, axis=2), (moves**2).sum(axis=1)
    kept, flipped = total - scores[np.arange(9), :, rows[:, 2].astype(int)], total - scores.min(axis=2)

    def dual(u):
        return (
            u * 0.09
            + ((np.maximum(kept, flipped - u) if label_cost else kept) - u * lengths).max(axis=1).mean()
        )

    ball = fw.Wasserstein(0.3, metric="identity", label_cost=label_cost)
    oracle = fw.Problem(fw.losses.Logistic(3), fw.sets.Space(9), rows, ball).oracle()
    assert oracle(z).value == pytest.approx(least_over_the_price(dual), rel=2e-4)
    assert oracle(z).grad_z == pytest.approx(gradient_of(lambda z: oracle(z).value, z), abs=1e-4)


def test_a_support_or_smoothing_goes_to_the_tilted_estimator_which_agrees():
    rows, z = sample("logistic", np.random.default_rng(0)), np.array([1.0, -0.5, 0.3, 0.1])
    exact, *others = (
        fw.Problem(fw.losses.Logistic(), fw.sets.Ball(4, 2), rows, fw.Wasserstein(0.3, **more)).oracle(seed=0)
        for more in ({}, {"support": (-50, 50)}, {"epsilon": 1e-6})
    )
    for oracle in others:
        assert (oracle.estimator, oracle(z).value) == ("tilted", pytest.approx(exact(z).value, rel=1e-3))


@pytest.mark.parametrize(
    ("loss", "size", "ball", "options", "message"),
    [
        (fw.losses.Squared(), 3, {"order": 1}, {}, "infinite worst case"),
        (fw.losses.Hinge(), 3, {}, {}, "ends in the label 2"),
        (fw.losses.Squared(), 5, {}, {}, "2 coefficients, or 3 with intercepts"),
        (fw.losses.Linear(), 3, {"label_cost": 1}, {}, "has no label"),
        (fw.losses.Linear(), 3, {}, {}, "falls without end"),
        (fw.losses.Squared(), 3, {}, {"method": "corrective"}, "needs a set with an LMO"),
        (fw.losses.Squared(), 3, {}, {"engine": "julia"}, "julia engine lacks"),
    ],
)
def test_what_cannot_be_solved_is_refused(loss, size, ball, options, message):
    with pytest.raises(fw.errors.InputError, match=message):
        fw.solve(
            fw.Problem(loss, fw.sets.Space(size), three_classes(), fw.Wasserstein(0.1, **ball)), **options
        )
