import numpy as np
import pytest

from pyfw_wdro.oracles.differences import finite_differences

POINTS = np.array([[0.0, 2.0], [1.0, -3.0]])
STEPS = np.diag([1e-3, 1e-5])


def absolute_sum(moves):
    return np.abs(POINTS[:, None] + moves).sum(axis=2)


def test_one_sided_differences_tell_the_two_sides_of_a_kink_apart():
    found = finite_differences(absolute_sum, STEPS)
    forward, backward = found.one_sided(np.abs(POINTS).sum(axis=1))
    assert forward == pytest.approx(np.array([[1, 1], [1, -1]]))
    assert backward == pytest.approx(np.array([[-1, 1], [1, -1]]))
    assert found.central() == pytest.approx((forward + backward) / 2)


def test_a_step_that_a_bound_stops_leaves_the_other_side():
    def confine(moves):
        return np.maximum(moves, [0, -np.inf] - POINTS[:, None])

    assert finite_differences(absolute_sum, STEPS, confine).central()[:, 0] == pytest.approx([1, 1])
