"""`Roads` and `Facilities` match labelled input by label."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pyfw_wdro as fw
from pyfw_wdro.errors import InputError

ROADS = fw.models.Roads(
    links=[(1, 2), (1, 3), (3, 2)],
    capacity=np.array([50.0, 60, 70]),
    free_flow_time=np.array([10.0, 4, 5]),
    b=np.ones(3),
    power=np.ones(3),
    demand={(1, 2): 100},
)
SERVING = pd.DataFrame([[1, 9, 2], [9, 1, 3]], ["west", "east"], ["Lyon", "Nice", "Metz"])
SITES = fw.models.Facilities(opening=[20, 21], serving=SERVING, demand=[1, 10, 1])
# The last link, then the first and the second.
LABELS = [
    [(3, 2), (1, 2), (1, 3)],
    ["3-2", "1-2", "1-3"],
    [3, 1, 2],
    [2, 0, 1],
    ["link 3", "link 1", "link 2"],
]


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("form", [dict, pd.Series])
def test_numbers_for_the_links_are_matched_by_label(labels, form, tmp_path):
    given = form(dict(zip(labels, [30, 10, 20], strict=True)))
    for name in ("capacity", "free_flow_time", "b", "power", "fixed"):
        assert getattr(replace(ROADS, **{name: given}), name).tolist() == [10, 20, 30]
    assert ROADS.link_costs(given) == pytest.approx(
        [10 * (1 + 10 / 50), 4 * (1 + 20 / 60), 5 * (1 + 30 / 70)]
    )
    assert np.asarray(ROADS.scenarios(given))[0, 0].tolist() == [10, 20, 30]
    fw.write_flows(tmp_path / "flows", ROADS, given)
    assert np.loadtxt(tmp_path / "flows", skiprows=1)[:, 2].tolist() == [10, 20, 30]


def test_the_nodes_of_a_label_are_not_taken_for_the_number_of_a_link():
    roads = replace(ROADS, links=[(0, 2), (0, 3), (0, 1)], b={"0-1": 3, "0-2": 1, "0-3": 2})
    assert roads.b.tolist() == [1, 2, 3]


@pytest.mark.parametrize("labels", [["1-2", "1-3"], ["1-2", "1-3", "2-3"], ["a", "b", "c"], [1, 2, 4]])
def test_labels_that_miss_a_link_are_refused(labels):
    with pytest.raises(InputError, match="capacity"):
        replace(ROADS, capacity=pd.Series(1.0, labels))


@pytest.mark.parametrize("labels", LABELS)
def test_a_frame_of_scenarios_is_matched_by_label_and_keeps_its_dates(labels):
    days = pd.to_datetime(["2024-01-02", "2024-01-01"])
    frame = pd.DataFrame([[30, 10, 20], [31, 11, 21]], days, pd.Index(labels, tupleize_cols=False))
    times = ROADS.scenarios(frame)
    assert times.oldest_first[:, 0].tolist() == [[11, 21, 31], [10, 20, 30]]
    assert np.asarray(ROADS.capacity_problem(frame).scenarios).tolist() == [[10, 20, 30], [11, 21, 31]]
    assert "matched to the links by" in fw.solve(ROADS.problem(times)).reading


def test_the_rows_of_times_and_factors_are_matched_by_label():
    times = pd.DataFrame([[1, 2, 3], [4, 5, 6]], ["dry", "wet"], ["1-2", "1-3", "3-2"])
    factors = pd.DataFrame([[10, 10, 10], [0, 0, 1]], ["wet", "dry"], ["1-2", "1-3", "3-2"])
    assert np.asarray(ROADS.scenarios(times, factors))[:, 1].tolist() == [[0, 0, 3], [40, 50, 60]]
    with pytest.raises(InputError, match="label their rows differently"):
        ROADS.scenarios(times, factors.rename({"wet": "icy"}))


def test_the_demand_may_be_a_series_or_a_frame_of_origins_by_destinations():
    frame = pd.DataFrame([[7, 0], [100, 20]], [3, 1], [2, 3])
    expected = {(3, 2): 7, (3, 3): 0, (1, 2): 100, (1, 3): 20}
    assert replace(ROADS, demand=frame).demand == replace(ROADS, demand=frame.stack()).demand == expected
    with pytest.raises(InputError, match="twice"):
        replace(ROADS, demand=pd.concat([frame, frame]))


@pytest.mark.parametrize("form", [dict, pd.Series])
def test_numbers_for_sites_and_customers_follow_the_labels_of_the_serving_costs(form):
    sites = fw.models.Facilities(
        opening=form({"east": 21, "west": 20}),
        serving=SERVING,
        demand=form({"Metz": 3, "Lyon": 1, "Nice": 2}),
        capacity=form({"east": 5, "west": 4}),
    )
    assert (sites.opening.tolist(), sites.capacity.tolist()) == ([20, 21], [4, 5])
    assert (sites.demand.tolist(), sites.customers) == ([1, 2, 3], ("Lyon", "Nice", "Metz"))


def test_the_loss_matches_its_own_arguments_by_label():
    loss = fw.losses.Facility(opening=pd.Series({"east": 21, "west": 20}), serving=SERVING)
    assert fw.Problem(loss, fw.sets.ChooseK(2, 1), [[1, 10, 1]]).losses([1, 0]).tolist() == [20 + 1 + 90 + 2]


def test_scenarios_and_test_data_are_matched_to_the_customers_by_name():
    demands = pd.DataFrame({"Metz": [1], "Lyon": [10], "Nice": [1]})
    assert SITES.problem(demands).losses([1, 0]).tolist() == [20 + 10 + 9 + 2]
    assert SITES.problem(demands.iloc[0]).losses([1, 0]).tolist() == [20 + 10 + 9 + 2]
    assert SITES.problem().losses([1, 0], demands).tolist() == [20 + 10 + 9 + 2]


def test_labels_that_miss_a_site_or_a_customer_are_refused():
    with pytest.raises(InputError, match=r"opening.*'east'"):
        replace(SITES, opening=pd.Series({"north": 21, "west": 20}))
    with pytest.raises(InputError, match="'Metz'"):
        SITES.problem(pd.DataFrame({"Brest": [1], "Lyon": [10], "Nice": [1]}))


def test_a_solve_without_the_capacities_that_a_file_leaves_out_says_so(tmp_path):
    (tmp_path / "cap.txt").write_text("2 3\n capacity 10.\n capacity 12.\n" + " 5\n 5. 20.\n" * 3)
    sites = fw.read_orlib(tmp_path / "cap.txt")
    unlimited, limited = (fw.solve(each.problem()) for each in (sites, replace(sites, capacity=10)))
    assert (unlimited.objective, limited.objective) == pytest.approx((25, 52))
    assert "solved without capacities" in " ".join(unlimited.summary().split())
    assert (
        "without capacities" not in f"{limited.reading} {fw.solve(sites.uncapacitated().problem()).reading}"
    )
