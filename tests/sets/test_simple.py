import itertools

import numpy as np
import pytest
from hypothesis import given
from support import generators

import pyfw_wdro as fw


@given(generators)
def test_simplex_box_and_product_match_enumeration(generator):
    direction = generator.integers(-2, 3, 5).astype(float)
    vertices = [[*a, *b] for a in np.eye(3) for b in itertools.product((-1, 2), (0, 3))]
    product = fw.sets.Product(fw.sets.Simplex(3), fw.sets.Box([-1, 0], [2, 3]))
    found = product.minimize(direction)
    assert found.tolist() in vertices
    assert found @ direction == (vertices @ direction).min()
    assert [len(piece) for piece in product.split(found)] == [3, 2]


@pytest.mark.parametrize(("norm", "dual"), [(1, np.inf), (1.5, 3), (2, 2), (np.inf, 1)])
@given(generators)
def test_a_ball_reaches_the_dual_norm(norm, dual, generator):
    direction = generator.integers(-2, 3, 3) * 10.0 ** generator.integers(-30, 30)
    found = fw.sets.Ball(3, 2.5, norm=norm).minimize(direction)
    assert np.linalg.norm(found, norm) <= 2.5 + 1e-12
    assert found @ direction == pytest.approx(-2.5 * np.linalg.norm(direction, dual), rel=1e-12, abs=0)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fw.sets.Simplex(0), "whole number"),
        (lambda: fw.sets.Box([0, 2], [1, 1]), "empty.*coordinate 1"),
        (lambda: fw.sets.Box(0, [1, np.inf]), "inf"),
        (lambda: fw.sets.Ball(2, norm=0.5), "convex only"),
        (lambda: fw.sets.Product(np.argmin), "Callback"),
    ],
)
def test_bad_sets_are_refused(build, message):
    with pytest.raises(fw.errors.InputError, match=message):
        build()
