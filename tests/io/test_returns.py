import numpy as np
import pytest
from support import published

import pyfw_wdro as fw
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.returns import read_returns
from pyfw_wdro.scenarios.tabular.layout import Layout

PRICES = ["100.0,50", "110.0,40", "99.0,50", "99.0,55", "198.0,11"]
RETURNS = np.array([[0.1, -0.2], [-0.1, 0.25], [0, 0.1], [1, -0.8]])


@pytest.fixture
def read(tmp_path):
    def read(text, prices=None, table=None):
        (tmp_path / "file.csv").write_text(text)
        return read_returns(tmp_path / "file.csv", Layout(table=table), prices)

    return read


def dated(heading, dates, order=(0, 1, 2, 3, 4)):
    return "\n".join([f"{heading},A,B", *(f"{dates.split('|')[row]},{PRICES[row]}" for row in order)])


@pytest.mark.parametrize("order", [range(5), range(4, -1, -1)])
@pytest.mark.parametrize(
    ("heading", "dates"),
    [
        ("Date", "2023-12-30|2024-01-02|2024-01-13|2024-02-01|2024-02-02"),
        ("Date", "30/12/2023|02/01/2024|13/01/2024|01/02/2024|02/02/2024"),
        ("Date", "12/30/23|1/2/24|1/13/24|2/1/24|2/2/24"),
        ("", "Nov 2023|Dec 2023|Jan 2024|Feb 2024|Mar 2024"),
        ("Datum", "Mär 24|Apr 24|Mai 24|Okt 24|Dez 24"),
        ("Datum", "202311|202312|202401|202402|202403"),
        ("when", "2023-Q3|2023-Q4|2024-Q1|2024-Q2|2024-Q3"),
        ("week", "week 8|week 9|week 10|week 11|week 12"),
        ("t", "1|2|3|4|5"),
    ],
)
def test_prices_become_returns_in_time_order(read, heading, dates, order):
    table = read(dated(heading, dates, order), prices=True)
    assert table.names == ["A", "B"]
    assert table.values == pytest.approx(RETURNS)


def test_shuffled_dates_are_sorted_unless_they_read_two_ways(read):
    order = [2, 0, 4, 1, 3]
    plain = dated("Date", "2024-01-02|2024-01-03|2024-02-01|2024-02-02|2024-03-01", order)
    assert read(plain, prices=True).values == pytest.approx(RETURNS)
    with pytest.raises(InputError, match="day or the month"):
        read(dated("Date", "01/02/2024|01/03/2024|02/01/2024|02/02/2024|03/01/2024", order), prices=True)


@pytest.mark.parametrize(
    ("text", "prices", "message"),
    [
        ("\n".join(PRICES), None, "--prices"),
        ("A,B\n0.1,0.2\n-0.1,0.3", True, "row 2, column 'A': -0.1 is not a price"),
        ("date,A,B\n202401,0.1,-99.99\n202402,-0.1,0.3", None, "row 202401, column 'B'.*missing"),
        ("A,a\n0.1,0.2\n-0.1,0.3", None, "more than one column"),
        ("A,B\n1.5,2.5", True, "takes two"),
        (dated("Date", "2024-01-02|2024-01-03|2024-01-03|2024-02-02|2024-03-01"), True, "'2024-01-03'"),
        (dated("Date", "maalis 24|huhti 24|touko 24|kesä 24|heinä 24"), True, "not a date"),
        (dated("Tag", "45292|45293|45294|45295|45296"), True, "count periods or hold prices"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, text, prices, message):
    with pytest.raises(InputError, match=message):
        read(text, prices)


def test_stacked_tables_are_never_joined_but_pages_are(read):
    stacked = "Monthly\nA,B\n0.1,-0.2\n0.2,0.1\n\n{}\nA,B\n-0.3,0.4\n"
    with pytest.raises(InputError, match=r"2 tables(.|\n)*2: 'Annual'"):
        read(stacked.format("Annual"))
    assert read(stacked.format("Annual"), table=2).values.tolist() == [[-0.3, 0.4]]
    assert [len(read(stacked.format(title)).values) for title in ("Monthly", "Page 2", "")] == [3, 3, 3]


@pytest.mark.parametrize("between", ["-,%,%", ",USD,USD", "(day),[EUR],[USD]", "Date,,"])
def test_a_row_under_the_header_does_not_replace_it(read, between):
    table = read(f"Ticker,A,B\n{between}\n2024-01-02,0.1,-0.2\n2024-01-03,0.3,0.1")
    assert (table.names, table.values.shape) == (["A", "B"], (2, 2))


def test_a_test_file_is_matched_by_name(read):
    problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), read("A,B\n0.1,-0.2"))
    assert problem.read(read("b ,C,a\n-1.5,2.5,3.5")).source.tolist() == [[3.5, -1.5]]
    with pytest.raises(InputError, match="no column 'B'"):
        problem.read(read("A,C\n-1.5,2.5"))


def test_the_first_table_of_frenchs_file_is_read_whole():
    table = read_returns(published("portfolio") / "10_Industry_Portfolios.CSV", Layout(table=1), None)
    assert table.values.shape == (12 * (2023 - 1926) - 4, 10)
    assert (table.names[7], table.labels[-1]) == ("Hlth", "202302")
