"""One small problem with named columns, and its inputs with their labels in another order."""

import numpy as np
import pandas as pd
import pytest

import pyfw_wdro as fw

NAMES = ["coal", "gas", "oil", "wind"]
# This order is not its own inverse, so a permutation that is applied backwards gives a wrong answer.
MIXED = ["oil", "coal", "wind", "gas"]
DAYS = pd.date_range("2024-01-08", periods=30)
COSTS = np.random.default_rng(0).gamma(4, [1.0, 1.2, 0.6, 1.4], (30, 4))
FRAME = pd.DataFrame(COSTS, DAYS, NAMES)
LINEAR, SIMPLEX = fw.losses.Linear(), fw.sets.Simplex(4)


def mixed(values):
    """Numbers that are given in the order of `NAMES`, as a Series in the order of `MIXED`."""
    return pd.Series(values, NAMES)[MIXED]


def mistyped(given):
    return given.rename({"wind": "wnid"}, axis=given.ndim - 1)


def solved(problem, **options):
    return fw.solve(problem, engine="embedded", **options)


def assert_same_answer(problem, positional):
    found, wanted = solved(problem), solved(positional)
    assert found.objective == pytest.approx(wanted.objective, rel=1e-6)
    assert found.decision == pytest.approx(wanted.decision, abs=1e-4)


def refused(message="'wnid'"):
    return pytest.raises(fw.errors.InputError, match=message)
