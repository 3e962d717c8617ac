"""Time to read a table, beside pandas.read_csv on the same file: python benchmarks/tables.py"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import pyfw_wdro as fw

REPEATS = 7


def returns(rows, columns):
    values = np.random.default_rng(0).normal(0, 0.02, (rows, columns))
    dates = pd.date_range("1960-01-01", periods=rows, name="date")
    return pd.DataFrame(values, index=dates).add_prefix("asset ")


def ratio(name, path, peer):
    """The best of several runs of each, taken in turns."""
    best = [np.inf, np.inf]
    for _ in range(REPEATS):
        for side, read in enumerate((lambda: fw.read_table(path).values, peer)):
            start = time.process_time()
            values = read()
            best[side] = min(best[side], time.process_time() - start)
            if side == 0:
                ours = values
    assert np.allclose(ours, values.to_numpy(), rtol=1e-12)
    print(f"{name:<44} {best[0]:7.3f} s   pandas {best[1]:7.3f} s   {best[0] / best[1]:5.2f}x", flush=True)


def main(path):
    for rows, columns in (2000, 500), (20_000, 500), (200_000, 5), (50, 20_000):
        for style, digits in (("4 decimals", "%.4f"), ("17 digits", None)):
            returns(rows, columns).to_csv(path, float_format=digits)
            ratio(f"{rows:,} x {columns:,}, {style}", path, lambda: pd.read_csv(path, index_col=0))
    german = {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"}
    returns(2000, 500).to_csv(path, float_format="%.4f", **german)
    ratio("2,000 x 500, decimal commas", path, lambda: pd.read_csv(path, index_col=0, **german))
    wide = returns(2000, 500).rename_axis(columns="ticker")
    wide.stack().rename("return").to_csv(path, float_format="%.4f")
    ratio(
        "2,000 x 500 as a long table, pivoted",
        path,
        lambda: pd.read_csv(path).pivot(index="date", columns="ticker", values="return")[wide.columns],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "returns.csv")
