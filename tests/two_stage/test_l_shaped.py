from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from conic import KINDS, reweighted, some_reweighting
from extensive import (
    FIRST_STAGES,
    FirstStage,
    Program,
    TotalVariation,
    assert_proves,
    extensive_optimum,
    loss_with,
    random_first_stage,
    random_points,
    random_program,
    worst_mean,
)
from support import all_trees, is_member

import pyfw_wdro as fw

EVERYTHING = ("right", "cost", "decision", "matrix")
TAIL = (0.7, 1.5)
HALF_LINE = FirstStage(np.zeros(1), np.full(1, np.inf), np.zeros(1, bool), -np.ones(1), 0)


def solved(program, first, points, ambiguity=None, tail=None, weights=None):
    problem = fw.Problem(loss_with(program, tail), first.feasible, points, ambiguity, weights=weights)
    result = fw.solve(problem, workers=1)
    assert first.holds(result.decision)
    return result


@pytest.mark.parametrize("tail", [None, TAIL], ids=["mean", "tail"])
@pytest.mark.parametrize(("count", "integer"), [(1, 0), (5, 0), (200, 0), (1, 0.5), (4, 0.5)])
@pytest.mark.parametrize("kind", FIRST_STAGES)
def test_every_first_and_second_stage_reaches_the_optimum_of_the_extensive_form(kind, count, integer, tail):
    generator = np.random.default_rng(count)
    program, first = (
        random_program(generator, EVERYTHING, integer=integer),
        random_first_stage(generator, kind),
    )
    points, weights = random_points(generator, count), generator.uniform(0.01, 1, count)
    least = extensive_optimum(program, first, points, weights, tail)
    assert_proves(solved(program, first, points, None, tail, weights), least)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", FIRST_STAGES)
def test_feasibility_cuts_keep_the_decision_where_it_has_a_recourse(kind, seed):
    """The decision buys capacities that cost more than they save, so only the lack of a recourse keeps them up."""
    generator = np.random.default_rng(seed)
    program = Program.of(
        generator.uniform(0.1, 1, 4),
        generator.uniform(0, 1, (3, 4)),
        generator.uniform(2, 4, (3, 3)),
        np.eye(3),
        first_stage=generator.uniform(20, 30, 3),
        upper=0.3,
    )
    first, points = random_first_stage(generator, kind), random_points(generator, 150)
    assert np.isinf(program.value(np.zeros(3), points.max(axis=0)))
    assert_proves(solved(program, first, points), extensive_optimum(program, first, points))


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("integer", [False, True], ids=["continuous recourse", "integer recourse"])
@pytest.mark.parametrize("kind", FIRST_STAGES)
def test_a_scenario_that_no_decision_can_serve_is_shown(kind, integer, count):
    generator = np.random.default_rng(0)
    program = Program.of([1], [[1]], [[1, 1, 1]], [[1]], upper=5, integer=integer)
    points = np.insert(random_points(generator, count, 1), 2, 77, axis=0)
    with pytest.raises(fw.errors.NoRecourseError, match=r"scenario \[77\]"):
        solved(program, random_first_stage(generator, kind), points)


@pytest.mark.parametrize("integer", [False, True], ids=["continuous recourse", "integer recourse"])
def test_recourse_that_only_a_fractional_decision_has_is_no_empty_set(integer):
    """The row `w = ξ − z` with `0 ≤ w ≤ 0` asks for half a site."""
    program = Program.of([1], [[1]], [[1]], [[1]], equal=True, upper=0, integer=integer)
    site = fw.sets.Polytope(lower=[0], upper=[1], integer=True)
    with pytest.raises(fw.errors.NoRecourseError, match=r"scenario \[0.5\]"):
        fw.solve(fw.Problem(program.loss, site, np.full((300, 1), 0.5)), workers=1)


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("whole", [False, True])
def test_a_first_stage_without_bounds_is_solved_unless_the_objective_falls_for_ever(whole, count):
    """A newsvendor whose surplus costs 1 a unit, and who is paid for each unit ordered."""
    first, points = (
        replace(HALF_LINE, integer=np.array([whole])),
        1e3 * random_points(np.random.default_rng(0), count, 1),
    )
    program = Program.of([3, 1], [[1, -1]], [[1]], [[1]], equal=True, first_stage=-0.9)
    assert_proves(solved(program, first, points), extensive_optimum(program, first, points))
    with pytest.raises(fw.errors.UnboundedError):
        solved(replace(program, first_stage=np.array([-1.1])), first, points)


@pytest.mark.parametrize("count", [3, 300])
@pytest.mark.parametrize("integer", [False, True], ids=["continuous recourse", "integer recourse"])
@pytest.mark.parametrize("kind", FIRST_STAGES)
def test_an_optimum_of_exactly_0_is_proved(kind, integer, count):
    generator = np.random.default_rng(0)
    program = Program.of([3], [[1]], [[5, 5, 5]], [[1]], integer=integer)
    result = solved(program, random_first_stage(generator, kind), random_points(generator, count, 1))
    assert (result.status, result.objective) == ("optimal", 0)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", FIRST_STAGES)
def test_units_from_a_millionth_to_a_million_do_not_change_the_optimum(kind, seed):
    generator = np.random.default_rng(seed)
    program, first = random_program(generator, EVERYTHING), random_first_stage(generator, kind)
    points = random_points(generator, 40)
    rows, columns, costs = (
        10.0 ** generator.integers(-6, 7, count) for count in (*program.matrix.shape, None)
    )
    result = solved(program.rescaled(rows, columns, costs), first, points)
    assert_proves(result, costs * extensive_optimum(program, first, points))


@pytest.mark.parametrize("integer", [0, 0.5])
@pytest.mark.parametrize("name", ["choice", "trees", "constrained choice"])
def test_the_best_member_of_a_combinatorial_set_is_proved(name, integer):
    generator, graph, constraints = np.random.default_rng(2), nx.complete_graph(4), []
    program, points = (
        random_program(generator, shape=(4, 5, 6, 3), integer=integer),
        random_points(generator, 3),
    )
    feasible, members = fw.sets.SpanningTrees(graph), all_trees(graph)
    if name != "trees":
        pairs = [[first, second] for first in range(6) for second in range(first)]
        feasible, members = fw.sets.ChooseK(6, 2), np.eye(6)[pairs].sum(axis=1)
    values = np.array([program.values(z, points).mean() for z in members])
    if name == "constrained choice":
        best = members[values.argmin()]
        constraints, allowed = [fw.constraints.Linear(best, upper=1)], members @ best <= 1
        members, values = members[allowed], values[allowed]
    result = fw.solve(fw.Problem(program.loss, feasible, points, constraints=constraints), workers=1)
    assert is_member(result.decision, members)
    assert_proves(result, values.min())


def reweighting(kind, points, count):
    """The set, the scenarios that it weighs, and the dual of its worst mean."""
    if kind == "own":
        return TotalVariation(0.2), points[:count], TotalVariation(0.2).dual
    ambiguity = some_reweighting(kind, points, count)
    weighed = points if kind == "mmd" else points[:count]
    return ambiguity, weighed, lambda losses: reweighted(ambiguity, losses, points[:count])


@pytest.mark.parametrize("tail", [None, TAIL], ids=["mean", "tail"])
@pytest.mark.parametrize("kind", [*KINDS, "own"])
def test_every_reweighting_of_a_continuous_program_reaches_the_conic_optimum(kind, tail):
    generator = np.random.default_rng(3)
    program, first = random_program(generator, EVERYTHING), random_first_stage(generator, "continuous")
    points = random_points(generator, 23)
    ambiguity, weighed, risk = reweighting(kind, points, 20)
    least = extensive_optimum(program, first, weighed, None, tail, risk)
    assert_proves(solved(program, first, points[:20], ambiguity, tail), least)


@pytest.mark.parametrize("integer", [0, 0.5])
@pytest.mark.parametrize("first_kind", ["binary", "integer"])
@pytest.mark.parametrize("kind", [*KINDS, "own"])
def test_every_reweighting_of_an_integer_program_matches_enumeration(kind, first_kind, integer):
    generator = np.random.default_rng(4)
    program = random_program(generator, EVERYTHING, shape=(3, 4, 2, 3), integer=integer)
    first, points = random_first_stage(generator, first_kind, 2), random_points(generator, 7)
    ambiguity, weighed, risk = reweighting(kind, points, 5)
    least = min(worst_mean(program.values(z, weighed), risk) for z in first.members())
    assert_proves(solved(program, first, points[:5], ambiguity), least)


@pytest.mark.parametrize("first_kind", ["continuous", "mixed"])
@pytest.mark.parametrize("kind", ["rows", "groups", "own"])
def test_a_polyhedral_reweighting_of_integer_recourse_takes_continuous_decisions(kind, first_kind):
    generator = np.random.default_rng(5)
    program, first = random_program(generator, integer=0.5), random_first_stage(generator, first_kind)
    points = random_points(generator, 5)
    ambiguity, _, risk = reweighting(kind, points, 5)
    assert_proves(
        solved(program, first, points, ambiguity), extensive_optimum(program, first, points, risk=risk)
    )


def test_integer_recourse_under_a_wasserstein_ball_is_refused():
    generator = np.random.default_rng(0)
    program, first = random_program(generator, integer=0.5), random_first_stage(generator, "binary")
    with pytest.raises(fw.errors.UnsupportedError, match=r"(?i)integer"):
        solved(program, first, random_points(generator, 5), fw.Wasserstein(1))
