"""A loss that is written outside the package gets proofs, and is told what it does wrong."""

import itertools
import pickle
from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest

import pyfw_wdro as fw
from pyfw_wdro.losses import MaxAffine, Piece

YIELDS = np.random.default_rng(0).normal([8, 9, 10, 11, 13], [0.5, 1, 1, 2, 3], (40, 5))
RATES, BLEND = np.array([-4.0, 1.0]), np.full(5, 0.2)
BALL = fw.Wasserstein(0.3, order=1, metric="identity")


@dataclass(frozen=True)
class OffTarget(fw.losses.PiecewiseLoss):
    """`max_j rate_j·(ξᵀz − target) + ‖z‖²`."""

    target: float = 10.0
    convex = True

    def pieces(self, z):
        return [np.outer(RATES, z)], [z @ z - RATES * self.target]

    def vector_jacobian_product(self, z, moments, masses):
        return RATES @ moments[:, 0] + masses.sum(axis=2) * 2 * z


class Shortfalls(fw.losses.PiecewiseLoss):
    """`Σ_g max(z_g − ξ_g, 4·(ξ_g − z_g))`, in five groups."""

    convex = True
    groups = 5

    def pieces(self, z):
        return np.tile(-RATES, (5, 1))[:, :, None], np.outer(z, RATES)

    def vector_jacobian_product(self, z, moments, masses):
        return masses @ RATES


class Sales(fw.losses.Negatable):
    """`3·min(z, ξ) − z`."""

    def values(self, z, points):
        return (3 * np.minimum(z, points) - z)[:, 0]

    def grad_z(self, z, points):
        return np.where(z < points, 2.0, -1.0)

    def negated(self):
        return MaxAffine([Piece(linear=-2), Piece(slope=-3, linear=1)])


def changed(base, **attributes):
    return type("Faulty", (base,), attributes)()


def test_a_structured_loss_on_a_convex_set_is_proved_to_match_cvxpy():
    z = cp.Variable(5, nonneg=True)
    excess = YIELDS @ z - 10
    worst = cp.mean(cp.maximum(-4 * excess, excess)) + cp.sum_squares(z) + 0.3 * 4 * cp.norm(z)
    best = cp.Problem(cp.Minimize(worst), [cp.sum(z) == 1]).solve(cp.CLARABEL)
    result = fw.solve(fw.Problem(OffTarget(), fw.sets.Simplex(5), YIELDS, BALL))
    assert result.status == "optimal"
    assert result.lower_bound - 1e-7 <= best <= result.objective + 1e-7
    assert result.objective == pytest.approx(best, rel=2e-4)


def test_a_structured_loss_on_a_discrete_set_is_proved_to_match_brute_force():
    def worst(chosen):
        excess = YIELDS[:, chosen].sum(axis=1) - 20
        return np.maximum(-4 * excess, excess).mean() + 2 + 0.3 * 4 * np.sqrt(2)

    result = fw.solve(fw.Problem(OffTarget(20), fw.sets.ChooseK(5, 2), YIELDS, BALL))
    assert result.status == "optimal"
    assert result.objective == pytest.approx(min(map(worst, itertools.combinations(range(5), 2))))


@pytest.mark.parametrize("ambiguity", [None, fw.Wasserstein(0.5), fw.KullbackLeibler(0.1)])
def test_a_loss_in_groups_equals_the_built_in_newsvendor(ambiguity):
    losses = Shortfalls(), fw.losses.Newsvendor(overage=1, underage=4)
    own, known = (fw.solve(fw.Problem(loss, fw.sets.Box(0, [30] * 5), YIELDS, ambiguity)) for loss in losses)
    assert own.status == "optimal"
    assert own.objective == pytest.approx(known.objective, rel=2e-4)


def test_a_subclass_is_named_after_its_class_and_is_not_convex_unless_it_says_so():
    flat = Sales().flatten((1,), (1,))
    assert (flat.name, flat.width, flat.convex) == ("The Sales loss", 1, False)
    assert fw.solve(fw.Problem(Sales(), fw.sets.Box([0], [20]), YIELDS[:, :1])).lower_bound is None


def test_a_tail_leaves_the_users_loss_unchanged():
    loss = OffTarget()
    with_tail = fw.Problem(fw.losses.MeanCVaR(loss, 0.75), fw.sets.Simplex(5), YIELDS)
    plain = fw.Problem(pickle.loads(pickle.dumps(loss)), fw.sets.Simplex(5), YIELDS)
    losses = np.sort(plain.losses(BLEND))
    assert plain.oracle()(BLEND).value == pytest.approx(losses.mean())
    assert with_tail.oracle()(BLEND).value == pytest.approx(losses.mean() + losses[-10:].mean())


def test_a_gain_that_gives_its_negative_is_maximised_with_a_proof():
    demands = YIELDS[:, 4:]
    result = fw.solve(fw.Problem(Sales(), fw.sets.Box([0], [30]), demands, sense="max"))
    best = max((3 * np.minimum(order, demands) - order).mean() for order in demands[:, 0])
    assert result.status == "optimal"
    assert result.objective - 1e-9 <= best <= result.upper_bound + 1e-9


@pytest.mark.parametrize(
    ("base", "attributes", "message"),
    [
        (
            OffTarget,
            {"pieces": lambda self, z: (np.outer(RATES, z), RATES)},
            r"slopes .* expected \(1, 2, 5\)",
        ),
        (OffTarget, {"pieces": lambda self, z: ([np.outer(RATES, z)], 0)}, r"offsets .* expected \(1, 2\)"),
        (OffTarget, {"pieces": lambda self, z: None}, "must return a pair"),
        (OffTarget, {"pieces": lambda self, z: ([[z]], [[np.nan]])}, "not finite"),
        (OffTarget, {"vector_jacobian_product": lambda self, z, *_: z}, "vector_jacobian_product has shape"),
        (OffTarget, {"groups": 2}, "2 groups do not divide"),
        (OffTarget, {"width": 4}, "has width 4, but a scenario has 5"),
        (OffTarget, {"flatten": lambda self, *_: None}, "must return a losses.FlatLoss"),
        (
            Sales,
            {"values": lambda self, z, points: points[:, :1]},
            "values has shape .* one number a scenario",
        ),
        (Sales, {"grad_z": lambda self, z, points: z}, "grad_z has shape .* one row a scenario"),
    ],
)
def test_a_misshapen_result_is_refused_by_name(base, attributes, message):
    with pytest.raises(fw.errors.InputError, match=f"Faulty.*{message}"):
        fw.solve(fw.Problem(changed(base, **attributes), fw.sets.Simplex(5), YIELDS))


def test_a_subclass_cannot_change_the_scenarios():
    def values(self, z, points):
        points -= z
        return points.sum(axis=1)

    scenarios = YIELDS.copy()
    with pytest.raises(ValueError, match="read-only"):
        fw.Problem(changed(Sales, values=values), fw.sets.Simplex(5), scenarios).losses(BLEND)
    assert (scenarios == YIELDS).all()


def test_check_loss_passes_right_subclasses():
    assert fw.check_loss(OffTarget(), BLEND, YIELDS) is None
    assert fw.check_loss(Shortfalls(), BLEND * 50, YIELDS) is None
    assert fw.check_loss(Sales(), [8.0], YIELDS[:, :1]) is None


def test_check_loss_finds_a_wrong_derivative_of_a_piece_that_is_nowhere_the_largest():
    def product(self, z, moments, masses):
        return np.array([-4.0, 2.0]) @ moments[:, 0] + masses.sum(axis=2) * 2 * z

    with pytest.raises(fw.errors.CheckError, match="vector_jacobian_product gives"):
        fw.check_loss(changed(OffTarget, vector_jacobian_product=product), BLEND / 10, YIELDS)


def test_check_loss_finds_a_wrong_negative_and_a_false_claim_of_concavity():
    with pytest.raises(fw.errors.CheckError, match="not the negative"):
        fw.check_loss(changed(Sales, negated=lambda self: fw.losses.Linear()), [8.0], YIELDS[:, :1])
    square = fw.losses.Custom(lambda z, batch: batch @ z**2, lambda z, batch: 2 * batch * z, concave=True)
    with pytest.raises(fw.errors.CheckError, match="declared concave"):
        fw.check_loss(square, BLEND, YIELDS)
