"""The search for a worst case keeps pieces between calls. Whatever happens to them, the value must be right."""

import itertools
import pickle
import time

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from extensive import assert_proves, random_first_stage, random_points, random_program, vertex_optimum

import pyfw_wdro as fw
from pyfw_wdro.clock import Stop
from pyfw_wdro.errors import SolverError
from pyfw_wdro.recourse.solver import RecourseSolver
from pyfw_wdro.result import Status
from pyfw_wdro.scenarios.cluster import Cluster
from pyfw_wdro.scenarios.kept import Store

GENERATOR = np.random.default_rng(1)
PROGRAM = random_program(GENERATOR, shape=(6, 8, 3, 3))
FIRST, POINTS = random_first_stage(GENERATOR, "continuous"), random_points(GENERATOR, 10)
BALL = fw.Wasserstein(1, order=1, norm=1, metric="identity", support=(0, 4))
Z = np.array([0.5, 0.25, 1.0])


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings, silence_logs=50) as cluster, Client(cluster) as client:
        client.amm.stop()  # the tests say when copies are dropped
        yield client


def problem_on(scenarios):
    return fw.Problem(PROGRAM.loss, FIRST.feasible, scenarios, BALL)


def sharded():
    return problem_on(fw.Shards(POINTS, parts=2))


def reference(first):
    return vertex_optimum(PROGRAM, first, POINTS, 1, np.ones(3), (0, 4))


def disturb(monkeypatch, action, when):
    """Call `action(again)` after each round trip whose number meets `when`. `again()` repeats that round trip."""
    run, numbers = Cluster.run, itertools.count(1)

    def disturbed(*arguments):
        answers = run(*arguments)
        if when(next(numbers)):
            return action(lambda: run(*arguments)) or answers
        return answers

    monkeypatch.setattr(Cluster, "run", disturbed)
    return numbers


def drop_copies(client):
    """What Dask does by itself every two seconds."""
    deadline = time.monotonic() + 60
    while any(len(workers) > 1 for workers in client.who_has().values()):
        assert time.monotonic() < deadline
        client.amm.run_once()
        time.sleep(0.01)


def change_stores(client, change):
    """Replace each store on the first worker by `change(store)`."""

    def on_worker(dask_worker):
        for key, value in list(dask_worker.data.items()):
            if isinstance(value, Store):
                dask_worker.data[key] = change(value)

    client.run(on_worker, workers=[min(client.nthreads())])


def course(result):
    return result.status, result.objective, result.lower_bound, result.iterations, result.decision.tolist()


def test_dropped_copies_and_earlier_solves_do_not_change_the_course_of_a_solve(client, monkeypatch):
    problem = sharded()
    first = fw.solve(problem)
    assert_proves(first, reference(FIRST))
    disturb(monkeypatch, lambda _: drop_copies(client), lambda number: number % 13 == 0)
    assert course(fw.solve(problem)) == course(first)


def test_where_the_parts_lie_does_not_change_a_digit(client):
    def evaluated(workers):
        pieces = zip(np.split(POINTS, 2), workers, strict=True)
        parts = [client.submit(np.array, rows, pure=False, workers=[worker]) for rows, worker in pieces]
        oracle = problem_on(fw.Shards(parts)).oracle()
        return [(found.value, found.grad_z.tolist()) for found in map(oracle, (Z, Z / 2))]

    workers = sorted(client.nthreads())
    assert evaluated([workers[0], workers[0]]) == evaluated(workers)


@pytest.mark.parametrize("mishap", ["lost", "written to disk", "run twice"])
def test_the_worst_case_is_exact_whenever_the_state_is_disturbed(client, monkeypatch, mishap):
    action = {
        "lost": lambda _: change_stores(client, lambda store: Store()),
        "written to disk": lambda _: change_stores(client, lambda store: pickle.loads(pickle.dumps(store))),
        "run twice": lambda again: again(),
    }[mishap]
    problem, exact = sharded(), reference(Z)
    undisturbed = problem.oracle()(Z)
    with monkeypatch.context() as patch:
        numbers = disturb(patch, action, lambda number: False)
        problem.oracle()(Z)
    last = next(numbers) - 1
    for moment in (1, last // 2, last - 2, last - 1):
        with monkeypatch.context() as patch:
            disturb(patch, action, moment.__eq__)
            oracle = problem.oracle()
            found = oracle(Z)
        assert oracle.is_proved
        assert found.value == pytest.approx(exact, rel=1e-8)
        assert found.grad_z == pytest.approx(undisturbed.grad_z, rel=1e-8)


def test_workers_that_keep_nothing_give_an_error_and_no_value(client, monkeypatch):
    oracle = sharded().oracle()
    disturb(monkeypatch, lambda _: change_stores(client, lambda store: Store()), lambda number: True)
    with pytest.raises(SolverError, match="lost their part of the search"):
        oracle(Z)


def test_a_solve_is_proved_though_a_worker_is_replaced(client, monkeypatch):
    def replace_worker(_):
        client.restart_workers([min(client.nthreads())])

    problem = problem_on(da.from_array(POINTS, chunks=(3, 3)))
    disturb(monkeypatch, replace_worker, lambda number: number == 40)
    assert_proves(fw.solve(problem), reference(FIRST))


def test_a_task_that_ends_late_cannot_replace_a_later_state():
    store = Store()
    first = store.put("first")
    assert store.take(first) == ("first", False)
    assert store.take(first) == (None, True)
    later = store.put("later")
    store.put("from the task that was given up")
    assert store.take(later) == ("later", False)


def test_a_search_that_a_time_limit_ended_is_exact_when_it_is_taken_up_again(monkeypatch):
    solve, exact = RecourseSolver.solve, reference(Z)
    for moment in itertools.count():
        oracle, calls = problem_on(POINTS).oracle(), itertools.count()

        def stopping(*arguments, moment=moment, calls=calls, **options):
            if next(calls) == moment:
                raise Stop(Status.TIME_LIMIT)
            return solve(*arguments, **options)

        monkeypatch.setattr(RecourseSolver, "solve", stopping)
        try:
            oracle(Z)
        except Stop:
            assert oracle(Z).value == pytest.approx(exact, rel=1e-8)
        else:
            break
    assert moment > 3
