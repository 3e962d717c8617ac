import math
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from staged import CORE, FARMER, YIELDS, shop_optimum, with_integers

import pyfw_wdro as fw
from pyfw_wdro.errors import InputError, UnsupportedError

_generator = np.random.default_rng(0)
PAST = pd.DataFrame(
    {
        "NEED": _generator.uniform(8, 18, 12),
        "U": _generator.uniform(3, 9, 12),
        "NEED:B": _generator.uniform(1, 3, 12),
    }
)
CROPS = {"wheat": (150, 2.5, 200, 170), "corn": (230, 3, 240, 150), "beets": (260, 20, 0, 36)}
PLANTING, USUAL, FEED, PRICE = ({crop: CROPS[crop][at] for crop in CROPS} for at in range(4))
YEARS = np.array([1.2, 1.0, 0.8])


@pytest.fixture
def read(tmp_path):
    def read(text, suffix="mps"):
        (tmp_path / f"model.{suffix}").write_text(text)
        return fw.read_model(tmp_path / f"model.{suffix}")

    return read


@pytest.fixture
def shop(read):
    return read(CORE)


def solved(program, **settings):
    problem = program.problem(**settings)
    return problem, fw.solve(problem, prove=True)


def check_farmer(program):
    problem, result = solved(program)
    assert (result.status, result.objective) == ("optimal", pytest.approx(108_390))
    assert result.upper_bound == pytest.approx(108_390)
    found = program.value_of_stochastic_solution(problem, result)
    assert (float(found), found.score, found.promised) == pytest.approx((1150, 107_240, 118_600))
    assert found.notes == ()
    program.write_back(result)


def test_the_farmer_in_pyomo_earns_the_textbook_profit_and_only_the_first_stage_is_written_back():
    pyo = pytest.importorskip("pyomo.environ")
    m = pyo.ConcreteModel()
    m.acres, m.sold, m.bought = (pyo.Var(list(CROPS), bounds=(0, None)) for _ in range(3))
    m.surplus = pyo.Var(bounds=(0, None), initialize=7)
    m.sold["beets"].setub(6000)
    m.land = pyo.Constraint(expr=sum(m.acres.values()) <= 500)
    other = {"wheat": m.bought["wheat"], "corn": m.bought["corn"], "beets": -m.surplus}
    m.feed = pyo.Constraint(
        list(CROPS), rule=lambda m, c: USUAL[c] * m.acres[c] + other[c] - m.sold[c] >= FEED[c]
    )
    gains = (PRICE[c] * (m.sold[c] - 1.4 * m.bought[c]) - PLANTING[c] * m.acres[c] for c in CROPS)
    m.profit = pyo.Objective(expr=sum(gains) + 10 * m.surplus, sense=pyo.maximize)
    model = fw.read_model(m)
    check_farmer(model.two_stage(m.acres, {f"feed[{c}]:acres[{c}]": USUAL[c] * YEARS for c in CROPS}))
    assert [each.value for each in (*m.acres.values(), m.surplus)] == pytest.approx([170, 80, 250, 7])
    names = ("acres[wheat]", "acres[corn]", "acres[beets]")
    for first_stage in ("acres", "acres[*]", [m.acres[c] for c in CROPS], m.acres[:]):
        assert model.two_stage(first_stage).first_stage == names


def test_the_farmer_in_cvxpy_earns_the_textbook_profit():
    cp = pytest.importorskip("cvxpy")
    acres, sold, bought = (cp.Variable(3, name=name, nonneg=True) for name in ("acres", "sold", "bought"))
    planting, usual, feed, price = np.array(list(CROPS.values())).T
    beets = cp.minimum(36 * sold[2], 26 * 6000 + 10 * sold[2])
    profit = price[:2] @ sold[:2] + beets - 1.4 * price @ bought - planting @ acres
    rows = [sold - bought - cp.multiply(usual, acres) <= -feed, cp.sum(acres) <= 500]
    model = fw.read_model(cp.Problem(cp.Maximize(profit), rows))
    yields = {f"constraints[0][{at}]:acres[{at}]": -usual[at] * YEARS for at in range(3)}
    check_farmer(model.two_stage(acres, yields))
    assert (acres.value, sold.value) == (pytest.approx([170, 80, 250]), None)


@pytest.mark.parametrize("sense", ["min", "max"])
@pytest.mark.parametrize("integer", [False, True])
def test_a_table_with_weights_gives_the_optimum_of_the_extensive_form(read, sense, integer):
    text = with_integers(CORE) if integer else CORE
    columns = {"NEED": [9, 14, 17], "A": [1, 2, 5], "BAND:lower": [1, 3.5, 5], "V:upper": [3, 1, 5]}
    if sense == "max":
        text = text.replace("ROWS", "OBJSENSE MAX\nROWS")
        columns |= {"S:upper": [9, 9, 12], "P:upper": [4, 5, 6]}
    program = read(text).two_stage(["A", "B"], columns, [1, 2, 5])
    problem, result = solved(program)
    expected = shop_optimum(columns, [1, 2, 5], integer=integer, sign=1 if sense == "min" else -1)
    assert (result.status, result.objective) == ("optimal", pytest.approx(expected))
    assert np.average(problem.losses(result.decision), weights=[1, 2, 5]) == pytest.approx(expected)


def test_the_table_may_come_later_and_in_any_form(shop, tmp_path):
    PAST.to_csv(tmp_path / "past.csv", sep=";", decimal=",")
    bare, own = shop.two_stage(["A", "B"]), shop.two_stage(["B", "A"], PAST)
    problems = [
        own.problem(),
        own.problem(PAST.to_numpy()),
        own.problem(PAST.iloc[:, ::-1]),
        bare.problem(PAST.rename(columns={"NEED": "need:rhs"})),
        bare.problem(tmp_path / "past.csv"),
        pickle.loads(pickle.dumps(own)).problem(),
    ]
    expected = shop_optimum(PAST, fixed=[3, 2])
    assert [each.losses([3, 2]).mean() for each in problems] == pytest.approx([expected] * len(problems))


def test_weights_may_be_a_column_and_a_sample_follows_them(shop):
    program = shop.two_stage(["A", "B"], {"probability": [0.9, 0.1], "NEED": [10, 20]}, "probability")
    assert (program.columns, program.problem().weights.tolist()) == (("NEED",), [0.9, 0.1])
    assert np.asarray(program.sample(5000)).mean() == pytest.approx(11, abs=0.2)
    assert program.problem(weights=[1, 3]).weights.tolist() == [1, 3]
    assert program.problem(program.sample(4)).weights is None


def test_a_row_of_first_stage_variables_stays_in_the_first_stage_unless_it_varies(shop):
    assert len(shop.two_stage(["A", "B"], PAST).problem().feasible.formulation().matrix.lower) == 1
    columns = {"BUDGET": [3, 5], "NEED": [14, 12]}
    problem, result = solved(shop.two_stage(["A", "B"], columns))
    assert len(problem.feasible.formulation().matrix.lower) == 0
    assert (result.decision.sum(), result.objective) == pytest.approx((3, shop_optimum(columns)))


def test_the_columns_keep_their_names_in_tests_folds_the_worst_case_and_the_report(shop, tmp_path):
    program = shop.two_stage(["A", "B"], PAST)
    problem = program.problem(ambiguity=fw.ChiSquared(0.3))
    result, turned = fw.solve(problem), PAST.iloc[:, ::-1]
    losses = problem.losses(result.decision)
    for test in (turned, program.read(turned.rename(columns={"NEED": "NEED:rhs"}))):
        assert problem.losses(result.decision, test) == pytest.approx(losses)
    assert problem.on(slice(6)).losses(result.decision, turned) == pytest.approx(losses)
    comparison = fw.compare(problem, result, test=turned, shifts=[1])
    assert comparison.losses["test"] == pytest.approx(comparison.losses["training"])
    fw.export(tmp_path / "worst.csv", fw.worst_case(problem, result))
    assert pd.read_csv(tmp_path / "worst.csv")[list(PAST)].to_numpy() == pytest.approx(PAST.to_numpy())
    fw.write_report(tmp_path / "page.html", problem, comparison, sections={"<A>": "1 < 2"})
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<td>NEED</td>" in page
    assert "<h2>&lt;A&gt;</h2><p>1 &lt; 2</p>" in page


def test_cvar_takes_the_low_end_of_a_profit_and_constraints_narrow_the_first_stage(read):
    program = read(FARMER["cor"]).two_stage("X?", YIELDS)
    few_beets = fw.constraints.Linear([0, 0, 1], upper=200)
    problem, result = solved(program, cvar=2 / 3, cvar_weight=0.5, constraints=few_beets)
    gains = problem.losses(result.decision)
    assert (result.status, result.decision[2]) == ("optimal", pytest.approx(200))
    assert result.objective == pytest.approx(gains.mean() + 0.5 * gains.min())
    found = program.value_of_stochastic_solution(problem, result)
    gains = problem.losses(found.decision)
    assert found.decision[2] == pytest.approx(200)
    assert found.value == pytest.approx(result.objective - gains.mean() - 0.5 * gains.min(), abs=1e-3)


def test_the_value_of_the_stochastic_solution_uses_the_weighted_mean_and_the_ambiguity_set(read):
    model = read("Minimize\n 2 now + 5 later\nSubject To\n need: now + later >= 6\nEnd\n", "lp")
    program = model.two_stage("now", {"need": [4, 8]}, [1, 3])
    found = program.value_of_stochastic_solution(*solved(program))
    assert (found.decision[0], found.score, found.value) == pytest.approx((7, 17.75, 1.75))
    found = program.value_of_stochastic_solution(*solved(program, ambiguity=fw.ChiSquared(1.0)))
    assert (found.score, found.value) == pytest.approx((19, 3))


@pytest.mark.parametrize(("sense", "sign"), [("Minimize", 1), ("Maximize", -1)])
def test_the_value_is_infinite_where_the_mean_value_decision_has_no_recourse(read, sense, sign):
    objective = f"{sense}\n {2 * sign} now {5 * sign:+} later\n"
    text = objective + "Subject To\n need: now + later >= 6\nBounds\n later <= 1\nEnd\n"
    program = read(text, "lp").two_stage("now", {"need": [4, 8]})
    found = program.value_of_stochastic_solution(*solved(program))
    assert (found.value, found.score) == (math.inf, sign * math.inf)
    assert "is infinite" in found.summary()
    assert "no feasible recourse in some scenario" in found.summary()


def test_the_value_is_undefined_where_the_mean_scenario_has_no_whole_recourse(read):
    text = (
        "Minimize\n now + later\nSubject To\n c: later = 1\n d: later - now <= 0\nBinary\n now later\nEnd\n"
    )
    program = read(text, "lp").two_stage("now", {"c": [0, 1]})
    found = program.value_of_stochastic_solution(*solved(program))
    assert (math.isnan(found.value), found.decision) == (True, None)
    assert "undefined. No decision has a feasible recourse in the mean scenario" in found.summary()


def test_the_value_says_that_the_result_was_cut_short(shop):
    program = shop.two_stage(["A", "B"], PAST)
    problem, result = solved(program)
    found = program.value_of_stochastic_solution(problem, replace(result, status=fw.Status.TIME_LIMIT))
    assert "cut short by the time limit" in found.summary()


@pytest.mark.parametrize(
    ("first_stage", "message"),
    [
        ("C", "no variable 'C'"),
        ("Z*", "no variable 'Z\\*'"),
        ([], "first_stage is empty"),
        ("*", "names every variable"),
        ([0, 1], "takes names or"),
    ],
)
def test_a_wrong_first_stage_is_refused(shop, first_stage, message):
    with pytest.raises(InputError, match=message):
        shop.two_stage(first_stage)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"NEEDS": [1, 2]}, "'NEEDS' names no variable or row of the model. Did you mean 'NEED'"),
        ({"NEED:Z": [1, 2]}, "has no variable 'Z'"),
        ({"BAND": [1, 2]}, "is a range. Call its column 'BAND:lower' or 'BAND:upper'"),
        ({"FLOW:lower": [1, 2]}, "has no lower limit of its own"),
        ({"NEED": [1, 2], "NEED:lower": [1, 2]}, "two columns for its right-hand side"),
        ({"ROOM:A": [1, 2, 3, 4, 5]}, "is -1 in the model, but all its scenarios have the other sign"),
        (np.ones((2, 1)), "has no column names"),
        (None, "no scenarios of its own"),
        (fw.Wasserstein(1.0), "The scenarios come first"),
    ],
)
def test_a_wrong_table_is_refused(shop, table, message):
    with pytest.raises(InputError, match=message):
        shop.two_stage(["A", "B"]).problem(table)


def test_a_bound_goes_to_the_variable_that_is_spelt_more_closely_than_a_row(read):
    text = "Maximize\n 3 sell - order\nSubject To\n Sell: sell - order <= 0\nEnd\n"
    _, result = solved(read(text, "lp").two_stage("order", {"sell:upper": [2, 4]}))
    assert (result.decision[0], result.objective) == pytest.approx((4, 5))


def test_the_check_of_signs_can_be_turned_off(shop):
    columns = {"V": [1, 2, 3, 4, 5]}
    problem = shop.two_stage(["A", "B"], columns, check_signs=False).problem()
    assert problem.losses([3, 2]).mean() == pytest.approx(shop_optimum(columns, fixed=[3, 2]))


def test_other_scenarios_must_have_the_columns_of_the_program(shop):
    program = shop.two_stage(["A", "B"], PAST)
    with pytest.raises(InputError, match="no column 'U', for the cost of 'U'"):
        program.problem(PAST.drop(columns="U"))
    with pytest.raises(InputError, match=r"shape \(12, 2\).*3 number"):
        program.problem(PAST.to_numpy()[:, :2])
    with pytest.raises(InputError, match="'ROOM' holds a number that does not vary"):
        program.read(PAST.assign(ROOM=1.0))


def test_what_does_not_belong_to_the_program_is_refused(shop):
    program = shop.two_stage(["A", "B"], PAST)
    with pytest.raises(InputError, match="other variables than the first stage"):
        program.solution(fw.solve(shop.problem()))
    with pytest.raises(UnsupportedError, match="no variables to write to"):
        program.write_back([1, 2])
    with pytest.raises(UnsupportedError, match="takes no chance rows"):
        program.problem(constraints=shop.chance({"NEED": [1, 2]}, ambiguity=None))
