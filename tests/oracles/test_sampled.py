import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import expit, logsumexp
from support import METRICS, correlated, generators, gradient_of, linear_as_custom, logistic, some_metric

import pyfw_wdro as fw
from pyfw_wdro.oracles.wasserstein import plain


def oracle_for(loss, rows, ball, *arguments, **options):
    return fw.Problem(loss, fw.sets.Simplex(rows.shape[1]), rows, ball).oracle(*arguments, **options)


def of_margin(value, slope):
    """The loss `value(ξᵀz)`."""
    return fw.losses.Custom(
        lambda z, b: value(b @ z),
        lambda z, b: slope(b @ z)[:, None] * b,
        lambda z, b: slope(b @ z)[:, None] * z,
    )


def worst_case_of_margin(value, rows, z, radius):
    """The unsmoothed dual by brute force: only moves along z matter."""
    moves = np.linspace(-40, 40, 400_001)
    heights = value((rows @ z)[:, None] + moves * np.linalg.norm(z))

    def dual(price):
        return price * radius**2 + (heights - price * moves**2).max(axis=1).mean()

    return minimize_scalar(dual, bounds=(1e-3, 50), options={"xatol": 1e-9}).fun


@given(generators, st.sampled_from(METRICS), st.sampled_from([None, 0.05]), st.sampled_from([None, 0.6]))
def test_tilted_equals_exact_on_an_affine_loss_that_it_cannot_see_through(
    generator, kind, epsilon, multiplier
):
    rows, z = correlated(generator, 7, 4), generator.standard_normal(4)
    ball = fw.Wasserstein(0.8, metric=some_metric(kind, 4, generator), epsilon=epsilon)
    expected = oracle_for(fw.losses.Linear(), rows, ball)(z, multiplier)
    found = oracle_for(linear_as_custom(), rows, ball, samples=2, seed=0)(z, multiplier)
    assert found.value == pytest.approx(expected.value, abs=1e-8)
    assert found.grad_z == pytest.approx(expected.grad_z, abs=1e-7)
    assert found.grad_multiplier == pytest.approx(expected.grad_multiplier, abs=1e-7)


@pytest.mark.parametrize(("estimator", "samples", "error"), [("plain", 40_000, 0.02), ("tilted", 2, 1e-7)])
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("multiplier", [None, 1.0])
def test_sampled_estimators_approach_exact_on_the_quadratic_loss(
    estimator, samples, error, metric, multiplier
):
    generator = np.random.default_rng(1)
    matrices, z = correlated(generator, 6, 4).reshape(6, 2, 2), np.array([0.6, 0.4])
    ball = fw.Wasserstein(0.5, metric=some_metric(metric, 4, generator), epsilon=0.5, sigma=0.24)
    problem = fw.Problem(fw.losses.Quadratic(), fw.sets.Simplex(2), matrices, ball)
    found, expected = (
        problem.oracle(estimator, samples, seed=0)(z, multiplier),
        problem.oracle()(z, multiplier),
    )
    assert found.value == pytest.approx(expected.value, abs=error / 5)
    assert found.grad_z == pytest.approx(expected.grad_z, abs=error)
    assert found.grad_multiplier == pytest.approx(expected.grad_multiplier, abs=error / 5)
    assert 1 <= found.effective_samples <= samples + 1e-6


@pytest.mark.parametrize(
    ("value", "slope"),
    [
        (lambda t: np.logaddexp(0, -t), lambda t: -expit(-t)),
        (lambda t: np.maximum(0, 1 - t), lambda t: -1.0 * (t < 1)),
        (lambda t: np.maximum(0, t - 6), lambda t: 1.0 * (t > 6)),
        (lambda t: np.maximum(-t, 3 * t - 4), lambda t: np.where(t < 1, -1.0, 3.0)),
        (lambda t: t**2, lambda t: 2 * t),
        (np.tanh, lambda t: 1 - np.tanh(t) ** 2),
    ],
    ids=["logistic", "hinge", "flat at the data", "two slopes", "squared", "bounded"],
)
@pytest.mark.parametrize("radius", [0.2, 1.0])
def test_tilted_finds_the_true_worst_case_whatever_the_modes(value, slope, radius):
    rows, z = np.random.default_rng(2).standard_normal((9, 3)), np.array([1.5, -1.0, 0.5])
    found = oracle_for(of_margin(value, slope), rows, fw.Wasserstein(radius, metric="identity"))(z)
    assert found.value == pytest.approx(worst_case_of_margin(value, rows, z, radius), abs=1e-6)


def test_tilted_equals_quadrature_where_two_modes_share_the_weight():
    rows, z = np.array([[0.05, 0.0], [-0.02, 0.01]]), np.array([1.0, 0.0])
    ball = fw.Wasserstein(1, metric="identity", epsilon=0.1, sigma=1.0)
    found = oracle_for(of_margin(np.abs, np.sign), rows, ball, samples=200, seed=0)(z, 0.5)
    moves, u = np.linspace(-8, 8, 160_001), 0.55
    logs = (np.abs(rows[:, :1] + moves) - u * moves**2) / 0.1
    inner = logsumexp(logs, axis=1) - logsumexp(-u * moves**2 / 0.1)
    assert found.value == pytest.approx(0.5 - 0.1 * np.log(2 * u / 0.1) + 0.1 * inner.mean(), abs=1e-3)


@pytest.mark.parametrize(
    ("estimator", "smoothing"),
    [("tilted", {}), ("plain", {"epsilon": 0.1, "sigma": 0.2})],
    ids=["tilted", "plain"],
)
@given(generators)
def test_sampled_gradients_equal_finite_differences_under_one_seed(estimator, smoothing, generator):
    rows, z = generator.standard_normal((6, 3)), generator.uniform(0.2, 1, 3)

    def at(x):
        return oracle_for(logistic(), rows, fw.Wasserstein(0.4, **smoothing), estimator, seed=0)(x)

    assert at(z).grad_z == pytest.approx(gradient_of(lambda x: at(x).value, z, 1e-4), abs=1e-5)


@given(generators)
def test_the_worst_case_of_a_convex_loss_is_convex_and_grows_from_erm(generator):
    rows, (a, b) = generator.standard_normal((8, 3)), generator.standard_normal((2, 3))
    oracles = [oracle_for(logistic(), rows, fw.Wasserstein(radius)) for radius in (0, 0.1, 0.5)]
    values = [oracle(a).value for oracle in oracles]
    assert values[0] == pytest.approx(np.logaddexp(0, -rows @ a).mean())
    assert values[0] < values[1] < values[2]
    assert oracles[2](b).value >= values[2] + oracles[2](a).grad_z @ (b - a) - 1e-9


@given(generators)
def test_finite_differences_stand_in_for_grad_xi(generator):
    rows, z = (
        correlated(generator, 8, 4) * [1, 1e3, 1e-4, 1],
        generator.standard_normal(4) / [1, 1e3, 1e-4, 1],
    )
    found, expected = (oracle_for(logistic(slopes), rows, fw.Wasserstein(0.3))(z) for slopes in (False, True))
    assert found.value == pytest.approx(expected.value, rel=1e-7)
    assert found.grad_z == pytest.approx(expected.grad_z, rel=1e-4)


def test_a_wide_loss_without_grad_xi_asks_for_it():
    with pytest.raises(fw.errors.UnsupportedError, match="needs grad_xi"):
        oracle_for(logistic(slopes=False), np.random.default_rng(0).random((6, 101)), fw.Wasserstein(1))


def test_exact_is_refused_for_a_loss_that_is_not_affine():
    with pytest.raises(fw.errors.UnsupportedError, match="not affine"):
        oracle_for(logistic(), np.eye(6), fw.Wasserstein(1), "exact")


@pytest.mark.parametrize(
    "loss",
    [
        of_margin(lambda t: t**4, lambda t: 4 * t**3),
        of_margin(lambda t: -(t**3), lambda t: -3 * t**2),
        of_margin(np.exp, np.exp),
    ],
)
def test_faster_than_quadratic_growth_asks_for_a_support(loss):
    rows = np.random.default_rng(0).random((6, 2))
    with pytest.raises(fw.errors.UnboundedError, match="support"):
        oracle_for(loss, rows, fw.Wasserstein(0.01))([0.5, 0.5])


def test_overflow_far_from_the_data_is_not_mistaken_for_growth():
    naive = of_margin(lambda t: np.log(1 + np.exp(-t)), lambda t: -1 / (1 + np.exp(t)))
    rows, z, ball = np.random.default_rng(0).standard_normal((6, 2)), [1, -2], fw.Wasserstein(0.3)
    assert oracle_for(naive, rows, ball)(z).value == pytest.approx(
        oracle_for(logistic(), rows, ball)(z).value
    )


def test_a_multiplier_below_the_curvature_is_infinite():
    oracle = oracle_for(
        of_margin(np.square, lambda t: 2 * t), np.ones((3, 2)), fw.Wasserstein(1, metric="identity")
    )
    assert oracle([1, 0], 2.0).value == pytest.approx(4)
    with pytest.raises(fw.errors.UnboundedError, match="infinite"):
        oracle([1, 0], 0.9)


@pytest.mark.parametrize("estimator", ["exact", "tilted", "plain"])
@pytest.mark.parametrize("multiplier", [None, 1.0])
def test_a_tiny_epsilon_beside_huge_losses_stays_finite(estimator, multiplier):
    rows = 1e6 + np.random.default_rng(0).standard_normal((6, 3))
    found = oracle_for(fw.losses.Linear(), rows, fw.Wasserstein(1, epsilon=1e-8), estimator, seed=0)
    found = found([0.2, 0.3, 0.5], multiplier)
    assert abs(found.value - 1e6) < 5
    assert np.abs(found.grad_z - 1e6).max() < 5


def test_plain_refuses_noise_that_exceeds_the_budget():
    ball = fw.Wasserstein(0.1, metric="identity", epsilon=0.1, sigma=1.0)
    problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(20), np.ones((5, 20)), ball)
    with pytest.raises(fw.errors.UnboundedError, match="falls without end"):
        problem.oracle("plain")(np.ones(20))
    with pytest.raises(fw.errors.UnboundedError, match="falls without end"):
        fw.solve(problem, estimator="plain", multiplier="joint")


def test_plain_gives_one_answer_whether_it_keeps_its_draws_or_makes_them_again(monkeypatch):
    def answer():
        rows = np.random.default_rng(0).standard_normal((30, 40))
        return oracle_for(logistic(), rows, fw.Wasserstein(0.5), "plain", 2000, seed=1)(np.full(40, 0.2))

    monkeypatch.setattr(plain, "_KEPT", 2**30)
    kept = answer()
    monkeypatch.setattr(plain, "_KEPT", 0)
    assert answer().grad_z == pytest.approx(kept.grad_z, abs=1e-9)


@pytest.mark.parametrize("estimator", ["tilted", "plain"])
def test_no_array_holds_every_draw(estimator):
    rows = np.random.default_rng(0).standard_normal((2000, 50))
    oracle = oracle_for(logistic(), rows, fw.Wasserstein(0.5, epsilon=0.01), estimator, samples=64)
    tracemalloc.start()
    oracle(np.full(50, 0.1), 1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes * 64 / 4
