import networkx as nx
import numpy as np
import pytest

import pyfw_wdro as fw
from pyfw_wdro.bridge import runtime

LINEAR, BALL = fw.losses.Linear(), fw.Wasserstein(0.5)
TAIL = fw.losses.MeanCVaR(LINEAR, 0.8)
COSTS = np.random.default_rng(0).gamma(4, 1, (20, 6))
TREES = fw.sets.SpanningTrees(nx.complete_graph(4))
PATHS = fw.sets.Paths(nx.complete_graph(4), 0, 3)
KNAPSACK = fw.sets.Knapsack(np.arange(1, 7), 9)
SQUARE = fw.losses.Custom(
    lambda z, xi: (xi @ z - 3) ** 2, lambda z, xi: 2 * (xi @ z - 3)[:, None] * xi, convex=True
)


def rows_of(problem, **options):
    """The explanation as (label, text)."""
    lines = fw.explain(problem, **{"engine": "embedded"} | options).splitlines()
    return [(line[:12].strip(), line[13:]) for line in lines]


def steps_of(problem, **options):
    return [text for label, text in rows_of(problem, **options) if label.startswith("step")]


@pytest.mark.parametrize(
    ("problem", "options", "method", "last_step"),
    [
        (fw.Problem(LINEAR, TREES, COSTS, BALL), {}, "corrective", "with the Frank-Wolfe gap at each node"),
        (fw.Problem(LINEAR, TREES, COSTS, BALL), {"prove": False}, "corrective", "tabu search"),
        (fw.Problem(TAIL, PATHS, COSTS, BALL), {}, "corrective", "a linear program of cutting planes"),
        (fw.Problem(LINEAR, KNAPSACK, -COSTS, BALL), {}, "bundle", "an outer approximation"),
        (fw.Problem(TAIL, fw.sets.Simplex(6), COSTS), {}, "bundle", "Frank-Wolfe gap at the relaxed point"),
        (
            fw.Problem(fw.losses.Quadratic(), TREES, COSTS[:18].reshape(3, 6, 6)),
            {},
            "corrective",
            "Gilmore-Lawler",
        ),
        (fw.Problem(fw.losses.Squared(), fw.sets.Space(6), COSTS, BALL), {}, "lbfgs", "nearest"),
        (
            fw.Problem(SQUARE, fw.sets.Simplex(6), COSTS),
            {"batch_size": 4, "max_iterations": 5},
            "momentum",
            "gap",
        ),
        (
            fw.Problem(fw.losses.Custom(SQUARE.value, SQUARE.grad_z), TREES, COSTS),
            {"prove": True},
            "corrective",
            "no proof",
        ),
    ],
)
def test_the_explanation_names_what_the_solve_then_does(problem, options, method, last_step):
    rows, result = dict(rows_of(problem, **options)), fw.solve(problem, engine="embedded", **options)
    assert rows["method"].split(":")[0] == result.method == method
    assert rows["oracle"].split(":")[0] == result.estimator
    assert rows["engine"].split(":")[0] == result.engine
    assert last_step in steps_of(problem, **options)[-1]
    assert result.nodes == 0 or "branch and bound" in steps_of(problem, **options)[-1]


def test_the_explanation_says_why_each_earlier_method_was_passed_over():
    passed = [
        text for label, text in rows_of(fw.Problem(LINEAR, TREES, COSTS, BALL)) if label == "passed over"
    ]
    earlier = ["lbfgs", "lagrangian", "benders", "blockwise", "interior_point", "bundle", "variance_reduced"]
    assert [text.split(":")[0] for text in passed] == earlier
    assert all(len(text.split(": ", 1)[1]) > 20 for text in passed)


def test_explaining_calls_no_lmo_and_starts_no_engine(monkeypatch):
    calls = []
    monkeypatch.setattr(runtime, "start", lambda: calls.append("start"))
    feasible = fw.sets.Callback(lambda costs: calls.append("lmo"), 6, binary=True)
    rows = dict(rows_of(fw.Problem(LINEAR, feasible, COSTS, fw.Wasserstein("auto")), engine="julia"))
    assert (calls, rows["engine"].split(":")[0]) == ([], "julia")
    assert "CrossValidation" in rows["radius"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "lbfgs"}, "sets.Space"),
        ({"method": "lagrangian"}, "Dispatch"),
        ({"method": "corrective", "batch_size": 4}, "free of noise"),
        ({"method": "away"}, "embedded engine lacks"),
        ({"method": "simplex"}, "method"),
        ({"tolerence": 0.1}, "tolerance"),
    ],
)
def test_explain_refuses_what_solve_refuses_in_the_same_words(options, message):
    problem, errors = fw.Problem(LINEAR, TREES, COSTS, BALL), []
    for verb in (fw.explain, fw.solve):
        with pytest.raises(fw.errors.InputError, match=message) as raised:
            verb(problem, engine="embedded", **options)
        errors.append(str(raised.value))
    assert errors[0] == errors[1]


def test_a_joint_multiplier_is_refused_on_a_set_without_an_lmo():
    problem = fw.Problem(fw.losses.Squared(), fw.sets.Space(6), COSTS, BALL)
    with pytest.raises(fw.errors.UnsupportedError, match="needs a set with an LMO"):
        fw.solve(problem, multiplier="joint")
