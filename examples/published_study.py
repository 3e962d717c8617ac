"""How does the method of Villuendas, Besançon and Malick (arXiv:2607.11460) behave on a quadratic spanning tree?

The costs are those of `pyfw-wdro demo`, and the settings are our own. Each curve is the exact smoothed objective at the
iterates, above the local minimum that exact gradients reach from the ERM tree. The batch size matters and the number of
samples hardly does. At a small ε one draw takes all the softmax weight, and the method drifts away from the minimum.

All trees have the same Euclidean length, so under the identity metric the robust tree is the ERM tree, and their
histograms coincide. The default method and metric give another tree, which does better under this shift.
"""

from functools import cache

import numpy as np
from matplotlib.figure import Figure

import pyfw_wdro as fw
from pyfw_wdro.models.quadratic_tree import SHIFT, RandomTree

# Without FrankWolfe.jl, the embedded engine takes the same iterates.
ENGINE = "julia" if fw.bridge.available() else "embedded"
PUBLISHED = {"estimator": "plain", "method": "momentum", "multiplier": "joint", "engine": ENGINE}
USUAL = {"samples": 8, "epsilon": 1.0, "batch_size": 5}
VARIED = {"samples": (1, 8, 32), "epsilon": (0.1, 1.0, 10.0), "batch_size": (1, 5, 20)}
SEEDS, ITERATIONS = range(3), 200

generator = np.random.default_rng(0)
model = RandomTree.generate(10, generator)
training, shifted = model.loads(20, generator), model.loads(2000, generator, SHIFT)
instance = fw.losses.Quadratic(), fw.sets.SpanningTrees(model.edges), model.scenarios(training)
erm = fw.solve(fw.Problem(*instance), prove=True)


@cache
def study(samples, epsilon, batch_size):
    """The excess at each iteration in percent, as a mean over the seeds; and the last seed's result."""
    # This radius lets each of the 45 × 45 costs move by 1.
    problem = fw.Problem(*instance, fw.Wasserstein(45.0, metric="identity", epsilon=epsilon))
    exact, seen = problem.oracle("exact"), []
    least = exact(fw.solve(problem, estimator="exact", start=erm.decision, prove=False).relaxed).value
    options = {"samples": samples, "batch_size": batch_size, "max_iterations": ITERATIONS, "prove": False}
    for seed in SEEDS:
        result = fw.solve(problem, seed=seed, callback=seen.append, **PUBLISHED, **options)
    values = np.reshape([exact(progress.point).value for progress in seen], (len(SEEDS), -1))
    return 100 * (values.mean(axis=0) / least - 1), result


figure = Figure(figsize=(12, 7.5), layout="constrained")
top, bottom = figure.subfigures(2)
top.supylabel("smoothed objective above a local minimum, %", fontsize="medium")
for ax, (name, settings) in zip(top.subplots(1, 3, sharey=True), VARIED.items(), strict=True):
    for setting in settings:
        excess, result = study(**USUAL | {name: setting})
        effective = np.nanmean(result.history["effective_samples"])
        ax.loglog(np.arange(1, len(excess) + 1), excess, label=f"{name} = {setting:g}")
        print(f"{name} = {setting:g}: ends {excess[-1]:.2f}% above, with {effective:.1f} effective samples")
    ax.set_xlabel("iteration")
    ax.legend()

trees = {
    "ERM": erm.decision,
    "robust, identity metric": study(**USUAL)[1].decision,
    "robust, Mahalanobis metric": fw.solve(fw.Problem(*instance, fw.Wasserstein(1.0)), prove=False).decision,
}
for ax, (name, loads) in zip(
    bottom.subplots(1, 2), {"training": training, "shifted": shifted}.items(), strict=True
):
    losses = {label: model.costs(tree, loads) for label, tree in trees.items()}
    fw.plots.losses(losses, ax).set_title(f"Losses on the {name} scenarios")
    print(f"mean {name} loss:", "; ".join(f"{label} {each.mean():.1f}" for label, each in losses.items()))
figure.savefig("published-study.png")
print(f"Saved published-study.png ({result.engine} engine)")
