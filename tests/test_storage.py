import json
from dataclasses import fields, is_dataclass

import networkx as nx
import numpy as np
import pytest
from support import ROOT

import pyfw_wdro as fw

STORED = ROOT / "tests" / "stored" / "version-1.json"


def solved():
    costs = np.random.default_rng(0).gamma(2, 1, (12, 7))
    trees = fw.sets.SpanningTrees(nx.grid_2d_graph(2, 3))
    return fw.solve(fw.Problem(fw.losses.Linear(), trees, costs, fw.Wasserstein(2)), engine="embedded")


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


def test_a_file_of_version_1_opens_and_loses_nothing(tmp_path):
    result = fw.load(STORED)
    assert ((0, 0), (0, 1)) in result.labels
    assert (result.lottery.decisions.shape[1], result.held_out.folds) == (7, 3)
    result.save(tmp_path / "again.json")
    again = json.loads((tmp_path / "again.json").read_text())["result"]
    assert json.loads(STORED.read_text())["result"].items() <= again.items()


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
        (lambda text: text.replace('"version": 1', '"version": 2'), "version 2.*Upgrade"),
        (lambda text: text.replace('"engine": "embedded"', '"engine": []'), "damaged"),
        (lambda text: text.replace('"decision"', '"__class__"'), "damaged"),
    ],
)
def test_another_file_is_refused(tmp_path, change, message):
    (tmp_path / "result.json").write_text(change(STORED.read_text()))
    with pytest.raises(fw.errors.InputError, match=message):
        fw.load(tmp_path / "result.json")
