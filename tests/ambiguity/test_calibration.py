import numpy as np
import pytest
from scipy import stats

import pyfw_wdro as fw
from pyfw_wdro.ambiguity.wasserstein.calibration import quantile_limit
from pyfw_wdro.clock import Clock, Stop

ABOVE = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-1)])
SKEWED, ONES = np.random.default_rng(0).lognormal(size=(60, 3)), np.ones(3)


def radius(rows, **ball):
    return fw.constraints.Chance(ABOVE, rows, ambiguity=fw.Wasserstein("auto", **ball)).radius(ONES)


def decisions(g, gain, data_sets):
    box = fw.sets.Box(np.zeros(len(gain)), 1000)
    for rows in data_sets:
        problem = fw.Problem(fw.losses.Linear(), box, [-gain], constraints=[fw.constraints.Chance(g, rows)])
        yield fw.solve(problem, engine="embedded", tolerance=1e-3).decision


@pytest.mark.parametrize("count", [45, 60, 100, 500])
@pytest.mark.parametrize("law", [stats.uniform(), stats.pareto(2)], ids=["uniform", "pareto"])
def test_the_limit_on_a_quantile_has_its_confidence_whatever_the_distribution(law, count):
    samples = law.rvs((4000, count), random_state=0)
    covered = quantile_limit(samples, 0.05, 0.95) >= law.ppf(0.95)
    assert 0.92 <= covered.mean() <= 0.98


@pytest.mark.parametrize(
    "law", [stats.norm(1, 0.3), stats.lognorm(1), stats.t(3, 1)], ids=["normal", "log", "t"]
)
def test_the_default_holds_for_nine_in_ten_small_data_sets(law):
    later = law.rvs((20_000, 3), random_state=0)
    found = decisions(ABOVE, ONES, law.rvs((40, 50, 3), random_state=1))
    assert np.mean([np.mean(later @ z > 1) <= 0.05 for z in found]) >= 0.9


def test_the_default_holds_for_many_joint_right_hand_sides():
    law, axes = stats.lognorm(1), np.eye(10)
    short = fw.losses.MaxAffine([fw.losses.Piece(slope=axis, linear=-axis) for axis in axes])
    found = decisions(short, -np.ones(10), law.rvs((10, 100, 10), random_state=1))
    assert np.mean([law.cdf(z).prod() >= 0.95 for z in found]) >= 0.9


def test_the_default_keeps_three_quarters_of_the_optimum_on_normal_data():
    outside = fw.losses.MaxAffine([fw.losses.Piece(matrix=sign, constant=-1) for sign in (1, -1)])
    found = decisions(outside, ONES, stats.norm.rvs(size=(40, 100, 3), random_state=1))
    assert np.mean([z.sum() for z in found]) >= 0.75 * np.sqrt(3) / stats.norm.ppf(0.975)


def test_the_radius_ignores_units_and_origins():
    assert radius(SKEWED * [1e-9, 1, 1e12]) == radius(SKEWED + 1e6) == radius(SKEWED) > 0


@pytest.mark.parametrize(
    "ball",
    [{"order": 1}, {"metric": "identity"}, {"metric": "scaled"}, {"norm": 1}, {"norm": np.inf}],
    ids=str,
)
def test_another_ball_adds_at_least_the_margin_of_the_default(ball):
    rows = (SKEWED + SKEWED[:, :1]) * [1, 10, 100]
    empirical, default, other = (
        fw.constraints.Chance(ABOVE, rows, ambiguity=each)
        for each in (None, fw.Wasserstein("auto"), fw.Wasserstein("auto", **ball))
    )
    for z in (*np.eye(3), 1 / rows.std(axis=0)):
        rounding = 0.01 * (default.worst(z) - empirical.worst(z))  # each radius has three digits
        assert other.worst(z) >= default.worst(z) - rounding


def test_many_rows_and_constant_rows_need_no_radius():
    assert radius(np.random.default_rng(0).lognormal(size=(100_000, 3))) == radius(np.ones((60, 3))) == 0


def test_a_value_that_was_seen_once_is_guarded_against():
    rows = np.zeros((50, 3))
    rows[7, 1] = 1
    assert 0 < fw.constraints.Chance(ABOVE, rows).worst([0, 1, 0]) < 1


def test_a_time_limit_stops_the_calibration_and_leaves_nothing_behind():
    chance = fw.constraints.Chance(ABOVE, SKEWED)
    with Clock(0).run(), pytest.raises(Stop):
        chance.radius(ONES)
    assert chance.radius(ONES) == radius(SKEWED)


def test_the_calibration_follows_the_rows_that_have_the_weight_at_any_scale_of_it():
    generator = np.random.default_rng(0)
    rows = generator.normal(1, 0.1, (2060, 3))
    too_heavy = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-3)])
    weights = np.r_[np.ones(60), np.full(2000, 1e-9)]

    def radius(rows, weights=None):
        return fw.constraints.Chance(too_heavy, rows, weights=weights).radius(np.ones(3))

    assert radius(rows, weights) == radius(rows, 1e6 * weights)
    assert radius(rows, weights) == pytest.approx(radius(rows[:60]), rel=0.3)
    assert radius(rows, weights) > 2 * radius(rows)
