"""Every order, norm and support, against the conic dual."""

from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from conic import DUAL, GEOMETRIES, some_ball, some_loss, worst_case
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from support import correlated, generators, linear_as_custom, logistic

import pyfw_wdro as fw

LOSSES = ["linear", "cvar-linear", "max", "cvar-max", "newsvendor", "cvar-newsvendor"]
every_geometry = pytest.mark.parametrize(("order", "norm", "boxed"), GEOMETRIES)


def case(name, generator, order, norm, boxed):
    size = 1 if "newsvendor" in name and order != norm and (boxed or order == 2) else 3
    rows, loss = correlated(generator, 7, size), some_loss(name, generator, size)
    ball = some_ball(generator, rows, order, norm, boxed)
    return loss, rows, replace(ball, metric="scaled") if "newsvendor" in name else ball, size


@every_geometry
@pytest.mark.parametrize("name", LOSSES)
@settings(max_examples=3)
@given(generators)
def test_the_exact_value_matches_and_its_gradient_supports_it(name, order, norm, boxed, generator):
    loss, rows, ball, size = case(name, generator, order, norm, boxed)
    oracle, z = (
        fw.Problem(loss, fw.sets.Box(-np.ones(size), 3), rows, ball).oracle(),
        generator.uniform(-1, 3, size),
    )
    found = oracle(z)
    assert found.value == pytest.approx(worst_case(loss, rows, ball, z), rel=1e-6, abs=1e-6)
    assert oracle(z, found.multiplier * (1 + 1e-9) + 1e-12).value == pytest.approx(
        found.value, rel=1e-5, abs=1e-5
    )
    for move in generator.standard_normal((8, size)) * np.logspace(-3, 0, 8)[:, None]:
        assert oracle(z + move).value >= found.value + found.grad_z @ move - 1e-7


@every_geometry
@pytest.mark.parametrize("name", LOSSES)
@settings(max_examples=2)
@given(generators)
def test_the_continuous_optimum_matches_and_is_proved(engine, name, order, norm, boxed, generator):
    loss, rows, ball, size = case(name, generator, order, norm, boxed)
    z = cp.Variable(size)
    if "linear" in name:
        feasible, constraints = fw.sets.Simplex(size), [z >= 0, cp.sum(z) == 1]
    else:
        feasible, constraints = fw.sets.Box(-np.ones(size), 4), [z >= -1, z <= 4]
    least, result = (
        worst_case(loss, rows, ball, z, constraints),
        fw.solve(fw.Problem(loss, feasible, rows, ball), engine=engine),
    )
    assert result.objective == pytest.approx(least, rel=1e-6, abs=1e-7)
    assert result.lower_bound <= least + 1e-7 * max(1, abs(least))
    assert (result.status, result.engine) == ("optimal", engine)


@pytest.mark.parametrize(
    ("order", "norm", "boxed"), [g for g in GEOMETRIES if g[1] in (g[0], 2) or not (g[0] == 2 or g[2])]
)
@pytest.mark.parametrize("name", ["linear", "max"])
@settings(max_examples=5)
@given(generators)
def test_the_sampled_oracle_finds_the_exact_worst_case(name, order, norm, boxed, generator):
    loss, rows, ball, size = case(name, generator, order, norm, boxed)
    z, box = generator.uniform(-1, 2, size), fw.sets.Box(-np.ones(size), 2)
    expected = fw.Problem(loss, box, rows, ball).oracle()(z)
    found = fw.Problem(linear_as_custom() if name == "linear" else loss, box, rows, ball).oracle("tilted")(z)
    assert found.value == pytest.approx(expected.value, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("norm", DUAL)
def test_order_one_logistic_loss_is_its_regularised_form(norm):
    rows, z = np.random.default_rng(0).standard_normal((20, 3)), np.array([1.0, -0.5, 0.3])
    ball = fw.Wasserstein(0.1, order=1, norm=norm, metric="identity")
    found = fw.Problem(logistic(), fw.sets.Ball(3), rows, ball).oracle()(z)
    assert found.value == pytest.approx(
        np.logaddexp(0, -rows @ z).mean() + 0.1 * np.linalg.norm(z, DUAL[norm]), abs=1e-5
    )


@pytest.mark.parametrize("slopes", [True, False])
@pytest.mark.parametrize("order", [1, 2])
def test_a_support_tames_a_loss_that_grows_fast(order, slopes):
    rows, grid = np.linspace(-0.5, 0.7, 6)[:, None], np.linspace(-1, 1.5, 25_001)
    quartic = fw.losses.Custom(
        lambda z, b: (b @ z) ** 4,
        lambda z, b: 4 * b**4 * z**3,
        (lambda z, b: 4 * b**3 * z**4) if slopes else None,
    )
    ball = fw.Wasserstein(0.3, order=order, norm=order, metric="identity", support=(-1, 1.5))

    def dual(price):
        return price * 0.3**order + (grid**4 - price * np.abs(grid - rows) ** order).max(axis=1).mean()

    expected = minimize_scalar(dual, bounds=(0, 50), options={"xatol": 1e-9}).fun
    assert fw.Problem(quartic, fw.sets.Simplex(1), rows, ball).oracle()([1]).value == pytest.approx(
        expected, abs=1e-5
    )


def test_quadratic_growth_is_infinite_at_order_one():
    square = fw.losses.Custom(lambda z, b: (b @ z) ** 2, lambda z, b: 2 * (b @ z)[:, None] * b)
    with pytest.raises(fw.errors.UnboundedError, match=r"order=1.*support"):
        fw.Problem(square, fw.sets.Simplex(6), np.eye(6), fw.Wasserstein(0.1, order=1)).oracle()(np.ones(6))


def test_plain_follows_the_cost_and_the_support():
    rows, ball = (
        np.array([[0.2], [0.9]]),
        fw.Wasserstein(0.2, order=1, metric="identity", support=(0, 1), epsilon=0.3, sigma=0.4),
    )
    nodes, weights = np.polynomial.hermite_e.hermegauss(150)
    moved = (rows + 0.4 * nodes).clip(0, 1)
    inner = logsumexp((moved - 0.5 * np.abs(moved - rows)) / 0.3, b=weights / weights.sum(), axis=1)
    found = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(1), rows, ball).oracle("plain", 100_000, seed=0)(
        [1], 0.5
    )
    assert found.value == pytest.approx(0.5 * 0.2 + 0.3 * inner.mean(), abs=3e-3)


def test_smoothed_pieces_lie_above_quadrature_by_at_most_epsilon_log_j():
    rows, epsilon, sigma, price = np.array([[0.9], [1.3]]), 0.2, 0.5, 2.0
    ball = fw.Wasserstein(0.4, metric="identity", epsilon=epsilon, sigma=sigma)
    loss, moves = fw.losses.Newsvendor(overage=1, underage=2), np.linspace(-6, 6, 120_001)
    prior = -(moves**2) / (2 * sigma**2)
    logs = (np.maximum(1 - rows - moves, 2 * (rows + moves - 1)) - price * moves**2) / epsilon + prior
    truth = price * 0.16 + epsilon * (logsumexp(logs, axis=1) - logsumexp(prior)).mean()
    assert (
        truth
        <= fw.Problem(loss, fw.sets.Simplex(1), rows, ball).oracle()([1], price).value
        <= truth + epsilon * np.log(2)
    )


@pytest.mark.parametrize("norm", DUAL)
@pytest.mark.parametrize("order", [1, 2])
def test_the_quadratic_loss_takes_the_dual_norm_over_all_entries(order, norm):
    generator = np.random.default_rng(0)
    matrices, z, variances = (
        generator.random((6, 3, 3)),
        generator.standard_normal(3),
        generator.uniform(0.5, 2, (3, 3)),
    )
    ball, loss = (
        fw.Wasserstein(0.3, order=order, norm=norm, metric=variances),
        fw.losses.MeanCVaR(fw.losses.Quadratic(), 0.6),
    )
    flat = replace(ball, metric=variances.ravel()), np.outer(z, z).ravel()
    expected = worst_case(fw.losses.MeanCVaR(fw.losses.Linear(), 0.6), matrices.reshape(6, 9), *flat)
    assert fw.Problem(loss, fw.sets.Simplex(3), matrices, ball).oracle()(z).value == pytest.approx(
        expected, rel=1e-6
    )


@pytest.mark.parametrize(
    ("loss", "ball", "estimator", "message"),
    [
        (
            fw.losses.Linear(),
            {"norm": 1, "metric": "mahalanobis"},
            "auto",
            "With norm=1 the metric must be diagonal",
        ),
        (fw.losses.Linear(), {"support": (0, 1)}, "auto", "Scenario 0 holds .* outside the support"),
        (fw.losses.Linear(), {"support": ([0, 0, 0], 9)}, "auto", "shape"),
        (fw.losses.Linear(), {"order": 1, "epsilon": 0.1}, "auto", "order=1, norm=2, only estimator='plain'"),
        (fw.losses.Linear(), {"order": 3}, "auto", "must each be 1, 2 or numpy.inf"),
        (logistic(), {"norm": 1}, "auto", "cannot be searched under order=2, norm=1"),
        (fw.losses.MeanCVaR(logistic()), {"epsilon": 0.1}, "auto", "needs no smoothing"),
        (fw.losses.MeanCVaR(fw.losses.Linear()), {}, "tilted", "needs estimator='exact'"),
        (fw.losses.Newsvendor(overage=1, underage=2), {"norm": 1}, "auto", "several items"),
        (fw.losses.MaxAffine([fw.losses.Piece(slope=[1, 2, 3])]), {}, "auto", "Piece 0's slope"),
    ],
)
def test_what_cannot_be_solved_rightly_is_refused_by_name(loss, ball, estimator, message):
    rows = 1 + np.random.default_rng(0).random((6, 2))
    with pytest.raises(fw.errors.InputError, match=message):
        fw.Problem(loss, fw.sets.Simplex(2), rows, fw.Wasserstein(1, **ball)).oracle(estimator)


@pytest.mark.parametrize("name", ["linear", "cvar-linear"])
@settings(max_examples=8)
@given(generators, st.sampled_from([-1.0, 0.0]))
def test_a_binding_support_at_order_one_is_a_linear_program(name, generator, least):
    loss, rows, ball, size = case(name, generator, 1, 1, True)
    z, whole = cp.Variable(size), [fw.constraints.Linear(np.ones(size), 1, 1)]
    expected = worst_case(loss, rows, ball, z, [z >= least, z <= 2, cp.sum(z) == 1])
    result = fw.solve(fw.Problem(loss, fw.sets.Box(np.full(size, least), 2), rows, ball, whole))
    assert (result.status, result.method) == ("optimal", "bundle")
    assert result.iterations < 5
    assert result.objective == pytest.approx(expected, rel=1e-6)
    assert result.lower_bound <= expected + 1e-7 * abs(expected)
