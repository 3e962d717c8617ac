import gc
import pickle
import shutil

import cvxpy as cp
import numpy as np
import pytest
from support import ROOT

import pyfw_wdro as fw
from pyfw_wdro.bridge import lmo

N = 4
SHAPE = np.diag([1.0, 2.0, 3.0, 4.0]) + 0.3
LOW, HIGH = np.array([-1, -2, 0, 1]), np.array([1, 0, 3, 2])
POINTS = np.random.default_rng(0).standard_normal((6, N))


def hull(x):
    weights = cp.Variable(len(POINTS), nonneg=True)
    return [x == weights @ POINTS, cp.sum(weights) == 1]


# Name, arguments, options, and the same set for a conic solver.
CASES = [
    (
        "BirkhoffPolytopeLMO",
        (),
        {"dimension": (N, N)},
        lambda x: [x >= 0, cp.sum(x, 0) == 1, cp.sum(x, 1) == 1],
    ),
    ("BoxLMO", (LOW, HIGH), {}, lambda x: [x >= LOW, x <= HIGH]),
    ("BoxLMO", (POINTS - 1, POINTS), {"dimension": (6, N)}, lambda x: [x >= POINTS - 1, x <= POINTS]),
    ("ConvexHullLMO", (POINTS,), {}, hull),
    ("DiamondLMO", (LOW, HIGH), {}, lambda x: [cp.norm1((2 * x - LOW - HIGH) / (HIGH - LOW)) <= 1]),
    ("EllipsoidLMO", (SHAPE, HIGH, 2.0), {}, lambda x: [cp.quad_form(x - HIGH, SHAPE) <= 2]),
    (
        "FantopeLMO",
        (2,),
        {"dimension": (N, N)},
        lambda x: [x == x.T, x >> 0, np.eye(N) >> x, cp.trace(x) == 2],
    ),
    ("HyperSimplexLMO", (2, 1.5), {}, lambda x: [x >= 0, x <= 1.5, cp.sum(x) == 3]),
    ("KNormBallLMO", (2, 1.5), {}, lambda x: [cp.sum_largest(cp.abs(x), 2) <= 1.5]),
    ("KSparseLMO", (2, 1.5), {}, lambda x: [cp.abs(x) <= 1.5, cp.norm1(x) <= 3]),
    *(("LpNormBallLMO", (2,), {"p": p}, lambda x, p=p: [cp.norm(x, p) <= 2]) for p in (1, 1.5, 2, np.inf)),
    ("NuclearNormBallLMO", (2.0,), {"dimension": (3, 5)}, lambda x: [cp.normNuc(x) <= 2]),
    ("NuclearNormBallLMO", (2,), {"dimension": (30, 2)}, lambda x: [cp.normNuc(x) <= 2]),
    *(
        ("NuclearNormBallLMO", (2.0,), {"dimension": shape}, lambda x: [cp.normNuc(x) <= 2])
        for shape in ((1, 5), (5, 1), (1, 1), (2, 2))
    ),
    ("OrderWeightNormBallLMO", ([4, 3, 2, 1], 2.0), {}, lambda x: [cp.dotsort(cp.abs(x), [4, 3, 2, 1]) <= 2]),
    ("ProbabilitySimplexLMO", (2,), {}, lambda x: [x >= 0, cp.sum(x) == 2]),
    ("SpectraplexLMO", (2.0, N), {"dimension": (N, N)}, lambda x: [x == x.T, x >> 0, cp.trace(x) == 2]),
    ("UnitHyperSimplexLMO", (2, 1.5), {}, lambda x: [x >= 0, x <= 1.5, cp.sum(x) <= 3]),
    ("UnitSimplexLMO", (2,), {}, lambda x: [x >= 0, cp.sum(x) <= 2]),
    ("UnitSpectrahedronLMO", (2.0, N), {"dimension": (N, N)}, lambda x: [x == x.T, x >> 0, cp.trace(x) <= 2]),
    ("ZeroOneHypercubeLMO", (), {}, lambda x: [x >= 0, x <= 1]),
    *(
        (name, (lmo("UnitSimplexLMO", 1.0, dimension=N),), {}, lambda x: [x >= 0, cp.sum(x) <= 1])
        for name in ("TrackingLMO", "SingleLastCachedLMO", "MultiCacheLMO", "VectorCacheLMO")
    ),
]


@pytest.mark.julia
@pytest.mark.parametrize(
    ("name", "arguments", "options", "constraints"), CASES, ids=[case[0] for case in CASES]
)
def test_each_built_in_lmo_matches_a_conic_solver_alone_and_under_an_engine(
    engine, name, arguments, options, constraints
):
    feasible = lmo(name, *arguments, **{"dimension": N} | options)
    x, normal = cp.Variable(feasible.shape), np.random.default_rng(1).standard_normal(feasible.shape)

    def least(objective):
        return cp.Problem(cp.Minimize(objective), constraints(x)).solve(cp.CLARABEL)

    for direction, scale in ((normal, 1), (normal, 1e-25), (np.abs(normal), 1), (0 * normal, 1)):
        found = feasible.minimize(direction * scale)
        assert np.vdot(found, direction) == pytest.approx(least(cp.sum(cp.multiply(direction, x))), abs=1e-5)
        assert least(cp.sum_squares(x - found)) < 1e-6
    result = fw.minimize(
        lambda y: np.sum((y - normal) ** 2),
        lambda y: 2 * (y - normal),
        feasible,
        engine=engine,
        tolerance=1e-5,
    )
    assert result.objective == pytest.approx(least(cp.sum_squares(x - normal)), abs=2e-5)


@pytest.mark.julia
def test_the_names_are_all_the_lmos_that_frankwolfe_defines():
    from juliacall import Main

    defined = Main.seval("""
        import FrankWolfe
        kinds = (getglobal(FrankWolfe, name) for name in names(FrankWolfe; all=true) if isdefined(FrankWolfe, name))
        join(nameof(T) for T in kinds if T isa Type && T <: FrankWolfe.LinearMinimizationOracle && !isabstracttype(T))
    """)
    # sets.Product and sets.Polytope stand for the first two. The last is a wrapper whose answers lie in no set.
    left_out = {"ProductLMO", "MathOptLMO", "BlockSelectionLMO"}
    assert {name + "LMO" for name in defined.split("LMO")[:-1]} == {*fw.bridge.BUILT_IN, *left_out}


@pytest.mark.julia
def test_a_julia_function_is_an_lmo_and_its_faults_are_named():
    from juliacall import Main

    assert lmo(Main.seval("d -> d .< 0"), dimension=2).minimize([-1, 1]).tolist() == [1, 0]
    for source, message in (
        ("d -> nothing", "not 2 numbers"),
        ("d -> d ./ 0", "NaN"),
        ('d -> error("oops")', "oops"),
    ):
        with pytest.raises(fw.errors.BridgeError, match=message):
            lmo(Main.seval(source), dimension=2).minimize([-1, 1])


@pytest.mark.julia
def test_paths_and_names_reach_julia_as_values(tmp_path):
    path = tmp_path / 'my é $(exit(3)) "lmo".jl'
    shutil.copy(ROOT / "examples" / "choose.jl", path)
    assert lmo("Choose", 1, file=path, dimension=3).minimize([3, 1, 2]).tolist() == [0, 1, 0]
    with pytest.raises(fw.errors.BridgeError, match=r"does not define exit\(3\)"):
        lmo("exit(3)", file=path, dimension=3).minimize([3, 1, 2])


@pytest.mark.julia
def test_an_included_file_stands_for_its_last_expression(tmp_path):
    file, definitions = tmp_path / "mine.jl", (ROOT / "examples" / "choose.jl").read_text()
    for ending, expected in (("Choose(2)", [0, 1, 1]), ("corner(direction) = direction .< 0", [0, 1, 0])):
        file.write_text(f"{definitions}\n{ending}\n")
        assert lmo(fw.bridge.include(file), dimension=3).minimize([3, -1, 2]).tolist() == expected
    file.write_text(definitions)
    module = fw.bridge.include(file)
    assert lmo(module.Choose(1), dimension=3).minimize([3, 1, 2]).tolist() == [0, 1, 0]
    with pytest.raises(fw.errors.BridgeError, match=r"mine\.jl does not end with an LMO"):
        lmo(module, dimension=3).minimize([3, 1, 2])


@pytest.mark.julia
def test_a_subspace_lmo_takes_julia_functions(tmp_path):
    (tmp_path / "maps.jl").write_text("deflate(x, lmo) = x[1:2]\ninflate(x, lmo) = [x; 0]")
    maps, simplex = fw.bridge.include(tmp_path / "maps.jl"), lmo("ProbabilitySimplexLMO", 1.0, dimension=3)
    shadow = lmo("SubspaceLMO", simplex, maps.deflate, maps.inflate, dimension=2)
    assert [shadow.minimize(way).tolist() for way in ([1, -1], [1, 1])] == [[0, 1], [0, 0]]


@pytest.mark.julia
def test_a_used_set_pickles():
    feasible = lmo("KSparseLMO", 1, 2.0, dimension=3)
    expected = feasible.minimize([1, -3, 2])
    assert (
        pickle.loads(pickle.dumps(feasible)).minimize([1, -3, 2]).tolist() == expected.tolist() == [0, 2, 0]
    )


@pytest.mark.julia
def test_a_built_in_set_gives_a_vertex_on_request(engine):
    costs = np.random.default_rng(0).random((8, 3, 3))
    permutations = lmo("BirkhoffPolytopeLMO", dimension=(3, 3), convex=False)
    result = fw.solve(fw.Problem(fw.losses.Linear(), permutations, costs, fw.Wasserstein(2)), engine=engine)
    assert (result.decision @ result.decision.T == np.eye(3)).all()


@pytest.mark.julia
def test_finished_runs_leave_nothing_behind_in_julia():
    from juliacall import Main

    def held():
        for _ in range(20):
            fw.minimize(
                lambda x: x @ x, lambda x: 2 * x, lmo("UnitSimplexLMO", 1.0, dimension=3), engine="julia"
            )
        gc.collect()
        lmo("UnitSimplexLMO", 1.0, dimension=1).minimize([1])
        return Main.seval("length(PyfwWdro.HELD)")

    assert held() == held()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: lmo("KSparsLMO", 3, 1.0, dimension=5), "Did you mean 'KSparseLMO'"),
        (lambda: lmo("LpNormBallLMO", 1.0, dimension=5), "p="),
        (lambda: lmo("NuclearNormBallLMO", 1.0, dimension=9), "matrices"),
        (lambda: lmo("KSparseLMO", 3, 1.0, dimension=(3, 3)), "vectors"),
        (lambda: lmo("BoxLMO", [0, 0], [1, 1], dimension=3), "shape"),
        (lambda: lmo("ProductLMO", dimension=5), "sets.Product"),
        (lambda: lmo("MathOptLMO", dimension=5), "sets.Polytope"),
        (lambda: lmo("Mine", file="absent.jl", dimension=5), "no Julia file"),
        (lambda: lmo(np.argmin, dimension=5), "Julia object"),
    ],
)
def test_bad_requests_are_refused_without_julia(build, message):
    with pytest.raises(fw.errors.InputError, match=message):
        build()


@pytest.mark.julia
@pytest.mark.parametrize("exact", [False, True])
def test_a_heuristic_in_julia_earns_no_bound_whether_declared_or_caught(tmp_path, engine, exact):
    file = tmp_path / "near_sighted.jl"
    file.write_text(
        """
        using FrankWolfe
        struct NearSighted <: FrankWolfe.LinearMinimizationOracle end
        function FrankWolfe.compute_extreme_point(::NearSighted, direction; kwargs...)
            vertex = zeros(length(direction))
            vertex[allequal(direction) ? 1 : 1 + argmin(direction[2:end])] = 1  # it overlooks the first
            return vertex
        end
        """
    )
    costs = np.random.default_rng(0).normal([1, 5, 5, 5], 1, (30, 4))
    choice = fw.bridge.lmo("NearSighted", file=file, dimension=4, binary=True, exact=exact)
    result = fw.solve(fw.Problem(fw.losses.Linear(), choice, costs, fw.Wasserstein(0.5)), engine=engine)
    assert (result.lower_bound, result.status, result.decision.tolist()) == (None, "converged", [1, 0, 0, 0])
