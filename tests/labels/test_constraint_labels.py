import pickle
from dataclasses import replace

import networkx as nx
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
from pyfw_wdro.constraints import Chance, Lazy, Linear

ROW = np.array([0.5, 0.0, 1.0, 0.0])
ROWS = pd.DataFrame([ROW, [1.0, 0.2, 0, 0], [0, 1.0, 0, 0]], ["dirty", "solid", "piped"], NAMES)
LIMITS = pd.Series([0.3, 0.25, 0.45], ROWS.index)
LOADS = pd.DataFrame(np.random.default_rng(1).uniform(0.5, 1, (30, 4)) * [1.2, 0.6, 2.0, 0.4], columns=NAMES)
TOO_HEAVY = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-1)])
OWN_LINEAR = fw.losses.Custom(lambda z, xi: xi @ z, lambda z, xi: xi, convex=True)


def under(*constraints, scenarios=FRAME, loss=LINEAR, **more):
    return fw.Problem(loss, SIMPLEX, scenarios, constraints=constraints, **more)


def test_a_cap_in_a_series_holds_for_the_asset_that_it_names():
    losses = pd.DataFrame(np.random.default_rng(0).normal(0, 0.02, (100, 3)), columns=["A", "B", "C"])
    cap = Linear(pd.Series({"C": 1.0, "A": 0.0, "B": 0.0}), upper=0.05)
    problem = fw.Problem(fw.losses.MeanCVaR(LINEAR), fw.sets.Simplex(3), losses, fw.Wasserstein(1.0), [cap])
    assert solved(problem).chosen["C"] == pytest.approx(0.05)


@pytest.mark.parametrize(
    "given",
    [
        mixed(ROW),
        mixed(ROW).astype("Float64"),
        mixed(ROW).to_frame().T,
        {"oil": 1, "coal": 0.5},
        {" OIL": 1, "Coal ": 0.5},
        [{"oil": 1, "coal": 0.5}],
        pd.Series(ROW),
    ],
)
def test_one_row_is_matched_by_label(given):
    assert_same_answer(under(Linear(given, upper=0.3)), under(Linear(ROW, upper=0.3), scenarios=COSTS))


@pytest.mark.parametrize("given", [ROWS[MIXED], ROWS[MIXED].to_dict("index")])
@pytest.mark.parametrize("limits", [LIMITS.iloc[[1, 2, 0]], LIMITS[::-1].to_dict(), LIMITS.to_numpy()])
def test_the_limits_are_matched_to_the_labels_of_the_rows(given, limits):
    positional = Linear(ROWS.to_numpy(), upper=LIMITS.to_numpy())
    assert_same_answer(under(Linear(given, upper=limits)), under(positional, scenarios=COSTS))


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (Linear(mistyped(mixed(ROW)), upper=1), "'wnid'.*Did you mean 'wind'"),
        (Linear({"wnid": 1}, upper=1), "'wnid'"),
        (Linear({0: 1}, upper=1), "entry for 0"),
        (Linear(mistyped(ROWS), upper=1), "'wnid'"),
        (Linear(mixed(ROW)[:3], upper=1), "no entry for 'gas'"),
        (Linear({"gas": 1, "GAS": 2}, upper=1), "repeated"),
        (Linear({"gas": [1, 2]}, upper=1), "one number for each"),
        (Linear({"gas": "much"}, upper=1), "real numbers"),
        (Linear(mixed([1, None, 0, 0]).astype("Int64"), upper=1), "NaN"),
        (Linear(ROWS, upper=LIMITS.rename({"solid": "soild"})), "'soild'"),
        (Linear(ROWS.to_numpy(), upper=LIMITS), "rows of the coefficients have none"),
    ],
)
def test_labels_that_do_not_match_are_refused(constraint, message):
    with refused(message):
        under(constraint)


def test_labels_are_refused_where_the_problem_has_none():
    with refused("have none to match them to.*to_numpy"):
        under(Linear(mixed(ROW), upper=0.3), scenarios=COSTS)


def test_the_keys_of_a_dict_are_positions_where_the_problem_has_no_labels():
    by_key = under(Linear({2: 1, 0: 0.5}, upper=0.3), scenarios=COSTS)
    assert_same_answer(by_key, under(Linear(ROW, upper=0.3), scenarios=COSTS))


def test_numbers_as_column_names_are_labels():
    frame = pd.DataFrame(COSTS, columns=[3, 0, 1, 2])
    by_label = under(Linear(pd.Series(ROW, frame.columns).sort_index(), upper=0.3), scenarios=frame)
    assert_same_answer(by_label, under(Linear(ROW, upper=0.3), scenarios=COSTS))


def test_the_columns_label_the_decision_of_a_loss_of_ones_own():
    problem = under(Linear(mixed(ROW), upper=0.3), loss=OWN_LINEAR)
    assert_same_answer(problem, under(Linear(ROW, upper=0.3), scenarios=COSTS))


def test_lazy_rows_and_constraints_of_ones_own_are_matched():
    class Capped(fw.constraints.Constraint):
        def impose(self, formulation, shape):
            return Linear(mixed(ROW), upper=0.3).impose(formulation, shape)

    for constraint in (Capped(), Lazy(lambda z: Linear(mixed(ROW), upper=0.3))):
        assert_same_answer(under(constraint), under(Linear(ROW, upper=0.3), scenarios=COSTS))


def test_a_constrained_set_waits_for_the_labels_of_its_problem():
    capped = fw.sets.Constrained(SIMPLEX, [Linear({"oil": 1, "coal": 0.5}, upper=0.3)])
    assert_same_answer(fw.Problem(LINEAR, capped, FRAME), under(Linear(ROW, upper=0.3), scenarios=COSTS))
    for use in (lambda: capped.minimize(ROW), lambda: fw.Problem(LINEAR, capped, COSTS)):
        with refused("have none"):
            use()


def test_local_search_on_a_discrete_set_keeps_a_labelled_row():
    def problem(row, scenarios):
        pairs = fw.sets.ChooseK(4, 2)
        return fw.Problem(
            fw.losses.MeanCVaR(LINEAR), pairs, scenarios, fw.Wasserstein(1.0), [Linear(row, upper=0.9)]
        )

    assert_same_answer(problem(mixed(ROW), FRAME), problem(ROW, COSTS))


@pytest.mark.parametrize("edge", [("a", "b"), ("b", "a"), "a-b", "B → A", "north"])
def test_an_edge_goes_by_its_name_or_its_nodes(edge):
    graph = nx.Graph()
    for pair, name in ((("a", "c"), "west"), (("a", "b"), "north"), (("b", "c"), "east")):
        graph.add_edge(*pair, name=name)
    problem = fw.Problem(
        LINEAR, fw.sets.SpanningTrees(graph), [[2, 1, 3]], constraints=Linear({edge: 1}, upper=0)
    )
    assert set(solved(problem).chosen) == {"west", "east"}


def test_an_arc_keeps_its_direction_and_parallel_edges_need_their_keys():
    paths = fw.sets.Paths([("a", "b"), ("b", "c"), ("a", "c")], "a", "c")
    with refused("labels none of the edges"):
        fw.sets.Constrained(paths, [Linear({("b", "a"): 1}, upper=0)])
    trees = fw.sets.SpanningTrees(nx.MultiGraph([("a", "b"), ("a", "b")]))
    with refused("could mean 2"):
        fw.sets.Constrained(trees, [Linear({("a", "b"): 1}, upper=0)])
    assert fw.sets.Constrained(trees, [Linear({("b", "a", 0): 1}, upper=0)]).minimize([1, 2]).tolist() == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    "g", [TOO_HEAVY, fw.losses.Custom(lambda z, xi: xi @ z - 1, lambda z, xi: xi, convex=True)]
)
def test_the_columns_of_a_chance_constraint_are_matched(g):
    chance, positional = (
        Chance(g, loads, alpha=0.2, ambiguity=None) for loads in (LOADS[MIXED], LOADS.to_numpy())
    )
    assert_same_answer(under(chance), under(positional, scenarios=COSTS))
    z = np.array([0.1, 0.1, 0.6, 0.2])
    for decision in (z, mixed(z), mixed(z).to_dict()):
        assert chance.worst(decision) == pytest.approx(positional.worst(z))
        assert chance.violated(decision, LOADS[NAMES[::-1]]) == pytest.approx((LOADS @ z > 1).mean())
    with refused():
        under(Chance(g, mistyped(LOADS), alpha=0.2, ambiguity=None))


def test_chance_constraints_agree_with_each_other_where_nothing_else_has_labels():
    def problem(first, second, row):
        chances = [Chance(TOO_HEAVY, loads, alpha=0.2, ambiguity=None) for loads in (first, second)]
        return under(*chances, Linear(row, upper=0.6), scenarios=COSTS)

    by_label = problem(LOADS, 1.1 * LOADS[MIXED], mixed(ROW))
    assert_same_answer(by_label, problem(LOADS.to_numpy(), 1.1 * LOADS.to_numpy(), ROW))
    assert by_label.labels == tuple(NAMES)


def test_a_chance_constraint_in_two_orders_asks_for_a_labelled_decision():
    chance = Chance(TOO_HEAVY, LOADS, alpha=0.2, ambiguity=None)
    first, second = solved(under(chance)), solved(under(chance, scenarios=FRAME[MIXED]))
    assert first.chosen == pytest.approx(second.chosen)
    assert chance.worst(first.chosen) == pytest.approx(0, abs=1e-6)
    with refused("different orders"):
        chance.worst(first.decision)


@pytest.mark.parametrize(
    "changed",
    [
        lambda problem: problem.on(np.arange(3, 25)),
        lambda problem: problem.at(0.3),
        lambda problem: pickle.loads(pickle.dumps(problem)).on(slice(20)),
        lambda problem: replace(problem, sense="max"),
        lambda problem: replace(problem, weights=np.arange(30)).on(slice(20)),
    ],
)
def test_copies_of_a_problem_keep_the_matching(changed):
    def problem(costs, loads, row):
        chance = Chance(TOO_HEAVY, loads, alpha=0.2, ambiguity=None)
        return changed(under(chance, Linear(row, 0.1, 0.3), scenarios=costs))

    assert_same_answer(problem(FRAME, FRAME[MIXED] / 7, mixed(ROW)), problem(COSTS, COSTS / 7, ROW))


def test_a_problem_on_other_columns_matches_again():
    problem = under(Linear({"oil": 1}, upper=0.3))
    assert solved(replace(problem, scenarios=FRAME[MIXED])).chosen == pytest.approx(solved(problem).chosen)
    renamed = fw.Problem(LINEAR, problem.feasible, FRAME.add_prefix("dear "))
    assert list(solved(renamed).chosen) == ["dear oil"]
