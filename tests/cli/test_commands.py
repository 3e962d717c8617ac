import json
import sys
from dataclasses import fields
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from conic import worst_case
from matplotlib.image import imread
from support import NET, QMST, SITES, TRIPS

import pyfw_wdro as fw
from pyfw_wdro.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in {"q.txt": QMST, "net.tntp": NET, "trips.tntp": TRIPS, "sites.txt": SITES}.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "edges.csv").write_text("from,to\nLyon,Paris\nLyon,[b]Nice\nParis,[b]Nice\n")
    # The last edge is the cheapest on average, and by far the most erratic.
    np.savetxt(tmp_path / "costs.csv", [[2, 3, 2 + swing] for swing in (-2, 2, -2, 2, -2, 1)], delimiter=",")
    (tmp_path / "later.csv").write_text("2,3,9\n4,3,9\n")
    returns = np.random.default_rng(0).normal(0.01, [0.02, 0.03, 0.04, 0.05], (40, 4))
    np.savetxt("returns.csv", returns, delimiter=",", header="a,b,c,d", comments="")
    prices = np.vstack([np.ones(4), 1 + returns]).cumprod(axis=0)
    np.savetxt("prices.csv", prices, delimiter=",", header="a,b,c,d", comments="")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["pyfw-wdro", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or capsys.readouterr().out

    return run


def test_tree_avoids_the_erratic_edge_and_scores_the_test_file(run, engine):
    answer = json.loads(run(f"tree edges.csv costs.csv --test later.csv --engine {engine} --json"))
    assert answer["edges"] == [["Lyon", "Paris"], ["Lyon", "[b]Nice"]]
    assert (answer["objective"], answer["test"]["mean"], answer["engine"]) == (5, 6, engine)
    assert {field.name for field in fields(fw.Result)} <= answer.keys()
    assert "Paris - [b]Nice" in run(f"tree edges.csv costs.csv --radius 0 --engine {engine}")


def test_path_takes_the_steady_route_in_the_users_labels(run, engine):
    line = f"path edges.csv costs.csv --source paris --target [b]Nice --engine {engine}"
    assert json.loads(run(f"{line} --json"))["route"] == ["Paris", "[b]Nice"]
    answer = json.loads(run(f"{line} --undirected --cvar 0.9 --radius 0 --test later.csv --json"))
    assert (answer["objective"], answer["test"]["mean"]) == (pytest.approx(11 / 6 + 4), 9)
    assert "Paris -> Lyon\n  Lyon -> [b]Nice" in run(f"{line} --undirected --radius 3 --prove")


def test_maximize_reads_the_table_as_gains(run):
    line = "tree edges.csv costs.csv --maximize --radius 0 --test later.csv --engine embedded"
    answer = json.loads(run(f"{line} --compare --json"))
    assert (answer["sense"], answer["objective"], answer["lower_bound"]) == ("max", 5, None)
    assert answer["upper_bound"] == pytest.approx(5)
    assert answer["test"] == {"scenarios": 2, "mean": 6, "quantile_05": 5.1, "worst": 5}
    assert answer["comparison"]["differences"][0]["robust"] == 5
    assert "mean 6, 5% quantile 5.1, worst 5 over" in run(line)
    route = "path edges.csv costs.csv --source Lyon --target [b]Nice --maximize --radius 0 --engine embedded"
    assert json.loads(run(f"{route} --json"))["route"] == ["Lyon", "Paris", "[b]Nice"]
    assert json.loads(run("qmst q.txt --maximize --engine embedded --json"))["objective"] == 43


def test_order_inf_moves_every_scenario_by_the_radius(run):
    line = "tree edges.csv later.csv --order inf --metric identity --radius 0.5 --engine embedded --json"
    assert json.loads(run(f"{line} --cvar 0.5"))["objective"] == pytest.approx(6 + 7 + 2 * 0.5 * 2**0.5)
    assert "order" in run(line.replace("inf", "1.5"))


def test_portfolio_matches_the_conic_model_from_returns_or_prices(run, engine):
    losses, z = -np.loadtxt("returns.csv", delimiter=",", skiprows=1), cp.Variable(4, nonneg=True)
    ball = fw.Wasserstein(0.002, order=1, norm=1, metric="identity")
    loss = fw.losses.MeanCVaR(fw.losses.Linear(), 0.9, 2)
    least = worst_case(loss, losses, ball, z, [cp.sum(z) == 1, z <= 0.3])
    line = "--order 1 --norm 1 --metric identity --radius 0.002 --cvar 0.9 --cvar-weight 2 --max-weight 0.3"
    for file in ("returns.csv", "prices.csv --prices"):
        answer = json.loads(run(f"portfolio {file} {line} --engine {engine} --json"))
        assert (answer["status"], answer["objective"]) == ("optimal", pytest.approx(least, rel=1e-6))
        assert answer["weights"] == pytest.approx(dict(zip("abcd", z.value, strict=True)), abs=1e-4)
    assert "weights      2\n" in run(f"portfolio returns.csv --max-assets 2 --engine {engine}")


def test_traffic_shows_braesss_paradox_and_writes_the_flows(run, engine):
    line = f"traffic net.tntp trips.tntp --engine {engine}"
    assert "optimal" in run(f"{line} --flows flows.tntp")
    written = np.loadtxt("flows.tntp", skiprows=1)
    assert written[:, 2] == pytest.approx([4, 2, 2, 2, 4], abs=1e-3)
    assert written[0, 3] + written[2, 3] == pytest.approx(92, abs=1e-2)
    for change in ("--objective system", "--toll-weight 1"):
        assert json.loads(run(f"{line} {change} --json"))["decision"] == pytest.approx(
            [3, 3, 3, 0, 3], abs=1e-3
        )


@pytest.mark.parametrize("uncertain", ["times", "capacities"])
def test_traffic_takes_scenarios_from_a_file_or_from_noise(run, engine, uncertain):
    np.savetxt("rows.csv", np.random.default_rng(0).uniform(1, 2, (6, 5)), delimiter=",")
    for source in ("--scenarios rows.csv --test rows.csv", "--noise 0.1 --count 8"):
        line = f"traffic net.tntp trips.tntp --uncertain {uncertain} {source} --engine {engine} --json"
        answer = json.loads(run(line))
        assert answer["objective"] > answer["empirical"]
        assert answer["objective_is_exact"] == (uncertain == "times")
        assert not answer["test"] or answer["test"]["mean"] == pytest.approx(answer["empirical"])


def test_facility_respects_capacities_unless_told_not_to(run, engine):
    line = f"facility sites.txt --engine {engine}"
    answers = [json.loads(run(f"{line} {more} --json")) for more in ("", "--uncapacitated", "--capacity 6")]
    assert [answer["sites"] for answer in answers] == [[1, 2], [2], [2]]
    assert [answer["objective"] for answer in answers] == pytest.approx([26, 24, 24])
    robust = run(f"{line} --noise 0.2 --count 6")
    assert "(estimated)" in robust
    assert "Unmet demand costs 16 a unit" in robust


def test_qmst_is_solved_as_it_stands_unless_noise_is_described(run, engine):
    nominal = json.loads(run(f"qmst q.txt --test q.txt --json --engine {engine}"))
    assert (nominal["objective"], nominal["radius"], nominal["test"]["mean"]) == (5, 0, 5)
    assert nominal["edges"] == [[2, 3], [1, 3]]
    robust = json.loads(run(f"qmst q.txt --noise 0.1 --radius 2 --json --engine {engine}"))
    assert robust["objective"] == pytest.approx(5 + 2 * np.hypot(0.2, 0.3))


def test_a_csv_file_becomes_a_report_and_its_tables_in_one_command(run, engine):
    files = "--report page.html --save result.json --export weights.xlsx --worst-case worst.csv"
    text = run(f"portfolio returns.csv {files} --engine {engine}")
    assert all(
        part in text.lower() for part in ("cross-validation", "held-out scenarios", "robustness", "page.html")
    )
    result = fw.load("result.json")
    assert fw.read_table("weights.xlsx").labels == list(result.chosen)
    assert fw.read_table("worst.csv").values[:, 0].sum() == pytest.approx(1)
    assert Path("page.html").read_text(encoding="utf-8").count("<img") == 6


@pytest.mark.parametrize("rule", ["--radius 0.5", "--confidence 0.9", "--tune-tail 0.8 --shuffle --folds 2"])
def test_every_way_to_set_the_radius_gives_the_cost_to_expect(run, rule):
    answer = json.loads(
        run(f"portfolio returns.csv {rule} --compare --test returns.csv --engine embedded --json")
    )
    assert (
        answer["expected"] == answer["held_out"]["costs"][answer["held_out"]["radii"].index(answer["radius"])]
    )
    mean = next(row for row in answer["comparison"]["differences"] if row["data"] == "test")
    assert mean["robust"] == pytest.approx(answer["test"]["mean"])


def test_a_command_gives_the_cost_to_expect_at_a_fixed_radius_or_says_why_not(run):
    assert "on 20 held-out scenarios" in run("portfolio returns.csv --radius 0.5 --engine embedded")
    few = run("tree edges.csv costs.csv --radius 1 --engine embedded")
    assert "takes 10 scenarios" in few
    assert "held_out" not in few
    assert "expected" not in run("qmst q.txt --engine embedded")


def test_the_demo_shows_three_answers_and_saves_the_histograms(run, engine):
    output = run(f"demo --engine {engine}")
    assert all(label in output for label in ("ERM", "published (identity metric)", "default", "shifted"))
    assert imread("pyfw-wdro-demo.png").std() > 0.05
    erm, published, default = json.loads(run(f"demo --engine {engine} --seed 1 --json")).values()
    assert erm["decision"] == published["decision"]
    assert erm["training"]["mean"] == pytest.approx(erm["objective"])
    assert default["objective"] > default["empirical"] >= erm["objective"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("qmst q.txt --radius 1", "--noise"),
        ("tree edges.csv later.csv", "2 scenario(s)"),
        ("tree edges.csv absent.csv", "Cannot read absent.csv"),
        ("tree edges.csv costs.csv --engine embeded", "Did you mean 'embedded'"),
        ("tree edges.csv costs.csv --radius -1", "radius"),
        ("path edges.csv costs.csv --source Paris --target Lyon", "--undirected"),
        ("path edges.csv costs.csv --source Pari --target Lyon", "Did you mean 'Paris'"),
        ("portfolio prices.csv", "--prices"),
        ("portfolio returns.csv --max-weight 0.4 --max-assets 2", "cannot add up to 1"),
        ("portfolio returns.csv --cvar 95", "such as 0.95"),
        ("portfolio returns.csv --export returns.csv", "overwrite"),
        ("portfolio returns.csv --export a.csv --worst-case a.csv", "overwrite"),
        ("portfolio returns.csv --report prices.csv", "must end in .html"),
        ("portfolio returns.csv --radius 1 --confidence 0.9", "leave out --radius"),
        ("portfolio returns.csv --radius big", "or auto"),
        ("portfolio returns.csv --confidence 90", "such as 0.9"),
        ("traffic trips.tntp net.tntp", "Is this the net file?"),
        ("traffic net.tntp trips.tntp --flows net.tntp", "overwrite"),
        ("traffic net.tntp trips.tntp --objective sytem", "Did you mean 'system'"),
        ("traffic net.tntp trips.tntp --radius 1", "--noise"),
        ("facility sites.txt --scenarios costs.csv", "3 columns of numbers for 2 customers"),
        ("demo --engine embedded --output absent/x.png", "Cannot save"),
    ],
)
def test_bad_input_is_one_line(run, line, message):
    assert message in run(line)


def test_a_file_that_cannot_fit_is_refused_before_it_is_read(run):
    np.lib.format.open_memmap("huge.npy", "w+", float, (10**6, 10**5))  # sparse: it takes no disk
    assert "GiB of memory" in run("portfolio huge.npy")
    Path("huge.npy").unlink()


def test_status_names_what_is_missing(run, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PYTHON_JULIACALL_EXE", str(tmp_path / "julia"))
    monkeypatch.setenv("PYTHON_JULIACALL_PROJECT", str(tmp_path))
    assert run("julia status") == 1
    assert "Missing: Julia at PYTHON_JULIACALL_EXE, PythonCall.jl, FrankWolfe.jl" in capsys.readouterr().out


@pytest.mark.julia
def test_status_and_install_accept_a_working_installation(run):
    assert "FrankWolfe.jl       0.6." in run("julia status")
    assert "Ready" in run("julia install")
