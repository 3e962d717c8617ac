"""Every method, on every engine that has it, with every kind of LMO, on problems of known minimum."""

import networkx as nx
import numpy as np
import pytest
from support import ROOT, distance_to

import pyfw_wdro as fw
from pyfw_wdro import schedules
from pyfw_wdro.planner.plan import ENTRIES

julia = pytest.mark.julia
ACTIVE_SET = ("corrective", "away", "pairwise", "blended_pairwise", "blended")
LINEARLY_CONVERGENT = (*ACTIVE_SET, "block_coordinate", "decomposition_invariant")
PAIRS = [
    pytest.param(method.name, engine, marks=julia if engine == "julia" else ())
    for method, _ in ENTRIES
    for engine in method.engines
    if method.name not in ("benders", "bundle", "interior_point", "lbfgs", "lagrangian", "variance_reduced")
]

# Each target's projection follows from shifting, and clipping, all coordinates alike.
SIMPLEX = [0.6, 0.5, 0.2, -0.5], [0.5, 0.4, 0.1, 0.0]
TRIANGLE = [0.9, 0.8, 0.6], [0.8, 0.7, 0.5]
MATRIX = [[0.8, 0.3, 0.2], [0.2, 0.6, 0.5], [0.3, 0.4, 0.6]]
LMO_FILE = ROOT / "examples" / "choose.jl"


def julia_object():
    return fw.bridge.lmo(fw.bridge.include(LMO_FILE).Choose(2), dimension=3)


def mixed_product():
    return fw.sets.Product(fw.bridge.SpanningTrees(nx.cycle_graph(3)), fw.sets.Simplex(4))


KINDS = [
    pytest.param(lambda: fw.sets.Simplex(4), *SIMPLEX, id="python"),
    pytest.param(lambda: fw.sets.Ball(2), [3.0, 4.0], [0.6, 0.8], id="python-round"),
    pytest.param(lambda: fw.sets.SpanningTrees(nx.cycle_graph(3)), *TRIANGLE, id="python-tree"),
    pytest.param(lambda: fw.sets.Callback(lambda d: np.eye(4)[d.argmin()], 4), *SIMPLEX, id="callback"),
    pytest.param(lambda: fw.bridge.SpanningTrees(nx.cycle_graph(3)), *TRIANGLE, id="julia-tree", marks=julia),
    pytest.param(
        lambda: fw.bridge.lmo("ProbabilitySimplexLMO", 1.0, dimension=4), *SIMPLEX, id="named", marks=julia
    ),
    pytest.param(
        lambda: fw.bridge.lmo("BirkhoffPolytopeLMO", dimension=(3, 3)),
        MATRIX,
        np.subtract(MATRIX, 0.1),
        id="matrix",
        marks=julia,
    ),
    pytest.param(
        lambda: fw.bridge.lmo("Choose", 2, file=LMO_FILE, dimension=3), *TRIANGLE, id="file", marks=julia
    ),
    pytest.param(julia_object, *TRIANGLE, id="object", marks=julia),
    pytest.param(
        mixed_product, TRIANGLE[0] + SIMPLEX[0], TRIANGLE[1] + SIMPLEX[1], id="product", marks=julia
    ),
]


# The decomposition-invariant method refuses the other kinds; see test_julia_methods.py.
WITH_FACES = ("python", "named", "matrix")


@pytest.mark.parametrize(
    ("method", "engine", "build", "target", "projection"),
    [
        pytest.param(
            *pair.values, *kind.values, marks=[*pair.marks, *kind.marks], id="-".join([kind.id, *pair.values])
        )
        for pair in PAIRS
        for kind in KINDS
        if pair.values[0] != "decomposition_invariant" or kind.id in WITH_FACES
    ],
)
def test_the_known_minimum_is_reached(method, engine, build, target, projection):
    value, gradient = distance_to(np.array(target))
    feasible, least = build(), value(np.array(projection))
    result = fw.minimize(
        value, gradient, feasible, engine=engine, method=method, convex=True, max_iterations=2000, prove=False
    )
    assert (result.engine, result.method) == (engine, method)
    # The other methods converge as 1/t.
    accuracy = 1e-6 * least if method in LINEARLY_CONVERGENT else 3e-3
    assert value(result.relaxed) == pytest.approx(least, abs=accuracy)
    assert result.lower_bound is None or result.lower_bound <= least + 1e-12
    if method in ACTIVE_SET:
        atoms = result.active_set
        assert np.tensordot(atoms.weights, atoms.vertices, 1) == pytest.approx(result.relaxed, abs=1e-12)
        assert atoms.weights.min() > 0
        assert atoms.weights.sum() == pytest.approx(1)


RULES = [
    schedules.agnostic(),
    schedules.nonconvex(),
    schedules.constant(0.004),
    schedules.ShortStep(2.0),
    schedules.LineSearch(),
    schedules.Secant(),
    schedules.Adaptive(),
    schedules.Backtracking(),
    schedules.GoldenRatio(),
    schedules.Monotonic(),
]


@pytest.mark.parametrize(
    ("method", "engine", "rule"),
    [
        pytest.param(*pair.values, rule, marks=pair.marks, id=f"{'-'.join(pair.values)}-{rule}")
        for pair in PAIRS
        for rule in RULES
        if pair.values[0] not in ("corrective", "blockwise")
        and (pair.values[1] == "julia" or not isinstance(rule, schedules.JuliaStep))
        and (pair.values[0] not in ("stochastic", "momentum") or isinstance(rule, schedules.ExplicitStep))
    ],
)
def test_every_step_rule_descends_and_stays_feasible(method, engine, rule):
    value, gradient = distance_to(np.array(SIMPLEX[0]))
    result = fw.minimize(
        value, gradient, fw.sets.Simplex(4), engine=engine, method=method, step=rule, max_iterations=3000
    )
    assert result.objective == pytest.approx(value(np.array(SIMPLEX[1])), abs=5e-3)
    assert result.decision.min() >= -1e-12
    assert result.decision.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("method", "engine"), [pair for pair in PAIRS if pair.values[0] in LINEARLY_CONVERGENT]
)
@pytest.mark.parametrize("scale", [1e-20, 1.0, 1e15])
def test_the_scale_of_the_function_does_not_matter(method, engine, scale):
    value, gradient = distance_to(np.array(SIMPLEX[0]))
    result = fw.minimize(
        lambda x: scale * value(x),
        lambda x: scale * gradient(x),
        fw.sets.Simplex(4),
        engine=engine,
        method=method,
        convex=True,
    )
    assert result.status == "optimal"
    assert result.decision == pytest.approx(SIMPLEX[1], abs=1e-5)
