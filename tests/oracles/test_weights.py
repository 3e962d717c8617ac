"""Scenario weights in every oracle: whole-number weights equal repeated rows under a given metric."""

import numpy as np
import pytest
from conic import some_loss
from support import correlated, logistic

import pyfw_wdro as fw
from pyfw_wdro.oracles.base import OracleOptions
from pyfw_wdro.oracles.wasserstein import plain

COUNTS = np.array([1, 4, 2, 1, 7, 1, 3, 1, 2])
ROWS = correlated(np.random.default_rng(0), len(COUNTS), 3) - 2
Z = np.array([0.5, -1.0, 0.7])
VARIANCES = [0.5, 1.0, 2.0]
MATRIX = np.array([[1.0, 0.4, -0.2], [0.4, 0.8, 0.1], [-0.2, 0.1, 1.5]])
TIGHT = (ROWS.min(axis=0) - 0.05, ROWS.max(axis=0) + 0.05)
LABELLED = np.column_stack([ROWS, np.arange(len(ROWS)) % 2])
THREE_CLASSES = np.column_stack([ROWS, np.arange(len(ROWS)) % 3])


def ball(metric=VARIANCES, **options):
    return fw.Wasserstein(0.4, metric=metric, **options)


def named(name):
    return some_loss(name, np.random.default_rng(1), 3)


def case(kind, loss, ambiguity, rows=ROWS, z=Z):
    return kind, loss, ambiguity, rows, z


CASES = {
    "empirical": case("Empirical", logistic(), None),
    "empirical-tail": case("Reweighted", fw.losses.MeanCVaR(logistic(), 0.7), None),
    "affine-nominal": case("Affine", named("cvar-linear"), None),
    "affine": case("Affine", named("linear"), ball(MATRIX)),
    "affine-tail": case("Affine", named("cvar-linear"), ball(MATRIX)),
    "affine-tail-order-1": case("Affine", named("cvar-linear"), ball(order=1, norm=1)),
    "bounded": case("BoundedAffine", named("linear"), ball(MATRIX, support=TIGHT)),
    "bounded-tail": case("BoundedAffine", named("cvar-linear"), ball(MATRIX, support=TIGHT)),
    "bounded-loose": case("BoundedAffine", named("cvar-linear"), ball(MATRIX, support=(-99, 99))),
    "pieces": case("Piecewise", named("pieces"), ball(MATRIX)),
    "pieces-order-1": case("Piecewise", named("pieces"), ball(order=1)),
    "pieces-tail": case("Piecewise", named("cvar-pieces"), ball(MATRIX)),
    "pieces-support": case("Piecewise", named("cvar-pieces"), ball(order=1, norm=1, support=TIGHT)),
    "pieces-projected": case("Piecewise", named("pieces"), ball(MATRIX, order=1, support=TIGHT)),
    "groups": case("Piecewise", named("newsvendor"), ball(support=TIGHT)),
    "squared": case("SingleIndex", fw.losses.Squared(), ball(), LABELLED),
    "quantile": case("SingleIndex", fw.losses.Quantile(0.3), ball(), LABELLED),
    "logistic": case("SingleIndex", fw.losses.Logistic(), ball(), LABELLED),
    "flips": case("SingleIndex", fw.losses.Hinge(), ball(label_cost=0.6), LABELLED),
    "flips-order-1": case("SingleIndex", fw.losses.Logistic(), ball(order=1, label_cost=0.6), LABELLED),
    "softmax": case(
        "SingleIndex", fw.losses.Logistic(3), ball(label_cost=0.8), THREE_CLASSES, np.r_[Z, Z[::-1], -Z]
    ),
    "tilted": case("Warm", logistic(), ball(MATRIX)),
    "tilted-differences": case("Tilted", logistic(slopes=False), ball(support=TIGHT)),
    "tilted-tail": case("Tilted", fw.losses.MeanCVaR(logistic(), 0.7), ball()),
    "kl": case("Reweighted", logistic(), fw.KullbackLeibler(0.2)),
    "chi-squared-tail": case("Reweighted", named("cvar-linear"), fw.ChiSquared(0.3)),
    "superquantile": case("Reweighted", named("newsvendor"), fw.Superquantile(0.6)),
}
every_case = pytest.mark.parametrize("name", CASES)


def problem_of(name, weights=None, rows=slice(None)):
    _, loss, ambiguity, scenarios, z = CASES[name]
    return fw.Problem(loss, fw.sets.Ball(len(z), 5), scenarios[rows], ambiguity, weights=weights)


def weighted_and_repeated(name):
    return problem_of(name, COUNTS), problem_of(name, rows=np.repeat(np.arange(len(COUNTS)), COUNTS))


def oracle_of(problem):
    return problem.fitted.oracle(OracleOptions(everywhere=True))


def assert_same(first, second, tolerance=1e-7):
    assert first.value == pytest.approx(second.value, rel=tolerance)
    assert first.grad_z == pytest.approx(second.grad_z, abs=1000 * tolerance)
    assert first.multiplier == pytest.approx(second.multiplier, rel=1e4 * tolerance, nan_ok=True)
    assert first.smoothing_error == pytest.approx(second.smoothing_error, abs=100 * tolerance)


def objective_under(problem, z, distribution):
    """By sorting, so that it shares no code with the oracles."""
    loss, weights = problem.data.loss, distribution.weights
    losses = loss.values(z, problem.data.points(distribution.origins) + distribution.shifts)
    if loss.tail is None:
        return weights @ losses
    order = np.argsort(-losses)
    in_tail = np.diff(np.minimum(weights[order].cumsum(), 1 - loss.tail.level), prepend=0)
    return loss.tail.mean * weights @ losses + loss.tail.excess_weight * in_tail @ losses[order]


@every_case
def test_whole_weights_equal_repeated_rows(name):
    kind, z = CASES[name][0], CASES[name][-1]
    weighted, repeated = map(oracle_of, weighted_and_repeated(name))
    assert type(weighted).__name__ == f"{kind}Oracle"
    found = weighted.evaluate(z)
    assert_same(found, repeated.evaluate(z))
    assert_same(weighted.smoothed(z, 0.3), repeated.smoothed(z, 0.3))
    assert weighted.value(z) == pytest.approx(found.value, rel=1e-7)
    assert weighted.rough_value(z) == pytest.approx(repeated.rough_value(z), rel=1e-7)
    assert weighted.rough_value(z) <= found.value + 1e-7
    assert abs(oracle_of(problem_of(name)).value(z) - found.value) > 1e-3
    if np.isfinite(found.multiplier):
        fixed = [each.evaluate(z, multiplier=2 * found.multiplier + 1) for each in (weighted, repeated)]
        assert_same(*fixed)
        assert fixed[0].grad_multiplier == pytest.approx(fixed[1].grad_multiplier, abs=1e-6)


@pytest.mark.parametrize("weights", [COUNTS, np.logspace(-12, 0, 9), np.logspace(0, -12, 9)])
@every_case
def test_the_worst_case_attains_the_value_and_keeps_each_rows_weight(name, weights):
    problem, z = problem_of(name, weights), CASES[name][-1]
    oracle = oracle_of(problem)
    worst = oracle.worst_case(z)
    assert worst.weights.sum() == pytest.approx(1)
    assert objective_under(problem, z, worst) == pytest.approx(oracle.value(z), rel=1e-5)
    if isinstance(problem.ambiguity, fw.Wasserstein):
        assert np.bincount(worst.origins, worst.weights) == pytest.approx(
            weights / weights.sum(), rel=1e-6, abs=0
        )


@every_case
def test_rows_of_negligible_weight_change_nothing(name):
    z, weights = CASES[name][-1], np.where(COUNTS > 1, COUNTS, 1e-14)
    skewed = oracle_of(problem_of(name, weights))
    without = oracle_of(problem_of(name, COUNTS[COUNTS > 1], COUNTS > 1))
    for smoothing in (0.0, 0.1):
        assert skewed.smoothed(z, smoothing).value == pytest.approx(
            without.smoothed(z, smoothing).value, rel=1e-6
        )


@pytest.mark.parametrize("name", ["affine-tail", "bounded-tail", "chi-squared-tail"])
def test_the_minorant_is_that_of_repeated_rows(name):
    weighted, repeated = map(oracle_of, weighted_and_repeated(name))
    assert weighted.minorant(Z) == pytest.approx(repeated.minorant(Z), abs=1e-5)
    assert weighted.minorant(Z) @ Z == pytest.approx(weighted.value(Z))


@pytest.mark.parametrize("name", ["cvar-linear", "cvar-pieces"])
def test_the_entropic_formulas_take_weights(name):
    smooth = ball(epsilon=0.05, sigma=0.1)
    weighted, repeated = (
        fw.Problem(named(name), fw.sets.Ball(3, 5), rows, smooth, weights=weights).oracle()(Z)
        for rows, weights in ((ROWS, COUNTS), (ROWS.repeat(COUNTS, axis=0), None))
    )
    assert_same(weighted, repeated)


@pytest.mark.parametrize(("estimator", "kept"), [("tilted", 0), ("plain", 0), ("plain", 2**30)])
def test_a_sampling_estimator_agrees_with_the_weighted_formula(estimator, kept, monkeypatch):
    monkeypatch.setattr(plain, "_KEPT", kept)
    smooth = ball(epsilon=1.0, sigma=0.2)
    problem = fw.Problem(named("linear"), fw.sets.Ball(3, 5), ROWS, smooth, weights=COUNTS**2)
    exact, sampled = (problem.oracle(each, samples=8000, seed=0) for each in ("exact", estimator))
    for multiplier in (None, 1.0):
        wanted, found = exact(Z, multiplier), sampled(Z, multiplier)
        assert found.value == pytest.approx(wanted.value, abs=0.01)
        assert found.grad_z == pytest.approx(wanted.grad_z, abs=0.01)
        assert found.grad_multiplier == pytest.approx(wanted.grad_multiplier, abs=0.005)


@pytest.mark.parametrize(("name", "multiplier"), [("empirical", None), ("affine", 1.0), ("tilted", 5.0)])
def test_mini_batches_are_unbiased(name, multiplier):
    problem = problem_of(name, COUNTS**2)
    batched, whole = problem.oracle(batch_size=3, seed=0), problem.oracle()(Z, multiplier)
    gradients = np.array([batched(Z, multiplier).grad_z for _ in range(300)])
    error = gradients.std(axis=0) / np.sqrt(len(gradients))
    assert (np.abs(gradients.mean(axis=0) - whole.grad_z) < 4 * error).all()
    assert (np.abs(problem_of(name).oracle()(Z, multiplier).grad_z - whole.grad_z) > 8 * error).any()


@pytest.mark.parametrize("name", ["empirical", "affine-tail", "tilted"])
def test_weights_follow_their_rows_through_the_blocks_of_a_memory_map(name, tmp_path):
    _, loss, ambiguity, _, _ = CASES[name]
    owners = np.repeat(np.arange(len(ROWS)), 12_000)
    np.save(tmp_path / "rows.npy", ROWS[owners])
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    large = fw.Problem(loss, fw.sets.Ball(3, 5), rows, ambiguity, weights=COUNTS[owners])
    assert len(list(large.data.chunks())) > 1
    assert_same(oracle_of(large).evaluate(Z), oracle_of(problem_of(name, COUNTS)).evaluate(Z))


@every_case
def test_a_solve_finds_the_optimum_of_repeated_rows(name):
    found = []
    for problem in weighted_and_repeated(name):
        box = fw.sets.Box(-np.ones(problem.feasible.dimension), 1)
        feasible = box if "SingleIndex" in CASES[name][0] else fw.sets.Simplex(3)
        problem = fw.Problem(
            problem.loss, feasible, problem.scenarios, problem.ambiguity, weights=problem.weights
        )
        found.append(fw.solve(problem, engine="embedded", tolerance=1e-5, held_out=False))
    assert found[0].objective == pytest.approx(found[1].objective, rel=1e-4, abs=1e-6)
    assert found[0].lower_bound is None or found[0].lower_bound <= found[1].objective + 1e-7


def test_mini_batch_steps_get_as_far_as_on_repeated_rows():
    weighted, repeated = (
        fw.Problem(logistic(), fw.sets.Ball(3, 2), rows, ball(), weights=weights)
        for rows, weights in ((ROWS, COUNTS**3), (ROWS.repeat(COUNTS**3, axis=0), None))
    )
    options = {"engine": "embedded", "batch_size": 4, "max_iterations": 300, "seed": 0, "held_out": False}
    assert fw.solve(weighted, **options).objective <= 1.01 * fw.solve(repeated, **options).objective


def test_smoothing_leaves_no_trace_in_the_oracle():
    for name in ("pieces-tail", "flips", "superquantile", "bounded-tail"):
        oracle = oracle_of(problem_of(name, COUNTS))
        before = oracle.value(Z)
        assert oracle.smoothed(Z, 0.5).value > before
        assert oracle.value(Z) == before


@pytest.mark.parametrize("name", ["pieces", "logistic", "kl"])
def test_a_decision_that_is_overwritten_in_place_is_evaluated_afresh(name):
    oracle, z = oracle_of(problem_of(name)), Z.copy()
    oracle.value(z)
    z *= 2
    for point in (Z, z):
        assert_same(oracle.evaluate(point), oracle_of(problem_of(name)).evaluate(point))
