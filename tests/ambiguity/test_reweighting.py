import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from conic import KINDS, reweighted, some_loss, some_reweighting
from hypothesis import given
from support import SITES, all_trees, correlated, generators, gradient_of, logistic

import pyfw_wdro as fw
from pyfw_wdro import learn

LINEAR = fw.losses.Linear()


def as_expression(loss, rows, z):
    if isinstance(loss, fw.losses.Linear):
        return rows @ z
    if isinstance(loss, fw.losses.Custom):
        return cp.logistic(-rows @ z)
    if isinstance(loss, fw.losses.Hinge):
        return cp.pos(1 - cp.multiply(rows[:, -1], rows[:, :-1] @ z[:-1] + z[-1]))
    if isinstance(loss, fw.losses.Newsvendor):
        left = np.ones((len(rows), 1)) @ z[None] - rows
        return cp.sum(cp.maximum(left @ np.diag(loss.overage), -left @ np.diag(loss.underage)), axis=1)
    inner, threshold = as_expression(loss.loss, rows, z), cp.Variable()
    return inner + loss.weight * (threshold + cp.pos(inner - threshold) / (1 - loss.level))


def named(name, generator):
    if name.endswith("custom"):
        return fw.losses.MeanCVaR(logistic(), 0.7, 2) if name.startswith("cvar") else logistic()
    return fw.losses.Hinge() if name == "hinge" else some_loss(name, generator, 3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "name", ["linear", "cvar-linear", "newsvendor", "cvar-newsvendor", "custom", "cvar-custom", "hinge"]
)
def test_every_set_and_loss_reaches_the_conic_optimum(kind, name, engine):
    generator, z = np.random.default_rng(len(kind + name)), cp.Variable(3)
    points, loss = correlated(generator, 20, 3) - 1.7, named(name, generator)
    points[:, -1] = np.sign(points[:, -1] - np.median(points[:, -1])) if name == "hinge" else points[:, -1]
    rows, ambiguity = points[:14], some_reweighting(kind, points, 14)
    objective, limits = reweighted(ambiguity, as_expression(loss, points if kind == "mmd" else rows, z), rows)
    least = cp.Problem(cp.Minimize(objective), [*limits, z >= -1, z <= [1, 2, -0.2]]).solve(cp.CLARABEL)
    result = fw.solve(fw.Problem(loss, fw.sets.Box(-1, [1, 2, -0.2]), rows, ambiguity), engine=engine)
    assert (result.status, result.objective) == ("optimal", pytest.approx(least, rel=1e-5, abs=1e-7))
    assert result.lower_bound <= least + 1e-6


@pytest.mark.parametrize("kind", KINDS)
@given(generators)
def test_the_worst_weights_match_the_conic_model_at_any_radius_and_with_ties(kind, generator):
    points = correlated(generator, 16, 2).round(generator.choice([0, 6]))
    radius = generator.choice([0.01, 0.3, 0.9] + [5] * (kind in ("kl", "chi")))
    rows, z, ambiguity = points[:10], np.array([1.0, -2]), some_reweighting(kind, points, 10).at(radius)
    objective, limits = reweighted(ambiguity, cp.Constant((points if kind == "mmd" else rows) @ z), rows)
    problem = fw.Problem(LINEAR, fw.sets.Ball(2, 3), rows, ambiguity)
    worst = fw.worst_case(problem, z)
    assert worst.objective == pytest.approx(
        cp.Problem(cp.Minimize(objective), limits).solve(cp.CLARABEL), rel=1e-5, abs=1e-5
    )
    assert (worst.weights.sum(), worst.weights @ worst.scenarios @ z) == pytest.approx((1, worst.objective))


@pytest.mark.parametrize("kind", KINDS)
def test_radius_0_is_erm_and_the_gradient_is_the_values(kind):
    points, z = correlated(np.random.default_rng(0), 20, 3) - 2, np.array([0.3, -1, 0.5])
    problem = fw.Problem(logistic(), fw.sets.Ball(3, 2), points[:14], some_reweighting(kind, points, 14))
    oracle = problem.oracle()
    assert problem.at(0).oracle()(z).value == pytest.approx(
        np.logaddexp(0, -points[:14] @ z).mean(), rel=1e-14
    )
    assert oracle(z).grad_z == pytest.approx(gradient_of(lambda z: oracle(z).value, z), abs=1e-5)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("quadratic", [False, True])
def test_the_best_tree_is_found_and_proved(kind, quadratic, engine):
    graph, points = (
        nx.complete_graph(4),
        np.random.default_rng(1).gamma(2, 1, (20, 6, 6) if quadratic else (20, 6)),
    )
    loss = fw.losses.Quadratic() if quadratic else LINEAR
    problem = fw.Problem(loss, fw.sets.SpanningTrees(graph), points[:14], some_reweighting(kind, points, 14))
    result, oracle = fw.solve(problem, engine=engine), problem.oracle()
    assert (result.status, result.objective) == (
        "optimal",
        pytest.approx(min(oracle(tree).value for tree in all_trees(graph))),
    )


def test_a_recourse_problem_is_reweighted_too(tmp_path):
    (tmp_path / "sites.txt").write_text(SITES)
    sites = fw.read_orlib(tmp_path / "sites.txt")
    problem = sites.problem(sites.noisy_scenarios(0.4, 10), fw.Superquantile(0.8), 20)
    least = min(np.sort(problem.losses(z))[-2:].mean() for z in ([0, 0], [0, 1], [1, 0], [1, 1]))
    result = fw.solve(problem)
    assert (result.status, result.objective) == ("optimal", pytest.approx(least))


@pytest.mark.parametrize("kind", [fw.KullbackLeibler, fw.ChiSquared, fw.Superquantile, fw.MMD])
def test_the_radius_of_any_set_can_be_cross_validated(kind):
    problem = fw.Problem(
        LINEAR, fw.sets.Simplex(4), correlated(np.random.default_rng(0), 40, 4), kind("auto")
    )
    result = fw.solve(problem, engine="embedded")
    assert result.objective == pytest.approx(problem.at(result.radius).oracle()(result.decision).value)
    assert f"({kind.__name__})" in result.summary()


def test_an_estimator_takes_any_set():
    X = np.random.default_rng(0).standard_normal((60, 3))
    y, w = X[:, 0] + X[:, 1] ** 2, cp.Variable(4)
    ambiguity = fw.KullbackLeibler(0.3)
    objective, limits = reweighted(ambiguity, cp.square(X @ w[:3] + w[3] - y), X)
    least = cp.Problem(cp.Minimize(objective), limits).solve(cp.CLARABEL)
    assert learn.LinearRegression(ambiguity=ambiguity).fit(X, y).objective_ == pytest.approx(least, rel=1e-5)


def test_the_kernel_radii_are_the_bound_and_a_quantile_of_the_true_discrepancy():
    generator = np.random.default_rng(0)

    def kernel(first, second):
        return 2 * np.exp(-((first - second.T) ** 2) / 2)

    def radius(rows, rule):
        return fw.Problem(
            LINEAR, fw.sets.Simplex(1), rows, fw.MMD(rule, kernel=kernel, confidence=0.9)
        ).radius

    assert radius(np.zeros((50, 1)), "bound") == pytest.approx(
        np.sqrt(2 / 50) + np.sqrt(2 * 2 * np.log(10) / 50)
    )
    covered = []
    for rows in generator.standard_normal((200, 50, 1)):  # against N(0, 1), the Gaussian integrals are closed
        truth = kernel(rows, rows).mean() - 4 * np.exp(-(rows**2) / 4).mean() / np.sqrt(2) + 2 / np.sqrt(3)
        covered.append(np.sqrt(truth) <= radius(rows, "bootstrap"))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fw.Superquantile(80), "such as 0.8"),
        (lambda: fw.Superquantile(0.5, [1, 2]), "each of 6 scenarios"),
        (lambda: fw.Superquantile(0.5, [1, 2, np.nan] * 2), "missing label"),
        (lambda: fw.MMD("boot"), "Did you mean 'bootstrap'"),
        (lambda: fw.MMD(support=(0, np.inf)), "finite"),
        (lambda: fw.MMD(support=(0, 1), points=10**9), "3,000"),
        (lambda: fw.MMD(kernel=lambda a, b: -a @ b.T), "semidefinite"),
    ],
)
def test_a_bad_set_is_refused(build, message):
    with pytest.raises(fw.errors.InputError, match=message):
        fw.Problem(LINEAR, fw.sets.Simplex(2), np.ones((6, 2)), build())
