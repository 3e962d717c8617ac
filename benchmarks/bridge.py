"""What the bridge costs: an iteration, and start-up. Needs Julia."""

import numpy as np
from common import python, row, timed

import pyfw_wdro as fw
from pyfw_wdro.bridge.session import Session

fw.bridge.runtime.start()
from juliacall import Main  # noqa: E402 (after the bridge has started Julia)

native = Main.seval("""
    import FrankWolfe
    struct Distance <: FrankWolfe.AbstractStochasticObjective
        storage::Vector{Float64}
        target::Vector{Float64}
    end
    FrankWolfe.compute_gradient(f::Distance, x; kwargs...) = f.storage .= x .- f.target
    FrankWolfe.compute_value_gradient(f::Distance, x; kwargs...) = (NaN, FrankWolfe.compute_gradient(f, x))
    function (size, count)
        FrankWolfe.stochastic_frank_wolfe(
            Distance(zeros(size), fill(1 / size, size)), FrankWolfe.ProbabilitySimplexLMO(1.0), [1; zeros(size - 1)];
            batch_size=1, max_iteration=count, line_search=FrankWolfe.Agnostic(),
            momentum_iterator=FrankWolfe.ExpMomentumIterator(),
        )
        return nothing
    end
""")


def bridged(feasible, count):
    """The same run with the gradient in NumPy, and nothing else on Python's side."""
    size = feasible.dimension
    session, target, left = (
        Session(feasible, fw.ActiveSet.at(np.eye(1, size)[0])),
        np.full(size, 1 / size),
        iter(range(count)),
    )

    def gradient():
        next(left)
        np.subtract(session.x, target, out=session.gradient)

    try:
        session.descend(
            "momentum", ("Decay", 2.0, 2.0, 1.0), (4.0, 8.0, 2 / 3), 1.0, gradient, gradient, gradient
        )
    except StopIteration:
        return


def per_iteration(size, count):
    in_julia, target = fw.bridge.lmo("ProbabilitySimplexLMO", 1.0, dimension=size), np.full(size, 1 / size)

    def whole(feasible, engine):
        options = {"engine": engine, "method": "momentum", "max_iterations": count}
        return fw.minimize(lambda x: 0.0, lambda x: x - target, feasible, **options)

    runs = (
        lambda: native(size, count),
        lambda: bridged(in_julia, count),
        lambda: bridged(fw.sets.Simplex(size), count),
        lambda: whole(in_julia, "julia"),
        lambda: whole(fw.sets.Simplex(size), "embedded"),
    )
    row(size, *(timed(run, 5)[0] / count * 1e6 for run in runs))


row("dimension", "pure Julia, µs", "bridge", "bridge, Python LMO", "all of minimize", "minimize, embedded")
for size, count in ((100, 100_000), (10_000, 5000), (1_000_000, 50)):
    per_iteration(size, count)

SOLVE = (
    "import pyfw_wdro as fw; fw.minimize(lambda x: x @ x, lambda x: 2 * x, {}, engine='julia', method={!r})"
)
TREE = (
    "import numpy as np, pyfw_wdro as fw; trees = fw.bridge.SpanningTrees([(0, 1), (1, 2), (0, 2)]); "
    "fw.solve(fw.Problem(fw.losses.Linear(), trees, np.eye(6, 3), fw.Wasserstein(1)), engine='julia')"
)
row("process", "s")
for label, code in {
    "import juliacall; using FrankWolfe": "from juliacall import Main; Main.seval('using FrankWolfe')",
    "minimize, Python LMO": SOLVE.format("fw.sets.Simplex(9)", "auto"),
    "minimize, Julia LMO, momentum": SOLVE.format(
        "fw.bridge.lmo('KSparseLMO', 3, 1.0, dimension=9)", "momentum"
    ),
    "minimize, lazy": SOLVE.format("fw.sets.Simplex(9)", "lazy"),
    "a robust tree": TREE,
}.items():
    row(label, timed(lambda code=code: python("-c", code))[0])
