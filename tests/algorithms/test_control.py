"""Limits, callbacks, warm starts and statuses."""

import time

import numpy as np
import pytest
from support import distance_to

import pyfw_wdro as fw
from pyfw_wdro import schedules
from pyfw_wdro.planner.plan import ENTRIES

every_method = pytest.mark.parametrize(
    ("method", "engine"),
    [
        pytest.param(method.name, engine, marks=pytest.mark.julia if engine == "julia" else ())
        for method, _ in ENTRIES
        for engine in method.engines
        if method.name
        not in ("benders", "bundle", "interior_point", "lbfgs", "lagrangian", "variance_reduced")
    ],
)
TARGET = np.random.default_rng(0).dirichlet(np.full(40, 5.0))
VALUE, GRADIENT = distance_to(TARGET)
SIMPLEX = fw.sets.Simplex(40)


def in_simplex(point):
    return point.min() >= -1e-12 and point.sum() == pytest.approx(1)


@every_method
def test_an_iteration_limit_is_exact_and_reported(method, engine):
    result = fw.minimize(VALUE, GRADIENT, SIMPLEX, engine=engine, method=method, max_iterations=7)
    assert (result.status, result.iterations) == ("iteration_limit", 7)
    assert result.history["iteration"][:7].tolist() == list(range(7))


@every_method
def test_a_time_limit_is_reported_with_a_feasible_point(method, engine):
    def slow(x):
        time.sleep(0.01)
        return GRADIENT(x)

    result = fw.minimize(VALUE, slow, SIMPLEX, engine=engine, method=method, time_limit=0.05, convex=True)
    assert result.status == "time_limit"
    assert in_simplex(result.decision)
    assert result.objective == VALUE(result.decision)


@every_method
def test_a_callback_sees_each_point_and_false_stops_the_run(method, engine):
    seen = []

    def watch(progress):
        seen.append(progress)
        return progress.iteration < 5

    result = fw.minimize(VALUE, GRADIENT, SIMPLEX, engine=engine, method=method, callback=watch)
    assert result.status == "interrupted"
    assert [progress.iteration for progress in seen] == list(range(6))
    assert [progress.value for progress in seen] == pytest.approx(
        [VALUE(progress.point) for progress in seen]
    )
    assert result.decision == pytest.approx(seen[-1].point)


@every_method
def test_an_interrupt_keeps_the_progress_made(method, engine):
    calls = iter(range(10**6))

    def gradient(x):
        if next(calls) == 25:
            raise KeyboardInterrupt
        return GRADIENT(x)

    result = fw.minimize(VALUE, gradient, SIMPLEX, engine=engine, method=method, convex=True)
    assert result.status == "interrupted"
    assert in_simplex(result.decision)
    assert result.objective < result.history["value"][0] / 2


@every_method
def test_a_warm_start_is_not_thrown_away(method, engine):
    first = fw.minimize(VALUE, GRADIENT, SIMPLEX, engine=engine)
    again = fw.minimize(VALUE, GRADIENT, SIMPLEX, engine=engine, method=method, start=first, max_iterations=3)
    assert again.objective < 1e-3
    assert again.history["value"][0] == pytest.approx(first.objective, abs=1e-15)


def test_a_warm_active_set_reaches_a_nearby_minimum(engine):
    first = fw.minimize(VALUE, GRADIENT, SIMPLEX, engine=engine)
    moved = np.roll(TARGET, 1)
    result = fw.minimize(*distance_to(moved), SIMPLEX, engine=engine, start=first.active_set)
    assert result.decision == pytest.approx(moved, abs=1e-6)


@pytest.mark.parametrize("start", [np.zeros(40), np.ones(40), np.eye(40)[0] * 1.5 - np.eye(40)[1] / 2])
def test_a_start_outside_the_set_is_refused(start):
    with pytest.raises(fw.errors.InputError, match="outside"):
        fw.minimize(VALUE, GRADIENT, SIMPLEX, engine="embedded", start=start)


@every_method
@pytest.mark.parametrize("source", ["gradient", "lmo", "callback"])
def test_the_same_exception_reaches_the_caller(method, engine, source):
    mine, calls = LookupError("mine"), iter(range(10**6))

    def failing(name, function):
        def wrapped(argument):
            if name == source and next(calls) == 4:
                raise mine
            return function(argument)

        return wrapped

    lmo = staticmethod(failing("lmo", SIMPLEX.minimize))
    feasible = type("Failing", (fw.sets.Simplex,), {"vertex": lmo})(40)
    with pytest.raises(LookupError) as caught:
        fw.minimize(
            VALUE,
            failing("gradient", GRADIENT),
            feasible,
            engine=engine,
            method=method,
            callback=failing("callback", id),
        )
    assert caught.value is mine


def test_the_users_functions_may_keep_and_change_their_argument(engine):
    kept = []

    def gradient(x):
        kept.append((x, x.copy()))
        return GRADIENT(x)

    fw.minimize(
        lambda x: [VALUE(x), x.fill(9)][0],
        gradient,
        SIMPLEX,
        engine=engine,
        method="momentum",
        max_iterations=9,
    )
    assert all((now == then).all() and in_simplex(now) for now, then in kept)


def test_a_batch_schedule_reaches_the_gradient(engine):
    sizes = []
    batch = schedules.GrowingBatch(2, limit=7, increment=2)
    fw.minimize(
        VALUE,
        lambda x, size: sizes.append(size) or GRADIENT(x),
        SIMPLEX,
        engine=engine,
        batch_size=batch,
        max_iterations=5,
    )
    assert sizes == [2, 4, 6, 7, 7]


def test_a_wrong_gradient_stalls_and_does_not_converge(engine):
    result = fw.minimize(
        VALUE, lambda x: np.arange(40.0)[::-1] - 50 * x, SIMPLEX, engine=engine, start=TARGET
    )
    assert result.status == "stalled"


def test_no_noisy_run_claims_an_optimum_without_a_proof(engine):
    claims = 0
    for seed in range(200):
        generator = np.random.default_rng(seed)
        rows = generator.standard_normal((12, 3)) + generator.choice([0.1, 3]) * np.arange(3)
        problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), rows, fw.Wasserstein(0.3, epsilon=0.01))
        estimator, method = ["exact", "tilted", "plain"][seed % 3], ["stochastic", "momentum"][seed % 2]
        noisy = {"estimator": estimator, "method": method, "batch_size": 2, "step": schedules.agnostic()}
        result = fw.solve(problem, engine=engine, seed=seed, max_iterations=15, **noisy)
        best = fw.solve(
            fw.Problem(problem.loss, problem.feasible, rows, fw.Wasserstein(0.3)), engine="embedded"
        )
        assert result.status in ("optimal", "iteration_limit")
        assert result.lower_bound <= best.objective + 1e-12
        if result.status == "optimal":
            claims += 1
            assert result.objective <= best.objective + 1e-6 * abs(best.objective)
    assert 0 < claims < 200


def test_a_noisy_gradient_earns_no_bound_even_at_a_corner(engine):
    generator = np.random.default_rng(0)
    result = fw.minimize(
        VALUE,
        lambda x: generator.standard_normal(40),
        SIMPLEX,
        engine=engine,
        method="stochastic",
        convex=True,
        max_iterations=1,
    )
    assert (result.status, result.lower_bound, result.frank_wolfe_gap) == ("iteration_limit", None, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"method": "away", "engine": "embedded"},
            "embedded engine lacks method='away'; engine='julia' has it",
        ),
        ({"method": "plain", "step": schedules.Adaptive(), "engine": "embedded"}, "engine='julia' has it"),
        ({"method": "momentom"}, "Did you mean 'momentum'"),
        ({"engine": "Julia"}, "Did you mean 'julia'"),
        ({"max_iteration": 5}, "Did you mean 'max_iterations'"),
        ({"method": "momentum", "step": schedules.LineSearch()}, "cannot search"),
        ({"method": "plain", "momentum": schedules.constant(0.1)}, "no momentum"),
        ({"method": "corrective", "batch_size": 3}, "free of noise"),
        ({"step": 0.1}, "schedules"),
        ({"time_limit": -1}, "time_limit"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises(fw.errors.InputError, match=message):
        fw.minimize(VALUE, GRADIENT, SIMPLEX, **options)
