import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from support import generators

import pyfw_wdro as fw


@given(generators, st.sampled_from([5, 30, 80]), st.sampled_from([0.5, 5.0]))
def test_least_squares_on_an_l1_ball_matches_a_conic_solver(engine, generator, rows, radius):
    matrix, right = (
        generator.standard_normal((rows, 30)) * generator.uniform(0.05, 1, 30),
        generator.standard_normal(rows),
    )
    x = cp.Variable(30)
    least = cp.Problem(cp.Minimize(cp.sum_squares(matrix @ x - right)), [cp.norm1(x) <= radius]).solve(
        cp.CLARABEL
    )

    def both(x):
        residual = matrix @ x - right
        return residual @ residual, 2 * residual @ matrix

    result = fw.minimize(both, None, fw.sets.Ball(30, radius, norm=1), engine=engine, convex=True)
    assert result.objective == pytest.approx(least, abs=2e-6)
    assert result.frank_wolfe_gap <= 1e-6
    assert result.iterations < 200


@given(generators)
def test_a_function_that_is_far_from_quadratic_matches_a_conic_solver(engine, generator):
    matrix, x = 10 * generator.standard_normal((40, 15)), cp.Variable(15)
    least = cp.Problem(cp.Minimize(cp.log_sum_exp(matrix @ x)), [x >= -1, x <= 0.5]).solve(cp.CLARABEL)
    box = fw.sets.Box(-np.ones(15), 0.5)
    result = fw.minimize(
        lambda x: logsumexp(matrix @ x),
        lambda x: softmax(matrix @ x) @ matrix,
        box,
        engine=engine,
        convex=True,
    )
    assert result.status == "optimal"
    assert result.objective == pytest.approx(least, abs=2e-6)


@given(generators)
def test_without_convexity_it_ends_at_a_stationary_point_and_claims_no_more(engine, generator):
    matrix = generator.standard_normal((12, 12)) + np.eye(12)
    result = fw.minimize(
        lambda x: x @ matrix @ x, lambda x: (matrix + matrix.T) @ x, fw.sets.Simplex(12), engine=engine
    )
    slope = (matrix + matrix.T) @ result.decision
    assert slope @ result.decision - slope.min() < 1e-6
    assert (result.status, result.lower_bound) == ("converged", None)
