"""Files of returns and prices that are easily misread. pandas, told how, gives the clean table."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pyfw_wdro as fw
from pyfw_wdro.cli import main

CASES = Path(__file__).parents[1] / "cases"


@pytest.fixture
def portfolio(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def portfolio(source, *options):
        """The command's JSON object, or its error."""
        if isinstance(source, pd.DataFrame):
            source.to_csv("clean.csv", index=False)
        path = "clean.csv" if isinstance(source, pd.DataFrame) else str(CASES / source)
        line = ["portfolio", path, "--radius", "1", "--engine", "embedded", "--json", *options]
        monkeypatch.setattr(sys, "argv", ["pyfw-wdro", *line])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code or json.loads(capsys.readouterr().out)

    return portfolio


def assert_same(found, clean, names=None):
    assert list(found["weights"]) == (names or list(clean["weights"]))
    assert found["decision"] == pytest.approx(clean["decision"], abs=1e-6)
    assert found["objective"] == pytest.approx(clean["objective"])


def frame_in(case, **options):
    return pd.read_csv(CASES / case, index_col=0, **options)


@pytest.mark.parametrize("name", ["cp1252.csv", "unicode.txt", "returns.csv.gz"])
def test_excels_encodings_and_gzip_are_read(portfolio, name):
    clean = frame_in("encodings-and-gzip/control.csv", sep=";", decimal=",")
    assert_same(portfolio(f"encodings-and-gzip/{name}"), portfolio(clean), ["Bär", "Société"])


@pytest.mark.parametrize("name", ["slash.csv", "dotted.csv", "month-name.csv"])
def test_months_with_their_years_leave_the_prices_in_order(portfolio, name):
    clean = frame_in("month-and-year/control.csv").pct_change()[1:]
    assert_same(portfolio(f"month-and-year/{name}", "--prices"), portfolio(clean))


def test_a_ticker_called_day_is_an_asset(portfolio):
    clean = portfolio(frame_in("ticker-named-day/control.csv"))
    assert_same(portfolio("ticker-named-day/returns.csv"), clean, ["AAA", "DAY", "BBB"])


@pytest.mark.parametrize("name", ["control.csv", "trade_date.csv", "unnamed.csv"])
def test_tickers_that_are_numbers_are_no_scenario(portfolio, name):
    clean = portfolio(frame_in("numeric-tickers-as-row/control.csv").add_prefix("T"))
    assert_same(portfolio(f"numeric-tickers-as-row/{name}"), clean, ["7001", "6002", "9003"])


@pytest.mark.parametrize("name", ["dot.csv", "german.csv", "na.csv", "none.csv", "terminal.csv"])
def test_an_asset_that_starts_late_does_not_vanish(portfolio, name):
    message = portfolio(f"late-asset-dropped/{name}", "--prices")
    assert all(part in message for part in ("'NEW'", "first 22 rows", "--gaps drop-rows"))


def test_assets_listed_at_different_times_have_three_ways_forward(portfolio):
    case = "staggered-listings/prices.csv"
    for rule, axis in ("drop-rows", 0), ("drop-columns", 1):
        clean = frame_in(case).dropna(axis=axis).pct_change()[1:]
        assert_same(portfolio(case, "--prices", "--gaps", rule), portfolio(clean))
    assert "filled 8 cells in 'NEW'" in portfolio(case, "--prices", "--gaps", "fill")["reading"]


@pytest.mark.parametrize(("name", "item"), [("by_ticker.csv", "ticker"), ("by_number.csv", "permno")])
def test_a_row_for_each_date_and_asset_is_turned(portfolio, name, item):
    clean = pd.read_csv(CASES / "long-returns" / name).pivot(index="date", columns=item, values="ret")
    assert_same(portfolio(f"long-returns/{name}"), portfolio(clean.add_prefix("T")), list(map(str, clean)))


def test_a_download_gives_its_closes_and_one_stock_is_no_portfolio(portfolio):
    clean = frame_in("yfinance-download/prices.csv", header=[0, 1])["Close"].pct_change()[1:]
    assert_same(portfolio("yfinance-download/prices.csv", "--prices"), portfolio(clean))
    assert "one stock's open, high, low, close and volume" in portfolio(
        "one-stock-ohlcv/quotes.csv", "--prices"
    )


def test_probabilities_count_like_repeated_rows_in_training_and_in_the_test(portfolio):
    returns = frame_in("ticker-named-day/control.csv")
    repeats = np.arange(12) % 3
    returns.assign(probability=repeats / repeats.sum()).to_csv("weighted.csv")
    repeated = returns.iloc[np.repeat(np.arange(12), repeats)]
    repeated.to_csv("repeated.csv")
    options = ("--metric", "identity", "--radius", "0.001", "--cvar", "0.5", "--test")
    found, clean = (
        portfolio(Path.cwd() / "weighted.csv", *options, "weighted.csv"),
        portfolio(repeated, *options, "repeated.csv"),
    )
    assert found["objective"] == pytest.approx(clean["objective"], rel=1e-5)
    assert found["test"]["mean"] == pytest.approx(clean["test"]["mean"], rel=1e-3)
    assert found["test"]["worst"] == pytest.approx(clean["test"]["worst"], rel=1e-3)


def test_the_saved_result_and_the_report_say_what_was_read(portfolio):
    options = ("--prices", "--gaps", "drop-columns", "--save", "result.json", "--report", "page.html")
    reading = portfolio("staggered-listings/prices.csv", *options)["reading"]
    assert "29 rows from 2024-01-02 to 2024-01-30" in reading
    assert fw.load("result.json").reading == reading
    assert "left out 1 column with gaps" in Path("page.html").read_text(encoding="utf-8")


def test_test_data_need_not_have_the_ignored_column_or_the_weights(portfolio):
    returns = pd.DataFrame(np.random.default_rng(0).normal(0, 0.02, (20, 3)), columns=["A", "B", "C"])
    returns.to_csv("later.csv", index=False)
    past = returns.assign(rate=0.5, share=np.arange(1, 21))
    found = portfolio(past, "--ignore", "rate", "--weights", "share", "--test", "later.csv")
    assert found["test"]["mean"] == pytest.approx(-(returns @ found["decision"]).mean())
    assert "no column 'rat'" in portfolio(past, "--ignore", "rat", "--test", "later.csv")
