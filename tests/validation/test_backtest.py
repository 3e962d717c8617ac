import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import pyfw_wdro as fw
from pyfw_wdro.cli import app
from pyfw_wdro.errors import InputError
from pyfw_wdro.weights import Recent, Similar

LINEAR = fw.losses.Linear()
GENERATOR = np.random.default_rng(0)
COSTS = GENERATOR.gamma(4, 1, (44, 4)) + GENERATOR.normal(0, 0.6, (44, 4)).cumsum(axis=0)
FEATURES = np.column_stack([COSTS[:, 0] + GENERATOR.normal(0, 1, 44), GENERATOR.normal(0, 1, 44)])
DAYS = pd.date_range("2024-01-01", periods=44)


def problem_on(rows, ambiguity=None, **more):
    return fw.Problem(LINEAR, fw.sets.Simplex(4), rows, ambiguity, **more)


@pytest.mark.parametrize("expanding", [False, True])
def test_it_is_a_loop_of_plain_solves(expanding):
    run = fw.backtest(problem_on(COSTS, fw.Wasserstein(1)), 20, 5, expanding=expanding, tolerance=1e-10)
    for name, ambiguity in ("policy", fw.Wasserstein(1)), ("ERM", None):
        expected = []
        for origin in range(20, 44, 5):
            past = COSTS[0 if expanding else origin - 20 : origin]
            expected += list(
                COSTS[origin : origin + 5] @ fw.solve(problem_on(past, ambiguity), tolerance=1e-10).decision
            )
        np.testing.assert_allclose(run.losses[name], expected, rtol=1e-4)
    mean, tail = run.changes
    assert mean.policy == pytest.approx(run.losses["policy"].mean())
    assert tail.baseline == pytest.approx(np.sort(run.losses["ERM"])[::-1][:3] @ [1, 1, 0.4] / 2.4)


HIGH_ENOUGH = fw.losses.MaxAffine([fw.losses.Piece(matrix=-1, constant=1.5)])
SETTINGS = {
    "automatic radius": lambda rows, features: (problem_on(rows, fw.Wasserstein("auto")), None),
    "confidence": lambda rows, features: (problem_on(rows, fw.Wasserstein(fw.Confidence())), None),
    "both rules": lambda rows, features: (
        problem_on(rows, fw.Wasserstein("auto"), weights=Recent()),
        features,
    ),
    "chance": lambda rows, features: (
        problem_on(rows, constraints=fw.constraints.Chance(HIGH_ENOUGH, rows, alpha=0.4, ambiguity=None)),
        None,
    ),
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_changing_every_later_row_leaves_a_decision_as_it_was(setting):
    origin, other = 32, np.random.default_rng(1)
    rows, features = COSTS.copy(), FEATURES.copy()
    rows[origin:] = 10 + 1e3 * other.exponential([1, 1, 9, 9], (44 - origin, 4))
    features[origin + 1 :] = 1e6 * other.normal(size=(43 - origin, 2))  # the day's own features are known
    runs = []
    for data in (COSTS, FEATURES), (rows, features):
        problem, known = SETTINGS[setting](*data)
        runs.append(
            fw.backtest(
                problem, 24, 8, known, baselines={"mean": lambda past: np.eye(4)[past.mean(0).argmin()]}
            )
        )
    for name in "policy", "ERM", "mean":
        np.testing.assert_array_equal(runs[0].decisions[name][:2], runs[1].decisions[name][:2])
    assert not np.array_equal(runs[0].decisions["policy"][2], runs[1].decisions["policy"][2])


def test_a_choice_of_weights_that_stands_for_several_decisions_does_not_look_ahead():
    weights, rows = Similar(FEATURES, method="neighbours"), COSTS.copy()
    rows[38:] = -50 * rows[38:]
    first, second = (fw.backtest(problem_on(each, weights=[Recent(), weights]), 36) for each in (COSTS, rows))
    np.testing.assert_array_equal(first.decisions["policy"][:3], second.decisions["policy"][:3])


def test_features_give_each_day_its_own_decision():
    wet = np.random.default_rng(2).uniform(size=50) < 0.4
    rows = np.column_stack([np.where(wet, 30.0, 10.0), np.full(50, 20.0)])
    run = fw.backtest(
        fw.Problem(LINEAR, fw.sets.ChooseK(2, 1), rows, weights=Similar(wet, method="neighbours")), 36
    )
    np.testing.assert_array_equal(run.losses["policy"], rows[36:].min(axis=1))


def test_dates_give_the_order_and_a_baseline_gets_its_window_as_a_frame():
    frame, seen = pd.DataFrame(COSTS, DAYS, list("abcd")), []

    def cheapest(past):
        seen.append(past.index)
        return {past.mean().idxmin(): 1.0}

    baselines = {
        "cheapest": cheapest,
        "fixed": {"b": 1.0},
        "short": problem_on(frame[::-1], weights=Recent(2)),
    }
    run = fw.backtest(problem_on(frame[::-1]), 20, 12, baselines=baselines)
    assert [list(each) for each in seen] == [list(DAYS[:20]), list(DAYS[12:32])]
    assert (run.labels[0], run.rows[0]) == ("2024-01-21", 23)
    np.testing.assert_allclose(run.losses["cheapest"], run.losses["ERM"])
    np.testing.assert_allclose(run.losses["fixed"], COSTS[20:, 1])
    np.testing.assert_allclose(
        run.losses["short"], fw.backtest(problem_on(COSTS, weights=Recent(2)), 20, 12).losses["policy"]
    )


def test_a_maximisation_is_told_in_gains():
    low, high = (
        fw.backtest(problem_on(sign * COSTS, fw.Wasserstein(1), sense=sense), 20, 8)
        for sign, sense in ((1, "min"), (-1, "max"))
    )
    np.testing.assert_allclose(high.losses["policy"], -low.losses["policy"])
    for gain, cost in zip(high.changes, low.changes, strict=True):
        assert (gain.policy, gain.low, gain.high) == pytest.approx((-cost.policy, -cost.high, -cost.low))
        assert gain.verdict == cost.verdict


@pytest.mark.parametrize(("sign", "sense"), [(1, "min"), (-1, "max")])
def test_turnover_is_limited_and_paid_for_once_from_each_decision_to_the_next(sign, sense):
    held = np.array([1.0, 0, 0, 0])
    problem = fw.Problem(
        fw.losses.TransactionCosts(LINEAR, 0.05, held),
        fw.models.portfolios(4, max_turnover=0.3, current=held),
        sign * COSTS,
        fw.Wasserstein(1),
        sense=sense,
    )
    run = fw.backtest(problem, 12, 3, baselines={"even": np.full(4, 0.25)})  # it spans two jobs
    for name, decisions in run.decisions.items():
        traded = np.abs(np.diff([held, *decisions], axis=0)).sum(axis=1)
        expected = np.vecdot(COSTS[12:], decisions.repeat(3, axis=0)[:32])
        expected[::3] += 0.05 * traded
        np.testing.assert_allclose(run.losses[name], sign * expected)
        assert name == "even" or (traded.max() <= 0.3 + 1e-9 < traded.sum() - 0.3)


def test_each_engine_gives_the_same_back_test(engine):
    problem = problem_on(COSTS, fw.Wasserstein(1), weights=Recent(8))
    run = fw.backtest(problem, 20, 8, engine=engine, tolerance=1e-9)
    for origin, decision in zip((20, 28, 36), run.decisions["policy"], strict=True):
        window = problem.on(slice(origin - 20, origin))
        assert window.oracle()(decision).value == pytest.approx(
            fw.solve(window, engine="embedded").objective, rel=1e-5
        )


def test_workers_change_no_decision():
    from joblib import parallel_config

    problem = problem_on(COSTS, fw.Wasserstein(1))
    with parallel_config("threading"):
        spread = fw.backtest(problem, 20, workers=2)
    np.testing.assert_array_equal(spread.decisions["policy"], fw.backtest(problem, 20).decisions["policy"])


def test_ctrl_c_keeps_the_decisions_so_far():
    def impatient(past):
        if np.array_equal(past[-1], COSTS[30]):
            raise KeyboardInterrupt
        return np.full(4, 0.25)

    run = fw.backtest(problem_on(COSTS), 20, baselines={"even": impatient})
    assert (run.status, len(run.starts), len(run.losses["ERM"])) == ("interrupted", 8, 8)
    assert "stopped after 8 of 24" in run.summary()


def test_the_interval_of_a_change_covers_the_true_one():
    covered = []
    for seed in range(100):
        rows = np.random.default_rng(seed).normal([0, 0.5, 9, 9], 1, (41, 4))
        baselines = {"second": [0, 1, 0, 0]}
        row = fw.backtest(
            fw.Problem(LINEAR, fw.sets.Box([1, 0, 0, 0], [1, 0, 0, 0]), rows), 1, 40, baselines=baselines
        ).changes[2]
        covered.append(row.low <= -0.5 <= row.high)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"window": 44}, "leaves none"),
        ({"window": 3}, "from row 3 on.*metric"),
        ({"window": 20, "every": 0}, "every"),
        ({"window": 20, "baselines": {"ERM": np.eye(4)[0]}}, "taken"),
        ({"window": 20, "baselines": {"odd": lambda past: [1, 0]}}, "'odd'"),
        ({"window": 20, "baselines": {"other": problem_on(COSTS[:30])}}, "problem's rows"),
        ({"window": 20, "windwo": 3}, "windwo"),
    ],
)
def test_a_back_test_that_cannot_be_run_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        fw.backtest(problem_on(COSTS, fw.Wasserstein(1)), **arguments)


def test_the_page_keeps_a_name_as_text(tmp_path):
    problem = problem_on(COSTS)
    run = fw.backtest(problem, 20, 12, baselines={"<b>$x^$": [2, 0, 0, 0]})
    fw.write_report(tmp_path / "page.html", problem, run)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "The policy beat &lt;b&gt;$x^$ in its cost" in page
    assert "<b>$x" not in page


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(COSTS / -100, DAYS, list("abcd")).to_csv("returns.csv")
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout


def test_the_command_gives_the_figures_of_the_function_and_speaks_of_returns(command):
    options = "--window 20 --every 8 --radius 1 --half-life 6 --max-turnover 0.4"
    found = json.loads(command(f"backtest portfolio returns.csv {options} --json --export rows.csv"))
    desk = fw.models.portfolios(4, max_turnover=0.4)
    problem = fw.Problem(fw.losses.MeanCVaR(LINEAR), desk, COSTS / 100, fw.Wasserstein(1), weights=Recent(6))
    expected = fw.backtest(problem, 20, 8).losses["policy"]
    np.testing.assert_allclose(found["losses"]["policy"], expected, rtol=1e-3)
    np.testing.assert_allclose(fw.read_table("rows.csv").values[:, 0], -expected, rtol=1e-3)
    assert "in its return" in found["verdict"]
    assert list(found["chosen"][0]["weights"]) == list("abcd")


def test_a_command_takes_features_from_a_file_as_a_spreadsheet_saves_it(command):
    wet = np.arange(45) % 3 == 2
    pd.DataFrame({"a": np.where(wet, -0.03, 0.01), "b": 0.0}, index=pd.date_range(DAYS[0], periods=45))[
        :44
    ].to_csv("returns.csv")
    days = pd.date_range(DAYS[0], periods=45).strftime("%d.%m.%Y")
    pd.DataFrame({"Day": days, "Rain": 2.5 * wet})[::-1].to_csv(
        "weather.csv", sep=";", decimal=",", index=False
    )
    line = "portfolio returns.csv --radius 0 --cvar 0.5 --horizon 1 --features weather.csv --json"
    on_a_wet_day = json.loads(command(f"{line} --today 2024-02-14"))
    on_a_dry_day = json.loads(command(f"{line} --today rain=0 --today day=2024-02-14"))
    assert (on_a_wet_day["weights"]["b"], on_a_dry_day["weights"]["a"]) == pytest.approx((1, 1))
    assert "'Day' as times; 'Rain' as numbers" in on_a_wet_day["reading"]
    with pytest.raises(InputError, match="need --today"):
        command(line)


def test_the_command_measures_no_later_turnover_from_the_first_holdings(command, tmp_path):
    (tmp_path / "held.csv").write_text("asset,weight\na,1\n")
    options = "returns.csv --radius 1 --holdings held.csv --max-turnover 0.4 --json"
    assert json.loads(command(f"portfolio {options}"))["turnover"] == pytest.approx(0.4)
    chosen = json.loads(command(f"backtest portfolio {options} --window 20 --every 8"))["chosen"]
    assert [list(each) for each in chosen] == [["weights"]] * 3
