import sys
import types

import numpy as np
import pytest

import pyfw_wdro as fw
from pyfw_wdro import progress


@pytest.mark.parametrize("where", ["pipe", "terminal", "notebook"])
@pytest.mark.parametrize(("radius", "label"), [(1, "solving"), ("auto", "validating")])
def test_a_bar_shows_in_a_terminal_or_a_notebook_and_never_in_a_pipe(
    where, radius, label, monkeypatch, capsys
):
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: where == "terminal")
    if where == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", types.ModuleType("ipykernel"))
    rows = np.random.default_rng(0).standard_normal((20, 6))
    problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(6, 2), rows, fw.Wasserstein(radius))
    fw.solve(problem, engine="embedded")
    out, err = capsys.readouterr()
    assert not out
    assert not err if where == "pipe" else label in err
    fw.solve(problem, engine="embedded", progress=False)
    assert not capsys.readouterr().err
