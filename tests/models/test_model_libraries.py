"""One model from a file and from each library, with scenarios keyed by the library's own objects."""

import pickle
import re

import cvxpy as cp
import numpy as np
import pandas as pd
import pulp
import pyomo.environ as pyo
import pytest
from matplotlib.figure import Figure
from plans import CONSTANT, COSTS, NAMES, ROWS, UNCERTAIN, UPPER, named, past_costs, plan

import pyfw_wdro as fw

GAINS = -past_costs(20)
DEMAND = np.random.default_rng(0).normal(7, 1, 20)
BALL, RISK = fw.Wasserstein(1.0), {"cvar": 0.8, "cvar_weight": 0.5}


def rows_of(z):
    for name, (row, lower, upper) in ROWS.items():
        activity = sum(number * each for number, each in zip(row, z, strict=True) if number)
        yield name, activity <= upper if upper < np.inf else activity >= lower


def profit_of(z):
    return -CONSTANT - sum(cost * each for cost, each in zip(COSTS.tolist(), z, strict=True))


# Each gives the model, its variables in the order of `NAMES`, and a function that reads the value of one.
def in_pulp():
    model = pulp.LpProblem("plan", pulp.LpMaximize)
    make = pulp.LpVariable.dicts("make", [(1, 1), (1, 2), (2, 1)], 0, 9)
    z = [*make.values(), pulp.LpVariable("time", 0, 6), pulp.LpVariable("open", cat="Binary")]
    model += profit_of(z)
    for name, row in rows_of(z):
        model += row, name
    return model, z, pulp.value


def in_pyomo():
    model = pyo.ConcreteModel()
    model.make = pyo.Var([(1, 1), (1, 2), (2, 1)], bounds=(0, 9))
    model.time, model.open = pyo.Var(bounds=(0, 6)), pyo.Var(within=pyo.Binary)
    z = [*model.make.values(), model.time, model.open]
    model.profit = pyo.Objective(expr=profit_of(z), sense=pyo.maximize)
    for name, row in rows_of(z):
        model.add_component(name, pyo.Constraint(expr=row))
    return model, z, pyo.value


def in_cvxpy():
    make = cp.Variable((3, 3), name="make", bounds=[0, 9])
    z = [make[1, 1], make[1, 2], make[2, 1], cp.Variable(name="time"), cp.Variable(name="open", boolean=True)]
    rows = [row for _, row in rows_of(z)]
    return (
        cp.Problem(cp.Maximize(profit_of(z)), [*rows, z[3] >= 0, z[3] <= UPPER[3]]),
        z,
        lambda each: each.value,
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("build", [in_pulp, in_pyomo, in_cvxpy])
def test_each_library_gives_the_robust_value_of_the_file_and_gets_the_answer_back(tmp_path, build):
    def problem_of(model, costs, row):
        chance = model.chance({row: DEMAND}, alpha=0.2)
        return model.problem(costs, BALL, constraints=chance, **RISK)

    expected = fw.solve(problem_of(plan(tmp_path, "max"), named(GAINS), "demand"), prove=True)
    source, z, value = build()
    model = fw.read_model(source)
    pd.DataFrame(named(GAINS)).to_csv(tmp_path / "gains.csv", index=False)
    by_object = pyo.ComponentMap() if build is in_pyomo else {}
    by_object.update((z[variable], column) for variable, column in zip(UNCERTAIN, GAINS.T, strict=True))
    for costs in (tmp_path / "gains.csv", by_object):
        stored = pickle.dumps(problem_of(model, costs, model.rows[1]))
        assert not any(library in stored for library in (b"pulp", b"pyomo", b"cvxpy"))
        result = fw.solve(pickle.loads(stored), prove=True)
        assert (result.status, result.objective) == ("optimal", pytest.approx(expected.objective, rel=2e-6))
    model.write_back(result)
    assert [value(each) for each in z] == pytest.approx(
        [expected.chosen.get(name, 0) for name in NAMES], abs=0.02
    )


def test_an_indexed_variable_takes_an_array_in_its_own_order_or_a_frame_by_index():
    source, _, _ = in_pyomo()
    model, table = fw.read_model(source), GAINS[:, [1, 2, 0]]
    assert model.problem({source.make: table}).columns == ("make[1,1]", "make[1,2]", "make[2,1]")
    assert model.problem({source.make: pd.DataFrame({(2, 1): GAINS[:, 0]})}).columns == ("make[2,1]",)
    with pytest.raises(fw.errors.InputError, match=r"'make' has shape \(20, 2\)"):
        model.problem({source.make: table[:, :2]})


def test_a_cvxpy_matrix_takes_an_array_in_its_own_shape():
    x = cp.Variable((2, 3), name="x", bounds=[0, 1])
    model, costs = fw.read_model(cp.Problem(cp.Minimize(cp.sum(x)))), np.array([[[1, -2, 3], [4, 5, -6]]])
    model.write_back(fw.solve(model.problem({x: costs})))
    assert x.value.tolist() == [[0, 1, 0], [0, 0, 1]]
    with pytest.raises(fw.errors.InputError, match=r"has shape \(1, 3, 2\)"):
        model.problem({x: costs.swapaxes(1, 2)})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_rows_are_chosen_by_the_users_own_constraints():
    in_objects, problem = in_pyomo()[0], in_pulp()[0]
    in_objects.caps = pyo.Constraint([1, 2], rule=lambda model, at: model.make[1, at] <= 8)
    table = {"demand": DEMAND, "hours": DEMAND + 7}
    assert fw.read_model(problem).chance(table, problem.constraints["hours"]).names == ("hours",)
    model, table = fw.read_model(in_objects), table | {"caps[1]": DEMAND, "caps[2]": DEMAND}
    assert model.chance(table, in_objects.caps[2]).names == ("caps[2]",)
    assert model.chance(table, [in_objects.demand, in_objects.caps]).names == ("demand", "caps[1]", "caps[2]")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_frame_may_have_the_users_own_variables_as_its_headings():
    source, z, _ = in_pulp()
    problem = fw.read_model(source).problem(pd.DataFrame({z[1]: [4.0], z[0]: [7.0]}))
    first = np.array([name == z[0].name for name in problem.labels], float)
    assert problem.losses(first) == 7 - CONSTANT
    assert problem.losses(first, pd.DataFrame({z[0]: [6.0], z[1]: [3.0]})) == 6 - CONSTANT


LOADS = np.array([[2.0, 5.0], [1.0, 4.0]])  # of two items in two scenarios


def most_packed(model, table):
    """The decision that meets every scenario of the row, whose stated numbers are all 1."""
    chance = model.chance(table, alpha=0, ambiguity=None)
    return fw.solve(model.problem(constraints=chance)).decision.tolist()


@pytest.mark.parametrize("indices", [[1, 0], [1, 2], ["a", "b"]])
def test_the_coefficients_of_an_indexed_variable_follow_its_own_order(indices):
    source = pyo.ConcreteModel()
    source.x = pyo.Var(indices, bounds=(0, None))
    source.packed = pyo.Objective(expr=sum(source.x.values()), sense=pyo.maximize)
    source.cap = pyo.Constraint(expr=sum(source.x.values()) <= 1)
    for table in ({"cap": {source.x: LOADS}}, {(source.cap, source.x): LOADS}):
        assert most_packed(fw.read_model(source), table) == pytest.approx([0.5, 0], abs=1e-6)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_constraint_of_pulp_may_be_the_key_of_its_numbers():
    source, x = pulp.LpProblem("pack", pulp.LpMaximize), pulp.LpVariable("x", 0)
    source += x
    source += x <= 1, "cap"
    assert most_packed(fw.read_model(source), {source.constraints["cap"]: [3, 2]}) == pytest.approx([2])


@pytest.mark.skipif(not hasattr(cp.Constraint, "set_label"), reason="This cvxpy has no labels.")
def test_a_labelled_constraint_of_cvxpy_may_be_the_key_of_its_numbers():
    x = cp.Variable(2, name="x", nonneg=True)
    cap = (cp.sum(x) <= 1).set_label("cap")
    model = fw.read_model(cp.Problem(cp.Maximize(cp.sum(x)), [cap]))
    for table in ({cap: {x: LOADS}}, {"cap:x": LOADS}):
        assert most_packed(model, table) == pytest.approx([0.5, 0], abs=1e-6)


def test_the_report_leaves_out_the_variables_that_cvxpy_adds(tmp_path):
    w = cp.Variable(3, name="w")
    model = fw.read_model(cp.Problem(cp.Maximize(w @ [1, 2, 4]), [cp.sum(w) == 1, cp.norm1(w) <= 2]))
    problem = model.problem()
    result = fw.solve(problem)
    fw.write_report(tmp_path / "page.html", problem, result)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert re.findall(r"<td>(\S*\])</td><td>(\S*?)</td>", page) == [("w[0]", "-0.5"), ("w[2]", "1.5")]
    assert "left out: 1 of 3." in page
    bars = fw.plots.decision(problem, result, Figure().add_subplot()).get_yticklabels()
    assert [bar.get_text() for bar in bars] == ["w[2]", "w[0]"]
