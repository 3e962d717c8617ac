import networkx as nx
import numpy as np
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from support import logistic

import pyfw_wdro as fw

ROWS, Z = np.random.default_rng(0).standard_normal((9, 4)), np.array([0.5, -1.0, 0.2, 0.0])
GOOD = logistic()


def tree_that_drops_zeros(direction):
    upper = np.triu_indices(4, 1)
    matrix = np.zeros((4, 4))
    matrix[upper] = direction
    return minimum_spanning_tree(matrix).toarray()[upper] != 0


def test_right_lmos_and_losses_pass():
    hinge = fw.losses.Custom(lambda z, b: np.maximum(0, z[3]) * b[:, 0] ** 2, lambda z, b: 0 * b, convex=True)
    assert fw.check_lmo(fw.sets.SpanningTrees(nx.complete_graph(6))) is None
    assert fw.check_lmo(fw.sets.Ball(5).minimize, 5) is None
    assert fw.check_loss(GOOD, Z, ROWS) is None
    assert fw.check_loss(hinge, Z, ROWS) is None


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda d: np.eye(6)[d.argmax()], "maximises"),
        (lambda d: np.eye(6)[np.abs(d).argmin()], "no minimum"),
        (lambda d: np.eye(6)[d.round(6).argmin()], "tiny direction"),
        (lambda d: d * (-1 / float(np.linalg.norm(d))), "all-zero direction: ZeroDivisionError"),
        (lambda d: d.argmin(), r"shape \(\)"),
        (tree_that_drops_zeros, "not in the set"),
    ],
)
def test_a_faulty_lmo_is_told_its_fault(function, message):
    with pytest.raises(fw.errors.CheckError, match=message):
        fw.check_lmo(function, 6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grad_z": lambda z, b: -GOOD.grad_z(z, b)}, "grad_z .* sign is wrong"),
        ({"grad_xi": lambda z, b: 2 * GOOD.grad_xi(z, b)}, "grad_xi .* 2 times"),
        ({"grad_z": lambda z, b: GOOD.grad_z(z, b) * [1, 1, 1.01, 1]}, "entry 2"),
        ({"grad_z": lambda z, b: GOOD.grad_z(z, b).mean(axis=0)}, "one row a scenario"),
        ({"value": lambda z, b: GOOD.value(z, b) / len(b)}, "rest of the batch"),
        ({"value": lambda z, b: GOOD.value(z, b) * np.nan}, "nan"),
        ({"value": lambda z, b: -GOOD.value(z, b)}, "convex=True is false"),
    ],
)
def test_a_faulty_loss_is_told_its_fault(change, message):
    with pytest.raises(fw.errors.CheckError, match=message):
        fw.check_loss(fw.losses.Custom(**vars(GOOD) | change), Z, ROWS)
