import pickle

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from extensive import random_first_stage, random_points, random_program

import pyfw_wdro as fw

VERTICES = fw.Wasserstein(1, order=1, norm=1, metric="identity", support=(0, 4))
# What is random, the share of integer recourse, the first stage, the number of scenarios and the ambiguity set.
CASES = {
    "continuous": (("right", "cost"), 0, "continuous", 600, None),
    "mixed first stage": (("right",), 0, "mixed", 300, None),
    "integer recourse": (("right",), 0.5, "binary", 60, None),
    "reweighted": (("right",), 0, "continuous", 100, fw.ChiSquared(0.5)),
    "vertices": (("right",), 0, "continuous", 10, VERTICES),
    "estimate": (("right",), 0, "continuous", 30, fw.Wasserstein(0.5, metric="identity")),
    "random costs": (("cost",), 0, "continuous", 12, fw.Wasserstein(0.5, metric="identity")),
}
every_case = pytest.mark.parametrize("name", CASES)


def problem_of(name, placed=np.asarray):
    random, integer, kind, count, ambiguity = CASES[name]
    generator = np.random.default_rng(1)
    program = random_program(generator, random, shape=(6, 8, 3, 3), integer=integer)
    feasible = random_first_stage(generator, kind).feasible
    return fw.Problem(program.loss, feasible, placed(random_points(generator, count)), ambiguity)


def answer(result):
    return result.status, result.objective, result.decision.tolist()


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings, silence_logs=50) as cluster, Client(cluster) as client:
        yield client


@every_case
def test_two_threads_give_the_answer_of_one(name):
    assert answer(fw.solve(problem_of(name), workers=2)) == answer(fw.solve(problem_of(name), workers=1))


@every_case
def test_a_used_problem_and_its_pickled_copy_give_the_first_answer_again(name):
    problem = problem_of(name)
    first = answer(fw.solve(problem, workers=1))
    assert answer(fw.solve(pickle.loads(pickle.dumps(problem)), workers=1)) == first
    assert answer(fw.solve(problem, workers=1)) == first


@every_case
def test_a_start_does_not_change_the_optimum(name):
    first = fw.solve(problem_of(name), workers=1)
    for start in (first, np.zeros(3)):
        again = fw.solve(problem_of(name), start=start, workers=1)
        assert (again.status, again.objective) == (first.status, pytest.approx(first.objective, rel=1e-6))


@pytest.mark.parametrize("name", [name for name in CASES if name != "estimate"])
def test_without_a_proof_the_objective_is_still_the_decisions_own(name):
    result = fw.solve(problem_of(name), prove=False, workers=1)
    assert result.objective == pytest.approx(problem_of(name).oracle()(result.decision).value, rel=1e-6)


@pytest.mark.parametrize("name", ["continuous", "reweighted", "vertices", "random costs"])
def test_a_callback_that_returns_false_stops_the_solve_with_a_scored_decision(name):
    seen = []
    result = fw.solve(problem_of(name), callback=lambda progress: bool(seen.append(progress)), workers=1)
    assert len(seen) == 1
    assert result.objective == pytest.approx(problem_of(name).oracle()(result.decision).value, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("continuous", "L-shaped"),
        ("integer recourse", "Benders"),
        ("estimate", "estimate"),
        ("random costs", "conic"),
    ],
)
def test_explain_names_the_method(name, words):
    assert words in fw.explain(problem_of(name))


@pytest.mark.parametrize(
    ("integer", "kind", "count", "ambiguity"),
    [
        (0, "continuous", 20_000, None),
        (0.7, "binary", 500, None),
        (0.7, "mixed", 100, None),
        (0, "continuous", 500, VERTICES),
    ],
    ids=["continuous", "integer L-shaped", "extensive form", "vertices"],
)
def test_the_time_limit_holds(integer, kind, count, ambiguity):
    generator = np.random.default_rng(0)
    program = random_program(generator, shape=(40, 60, 20, 14), integer=integer)
    feasible, points = random_first_stage(generator, kind, 20).feasible, random_points(generator, count, 14)
    result = fw.solve(fw.Problem(program.loss, feasible, points, ambiguity), time_limit=0.5, workers=1)
    assert result.status == "time_limit"
    assert result.seconds <= 1.2 * 0.5 + 0.3


@pytest.mark.parametrize(
    "name", ["continuous", "mixed first stage", "integer recourse", "reweighted", "vertices"]
)
def test_sharded_scenarios_give_the_local_optimum(client, name):
    local = fw.solve(problem_of(name), workers=1)
    sharded = fw.solve(
        problem_of(name, lambda points: da.from_array(points, chunks=(len(points) // 2 + 3, 3)))
    )
    assert (sharded.status, sharded.objective) == ("optimal", pytest.approx(local.objective, rel=1e-6))
