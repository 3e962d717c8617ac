from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from conic import KINDS, reweighted, some_reweighting
from support import dense_metric

import pyfw_wdro as fw

GAIN, SHARES = np.array([1.0, 1.2, 1.5]), fw.sets.Polytope(np.ones((1, 3)), [1])
POINTS = (
    np.random.default_rng(0).standard_normal((50, 3))
    * np.sqrt([0.5, 1, 1.5])
    * np.repeat([1, 1.5], [30, 20])[:, None]
)
ROWS = POINTS[:30]
SQUARE = fw.losses.Custom(
    lambda z, xi: (xi @ z) ** 2 - 1,
    lambda z, xi: 2 * (xi @ z)[:, None] * xi,
    lambda z, xi: 2 * np.outer(xi @ z, z),
    convex=True,
)
ABOVE = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-1)])


def best(chance, engine="embedded", feasible=SHARES):
    return fw.solve(fw.Problem(fw.losses.Linear(), feasible, [-GAIN], constraints=[chance]), engine=engine)


def conic(z, *limits):
    return cp.Problem(cp.Minimize(-GAIN @ z), [z >= 0, cp.sum(z) <= 1, *limits]).solve(cp.CLARABEL)


def test_the_baselines_are_the_scenario_approach_and_the_empirical_cvar(engine):
    z = cp.Variable(3)
    every = best(fw.constraints.Chance(SQUARE, ROWS, alpha=0, ambiguity=None), engine)
    assert (every.status, every.objective) == (
        "optimal",
        pytest.approx(conic(z, cp.abs(ROWS @ z) <= 1), rel=1e-5),
    )
    least = conic(z, cp.sum_largest(cp.square(ROWS @ z), 3) <= 3)
    for nothing in (None, fw.Wasserstein(0), fw.MMD(0, support=(-9, 9)), fw.KullbackLeibler(0)):
        assert best(
            fw.constraints.Chance(SQUARE, ROWS, alpha=0.1, ambiguity=nothing), engine
        ).objective == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize("radius", [0.05, 0.5, "auto"])
def test_a_nonlinear_constraint_under_wasserstein_matches_its_closed_form(radius, engine):
    chance = fw.constraints.Chance(SQUARE, ROWS, alpha=0.1, ambiguity=fw.Wasserstein(radius))
    z, size = cp.Variable(3), chance.radius(GAIN) if radius == "auto" else radius
    # The tail's root mean square rises by radius/√α deviations. Its square is at most 1 when the root is.
    root, spread = cp.Variable(), cp.norm(np.linalg.cholesky(dense_metric("mahalanobis", ROWS)).T @ z)
    level, excess = cp.Variable(), cp.Variable(30, nonneg=True)
    limits = [cp.quad_over_lin(row @ z, root) <= level + excess[at] for at, row in enumerate(ROWS)]
    least = conic(z, *limits, level + cp.mean(excess) / 0.1 <= root, root + size / np.sqrt(0.1) * spread <= 1)
    result = best(chance, engine)
    assert (result.status, result.objective) == ("converged", pytest.approx(least, rel=1e-5))
    assert chance.worst(result.decision) <= 1e-6
    assert chance.violated(result.decision, POINTS) == np.mean(np.abs(POINTS @ result.decision) > 1)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("support", [None, (-90, 90)])
def test_an_affine_constraint_is_exact_and_proved(order, support):
    z = cp.Variable(3)
    margin = 0.1 / 0.1 ** (1 / order) * cp.norm(z)
    least = conic(z, cp.sum_largest(ROWS @ z, 3) / 3 + margin <= 1)
    ball = fw.Wasserstein(0.1, order=order, metric="identity", support=support)
    result = best(fw.constraints.Chance(ABOVE, ROWS, alpha=0.1, ambiguity=ball))
    assert (result.status, result.objective) == ("optimal", pytest.approx(least, rel=1e-5))


@pytest.mark.parametrize("kind", KINDS)
def test_reweighting_and_kernel_sets_match_their_conic_constraints(kind):
    z, threshold, ambiguity = cp.Variable(3), cp.Variable(), some_reweighting(kind, POINTS, 30).at(0.03)
    excess = cp.pos(cp.square((POINTS if kind == "mmd" else ROWS) @ z) - 1 + threshold)
    worst, limits = reweighted(ambiguity, excess, ROWS)
    result = best(fw.constraints.Chance(SQUARE, ROWS, alpha=0.2, ambiguity=ambiguity))
    assert (result.status, result.objective) == (
        "optimal",
        pytest.approx(conic(z, *limits, worst <= 0.2 * threshold), rel=1e-5),
    )


def test_a_knapsack_with_uncertain_weights_matches_enumeration():
    weights = np.random.default_rng(0).uniform(0.1, [0.4, 0.5, 0.9], (30, 3))
    chance = fw.constraints.Chance(ABOVE, weights, alpha=0.1)
    allowed = [z for z in np.array(list(np.ndindex(2, 2, 2)), float) if chance.worst(z) <= 0]
    assert 2 < len(allowed) < 7
    assert best(chance, feasible=fw.sets.Knapsack(np.ones(3), 3)).objective == min(-GAIN @ z for z in allowed)


def test_the_default_says_that_it_is_an_estimate_and_a_given_radius_does_not():
    chance = fw.constraints.Chance(ABOVE, ROWS, alpha=0.1)
    result, radius = best(chance), chance.radius(GAIN)
    given = best(replace(chance, ambiguity=fw.Wasserstein(radius)))
    assert (result.status, result.objective) == ("optimal", given.objective)
    assert chance.worst(result.decision) == pytest.approx(0, abs=1e-6)
    (note,) = result.notes
    assert f"radius, {radius}," in note
    assert "is an estimate" in note
    assert given.notes == ()


@pytest.mark.parametrize("alpha", [0.01, 0.05, 0.2, 0.5, 0.9])
def test_the_default_is_refused_only_where_the_rows_too_often_miss_the_tail(alpha):
    needed = next(count for count in range(1, 999) if (1 - alpha) ** count <= 0.1)
    rows = np.random.default_rng(0).uniform(1, 2, (needed, 3))
    chance = fw.constraints.Chance(ABOVE, rows, alpha=alpha)
    assert best(chance).status == "optimal"
    if needed > 1:
        with pytest.raises(fw.errors.InputError, match=f"needs {needed} scenarios"):
            best(replace(chance, scenarios=rows[1:]))
    given = fw.Wasserstein(0.1, metric="identity")
    assert best(replace(chance, scenarios=rows[:1], ambiguity=given)).status == "optimal"


@pytest.mark.parametrize("ambiguity", [fw.Wasserstein("auto"), fw.MMD(0.05, points=POINTS[30:])])
def test_a_solve_does_not_depend_on_earlier_uses_of_its_chance_constraint(ambiguity):
    fresh, used = (fw.constraints.Chance(SQUARE, ROWS, alpha=0.1, ambiguity=ambiguity) for _ in range(2))
    used.worst([30, -20, 1])
    best(used, feasible=fw.sets.Box(np.zeros(3), [0.1, 0.1, 2]))
    assert best(used).decision.tolist() == best(fresh).decision.tolist()


def test_other_scenarios_get_a_radius_of_their_own():
    chance = fw.constraints.Chance(ABOVE, ROWS, alpha=0.1)
    first, second = chance.radius(GAIN), replace(chance, scenarios=np.exp(ROWS)).radius(GAIN)
    assert first < second == fw.constraints.Chance(ABOVE, np.exp(ROWS), alpha=0.1).radius(GAIN)


def test_the_tail_of_a_custom_loss_is_that_of_the_exact_one():
    linear = fw.losses.Custom(lambda z, xi: xi @ z, lambda z, xi: xi, convex=True)
    problems = [
        fw.Problem(fw.losses.MeanCVaR(each, 0.85), SHARES, ROWS, fw.Wasserstein(0.4))
        for each in (linear, fw.losses.Linear())
    ]
    searched, exact = (problem.oracle()(GAIN) for problem in problems)
    assert (searched.value, *searched.grad_z) == pytest.approx((exact.value, *exact.grad_z), rel=1e-6)
    first, second = (fw.worst_case(problem, GAIN) for problem in problems)
    assert first.weights @ first.scenarios == pytest.approx(second.weights @ second.scenarios, abs=1e-5)


@pytest.mark.parametrize(
    ("g", "options", "message"),
    [
        (SQUARE, {"alpha": 10}, "such as 0.05"),
        (SQUARE, {"alpha": 0}, "ambiguity=None"),
        (SQUARE, {"ambiguity": fw.MMD()}, "State its support"),
        (SQUARE, {"ambiguity": fw.Wasserstein(0.1, order=1)}, "worst case is infinite"),
        (SQUARE, {"alpha": 0.05}, "needs 45 scenarios.*has 30"),
        (SQUARE, {"ambiguity": 0.1}, "must be None or a set"),
        (fw.losses.Custom(SQUARE.value, SQUARE.grad_z), {}, "not declared convex"),
        (fw.losses.MaxAffine([fw.losses.Piece(constant=1)]), {}, "empty"),
    ],
)
def test_what_cannot_be_enforced_is_refused(g, options, message):
    with pytest.raises(fw.errors.InputError, match=message):
        best(fw.constraints.Chance(g, ROWS, **{"alpha": 0.1, **options}))


def test_a_problem_refuses_an_ambiguity_set_without_an_oracle():
    class Unfinished(fw.ambiguity.AmbiguitySet):
        radius = 1.0

    with pytest.raises(TypeError, match=r"abstract method.*fit"):
        fw.Problem(fw.losses.Linear(), SHARES, ROWS, Unfinished())


def test_a_fold_sees_only_its_own_rows_of_a_chance_constraint_on_the_problems_scenarios():
    rows = np.random.default_rng(0).uniform(0.5, 1.5, (60, 3))
    changed = rows.copy()
    changed[-1] = 4  # no fold is solved on the last row

    def first_held_out(weights):
        chance = fw.constraints.Chance(ABOVE, weights)
        problem = fw.Problem(fw.losses.Linear(), fw.sets.Box(np.zeros(3), 5), -weights, constraints=[chance])
        return fw.solve(problem, held_out=True).held_out.losses[0, :-1]

    assert first_held_out(changed) == pytest.approx(first_held_out(rows))


COUNTS = np.arange(30) % 4  # some rows are absent


@pytest.mark.parametrize(
    ("alpha", "ambiguity"),
    [
        (0, None),
        (0.1, None),
        (0.1, fw.Wasserstein(0.1, metric="identity")),
        (0.2, fw.ChiSquared(0.1)),
        (0.2, fw.Moments(0.1)),
    ],
)
def test_a_chance_constraints_whole_number_weights_equal_repeated_rows(alpha, ambiguity):
    weighted = fw.constraints.Chance(ABOVE, 3 * ROWS, alpha=alpha, ambiguity=ambiguity, weights=COUNTS)
    repeated = replace(weighted, scenarios=3 * ROWS.repeat(COUNTS, axis=0), weights=None)
    assert best(weighted).objective == pytest.approx(best(repeated).objective, rel=1e-6)
    assert weighted.violated(GAIN) == pytest.approx(repeated.violated(GAIN))
    assert weighted.violated(GAIN, POINTS) == np.mean(POINTS @ GAIN > 1)
    fold = weighted.rebuilt(3 * ROWS[10:], slice(10, None))
    alone = replace(repeated, scenarios=3 * ROWS[10:].repeat(COUNTS[10:], axis=0))
    assert fold.worst(GAIN) == pytest.approx(alone.worst(GAIN))


def test_the_scenario_approach_meets_a_scenario_however_small_its_weight():
    chance = fw.constraints.Chance(ABOVE, [[0.5], [4.0]], alpha=0, ambiguity=None, weights=[1, 1e-30])
    assert chance.worst([1.0]) == pytest.approx(3)


def test_a_chance_constraint_takes_the_problems_weights_only_on_the_problems_scenarios():
    def held(rows, **options):
        chance = fw.constraints.Chance(ABOVE, rows, alpha=0.2, ambiguity=None, **options)
        problem = fw.Problem(fw.losses.Linear(), SHARES, -ROWS, constraints=[chance], weights=COUNTS + 1)
        return problem.constraints[0].worst(GAIN)

    def alone(rows):
        return fw.constraints.Chance(ABOVE, rows, alpha=0.2, ambiguity=None).worst(GAIN)

    assert held(ROWS) == pytest.approx(alone(ROWS.repeat(COUNTS + 1, axis=0)))
    assert held(ROWS, weights=np.ones(30)) == alone(ROWS) != pytest.approx(held(ROWS))
    assert held(POINTS[20:]) == alone(POINTS[20:])


def test_the_default_radius_goes_by_the_effective_number_of_scenarios():
    chance = fw.constraints.Chance(ABOVE, ROWS, alpha=0.1)
    assert replace(chance, weights=np.full(30, 0.1)).radius(GAIN) == chance.radius(GAIN)
    assert best(replace(chance, weights=np.linspace(1, 2, 30))).status == "optimal"
    with pytest.raises(fw.errors.InputError, match=r"needs 22 scenarios.*weights are worth 10"):
        best(replace(chance, weights=np.arange(30) < 10))
    with pytest.raises(fw.errors.InputError, match="chance constraint's weights has shape"):
        best(replace(chance, weights=[1, 2]))


@pytest.mark.parametrize("weights", [[1, 99], None])
def test_a_problem_with_other_weights_passes_those_on_to_its_chance_constraint(weights):
    rows = np.array([[1.0], [4.0]])
    chance = fw.constraints.Chance(ABOVE, rows, alpha=0.1, ambiguity=None)
    first = fw.Problem(fw.losses.Linear(), fw.sets.Box([0], [1]), rows, None, [chance], [99, 1], "max")
    # The worst tenth is all at 4, unless the first weights were kept.
    assert fw.solve(replace(first, weights=weights)).decision == pytest.approx([0.25])
    assert fw.solve(first).decision == pytest.approx([1 / 1.3])
