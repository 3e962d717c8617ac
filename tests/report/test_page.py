import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from report.pages import Page
from support import correlated, logistic

import pyfw_wdro as fw

NAMES = ["<b>x</b>", "=1+1", r"$\frac{$", "東京", "</td><script>alert(1)</script>"]


def trees():
    rows = correlated(np.random.default_rng(0), 30, 10)
    return fw.Problem(
        fw.losses.Linear(), fw.sets.SpanningTrees(nx.complete_graph(NAMES)), rows, fw.Wasserstein(2)
    )


def test_the_page_stands_alone_and_labels_stay_text(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((40, 5)), columns=NAMES)
    problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(5), frame, fw.Wasserstein(5))
    result = fw.solve(problem, engine="embedded")
    fw.write_report(tmp_path / "page.html", problem, result, test=frame[:20], title=NAMES[4])
    page = Page(tmp_path / "page.html")
    assert len(page.pictures) == 6
    assert not page.tags & {"script", "link", "a"}
    assert set(NAMES) <= set(page.texts) & page.pictures[0]
    assert f"{result.decision[0]:.6g}" in page.texts


@pytest.mark.parametrize(
    "problem",
    [
        trees(),
        trees().at(0),
        fw.Problem(fw.losses.Linear(), fw.sets.Paths([(0, 1)], 0, 1), np.ones((1, 1))),
        fw.Problem(fw.losses.Linear(), fw.sets.Assignments(2), np.ones((12, 2, 2)), fw.Wasserstein("auto")),
        fw.Problem(
            logistic(False), fw.sets.Ball(2), correlated(np.random.default_rng(0), 12, 2), fw.Wasserstein(0.2)
        ),
    ],
)
def test_any_problem_gives_a_page(problem, tmp_path):
    comparison = fw.compare(problem, engine="embedded")
    fw.write_report(tmp_path / "page.html", problem, comparison)
    assert comparison.verdict in Page(tmp_path / "page.html").texts


def test_plots_draw_the_data_on_the_axes_given():
    problem = trees()
    comparison = fw.compare(problem, engine="embedded")
    first, second, third = Figure().subplots(3)
    assert fw.plots.price(comparison, first).lines[0].get_ydata() == pytest.approx(comparison.path.costs)
    bound = {line.get_label(): line for line in fw.plots.convergence(comparison.robust, second).lines}[
        "proven lower bound"
    ]
    assert np.nanmax(bound.get_ydata()) == pytest.approx(comparison.robust.lower_bound)
    drawn = {
        each.get_label(): each for each in fw.plots.decision(problem, comparison.robust, third).collections
    }
    assert len(drawn["chosen"].get_segments()) == 4


def test_the_page_of_one_scenario_has_no_nan_and_explains_no_folds(tmp_path):
    ball = fw.Wasserstein(1, metric="identity")
    problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 3.0]], ball)
    result = fw.solve(problem)
    fw.write_report(tmp_path / "page.html", problem, result)
    texts = Page(tmp_path / "page.html").texts
    assert "nan" not in texts
    assert "Entries that are 0 are left out: 1 of 2." in texts
    assert not any("Held-out" in text for text in texts)
    assert fw.worst_case(problem, result).summary().splitlines() == [
        "The worst case costs 2, over 1 weighted scenario.",
        "  coordinate 0: +1, 100% of the harm",
    ]
