"""Long tables, quotes and probabilities, against what pandas makes of them."""

import numpy as np
import pandas as pd
import pytest

import pyfw_wdro as fw
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.returns import read_returns
from pyfw_wdro.scenarios.tabular.layout import Layout

LINEAR, SIMPLEX = fw.losses.Linear(), fw.sets.Simplex(3)
DATES = pd.date_range("2024-01-01", periods=12, name="date")
WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)).round(3), DATES, ["A", "B", "C"])


def long_of(item="ticker", value="return"):
    return WIDE.rename_axis(columns=item).stack().rename(value).reset_index()


@pytest.fixture(params=["csv", "xlsx", "parquet", "frame"])
def read(request, tmp_path):
    def read(frame, **options):
        if request.param == "frame":
            return fw.read_table(frame, **options)
        path = tmp_path / f"table.{request.param}"
        {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[request.param](
            path, index=False
        )
        return fw.read_table(path, **options)

    return read


@pytest.mark.parametrize(
    "long",
    [
        long_of(),
        long_of("store", "sales"),
        long_of("edge", "time"),
        long_of().sample(frac=1, random_state=0),
        long_of().sort_values("ticker")[["return", "ticker", "date"]],
        long_of().assign(sector="Tech").reset_index(names="Unnamed: 0"),
        long_of().assign(date=np.repeat(np.arange(12), 3)).rename(columns={"date": "scenario"}),
        long_of().assign(date=np.repeat(np.arange(12), 3)).rename(columns={"date": "t"}),
    ],
)
def test_a_long_table_reads_like_its_pivot(read, long):
    table = read(long)
    assert np.array_equal(table.oldest_first[:, np.argsort(table.names)], WIDE)
    assert "turned from 36 rows" in table.reading


def test_items_may_be_numbers_or_pairs_of_nodes(read):
    long = long_of("permno").assign(permno=[7, 10001, 3] * 12)
    assert read(long).names == ["7", "10001", "3"]
    pairs = long.drop(columns="permno").assign(**{"from": [1, 1, 2] * 12, "to": [2, 3, 3] * 12})
    assert read(pairs).names == [("1", "2"), ("1", "3"), ("2", "3")]
    trees = fw.sets.SpanningTrees([(2, 3), (1, 2), (1, 3)])
    assert np.array_equal(fw.Problem(LINEAR, trees, pairs).losses([1, 1, 0]), WIDE.C + WIDE.A)


def test_the_user_chooses_among_several_columns_of_numbers(read):
    long = long_of().assign(volume=np.arange(36.0))
    with pytest.raises(
        InputError, match=r"one row for each 'date' and 'ticker'.*'return', 'volume'.*--value"
    ):
        read(long)
    assert np.array_equal(read(long, value="Return"), WIDE)
    unnamed = long.rename(columns={"ticker": "store"})
    assert read(unnamed).values.shape == (36, 2)
    assert np.array_equal(read(unnamed, item="store", value="return"), WIDE)


def test_a_repeated_row_is_refused_and_a_missing_one_is_a_gap(read):
    with pytest.raises(InputError, match=r"more than one row for '2024-01-02' and 'B'"):
        read(pd.concat([long_of(), long_of().iloc[[4]]], ignore_index=True))
    with pytest.raises(InputError, match=r"Row 2024-01-02, column 'B' is missing.*--gaps"):
        read(long_of().drop(4).reset_index(drop=True))


def test_probabilities_weigh_the_rows_of_a_wide_or_a_long_table(read):
    chances = np.arange(1, 13) / 78
    for frame in WIDE.assign(Probability=chances), long_of().assign(probability=np.repeat(chances, 3)):
        table = read(frame)
        assert fw.Problem(LINEAR, SIMPLEX, table).mean_losses([1, 0, 0]) == pytest.approx(chances @ WIDE.A)
        assert "weighted by" in table.reading
    with pytest.raises(InputError, match="one probability"):
        read(long_of().assign(probability=np.arange(36) / 630))


def test_probabilities_that_do_not_add_up_are_the_users_to_name(read):
    frame = WIDE.assign(probability=np.arange(12.0))
    with pytest.raises(InputError, match=r"does not add up to 1.*--weights.*--keep"):
        read(frame)
    assert read(frame, weights="probability").weights.tolist() == list(range(12))
    assert read(frame, keep="probability").values.shape == (12, 4)
    assert fw.Problem(LINEAR, SIMPLEX, frame).weights.tolist() == list(range(12))


def test_a_chance_constraint_on_a_long_frame_sees_no_held_out_row():
    def bound_of_first_fold(frame):
        chance = fw.constraints.Chance(LINEAR, frame, alpha=0.4, ambiguity=fw.Wasserstein(0.0))
        problem = fw.Problem(LINEAR, SIMPLEX, frame, constraints=chance)
        return problem.on(np.arange(8)).constraints[0].scenarios

    assert np.array_equal(np.asarray(bound_of_first_fold(long_of())), WIDE[:8])


@pytest.mark.parametrize("ticker_first", [False, True])
@pytest.mark.parametrize("form", ["csv", "xlsx", "frame"])
def test_a_download_of_quotes_gives_its_closing_prices(tmp_path, form, ticker_first):
    fields = {"Close": WIDE + 9, "Adj Close": WIDE + 8, "High": WIDE + 10, "Volume": WIDE * 0 + 500}
    source = pd.concat(fields, axis=1, names=["Price", "Ticker"])
    source = source.swaplevel(axis=1).sort_index(axis=1) if ticker_first else source
    if form != "frame":
        (source.to_csv if form == "csv" else source.to_excel)(tmp_path / f"quotes.{form}")
        source = tmp_path / f"quotes.{form}"
    table = fw.read_table(source)
    assert table.names == ["A", "B", "C"]
    assert table.values == pytest.approx(WIDE.to_numpy() + 8)


@pytest.mark.parametrize("name", ["DAY", "YEAR", "WEEK", "TIME", "ID", "INDEX", "DATE", "TOTAL", "U", "P"])
@pytest.mark.parametrize("place", [0, 2])
def test_an_asset_with_the_name_of_a_counter_stays(read, name, place):
    frame = WIDE.rename(columns={WIDE.columns[place]: name})
    for labelled in frame, frame.reset_index():
        assert read(labelled.reset_index(drop=True)).names == list(frame.columns)


def test_a_scenario_called_average_is_no_summary(read):
    frame = pd.DataFrame({"harvest": ["good", "bad", "average"], "wheat": [3, 2, 2.5], "corn": [3.6, 2.4, 3]})
    assert read(frame).labels == ["good", "bad", "average"]


@pytest.mark.parametrize("other", ["a", "A.", "Ａ"])
def test_an_item_in_another_spelling_is_the_same_item(read, other):
    long = long_of()
    long.loc[[6, 30], "ticker"] = other
    table = read(long)
    assert table.names == ["A", "B", "C"]
    assert np.array_equal(table.values, WIDE)
    assert f"joined {other!r}" in table.reading


def test_two_spellings_at_one_time_are_two_items(read):
    table = read(long_of().replace("B", "a"))
    assert table.names == ["A", "a", "C"]
    assert np.array_equal(table.values, WIDE)


@pytest.mark.parametrize("row", [0, 6])
def test_a_mistyped_item_is_named(read, row):
    long = long_of()
    long.loc[row, "ticker"] = "AA"
    with pytest.raises(InputError, match=r"'AA' (has 1 number in all|is missing.* 11 of its 12 rows)"):
        read(long)


@pytest.mark.parametrize("cell", ["about 0.5", "inf"])
@pytest.mark.parametrize(
    "columns", [["date", "ticker", "return"], ["ticker", "date", "return"], ["date", "return"]]
)
def test_a_faulty_first_row_is_not_taken_for_a_note_or_a_header(read, columns, cell):
    long = long_of().astype({"return": str})
    long.loc[0, "return"] = cell
    rows = long if "ticker" in columns else long[long["ticker"] == "A"]
    with pytest.raises(InputError, match=f"'return' holds '{cell}'"):
        read(rows[columns], gaps="drop-rows")


def test_a_faulty_probability_is_named(read):
    frame = pd.DataFrame({"probability": ["0.5", "about 0.2", "0.3"], "x": [1.5, 2, 3], "y": [4.5, 5, 6]})
    with pytest.raises(InputError, match=r"'probability' holds 'about 0\.2'"):
        read(frame)


def test_a_minus_may_come_last(read):
    frame = pd.DataFrame({"x": ["1.234,50-", "2,25", "7-"], "y": ["4,5", "0,01-", "6"]})
    assert read(frame).values.tolist() == [[-1234.5, 4.5], [2.25, -0.01], [-7, 6]]


@pytest.mark.parametrize("scale", [1, 0.25])
def test_a_header_of_years_is_no_scenario(read, scale):
    numbers = np.array([[12, 30, 7], [15, 28, 9]]) * scale
    frame = pd.DataFrame(numbers, columns=[2019, 2020, 2021])
    frame.insert(0, "Country", ["Chad", "Peru"])
    frame.insert(1, "Continent", ["Africa", "America"])
    assert np.array_equal(read(frame).values, numbers)
    turned = read(frame.rename(columns={"Country": "product"}))
    assert turned.names == ["Chad", "Peru"]
    assert np.array_equal(turned.values, numbers.T)


def test_years_above_numbers_like_them_are_asked_about(tmp_path):
    (path := tmp_path / "sales.csv").write_text(
        "Region,2019,2020,2021\nNorth,1900,2100,2050\nSouth,900,950,990\n"
    )
    with pytest.raises(InputError, match="--header or --no-header"):
        fw.read_table(path)


def test_tickers_that_look_like_years_stay_columns(tmp_path):
    WIDE.set_axis([2001, 2002, 2003], axis=1).rename_axis(None).to_csv(path := tmp_path / "returns.csv")
    assert np.array_equal(read_returns(path, Layout(), prices=False).values, WIDE)


@pytest.mark.parametrize("second", ["date", "date.1"])
def test_series_side_by_side_must_agree_on_their_dates(tmp_path, second):
    def written(dates):
        frame = pd.DataFrame(
            {"date": DATES, "A": WIDE["A"].to_numpy(), "own": dates, "B": WIDE["B"].to_numpy()}
        )
        frame.rename(columns={"own": second}).to_csv(tmp_path / "pairs.csv", index=False)
        return tmp_path / "pairs.csv"

    assert np.array_equal(fw.read_table(written(DATES)).values, WIDE[["A", "B"]])
    with pytest.raises(InputError, match=r"line 2, .* A row must be one time"):
        fw.read_table(written(DATES.shift(1)))


def test_panel_data_keeps_its_rows_and_its_features():
    rng = np.random.default_rng(0)
    panel = pd.DataFrame({"day": np.repeat(np.arange(8), 3), "product": np.tile([1, 2, 3], 8)})
    panel[["price", "sales"]] = rng.uniform(size=(24, 2))
    result = fw.solve(fw.Problem(fw.losses.Squared(), fw.sets.Box(-9, np.full(4, 9)), panel, None))
    features = panel.assign(sales=1).to_numpy()
    best = np.linalg.lstsq(features, panel["sales"], rcond=None)[0]
    assert result.decision == pytest.approx(best, abs=1e-3)
    assert np.array_equal(fw.read_table(panel, keep=["day", "product"]).values, panel)
