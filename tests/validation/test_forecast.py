from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import pyfw_wdro as fw
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.scenarios.tails import mean_cvar
from pyfw_wdro.validation.drift import drifts
from pyfw_wdro.validation.forecast import LossSeries, predicted

LINEAR = fw.losses.Linear()


def series_of(losses, horizon, drifting=False, tail=None):
    return LossSeries(losses, np.arange(len(losses)), None, tail, horizon, drifting)


def test_steady_symmetric_losses_get_students_prediction_interval():
    half = np.random.default_rng(0).normal(size=10)
    losses = 7 + np.concatenate([half, -half])
    expected = stats.t.interval(0.9, 19, 7, losses.std(ddof=1) * np.sqrt(1 / 20 + 1 / 5))
    np.testing.assert_allclose(predicted(series_of(losses, 5), [0.05, 0.95]), expected, rtol=1e-6)


@pytest.mark.parametrize("drifting", [False, True])
def test_an_interval_moves_and_scales_with_the_losses(drifting):
    series = series_of(np.random.default_rng(0).lognormal(size=50), 10, drifting)
    plain = predicted(series, [0.05, 0.95])
    for scale, shift in (1e-30, 0), (1e30, 0), (1, -1e6):
        moved = predicted(replace(series, losses=scale * series.losses + shift), [0.05, 0.95])
        np.testing.assert_allclose((moved - shift) / scale, plain, rtol=1e-6)


@pytest.mark.parametrize("kind", ["normal", "skewed", "walk", "tail", "one row"])
def test_an_interval_covers_the_later_cost(kind):
    generator, covered = np.random.default_rng(0), []
    tail, horizon = Tail(0.95, 1.0) if kind == "tail" else None, 1 if kind == "one row" else 60
    for _ in range(300):
        losses = generator.lognormal(0, 0.8, 90) if kind == "skewed" else generator.normal(size=90)
        if kind == "walk":
            losses += 0.4 * generator.normal(size=90).cumsum()
        low, high = predicted(series_of(losses[:30], horizon, kind == "walk", tail), [0.05, 0.95])
        covered.append(low <= mean_cvar(losses[30 : 30 + horizon], tail) <= high)
    # Thirty noisy rows may hide a walk, so its interval is known to cover less often.
    assert (0.8 if kind == "walk" else 0.85) <= np.mean(covered) <= 0.98


def test_drift_in_level_or_spread_is_seen_and_seldom_imagined():
    def found(rows):
        return drifts(fw.Problem(LINEAR, fw.sets.Simplex(8), rows).data, None)

    generator = np.random.default_rng(0)
    steady = generator.standard_t(3, (100, 60, 8)) + generator.normal(size=(100, 60, 1))
    assert sum(map(found, steady)) <= 9
    assert (
        sum(found(each + 0.4 * generator.normal(size=(60, 8)).cumsum(axis=0)) for each in steady[:10]) == 10
    )
    assert sum(found(each * np.linspace(1, 4, 60)[:, None]) for each in steady[:10]) >= 9


@pytest.mark.parametrize("step", [0, 0.04])
def test_confidence_covers_the_later_cost_whether_or_not_it_drifts(step):
    covered = []
    for seed in range(40):
        generator = np.random.default_rng(seed)
        costs = np.exp(generator.normal(0, 0.3, (80, 6)) + generator.normal(0, step, (80, 6)).cumsum(axis=0))
        result = fw.solve(
            fw.Problem(LINEAR, fw.sets.ChooseK(6, 2), costs[:40], fw.Wasserstein(fw.Confidence(0.9)))
        )
        covered.append(result.objective >= costs[40:].mean(axis=0) @ result.decision)
    assert np.mean(covered) >= 0.8


def test_a_shorter_horizon_widens_the_interval_of_steady_costs():
    costs = np.random.default_rng(0).gamma(4, 1, (60, 3))
    results = [
        fw.solve(
            fw.Problem(LINEAR, fw.sets.Simplex(3), costs, fw.Wasserstein(fw.CrossValidation(horizon=each)))
        )
        for each in (1, None)
    ]
    assert np.ptp(results[0].interval) > 3 * np.ptp(results[1].interval)
    assert all(each.interval[0] < each.expected < each.interval[1] for each in results)
    assert "for the mean of the next 60 rows" in results[1].summary()


def test_the_default_radius_under_a_tail_is_larger_only_where_the_means_are_alike():
    noise = np.random.default_rng(0).normal(0, 1, (60, 12))
    defaults = [
        fw.solve(
            fw.Problem(fw.losses.MeanCVaR(LINEAR), fw.sets.Simplex(12), rows, fw.Wasserstein("auto"))
        ).held_out.default
        for rows in (noise - noise.mean(axis=0), noise + np.arange(12))
    ]
    assert defaults == [10, 1]
