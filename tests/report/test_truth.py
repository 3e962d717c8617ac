"""The page says what was solved, in the user's sign, names and numbering."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from report.pages import Page
from staged import FARMER, written

import pyfw_wdro as fw
from pyfw_wdro.cli import main
from pyfw_wdro.cli.options import Output, SearchOptions
from pyfw_wdro.cli.output import answer
from pyfw_wdro.report import markup
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.report.radius_choice import radius_scores

QUICK = {"engine": "embedded"}
LINEAR = fw.losses.Linear()
# Two sites, and three customers of whom the last has by far the largest demand.
SITES = "2 3\n100 5\n100 50\n1\n1 9\n1\n2 9\n40\n120 400\n"
# The edges of the square a-b-c-d are out of order, and two are listed backwards.
SQUARE = "from,to,name\nd,c,third\na,d,long\nb,a,first\nb,c,second\n"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Writes the files, and gives what the command printed and its page."""
    monkeypatch.chdir(tmp_path)

    def run(line, **files):
        for name, text in files.items():
            Path(name.replace("_", ".")).write_text(text, encoding="utf-8")
        options = ["--engine", "embedded", "--report", "page.html"]
        monkeypatch.setattr(sys, "argv", ["pyfw-wdro", *line.split(), *options])
        with pytest.raises(SystemExit) as ended:
            main()
        assert not ended.value.code
        return capsys.readouterr().out, Page(Path("page.html"))

    return run


@pytest.fixture
def words_of(tmp_path, monkeypatch):
    """Gives a problem's page without its pictures, which take most of the time."""
    monkeypatch.setattr("pyfw_wdro.report.page.picture", lambda *_: "")

    def words_of(problem, result=None):
        fw.write_report(tmp_path / "page.html", problem, result or fw.compare(problem, shifts=(), **QUICK))
        return Page(tmp_path / "page.html")

    return words_of


def costs(seed=0, count=30):
    return np.random.default_rng(seed).normal([5, 5.2, 5.4], [2, 1, 0.3], (count, 3))


def test_generated_scenarios_and_dropped_capacities_are_named_above_the_figures(run):
    printed, page = run("facility sites --noise 0.2 --count 12 --uncapacitated --radius 1", sites=SITES)
    top = page.text[: page.text.index("mean cost on the 12 generated scenarios")]
    assert "generated and not observed" in top
    assert "capacities are left out, by --uncapacitated" in top
    assert "to expect, from held-out folds" not in page.text
    for text in (printed, page.text):
        assert "as given" not in text
        assert "holds only if --noise is right" in text
    # Customers count from 1, as the sites do.
    assert page.table("input")[0][0] == "the demand of customer 3"
    assert page.table("name") == [["site 1", "1"]]
    assert "entry" not in page.text


def test_sites_and_customers_without_names_are_numbered_alike_in_python(words_of):
    sites = fw.models.Facilities(opening=[5, 50], serving=[[1, 3], [9, 10]], demand=[1, 40], capacity=100)
    page = words_of(sites.problem(sites.noisy_scenarios(0.2, 6), fw.Wasserstein(1.0), unmet_price=20))
    assert page.table("name") == [["site 1", "1"]]
    assert page.table("input")[0][0] == "the demand of customer 2"


@pytest.mark.parametrize(
    ("command", "nodes"),
    [
        ("path edges.csv costs.csv --source a --target d --undirected", "The route: a -> b -> c -> d"),
        ("tour edges.csv costs.csv --start b", "The tour: b -> "),
    ],
)
def test_a_route_is_listed_node_by_node_as_in_the_terminal(run, command, nodes):
    table = "third,long,first,second\n1,9,1,1\n"
    printed, page = run(f"{command} --noise 0.1 --radius 1", edges_csv=SQUARE, costs_csv=table)
    legs = [line.strip() for line in printed.splitlines() if " -> " in line]
    assert len(legs) >= 3
    assert [leg for _, leg in page.table("leg")] == legs
    assert nodes in page.text
    assert "The uncertainty is assumed and not observed" in page.text
    # One scenario has no distribution to draw or to take quantiles of.
    assert "quantile" not in page.text
    assert "The cost on the training data" not in page.text


def test_negated_returns_are_told_as_returns_and_stay_losses_in_json(tmp_path, capsys):
    returns = costs()
    problem = fw.Problem(fw.losses.MeanCVaR(LINEAR, 0.8), fw.sets.Simplex(3), -returns, fw.Wasserstein(1.0))
    output = Output(report=tmp_path / "page.html", as_json=True)
    result = answer(
        problem,
        SearchOptions(engine="embedded"),
        output,
        -returns,
        lambda _: ({"weights": []}, []),
        "Returns",
        labels=["column 1", "column 2", "column 3"],
        framing=Framing(gain="return"),
    )
    entries, page = json.loads(capsys.readouterr().out), Page(output.report)
    gains = np.sort(returns @ result.decision)
    assert entries["objective"] == result.objective < 0
    assert entries["test"]["mean"] == pytest.approx(-gains.mean())
    assert entries["notes"][-1].startswith("Figures are losses: minus the return")

    verdict = entries["comparison"]["verdict"]
    assert verdict in page.texts
    assert "the mean return went from 5." in verdict
    assert "the mean of the worst 20% (CVaR 0.8)" in verdict
    figures = {row[1]: float(row[3]) for row in page.table("data") if row[0] == "test"}
    assert (figures["mean"], figures["CVaR 0.8"]) == pytest.approx((gains.mean(), gains[:6].mean()), rel=1e-5)
    assert all(name.startswith("column") and float(shift) < 0 for name, shift, *_ in page.table("input"))
    assert not any(word in page.text.lower() for word in ("loss", "cost"))


@pytest.mark.parametrize("tail", [None, 0.8])
@pytest.mark.parametrize("seed", range(3))
def test_the_radius_used_is_the_nearest_to_the_default_that_is_not_clearly_worse(seed, tail):
    rows = costs(seed, 60) + np.array([0, seed, seed]) / 2
    problem = fw.Problem(LINEAR, fw.sets.ChooseK(3, 1), rows, fw.Wasserstein(fw.CrossValidation(tail=tail)))
    comparison = fw.compare(problem, shifts=(), **QUICK)
    found = radius_scores(problem, comparison)
    good = found.radii[np.abs(found.scores - found.scores[found.best]) <= found.margins]
    assert comparison.robust.radius == good[np.abs(np.log(good + 1e-9)).argmin()]
    assert found.measure == ("mean" if tail is None else "CVaR 0.8")


def test_the_page_shows_why_the_default_radius_was_kept_though_another_scored_best(tmp_path):
    problem = fw.Problem(LINEAR, fw.sets.Simplex(3), costs(1), fw.Wasserstein("auto"))
    comparison = fw.compare(problem, shifts=(), **QUICK)
    fw.write_report(tmp_path / "page.html", problem, comparison)
    page = Page(tmp_path / "page.html")
    rows = {row[-1]: row for row in page.table("radius")}
    radius, _, behind, margin, is_worse, _ = rows["used, default"]
    assert (radius, is_worse) == ("1", "no")
    assert 0 < float(behind) <= float(margin)
    assert rows["best"][0] == f"{comparison.path.radii[comparison.path.costs.argmin()]:g}"
    assert any({"margin of chance", "used", "default", "best"} <= picture for picture in page.pictures)
    assert set(comparison.robust.notes) <= set(page.texts)


@pytest.mark.parametrize(
    ("ambiguity", "sentence", "is_reweighted"),
    [
        (
            fw.Wasserstein(0.5, order=np.inf, metric="identity"),
            "at most the radius, in the data's own",
            False,
        ),
        (fw.Moments(0.5, 2), "whose mean and covariance are near", False),
        (fw.KullbackLeibler(0.1), "by a Kullback-Leibler divergence", True),
        (fw.Superquantile(0.75), "the mean over the worst 25% of the scenarios", True),
    ],
)
def test_each_ambiguity_set_is_described_as_what_it_is(words_of, ambiguity, sentence, is_reweighted):
    text = words_of(fw.Problem(LINEAR, fw.sets.ChooseK(3, 1), costs(count=8), ambiguity)).text
    assert sentence in text
    assert ("No scenario moves" in text) == is_reweighted
    assert "Indices count from 0" in text


def test_at_radius_0_nothing_is_called_robust(words_of):
    page = words_of(fw.Problem(LINEAR, fw.sets.ChooseK(3, 1), costs()))
    assert "Robustness plays no part: the radius is 0, so the decision is ERM's." in page.texts
    assert "robust " not in page.text.lower()


def test_an_erm_solve_without_a_proof_is_not_called_best(words_of):
    problem = fw.Problem(LINEAR, fw.sets.ChooseK(3, 1), costs(count=8), fw.Wasserstein(1.0))
    comparison = fw.compare(problem, shifts=(), **QUICK)
    assert "not proved best" not in words_of(problem, comparison).text
    stopped = replace(comparison, erm=replace(comparison.erm, status=fw.Status.TIME_LIMIT))
    assert "ERM's decision is not proved best: its status is time limit." in words_of(problem, stopped).text


def test_equal_decisions_that_differed_on_the_folds_say_so():
    rows = np.column_stack([np.r_[np.tile([0.0, 8], 5), np.full(10, 9.0)], np.full(20, 5.0)])
    problem = fw.Problem(LINEAR, fw.sets.ChooseK(2, 1), rows, fw.Wasserstein(1.0))
    verdict = fw.compare(problem, shifts=(), **QUICK).verdict
    assert "the same as ERM's. The two differed on the held-out folds" in verdict


def test_a_solvers_rounding_is_not_reported_as_a_change():
    problem = fw.Problem(LINEAR, fw.sets.Simplex(3), costs(count=8), fw.Wasserstein(1.0))
    erm = fw.solve(problem.at(0), **QUICK)
    rounded = replace(erm, decision=erm.decision + 1e-7, radius=1.0)
    assert {row.verdict for row in fw.compare(problem, rounded, **QUICK).differences} == {"same"}


def test_a_verdict_shows_a_small_change_and_does_not_call_it_chance_without_an_interval():
    problem = fw.Problem(LINEAR, fw.sets.ChooseK(2, 1), [[0.0, 5], [8, 5]] * 3, fw.Wasserstein(1.0))
    verdict = fw.compare(problem, test=[[1000.01, 1000.02]], shifts=(), **QUICK).verdict
    assert verdict.endswith("from 1000.01 to 1000.02 (too few scenarios to rule out chance).")


def test_one_way_and_parallel_edges_keep_their_direction_and_key(words_of):
    flows = fw.sets.Flows([("a", "b", 0), ("a", "b", 1)], {("a", "b"): 10})
    times = np.array([[[9, 1], [0.1, 0.1]]]) * np.linspace(1, 2, 6)[:, None, None]
    page = words_of(fw.Problem(fw.losses.Traffic(capacity=100), flows, times, fw.Wasserstein(1.0)))
    assert page.table("name") == [["a -> b (key 1)", "10"]]
    assert page.table("input")[0][0] == "the free-flow time of a -> b (key 1)"
    assert "It is not the total travel time." in page.text


def test_a_stated_distribution_has_no_forecast_and_a_worst_case_is_called_one(run, tmp_path):
    written(tmp_path, "farmer", **FARMER)
    printed, page = run("two-stage farmer.cor --ambiguity chi-squared --radius 0.1")
    assert "mean gain on the 3 stated scenarios" in page.texts
    assert "to expect" not in page.text
    assert "its objective in the worst case is" in printed


def test_a_plot_of_part_of_the_decision_says_so():
    problem = fw.Problem(LINEAR, fw.sets.ChooseK(30, 25), pd.DataFrame([np.arange(30.0)]))
    ax = fw.plots.decision(problem, fw.solve(problem, **QUICK), Figure().add_subplot())
    assert (ax.get_title(), len(ax.patches)) == ("The decision: its 20 largest entries", 20)


def test_every_part_of_a_page_keeps_text_as_text(tmp_path):
    text = '"><b>x</b>'
    parts = [
        markup.heading(text),
        markup.paragraph(text, "", kind="caveat"),
        markup.key_figures({text: text}),
        markup.table([text], [[text]], ends_in_verdict=True),
        markup.gallery([markup.picture(text, lambda ax: ax.set_axis_off())]),
    ]
    markup.write_html(tmp_path / "page.html", text, parts)
    assert Page(tmp_path / "page.html").texts.count(text) == 8
    assert "<b>x" not in (tmp_path / "page.html").read_text(encoding="utf-8")
