"""The statistics of weighted scenarios, and their tails."""

from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

import pyfw_wdro as fw
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.tails import cvar, mean_cvar, tail_shares

ROWS = np.random.default_rng(0).normal(3, 2, (12, 3))
WEIGHTS = np.random.default_rng(1).gamma(0.5, size=12)
LINEAR = fw.losses.Linear().flatten((3,), (3,))


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_the_statistics_are_numpys_under_weights_of_any_scale(scale):
    data, z = Scenarios(ROWS, LINEAR, scale * WEIGHTS), np.array([1.0, -2, 0.5])
    assert data.mean_of(None) == pytest.approx(np.average(ROWS, axis=0, weights=WEIGHTS))
    assert data.deviation**2 == pytest.approx(np.cov(ROWS.T, aweights=WEIGHTS).diagonal())
    assert data.loss_spread(z) ** 2 == pytest.approx(np.cov(ROWS @ z, aweights=WEIGHTS, ddof=0))
    assert data.mean_losses(z) == pytest.approx([np.average(ROWS @ z, weights=WEIGHTS)])
    products = data.expectation(lambda points: points[:, :, None] * points[:, None])
    assert products == pytest.approx(ROWS.T * WEIGHTS @ ROWS / WEIGHTS.sum())


def test_equal_weights_are_no_weights():
    given, absent = Scenarios(ROWS, LINEAR, np.full(12, 0.3)), Scenarios(ROWS, LINEAR)
    assert given.given_weights is None
    assert np.array_equal(given.deviation, absent.deviation)
    assert np.array_equal(
        given.draw(5, np.random.default_rng(0)), np.random.default_rng(0).choice(12, 5, False)
    )


def test_the_deviation_keeps_its_digits_when_one_row_has_nearly_all_the_weight():
    weights = np.r_[1, 1e-17 * WEIGHTS[1:]]
    exact = np.array([Fraction(each) for each in weights])
    exact /= exact.sum()
    column = np.array([Fraction(each) for each in ROWS[:, 0]])
    variance = exact @ (column - exact @ column) ** 2 / (1 - exact @ exact)
    assert Scenarios(ROWS, LINEAR, weights).deviation[0] ** 2 == pytest.approx(float(variance))


def test_a_mini_batch_holds_each_row_in_proportion_to_its_weight():
    data, generator = Scenarios(ROWS, LINEAR, WEIGHTS), np.random.default_rng(0)
    drawn = np.concatenate([data.draw(4, generator) for _ in range(5000)])
    assert np.bincount(drawn, minlength=12) / len(drawn) == pytest.approx(data.weights, abs=0.005)


def test_a_fault_is_named_by_the_users_row_number():
    rows = ROWS.copy()
    rows[5, 1] = np.inf
    data = Scenarios(rows, LINEAR, WEIGHTS, 10 * np.arange(12))
    assert data.on(slice(3, None)).first_fault(np.isinf) == ([50, 1], np.inf)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.95])
def test_the_weighted_cvar_solves_its_linear_program(level):
    losses, probabilities = ROWS[:, 0].round(), WEIGHTS / WEIGHTS.sum()
    bounds = [(0, each / (1 - level)) for each in probabilities]
    wanted = -linprog(-losses, A_eq=np.ones((1, 12)), b_eq=[1], bounds=bounds).fun
    assert cvar(losses, level, WEIGHTS) == pytest.approx(wanted)
    assert tail_shares(losses, level, WEIGHTS)[0] * probabilities @ losses / (1 - level) == pytest.approx(
        wanted
    )
    assert mean_cvar(losses, Tail(level, 0.7), WEIGHTS) == pytest.approx(
        probabilities @ losses + 0.7 * wanted
    )


def test_each_sample_may_have_its_own_weights():
    counts = np.random.default_rng(2).integers(1, 5, ROWS.T.shape)
    wanted = [cvar(losses.repeat(own), 0.8) for losses, own in zip(ROWS.T, counts, strict=True)]
    assert cvar(ROWS.T, 0.8, counts) == pytest.approx(wanted)


@pytest.mark.parametrize("count", [7, 9000])
@pytest.mark.parametrize("smoothing", [0, 1e-9, 0.3])
@pytest.mark.parametrize("level", [1e-17, 0.3, 0.999])
def test_tail_shares_bracket_the_cvar_under_very_skewed_weights(count, smoothing, level):
    generator = np.random.default_rng(count)
    values, weights = generator.normal(size=count).round(2), 10 ** generator.uniform(-12, 0, count)
    shares, error = tail_shares(values, level, weights, smoothing)
    assert ((shares >= 0) & (shares <= 1)).all()
    assert np.average(shares, weights=weights) == pytest.approx(1 - level, rel=1e-9)
    below, exact = np.average(shares * values, weights=weights), (1 - level) * cvar(values, level, weights)
    assert below - 1e-12 <= exact <= below + error + 1e-12
