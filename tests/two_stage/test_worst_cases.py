from dataclasses import replace

import numpy as np
import pytest
from extensive import (
    Program,
    assert_proves,
    distance,
    dual_pieces,
    dual_vertex_optimum,
    loss_with,
    mean_with_tail,
    random_cost_optimum,
    random_first_stage,
    random_points,
    random_program,
    simple_recourse,
    vertex_optimum,
)

import pyfw_wdro as fw

Z = np.array([0.3, 0.8])
SCALES = np.array([0.5, 1.5, 1.0])
CORRELATED = np.array([[1, 0, 0], [0.8, 0.5, 0], [-0.4, 0.3, 1.2]])
SUPPORTS = pytest.mark.parametrize("support", [None, (0, np.inf), (-1, 5)], ids=["open", "half-open", "box"])
TAILS = pytest.mark.parametrize("tail", [None, (0.7, 1.5)], ids=["mean", "tail"])


def ball_of(root, radius=1.0, **options):
    return fw.Wasserstein(
        radius, metric=root @ root.T if np.tril(root, -1).any() else np.diag(root) ** 2, **options
    )


def assert_is_exact(program, first, points, ball, root, optimum, tail=None):
    """The value and the worst case of one decision, and then the solve. `optimum` takes `Z` or the first stage."""
    problem, value = fw.Problem(loss_with(program, tail), first.feasible, points, ball), optimum(Z)
    assert problem.oracle()(Z).value == pytest.approx(value, rel=1e-6)
    worst, (lower, upper) = fw.worst_case(problem, Z), ball.support or (-np.inf, np.inf)
    assert ((lower <= worst.scenarios) & (worst.scenarios <= upper)).all()
    assert distance(worst, points, ball, root) <= ball.radius * (1 + 1e-6)
    assert np.bincount(worst.origins, worst.weights) == pytest.approx(1 / len(points))
    attained = mean_with_tail(program.values(Z, worst.scenarios), worst.weights, tail)
    assert attained == pytest.approx(value, rel=1e-5)  # a supremum at order 1 is only approached
    result = fw.solve(problem, workers=1)
    assert first.holds(result.decision)
    assert_proves(result, optimum(first))


def drawn(seed, random, shape=(3, 5, 2, 3), kind="continuous"):
    generator = np.random.default_rng(seed)
    program, first = random_program(generator, random, shape=shape), random_first_stage(generator, kind, 2)
    return program, first, random_points(generator, 4, shape[3])


@TAILS
@pytest.mark.parametrize("support", [None, (0, 4)], ids=["open", "box"])
@pytest.mark.parametrize(
    ("norm", "root"),
    [(1, np.diag(SCALES)), (2, np.diag(SCALES)), (2, CORRELATED), (np.inf, np.diag(SCALES))],
    ids=["1", "2", "correlated", "inf"],
)
@pytest.mark.parametrize("order", [1, 2, np.inf])
def test_random_costs_have_an_exact_worst_case_in_every_geometry(order, norm, root, support, tail):
    program, first, points = drawn(1, ("cost",))
    assert program.random_cost.any()
    ball = ball_of(root, 0.7, order=order, norm=norm, support=support)

    def optimum(z):
        return random_cost_optimum(program, z, points, ball, root, tail=tail)

    assert_is_exact(program, first, points, ball, root, optimum, tail)


@TAILS
@SUPPORTS
@pytest.mark.parametrize("kind", ["continuous", "integer"])
@pytest.mark.parametrize("random", [("right",), ("right", "decision")], ids="-".join)
def test_order_1_and_norm_1_match_the_program_on_every_vertex(random, kind, support, tail):
    program, first, points = drawn(2, random, kind=kind)
    ball = ball_of(np.diag(SCALES), 2.0, order=1, norm=1, support=support)

    def optimum(z):
        return vertex_optimum(program, z, points, 2.0, SCALES, support, tail=tail)

    assert_is_exact(program, first, points, ball, np.diag(SCALES), optimum, tail)


@pytest.mark.parametrize("seed", range(3))
def test_a_box_with_too_many_vertices_to_list_is_still_exact(seed):
    program, first, points = drawn(seed, ("right",), shape=(3, 3, 2, 12))
    ball = ball_of(np.eye(12), 15.0, order=1, norm=1, support=(-1, 6))

    def optimum(z):
        return dual_vertex_optimum(program, z, points, ball, np.eye(12))

    assert_is_exact(program, first, points, ball, np.eye(12), optimum)


@TAILS
@SUPPORTS
@pytest.mark.parametrize("order", [1, 2, np.inf])
def test_simple_recourse_in_tiers_is_exact_where_the_order_is_the_norm(order, support, tail):
    generator, root = np.random.default_rng(3), np.diag(SCALES[:2])
    program, first = simple_recourse(generator, 2), random_first_stage(generator, "continuous", 2)
    points, ball = random_points(generator, 4, 2), ball_of(root, order=order, norm=order, support=support)

    def optimum(z):
        return dual_vertex_optimum(program, z, points, ball, root, tail=tail)

    assert_is_exact(program, first, points, ball, root, optimum, tail)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("order", "norm"), [(2, 2), (1, 2), (2, 1), (np.inf, 2)])
def test_the_general_case_is_called_an_estimate_and_stays_below_the_exact_value(order, norm, seed):
    program, first, points = drawn(seed, ("right", "decision"), shape=(2, 3, 2, 3))
    ball = ball_of(np.diag(SCALES), order=order, norm=norm)
    exact = fw.Problem(fw.losses.MaxAffine(dual_pieces(program)), first.feasible, points, ball)
    result = fw.solve(fw.Problem(program.loss, first.feasible, points, ball), workers=1)
    least = dual_vertex_optimum(program, first, points, ball, np.diag(SCALES))
    value = exact.oracle()(result.decision).value
    assert (result.status, result.objective_is_exact) == ("converged", False)
    assert result.lower_bound <= least + 1e-7 * abs(least)
    assert result.objective <= value + 1e-7 * abs(value)
    if order < np.inf:  # no promise, but the search has found every piece that matters here
        assert value == pytest.approx(least, rel=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_the_search_for_the_pieces_of_simple_recourse_ends_under_a_half_open_support(seed):
    generator = np.random.default_rng(seed)
    program, first = simple_recourse(generator, 2, pieces=1), random_first_stage(generator, "continuous", 2)
    points, ball = random_points(generator, 5, 2), ball_of(np.eye(2), 2.0, support=(-np.inf, 5))
    result = fw.solve(fw.Problem(program.loss, first.feasible, points, ball), time_limit=10, workers=1)
    assert_proves(result, dual_vertex_optimum(program, first, points, ball, np.eye(2)))


def test_a_small_ball_whose_worst_case_escapes_is_proved():
    """The loss is `1 + |ξ − z|`, so the worst case adds the radius."""
    program = Program.of([1, 1], [[1, -1]], [[1]], [[1]], equal=True, offset=1)
    ball = ball_of(np.eye(1), 0.01, order=1, norm=1)
    problem = fw.Problem(program.loss, fw.sets.Box([0], [2]), [[3.0]], ball)
    assert_proves(fw.solve(problem, workers=1), 2.01)


def test_a_tail_of_random_costs_takes_the_whole_budget_far_out():
    """One unit is bought at the price ξ. A move in the tail counts `1 + 1/0.25` times."""
    program = Program.of([0], [[1]], [[-1]], [[0]], random_cost=1)
    ball = ball_of(np.eye(1), 2.0, order=1, support=(0, np.inf))
    problem = fw.Problem(loss_with(program, (0.75, 1)), fw.sets.Box([1], [2]), [[1.0], [2], [3], [4]], ball)
    assert problem.oracle()(np.ones(1)).value == pytest.approx(2.5 + 4 + 5 * 2, rel=1e-6)


# The decision and at most 1 unit of overtime must cover the sum of two demands.
CAPPED = Program.of([2], [[1]], [[1]], [[1, 1]], upper=1, first_stage=1)
DEMANDS = np.array([[1.0, 2], [2, 1], [0.5, 0.5]])


@pytest.mark.parametrize("support", [None, (0, np.inf), (0, 20)], ids=["open", "half-open", "too wide"])
@pytest.mark.parametrize(("order", "norm"), [(1, 1), (2, 2)])
def test_a_ball_that_reaches_a_scenario_without_recourse_shows_it_and_names_the_support(order, norm, support):
    ball = ball_of(np.eye(2), 0.1, order=order, norm=norm, support=support)
    with pytest.raises(fw.errors.NoRecourseError, match=r"scenario \[.*support"):
        fw.solve(fw.Problem(CAPPED.loss, fw.sets.Box([0], [10]), DEMANDS, ball), workers=1)


@pytest.mark.parametrize("integer", [False, True])
@pytest.mark.parametrize(("order", "norm"), [(1, 1), (2, 2)])
def test_feasibility_cuts_make_the_decision_cover_the_whole_support(order, norm, integer):
    ball = ball_of(np.eye(2), 0.1, order=order, norm=norm, support=(0, 4))
    feasible = fw.sets.Polytope([[1]], [10], integer=integer)
    result = fw.solve(fw.Problem(replace(CAPPED, first_stage=np.array([3.0])).loss, feasible, DEMANDS, ball))
    assert result.decision == pytest.approx([7])
