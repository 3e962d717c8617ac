from fractions import Fraction

import numpy as np
import pytest
from badly_scaled import exact, linear_program
from hypothesis import given
from support import generators

from pyfw_wdro.errors import EmptySetError, UnboundedError
from pyfw_wdro.highs.refinement import refined
from pyfw_wdro.linear.certificate import LinearProgram, certified, proves_empty
from pyfw_wdro.linear.formulation import Rows
from pyfw_wdro.sets.protocols import formulation_of


def random_program(generator):
    """A program in wild units, and its exact optimum."""
    region = linear_program(generator)
    formulation, costs = (
        formulation_of(region.feasible),
        generator.standard_normal(2) * 10.0 ** generator.integers(-6, 7, 2),
    )
    best = min(exact(costs) @ vertex for vertex in region.candidates([]))
    return LinearProgram(costs, formulation.lower, formulation.upper, formulation.matrix), best


@given(generators)
def test_any_multipliers_give_a_bound(generator):
    program, best = random_program(generator)
    good = refined(program)
    for noise in (0, 1e-15, 1e-9, 1e-3, 10):
        duals = good.duals * (1 + noise * generator.standard_normal(3))
        assert Fraction(certified(program, good.point, duals).bound) <= best


@given(generators)
def test_refinement_reaches_the_exact_optimum(generator):
    program, best = random_program(generator)
    found = refined(program)
    assert (program.rows.excess(found.point) <= 1e-14 * program.rows.terms(found.point)).all()
    assert found.value == pytest.approx(float(best), rel=1e-10, abs=0)
    assert found.bound == pytest.approx(float(best), rel=1e-7, abs=0)  # a tenth of the default tolerance


def test_a_wrong_sign_on_an_unbounded_column_proves_nothing():
    rows = Rows.dense(np.ones((1, 2)), -np.inf, 1e10)
    program = LinearProgram(np.array([-1e-10, -2e-10]), np.zeros(2), np.full(2, np.inf), rows)
    assert certified(program, np.zeros(2), np.zeros(1)).bound == -np.inf
    assert refined(program).bound == pytest.approx(-2)


def test_a_gain_in_the_eleventh_digit_is_not_taken_for_rounding():
    rows = Rows.dense(np.array([[-1.0, 1.0]]), -np.inf, 0.0)
    program = LinearProgram(np.array([1.0, -1 - 2.0**-35]), np.zeros(2), np.full(2, 2.0**40), rows)
    assert certified(program, np.zeros(2), np.array([-1.0])).bound <= -32


def test_emptiness_far_below_the_solvers_tolerance_is_proved():
    rows = Rows.dense(np.array([[1.0, 1.0], [1.0, 1.0]]), [2e-12, -np.inf], [np.inf, 1e-12])
    program = LinearProgram(np.ones(2), np.zeros(2), np.ones(2), rows)
    assert proves_empty(program, np.array([1.0, -1.0]))
    assert not proves_empty(program, np.array([1.0, 0.0]))
    with pytest.raises(EmptySetError):
        refined(program)


def test_a_true_ray_is_reported():
    rows = Rows.dense(np.array([[1.0, -1e-9]]), -np.inf, 1.0)
    with pytest.raises(UnboundedError):
        refined(LinearProgram(np.array([-1.0, 0.0]), np.zeros(2), np.full(2, np.inf), rows))
