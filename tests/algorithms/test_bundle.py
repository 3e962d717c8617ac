import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from support import generators

import pyfw_wdro as fw
from pyfw_wdro.smoothing import top_weights

SETS = {
    "described": (lambda: fw.sets.Ball(8, norm=1), lambda x: cp.norm1(x) <= 1),
    "lazy": (lambda: fw.sets.Ball(8), lambda x: cp.norm(x) <= 1),
    "lmo only": (lambda: fw.sets.Callback(fw.sets.Ball(8, norm=1).minimize, 8), lambda x: cp.norm1(x) <= 1),
}


@pytest.mark.parametrize("kind", SETS)
@pytest.mark.parametrize("method", ["bundle", "auto"])
@settings(max_examples=5)
@given(generators)
def test_least_absolute_deviation_is_proved(kind, method, generator):
    matrix, right, x = generator.standard_normal((30, 8)), 2 * generator.standard_normal(30), cp.Variable(8)
    least = cp.Problem(cp.Minimize(cp.norm1(matrix @ x - right)), [SETS[kind][1](x)]).solve(cp.CLARABEL)

    def both(x):
        residual = matrix @ x - right
        return np.abs(residual).sum(), np.sign(residual) @ matrix

    result = fw.minimize(both, None, SETS[kind][0](), engine="embedded", method=method, convex=True)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(least, rel=1e-6)
    assert result.lower_bound <= least * (1 + 1e-7)


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
def test_the_newsvendor_orders_the_critical_quantile_in_any_unit(unit):
    demand = unit * np.random.default_rng(0).gamma(5, 20, 101)
    problem = fw.Problem(fw.losses.Newsvendor(overage=1, underage=3), fw.sets.Box(0, 1000 * unit), demand)
    result = fw.solve(problem, engine="embedded")
    assert result.decision[0] == pytest.approx(np.sort(demand)[75], rel=1e-4)
    assert result.status == "optimal"


def test_a_minimum_on_the_corner_of_a_norm_is_found():
    rows = np.random.default_rng(0).standard_normal((20, 5)) + 0.1
    result = fw.solve(
        fw.Problem(fw.losses.Linear(), fw.sets.Ball(5, norm=1), rows, fw.Wasserstein(3)), engine="embedded"
    )
    assert result.decision == pytest.approx(np.zeros(5), abs=1e-6)
    assert result.status in ("optimal", "converged")


def test_the_bundle_method_is_refused_where_it_would_prove_nothing_or_does_not_run():
    arguments = (lambda x: x @ x, lambda x: 2 * x, fw.sets.Simplex(3))
    with pytest.raises(fw.errors.UnsupportedError, match="convex"):
        fw.minimize(*arguments, method="bundle")
    with pytest.raises(fw.errors.UnsupportedError, match="engine='embedded' has it"):
        fw.minimize(*arguments, method="bundle", convex=True, engine="julia")


@given(generators)
def test_softened_top_weights_sandwich_the_true_sum(generator):
    x, mass = generator.integers(0, 6, 9) / 4, generator.uniform(0.1, 9)
    truth = np.sort(x)[::-1] @ (mass - np.arange(9)).clip(0, 1)
    for temperature in (0, 0.1, 3):
        weights, slack = top_weights(x, mass, temperature)
        assert weights.sum() == pytest.approx(mass)
        assert 0 <= weights.min() <= weights.max() <= 1
        assert weights @ x - 1e-12 <= truth <= weights @ x + slack + 1e-12
