import json
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import pyfw_wdro as fw
from pyfw_wdro.cli import main

RECTANGLE = (
    "TYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 4 3\n3 4 0\n4 0 3\n"
)


@pytest.fixture
def tour(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("four.tsp").write_text(RECTANGLE)
    Path("arcs.csv").write_text("from,to\nLyon,Nice\nNice,Pau\nPau,Lyon\nNice,Lyon\nPau,Nice\nLyon,Pau\n")
    Path("times.csv").write_text("3,3,3,1,1,2\n")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["pyfw-wdro", "tour", *line.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or capsys.readouterr().out

    return run


def test_a_tsplib_file_is_solved_as_it_stands_and_printed_node_by_node(tour):
    assert tour("four.tsp --start 2").endswith("2 -> 4\n  4 -> 1\n  1 -> 3\n  3 -> 2\n")
    Path("unnamed.txt").write_text(RECTANGLE)
    answer = json.loads(tour("unnamed.txt --test four.tsp --json"))
    assert (answer["status"], answer["objective"], answer["test"]["mean"]) == ("optimal", 14, 14)
    assert json.loads(tour("four.tsp --maximize --json"))["objective"] == 18
    assert json.loads(tour("four.tsp --noise 0.1 --json"))["objective"] == pytest.approx(14 + 0.1 * 50**0.5)


def test_costs_are_matched_to_edges_by_name_and_the_erratic_edge_is_avoided(tour):
    rows = [[4 + swing, 5, 3, 3, 4, 5] for swing in (-4, 4) * 5]
    np.savetxt("costs.csv", rows, delimiter=",", header="3-1,1-2,1-4,2-3,2-4,3-4", comments="")
    assert json.loads(tour("four.tsp costs.csv --radius 0 --json"))["route"] == [1, 3, 2, 4]
    assert json.loads(tour("four.tsp costs.csv --radius 1 --json --report page.html"))["route"] == [
        1,
        2,
        3,
        4,
    ]
    assert "A tour of four.tsp" in Path("page.html").read_text(encoding="utf-8")


def test_an_edge_list_may_be_one_way(tour):
    answer = json.loads(tour("arcs.csv times.csv --directed --start nice --json"))
    assert (answer["route"], answer["objective"]) == (["Nice", "Lyon", "Pau"], 4)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("arcs.csv times.csv", "--directed"),
        ("arcs.csv", "name a file of their costs"),
        ("four.tsp --directed", "The TYPE in four.tsp"),
        ("four.tsp --start 9", "no node '9'"),
        ("absent.tsp", "Cannot read absent.tsp"),
    ],
)
def test_a_mistake_is_named(tour, line, message):
    assert message in tour(line)


def test_the_plot_draws_the_tour_at_the_files_coordinates_with_its_direction(tour):
    tours = fw.sets.Tours(fw.read_tsplib("four.tsp").to_directed())
    problem = fw.Problem(fw.losses.Linear(), tours, "weight")
    ax = fw.plots.decision(problem, fw.solve(problem), Figure().subplots())
    (chosen,) = (each for each in ax.collections if each.get_label() == "chosen")
    assert sorted(np.linalg.norm(head - tail) for tail, head in chosen.get_segments()) == [3, 3, 4, 4]
    assert sum(text.arrow_patch is not None for text in ax.texts) == 4
