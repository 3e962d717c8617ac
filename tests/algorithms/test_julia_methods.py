"""FrankWolfe.jl's blended, block-coordinate and decomposition-invariant methods, against cvxpy and closed forms."""

import itertools
from functools import cache

import conic
import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from scipy.special import expit, logsumexp, softmax
from support import distance_to, run_python

import pyfw_wdro as fw
from pyfw_wdro import schedules

julia = pytest.mark.julia
sets, lmo = fw.sets, fw.bridge.lmo
METHODS = ("blended", "block_coordinate", "decomposition_invariant")
every_method = pytest.mark.parametrize("method", METHODS)


def matchings(x, shape):
    matrix = cp.reshape(x, shape, order="C")
    return [x >= 0, cp.sum(matrix, axis=1) == 1, cp.sum(matrix, axis=0) <= 1]


# Each set has 12 coordinates or 16, and comes with the constraints of its convex hull.
UPPER = np.linspace(0.05, 0.6, 12)
POLYTOPES = {
    "simplex": (sets.Simplex(12), lambda x: [x >= 0, cp.sum(x) == 1]),
    "box": (sets.Box(-0.1, UPPER), lambda x: [x >= -0.1, x <= UPPER]),
    "choose": (sets.ChooseK(12, 5), lambda x: [x >= 0, x <= 1, cp.sum(x) == 5]),
    "assignments": (sets.Assignments(3, 4), lambda x: matchings(x, (3, 4))),
    "birkhoff": (lmo("BirkhoffPolytopeLMO", dimension=(4, 4)), lambda x: matchings(x, (4, 4))),
    "hypersimplex": (
        lmo("HyperSimplexLMO", 5, 0.3, dimension=12),
        lambda x: [x >= 0, x <= 0.3, cp.sum(x) == 1.5],
    ),
    "unit-hypersimplex": (
        lmo("UnitHyperSimplexLMO", 3, 0.3, dimension=12),
        lambda x: [x >= 0, x <= 0.3, cp.sum(x) <= 0.9],
    ),
    "product": (
        sets.Product(
            sets.Simplex(3),
            lmo("UnitSimplexLMO", 0.5, dimension=4),
            lmo("ZeroOneHypercubeLMO", dimension=2),
            lmo("BoxLMO", [-1.0, 0.0], [0.0, 0.2], dimension=2),
            sets.Box(2, 2),
        ),
        lambda x: [
            x >= np.r_[np.zeros(9), -1, 0, 2],
            x <= np.r_[np.ones(9), 0, 0.2, 2],
            cp.sum(x[:3]) == 1,
            cp.sum(x[3:7]) <= 0.5,
        ],
    ),
}


def objectives(size):
    """By name: the value and gradient in NumPy, and the value in cvxpy."""
    generator = np.random.default_rng(0)
    matrix = generator.standard_normal((3 * size, size))
    shift = matrix @ generator.normal(0.3, 0.4, size)
    return {
        "squares": (lambda r: (r @ r, 2 * r), cp.sum_squares),
        "log-sum-exp": (lambda r: (logsumexp(r), softmax(r)), cp.log_sum_exp),
        "logistic": (lambda r: (np.logaddexp(0, r).sum(), expit(r)), lambda r: cp.sum(cp.logistic(r))),
    }, (matrix, shift)


@cache
def instance(polytope, objective):
    """The set, the function, cvxpy's minimum, and a measure of infeasibility."""
    feasible, hull = POLYTOPES[polytope]
    outer, (matrix, shift) = objectives(feasible.dimension)
    numeric, symbolic = outer[objective]
    x = cp.Variable(feasible.dimension)
    least = cp.Problem(cp.Minimize(symbolic(matrix @ x - shift)), hull(x)).solve(cp.CLARABEL)

    def function(point):
        value, slopes = numeric(matrix @ point.ravel() - shift)
        return value, (slopes @ matrix).reshape(point.shape)

    def violation(point):
        x.value = point.ravel()
        return max(np.max(constraint.violation()) for constraint in hull(x))

    return feasible, function, least, violation


@julia
@every_method
@pytest.mark.parametrize("polytope", POLYTOPES)
@pytest.mark.parametrize(("objective", "scale"), [("squares", 1e9), ("log-sum-exp", 1.0), ("logistic", 1e-9)])
def test_the_minimum_and_every_bound_agree_with_cvxpy(method, polytope, objective, scale):
    feasible, function, least, violation = instance(polytope, objective)

    def scaled(point):
        value, gradient = function(point)
        return scale * value, scale * gradient

    result = fw.minimize(scaled, None, feasible, method=method, convex=True, prove=False)
    assert function(result.relaxed)[0] == pytest.approx(least, rel=1e-6)
    assert violation(result.relaxed) <= 1e-11
    assert np.nanmax(result.history["bound"]) / scale == pytest.approx(least, rel=2e-6)
    assert np.nanmax(result.history["bound"]) / scale <= function(result.relaxed)[0]


@julia
@every_method
def test_each_reported_gap_is_that_of_the_whole_set_at_the_reported_point(method):
    feasible, function, _, _ = instance("product", "logistic")
    seen = []
    fw.minimize(function, None, feasible, method=method, convex=True, callback=seen.append)
    assert sum(not np.isnan(progress.gap) for progress in seen) > 5
    for progress in seen:
        value, gradient = function(progress.point)
        assert progress.value == pytest.approx(value, rel=1e-13)
        gap = gradient @ (progress.point - feasible.minimize(gradient))
        assert np.isnan(progress.gap) or progress.gap == pytest.approx(gap, abs=1e-12)


@julia
@every_method
def test_ctrl_c_at_any_evaluation_leaves_a_point_no_worse_than_those_reported(method):
    feasible, function, _, violation = instance("product", "squares")
    for last in range(8, 40):
        calls = itertools.count()

        def interrupted(point, calls=calls, last=last):
            if next(calls) == last:
                raise KeyboardInterrupt
            return function(point)

        result = fw.minimize(interrupted, None, feasible, method=method, convex=True)
        assert result.status == "interrupted"
        assert violation(result.relaxed) <= 1e-12
        assert function(result.relaxed)[0] <= result.history["value"].min() * (1 + 1e-12)


@julia
@every_method
def test_a_large_constant_slope_does_not_lead_out_of_the_set(method):
    feasible, function, least, violation = instance("choose", "squares")
    worst = []

    def tilted(point):
        worst.append(abs(point.sum() - 5))
        value, gradient = function(point)
        return value + 1e6 * (point.sum() - 5), gradient + 1e6

    result = fw.minimize(tilted, None, feasible, method=method, convex=True, prove=False, tolerance=0)
    assert max(worst) <= 1e-10
    assert violation(result.relaxed) <= 1e-10
    assert function(result.relaxed)[0] == pytest.approx(least, rel=1e-6)


@julia
@every_method
@pytest.mark.parametrize("width", [1e-6, 1e9])
def test_the_parts_of_a_product_may_differ_greatly_in_size(method, width):
    feasible = sets.Product(sets.Box(0, [width, width]), sets.Simplex(3))
    units, target = np.array([width, width, 1, 1, 1]), np.array([0.3, 1.5, 0.2, 0.3, 0.5])
    value, gradient = distance_to(target)
    result = fw.minimize(
        lambda x: value(x / units),
        lambda x: gradient(x / units) / units,
        feasible,
        method=method,
        convex=True,
    )
    assert result.status == "optimal"
    assert result.decision / units == pytest.approx(target.clip(max=1), abs=1e-3)


@julia
@every_method
@pytest.mark.parametrize(
    "loss",
    [
        fw.losses.MeanCVaR(fw.losses.Linear(), 0.8),
        fw.losses.Newsvendor(overage=np.ones(4), underage=np.arange(2.0, 6)),
    ],
    ids=["tail", "newsvendor"],
)
def test_a_nonsmooth_robust_objective_agrees_with_its_conic_dual(method, loss):
    rows, ball = np.random.default_rng(0).gamma(4, 0.15, (10, 4)), fw.Wasserstein(0.2, metric="identity")
    z = cp.Variable(4)
    least = conic.worst_case(loss, rows, ball, z, [z >= 0, z[0] + z[1] == 1, z[2] + z[3] == 1])
    problem = fw.Problem(loss, sets.Product(sets.Simplex(2), sets.Simplex(2)), rows, ball)
    result = fw.solve(problem, method=method, tolerance=1e-4)
    assert (result.method, result.status) == (method, "optimal")
    assert result.objective == pytest.approx(least, rel=1e-4)
    assert result.lower_bound <= least * (1 + 1e-7)


@julia
@pytest.mark.parametrize("method", [*METHODS, "blended_pairwise"])
@pytest.mark.parametrize("rule", [schedules.Monotonic(), schedules.Adaptive(), schedules.Secant()], ids=str)
def test_a_step_rule_ends_its_search_where_only_rounding_errors_are_left(method, rule):
    feasible, function, least, _ = instance("product", "squares")
    result = fw.minimize(function, None, feasible, method=method, step=rule, tolerance=0, max_iterations=1000)
    assert result.objective == pytest.approx(least, rel=1e-5)


@julia
def test_a_warm_active_set_is_split_among_the_blocks():
    feasible, function, least, _ = instance("product", "squares")
    elsewhere = fw.minimize(*distance_to(np.full(12, 0.1)), feasible, engine="embedded")
    assert len(elsewhere.active_set.weights) > 2
    result = fw.minimize(function, None, feasible, method="block_coordinate", start=elsewhere)
    assert result.history["value"][0] == pytest.approx(function(elsewhere.decision)[0])
    assert result.objective == pytest.approx(least, rel=1e-6)


@julia
def test_blocks_are_updated_on_pythons_thread_when_julia_has_several():
    code = """
        import threading
        import pyfw_wdro as fw
        threads = set()
        def function(x):
            threads.add(threading.get_native_id())
            return (x - 0.1) @ (x - 0.1), 2 * (x - 0.1)
        simplices = fw.sets.Product(*[fw.sets.Simplex(5)] * 20)
        result = fw.minimize(function, None, simplices, method="block_coordinate")
        print(result.objective, threads == {threading.get_native_id()})
    """
    threaded = {"PYTHON_JULIACALL_THREADS": "3", "PYTHON_JULIACALL_HANDLE_SIGNALS": "yes"}
    value, one_thread = run_python(code, threaded).split()
    assert float(value) == pytest.approx(1.0)
    assert one_thread == "True"


ROW_STOCHASTIC = """
import FrankWolfe
struct Rows <: FrankWolfe.LinearMinimizationOracle end
FrankWolfe.compute_extreme_point(::Rows, costs; kwargs...) = Float64.(argmin.(eachrow(costs)) .== (1:size(costs, 2))')
FrankWolfe.is_decomposition_invariant_oracle(::Rows) = true
function FrankWolfe.compute_inface_extreme_point(lmo::Rows, costs, x; kwargs...)
    return FrankWolfe.compute_extreme_point(lmo, ifelse.(x .> 0, costs, Inf))
end
FrankWolfe.dicg_maximum_step(::Rows, d, x) = minimum(x[d .> 0] ./ d[d .> 0]; init=1.0)
"""


@julia
def test_a_users_julia_lmo_brings_its_own_faces(tmp_path):
    (tmp_path / "rows.jl").write_text(ROW_STOCHASTIC)
    feasible = lmo("Rows", file=tmp_path / "rows.jl", dimension=(2, 3), convex=True)
    value, gradient = distance_to(np.array([[-0.5, 0.8, 0.4], [0.1, 0.2, 0.4]]))
    result = fw.minimize(value, gradient, feasible, method="decomposition_invariant", convex=True)
    # Without away steps, the weight on the first vertex would never reach 0.
    assert result.decision[0, 0] == 0
    assert result.decision == pytest.approx(np.array([[0, 0.7, 0.3], [0.2, 0.3, 0.5]]), abs=1e-5)


@pytest.mark.parametrize(
    ("feasible", "name"),
    [
        (sets.Ball(3), "Ball"),
        (sets.Product(sets.Simplex(2), sets.SpanningTrees(nx.cycle_graph(3))), "SpanningTrees"),
        (sets.Constrained(sets.Simplex(3), [fw.constraints.Linear([[1, 2, 3]], upper=2)]), "Constrained"),
        pytest.param(lmo("KSparseLMO", 2, 1.0, dimension=3), "KSparseLMO", marks=julia),
        pytest.param(fw.bridge.SpanningTrees(nx.cycle_graph(3)), "SpanningTreeLMO", marks=julia),
    ],
)
def test_a_set_without_known_faces_is_refused_by_name(feasible, name):
    with pytest.raises(
        fw.errors.UnsupportedError, match=f"in-face LMO and a maximal step, which {name} lacks"
    ):
        fw.minimize(lambda x: x @ x, lambda x: 2 * x, feasible, method="decomposition_invariant")
