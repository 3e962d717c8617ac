import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from labelled import (
    COSTS,
    FRAME,
    LINEAR,
    MIXED,
    NAMES,
    SIMPLEX,
    assert_same_answer,
    mistyped,
    mixed,
    refused,
    solved,
)

import pyfw_wdro as fw
from pyfw_wdro.constraints import Linear
from pyfw_wdro.sets import Box, Constrained, Knapsack, Polytope, Product, Space

LOWER, UPPER = np.array([0.1, 0.2, 0.0, 0.3]), np.array([0.5, 0.9, 0.35, 0.6])
SIZES = pd.DataFrame([[3, 2, 1, 4], [1, 1, 3, 1]], ["mass", "volume"], NAMES)
ROOM = pd.Series({"volume": 2, "mass": 6})
SETS = {
    "box": lambda row, _: Box(row(LOWER), row(UPPER)),
    "box from dicts": lambda row, _: Box(0.1, row(UPPER).to_dict() if row is mixed else UPPER),
    "box in two orders": lambda row, _: Box(row(LOWER), row(UPPER)[::-1] if row is mixed else UPPER),
    "knapsack": lambda row, _: Knapsack(row(SIZES.iloc[0].to_numpy()), 5),
    "two limits": lambda row, matrix: Knapsack(matrix(SIZES), ROOM if row is mixed else [6, 2]),
    "polytope": lambda row, matrix: Polytope(
        matrix(SIZES),
        [6, 2],
        lower=row(LOWER),
        upper=row(3 * UPPER),
        integer=row([False, False, False, True]),
    ),
    "polytope from dicts": lambda row, _: Polytope(
        [{"gas": 1, "wind": 2}] if row is mixed else [[0, 1, 0, 2]], [1], upper=row(UPPER)
    ),
    "portfolios": lambda row, _: fw.models.portfolios(4, row(UPPER), max_assets=3),
}


@pytest.mark.parametrize("build", SETS.values(), ids=SETS)
def test_a_labelled_set_takes_the_order_of_the_columns(build):
    feasible, positional = build(mixed, lambda frame: frame[MIXED]), build(np.asarray, np.asarray)
    for sense in ("min", "max"):
        problem = fw.Problem(LINEAR, feasible, FRAME, sense=sense)
        assert_same_answer(
            pickle.loads(pickle.dumps(problem)), fw.Problem(LINEAR, positional, COSTS, sense=sense)
        )
        assert problem.labels == tuple(NAMES)
    assert feasible.labels == tuple(MIXED)
    with refused():
        fw.Problem(LINEAR, feasible, mistyped(FRAME))


def test_the_bounds_of_an_unbounded_set_are_matched_to_the_features():
    rows = FRAME.assign(target=FRAME @ [1, -1, -1, 1])
    problem = fw.Problem(fw.losses.Squared(), Space(4, mixed(LOWER)), rows)
    assert_same_answer(problem, fw.Problem(fw.losses.Squared(), Space(4, LOWER), rows.to_numpy()))


@pytest.mark.parametrize(
    "build",
    [
        lambda: Box(mixed(LOWER), mistyped(mixed(UPPER))),
        lambda: Polytope(SIZES, [6, 2], upper=mistyped(mixed(UPPER))),
        lambda: Knapsack(SIZES, ROOM.rename({"mass": "wnid"})),
    ],
)
def test_the_arguments_of_a_set_must_agree(build):
    with refused():
        build()


def test_a_labelled_set_names_a_decision_whose_scenarios_have_no_names():
    problem = fw.Problem(
        LINEAR, Box(0, mixed(UPPER)), -FRAME[MIXED].to_numpy(), constraints=Linear({"gas": 1}, upper=0)
    )
    assert solved(problem).chosen == {"oil": 0.35, "coal": 0.5, "wind": 0.6}


def test_a_direction_is_matched_to_the_labels_of_a_set():
    assert Box(0, mixed(UPPER)).minimize(pd.Series([-1, 1, 1, 1], NAMES)).tolist() == [0, 0.5, 0, 0]
    with refused("have none"):
        SIMPLEX.minimize(mixed(UPPER))


def test_a_set_with_a_row_by_position_keeps_its_order_and_the_columns_follow():
    feasible = Constrained(Box(0, mixed(UPPER)), [Linear([1, 0, 0, 0], upper=0.1)])
    problem = fw.Problem(LINEAR, feasible, FRAME, sense="max")
    result = solved(problem)
    assert result.chosen == {"oil": 0.1, "coal": 0.5, "wind": 0.6, "gas": 0.9}
    assert problem.losses(result.decision, FRAME) == pytest.approx(FRAME @ pd.Series(result.chosen))


@pytest.mark.parametrize("groups", [(["gas", "coal"], ["wind", "oil"]), (["oil", "coal"], ["wind", "gas"])])
def test_the_parts_of_a_product_are_matched(groups):
    feasible = Product(*(Box(0, mixed(UPPER)[group]) for group in groups))
    assert solved(fw.Problem(LINEAR, feasible, -FRAME)).chosen == dict(zip(NAMES, UPPER, strict=True))


def test_a_labelled_part_of_a_product_is_matched_to_the_columns_in_its_place():
    def problem(names):
        return fw.Problem(LINEAR, Product(fw.sets.Simplex(2), Box(0, mixed(UPPER)[names])), -FRAME)

    assert solved(problem(["wind", "oil"])).decision[2:].tolist() == [0.35, 0.6]
    with refused("'coal'"):
        problem(["wind", "coal"])


def test_the_costs_of_a_newsvendor_are_matched():
    def problem(row, scenarios, upper):
        loss = fw.losses.Newsvendor(overage=row(UPPER), underage=row(LOWER + 1)[:: -1 if row is mixed else 1])
        return fw.Problem(fw.losses.MeanCVaR(loss, 0.5), Box(0, upper), scenarios)

    upper = np.array([20, 3, 20, 20])
    for bounds in (upper, mixed(upper)[::-1]):
        assert_same_answer(problem(mixed, FRAME, bounds), problem(np.asarray, COSTS, upper))
    with refused():
        problem(mixed, mistyped(FRAME), upper)


@pytest.mark.parametrize("kind", [fw.losses.MaxAffine, fw.losses.MinAffine])
@pytest.mark.parametrize("sense", ["min", "max"])
def test_affine_pieces_are_matched_on_both_axes(kind, sense):
    generator, plans = np.random.default_rng(2), ["x", "y", "z"]
    matrix, linear = pd.DataFrame(generator.normal(size=(4, 3)), NAMES, plans), pd.Series([1, 2, 4], plans)
    pieces = [
        fw.losses.Piece(matrix=matrix.loc[MIXED, ["y", "z", "x"]], slope=mixed(LOWER)),
        fw.losses.Piece(slope={"gas": 1}, linear=linear),
    ]
    problem = fw.Problem(kind(pieces), fw.sets.Simplex(3), FRAME, sense=sense)
    z = pd.Series({"z": 0.5, "x": 0.2, "y": 0.3})
    values = np.array([FRAME @ (matrix @ z + LOWER), FRAME["gas"] + linear @ z])
    assert problem.losses(z) == pytest.approx(values.max(0) if kind is fw.losses.MaxAffine else values.min(0))
    with refused("'wind'"):
        replace(problem, scenarios=mistyped(FRAME))


def test_a_second_stage_is_matched_along_each_axis():
    generator, rows, reactions, plans = (
        np.random.default_rng(3),
        ["p", "q", "r"],
        ["u", "v", "w"],
        ["x", "y", "z"],
    )
    given = {
        "cost": pd.Series([3.0, 5.0, 9.0], reactions),
        "upper": pd.Series([0.5, 1.0, np.inf], reactions),
        "matrix": pd.DataFrame(generator.uniform(0.5, 2, (3, 3)), rows, reactions),
        "decision": pd.DataFrame(generator.uniform(0, 1, (3, 3)), rows, plans),
        "scenario": pd.DataFrame(generator.uniform(0, 1, (3, 4)), rows, NAMES),
        "random_cost": pd.DataFrame(generator.uniform(0, 0.1, (3, 4)), reactions, NAMES),
        "constant": pd.Series([1.0, 0.0, 2.0], rows),
        "first_stage": pd.Series([1.0, 2.0, 3.0], plans),
    }
    shuffled = {name: each.sample(frac=1, random_state=generator) for name, each in given.items()}
    shuffled = {name: each.iloc[:, ::-1] if each.ndim == 2 else each for name, each in shuffled.items()}
    box, z = Box(np.zeros(3), 5), pd.Series([0.5, 2.0, 1.0], plans)
    positional = fw.losses.Recourse(**{name: each.to_numpy() for name, each in given.items()})
    found = fw.Problem(fw.losses.Recourse(**shuffled), box, FRAME).losses(z)
    assert found == pytest.approx(fw.Problem(positional, box, COSTS).losses(z.to_numpy()))
    with refused():
        fw.Problem(fw.losses.Recourse(**given | {"scenario": mistyped(given["scenario"])}), box, FRAME)
    with refused("go by position"):
        fw.Problem(fw.losses.Recourse(**shuffled, random_decision=[(0, 0, 0, 1)]), box, FRAME)


def test_quadratic_costs_in_frames_are_matched_on_both_axes():
    matrices = np.random.default_rng(4).uniform(0, 1, (3, 4, 4))
    frames = [pd.DataFrame(each, NAMES, NAMES) for each in matrices]
    shuffled = [frames[0][MIXED], frames[1].loc[MIXED], frames[2].loc[MIXED, NAMES[::-1]]]
    z = np.array([1, 0, 1, 1])
    for feasible in (fw.sets.ChooseK(4, 3), Knapsack(mixed([1, 1, 1, 1]), 3)):
        problem = fw.Problem(fw.losses.Quadratic(), feasible, shuffled)
        assert problem.losses(mixed(z)) == pytest.approx(matrices @ z @ z)
        assert problem.losses(mixed(z), shuffled[::-1]) == pytest.approx(matrices[::-1] @ z @ z)
    with refused():
        fw.Problem(fw.losses.Quadratic(), fw.sets.ChooseK(4, 3), [frames[0], mistyped(frames[1])])


def test_the_cells_of_an_assignment_are_matched():
    costs = pd.DataFrame([[1, 5, 9, 4], [2, 9, 9, 9]], ["ann", "bob"], NAMES)
    banned = (costs == 2).loc[["bob", "ann"], MIXED]
    problem = fw.Problem(LINEAR, fw.sets.Assignments(2, 4), [costs, costs[MIXED]])
    assert list(solved(problem).chosen) == [("ann", "wind"), ("bob", "coal")]
    for row in (banned, {("bob", "coal"): 1}):
        assert solved(replace(problem, constraints=Linear(row, upper=0))).objective == 10


def test_scenarios_in_a_list_of_series_are_matched():
    rows = [FRAME.iloc[0], FRAME.iloc[1][MIXED], FRAME.iloc[2][::-1].to_dict()]
    assert fw.Problem(LINEAR, SIMPLEX, rows).losses({"gas": 1}) == pytest.approx(COSTS[:3, 1])


def test_the_periods_of_a_power_system_are_matched():
    gas = fw.losses.Generator(name="gas", curve=[(10, 300), (50, 1500)], startup=[(1, 200)])
    demand, reserve = pd.Series([10, 20, 45], ["6h", "7h", "8h"]), pd.Series({"8h": 10, "6h": 0, "7h": 2})
    system = fw.models.PowerSystem(generators=[gas], demand=demand, reserve=reserve)
    plain = fw.models.PowerSystem(generators=[gas], demand=[10, 20, 45], reserve=[0, 2, 10])
    days, on = pd.DataFrame([demand, demand - 5]), [1, 1, 1]
    assert system.problem().losses(on) == pytest.approx(plain.problem().losses(on))
    wanted = plain.problem(days.to_numpy()).losses(on)
    assert system.problem(days[["7h", "8h", "6h"]]).losses(on) == pytest.approx(wanted)
    loss = fw.losses.Dispatch(generators=[gas], reserve=reserve)
    assert fw.Problem(loss, fw.sets.Schedules(3), days).losses(on) == pytest.approx(wanted)
    assert system.schedule({("gas", 3): 1}) == {"gas": [0, 0, 1]}
    with refused("'9h'"):
        system.problem(days.rename(columns={"8h": "9h"}))


def test_a_labelled_loss_can_be_checked():
    fw.check_loss(fw.losses.Newsvendor(overage=mixed(UPPER), underage=2), mixed(UPPER) * 7, FRAME)


@pytest.mark.parametrize("customers", [["x", "y"], ["x", "y", "z"], ["a", "b", "c"]])
def test_the_facility_loss_follows_the_customers_columns_and_names_the_sites(customers):
    draw = np.random.default_rng(0)
    serving = pd.DataFrame(draw.uniform(1, 9, (3, len(customers))), ["a", "b", "c"], customers)
    demand = pd.DataFrame(draw.uniform(1, 9, (6, len(customers))), columns=customers)
    loss = fw.losses.Facility(opening=pd.Series({"c": 3.0, "a": 1.0, "b": 2.0}), serving=serving)
    problem = fw.Problem(loss, fw.sets.ChooseK(3, 1), demand[customers[::-1]])
    assert problem.losses({"a": 1}) == pytest.approx(1 + demand.to_numpy() @ serving.loc["a"].to_numpy())
    with pytest.raises(fw.errors.InputError, match="customers"):
        fw.Problem(loss, fw.sets.ChooseK(3, 1), demand.add_suffix("2"))


def test_the_traffic_loss_takes_no_labelled_capacities_by_position():
    roads = fw.sets.Flows([("a", "b"), ("b", "c")], {("a", "c"): 100})
    loss = fw.losses.Traffic(capacity=pd.Series({"north": 50.0, "south": 100.0}))
    with pytest.raises(fw.errors.InputError, match="capacity"):
        fw.Problem(loss, roads, np.ones((3, 2, 2)))
