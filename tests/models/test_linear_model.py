import pickle
from dataclasses import replace

import cvxpy as cp
import highspy
import numpy as np
import pytest
from conic import DUAL, KINDS, reweighted, root_of, some_reweighting, worst_case
from plans import (
    CONSTANT,
    COSTS,
    NAMES,
    ROWS,
    UNCERTAIN,
    UPPER,
    certain_part,
    least,
    minimum,
    named,
    past_costs,
    plan,
    rows_on,
)
from support import dense_metric

import pyfw_wdro as fw

PAST = past_costs(12)
SIGNS = {"min": 1, "max": -1}
LEVEL, WEIGHT = 0.75, 0.5
both_senses = pytest.mark.parametrize("sense", SIGNS)
both_risks = pytest.mark.parametrize("tail", [False, True], ids=["mean", "cvar"])


def senses_and_risks(cases):
    """Each case in both senses and under both risk measures, with the two pairings in turn."""
    return [
        (*case, sense, (at + turn) % 2 == 1)
        for at, case in enumerate(cases)
        for turn, sense in enumerate(SIGNS)
    ]


def problem_of(folder, sense, ambiguity, tail=False, costs=PAST, integer=True, **options):
    risk = {"cvar": LEVEL, "cvar_weight": WEIGHT} if tail else {}
    return plan(folder, sense, integer).problem(named(SIGNS[sense] * costs), ambiguity, **risk, **options)


def padded(sense, ambiguity, costs, tail=False):
    """The same problem by hand, with no integer variable. A last variable, fixed at 1, carries the constant."""
    table = np.tile(np.r_[COSTS, CONSTANT], (len(costs), 1))
    table[:, UNCERTAIN] = costs
    sides = [
        (np.r_[row, 0], upper) if upper < np.inf else (-np.r_[row, 0], -lower)
        for row, lower, upper in ROWS.values()
    ]
    feasible = fw.sets.Polytope(
        *map(np.array, zip(*sides, strict=True)),
        lower=np.eye(6)[5],
        upper=np.r_[UPPER, 1],
    )
    loss = fw.losses.MeanCVaR(fw.losses.Linear(), LEVEL, WEIGHT) if tail else fw.losses.Linear()
    return fw.Problem(loss, feasible, SIGNS[sense] * table, ambiguity, sense=sense)


def risk_of(losses, tail):
    """The mean, or the mean-CVaR, as an expression for each scenario whose mean is to be minimised."""
    if not tail:
        return losses
    threshold = cp.Variable()
    return losses + WEIGHT * (threshold + cp.pos(losses - threshold) / (1 - LEVEL))


def check_solved(problem, sense, expected):
    result = fw.solve(problem, prove=True)
    assert result.status == "optimal"
    assert SIGNS[sense] * result.objective == pytest.approx(expected, rel=2e-5)
    assert SIGNS[sense] * result.bound <= expected + 1e-5 * abs(expected)
    return result


def test_a_model_shows_its_names_its_sense_and_its_size(tmp_path):
    model = plan(tmp_path, "max")
    assert (model.variables, model.rows, model.sense) == (NAMES, tuple(ROWS), "max")
    assert model.size == (5, 1, 4, 11)
    assert model.costs == dict(zip(NAMES, -COSTS, strict=True))
    assert model.row("Hours") == "2 make(1,1) + 1.5 make(1,2) + make(2,1) - time <= 14"
    assert all(part in repr(model) for part in ("maximise", "5 variables (1 integer)", "make(1,1)", "4 rows"))


@both_senses
def test_without_costs_it_is_the_model_as_stated(tmp_path, sense):
    expected = least(lambda z, fixed: minimum(COSTS @ z + CONSTANT, rows_on(z) + fixed))
    assert check_solved(plan(tmp_path, sense).problem(), sense, expected).labels == NAMES


# Each with its order, norm, metric and whether it has a support.
BALLS = [
    (2, 2, "mahalanobis", False),
    (2, 2, "scaled", True),
    (2, 1, "identity", False),
    (2, np.inf, "scaled", False),
    (1, 2, "mahalanobis", False),
    (1, 1, "scaled", True),
    (1, np.inf, "identity", True),
]


@pytest.mark.parametrize(("order", "norm", "metric", "boxed", "sense", "tail"), senses_and_risks(BALLS))
def test_a_ball_agrees_with_the_conic_dual(tmp_path, sense, tail, order, norm, metric, boxed):
    support = np.array([PAST.min(axis=0) - 0.1, PAST.max(axis=0) + 0.1])
    ball = fw.Wasserstein(
        0.7, order=order, norm=norm, metric=metric, support=tuple(support) if boxed else None
    )

    def solve(z, fixed):
        # The conic dual takes a decision as long as a scenario, so the certain part is stated as a constant.
        uncertain = cp.Variable(3)
        piece = fw.losses.Piece(matrix=1, linear=np.zeros(3), constant=certain_part(z))
        loss = fw.losses.MaxAffine([piece])
        loss = fw.losses.MeanCVaR(loss, LEVEL, WEIGHT) if tail else loss
        return worst_case(loss, PAST, ball, uncertain, [uncertain == z[UNCERTAIN], *rows_on(z), *fixed])

    own = replace(ball, support=tuple(np.sort(SIGNS[sense] * support, axis=0))) if boxed else ball
    check_solved(problem_of(tmp_path, sense, own, tail), sense, least(solve))


@both_senses
@both_risks
@pytest.mark.parametrize("norm", DUAL)
def test_a_ball_of_order_infinity_agrees_with_its_closed_form(tmp_path, sense, tail, norm):
    root = root_of(dense_metric("scaled", PAST))

    def solve(z, fixed):
        losses = PAST @ z[UNCERTAIN] + certain_part(z) + 0.5 * cp.norm(root.T @ z[UNCERTAIN], DUAL[norm])
        return minimum(cp.mean(risk_of(losses, tail)), rows_on(z) + fixed)

    ball = fw.Wasserstein(0.5, order=np.inf, norm=norm, metric="scaled")
    check_solved(problem_of(tmp_path, sense, ball, tail), sense, least(solve))


@pytest.mark.parametrize(("kind", "sense", "tail"), senses_and_risks(zip(KINDS)))
def test_a_reweighting_set_agrees_with_its_dual(tmp_path, sense, tail, kind):
    points = past_costs(16)
    ambiguity = some_reweighting(kind, points, 12)

    def solve(z, fixed):
        losses = (points if kind == "mmd" else points[:12]) @ z[UNCERTAIN] + certain_part(z)
        objective, dual = reweighted(ambiguity, risk_of(losses, tail), points[:12])
        return minimum(objective, rows_on(z) + fixed + dual)

    own = some_reweighting(kind, SIGNS[sense] * points, 12)
    check_solved(problem_of(tmp_path, sense, own, tail, points[:12]), sense, least(solve))


@pytest.mark.parametrize(
    ("ambiguity", "sense", "tail"),
    [
        (None, "max", True),
        *((fw.Moments(0.5, 1.5), sense, tail) for sense in SIGNS for tail in (False, True)),
        (fw.Wasserstein("auto"), "min", True),
        (fw.Wasserstein("auto"), "max", False),
        (fw.Wasserstein(fw.Confidence(0.9)), "max", False),
        (fw.ChiSquared(fw.CrossValidation(folds=2, shuffle=True)), "min", False),
    ],
)
def test_every_figure_is_that_of_the_problem_padded_by_hand(tmp_path, sense, tail, ambiguity):
    costs = past_costs(20)
    ours = fw.solve(problem_of(tmp_path, sense, ambiguity, tail, costs, integer=False), held_out=True)
    theirs = fw.solve(padded(sense, ambiguity, costs, tail), held_out=True)
    for name in ("radius", "objective", "bound", "empirical", "expected"):
        assert getattr(ours, name) == pytest.approx(getattr(theirs, name), rel=2e-3), name


@both_senses
@both_risks
def test_the_evidence_is_in_the_models_names_and_includes_the_constant(tmp_path, sense, tail):
    sign, later = SIGNS[sense], past_costs(8, seed=1)
    problem = problem_of(tmp_path, sense, fw.Wasserstein(2.0), tail)
    result = fw.solve(problem)
    z = result.decision

    worst = fw.worst_case(problem, result)
    assert worst.names == tuple(named(PAST))
    assert {move.name for move in worst.moves} == {NAMES[at] for at in UNCERTAIN if z[at]}
    assert all(sign * move.shift > 0 for move in worst.moves)
    assert worst.losses == pytest.approx(worst.scenarios @ z[UNCERTAIN] + sign * certain_part(z))
    assert worst.objective == pytest.approx(result.objective)

    comparison = fw.compare(problem, result, test=dict(reversed(named(sign * later).items())))
    assert comparison.losses["test"][1] == pytest.approx(sign * (later @ z[UNCERTAIN] + certain_part(z)))
    assert (sign * comparison.losses["shift of 1 sd"]).mean() > (sign * comparison.losses["test"]).mean()

    fw.export(tmp_path / "plan.csv", result)
    assert '"make(1,2)"' in (tmp_path / "plan.csv").read_text("utf-8")
    result.save(tmp_path / "plan.json")
    assert plan(tmp_path).solution(fw.load(tmp_path / "plan.json")) == dict(zip(NAMES, z, strict=True))


def test_the_loss_can_be_wrapped_or_replaced_like_any_other(tmp_path):
    plain, asked = (problem_of(tmp_path, "max", fw.Wasserstein(0.5), tail) for tail in (False, True))
    loss = fw.losses.MeanCVaR(plain.loss, LEVEL, WEIGHT)
    rebuilt = fw.Problem(loss, plain.feasible, plain.scenarios, plain.ambiguity, sense=plain.sense)
    expected = fw.solve(asked)
    for problem in (rebuilt, replace(plain, loss=loss), pickle.loads(pickle.dumps(asked))):
        result = fw.solve(problem)
        assert (result.objective, result.labels) == (pytest.approx(expected.objective), NAMES)


def test_weights_count_like_repeated_rows_and_further_constraints_hold(tmp_path):
    cap = fw.constraints.Linear(np.eye(5)[0], upper=1)
    weighted = problem_of(tmp_path, "min", None, True, weights=[3, 0, *[1] * 10], constraints=cap)
    repeated = problem_of(tmp_path, "min", None, True, PAST[[0, 0, 0, *range(2, 12)]], constraints=[cap])
    result = fw.solve(weighted)
    assert result.objective == pytest.approx(fw.solve(repeated).objective)
    assert result.decision[0] <= 1


def test_a_solution_file_is_read_by_highs(tmp_path):
    model = plan(tmp_path)
    result = fw.solve(model.problem(named(PAST), fw.Wasserstein(1.0)))
    model.write_solution(tmp_path / "plan.sol", result)
    highs = highspy.Highs()
    highs.silent()
    highs.readModel(str(tmp_path / "plan.lp"))
    assert highs.readSolution(str(tmp_path / "plan.sol"), 0) == highspy.HighsStatus.kOk
    assert dict(zip(highs.getLp().col_names_, highs.getSolution().col_value, strict=True)) == model.solution(
        result
    )


def test_an_answer_goes_back_only_to_its_own_model(tmp_path):
    model = plan(tmp_path)
    other = fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.Simplex(5), [COSTS]))
    with pytest.raises(fw.errors.InputError, match="other variables"):
        model.solution(other)
    with pytest.raises(fw.errors.UnsupportedError, match=r"model\.solution"):
        model.write_back(np.zeros(5))


def test_a_model_that_only_its_radius_bounds_is_solved_and_says_why_it_has_no_comparison(tmp_path):
    (tmp_path / "ray.lp").write_text("min\n obj: a + b\nst\n demand: a + b >= 10\nend\n")
    costs = np.tile([-3.0, 2.0], 10)  # buying more pays on average, but by less than a standard deviation
    problem = fw.read_model(tmp_path / "ray.lp").problem({"a": costs}, fw.Wasserstein("auto"))
    result = fw.solve(problem)
    assert (result.radius, result.objective) == (1, pytest.approx(10))
    with pytest.raises(fw.errors.UnboundedError, match=r"ERM has none to compare.*variable a"):
        fw.compare(problem, result)
