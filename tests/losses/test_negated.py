"""The negative of a loss keeps what holds for it, and nothing that would give a false bound."""

import pickle

import numpy as np
import pytest

import pyfw_wdro as fw
from pyfw_wdro.losses import Piece
from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.losses.negated import Negated
from pyfw_wdro.losses.protocols import HasGradXi, Increasing, class_count, program_cost

PROFIT = [Piece(linear=2.0), Piece(slope=3.0, linear=-1.0)]  # buy at 1, and sell at 3 up to the demand
SERVING = np.array([[1.0, 4, 2], [3, 1, 5], [2, 2, 1]])
LOSSES = {
    "linear": (fw.losses.Linear(), (3,)),
    "quadratic": (fw.losses.Quadratic(), (3, 3)),
    "one piece": (fw.losses.MaxAffine([Piece(matrix=2.0, slope=1.0, linear=-1.0, constant=4.0)]), (3,)),
    "max affine": (fw.losses.MaxAffine(PROFIT), (3,)),
    "min affine": (fw.losses.MinAffine(PROFIT), (3,)),
    "newsvendor": (fw.losses.Newsvendor(overage=1, underage=3), (3,)),
    "squared": (fw.losses.Squared(), (3,)),
    "hinge": (fw.losses.Hinge(), (3,)),
    "distance": (fw.losses.Distance(), (4,)),
    "traffic": (fw.losses.Traffic(capacity=2.0, fixed=1.0), (2, 3)),
    "capacities": (fw.losses.TrafficCapacities(free_flow_time=1.0), (3,)),
    "facility": (fw.losses.Facility(opening=2.0, serving=SERVING), (3,)),
    "capacitated": (fw.losses.Facility(opening=2.0, serving=SERVING, capacity=2.0, unmet_price=9.0), (3,)),
}


@pytest.mark.parametrize("name", LOSSES)
def test_the_negation_has_the_opposite_values_and_gradients_even_after_pickling(name):
    loss, shape = LOSSES[name]
    generator = np.random.default_rng(0)
    z, batch = generator.uniform(0.2, 0.8, 3), generator.uniform(0.5, 2, (5, *shape))
    gain = loss.flatten((3,), shape)
    cost = pickle.loads(pickle.dumps(Negated(loss).flatten((3,), shape)))
    for method in ("values", "grad_z", "summed_gradient"):
        expected = -getattr(gain, method)(z, gain.fold(batch))
        assert getattr(cost, method)(z, cost.fold(batch)) == pytest.approx(expected)
    assert isinstance(cost, HasGradXi)
    assert not isinstance(cost, Increasing)
    assert (class_count(cost), program_cost(cost)) == (class_count(gain), program_cost(gain))
    assert cost.default_radius == gain.default_radius
    assert cost.convex == (name in ("linear", "one piece", "min affine"))
    exact = ("linear", "quadratic", "one piece", "min affine", "traffic", "facility")
    assert isinstance(cost, PiecewiseLoss) == (name in exact)


@pytest.mark.parametrize(
    ("loss", "shape"),
    [
        (fw.losses.Linear(), (6,)),
        (fw.losses.MeanCVaR(fw.losses.Linear(), 0.8), (6,)),
        (fw.losses.Quadratic(), (6, 6)),
    ],
)
def test_negating_an_affine_loss_is_negating_its_scenarios_bit_for_bit(loss, shape):
    gains, feasible = np.random.default_rng(1).normal(1, 1, (30, *shape)), fw.sets.ChooseK(6, 3)
    negated = fw.solve(fw.Problem(Negated(loss), feasible, gains, fw.Wasserstein(0.3)))
    mirrored = fw.solve(fw.Problem(loss, feasible, -gains, fw.Wasserstein(0.3)))
    assert negated.status == "optimal"
    assert (negated.objective, negated.lower_bound) == (mirrored.objective, mirrored.lower_bound)


def test_the_least_of_several_pieces_is_maximised_with_a_proof():
    demands = np.random.default_rng(2).uniform(5, 15, (40, 1))
    result = fw.solve(fw.Problem(Negated(fw.losses.MinAffine(PROFIT)), fw.sets.Box([0], [20]), demands))
    best = max((3 * np.minimum(order, demands) - order).mean() for order in demands[:, 0])
    assert result.status == "optimal"
    assert -result.objective == pytest.approx(best, rel=1e-4)
    assert -result.lower_bound >= best - 1e-9


@pytest.mark.parametrize("declared", ["concave", "convex"])
def test_only_a_gain_that_is_declared_concave_earns_a_bound(declared):
    sign = -1 if declared == "concave" else 1
    gain = fw.losses.Custom(
        lambda z, batch: sign * ((z - batch) ** 2).sum(axis=1),
        lambda z, batch: sign * 2 * (z - batch),
        **{declared: True},
    )
    scenarios = np.random.default_rng(3).uniform(0, 1, (10, 3))
    result = fw.solve(fw.Problem(Negated(gain), fw.sets.Simplex(3), scenarios))
    assert (result.lower_bound is not None) == (declared == "concave")


@pytest.mark.parametrize("name", ["max affine", "newsvendor", "facility", "capacitated"])
@pytest.mark.parametrize("tail", [False, True])
def test_maximising_a_convex_gain_gives_no_false_bound(name, tail):
    loss = fw.losses.MeanCVaR(LOSSES[name][0], 0.5) if tail else LOSSES[name][0]
    scenarios = np.random.default_rng(4).uniform(0.5, 2, (6, 3))
    problem = fw.Problem(Negated(loss), fw.sets.ChooseK(3, 2), scenarios)
    best = min(problem.oracle().value(z) for z in 1 - np.eye(3))
    result = fw.solve(problem)
    assert result.objective >= best - 1e-9
    assert result.lower_bound is None or result.lower_bound <= best + 1e-9


def test_a_maximised_loss_still_checks_its_scenarios_and_names_their_entries():
    road = fw.sets.Flows([("a", "b")], {("a", "b"): 1})
    with pytest.raises(fw.errors.InputError, match=r"congestion of edge .* needs numbers from 0 up"):
        fw.Problem(fw.losses.Traffic(capacity=1), road, [[[1.0], [-1.0]]], sense="max")
