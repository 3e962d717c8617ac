"""Dates put the rows in order, by one rule in files and frames."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import pyfw_wdro as fw
from pyfw_wdro.errors import InputError


@pytest.fixture(params=["file", "frame"])
def order_of(request, tmp_path):
    def order_of(dates, heading="date", **options):
        source = pd.DataFrame({heading: dates, "row": np.arange(len(dates)) + 0.5})
        if request.param == "file":
            source.to_csv(tmp_path / "table.csv", index=False)
            source = tmp_path / "table.csv"
        return (fw.read_table(source, **options).oldest_first[:, 0] - 0.5).tolist()

    return order_of


@pytest.mark.parametrize(
    "dates",
    [
        "Nov-23|Dec-23|Jan-24|Feb-24",
        "11/23|12/23|01/24|02/24",
        "11.2023|12.2023|01.2024|02.2024",
        "02/01/2024|03/01/2024|01/02/2024|02/02/2024",
        "01/02/2024|01/03/2024|02/01/2024|02/02/2024",
        "31/12/67|31/12/68|31/12/69|31/12/70",
        "Jan-26|Jan-66|Jan-99|Jan-24|Jan-27",
        "30/12|31/12|01/01|02/01",
        "30 Dec|31 Dec|1 Jan|2 Jan",
        "1st May 2024|2nd May 2024|Friday, 3rd May 2024",
        "3. März 2024|1. Mai 2024|Mo, 7. Okt 2024",
        "1 de abril de 2024|1 de agosto de 2024|1 de diciembre de 2024",
        "30122023|31122023|1012024|2012024",
        "Q3 2023|Q4 2023|Q1 2024",
        "2023-10-29 01:30|2023-10-29 02:00|2023-10-29 02:30|2023-10-29 02:00|2023-10-29 02:30|2023-10-29 03:00",
        "2023-10-29T02:30+02:00|2023-10-29T02:00+01:00|2023-10-29T02:30+01:00",
        "1/2/2024 11:00 AM|1/2/2024 12:00 PM|1/2/2024 1:00 PM",
        "22:00|23:00|00:00|01:00",
    ],
)
def test_rows_that_are_in_order_either_way_are_never_scrambled(order_of, dates):
    dates = dates.split("|")
    assert order_of(dates) == list(range(len(dates)))
    assert order_of(dates[::-1]) == list(range(len(dates)))[::-1]


@pytest.mark.parametrize(
    "dates",
    [
        ["14/02/2024", "13/01/2024", "01/03/2024"],
        ["02/14/2024", "01/13/2024", "03/01/2024"],
        ["15-Jan-00", "20-Dec-99", "01-Feb-00"],
        ["45293", "45292", "45294"],
        ["2024M02", "2023M12", "2024M03"],
    ],
)
def test_shuffled_dates_of_one_format_are_sorted(order_of, dates):
    assert order_of(dates) == [1, 0, 2]


def test_shuffled_dates_that_read_two_ways_take_the_users_format(order_of):
    dates = ["01/02/2024", "01/01/2024", "02/01/2024"]
    with pytest.raises(InputError, match=r"day or the month.*--date-format"):
        order_of(dates)
    assert order_of(dates, date_format="%m/%d/%Y") == [1, 0, 2]
    assert order_of(dates, date_format="%d/%m/%Y") == [1, 2, 0]
    with pytest.raises(InputError, match="'01/02/2024', which is not a date"):
        order_of(dates, date_format="%Y-%m-%d")


def test_dates_that_a_spreadsheet_has_half_converted_are_not_sorted(order_of):
    with pytest.raises(InputError, match="more than one format"):
        order_of(["2024-11-01", "2024-12-01", "13/01/2024", "14/01/2024"])


def test_a_count_that_starts_again_keeps_its_rows_in_place(order_of):
    assert order_of([50, 51, 52, 1, 2, 3], "week") == [0, 1, 2, 3, 4, 5]
    assert order_of([3, 1, 2], "scenario") == [0, 1, 2]


DAYS = [date(2024, 1, day) for day in (2, 1, 3)]


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(DAYS),
        pd.Index(map(str, DAYS)),
        pd.Index(pd.array(DAYS, "date32[pyarrow]")),
        pd.MultiIndex.from_arrays([["x", "x", "x"], pd.to_datetime(DAYS)]),
        pd.PeriodIndex(["2024Q2", "2024Q1", "2024Q3"], freq="Q"),
        pd.to_datetime(DAYS).tz_localize("Asia/Tokyo"),
        pd.MultiIndex.from_arrays([[2024, 2023, 2024], [1, 12, 2]], names=["year", "month"]),
    ],
)
@pytest.mark.parametrize("as_columns", [False, True])
def test_a_frames_dates_of_any_type_order_the_folds(index, as_columns):
    frame = pd.DataFrame({"a": [2.5, 1.5, 3.5], "b": 1.0}, index=index)
    problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), frame.reset_index() if as_columns else frame)
    assert (problem.columns, problem.time_order.tolist()) == (("a", "b"), [1, 0, 2])


def test_a_column_of_clock_times_orders_the_rows_of_a_day():
    frame = pd.DataFrame(
        {"date": ["02/01/2024", "02/01/2024", "13/01/2024"], "time": ["10:00", "9:00", "8:00"]}
    )
    assert fw.read_table(frame.assign(a=[2, 1, 3])).oldest_first.tolist() == [[1], [2], [3]]
