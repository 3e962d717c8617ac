import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pyfw_wdro as fw
from pyfw_wdro.errors import InputError
from pyfw_wdro.validation import weight_choice
from pyfw_wdro.weights import Recent, Similar
from pyfw_wdro.weights.similarity import Forest

LINEAR, ONE_OF_TWO = fw.losses.Linear(), fw.sets.ChooseK(2, 1)
COSTS = np.random.default_rng(0).gamma(4, 1, (40, 3))
DAYS = pd.date_range("2024-01-01", periods=84)  # from a Monday


def solved(rows, weights, ambiguity=None, **more):
    return fw.solve(
        fw.Problem(LINEAR, fw.sets.ChooseK(np.shape(rows)[1], 1), rows, ambiguity, weights=weights, **more)
    )


def two_ways(is_bad, seed=0):
    """The first way is better, except in the rows where it is bad."""
    noise = np.random.default_rng(seed).normal(0, 1, (len(is_bad), 2))
    return np.column_stack([np.where(is_bad, 30.0, 10.0), np.full(len(is_bad), 20.0)]) + noise


@pytest.mark.parametrize("ambiguity", [None, fw.Wasserstein(0.7), fw.ChiSquared(0.3)])
def test_a_stated_half_life_is_the_same_as_halving_weights(ambiguity):
    halving = 0.5 ** (np.arange(40)[::-1] / 6)
    ours, plain = (
        fw.Problem(LINEAR, fw.sets.Simplex(3), COSTS, ambiguity, weights=each)
        for each in (Recent(6), halving)
    )
    assert ours.oracle()([0.2, 0.3, 0.5]).value == pytest.approx(
        plain.oracle()([0.2, 0.3, 0.5]).value, rel=1e-12
    )
    np.testing.assert_allclose(fw.solve(ours).row_weights, halving / halving.sum())


def test_age_goes_by_the_dates_and_multiplies_a_column_of_probabilities():
    chances = np.random.default_rng(1).dirichlet(np.ones(40))
    frame = pd.DataFrame(COSTS, DAYS[:40], ["a", "b", "c"]).assign(probability=chances)
    order = np.random.default_rng(2).permutation(40)
    problem = fw.Problem(LINEAR, fw.sets.Simplex(3), frame.iloc[order], weights=Recent(5))
    expected = (chances * 0.5 ** (np.arange(40)[::-1] / 5))[order]
    np.testing.assert_allclose(fw.solve(problem).row_weights, expected / expected.sum())
    part = fw.solve(problem.on(np.flatnonzero(order < 20))).row_weights
    np.testing.assert_allclose(part, expected[order < 20] / expected[order < 20].sum())


def test_recency_is_found_where_costs_move_and_not_where_they_do_not():
    generator = np.random.default_rng(0)
    noise = generator.normal(0, 1, (60, 12))
    walk = generator.normal(0, 1, (60, 12)).cumsum(axis=0)
    assert solved(walk + noise, Recent()).weighting.half_life <= 4
    steady = [solved(np.random.default_rng(seed).normal(0, 1, (60, 12)), Recent()) for seed in range(10)]
    assert sum(each.weighting == fw.WeightSetting() for each in steady) >= 8


def test_a_long_horizon_does_not_chase_what_soon_passes():
    generator, rows = np.random.default_rng(0), np.zeros((240, 12))
    for row in range(1, 240):
        rows[row] = 0.85 * rows[row - 1] + generator.normal(0, 1, 12)
    short, long = (solved(rows, Recent(horizon=each)).weighting.half_life or np.inf for each in (1, 60))
    assert short <= 4 < 30 < long


def test_a_horizon_that_the_rows_cannot_test_gets_no_shorter_memory():
    walk = np.random.default_rng(0).normal(0, 1, (50, 12)).cumsum(axis=0)
    ours, plain = (solved(walk, each, fw.Wasserstein("auto")) for each in (Recent(horizon=30), None))
    assert (ours.weighting, ours.radius, ours.chosen) == (fw.WeightSetting(), plain.radius, plain.chosen)
    assert "only in part" in ours.summary()


WEATHER = np.random.default_rng(3).uniform(size=84) < 0.35
FORMS = {
    "categories": (np.where(WEATHER, "Rain", "dry"), " RAIN", "dry"),
    "switches": (WEATHER, True, False),
    "tiny numbers": (1e-12 * WEATHER, 1e-12, 0),
    "gaps": (np.where(WEATHER, np.nan, 4.0), np.nan, 4),
    "frame": (
        pd.DataFrame(
            {
                "noise": 1e9 * np.random.default_rng(4).lognormal(0, 3, 84),
                "sky": np.where(WEATHER, "wet", "dry"),
            }
        ),
        {"sky": "wet", "noise": 1e9, "spare": 0},
        pd.Series({"sky": "dry", "noise": 1e9}),
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("method", ["forest", "neighbours"])
def test_the_decision_follows_today(form, method):
    features, bad, good = FORMS[form]
    weights = Similar(features, bad, method=method, bandwidth=10)
    problem = fw.Problem(LINEAR, ONE_OF_TWO, two_ways(WEATHER), weights=weights)
    assert (fw.solve(problem).chosen, fw.solve(problem.for_today(good)).chosen) == ({1: 1}, {0: 1})


@pytest.mark.parametrize("spelling", [None, "%d/%m/%Y"])
def test_the_weekday_comes_from_the_dates_of_the_rows(spelling):
    frame = pd.DataFrame(
        two_ways(DAYS.day_of_week == 4), DAYS.strftime(spelling) if spelling else DAYS, ["a", "b"]
    )
    problem = fw.Problem(
        LINEAR, ONE_OF_TWO, frame[::-1], weights=Similar("dates", "2024-03-29", method="neighbours")
    )
    assert (fw.solve(problem).chosen, fw.solve(problem.for_today(DAYS[2])).chosen) == ({"b": 1}, {"a": 1})


def test_the_time_of_day_is_local_and_wraps_at_midnight():
    hours = pd.date_range("2024-03-28", periods=144, freq="h", tz="Europe/Paris")  # the clocks change
    frame = pd.DataFrame(two_ways(np.isin(hours.hour, (23, 0, 1))), hours)
    weights = Similar(
        "time of day", pd.Timestamp("2024-04-04 22:00", tz="UTC"), method="neighbours", bandwidth=12
    )
    assert set(hours.hour[solved(frame, weights).row_weights > 0]) == {23, 0, 1}


def test_features_are_matched_to_the_scenarios_by_date_or_by_label():
    dated = pd.DataFrame(two_ways(WEATHER), DAYS)
    named = dated.set_axis([f"trip {chr(65 + row % 26)}{chr(65 + row // 26)}" for row in range(84)])
    by_date = pd.DataFrame({"day": DAYS.astype(str), "wet": WEATHER}).sample(
        frac=1, random_state=0, ignore_index=True
    )
    for rows, features, today in (
        (dated[:70], by_date, {"day": "2024-04-01", "wet": True}),
        (named, pd.Series(WEATHER, named.index)[::-1], True),
    ):
        weights = solved(rows, Similar(features, today, method="forest", bandwidth=10)).row_weights
        assert weights[WEATHER[: len(rows)]].sum() > 0.9


def test_the_summary_says_how_features_were_matched():
    dated = pd.DataFrame(two_ways(WEATHER), DAYS)
    for features, key in (pd.Series(WEATHER, DAYS), "date"), (WEATHER, "position"):
        result = solved(dated, Similar(features, True, method="neighbours", bandwidth=10, horizon=14))
        assert f"rows matched by {key}" in result.summary()


def test_features_that_say_nothing_leave_the_weights_equal():
    result = solved(COSTS, Similar(np.ones(40), 1))
    assert result.weighting == fw.WeightSetting()
    np.testing.assert_allclose(result.row_weights, 1 / 40)


def test_a_forest_weighs_the_rows_that_share_a_leaf_as_scikit_learn_predicts():
    from sklearn.ensemble import RandomForestRegressor

    generator = np.random.default_rng(0)
    points, outcomes = generator.normal(size=(60, 3)), generator.normal(size=(60, 2))
    ours = Forest(points, outcomes, 5).similarity(np.zeros(3), 60, [1, 20, 60])
    peer = RandomForestRegressor(100, min_samples_leaf=5, max_samples=60, random_state=0)
    peer.fit(points, outcomes - outcomes.mean(axis=0))
    for bandwidth, weights in zip((1, 20, 60), ours, strict=True):
        expected = np.zeros(60)
        for tree in peer.estimators_:
            members = tree.decision_path(points).toarray()[:, tree.decision_path(np.zeros((1, 3))).indices]
            deepest = members[:, members.sum(axis=0) >= bandwidth][:, -1]
            expected += deepest / deepest.sum()
        np.testing.assert_allclose(weights, expected)


def test_both_rules_combine_and_always_leave_enough_rows_for_a_metric():
    weights = [Recent(1), Similar(WEATHER, True, method="neighbours", bandwidth=1)]
    result = solved(two_ways(WEATHER), weights, fw.Wasserstein(1))
    assert (result.weighting.half_life, result.weighting.bandwidth) == (1, 1)
    assert 1 / (result.row_weights @ result.row_weights) == pytest.approx(5.5)


def test_the_default_radius_grows_as_the_rows_count_for_fewer():
    result = solved(COSTS, Recent(2), fw.Wasserstein("auto"))
    assert result.held_out.default == pytest.approx(np.sqrt(30 / 5.83), rel=0.1)


def test_problems_that_differ_only_in_today_share_one_fit(monkeypatch):
    fits, shortlist = [], weight_choice.shortlist
    monkeypatch.setattr(weight_choice, "shortlist", lambda *given: fits.append(1) or shortlist(*given))
    rows, similar = two_ways(WEATHER, seed=7), Similar(WEATHER, True, method="neighbours")
    chosen = [solved(rows.copy(), replace(similar, today=today)).chosen for today in (True, False, True)]
    assert (chosen, len(fits)) == ([{1: 1}, {0: 1}, {1: 1}], 1)
    assert solved(rows[:, ::-1], similar).chosen == {0: 1}
    assert len(fits) == 2

    # A function of the user's may have changed, unless the problem is the same one.
    loss = fw.losses.Custom(lambda z, batch: batch @ z, lambda z, batch: batch, convex=True)
    for _ in range(2):
        problem = fw.Problem(
            loss, fw.sets.Simplex(2), rows[:20], weights=replace(similar, features=WEATHER[:20])
        )
        fw.solve(problem), fw.solve(problem.for_today(False))
    assert len(fits) == 4


def test_held_out_rows_are_scored_as_a_loop_over_origins_would():
    result = fw.solve(
        fw.Problem(LINEAR, fw.sets.ChooseK(3, 1), COSTS, weights=Recent(3, horizon=5)), held_out=True
    )
    expected = []
    for origin in range(20, 40, 5):
        means = np.average(COSTS[:origin], axis=0, weights=0.5 ** (np.arange(origin)[::-1] / 3))
        expected += COSTS[origin : origin + 5, means.argmin()].tolist()
    np.testing.assert_allclose(result.held_out.losses[0], expected)
    assert result.expected == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("radius", ["auto", fw.Confidence(0.8), 0.5])
def test_a_result_under_rules_is_repeated_saved_compared_and_reported(tmp_path, radius):
    spells = np.arange(84) // 14 % 2 == 0
    rules = [Recent(horizon=7), Similar(spells, True, method="neighbours")]
    problem = fw.Problem(
        LINEAR, ONE_OF_TWO, two_ways(spells), fw.Wasserstein(radius), weights=rules, sense="max"
    )
    result = fw.solve(problem)
    assert result.chosen == {0: 1}
    again = fw.solve(problem.weighted(result.row_weights).at(result.radius))
    assert again.objective == pytest.approx(result.objective)
    result.save(tmp_path / "result.json")
    for other in fw.load(tmp_path / "result.json"), pickle.loads(pickle.dumps(result)):
        assert (other.summary(), other.weighting, other.interval) == (
            result.summary(),
            result.weighting,
            result.interval,
        )
    worst = fw.worst_case(problem, result)
    assert worst.weights @ worst.losses == pytest.approx(result.objective)
    if radius == "auto":
        fw.write_report(tmp_path / "page.html", problem, result)
        assert f"weighted by {result.weighting}" in (tmp_path / "page.html").read_text("utf-8")


def test_a_model_takes_a_rule_and_keeps_the_order_of_its_dates():
    sites = fw.models.Facilities(
        opening=[1.0, 1.0], serving=[[1.0, 2.0, 3.0], [3.0, 2.0, 1.0]], demand=[1.0, 1.0, 1.0]
    )
    demands = pd.DataFrame(COSTS, DAYS[:40])[::-1]
    halving = 0.5 ** (np.arange(40) / 4)
    ours, plain = (fw.solve(sites.problem(demands, weights=each)) for each in (Recent(4), halving))
    assert ours.objective == pytest.approx(plain.objective)


def test_too_few_rows_or_too_little_time_fall_back_and_say_so():
    assert "takes 10 scenarios" in solved(COSTS[:8], Recent()).summary()
    problem = fw.Problem(LINEAR, fw.sets.Simplex(3), COSTS, fw.Wasserstein("auto"), weights=Recent())
    result = fw.solve(problem, time_limit=0)
    assert result.status == "time_limit"
    assert "cut short" in result.summary()


def test_a_category_that_no_row_has_is_named():
    weights = Similar(np.where(WEATHER, "rain", "dry"), "rian", method="neighbours", bandwidth=10)
    assert "today's 'rian'" in solved(two_ways(WEATHER), weights).summary()


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (lambda: Recent(0), "half_life"),
        (lambda: Recent("soon"), "'auto'"),
        (lambda: Recent, "brackets"),
        (lambda: [Recent(), Recent()], "one Recent"),
        (lambda: [Recent(horizon=2), Similar(COSTS, COSTS[0], horizon=3)], "both"),
        (lambda: Similar(COSTS[:39], COSTS[0]), "39 row"),
        (lambda: Similar(COSTS, COSTS[0, :2]), "2 value"),
        (lambda: Similar(COSTS), "needs today"),
        (lambda: Similar(COSTS, {"wind": 1, "rain": 2, "sun": 3}), "lacks"),
        (lambda: Similar({"wind": COSTS[:, 0]}, {"wnid": 1}), "lacks"),
        (lambda: Similar({"wind": COSTS[:, 0]}, {"wind": "calm"}), "needs a number"),
        (lambda: Similar([*COSTS[1:, 0], "calm"], 1), "also 'calm'"),
        (lambda: Similar(np.full(40, np.inf), 1), "infinite"),
        (lambda: Similar("dates", "2024-01-01"), "have dates"),
        (lambda: Similar("features.csv", 1), "is the text"),
    ],
)
def test_a_rule_that_cannot_be_applied_is_refused(weights, message):
    with pytest.raises(InputError, match=message):
        solved(COSTS, weights())


def test_weights_that_are_yet_to_be_chosen_give_no_objective():
    problem = fw.Problem(LINEAR, fw.sets.Simplex(3), COSTS, fw.Wasserstein(1), weights=Recent())
    for ask in problem.oracle, lambda: fw.worst_case(problem, [1, 0, 0]):
        with pytest.raises(InputError, match="row_weights"):
            ask()
