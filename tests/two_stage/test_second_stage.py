from dataclasses import replace

import numpy as np
import pytest
from extensive import Program, random_points, random_program
from scipy import sparse

import pyfw_wdro as fw

EVERYTHING = ("right", "cost", "decision", "matrix")
BOX = fw.sets.Box(np.zeros(3), 3)


def losses(program, z, points):
    return fw.Problem(program.loss, BOX, points).losses(z)


@pytest.mark.parametrize("degenerate", [False, True])
@pytest.mark.parametrize("integer", [0, 0.4, 1])
@pytest.mark.parametrize("random", [*((name,) for name in EVERYTHING), EVERYTHING], ids="-".join)
def test_each_loss_is_the_optimum_of_its_scenarios_program(random, integer, degenerate):
    generator = np.random.default_rng(1)
    program = random_program(generator, random, shape=(5, 7, 3, 3), integer=integer, degenerate=degenerate)
    points = random_points(generator, 4, degenerate=degenerate)
    problem = fw.Problem(program.loss, BOX, points)
    for z in random_points(generator, 2, degenerate=degenerate) / 2:  # the second starts from kept bases
        assert problem.losses(z) == pytest.approx(program.values(z, points), rel=1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_the_gradients_hold_when_everything_is_random(seed):
    generator = np.random.default_rng(seed)
    loss = random_program(generator, EVERYTHING).loss
    assert fw.check_loss(loss, generator.uniform(0.5, 2, 3), random_points(generator, 7)) is None


@pytest.mark.parametrize("integer", [0, 0.4])
@pytest.mark.parametrize("seed", range(5))
def test_units_from_a_millionth_to_a_million_do_not_change_the_loss(seed, integer):
    generator = np.random.default_rng(seed)
    program, points = random_program(generator, EVERYTHING, integer=integer), random_points(generator, 4)
    rows, columns, costs = (
        10.0 ** generator.integers(-6, 7, count) for count in (*program.matrix.shape, None)
    )
    rescaled = program.rescaled(rows, np.where(program.integer, 1, columns), costs)
    assert losses(rescaled, [1, 0.5, 2], points) / costs == pytest.approx(
        program.values([1, 0.5, 2], points), rel=1e-7
    )


@pytest.mark.parametrize("penalty", [20, 1e8, 1e11])
@pytest.mark.parametrize("seed", range(3))
def test_huge_penalties_and_capacities_hide_no_small_cost(seed, penalty):
    generator = np.random.default_rng(seed)
    program, points = random_program(generator, penalty=penalty), random_points(generator, 5)
    capped = replace(program, lower=program.lower.clip(min=-1e9), upper=program.upper.clip(max=1e9))
    assert losses(capped, [1, 0.5, 2], points) == pytest.approx(program.values([1, 0.5, 2], points), rel=1e-9)


@pytest.mark.parametrize("integer", [False, True])
def test_a_second_stage_of_900_rows_has_its_closed_form(integer):
    """A shortfall of each of 900 demands is bought at a price of its own."""
    generator, rows = np.random.default_rng(0), 900
    prices, supply, demand = generator.uniform(1, 2, rows), *generator.random((2, rows, 3))
    loss = fw.losses.Recourse(
        cost=prices, matrix=sparse.eye_array(rows), decision=supply, scenario=demand, integer=integer
    )
    points, z = random_points(generator, 3), np.array([1, 0.5, 2])
    short = (points @ demand.T - supply @ z).clip(min=0)
    assert fw.Problem(loss, BOX, points).losses(z) == pytest.approx(
        (np.ceil(short) if integer else short) @ prices, rel=1e-9
    )


@pytest.mark.parametrize(
    "program",
    [
        Program.of([1], [[1]], [[1, 0, 0]], [[1]], upper=2),
        Program.of([1], [[1], [0]], [[0, 0, 0], [1, 0, 0]], [[1], [0.5]]),
        Program.of([1], [[2]], [[1, 0, 0]], [[1]], equal=True, integer=True),
    ],
    ids=["a bound", "a row without recourse variables", "parity"],
)
def test_the_scenario_without_a_recourse_is_the_one_that_is_shown(program):
    with pytest.raises(fw.errors.NoRecourseError, match=r"scenario \[4\]") as caught:
        losses(program, [1, 0, 0], [[1], [4], [1]])
    assert caught.value.scenario == pytest.approx([4])


@pytest.mark.parametrize("integer", [False, True])
def test_a_second_stage_without_a_lowest_cost_is_refused(integer):
    program = Program.of([2], [[1]], [[1, 0, 0]], [[1]], random_cost=-1, integer=integer)
    assert losses(program, [0, 0, 0], [[1]]) == pytest.approx([1])
    with pytest.raises(fw.errors.UnboundedError):
        losses(program, [0, 0, 0], [[1], [3]])
