import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp
from support import METRICS, correlated, dense_metric, generators, gradient_of, some_metric

import pyfw_wdro as fw

LOSSES = {"linear": (fw.losses.Linear(), (3,)), "quadratic": (fw.losses.Quadratic(), (3, 3))}


def build(name, generator, metric, **smoothing):
    loss, shape = LOSSES[name]
    rows = correlated(generator, 8, int(np.prod(shape)))
    ball = fw.Wasserstein(0.7, metric=some_metric(metric, rows.shape[1], generator), **smoothing)
    return fw.Problem(loss, fw.sets.Simplex(3), rows.reshape(8, *shape), ball)


def by_quadrature(values, scenarios, radius, epsilon, sigma, multiplier, points=60):
    """F from its definition, on a Gauss-Hermite grid, under the identity metric."""
    size = scenarios[0].size
    nodes, weights = np.polynomial.hermite_e.hermegauss(points)
    index = np.indices((points,) * size).reshape(size, -1).T
    moves, mass = sigma * nodes[index], (weights / weights.sum())[index].prod(axis=1)
    price = multiplier * (moves**2).sum(axis=1)
    inner = [
        logsumexp((values(xi + moves.reshape(-1, *xi.shape)) - price) / epsilon, b=mass) for xi in scenarios
    ]
    return multiplier * radius**2 + epsilon * np.mean(inner)


@given(generators, st.floats(0, 2))
def test_the_linear_formula_equals_quadrature(generator, multiplier):
    rows, z = generator.standard_normal((3, 2)), generator.random(2)
    ball = fw.Wasserstein(0.6, metric="identity", epsilon=0.5, sigma=0.4)
    found = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), rows, ball).oracle()(z, multiplier)
    assert found.value == pytest.approx(
        by_quadrature(lambda b: b @ z, rows, 0.6, 0.5, 0.4, multiplier), abs=1e-10
    )


def test_the_quadratic_formula_equals_quadrature_over_all_four_entries():
    matrices, z = np.random.default_rng(0).standard_normal((2, 2, 2)), np.array([0.8, 0.5])
    ball = fw.Wasserstein(0.6, metric="identity", epsilon=0.5, sigma=0.3)
    found = fw.Problem(fw.losses.Quadratic(), fw.sets.Simplex(2), matrices, ball).oracle()(z, 0.7)
    expected = by_quadrature(lambda b: b @ z @ z, matrices, 0.6, 0.5, 0.3, 0.7, points=14)
    assert found.value == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", LOSSES)
@given(generators, st.sampled_from(METRICS), st.sampled_from([{}, {"epsilon": 0.1, "sigma": 0.3}]))
def test_gradients_equal_finite_differences(name, generator, metric, smoothing):
    oracle, z = build(name, generator, metric, **smoothing).oracle(), generator.uniform(0.1, 1, 3)
    for multiplier in (None, 0.8):
        expected = gradient_of(lambda x, at=multiplier: oracle(x, at).value, z)
        assert oracle(z, multiplier).grad_z == pytest.approx(expected, abs=1e-6)
    expected = gradient_of(lambda at: oracle(z, at[0]).value, np.array([0.8]))[0]
    assert oracle(z, 0.8).grad_multiplier == pytest.approx(expected, abs=1e-6)


@given(generators, st.sampled_from([0.01, 0.1, 1.0]))
def test_the_eliminated_multiplier_is_the_best_one(generator, sigma):
    oracle, z = build("linear", generator, "scaled", epsilon=0.05, sigma=sigma).oracle(), generator.random(3)
    search = minimize_scalar(lambda at: oracle(z, at).value, bounds=(0, 50), options={"xatol": 1e-10})
    assert oracle(z).value == pytest.approx(search.fun, abs=1e-8)
    assert oracle(z).multiplier >= 0


@given(generators, st.sampled_from(METRICS))
def test_the_worst_case_is_erm_at_zero_grows_with_the_radius_and_caps_the_smoothed_value(generator, kind):
    rows, z = correlated(generator, 8, 3), generator.random(3)
    metric = some_metric(kind, 3, generator)

    def value(radius, **smoothing):
        ball = fw.Wasserstein(radius, metric=metric, **smoothing)
        return fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), rows, ball).oracle()(z).value

    spread = np.sqrt(z @ dense_metric(metric, rows) @ z)
    assert [value(radius) for radius in (0, 0.5, 2)] == pytest.approx(
        rows.mean(0) @ z + spread * np.array([0, 0.5, 2])
    )
    assert value(2, epsilon=0.1) < value(2, epsilon=1e-4) < value(2)


def test_batches_average_to_the_whole():
    problem, z = build("quadratic", np.random.default_rng(0), "mahalanobis"), np.ones(3)
    oracle = problem.oracle(batch_size=2, seed=0)
    gradients = np.array([oracle(z).grad_z for _ in range(2000)])
    assert gradients.std(axis=0).min() > 0.1
    assert gradients.mean(axis=0) == pytest.approx(problem.oracle()(z).grad_z, abs=0.15)
