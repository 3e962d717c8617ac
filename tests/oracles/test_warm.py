"""The warm oracle: it agrees with brute force along a path of decisions, and takes few passes to do so."""

import threading
import tracemalloc

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit
from support import METRICS, correlated, some_metric

import pyfw_wdro as fw
from pyfw_wdro.oracles.wasserstein import segments, warm
from pyfw_wdro.oracles.wasserstein.tilted import TiltedOracle

MARGINS = {
    "logistic": (lambda t: np.logaddexp(0, -t), lambda t: -expit(-t)),
    "pseudo-Huber": (lambda t: np.hypot(1, t), lambda t: t / np.hypot(1, t)),
    "squared": (np.square, lambda t: 2 * t),
    "hinge": (lambda t: np.maximum(0, 1 - t), lambda t: -1.0 * (t < 1)),
    "flat at the data": (lambda t: np.maximum(0, t - 8), lambda t: 1.0 * (t > 8)),
    "a far mode": (
        lambda t: np.logaddexp(0, -t) + 4 * np.maximum(0, t - 7),
        lambda t: 4.0 * (t > 7) - expit(-t),
    ),
    "bounded": (np.tanh, lambda t: 1 - np.tanh(t) ** 2),
    "a concave kink": (lambda t: np.minimum(t, 1), lambda t: 1.0 * (t < 1)),
}
LEVELLING = {
    "tanh": MARGINS["bounded"],
    "sigmoid": (lambda t: expit(2 * t), lambda t: 2 * expit(2 * t) * expit(-2 * t)),
    "ramp": (lambda t: np.clip(t, -1, 1), lambda t: 1.0 * (np.abs(t) < 1)),
}
ROWS = np.random.default_rng(3).standard_normal((150, 3))


def of_margin(name, see=lambda batch: None, **options):
    value, slope = (MARGINS | LEVELLING)[name]

    def watched(function):
        def call(z, batch):
            see(batch)
            return function(z, batch)

        return call

    functions = (
        lambda z, batch: value(batch @ z),
        lambda z, batch: slope(batch @ z)[:, None] * batch,
        lambda z, batch: slope(batch @ z)[:, None] * z,
    )
    return fw.losses.Custom(*map(watched, functions), **options)


def oracle_for(loss, rows=ROWS, radius=0.3, metric="identity", **options):
    ball = fw.Wasserstein(radius, metric=metric)
    return fw.Problem(loss, fw.sets.Simplex(rows.shape[1]), rows, ball, **options).oracle()


def cold(oracle):
    return TiltedOracle(oracle.data, oracle.shape, oracle.generator, oracle.ball, oracle.dual, None)


def by_brute_force(name, z, radius):
    """The dual on a grid of moves along z, which are the only ones that matter."""
    moves = np.linspace(-8, 8, 8001)
    heights = MARGINS[name][0]((ROWS @ z)[:, None] + moves * np.linalg.norm(z))

    def dual(u):
        return u * radius**2 + (heights - u * moves**2).max(axis=1).mean()

    return minimize_scalar(dual, bounds=(1e-3, 50), options={"xatol": 1e-7}).fun


def path(steps, size=3, growth=1.0):
    generator, z = np.random.default_rng(4), np.resize([0.9, -0.6, 0.3], size) / (size / 3) ** 0.5
    for _ in range(steps):
        z = growth * z + 0.02 * generator.standard_normal(size) / size**0.5
        yield z


@pytest.mark.parametrize("name", [name for name in MARGINS if name != "a concave kink"])
def test_each_call_along_a_path_equals_brute_force_as_modes_come_and_go(name):
    oracle = oracle_for(of_margin(name))
    for step, z in enumerate(path(13, growth=1.08)):
        found = oracle(z).value
        if step % 3 == 0:
            assert found == pytest.approx(by_brute_force(name, z, 0.3), abs=2e-5)
        assert found == pytest.approx(cold(oracle)(z).value, rel=1e-9)


def test_a_far_mode_that_vanishes_at_a_larger_multiplier_is_not_lost():
    rows, z = 13 + ROWS[:8], np.array([0.5, 0.3, 0.2])
    oracle = oracle_for(of_margin("logistic"), rows)
    assert oracle(z).value == pytest.approx(cold(oracle)(z).value, rel=1e-7)
    assert oracle(z).value > 100 * np.logaddexp(0, -rows @ z).mean()


def test_a_loss_that_levels_off_keeps_the_modes_beyond_its_step():
    rows, z = np.array([[-1.6], [-3.1], [7.8], [1.6], [-7.8]]) / 3.5, np.array([3.5])
    oracle = oracle_for(of_margin("bounded"), rows, 1.0)
    assert oracle(z).value >= cold(oracle)(z).value - 1e-9


def test_where_the_models_fail_the_safeguarded_ascent_takes_over():
    oracle = oracle_for(of_margin("a concave kink"))
    for z in path(3):
        assert oracle(z).value == pytest.approx(cold(oracle)(z).value, rel=1e-6)
    assert oracle(z).value == pytest.approx(by_brute_force("a concave kink", z, 0.3), abs=1e-3)


@pytest.mark.parametrize("name", ["logistic", "pseudo-Huber", "squared", "hinge"])
def test_a_warm_call_takes_at_most_ten_passes(name):
    rows, seen = np.random.default_rng(0).standard_normal((3000, 20)), []
    oracle = oracle_for(of_margin(name, lambda batch: seen.append(len(batch))), rows, 0.2)
    for step, z in enumerate(path(6, 20)):
        seen.clear()
        oracle(z)
        assert step == 0 or sum(seen) <= 10 * len(rows)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_loss_with_a_full_hessian_agrees_with_the_cold_search_under_any_metric_and_weights(metric, unit):
    generator = np.random.default_rng(1)
    rows, weights = correlated(generator, 120, 4), generator.lognormal(0, 2, 120)
    loss = fw.losses.Custom(
        lambda z, batch: unit * np.logaddexp(0, batch * z).sum(axis=1),
        lambda z, batch: unit * expit(batch * z) * batch,
        lambda z, batch: unit * expit(batch * z) * z,
    )
    oracle = oracle_for(loss, rows, 0.5, some_metric(metric, 4, generator), weights=weights)
    for z in path(3, 4):
        found, expected = oracle(z), cold(oracle)(z)
        assert found.value == pytest.approx(expected.value, rel=1e-10)
        assert found.grad_z == pytest.approx(expected.grad_z, rel=1e-6)
        assert found.multiplier == pytest.approx(expected.multiplier, rel=1e-4)


def test_scenarios_that_tie_between_two_modes_spend_exactly_the_budget():
    rows = np.random.default_rng(0).integers(-2, 3, (150, 3)).astype(float)
    oracle = oracle_for(of_margin("hinge"), rows)
    for z in np.random.default_rng(1).integers(1, 4, (20, 3)) / 2:
        found = oracle(z)
        assert found.grad_multiplier == pytest.approx(0, abs=1e-12)
        assert found.value == pytest.approx(cold(oracle)(z).value, rel=1e-10)


def test_the_final_value_does_not_depend_on_earlier_calls():
    used = oracle_for(of_margin("logistic"))
    for z in path(4):
        used(z)
    assert used.value(z) == pytest.approx(oracle_for(of_margin("logistic")).value(z), rel=1e-11)


def test_growth_that_sets_in_at_a_later_decision_is_still_refused():
    loss = fw.losses.Custom(
        lambda z, batch: z[0] * batch[:, 0] + z[1] * batch[:, 1] ** 4,
        lambda z, batch: np.column_stack([batch[:, 0], batch[:, 1] ** 4, 0 * batch[:, 2]]),
        lambda z, batch: z * np.column_stack([1 + 0 * batch[:, 0], 4 * batch[:, 1] ** 3, 0 * batch[:, 2]]),
    )
    oracle = oracle_for(loss)
    assert oracle([1, 0, 0]).value == pytest.approx(ROWS[:, 0].mean() + 0.3)
    with pytest.raises(fw.errors.UnboundedError, match="support"):
        oracle([1, 1e-6, 0])


@pytest.mark.parametrize("name", ["logistic", "hinge", "flat at the data"])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_rows_that_are_too_many_to_keep_give_the_same_answer(monkeypatch, name, is_sorted):
    rows, z = np.random.default_rng(0).standard_normal((2000, 3)), np.array([1.5, -1.0, 0.5])
    rows = rows[(rows @ z).argsort()] if is_sorted else rows
    weights = np.linspace(1, 3, len(rows))
    expected = oracle_for(of_margin(name), rows, weights=weights)(z)
    monkeypatch.setattr(warm, "_MOST_KEPT", 0)
    monkeypatch.setattr(segments, "_SEGMENT", 23 * 100)
    oracle = oracle_for(of_margin(name), rows, weights=weights)
    assert expected.value - 1e-4 <= oracle(z).value <= expected.value + 1e-12
    assert oracle.value(z) == pytest.approx(expected.value, abs=1e-7)


def test_rows_that_are_too_many_to_keep_take_no_memory_of_their_size(monkeypatch):
    monkeypatch.setattr(warm, "_MOST_KEPT", 0)
    monkeypatch.setattr(segments, "_SEGMENT", 2**15)
    rows = np.random.default_rng(0).standard_normal((30_000, 40))
    oracle = oracle_for(of_margin("logistic"), rows)
    oracle(np.full(40, 0.1))
    tracemalloc.start()
    oracle(np.full(40, 0.2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 5


def test_functions_that_spoil_their_batch_and_reuse_their_result_give_the_same_answer():
    plain, buffers = of_margin("a far mode"), {}

    def careless(function):
        def call(z, batch):
            answer = function(z, batch)
            batch[:], z[:] = np.nan, np.nan
            buffer = buffers.setdefault(answer.shape, np.empty(answer.shape))
            buffer[:] = answer
            return buffer

        return call

    rows = np.random.default_rng(0).standard_normal((8000, 50))
    loss = fw.losses.Custom(*map(careless, (plain.value, plain.grad_z, plain.grad_xi)))
    found, expected = oracle_for(loss, rows), oracle_for(plain, rows)
    for z in path(2, 50, growth=1.4):
        assert np.array_equal(found(z).grad_z, expected(z).grad_z)


@pytest.mark.parametrize("support", [None, (-9, 9)])
@pytest.mark.parametrize("sense", ["min", "max"])
def test_only_a_loss_that_is_declared_thread_safe_runs_on_other_threads(support, sense):
    rows, answers = np.random.default_rng(0).standard_normal((3000, 50)), []
    for thread_safe in (False, True):
        threads = set()
        loss = of_margin(
            "logistic", lambda _, seen=threads: seen.add(threading.get_ident()), thread_safe=thread_safe
        )
        ball = fw.Wasserstein(0.2, metric="identity", support=support)
        oracle = fw.Problem(loss, fw.sets.Simplex(50), rows, ball, sense=sense).oracle()
        answers.append(oracle(np.full(50, 0.1)).grad_z)
        assert (threads != {threading.get_ident()}) == thread_safe
    assert np.array_equal(*answers)


def on_a_step(name, seed, count=40):
    """Rows, a long decision, and brute force for some of the rows: the worst case at radius 0.6, and its multiplier."""
    generator = np.random.default_rng(seed)
    rows, z = generator.standard_normal((count, 2)), generator.standard_normal(2)
    z *= 5 / np.linalg.norm(z)
    if name == "ramp":
        rows = rows[np.abs(rows @ z) > 1]  # no scenario shows a slope

    def brute_force(chosen=slice(None)):
        margins = rows[chosen] @ z
        targets = np.r_[np.linspace(-8, 8, 3201), margins]
        heights, costs = LEVELLING[name][0](targets), (targets - margins[:, None]) ** 2 / (z @ z)
        best = minimize_scalar(
            lambda u: u * 0.6**2 + (heights - u * costs).max(axis=1).mean(),
            bounds=(1e-4, 50),
            options={"xatol": 1e-7},
        )
        return best.fun, best.x

    return rows, z, brute_force


@pytest.mark.parametrize("name", LEVELLING)
@pytest.mark.parametrize("route", ["kept", "cold", "fixed multiplier", "mini-batch", "segments"])
def test_a_loss_that_levels_off_equals_brute_force_on_every_route(monkeypatch, name, route):
    if route == "segments":
        monkeypatch.setattr(warm, "_MOST_KEPT", 0)
        monkeypatch.setattr(segments, "_SEGMENT", 22 * 20)
    for seed in range(2):
        rows, z, brute_force = on_a_step(name, seed)
        oracle, batch = oracle_for(of_margin(name), rows, 0.6), np.arange(0, len(rows), 2)
        expected, multiplier = brute_force(batch) if route == "mini-batch" else brute_force()
        if route == "fixed multiplier":
            found = oracle.evaluate(z, multiplier=multiplier).value
        elif route == "mini-batch":
            found = oracle.evaluate(z, batch).value
        else:
            found = (cold(oracle) if route == "cold" else oracle).value(z)
        assert found == pytest.approx(expected, abs=2e-5)


def test_a_loss_that_levels_off_equals_brute_force_at_the_multiplier_that_batches_share():
    rows, z, brute_force = on_a_step("tanh", 0)
    oracle, batch = oracle_for(of_margin("tanh"), rows, 0.6), np.arange(0, len(rows), 2)
    for iteration in range(2):
        assert oracle.track(z, batch, iteration).value == pytest.approx(brute_force(batch)[0], abs=2e-5)


@pytest.mark.parametrize(
    "name", ["logistic", "pseudo-Huber", "squared", "hinge", "flat at the data", "a far mode"]
)
@pytest.mark.parametrize("scale", [1e-8, 1, 1e4])
def test_a_convex_loss_never_counts_as_levelling_off(name, scale):
    oracle = oracle_for(of_margin(name))
    assert oracle._growth(scale * np.array([0.9, -0.6, 0.3]), None).saturation.multiplier == 0


def test_a_loss_that_levels_off_beyond_the_reach_of_the_moves_stays_warm():
    rows, seen = np.random.default_rng(0).standard_normal((3000, 20)), []
    oracle = oracle_for(of_margin("bounded", lambda batch: seen.append(len(batch))), rows, 0.2)
    for z in path(3, 20):
        seen.clear()
        oracle(z)
    assert sum(seen) <= 10 * len(rows)
