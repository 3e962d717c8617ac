"""The parts of a sharded frame are read by the rule that holds for a whole one."""

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import pyfw_wdro as fw
from pyfw_wdro.errors import InputError

LINEAR, SIMPLEX = fw.losses.Linear(), fw.sets.Simplex(2)
COSTS = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["a", "DAY"])


@pytest.fixture(scope="module", autouse=True)
def client():
    with Client(
        n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None
    ) as own:
        yield own


def test_counters_dates_and_text_are_left_out_and_named():
    frame = COSTS.assign(id=range(20), when=pd.date_range("2024-01-01", periods=20).astype(str), buyer="Kim")
    local, sharded = (fw.Problem(LINEAR, SIMPLEX, each) for each in (frame, fw.Shards(frame, parts=3)))
    assert sharded.columns == local.columns == ("a", "DAY")
    assert np.array_equal(sharded.losses([0, 1]), COSTS.DAY)
    assert sharded.reading.endswith("2 columns ('a', 'DAY'); left out 'when' (dates), 'buyer' (text), 'id'.")


def test_probabilities_and_long_frames_are_refused_and_not_read_as_costs():
    with pytest.raises(InputError, match="pass it as weights"):
        fw.Problem(LINEAR, SIMPLEX, fw.Shards(COSTS.assign(probability=0.05), parts=2))
    long = COSTS.rename_axis(index="scenario", columns="ticker").stack().rename("cost").reset_index()
    with pytest.raises(InputError, match="one for each time and 'ticker'"):
        fw.Shards(long, parts=2)
