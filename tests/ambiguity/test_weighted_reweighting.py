import cvxpy as cp
import numpy as np
import pytest
from conic import KINDS, some_reweighting
from support import correlated

import pyfw_wdro as fw

LINEAR, Z = fw.losses.Linear(), np.array([1.0, -2.0, 0.5])


def problem_of(rows, ambiguity, weights=None, loss=LINEAR):
    return fw.Problem(loss, fw.sets.Box(-np.ones(3), 2), rows, ambiguity, weights=weights)


def weighted_and_repeated(kind, loss, seed):
    generator = np.random.default_rng(seed)
    points, counts = correlated(generator, 18, 3).round(1) - 2, generator.integers(1, 6, 12)
    ambiguity, rows = some_reweighting(kind, points, 12), np.repeat(np.arange(12), counts)
    return problem_of(points[:12], ambiguity, counts, loss), problem_of(
        points[rows], ambiguity.on(rows), None, loss
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("loss", [LINEAR, fw.losses.MeanCVaR(LINEAR, 0.7)], ids=["mean", "tail"])
def test_whole_number_weights_equal_repeated_rows(kind, loss):
    for seed in range(4):
        weighted, repeated = (each.oracle() for each in weighted_and_repeated(kind, loss, seed))
        for smoothing in (0.0, 0.05, 30.0):
            found, expected = weighted.smoothed(Z, smoothing), repeated.smoothed(Z, smoothing)
            assert (found.value, found.smoothing_error) == pytest.approx(
                (expected.value, expected.smoothing_error), rel=1e-6, abs=1e-7
            )
            assert found.grad_z == pytest.approx(expected.grad_z, abs=1e-4)
    first, second = map(fw.solve, weighted_and_repeated(kind, loss, 0))
    assert (first.status, first.objective) == ("optimal", pytest.approx(second.objective, rel=1e-5))


@pytest.mark.parametrize("kind", ["kl", "chi", "rows", "groups", "mmd"])
@pytest.mark.parametrize("seed", range(3))
def test_the_worst_case_under_skewed_weights_matches_the_primal_conic_model(kind, seed):
    generator = np.random.default_rng(seed)
    rows, q = generator.standard_normal((12, 3)), 10 ** generator.uniform(-5, 0, 12)
    q, p, groups = q / q.sum(), cp.Variable(12, nonneg=True), np.arange(12) // 3
    shares = cp.Variable(4)

    def kernel(first, second):
        return np.exp(-((first[:, None] - second) ** 2).sum(axis=2) / 4)

    ambiguity, limits = {
        "kl": (fw.KullbackLeibler(0.3), [cp.sum(cp.rel_entr(p, q)) <= 0.3]),
        "chi": (fw.ChiSquared(2.0), [cp.norm((p - q) / np.sqrt(q)) <= np.sqrt(2)]),
        "rows": (fw.Superquantile(0.9), [p <= 10 * q]),
        "groups": (fw.Superquantile(0.9, groups), [p == cp.multiply(q, shares[groups]), shares <= 10]),
        "mmd": (fw.MMD(0.1, kernel=kernel), [cp.quad_form(p - q, kernel(rows, rows)) <= 0.01]),
    }[kind]
    most = cp.Problem(cp.Maximize(p @ (rows @ Z)), [cp.sum(p) == 1, *limits]).solve(cp.CLARABEL)
    assert problem_of(rows, ambiguity, q).oracle()(Z).value == pytest.approx(most, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("orders", [10, 40, 250])
@pytest.mark.parametrize("radius", [1e-6, 0.3, 4.0])
def test_the_divergence_of_the_worst_weights_is_the_radius_however_skewed_the_weights_are(orders, radius):
    """A weight vector of the optimal form, on the boundary of the ball, meets the optimality conditions."""
    generator = np.random.default_rng(orders)
    rows = np.sort(generator.standard_normal((30, 1)), axis=0) * np.ones(3) * Z
    q = 10.0 ** np.linspace(0, -orders, 30)  # the higher the loss, the rarer
    q /= q.sum()
    for ambiguity, divergence, straightened in (
        (fw.KullbackLeibler(radius), lambda p: p @ np.log(p / q), np.log),
        (fw.ChiSquared(radius), lambda p: ((p - q) ** 2 / q).sum(), lambda ratio: ratio),
    ):
        origins, weights, _ = problem_of(rows, ambiguity, q).oracle().worst_case(Z)
        p = np.bincount(origins, weights, 30)
        assert (p.sum(), divergence(p)) == pytest.approx((1, radius), rel=1e-7)
        slopes = np.diff(straightened(weights / q[origins])) / np.diff(rows[origins] @ Z)
        assert slopes == pytest.approx(slopes[0], rel=1e-6)


@pytest.mark.parametrize("rule", ["bootstrap", "bound"])
def test_the_kernel_radii_go_by_the_effective_number_of_scenarios(rule):
    rows = np.random.default_rng(0).standard_normal((200, 3))
    few = problem_of(rows[:20], fw.MMD(rule)).radius
    nearly_few = problem_of(rows, fw.MMD(rule), np.where(np.arange(200) < 20, 1, 1e-9)).radius
    assert nearly_few == pytest.approx(few, rel=0.05)
    assert problem_of(rows, fw.MMD(rule)).radius < few / 2


@pytest.mark.parametrize("labels", [3, 5])
def test_groups_need_a_label_for_each_row_even_if_some_have_weight_0(labels):
    with pytest.raises(fw.errors.InputError, match="each of 4 scenarios"):
        problem_of(np.ones((4, 3)), fw.Superquantile(0.5, np.arange(labels)), [1, 1, 2, 0])


def test_a_kernel_set_takes_its_further_points_in_the_sign_of_the_gains():
    points = correlated(np.random.default_rng(0), 18, 3)
    most = fw.Problem(LINEAR, fw.sets.Simplex(3), points[:12], fw.MMD(0.2, points=points[12:]), sense="max")
    least = fw.Problem(LINEAR, fw.sets.Simplex(3), -points[:12], fw.MMD(0.2, points=-points[12:]))
    assert fw.solve(most).objective == pytest.approx(-fw.solve(least).objective)


@pytest.mark.parametrize("tiny", [1e-20, 1e-200])
@pytest.mark.parametrize("grouped", [False, True])
def test_rows_of_negligible_weight_change_no_superquantile(tiny, grouped):
    rows, kept = correlated(np.random.default_rng(0), 30, 3), np.arange(30) % 3 > 0
    ambiguity = fw.Superquantile(0.75, np.arange(30) // 2 if grouped else None)
    found = fw.solve(problem_of(rows, ambiguity, np.where(kept, 1, tiny)), engine="embedded")
    expected = fw.solve(problem_of(rows[kept], ambiguity.on(kept)), engine="embedded")
    assert (found.status, found.objective) == ("optimal", pytest.approx(expected.objective, rel=1e-5))


@pytest.mark.parametrize("tiny", [1e-20, 1e-200])
def test_a_kernel_set_treats_rows_of_negligible_weight_as_further_points(tiny):
    rows = correlated(np.random.default_rng(0), 30, 3)
    found = problem_of(rows, fw.MMD(0.1), np.where(np.arange(30) < 20, 1, tiny)).oracle()(Z)
    expected = problem_of(rows[:20], fw.MMD(0.1, points=rows[20:])).oracle()(Z)
    assert found.value == pytest.approx(expected.value, rel=1e-7)
