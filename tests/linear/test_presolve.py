import itertools

import numpy as np
from hypothesis import given, settings
from support import generators

from pyfw_wdro.errors import EmptySetError
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.linear.presolve import tightened

GRID = np.array(list(itertools.product((0, 1), (0, 1), (0, 1), range(-1, 3))), float)


def solutions(formulation):
    inside = ((formulation.lower <= GRID) & (formulation.upper >= GRID)).all(axis=1)
    return [point.tolist() for point in GRID[inside] if formulation.matrix.hold_at(point)]


@settings(max_examples=200)
@given(generators)
def test_tightening_keeps_exactly_the_same_solutions(generator):
    matrix = generator.integers(-5, 6, (2, 4)) * np.where(generator.random((2, 4)) < 0.25, 1e9, 1.0)
    ends = matrix @ GRID[generator.integers(len(GRID))] + generator.integers(-2, 4, 2)
    above, scale = generator.random(2) < 0.5, generator.choice([1.0, 0.1, 1e-7])
    rows = Rows.dense(
        matrix * scale, np.where(above, ends * scale, -np.inf), np.where(above, np.inf, ends * scale)
    )
    formulation = Formulation(GRID.min(axis=0), GRID.max(axis=0), np.ones(4, bool), [rows])
    try:
        kept = solutions(tightened(formulation))
    except EmptySetError:
        kept = []
    assert kept == solutions(formulation)


def test_a_big_m_falls_to_the_bound_that_other_rows_imply():
    rows = Rows.dense(np.array([[1.0, -1e9], [2.0, 0.0]]), -np.inf, [0, 100])
    formulation = Formulation(np.zeros(2), np.array([np.inf, 1]), np.array([False, True]), [rows])
    assert tightened(formulation).matrix.value.tolist() == [1, -50, 2]
