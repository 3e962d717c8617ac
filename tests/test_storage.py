import json
import pickle
from dataclasses import fields, is_dataclass, replace
from functools import reduce
from operator import getitem

import networkx as nx
import numpy as np
import pytest
from support import ROOT

import pyfw_wdro as fw

STORED = ROOT / "tests" / "stored" / "version-1.json"


def solved():
    costs = np.random.default_rng(0).gamma(2, 1, (12, 7))
    trees = fw.sets.SpanningTrees(nx.grid_2d_graph(2, 3))
    problem = fw.Problem(fw.losses.Linear(), trees, costs, fw.Wasserstein(2))
    return fw.solve(problem, engine="embedded", held_out=True)


def plain(value):
    return (
        {each.name: plain(getattr(value, each.name)) for each in fields(value)}
        if is_dataclass(value)
        else value
    )


def test_a_saved_result_comes_back_whole(tmp_path):
    result = solved()
    result.save(tmp_path / "result.json")
    loaded = fw.load(tmp_path / "result.json")
    np.testing.assert_equal(plain(loaded), plain(result))
    assert (loaded.summary(), loaded.chosen) == (result.summary(), result.chosen)
    assert loaded.status is result.status
    json.loads((tmp_path / "result.json").read_text(), parse_constant=pytest.fail)


def holds(whole, part):
    """Whether `whole` has every entry of `part`, at any depth."""
    if isinstance(part, dict):
        return all(name in whole and holds(whole[name], value) for name, value in part.items())
    return whole == part


@pytest.mark.parametrize("name", ["version-1", "version-1-path", "version-1-tail"])
def test_a_file_of_version_1_opens_and_loses_nothing(tmp_path, name):
    result = fw.load(STORED.with_stem(name))
    assert ((0, 0), (0, 1)) in result.labels
    assert (result.held_out.folds, len(result.search)) == (3, 4)
    assert (result.sense, result.upper_bound, result.held_out.weights) == ("min", None, None)
    result.save(tmp_path / "again.json")
    again = json.loads((tmp_path / "again.json").read_text())
    assert again["version"] == 4
    assert holds(again["result"], json.loads(STORED.with_stem(name).read_text())["result"])


def test_a_file_of_version_2_opens_and_loses_nothing(tmp_path):
    stored = STORED.with_stem("version-2")
    result = fw.load(stored)
    assert (result.sense, result.labels, result.reading) == ("max", ("x", "y", "z"), None)
    replace(result, reading="costs.csv: 14 rows.").save(tmp_path / "again.json")
    assert holds(
        json.loads((tmp_path / "again.json").read_text())["result"], json.loads(stored.read_text())["result"]
    )
    assert fw.load(tmp_path / "again.json").reading == "costs.csv: 14 rows."


def test_a_file_of_version_3_opens_and_loses_nothing(tmp_path):
    stored = STORED.with_stem("version-3")
    result = fw.load(stored)
    assert (result.interval, result.row_weights, result.weighting) == (None, None, None)
    assert "12 rows" in result.summary()
    result.save(tmp_path / "again.json")
    again, before = (json.loads(each.read_text())["result"] for each in (tmp_path / "again.json", stored))
    assert holds(again, before)


def test_a_file_of_version_4_opens_with_its_weights_and_its_interval():
    result = fw.load(STORED.with_stem("version-4"))
    assert result.weighting == fw.WeightSetting(half_life=8)
    assert result.row_weights[-1] == pytest.approx(2 * result.row_weights[-9])
    assert result.interval[0] < result.expected < result.interval[1]


def test_a_pickle_without_the_fields_of_version_2_is_an_unweighted_minimisation():
    result = fw.load(STORED)
    summary = result.summary()
    del vars(result)["sense"], vars(result)["upper_bound"], vars(result.held_out)["weights"]
    loaded = pickle.loads(pickle.dumps(result))
    assert (loaded.sense, loaded.upper_bound, loaded.held_out.weights) == ("min", None, None)
    assert loaded.summary() == summary


@pytest.mark.parametrize(
    "place", [("sense",), ("reading",), ("upper_bound",), ("ambiguity",), ("held_out", "weights")]
)
def test_a_new_file_must_have_the_newer_fields(tmp_path, place):
    fw.load(STORED).save(tmp_path / "new.json")
    with pytest.raises(fw.errors.InputError, match=f"damaged.*lacks.*{place[-1]}"):
        fw.load(edited(tmp_path / "result.json", place, source=tmp_path / "new.json"))


@pytest.mark.parametrize(
    ("changes", "weights"),
    [
        ({"sense": "most"}, None),
        ({"sense": "max"}, None),
        ({"upper_bound": 99.0}, None),
        ({"sense": "max", "lower_bound": None, "upper_bound": 0.0}, None),
        ({}, np.full(5, 0.2)),
        ({}, np.ones(6)),
    ],
)
def test_a_sense_a_bound_or_weights_that_do_not_fit_are_refused(tmp_path, changes, weights):
    result = fw.load(STORED)
    replace(result, held_out=replace(result.held_out, weights=weights), **changes).save(tmp_path / "bad.json")
    with pytest.raises(fw.errors.InputError, match="damaged"):
        fw.load(tmp_path / "bad.json")


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "result.json").write_text("old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(fw.errors.InputError, match="No space"):
        solved().save(tmp_path / "result.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "not whole JSON"),
        (lambda text: "[1]", "not a saved result"),
        (lambda text: text.replace('"version": 1', '"version": 5'), "version 5.*Upgrade"),
        (lambda text: text.replace('"engine": "embedded"', '"engine": []'), "damaged"),
        (lambda text: text.replace('"decision"', '"__class__"'), "damaged"),
    ],
)
def test_another_file_is_refused(tmp_path, change, message):
    (tmp_path / "result.json").write_text(change(STORED.read_text()))
    with pytest.raises(fw.errors.InputError, match=message):
        fw.load(tmp_path / "result.json")


def places(entries):
    """The path to every field, at any depth."""
    for name, value in entries.items():
        yield (name,)
        if isinstance(value, dict):
            yield from ((name, *deeper) for deeper in places(value))


def edited(path, place, *value, source=STORED):
    """A copy of the stored file with `value` at `place`, or without that field."""
    stored = json.loads(source.read_text())
    owner = reduce(getitem, place[:-1], stored["result"])
    del owner[place[-1]]
    owner.update((place[-1], each) for each in value)
    path.write_text(json.dumps(stored))
    return path


def test_a_file_that_lacks_any_field_at_any_depth_is_refused_by_its_name(tmp_path):
    every = list(places(json.loads(STORED.read_text())["result"]))
    assert ("lottery", "mixture", "weights", "shape") in every
    for place in every:
        with pytest.raises(fw.errors.InputError, match=f"damaged.*lacks.*{place[-1]}"):
            fw.load(edited(tmp_path / "result.json", place))


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("empirical", None),
        ("metric", None),
        ("lower_bound", None),
        ("lower_bound", 14.0),
        ("objective", "13.4"),
        ("iterations", True),
        ("status", "solved"),
        ("radius", 3.0),
        ("labels", ["a", "b"]),
        ("decision.shape", [-1]),
        ("decision.values", [None] * 7),
        ("relaxed.shape", [7, 1]),
        ("history.gap", {"shape": [1], "values": [0.0]}),
        ("search.bound", {"shape": [], "values": [0.0]}),
        ("active_set.columns.values", [0, 1, 2, 4, 5, 7]),
        ("active_set.columns.values", [0, 1, 2, 4, 5, 5.5]),
        ("active_set.shape", [8]),
        ("lottery.mixture.entries.shape", [6, 4]),
        ("lottery.mixture.weights.values", [0.5] * 4),
        ("held_out.costs", {"shape": [0], "values": []}),
        ("held_out.losses.shape", [6]),
        ("held_out.radii.values", [1.0]),
        ("held_out.folds", 0),
    ],
)
def test_a_file_whose_fields_do_not_fit_together_is_refused(tmp_path, place, value):
    with pytest.raises(fw.errors.InputError, match="damaged"):
        fw.load(edited(tmp_path / "result.json", place.split("."), value))


def test_results_without_a_problem_or_without_an_iteration_come_back_whole(tmp_path):
    box, rows = fw.sets.Box(np.zeros((2, 2)), 1), np.random.default_rng(0).normal(size=(12, 2, 2))
    problem = fw.Problem(fw.losses.Linear(), box, rows, fw.KullbackLeibler("auto"))
    for result in (
        fw.minimize(lambda x: (x**2).sum(), lambda x: 2 * x, box, engine="embedded"),
        fw.solve(problem, engine="embedded", time_limit=0),
    ):
        result.save(tmp_path / "result.json")
        np.testing.assert_equal(plain(fw.load(tmp_path / "result.json")), plain(result))
