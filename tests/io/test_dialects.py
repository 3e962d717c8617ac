"""Random tables in random dialects, and the same files once damaged."""

import random

import numpy as np
import pytest
from dialects import written
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pyfw_wdro as fw
from pyfw_wdro.errors import InputError

seeded = settings(
    max_examples=300,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
SEEDS = st.integers(0, 2**32)


@seeded
@given(seed=SEEDS)
def test_a_table_in_any_dialect_reads_back_or_names_what_is_ambiguous(tmp_path, seed):
    table, path = written(random.Random(seed)), tmp_path / "table.csv"
    path.write_bytes(table.content)
    if table.may_read_two_ways:
        try:
            fw.read_table(path)
        except InputError as error:
            assert "--date-format" in str(error)  # noqa: PT017
            return
    found = fw.read_table(path)
    assert found.names == table.names
    np.testing.assert_allclose(found.values, table.values, rtol=1e-12)
    np.testing.assert_allclose(found.oldest_first, table.oldest_first, rtol=1e-12)


@seeded
@given(seed=SEEDS, gaps=st.sampled_from([None, "drop-rows", "drop-columns", "fill"]))
def test_a_damaged_table_gives_finite_numbers_or_our_own_error(tmp_path, seed, gaps):
    draw = random.Random(seed)
    content = bytearray(written(draw).content)
    for _ in range(draw.randint(1, 4)):
        start = draw.randrange(len(content) + 1)
        content[start : start + draw.choice([0, 1, 9, 999])] = draw.choice(
            [b"", b'"', b"\n", b",", b";", b"x", b"1e999"]
        )
    (tmp_path / "table.csv").write_bytes(content)
    try:
        table = fw.read_table(tmp_path / "table.csv", gaps=gaps)
    except InputError:
        return
    assert table.values.size
    assert np.isfinite(table.values).all()


@pytest.mark.parametrize(
    "text",
    [
        "Station,12\nName,Depot\nYear,2024\n\ndate,a,b\n2024-01-01,1.5,2\n2024-01-02,3,4\nRows:,2\n",
        "2024\na,b\n1.5,2\n3,4\n",
        "date,a,b,Total\n2024-01-01,1.5,2,3.5\n2024-01-02,3,4,7\n\nTotal,4.5,6,10.5\nMean,2.25,3,5.25\n",
        "| date | a | b |\n|---|--:|--:|\n| 2024-01-01 | 1.5 | 2 |\n| 2024-01-02 | 3 | 4 |\n",
        "# a,b\n1.5,2\n3,4\n",
        "sep=;\na;b\n1,5;2\n3;4\n",
        '"a" "b"\n"1" 1.5 2\n"2" 3 4\n',
        'date, a, b\n"1 May, 2024", "1.5", 2\n"2 May, 2024", 3, 4\n',
        "date,a,b\n2024-01-01,1.5,2\nSecond half\n2024-01-02,3,4,checked\n",
        'date,a,b,note\n2024-01-01,1.5,2,"two\nlines"\n2024-01-02,3,4,see 5\n',
        "Day 1\nDay 2,a,b\nmon,1.5,2\n\nPage 2\nDay 2,a,b\ntue,3,4\n",
        "ticker,2024-01-01,2024-01-02\na,1.5,3\nb,2,4\n",
        "date,a,b\n2024-01-01,0:00:01.5,0:00:02\n2024-01-02,0:00:03,0:00:04\n",
    ],
)
def test_a_file_as_people_lay_it_out_reads_like_the_clean_one(tmp_path, text):
    (tmp_path / "table.csv").write_text(text)
    table = fw.read_table(tmp_path / "table.csv")
    assert (table.names, table.values.tolist()) == (["a", "b"], [[1.5, 2], [3, 4]])


@pytest.mark.parametrize(
    ("text", "message", "option", "values"),
    [
        ("a\n1,5\n2,5\n", "one number or two", {"separator": ";"}, [[1.5], [2.5]]),
        ("7001,6002\n.1,.2\n.3,.4\n", "could name the columns", {"header": True}, [[0.1, 0.2], [0.3, 0.4]]),
        ("a\tb\n1.234\t987\n", "decimal or group thousands", {"decimal": ","}, [[1234, 987]]),
        ("a,b\n1,2\nb,a\n6,5\n", "holds 2 tables", {"table": 2}, [[6, 5]]),
        ("a,b\n12 min,5\n13 min,6\n", "line 2, column 'a' holds '12 min'", {"ignore": "a"}, [[5], [6]]),
        ("a,b\n5,EUR 12\n6,EUR 13\n", "column 'b' holds 'EUR 12'", {"ignore": 2}, [[5], [6]]),
        ("a,b\n0:10:30,5\n1:00:00,6\n", "'a' holds durations", {"ignore": "A"}, [[5], [6]]),
        (
            "a,time\n1,70\n2,58\n3,64\n",
            "'time' .* could count",
            {"keep": "time"},
            [[1, 70], [2, 58], [3, 64]],
        ),
        (
            "date,a\nTBD,1.5\n2024-01-02,3\n2024-01-03,4\n",
            "line 2.*'TBD'",
            {"ignore": "date"},
            [[1.5], [3], [4]],
        ),
    ],
)
def test_the_option_that_a_message_names_settles_it(tmp_path, text, message, option, values):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=rf"(?s){message}.*--{next(iter(option))}"):
        fw.read_table(tmp_path / "table.csv")
    assert fw.read_table(tmp_path / "table.csv", **option).values.tolist() == values


def test_an_open_quotation_mark_swallows_no_rows(tmp_path):
    (tmp_path / "table.csv").write_text('date,a,note\n2024-01-01,1.5,"open\n2024-01-02,3,x\n2024-01-03,3,y\n')
    with pytest.raises(InputError, match="line 2 opens a quotation mark"):
        fw.read_table(tmp_path / "table.csv")


def test_a_fault_far_down_a_large_file_is_named_by_its_line(tmp_path):
    lines = ["a,b,c", *["0.125,0.25,0.5"] * 1_200_000]
    for fault, message in ("0.1,x2,3", "line 1199991, column 'b'"), ("1,2,3,4", "line 1199991 has 4 cells"):
        lines[1_199_990] = fault
        (tmp_path / "table.csv").write_text("\n".join(lines))
        with pytest.raises(InputError, match=message):
            fw.read_table(tmp_path / "table.csv")


def test_the_reading_names_all_that_was_left_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "Costs\nid,date,buyer,a,b\n1,2024-01-02,Kim,1,2\n2,2024-01-01,Lee,3,4\nTotal,,,4,6\n"
    (tmp_path / "table.csv").write_text(rows)
    assert fw.read_table("table.csv").reading == (
        "table.csv: 2 rows from 2024-01-01 to 2024-01-02, not oldest first; 2 columns ('a', 'b'); "
        "left out 'id' (a counter), 'buyer' (text); left out 1 line of titles or notes (1); "
        "left out the summary row 'Total'."
    )
