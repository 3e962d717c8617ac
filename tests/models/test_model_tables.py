"""The forms that a model's table of costs may take, and how its headings are matched."""

import numpy as np
import pandas as pd
import pytest

import pyfw_wdro as fw
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.linear_model import named_table
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.models.linear.statement import Statement
from pyfw_wdro.scenarios.tabular.layout import Layout

FIRST, SECOND = [1.5, 2.0, 4.0, 3.0, 7.0, 2.5], [9.0, 8.5, 7.0, 9.5, 6.0, 8.0]
DAYS = [f"2024-03-0{day}" for day in range(1, 7)]


def model_of(*names, cost=100.0):
    size = len(names)
    box = Formulation(np.zeros(size), np.ones(size), np.zeros(size, bool))
    statement = Statement("box", box, np.full(size, cost), 0.0, "min", names, ())
    return fw.models.LinearModel(statement, lambda given, known: named_table(Layout(), given, known))


def costs_of(problem, scenarios=None):
    """Each variable's cost in each scenario."""
    units = np.eye(problem.feasible.dimension)
    return {
        name: problem.losses(unit, scenarios).tolist()
        for name, unit in zip(problem.labels, units, strict=True)
    }


def in_form(form, columns, folder):
    frame = pd.DataFrame(columns)
    if form in ("mapping", "frame"):
        return columns if form == "mapping" else frame
    suffix = form.removeprefix("table of ")
    path = folder / f"costs.{suffix}"
    {"csv": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[suffix](path, index=False)
    return path if form == suffix else fw.read_table(path)


FORMS = ["mapping", "frame", "csv", "xlsx", "parquet", "table of csv", "table of xlsx", "table of parquet"]
every_form = pytest.mark.parametrize("form", FORMS)


@every_form
@pytest.mark.parametrize("name", ["x", "time", "day", "year", "id", "period", "date", "7"])
def test_a_variable_never_vanishes_as_an_index_column(tmp_path, form, name):
    model = model_of("a", name, "certain")
    columns = {"week": range(1, 7), name: FIRST, "a": SECOND}
    expected = {"a": SECOND, name: FIRST, "certain": [100] * 6}
    table = in_form(form, columns, tmp_path)
    problem = model.problem(table)
    assert (costs_of(problem), problem.columns) == (expected, (name, "a"))
    later = model.read(table) if form in ("csv", "xlsx", "parquet") else table
    assert costs_of(model.problem({"a": [0], name: [0]}), later) == expected


@every_form
@pytest.mark.parametrize("names", [("3", "1"), ("0", "1"), ("1", "2")])
def test_a_header_of_numbers_is_not_a_scenario(tmp_path, form, names):
    columns = dict(zip(names, ([1, 2, 4], [9, 8, 7]), strict=True))
    model, table = model_of("2", "1", "0", "3"), in_form(form, columns, tmp_path)
    assert {name: costs_of(model.problem(table))[name] for name in names} == columns
    later = model.read(table) if form in ("csv", "xlsx", "parquet") else table
    tested = costs_of(model.problem(dict.fromkeys(reversed(names), 1)), later)
    assert {name: tested[name] for name in names} == columns


def test_the_default_columns_of_a_frame_are_names_only_where_the_model_has_them():
    frame = pd.DataFrame(np.column_stack([FIRST, SECOND]))
    assert costs_of(model_of("1", "0").problem(frame)) == {"0": FIRST, "1": SECOND}
    assert costs_of(model_of("1", "0").problem({"1": 1, "0": 1}), frame) == {"0": FIRST, "1": SECOND}
    assert costs_of(model_of("b", "a").problem(frame)) == {"b": FIRST, "a": SECOND}


@every_form
def test_dates_order_the_folds_also_beside_a_counter_and_a_variable_of_their_name(tmp_path, form):
    columns = {
        "id": FIRST,
        "scenario": range(6),
        "buyer": list("ABCDEF"),
        "Day": DAYS[::-1],
        "day": SECOND,
        "a": FIRST,
    }
    problem = model_of("day", "id", "a").problem(in_form(form, columns, tmp_path))
    assert costs_of(problem) == {"day": SECOND, "id": FIRST, "a": FIRST}
    assert problem.time_order.tolist() == [5, 4, 3, 2, 1, 0]


@every_form
def test_text_under_a_variables_name_is_an_error_and_not_a_label(tmp_path, form):
    columns = {"a": FIRST, "time": [f"{cost} EUR" for cost in SECOND]}
    with pytest.raises(InputError, match=r"column 'time' holds '9.0 EUR'"):
        model_of("a", "time").problem(in_form(form, columns, tmp_path))


@pytest.mark.parametrize("variable", ["x[1,2]", "x(1_2)", "x_1_2", "x_(1,_2)"])
def test_a_heading_matches_up_to_the_punctuation_that_libraries_change(variable):
    model = model_of("x[12]", variable, "x[-1,2]", "x[2,1]")
    for heading in ("x[1,2]", "x(1_2)", "x_1_2", "x_(1,_2)", " X [1, 2]", ("x", 1, 2)):
        problem = model.problem({heading: FIRST})
        assert problem.columns == (variable,)
        assert costs_of(problem, {"x[12]": SECOND, "x 1 2": FIRST})[variable] == FIRST


def test_the_closest_spelling_wins_and_a_tie_is_refused():
    model = model_of("x[1]", "X[1]", "y_1", "y[1]")
    problem = model.problem({"X_1": FIRST, "y[1]": SECOND})
    assert problem.columns == ("X[1]", "y[1]")
    with pytest.raises(InputError, match=r"has no column 'X\[1\]'"):
        problem.read({"x[1]": FIRST, "y[1]": SECOND})
    with pytest.raises(InputError, match=r"could hold the cost of 'y_1' or the cost of 'y\[1\]'"):
        model.problem({"y(1)": FIRST})
    with pytest.raises(InputError, match=r"'x\[1\]' and 'x_1' both hold the cost of 'x\[1\]'"):
        model.problem({"x[1]": FIRST, "x_1": SECOND})


def test_an_unknown_column_is_refused_with_the_nearest_name_unless_it_counts_the_rows():
    model = model_of("steel", "copper", *(f"flow[{at}]" for at in range(3000)))
    with pytest.raises(InputError, match=r"column 'coper' names no variable.*Did you mean 'copper'"):
        model.problem({"coper": range(6), "steel": FIRST})
    with pytest.raises(InputError, match="column 'Woche' names no variable"):
        model.problem({"Woche": FIRST, "steel": FIRST})
    assert model.problem({"Woche": range(1, 7), "steel": FIRST}).columns == ("steel",)


def test_numbers_without_names_need_a_column_for_every_variable(tmp_path):
    numbers = np.column_stack([FIRST, SECOND])
    np.savetxt(tmp_path / "bare.csv", numbers, delimiter=",")
    for bare in (numbers, numbers.tolist(), tmp_path / "bare.csv"):
        assert costs_of(model_of("a", "b").problem(bare)) == {"a": FIRST, "b": SECOND}
        with pytest.raises(InputError, match=r"no column names.*3 variables"):
            model_of("a", "b", "c").problem(bare)


def test_a_series_or_an_arrow_table_keeps_its_names():
    import pyarrow

    model = model_of("a", "b")
    assert costs_of(model.problem(pd.Series({"b": 1.0, "a": 2.0}))) == {"a": [2], "b": [1]}
    assert costs_of(model.problem(pd.Series(FIRST, name="b")))["b"] == FIRST
    assert costs_of(model.problem(pyarrow.table({"b": FIRST, "a": SECOND}))) == {"a": SECOND, "b": FIRST}


def test_columns_of_different_lengths_are_refused():
    with pytest.raises(InputError, match="'b' has 2 and 'a' has 6"):
        model_of("a", "b").problem({"a": FIRST, "b": [1, 2]})


def test_weights_are_matched_to_a_frame_by_its_index():
    frame = pd.DataFrame({"a": FIRST}, index=DAYS)
    weights = pd.Series([1, 0, 0, 0, 0, 0], index=DAYS[::-1])
    assert model_of("a").problem(frame, weights=weights).mean_losses([1]) == FIRST[-1]


def test_prices_of_what_the_objective_subtracts_are_refused():
    model = model_of("a", "b", cost=-100.0)
    with pytest.raises(InputError, match="has -100 for 'b', but all its scenarios have the other sign"):
        model.problem({"b": FIRST})
    assert fw.solve(model.problem({"b": FIRST}, check_signs=False)).chosen == {"a": 1}


def test_a_history_far_from_the_model_is_remarked_on():
    model, paid = model_of("a", "b"), -np.array(FIRST)
    [note] = fw.solve(model.problem({"b": paid})).notes
    assert "coefficient of 'b', 100, is far from its scenarios (-7 to -1.5)" in note
    assert not fw.solve(model.problem({"b": 105 + paid})).notes


@pytest.mark.parametrize("form", ["frame", "csv"])
def test_a_table_with_the_variables_in_its_rows_is_told_to_turn(tmp_path, form):
    with pytest.raises(InputError, match=r"has the variable 'a' in a row.*transpose or pivot"):
        model_of("a", "b").problem(in_form(form, {"product": ["a", "b"], "price": [1.5, 2]}, tmp_path))


@pytest.mark.parametrize(
    "text",
    [",a\n0,1.5\n1,2\n", "a\n1.5\n2\n", "x[1,2],a\n9,1.5\n8,2\n", "Prices;\n\nWeek;A \n1;1,50 €\n2;2,00 €\n"],
    ids=["pandas index", "one column", "unquoted commas", "spreadsheet"],
)
def test_a_file_as_people_write_it_gives_the_same_costs(tmp_path, text):
    (tmp_path / "costs.csv").write_text(text, encoding="utf-8")
    assert costs_of(model_of("x[1,2]", "a").problem(tmp_path / "costs.csv"))["a"] == [1.5, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [("a\n1,5\n2,5\n", "2 cells where 1 are expected"), ("a,,b\n1,7,2\n3,8,4\n", "without a heading")],
)
def test_numbers_that_have_no_heading_are_refused(tmp_path, text, message):
    (tmp_path / "costs.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        model_of("a", "b").problem(tmp_path / "costs.csv")


def test_records_keep_their_names():
    frame = pd.DataFrame({"b": FIRST, "a": SECOND})
    for records in (frame.to_dict("records"), frame.to_records(index=False)):
        assert costs_of(model_of("a", "b").problem(records)) == {"a": SECOND, "b": FIRST}


def test_a_file_of_indices_is_read_under_a_prefix(tmp_path):
    model, path = model_of("buy_oil", "buy_gas"), in_form("csv", {"gas": FIRST}, tmp_path)
    assert costs_of(model.problem({"buy": fw.read_table(path)}))["buy_gas"] == FIRST
    with pytest.raises(InputError, match=r"'buy' is the text .* pass read_table"):
        model.problem({"buy": path})


def test_an_ambiguity_set_that_cannot_move_the_stated_costs_is_refused():
    model = model_of("a", cost=-100.0)
    for ambiguity in (fw.Wasserstein("auto"), fw.KullbackLeibler(0.1)):
        with pytest.raises(InputError, match="Without scenarios of the costs"):
            model.problem(ambiguity=ambiguity)
    with pytest.raises(InputError, match="The costs come first"):
        model.problem(fw.Wasserstein(1.0))
    assert fw.solve(model.problem(None, fw.Wasserstein(2.0, metric=[25.0]))).objective == pytest.approx(-90)
