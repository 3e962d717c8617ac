import json
import sys

import numpy as np
import pandas as pd
import pytest
from staged import CORE, FARMER, shop_optimum, with_integers, written

import pyfw_wdro as fw
from pyfw_wdro.cli import main

PAST = pd.DataFrame({"NEED": np.random.default_rng(0).uniform(8, 18, 12), "ROOM": np.arange(12) % 3})
OWN = "shop.mps past.csv --first-stage A --first-stage B"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    written(tmp_path, "farmer", **FARMER)
    written(tmp_path, sto="STOCH\nINDEP UNIFORM\n RHS NEED 8 18\nENDATA\n", mps=CORE)
    lines = "".join(f" RHS NEED {8.5 + at} 0.1\n" for at in range(10))
    written(tmp_path, "whole", cor=with_integers(CORE), sto=f"STOCH\nINDEP DISCRETE\n{lines}ENDATA\n")
    PAST.to_csv("past.csv", sep=";", decimal=",")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["pyfw-wdro", "two-stage", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or capsys.readouterr().out

    return run


def test_an_smps_program_is_proved_at_radius_0_with_the_value_of_the_stochastic_solution(run):
    answer = json.loads(run("farmer.cor --json"))
    assert (answer["status"], answer["radius"], answer["objective"]) == ("optimal", 0, pytest.approx(108_390))
    assert answer["nonzero"] == pytest.approx({"X1": 170, "X2": 80, "X3": 250})
    assert answer["value_of_stochastic_solution"] == pytest.approx(1150)
    assert answer["mean_value"]["decision"] == pytest.approx({"X1": 120, "X2": 80, "X3": 300})


def test_the_summary_and_the_report_state_the_value_and_the_files_have_the_names(run, tmp_path):
    printed = run("farmer.cor --report page.html --export plan.csv --worst-case worst.csv")
    for text in (printed, (tmp_path / "page.html").read_text(encoding="utf-8")):
        assert "The value of the stochastic solution is 1150:" in text
    assert list(pd.read_csv("plan.csv")["name"]) == ["X1", "X2", "X3"]
    assert list(pd.read_csv("worst.csv"))[-3:] == ["WHEAT:X1", "CORN:X2", "BEETS:X3"]


def test_samples_are_drawn_by_the_seed_and_a_continuous_distribution_needs_them(run):
    assert "--samples" in run("shop.cor")
    answer = json.loads(run("shop.cor --samples 12 --seed 3 --json"))
    drawn = np.asarray(fw.read_smps("shop.cor").sample(12, seed=3))
    assert answer["objective"] == pytest.approx(shop_optimum({"NEED": drawn[:, 0]}))
    assert answer["expected"] is not None


def test_a_model_is_split_by_names_and_tested_on_columns_in_another_order(run):
    PAST.iloc[:, ::-1].to_csv("turned.csv", index=False)
    answer = json.loads(run(f"{OWN} --radius 0 --test turned.csv --json"))
    assert (answer["status"], answer["objective"]) == ("optimal", pytest.approx(shop_optimum(PAST)))
    assert answer["test"]["mean"] == pytest.approx(answer["objective"])


def test_test_data_counts_by_its_probabilities(run):
    PAST.iloc[:2].assign(probability=[0.75, 0.25]).to_csv("weighted.csv", index=False)
    PAST.iloc[[0, 0, 0, 1]].to_csv("repeated.csv", index=False)
    weighted, repeated = (
        json.loads(run(f"{OWN} --radius 0 --test {name}.csv --json"))["test"]
        for name in ("weighted", "repeated")
    )
    assert weighted["mean"] == pytest.approx(repeated["mean"])


def test_wildcards_name_the_first_stage_and_a_column_holds_the_weights(run, tmp_path):
    (tmp_path / "farmer.mps").write_text(FARMER["cor"])
    (tmp_path / "years.csv").write_text("WHEAT:X1,CORN:X2,BEETS:X3,p\n2.5,3,20,1\n2,2.4,16,0\n")
    answer = json.loads(run("farmer.mps years.csv --first-stage X* --weights p --radius 0 --json"))
    assert (answer["objective"], answer["value_of_stochastic_solution"]) == (pytest.approx(118_600), 0)


def test_with_a_table_the_data_chooses_the_radius_of_a_ball(run):
    answer = json.loads(run(f"{OWN} --order 1 --norm 1 --support data --json"))
    assert len(answer["held_out"]["radii"]) > 1
    assert any("cross-validation" in note for note in answer["notes"])


@pytest.mark.parametrize(("support", "highest"), [("data", PAST["NEED"].max()), ("0:20", 20)])
def test_a_large_ball_moves_every_scenario_to_the_worst_corner_of_the_support(run, support, highest):
    answer = json.loads(
        run(f"{OWN} --radius 50 --order 1 --norm 1 --metric identity --support {support} --json")
    )
    assert answer["objective"] == pytest.approx(shop_optimum({"NEED": [highest], "ROOM": [0]}))


@pytest.mark.parametrize("line", ["whole.cor --radius 0.5", "whole.cor past.csv", "whole.cor --folds 2"])
def test_integer_recourse_is_made_robust_by_reweighting(run, line):
    answer = json.loads(run(f"{line} --json"))
    assert answer["ambiguity"] == "ChiSquared"
    assert answer["objective"] >= answer["empirical"] - 1e-9
    assert any("reweighted" in note for note in answer["notes"])


def test_a_reweighting_set_can_be_named_and_an_option_without_effect_is_pointed_out(run):
    answer = json.loads(run("farmer.cor --ambiguity kullback-leibler --radius 0.1 --json"))
    expected = fw.solve(fw.read_smps("farmer.cor").problem(ambiguity=fw.KullbackLeibler(0.1)))
    assert answer["objective"] == pytest.approx(expected.objective, rel=1e-5)
    assert "so --ambiguity has no effect" in run("farmer.cor --ambiguity chi-squared")


def test_the_few_scenarios_of_a_stoch_file_give_the_unit_of_the_radius(run):
    answer = json.loads(run("farmer.cor --radius 0.1 --support data --json"))
    ball = fw.Wasserstein(0.1, metric=[0.25, 0.36, 16], support=([2, 2.4, 16], [3, 3.6, 24]))
    expected = fw.solve(fw.read_smps("farmer.cor").problem(ambiguity=ball))
    assert answer["objective"] == pytest.approx(expected.objective, rel=1e-4)
    assert answer["objective"] < answer["empirical"]


def test_maximize_and_a_named_stoch_file_override_what_lies_beside_the_core(run, tmp_path):
    (tmp_path / "plain.cor").write_text(FARMER["cor"].replace("OBJSENSE\n    MAX\n", ""))
    answer = json.loads(run("plain.cor --time-file farmer.tim --stoch-file farmer.sto --maximize --json"))
    assert answer["objective"] == pytest.approx(108_390)


@pytest.fixture
def tight(tmp_path):
    """The command for a program whose recourse covers a shortfall of at most 1."""
    text = "Minimize\n 2 now + 5 later\nSubject To\n need: now + later >= 6\nBounds\n later <= 1\nEnd\n"
    (tmp_path / "tight.lp").write_text(text)
    (tmp_path / "need.csv").write_text("need\n4\n8\n")
    return "tight.lp need.csv --first-stage now --radius 0"


def test_a_test_scenario_without_recourse_is_reported_beside_the_decision(run, tight, tmp_path):
    (tmp_path / "far.csv").write_text("need\n5\n40\n")
    answer = json.loads(run(f"{tight} --test far.csv --json"))
    assert (answer["nonzero"], answer["test"]) == ({"now": pytest.approx(8)}, None)
    assert "The decision fails the test" in answer["notes"][-1]
    assert answer["value_of_stochastic_solution"] is None
    assert "is infinite" in answer["mean_value"]["summary"]


def test_the_report_is_written_though_a_generated_shift_has_no_recourse(run, tight):
    assert "Wrote page.html" in run(f"{tight} --report page.html")


def test_cvar_adds_the_worst_year(run):
    answer = json.loads(run("farmer.cor --cvar 0.9 --json"))
    gains = fw.read_smps("farmer.cor").problem().losses(answer["decision"])
    assert answer["objective"] == pytest.approx(gains.mean() + gains.min())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("shop.mps --first-stage A", "goes with a table"),
        ("shop.lp past.csv", "name variables with --first-stage"),
        ("shop.mps past.csv --first-stage C", "no variable 'C'"),
        ("shop.cor past.csv --samples 5", "not both"),
        ("farmer.cor --weights p", "needs a table"),
        (f"{OWN} --support 5", "--support must be data, or a range"),
        (f"{OWN} --support 5:1", "--support must be data, or a range"),
        (f"{OWN} --ambiguity chisquare", "Did you mean 'chi-squared'"),
        (f"{OWN} --ambiguity chi-squared --order 1", "--order describes a Wasserstein ball"),
        ("whole.cor --radius 1 --ambiguity wasserstein", "can be reweighted but not moved"),
        ("farmer.cor --test past.csv", "names no variable or row"),
    ],
)
def test_a_wrong_command_says_what_to_change(run, line, message):
    assert message in run(line)
