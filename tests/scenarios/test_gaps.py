import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyfw_wdro as fw
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.returns import read_returns
from pyfw_wdro.scenarios.tabular.layout import Layout


def listed_late(count=60, missing=40, seed=0):
    """Three assets that move with one market, of which the last starts late."""
    draw = np.random.default_rng(seed)
    values = draw.normal(size=(count, 1)) + 0.5 * draw.normal(size=(count, 3))
    frame = pd.DataFrame(values, pd.date_range("2024-01-01", periods=count, name="date"), ["A", "B", "NEW"])
    frame.iloc[:missing, 2] = np.nan
    return frame


@pytest.mark.parametrize(
    "mark", ["", ".", "-", "NA", "n.a.", "None", "#NV", "#N/A N/A", "#DIV/0!", "k.A.", "suspended"]
)
def test_any_mark_for_a_gap_is_refused_with_the_ways_forward(tmp_path, mark):
    frame = listed_late()
    frame.to_csv(tmp_path / "table.csv", na_rep=mark)
    offers = (
        "drop-rows to keep the 20 complete rows.*drop-columns to keep the 2 complete columns.*fill to fill 40"
    )
    with pytest.raises(InputError, match=f"line 2, column 'NEW'.* first 40 rows.*{offers}"):
        fw.read_table(tmp_path / "table.csv")
    rows, columns = (
        fw.read_table(tmp_path / "table.csv", gaps=rule) for rule in ("drop-rows", "drop-columns")
    )
    assert np.array_equal(rows, frame.dropna())
    assert (rows.labels[0], "left out 40 rows with gaps" in rows.reading) == ("2024-02-10", True)
    assert np.array_equal(columns, frame.dropna(axis=1))
    assert "left out 1 column with gaps ('NEW')" in columns.reading


def test_only_what_works_is_offered():
    frame = pd.DataFrame({"a": [1, 2, np.nan, np.nan], "b": [np.nan, np.nan, 3, 4]})
    with pytest.raises(InputError, match=r"Mend it\.$"):
        fw.read_table(frame)
    for rule in ("drop-rows", "drop-columns", "fill"):
        with pytest.raises(InputError, match=r"leaves none|filling its gaps takes 3"):
            fw.read_table(frame, gaps=rule)


def test_a_faulty_number_is_no_gap():
    with pytest.raises(InputError, match=r"holds '1\.2\.3'"):
        fw.read_table(pd.DataFrame({"a": 1.0, "b": [1, 2, 3, "1.2.3"]}), gaps="fill")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.integers(1, 37), st.sampled_from([1e-9, 1, 1e12]), st.booleans())
def test_a_filled_column_has_its_variance_times_the_share_it_lacks(seed, missing, scale, skewed):
    frame = listed_late(40, missing, seed)
    frame = scale * (np.exp(2 * frame) if skewed else frame)
    values = fw.read_table(frame, gaps="fill").values
    observed = frame.notna().to_numpy()
    assert np.array_equal(values[observed], frame.to_numpy()[observed])
    assert values[:, 2].var(ddof=1) == pytest.approx(frame.NEW.var() * 40 / (40 - missing), rel=1e-6, abs=0)
    assert not skewed or values.min() >= 0


def test_a_gap_does_not_pass_for_diversification():
    frame = listed_late(400, 300)
    values = fw.read_table(frame, gaps="fill").values
    assert np.corrcoef(values.T)[0, 2] == pytest.approx(frame.corr().A.NEW, abs=0.1)
    assert values[:, 2].mean() == pytest.approx(frame.NEW.mean())


def test_an_asset_gets_less_weight_for_its_gaps_and_the_summary_counts_them():
    def solved(frame):
        table = fw.read_table(frame, gaps="fill")
        return fw.solve(
            fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), table, fw.Wasserstein(5.0)), engine="embedded"
        )

    whole, late = solved(listed_late(400, 0)), solved(listed_late(400, 300))
    assert late.decision[2] < 0.5 * whole.decision[2]
    assert "filled 300 cells in 'NEW'" in late.summary()


def test_returns_are_taken_between_common_prices_and_filled_only_after(tmp_path):
    prices = np.exp(0.01 * listed_late().cumsum())
    prices.iloc[50, 0] = np.nan
    prices[::-1].to_csv(tmp_path / "prices.csv")
    common = read_returns(tmp_path / "prices.csv", Layout(gaps="drop-rows"), prices=True)
    assert common.values == pytest.approx(prices.dropna().pct_change()[1:].to_numpy())
    filled = read_returns(tmp_path / "prices.csv", Layout(gaps="fill"), prices=True)
    expected = (prices / prices.shift() - 1)[1:].to_numpy()
    assert filled.values[np.isfinite(expected)] == pytest.approx(expected[np.isfinite(expected)])
    assert "filled 42 cells" in filled.reading
