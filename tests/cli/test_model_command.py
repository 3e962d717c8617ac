import csv
import json
import sys

import numpy as np
import pandas as pd
import pytest
from plans import CONSTANT, COSTS, NAMES, least, minimum, named, past_costs, plan, rows_on
from support import published

import pyfw_wdro as fw
from pyfw_wdro.cli import main

DEMAND = np.random.default_rng(0).normal(7, 1, 24)
PAST = pd.DataFrame(named(-past_costs(24)) | {"demand": DEMAND})


@pytest.fixture
def model(tmp_path):
    return plan(tmp_path, "max")


@pytest.fixture
def run(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    PAST.to_csv("past.csv", sep=";", decimal=",")
    PAST.drop(columns="demand").to_excel("gains.xlsx", index=False)

    def run(line, *more):
        monkeypatch.setattr(sys, "argv", ["pyfw-wdro", "model", *line.split(), *more])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or capsys.readouterr().out

    return run


def test_without_costs_it_proves_the_optimum_and_writes_every_variable(run, tmp_path):
    answer = json.loads(run("plan.lp --solution plan.sol --json"))
    expected = -least(lambda z, fixed: minimum(COSTS @ z + CONSTANT, rows_on(z) + fixed))
    assert (answer["status"], answer["upper_bound"]) == ("optimal", pytest.approx(expected))
    written = {
        name: float(value) for name, value in map(str.split, (tmp_path / "plan.sol").read_text().splitlines())
    }
    assert written == {"=obj=": pytest.approx(expected)} | dict.fromkeys(NAMES, 0) | answer["nonzero"]


@pytest.mark.parametrize("name", ["egout", "khb05250"])
def test_a_published_model_reaches_its_optimum(run, name):
    with published("miplib3", "reference.csv").open() as file:
        [optimum] = [float(row["value"]) for row in csv.DictReader(file) if row["instance"] == name]
    answer = json.loads(run("--json", str(published("miplib3", f"{name}.mps.gz"))))
    assert (answer["status"], answer["objective"]) == ("optimal", pytest.approx(optimum, rel=2e-6))


def test_the_options_give_the_problem_that_python_builds(run, model):
    line = "plan.lp past.csv --radius 0.5 --cvar 0.8 --order 1 --chance past.csv --alpha 0.2 --test past.csv --json"
    answer, chance = json.loads(run(line)), model.chance(PAST, alpha=0.2)
    problem = model.problem(PAST, fw.Wasserstein(0.5, order=1), cvar=0.8, constraints=chance)
    assert answer["objective"] == pytest.approx(fw.solve(problem).objective)
    assert answer["test"]["mean"] == pytest.approx(problem.losses(answer["decision"]).mean())
    assert answer["chance"]["right_hand_sides"] == pytest.approx(chance.right_hand_sides)
    assert answer["chance"]["violated_in_test"] == chance.violated_by_row(answer["decision"])


def test_noise_makes_every_cost_uncertain(run, model):
    ball = fw.Wasserstein(1.0, metric=(0.2 * COSTS) ** 2)
    answer = json.loads(run("plan.lp --noise 0.2 --json"))
    assert answer["objective"] == pytest.approx(fw.solve(model.problem(None, ball)).objective)
    assert answer["objective"] < answer["empirical"] - 1


def test_the_report_names_the_variables_and_the_chance_rows(run, tmp_path):
    nonzero = json.loads(run("plan.lp gains.xlsx --radius 3 --report page.html --json"))["nonzero"]
    page = (tmp_path / "page.html").read_text("utf-8")
    places = [page.index(f"<td>{name}</td><td>{value:.6g}</td>") for name, value in nonzero.items()]
    assert len(places) > 1
    assert places == sorted(places)
    PAST[["demand"]].to_csv("demand.csv")
    printed = run("plan.lp --chance demand.csv --alpha 0 --test demand.csv --report page.html")
    assert "The decision breaks the row in 0.0% of the test scenarios." in printed
    page = (tmp_path / "page.html").read_text("utf-8")
    assert f"<td>demand</td><td>{DEMAND.max():.6g}</td><td>0.0%</td>" in page
    assert "Robust against ERM" not in page


def test_the_terminal_lists_only_the_start_of_a_large_decision(run, tmp_path):
    names = [f"x{at}" for at in range(3000)]
    bounds = [f" {name} <= 1" for name in names]
    (tmp_path / "wide.lp").write_text(
        "\n".join(["max", " obj: " + "\n + ".join(names), "st", "bounds", *bounds, "end"])
    )
    lines = run("wide.lp").splitlines()
    assert len(lines) < 60
    assert lines[-1] == "  and 2,950 more; --export FILE writes them all"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("plan.lp past.csv", "holds the right-hand side of 'demand'"),
        ("plan.lp --alpha 0.1", "need --chance"),
        ("plan.lp --chance past.csv --alpha 0 --chance-radius 1", "leave out --chance-radius"),
        ("plan.lp --test past.csv", "needs one of them"),
        ("plan.lp past.csv --chance past.csv", "needs 45 scenarios"),
        ("plan.lp past.csv --chance past.csv --row demnd", "Did you mean 'demand'"),
        ("plan.lp gains.xlsx --solution plan.lp", "would overwrite"),
    ],
)
def test_a_mistake_is_named(run, line, message):
    assert message in run(line)
