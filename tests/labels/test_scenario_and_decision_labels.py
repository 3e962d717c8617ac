import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from labelled import (
    COSTS,
    DAYS,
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
from pyfw_wdro.constraints import Chance
from pyfw_wdro.scenarios.table import Table

WEIGHTS = pd.Series(np.random.default_rng(1).integers(0, 5, 30).astype(float), DAYS)
SHUFFLED = WEIGHTS.sample(frac=1, random_state=0)
VARIANCES, TOP = np.array([9.0, 0.1, 25.0, 1.0]), COSTS.max(axis=0) + np.array([0.1, 3, 0.2, 9])
TAIL = fw.losses.MeanCVaR(LINEAR, 0.8)
Z = np.array([0.1, 0.2, 0.3, 0.4])
BALLS = {
    "variances": (fw.Wasserstein(1.0, metric=mixed(VARIANCES)), fw.Wasserstein(1.0, metric=VARIANCES)),
    "dict": (fw.Wasserstein(1.0, metric=mixed(VARIANCES).to_dict()), fw.Wasserstein(1.0, metric=VARIANCES)),
    "covariance": (
        fw.Wasserstein(1.0, metric=FRAME.cov().loc[MIXED, NAMES[::-1]]),
        fw.Wasserstein(1.0, metric=np.cov(COSTS.T)),
    ),
    "header alone": (
        fw.Wasserstein(1.0, metric=FRAME[MIXED].cov().reset_index(drop=True)),
        fw.Wasserstein(1.0, metric=np.cov(COSTS.T)),
    ),
    "support": (
        fw.Wasserstein(3.0, support=(0, mixed(TOP).to_dict())),
        fw.Wasserstein(3.0, support=(0, TOP)),
    ),
    "kernel support": (
        fw.MMD(0.2, support=(0, mixed(TOP)), points=9),
        fw.MMD(0.2, support=(0, TOP), points=9),
    ),
    "kernel points": (fw.MMD(0.2, points=2 * FRAME[MIXED][:5]), fw.MMD(0.2, points=2 * COSTS[:5])),
    "groups": (fw.Superquantile(0.7, SHUFFLED.map("g{}".format)), fw.Superquantile(0.7, WEIGHTS.to_numpy())),
}


@pytest.mark.parametrize(("labelled", "positional"), BALLS.values(), ids=BALLS)
@pytest.mark.parametrize(
    "changed",
    [
        lambda problem: problem,
        lambda problem: pickle.loads(pickle.dumps(problem)).at(0.4).on(np.arange(4, 28)),
        lambda problem: replace(problem, sense="max", weights=WEIGHTS.to_numpy()),
    ],
)
def test_an_ambiguity_set_is_matched(labelled, positional, changed):
    found = fw.worst_case(changed(fw.Problem(LINEAR, SIMPLEX, FRAME, labelled)), mixed(Z))
    wanted = fw.worst_case(changed(fw.Problem(LINEAR, SIMPLEX, COSTS, positional)), Z)
    assert found.objective == pytest.approx(wanted.objective)


@pytest.mark.parametrize("name", BALLS)
def test_an_ambiguity_set_with_other_labels_is_refused(name):
    with refused("labels none"):
        fw.Problem(LINEAR, SIMPLEX, mistyped(FRAME).shift(1, "D"), BALLS[name][0])
    with refused("have none"):
        fw.Problem(LINEAR, SIMPLEX, COSTS, BALLS[name][0])


def test_cross_validation_keeps_the_matching():
    def problem(scenarios, metric, weights):
        return fw.Problem(LINEAR, SIMPLEX, scenarios, fw.Wasserstein("auto", metric=metric), weights=weights)

    assert_same_answer(
        problem(FRAME, mixed(VARIANCES), SHUFFLED), problem(COSTS, VARIANCES, WEIGHTS.to_numpy())
    )


def test_a_metric_is_matched_to_the_edges_where_the_scenarios_have_no_names():
    trees, costs = fw.sets.SpanningTrees([("a", "b"), ("b", "c"), ("a", "c")]), [[1.0, 2.0, 3.0]]
    ball = fw.Wasserstein(1.0, metric={("c", "a"): 0, ("a", "b"): 9, "b-c": 16})
    assert (
        fw.worst_case(fw.Problem(LINEAR, trees, costs, ball), {("a", "b"): 1, ("b", "c"): 1}).objective == 8
    )


@pytest.mark.parametrize("weights", [SHUFFLED, SHUFFLED.to_dict(), SHUFFLED.rename(lambda day: day.date())])
@pytest.mark.parametrize(
    "scenarios",
    [
        FRAME,
        FRAME.reset_index(names="date"),
        FRAME.rename(lambda day: f"{day:%Y-%m-%d}"),
        dict(FRAME.items()),
        Table(COSTS, NAMES, [f"{day:%Y-%m-%d}" for day in DAYS]),
    ],
)
def test_weights_are_matched_to_the_dates_of_the_rows(weights, scenarios):
    assert fw.Problem(LINEAR, SIMPLEX, scenarios, weights=weights).weights.tolist() == WEIGHTS.tolist()
    with refused("no entry for"):
        fw.Problem(LINEAR, SIMPLEX, scenarios, weights=pd.Series(weights)[1:])


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])
def test_weights_are_matched_to_the_dates_of_a_file(spelling, tmp_path):
    FRAME[::-1].to_csv(tmp_path / "costs.csv", index_label="date", date_format=spelling)
    problem = fw.Problem(LINEAR, SIMPLEX, fw.read_table(tmp_path / "costs.csv"), weights=SHUFFLED)
    assert problem.mean_losses(Z) == pytest.approx([np.average(COSTS @ Z, weights=WEIGHTS)])


def test_weights_go_by_position_only_without_labels():
    default_index = pd.Series(WEIGHTS.to_numpy())
    for scenarios in (COSTS, FRAME):
        assert (
            fw.Problem(LINEAR, SIMPLEX, scenarios, weights=default_index).weights.tolist() == WEIGHTS.tolist()
        )
    with refused("have none"):
        fw.Problem(LINEAR, SIMPLEX, COSTS, weights=SHUFFLED)


WEIGHTED = Table(COSTS, NAMES, weights=WEIGHTS.to_numpy())
WITH_PROBABILITIES = FRAME.assign(probability=WEIGHTS / WEIGHTS.sum())


@pytest.mark.parametrize("scenarios", [WEIGHTED, WITH_PROBABILITIES])
def test_the_probabilities_of_a_table_are_its_weights(scenarios):
    problem = fw.Problem(TAIL, SIMPLEX, scenarios)
    repeated = fw.Problem(TAIL, SIMPLEX, COSTS.repeat(WEIGHTS.astype(int), axis=0))
    assert_same_answer(problem, repeated)
    assert_same_answer(replace(problem, sense="max"), replace(repeated, sense="max"))
    with refused("column of probabilities"):
        fw.Problem(TAIL, SIMPLEX, scenarios, weights=np.arange(30))


def test_the_probabilities_of_test_data_count():
    problem = fw.Problem(LINEAR, SIMPLEX, FRAME, fw.Wasserstein(1.0))
    assert problem.losses(Z, WEIGHTED) == pytest.approx(COSTS @ Z)
    assert problem.mean_losses(Z, WEIGHTED) == pytest.approx([np.average(COSTS @ Z, weights=WEIGHTS)])
    by_table, by_label, by_position = (
        fw.compare(problem, test=test, test_weights=weights, shifts=[], engine="embedded").verdict
        for test, weights in ((WEIGHTED, None), (FRAME[MIXED], SHUFFLED), (COSTS, WEIGHTS.to_numpy()))
    )
    assert by_table == by_label == by_position


@pytest.mark.parametrize("alpha", [0, 0.2])
def test_a_chance_constraint_takes_probabilities_and_labelled_weights(alpha):
    def chance(scenarios, weights=None):
        above = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-5.5)])
        return Chance(above, scenarios, alpha=alpha, ambiguity=None, weights=weights)

    positional = chance(COSTS, WEIGHTS.to_numpy())
    for each in (chance(WEIGHTED), chance(FRAME, SHUFFLED), chance(WITH_PROBABILITIES)):
        assert each.worst(Z) == pytest.approx(positional.worst(Z))
        problems = [
            fw.Problem(LINEAR, SIMPLEX, -FRAME, constraints=one).on(slice(20)) for one in (each, positional)
        ]
        assert_same_answer(*problems)
    share = np.average(COSTS @ Z > 5.5, weights=WEIGHTS)
    assert chance(FRAME).violated(Z, WEIGHTED) == pytest.approx(share)


def test_the_groups_of_a_chance_constraint_are_matched_in_a_fold():
    def fold(scenarios, groups):
        above = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-5.5)])
        chance = Chance(above, scenarios, alpha=0.5, ambiguity=fw.Superquantile(0.5, groups))
        return fw.Problem(LINEAR, SIMPLEX, -scenarios, constraints=chance).on(slice(20))

    assert_same_answer(fold(FRAME, SHUFFLED), fold(COSTS, WEIGHTS.to_numpy()))


def test_test_data_is_matched_to_the_labels_of_the_set():
    problem = fw.Problem(LINEAR, fw.sets.Box(0, pd.Series(1, NAMES)), COSTS)
    assert problem.losses(Z, FRAME[MIXED]) == pytest.approx(COSTS @ Z)
    with refused("have none"):
        fw.Problem(LINEAR, SIMPLEX, COSTS).losses(Z, FRAME[MIXED])


def test_decisions_are_matched():
    problem = fw.Problem(LINEAR, SIMPLEX, FRAME, fw.Wasserstein(1.0))
    assert problem.losses(mixed(Z)) == pytest.approx(COSTS @ Z)
    assert problem.losses({"Gas": 1}) == pytest.approx(COSTS[:, 1])
    assert problem.mean_losses(mixed(Z)) == pytest.approx([(COSTS @ Z).mean()])
    for use in (problem.losses, problem.mean_losses, lambda z: fw.worst_case(problem, z)):
        with refused():
            use(mistyped(mixed(Z)))


@pytest.mark.parametrize("scenarios", [FRAME, COSTS])
@pytest.mark.parametrize(
    "loss", [LINEAR, fw.losses.Custom(lambda z, xi: xi @ z, lambda z, xi: xi, convex=True)]
)
def test_what_a_result_has_chosen_is_a_decision(scenarios, loss):
    problem = fw.Problem(loss, SIMPLEX, scenarios)
    result = solved(problem)
    assert problem.losses(result.chosen) == pytest.approx(COSTS @ result.decision)


def test_a_start_is_matched():
    def first_point(start):
        points = []
        solved(problem, start=start, method="plain", callback=lambda now: points.append(now.point) or False)
        return points[0]

    problem = fw.Problem(LINEAR, SIMPLEX, FRAME, fw.Wasserstein(3.0))
    other = solved(replace(problem, scenarios=FRAME[MIXED]))
    assert first_point(mixed(Z)) == pytest.approx(first_point(Z))
    assert first_point(mixed(Z).to_dict()) == pytest.approx(first_point(Z))
    assert first_point(other) == pytest.approx(first_point(pd.Series(other.relaxed, MIXED)[NAMES].to_numpy()))
    for start in (mistyped(mixed(Z)), solved(replace(problem, scenarios=mistyped(FRAME)))):
        with refused():
            solved(problem, start=start)


def test_a_result_in_another_order_is_matched_or_refused():
    problem = fw.Problem(LINEAR, SIMPLEX, FRAME, fw.Wasserstein(3.0))
    other = solved(replace(problem, scenarios=FRAME[MIXED]))
    assert fw.worst_case(problem, other).objective == pytest.approx(other.objective)
    with refused("another order"):
        fw.compare(problem, other)


@pytest.fixture
def model(tmp_path):
    text = (
        "Minimize\n 4 coal + 5 gas + 3 oil + 6 wind\nSubject To\n heat: coal + gas + oil + wind >= 1\nEnd\n"
    )
    (tmp_path / "heat.lp").write_text(text)
    return fw.read_model(tmp_path / "heat.lp")


def test_a_model_matches_decisions_by_name(model):
    assert model.solution(mixed(Z)) == dict(zip(NAMES, Z, strict=True))
    assert model.solution({"oil": 1}) == {"coal": 0, "gas": 0, "oil": 1, "wind": 0}
    program = model.two_stage(["coal", "gas"], {"heat": [1, 2]})
    assert program.solution(pd.Series({"gas": 2, "coal": 1})) == {"coal": 1, "gas": 2}
    assert model.chance({"heat": [1, 2]}, ambiguity=None).violated({"gas": 1.5}) == 0.5
    with refused():
        model.solution(mistyped(mixed(Z)))


def test_a_model_matches_constraints_metrics_and_weights(model):
    ball, cap = fw.Wasserstein(0.5, metric=mixed(VARIANCES)), fw.constraints.Linear({"oil": 1}, upper=0.2)
    problem = model.problem(FRAME[NAMES[::-1]], ball, weights=SHUFFLED, constraints=cap)
    ball, cap = fw.Wasserstein(0.5, metric=VARIANCES), fw.constraints.Linear([0, 0, 1, 0], upper=0.2)
    assert_same_answer(problem, model.problem(COSTS, ball, weights=WEIGHTS.to_numpy(), constraints=cap))
    assert_same_answer(model.problem(WEIGHTED, ball, constraints=cap), problem)


def test_matrices_from_files_are_matched(tmp_path):
    FRAME.cov().loc[MIXED, NAMES[::-1]].to_csv(tmp_path / "covariance.csv", index_label="fuel")
    (tmp_path / "rows.csv").write_text("limit,oil,coal,wind,gas\ndirty,1,0.5,0,0\npiped,0,0,0,1\n")
    ball = fw.Wasserstein(1.0, metric=fw.read_table(tmp_path / "covariance.csv"))
    rows = fw.constraints.Linear(fw.read_table(tmp_path / "rows.csv"), upper={"piped": 0.1, "dirty": 0.3})
    by_label = fw.Problem(LINEAR, SIMPLEX, FRAME, ball, rows)
    ball = fw.Wasserstein(1.0, metric=np.cov(COSTS.T))
    rows = fw.constraints.Linear([[0.5, 0, 1, 0], [0, 1, 0, 0]], upper=[0.3, 0.1])
    assert_same_answer(by_label, fw.Problem(LINEAR, SIMPLEX, COSTS, ball, rows))


def test_an_item_called_weight_is_no_probability_of_a_chance_constraint():
    def fold(scenarios):
        above = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-5.5)])
        chance = Chance(above, scenarios, alpha=0.2, ambiguity=None)
        return fw.Problem(LINEAR, SIMPLEX, -scenarios, constraints=chance, weights=np.arange(30)).on(
            slice(20)
        )

    assert_same_answer(fold(FRAME.rename(columns={"wind": "weight"})), fold(COSTS))


def test_the_reading_says_that_the_columns_were_matched_to_a_labelled_set():
    result = solved(fw.Problem(LINEAR, fw.sets.Box(0, mixed(Z)), FRAME))
    assert "matched to the decision by label" in result.reading
