"""Every writer, where the file system fails it. A limit on the size of files stands for a full disk."""

import gc
import os
import signal
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import openpyxl
import pytest

import pyfw_wdro as fw

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
NAMES = ["table.csv", "table.xlsx", "table.parquet", "result.json", "page.html", "flows.tntp"]


@pytest.fixture(scope="module")
def write():
    problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(3, 1), np.arange(30.0).reshape(10, 3))
    result = fw.solve(problem, engine="embedded")
    comparison = fw.compare(problem, result, engine="embedded")
    roads = fw.models.Roads(
        links=[(1, 2)], capacity=[1.0], free_flow_time=[1.0], b=[0.15], power=[4.0], demand={(1, 2): 1.0}
    )

    def write(path):
        if path.suffix == ".json":
            result.save(path)
        elif path.suffix == ".html":
            fw.write_report(path, problem, comparison)
        elif path.suffix == ".tntp":
            fw.write_flows(path, roads, np.ones(1))
        else:
            fw.export(path, result)

    return write


@contextmanager
def room_for(size):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("name", NAMES)
def test_a_full_disk_is_our_own_error_and_the_old_file_stays_whole(write, name, tmp_path):
    write(tmp_path / name)
    old = (tmp_path / name).read_bytes()
    for size in (0, len(old) * 3 // 4):
        with (
            pytest.raises(fw.errors.InputError, match=f"Cannot write .*{name}: File too large"),
            room_for(size),
        ):
            write(tmp_path / name)
    gc.collect()  # a writer that was left open would complain now
    assert (os.listdir(tmp_path), (tmp_path / name).read_bytes()) == ([name], old)


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx", "table.parquet"])
def test_a_place_that_cannot_hold_a_file_is_our_own_error(write, name, tmp_path):
    (tmp_path / name).mkdir()
    (tmp_path / "loop").symlink_to("loop")
    for folder in (".", "missing", "loop", "long" * 100):
        with pytest.raises(fw.errors.InputError, match="Cannot write"):
            write(tmp_path / folder / name)
    assert sorted(os.listdir(tmp_path)) == ["loop", name]


def test_a_workbook_takes_numbers_that_are_not_finite(tmp_path):
    source = SimpleNamespace(table=lambda: [("value", np.array([1.5, np.nan, -np.inf]))])
    fw.export(tmp_path / "table.xlsx", source)
    sheet = openpyxl.load_workbook(tmp_path / "table.xlsx").active
    assert [cell.value for cell in sheet["A"]] == ["value", 1.5, None, "-inf"]
