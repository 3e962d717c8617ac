import pickle
import tracemalloc
from dataclasses import replace

import cvxpy as cp
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from conic import root_of
from distributed import Client
from plans import CONSTANT, COSTS, least, minimum, named, past_costs, plan, rows_on
from support import dense_metric

import pyfw_wdro as fw
from pyfw_wdro.errors import InputError, UnsupportedError

COUNT, ALPHA, RADIUS = 30, 0.2, 0.1
DRAWS = np.random.default_rng(0).lognormal(0, 0.15, (5, COUNT))
DEMAND, HOURS, FIRST, SECOND, STEEL = DRAWS * np.array([[7], [14], [2], [1.5], [24]])
TABLE = {
    "demand": DEMAND,
    "hours": HOURS,
    "hours:make(1,1)": FIRST,
    "hours:make[1,2]": SECOND,
    "steel": STEEL,
}
BALL = fw.Wasserstein(RADIUS, order=1, metric="scaled")


def cvar(losses):
    threshold = cp.Variable()
    return threshold + cp.mean(cp.pos(losses - threshold)) / ALPHA


def top_mean(values):
    return np.sort(values)[-round(ALPHA * len(values)) :].mean()


def optimum(without, chance):
    return least(lambda z, fixed: minimum(COSTS @ z + CONSTANT, rows_on(z, without) + fixed + chance(z)))


def solved(model, chance, sign=1):
    result = fw.solve(model.problem(constraints=chance), prove=True)
    assert result.status == "optimal"
    return sign * result.objective


def hours_over(z):
    return FIRST * z[0] + SECOND * z[1] + z[2] - z[3] - HOURS


@pytest.mark.parametrize(("sense", "sign"), [("min", 1), ("max", -1)])
def test_uncertain_right_hand_sides_stay_linear_rows(tmp_path, sense, sign):
    model = plan(tmp_path, sense)
    chance = model.chance(TABLE, ["steel", "demand"], alpha=ALPHA, ambiguity=BALL)
    needed = top_mean(DEMAND) + RADIUS * DEMAND.std(ddof=1) / ALPHA
    allowed = -top_mean(-STEEL) - RADIUS * STEEL.std(ddof=1) / ALPHA
    assert chance.right_hand_sides == pytest.approx({"demand": needed, "steel": allowed})
    formulation = model.problem(constraints=chance).domain.formulation()
    assert (len(formulation.matrix.lower), list(formulation.separators)) == (4, [])
    expected = optimum(["demand", "steel"], lambda z: [z[0] + z[1] >= needed, [1, 2, 3] @ z[:3] <= allowed])
    assert solved(model, chance, sign) == pytest.approx(expected, rel=1e-6)


def test_the_stated_row_is_replaced_and_not_kept(tmp_path):
    model = plan(tmp_path)
    chance = model.chance({"steel": STEEL + 20}, alpha=ALPHA, ambiguity=None)
    decision = fw.solve(model.problem(constraints=chance)).decision
    assert [1, 2, 3] @ decision[:3] > 25


@pytest.mark.parametrize(("order", "leverage"), [(1, 1 / ALPHA), (2, ALPHA**-0.5), (np.inf, 1)])
def test_uncertain_coefficients_agree_with_the_cone_program(tmp_path, order, leverage):
    root = root_of(dense_metric("mahalanobis", np.column_stack([FIRST, SECOND, HOURS])))

    def chance(z):
        return [cvar(hours_over(z)) + RADIUS * leverage * cp.norm(root.T @ cp.hstack([z[0], z[1], -1])) <= 0]

    model = plan(tmp_path)
    ours = model.chance(TABLE, "hours", alpha=ALPHA, ambiguity=fw.Wasserstein(RADIUS, order=order))
    assert solved(model, ours) == pytest.approx(optimum(["hours"], chance), rel=1e-5)


def test_a_lower_limit_takes_coefficients_also_of_variables_that_it_lacked(tmp_path):
    model = plan(tmp_path)
    yields = {"demand": {"make(1,1)": FIRST / 4, "make(1,2)": SECOND / 4, "time": DEMAND / 70}}
    ours = model.chance(yields, alpha=ALPHA, ambiguity=None)
    expected = optimum(
        ["demand"], lambda z: [cvar(4 - FIRST / 4 * z[0] - SECOND / 4 * z[1] - DEMAND / 70 * z[3]) <= 0]
    )
    assert solved(model, ours) == pytest.approx(expected, rel=1e-5)


def test_joint_rows_agree_with_the_cone_program_and_fail_together_at_most_alpha(tmp_path):
    spreads = [each.std(ddof=1) for each in (DEMAND, STEEL)]

    def chance(z):
        short, over = (DEMAND - z[0] - z[1]) / spreads[0], ([1, 2, 3] @ z[:3] - STEEL) / spreads[1]
        return [cvar(cp.maximum(short, over)) + RADIUS / ALPHA <= 0]

    model = plan(tmp_path)
    ours = model.chance(TABLE, ["demand", "steel"], alpha=ALPHA, joint=True, ambiguity=BALL)
    result = fw.solve(model.problem(constraints=ours), prove=True)
    assert result.objective == pytest.approx(optimum(["demand", "steel"], chance), rel=1e-5)
    z = result.decision
    broken = (z[0] + z[1] < DEMAND) | ([1, 2, 3] @ z[:3] > STEEL)
    assert ours.violated(z) == pytest.approx(broken.mean())
    assert broken.mean() <= ALPHA


@pytest.mark.parametrize("order", [1, 2, np.inf])
@pytest.mark.parametrize("weighted", [False, True])
def test_joint_right_hand_sides_need_no_cuts_and_give_the_set_that_cuts_give(tmp_path, order, weighted):
    model, table = plan(tmp_path), {"demand": DEMAND, "hours": HOURS + 3, "steel": STEEL}
    options = {"alpha": 0.15, "joint": True, "weights": FIRST**3 if weighted else None}
    # A support that never binds leaves the set as it is, and rules the linear form out.
    balls = [fw.Wasserstein(RADIUS, order=order, support=support) for support in (None, (-1e3, 1e3))]
    linear, by_cuts = (model.chance(table, ambiguity=ball, **options) for ball in balls)
    formulations = [model.problem(constraints=each).domain.formulation() for each in (linear, by_cuts)]
    assert [len(each.separators) for each in formulations] == [0, 1]
    assert solved(model, linear) == pytest.approx(solved(model, by_cuts), rel=1e-5)


def test_a_joint_right_hand_side_that_never_varies_simply_holds(tmp_path):
    model = plan(tmp_path)
    ours = model.chance(
        {"demand": DEMAND, "steel": np.full(COUNT, 15.0)}, alpha=ALPHA, joint=True, ambiguity=BALL
    )
    needed = top_mean(DEMAND) + RADIUS * DEMAND.std(ddof=1) / ALPHA
    expected = optimum(["demand", "steel"], lambda z: [z[0] + z[1] >= needed, [1, 2, 3] @ z[:3] <= 15])
    assert solved(model, ours) == pytest.approx(expected, rel=1e-6)
    admits = ours.check_for((5,))
    assert [admits(np.array([first, 0, 0, 0, 0])) for first in (needed - 1e-4, needed, 15.1)] == [
        False,
        True,
        False,
    ]


def test_the_scenario_approach_meets_every_scenario_of_joint_rows_with_coefficients(tmp_path):
    model = plan(tmp_path)
    ours = model.chance(TABLE, ["hours", "demand"], alpha=0, joint=True, ambiguity=None)
    result = fw.solve(model.problem(constraints=ours), prove=True)
    expected = optimum(["hours", "demand"], lambda z: [hours_over(z) <= 0, z[0] + z[1] >= DEMAND.max()])
    assert result.objective == pytest.approx(expected, rel=1e-5)
    assert ours.violated_by_row(result.decision) == {"hours": 0, "demand": 0}


def test_the_default_radius_is_that_of_a_chance_constraint_by_hand(tmp_path):
    by_hand = fw.constraints.Chance(
        fw.losses.MaxAffine([fw.losses.Piece(slope=1, linear=-1)]), DEMAND[:, None], alpha=0.1
    )
    model = plan(tmp_path)
    ours = model.chance(TABLE, "demand", alpha=0.1)
    assert ours.radii == {"demand": by_hand.radius([0.0])}
    assert ours.right_hand_sides["demand"] == pytest.approx(by_hand.worst([0.0]))
    notes = " ".join(fw.solve(model.problem(constraints=ours)).notes)
    assert "The row 'demand' must hold with probability 90%" in notes
    assert "calibrated on 30 scenarios" in notes


def range_model(folder):
    (folder / "range.mps").write_text(
        "NAME band\nROWS\n N cost\n L band\n E same\nCOLUMNS\n x cost -1 band 2\n x same 1\n y same -1\n"
        "RHS\n RHS band 10\nRANGES\n RNG band 6\nENDATA\n"
    )
    return fw.read_model(folder / "range.mps")


def test_a_range_keeps_its_certain_side_and_holds_both_sides_under_uncertain_coefficients(tmp_path):
    model = range_model(tmp_path)
    every = {"alpha": 0, "ambiguity": None}
    upper = model.chance({"band:upper": [12, 14]}, **every)
    assert fw.solve(model.problem(constraints=upper)).decision[0] == pytest.approx(6)
    assert fw.solve(model.problem({"x": [1]}, constraints=upper)).decision[0] == pytest.approx(2)
    both = model.chance({"band:x": [1, 2.5]}, **every)
    for cost in (-1, 1):
        assert fw.solve(model.problem({"x": [cost]}, constraints=both)).decision[0] == pytest.approx(4)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"same": [1, 2]}, r"'same' \(x - y = 0\) is an equation"),
        ({"band": [9, 11]}, "is a range. Call its column 'band:lower' or 'band:upper'"),
        (
            {"band:x": -FIRST},
            "was read as 4 <= 2 x <= 10, but all the scenarios for its 2 have the other sign",
        ),
        ({"bend:x": [1, 2]}, "has no row 'bend'. Did you mean 'band'"),
        ({"band:z": [1, 2]}, "has no variable 'z'"),
        ({"x": [1, 2]}, "no column that names a row"),
        (np.ones((2, 1)), "no column names"),
    ],
)
def test_a_table_that_does_not_fit_its_row_is_refused_with_the_remedy(tmp_path, table, message):
    with pytest.raises(InputError, match=message):
        range_model(tmp_path).chance(table)


def test_no_column_is_dropped_without_a_word(tmp_path):
    model = plan(tmp_path)
    with pytest.raises(InputError, match=r"right-hand side of 'demand'.*model.chance"):
        model.problem({"time": FIRST, "demand": DEMAND})
    with pytest.raises(InputError, match="call the column 'hours:time'"):
        model.problem({"time": SECOND}, constraints=model.chance({"time": FIRST, "hours": HOURS}))
    with pytest.raises(InputError, match="no column for the row 'line'"):
        model.chance(TABLE, "line")


def test_the_set_cannot_be_used_without_the_rows_that_were_taken_from_it(tmp_path):
    model = plan(tmp_path)
    problem = model.problem(constraints=model.chance(TABLE, "demand", alpha=ALPHA))
    with pytest.raises(InputError, match="lacks the model's row 'demand'"):
        fw.Problem(problem.loss, problem.feasible, problem.scenarios)
    with pytest.raises(InputError, match="another model"):
        range_model(tmp_path).problem(constraints=problem.constraints)
    for same in (replace(problem, ambiguity=None), pickle.loads(pickle.dumps(problem))):
        assert fw.solve(same).objective == pytest.approx(fw.solve(problem).objective)


@pytest.mark.parametrize("form", ["one file", "one frame", "same dates"])
def test_a_fold_sees_only_its_own_rows_of_the_chance_table(tmp_path, form):
    days = pd.date_range("2024-01-01", periods=COUNT)
    frame = pd.DataFrame(named(past_costs(COUNT)) | {"demand": DEMAND}, index=days)
    costs = rows = frame
    if form == "one file":
        frame.to_csv(costs := tmp_path / "past.csv")
        rows = costs
    elif form == "same dates":
        costs, rows = frame.drop(columns="demand"), frame[["demand"]][::-1]
    model, weights = plan(tmp_path), np.r_[np.zeros(5), np.ones(COUNT - 5)]
    chance = model.chance(rows, alpha=ALPHA, ambiguity=None)
    [in_fold] = model.problem(costs, constraints=chance).on(slice(10)).constraints
    assert in_fold.right_hand_sides["demand"] == pytest.approx(top_mean(DEMAND[:10]))
    [weighted] = model.problem(costs, constraints=chance, weights=weights).constraints
    assert weighted.right_hand_sides["demand"] == pytest.approx(top_mean(DEMAND[5:]))


def test_an_unrelated_table_is_kept_whole_in_a_fold(tmp_path):
    model = plan(tmp_path)
    chance = model.chance({"demand": DEMAND}, alpha=ALPHA, ambiguity=None)
    [in_fold] = model.problem(named(past_costs(COUNT)), constraints=chance).on(slice(10)).constraints
    assert in_fold.right_hand_sides["demand"] == pytest.approx(top_mean(DEMAND))


def test_many_rows_of_a_large_model_take_memory_only_for_their_own_variables(tmp_path):
    size, rows = 20_000, 1001
    lines = [f" r{row}: x{2 * row} + x{2 * row + 1} >= 1" for row in range(rows)]
    objective = "\n + ".join(f"x{column}" for column in range(size))
    (tmp_path / "wide.lp").write_text("\n".join(["min", f" obj: {objective}", "st", *lines, "end", ""]))
    model = fw.read_model(tmp_path / "wide.lp")
    table = {f"r{row}:x{2 * row}": FIRST for row in range(rows)}
    with pytest.raises(UnsupportedError, match="at most 1,000 rows"):
        model.chance(table, joint=True)
    chance = model.chance(dict(list(table.items())[:100]), ambiguity=BALL)
    tracemalloc.start()
    model.problem(constraints=chance)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * size * 100 / 3


def test_one_dask_frame_serves_for_costs_and_rows_as_the_same_frame_at_home_does(tmp_path):
    model = plan(tmp_path)
    frame = pd.DataFrame({"day": range(COUNT), "time": FIRST, "make_1_1": -2 * SECOND, **TABLE})

    def solved_on(table):
        chance = model.chance(table, alpha=ALPHA, ambiguity=BALL)
        problem = model.problem(table, fw.Wasserstein(0.5), constraints=chance)
        result = fw.solve(problem.on(slice(20)))
        return [result.objective, chance.violated(result.decision), *problem.losses(result.decision, table)]

    with Client(n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None):
        assert solved_on(dd.from_pandas(frame, npartitions=2)) == pytest.approx(solved_on(frame), rel=1e-5)


def test_rows_that_ask_too_much_are_named_as_the_likely_cause(tmp_path):
    model = plan(tmp_path)
    with pytest.raises(fw.errors.EmptySetError, match="The chance rows may ask too much"):
        model.problem(constraints=model.chance({"demand": 3 * DEMAND}, alpha=ALPHA))
