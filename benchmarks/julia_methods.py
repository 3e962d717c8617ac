"""FrankWolfe.jl's deterministic methods side by side, to a relative gap of 1e-6 on the convex hull."""

import time

import numpy as np
from common import row
from scipy.special import expit, logsumexp, softmax

import pyfw_wdro as fw

METHODS = ("corrective", "blended_pairwise", "blended", "block_coordinate", "decomposition_invariant")
SETS = {
    "simplex, 500": fw.sets.Simplex(500),
    "20 of 200": fw.sets.ChooseK(200, 20),
    "assignments, 15 × 15": fw.sets.Assignments(15),
    "30 simplices of 10": fw.sets.Product(*[fw.sets.Simplex(10)] * 30),
}
# Each is a function of the residuals `Ax − b`, with its gradient in them.
OBJECTIVES = {
    "least squares": lambda r: (r @ r / len(r), 2 * r / len(r)),
    "log-sum-exp": lambda r: (logsumexp(r), softmax(r)),
    "logistic": lambda r: (np.logaddexp(0, r).mean(), expit(r) / len(r)),
}


def measured(outer, feasible, method):
    """The CPU seconds and the evaluations, with a mark if the run stopped short of the gap."""
    generator, size = np.random.default_rng(0), feasible.dimension
    matrix = generator.standard_normal((2 * size, size))
    inside = np.mean([feasible.vertex(costs) for costs in generator.standard_normal((10, size))], axis=0)
    shift, calls = matrix @ inside + generator.standard_normal(2 * size), []

    def function(x):
        calls.append(None)
        value, slopes = outer(matrix @ x.ravel() - shift)
        return value, (slopes @ matrix).reshape(x.shape)

    # On a 0/1 set the relaxation is followed by rounding, so the count ends at its last iteration.
    marks = []
    started = time.process_time()
    result = fw.minimize(
        function,
        None,
        feasible,
        engine="julia",
        method=method,
        convex=True,
        prove=False,
        callback=lambda _: marks.append((time.process_time(), len(calls))),
    )
    ended, count = marks[-1]
    return f"{ended - started:.2f} ({count:,}){'' if result.status in ('optimal', 'converged') else ' *'}"


for method in METHODS:
    measured(OBJECTIVES["least squares"], fw.sets.Simplex(5), method)
row("set", "objective", *METHODS)
for name, feasible in SETS.items():
    for label, outer in OBJECTIVES.items():
        row(name, label, *(measured(outer, feasible, method) for method in METHODS))
print("CPU seconds (evaluations). A * marks a run that stopped short of the gap.")
