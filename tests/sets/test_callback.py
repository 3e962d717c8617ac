import numpy as np
import pytest
from support import distance_to

import pyfw_wdro as fw


def test_near_integers_are_snapped():
    assert fw.sets.Callback(lambda d: [0.9999999, -1e-9], 2).minimize([0, 1]).tolist() == [1, 0]
    mixed = fw.sets.Callback(lambda d: [0.9999999, 0.25], 2, convex=False)
    assert mixed.minimize([0, 1]).tolist() == [1, 0.25]


def test_a_tiny_set_is_not_snapped_to_zero():
    assert fw.sets.Callback(lambda d: [1e-8, 0], 2).minimize([0, 1]).tolist() == [1e-8, 0]


@pytest.mark.parametrize("returned", [None, [1.0], [np.nan, 0], "ab", [[1, 0], [0]]])
def test_a_bad_return_names_the_callback(returned):
    def my_oracle(direction):
        return returned

    with pytest.raises(fw.errors.InputError, match="callback 'my_oracle'"):
        fw.sets.Callback(my_oracle, 2).minimize([0, 1])


def test_reusing_a_buffer_and_spoiling_the_direction_are_harmless(engine):
    buffer, target = np.zeros(4), np.array([0.1, 0.2, 0.3, 0.4])

    def careless(direction):
        buffer[:] = np.arange(4) == direction.argmin()
        direction[:] = np.nan
        return buffer

    result = fw.minimize(*distance_to(target), fw.sets.Callback(careless, 4), engine=engine)
    assert result.decision == pytest.approx(target, abs=1e-6)


def test_solve_mixes_the_answers_of_a_callback_only_when_told_that_it_may():
    def solved(convex):
        vertices = fw.sets.Callback(fw.sets.Simplex(2).minimize, 2, convex=convex)
        ball = fw.Wasserstein(1, metric="identity")
        return fw.solve(fw.Problem(fw.losses.Linear(), vertices, [[1.0, 1.0]], ball), engine="embedded")

    assert sorted(solved(None).decision) == [0, 1]
    assert "convex=True" in solved(None).summary()
    assert solved(True).decision == pytest.approx([0.5, 0.5], abs=1e-4)
