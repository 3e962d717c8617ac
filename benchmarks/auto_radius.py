"""The automatic radius against ERM on time-ordered splits of the real sets, and what it costs."""

from collections import defaultdict

import numpy as np
from common import row, timed
from real_sets import splits

import pyfw_wdro as fw


def cvar(losses, level=0.9):
    mass = (1 - level) * len(losses)
    return np.sort(losses)[::-1] @ np.clip(mass - np.arange(len(losses)), 0, 1) / mass


def solved(radius):
    return fw.solve(
        fw.Problem(loss, feasible, past, fw.Wasserstein(radius)), engine="embedded", held_out=False
    )


runs = defaultdict(lambda: defaultdict(list))
for name, label, loss, feasible, past, future in splits():  # noqa: B007
    whole, result = timed(lambda: solved("auto"), repeats=1, warm=not runs[name])
    one, _ = timed(lambda: solved(result.radius or 1), repeats=1, warm=False)
    erm, robust = future @ solved(0).decision, future @ result.decision
    runs[name][label].append((result.radius, cvar(erm), cvar(robust), robust.mean() - erm.mean(), whole, one))

row("set", "rows", "radius", "ERM's CVaR", "robust CVaR", "change", "time / one solve")
sets = {}
for name, labels in runs.items():
    sets[name] = np.array([np.mean(each, axis=0) for each in labels.values()])
    for label, (radius, erm, robust, _, whole, one) in zip(labels, sets[name], strict=True):
        row(name, label, radius, f"{erm:.4g}", f"{robust:.4g}", f"{robust / erm - 1:+.1%}", whole / one)

row("set", "CVaR", "better / worse", "mean, over ERM's CVaR", "seconds", "time / one solve", "each split, %")
for name, table in sets.items():
    _, erm, robust, means, whole, one = table.T
    changes, ratios = robust / erm - 1, whole / one
    row(
        name,
        f"{changes.mean():+.1%}",
        f"{(changes < -1e-9).sum()} / {(changes > 1e-9).sum()}",
        f"{(means / erm).mean():+.1%}",
        np.median(whole),
        f"{np.median(ratios):.1f} (at most {ratios.max():.0f})",
        " ".join(f"{100 * change:+.0f}" for change in changes),
    )
print(
    f"Median over the sets: {np.median([(table[:, 2] / table[:, 1]).mean() - 1 for table in sets.values()]):+.1%}"
)
