"""Limits hold wherever a solve spends its time. `benchmarks/limits.py` measures how closely."""

import itertools
import signal
import sys
import threading
import time

import endless
import numpy as np
import pytest
from support import run_python

import pyfw_wdro as fw
from pyfw_wdro.clock import Clock, Stop
from pyfw_wdro.sets.protocols import formulation_of

PATIENCE = 15  # seconds, for problems that need minutes; a busy machine must not fail the test
PLACES = [
    endless.mip_as_lmo,
    endless.mip_branch_and_bound,
    endless.mip_under_a_custom_loss,
    endless.large_linear_program,
    endless.ball_with_rows,
    endless.kernel_ambiguity,
    endless.facilities_with_capacities,
]
TREE = """
import networkx as nx, numpy as np, pyfw_wdro as fw
costs = np.random.default_rng(0).integers(1, 100, (1, 15, 15))
problem = fw.Problem(fw.losses.Quadratic(), fw.sets.SpanningTrees(nx.complete_graph(6)), costs)
"""
PATH = """
import pyfw_wdro as fw
print(fw.sets.Paths([(0, 1), (1, 2), (0, 2)], 0, 2).minimize([1, 1, 3]))
"""


@pytest.mark.parametrize("make", PLACES)
@pytest.mark.parametrize("status", ["time_limit", "interrupted"])
def test_a_stop_reaches_inside_and_leaves_a_feasible_decision(make, status):
    (problem, options), main = make(), threading.main_thread().ident
    key = threading.Timer(0.7, signal.pthread_kill, (main, signal.SIGINT))
    if status == "interrupted":
        key.start()
    else:
        options = options | {"time_limit": 0.7}
    started = time.perf_counter()
    try:
        result = fw.solve(problem, engine="embedded", **options)
    finally:
        key.cancel()
    assert time.perf_counter() - started < PATIENCE
    assert result.status == status
    formulation = formulation_of(problem.domain)
    padded = np.pad(result.decision, (0, len(formulation.lower) - len(result.decision)))
    assert formulation.matrix.excess(padded).max() <= 1e-9


def test_ctrl_c_at_any_call_leaves_a_true_result_and_a_problem_that_still_solves():
    generator = np.random.default_rng(0)
    sites = fw.models.Facilities(
        opening=np.full(3, 9.0), serving=generator.uniform(1, 9, (3, 2)), demand=np.full(2, 5.0), capacity=6
    )
    costs = generator.gamma(4, 1, (8, 6))
    problems = [
        sites.problem(sites.noisy_scenarios(0.2, 2), unmet_price=20),
        fw.Problem(
            fw.losses.Linear(),
            fw.sets.Polytope(A_eq=np.ones((1, 6)), b_eq=[2], upper=1),
            costs,
            fw.Wasserstein(3),
        ),
    ]
    for problem in problems:
        best = fw.solve(problem, engine="embedded").objective
        for calls in range(300, 3000, 13):
            countdown = itertools.count(calls, -1)

            def press(frame, event, argument, countdown=countdown):
                if (
                    event == "c_return"
                    and frame.f_globals["__name__"].startswith("pyfw")
                    and not next(countdown)
                ):
                    raise KeyboardInterrupt

            try:
                sys.setprofile(press)
                result = fw.solve(problem, engine="embedded")
            except KeyboardInterrupt:  # while it was setting out, or writing its result
                continue
            finally:
                sys.setprofile(None)
            assert result.objective == pytest.approx(problem.oracle()(result.decision).value)
            assert (result.lower_bound or -np.inf) <= best * (1 + 1e-9)
        assert fw.solve(problem, engine="embedded").objective == pytest.approx(best)


def test_a_set_still_works_after_a_stop_inside_highs():
    knapsack = endless.multiple_knapsack().feasible
    hard = endless.multiple_knapsack().scenarios.mean(axis=0)
    with Clock(0.2).run(), pytest.raises(Stop):
        knapsack.minimize(hard)
    assert knapsack.minimize(np.r_[-1.0, np.ones(249)]).tolist() == [1] + [0] * 249


def test_a_limit_that_passes_before_any_feasible_decision_is_an_error():
    weights = np.random.default_rng(0).integers(100, size=(6, 50))  # a market split problem
    split = fw.sets.Polytope(A_eq=weights, b_eq=weights.sum(axis=1) // 2, upper=1, integer=True)
    with pytest.raises(fw.errors.NoDecisionError, match="time_limit"):
        fw.solve(fw.Problem(fw.losses.Linear(), split, [np.ones(50)]), engine="embedded", time_limit=0.3)


def test_a_solve_that_is_out_of_time_does_not_write_out_a_combinatorial_set(monkeypatch):
    def out_of_time(self, direction):
        raise Stop(fw.Status.TIME_LIMIT)

    monkeypatch.setattr(fw.sets.Assignments, "vertex", out_of_time)
    monkeypatch.setattr(fw.sets.Assignments, "formulation", lambda self: pytest.fail("That takes seconds."))
    problem = fw.Problem(fw.losses.Linear(), fw.sets.Assignments(3), np.ones((1, 3, 3)))
    with pytest.raises(fw.errors.NoDecisionError):
        fw.solve(problem, engine="embedded", prove=False)


def test_a_decision_that_there_is_no_time_to_score_is_not_called_exact():
    def slow(z, batch):
        time.sleep(0.02)
        return batch @ z

    costs = np.random.default_rng(0).uniform(1, 2, (20_000, 1000))
    problem = fw.Problem(fw.losses.Custom(slow, lambda z, batch: batch), fw.sets.ChooseK(1000, 2), costs)
    result = fw.solve(problem, engine="embedded", time_limit=0.1)
    assert (result.status, result.objective_is_exact, result.decision.sum()) == ("time_limit", False, 2)
    assert "no time" in result.summary()


def test_compiling_takes_nothing_from_the_limit(tmp_path):
    code = TREE + "print(fw.solve(problem, engine='embedded', time_limit=1).status)"
    assert run_python(code, {"NUMBA_CACHE_DIR": str(tmp_path)}).strip() == "optimal"


def test_a_full_disk_or_a_damaged_cache_only_costs_compiling(tmp_path):
    full = (
        "import resource, signal; signal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    )
    answers = [run_python(code, {"NUMBA_CACHE_DIR": str(tmp_path)}) for code in (full + PATH, PATH)]
    for pattern in ("*.nbc", "*.nbi"):
        files = list(tmp_path.rglob(pattern))
        assert files
        for file in files:
            file.write_bytes(file.read_bytes()[:20])
        answers.append(run_python(PATH, {"NUMBA_CACHE_DIR": str(tmp_path)}))
    assert answers == ["[1. 1. 0.]\n"] * 4


def test_a_child_forked_after_a_solve_can_use_highs():
    code = """
    import multiprocessing, highspy, numpy as np, pyfw_wdro as fw

    pool = highspy.Highs()  # gives this thread workers, as any solve does on a machine with many cores
    pool.setOptionValue("output_flag", False)
    pool.setOptionValue("threads", 4)
    pool.addVar(0, 1)
    pool.run()

    def best(_):
        weights = np.random.default_rng(0).integers(1, 100, (3, 25))
        knapsack = fw.sets.Knapsack(weights, weights.sum(axis=1) // 3)
        return fw.solve(fw.Problem(fw.losses.Linear(), knapsack, [-weights.sum(axis=0)]), engine="embedded").objective

    before = best(0)
    with multiprocessing.get_context("fork").Pool(1) as children:
        print(children.map_async(best, [0]).get(60) == [before])
    """
    assert run_python(code).strip() == "True"
