import csv
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt

import pyfw_wdro as fw
from pyfw_wdro.io.network import read_network
from pyfw_wdro.scenarios.tabular.layout import Layout

ROWS = [["Date", "x", "y"], [datetime(2026, 1, 2), 1.234, 5], [datetime(2026, 1, 1), 1e-20, -3000]]
LABELS = ["=1+1", "<b>x</b>", "@a;=2", "-3"]


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        book = openpyxl.Workbook()
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.XLSX")
        return tmp_path / "book.XLSX"

    return workbook


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [["Costs"], [], *ROWS[:2], [], ROWS[2], [], ["Source: the depot"]],
        [[], *([None, None, *row] for row in ROWS)],
        [ROWS[0], [*ROWS[1][:2], "5,0"], ROWS[2]],
    ],
)
def test_a_sheet_as_people_lay_it_out_reads_like_the_clean_one(workbook, rows):
    table = fw.read_table(workbook(notes=[["Read me"]], costs=rows))
    assert (table.names, table.values.tolist()) == (["x", "y"], [[1.234, 5], [1e-20, -3000]])
    assert table.order.tolist() == [1, 0]


def test_the_older_format_of_workbook_is_read(tmp_path):
    book = xlwt.Workbook()
    sheet, as_date = book.add_sheet("costs"), xlwt.easyxf(num_format_str="DD/MM/YYYY")
    for row, cells in enumerate(ROWS):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, *[as_date] * isinstance(cell, datetime))
    book.save(str(tmp_path / "book.xls"))
    table = fw.read_table(tmp_path / "book.xls")
    assert (table.names, table.oldest_first.tolist()) == (["x", "y"], [[1e-20, -3000], [1.234, 5]])


def test_a_column_of_durations_never_vanishes(workbook):
    rows = [["Date", "x", "y"], [datetime(2026, 1, 1), timedelta(minutes=5), timedelta(hours=25)]]
    assert fw.read_table(workbook(times=rows)).values.tolist() == [[300, 90_000]]
    rows[1][2] = 7
    with pytest.raises(fw.errors.InputError, match="'x' holds durations"):
        fw.read_table(workbook(times=rows))


def test_one_workbook_may_hold_the_edges_and_their_costs(workbook):
    path = workbook(costs=ROWS, edges=[["from", "to", "name"], [1, 2, "y"], [2, 3, "x"]])
    with pytest.raises(fw.errors.InputError, match=r"2 sheets.*\n  1: 'costs'"):
        read_network(path, path, Layout())
    network, table = read_network(path, path, Layout(table=1))
    assert (network.edges, table.values[0].tolist()) == ([(1, 2), (2, 3)], [5, 1.234])


@pytest.mark.parametrize("cell", [None, "#DIV/0!", "=A1+1", True, datetime(2026, 5, 1)])
def test_a_cell_without_a_number_is_named(workbook, cell):
    with pytest.raises(fw.errors.InputError, match="line 3, column 'x'"):
        fw.read_table(workbook(costs=[*ROWS[:2], [ROWS[2][0], cell, 1]]))


def test_a_sheet_past_the_limit_and_a_damaged_file_are_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(fw.errors.InputError, match="XFD1000000"):
        fw.read_table(tmp_path / "far.xlsx")
    for name in ("text.xlsx", "text.parquet"):
        (tmp_path / name).write_text("1,2\n3,4\n")
        with pytest.raises(fw.errors.InputError, match=f"Cannot read .*{name}"):
            fw.read_table(tmp_path / name)


@pytest.mark.parametrize("indexed", [False, True])
def test_parquet_keeps_names_and_dates_and_names_a_gap(tmp_path, indexed):
    frame = pd.DataFrame(ROWS[1:], columns=ROWS[0]).assign(id=[7, 8])
    frame = frame.set_index("Date") if indexed else frame
    frame.to_parquet(tmp_path / "a.parquet")
    table = fw.read_table(tmp_path / "a.parquet")
    assert (table.names, table.oldest_first.tolist()) == (["x", "y"], [[1e-20, -3000], [1.234, 5]])
    frame.assign(y=[1, None]).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(fw.errors.InputError, match=r"a\.parquet: Row 2026-01-01.*column 'y' is missing"):
        fw.read_table(tmp_path / "a.parquet")


def test_a_numpy_file_is_mapped_and_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((6, 2)))
    problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), fw.read_table(tmp_path / "a.npy"))
    assert isinstance(problem.data.source.base, np.memmap)


@pytest.mark.parametrize(
    "days",
    [
        ("2026-01-13", "2026-01-12", "2026-02-01"),
        ("13.01.2026", "12.01.2026", "14.02.2026"),
        ("13 Jan 2026", "12 Jan 2026", "1 Feb 2026"),
    ],
)
def test_any_spelling_of_the_dates_gives_the_rows_their_order(tmp_path, days):
    (tmp_path / "a.csv").write_text(
        "day,x,y\n" + "".join(f"{day},{row},1.5\n" for row, day in enumerate(days))
    )
    assert fw.read_table(tmp_path / "a.csv").oldest_first[:, 0].tolist() == [1, 0, 2]


def test_labels_stay_text_in_every_exported_table(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).standard_normal((30, 4)), columns=LABELS)
    problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(4), frame, fw.Wasserstein(9))
    result = fw.solve(problem, engine="embedded")
    for suffix in ("csv", "xlsx", "parquet"):
        fw.export(tmp_path / f"decision.{suffix}", result)
        fw.export(tmp_path / f"worst.{suffix}", fw.worst_case(problem, result))
    names, weights = (
        column[1:] for column in openpyxl.load_workbook(tmp_path / "decision.xlsx").active.columns
    )
    assert [(cell.value, cell.data_type) for cell in names] == [(label, "s") for label in LABELS]
    assert [cell.value for cell in weights] == pytest.approx(result.decision)
    assert {cell.data_type for cell in openpyxl.load_workbook(tmp_path / "worst.xlsx").active[1]} == {"s"}
    with (tmp_path / "worst.csv").open(encoding="utf-8-sig") as file:
        assert next(csv.reader(file))[3:] == ["'=1+1", "<b>x</b>", "'@a;=2", "'-3"]
    assert pd.read_parquet(tmp_path / "decision.parquet")["name"].tolist() == LABELS
