"""Time-ordered splits of the public scenario sets: (set, split, loss, feasible, training rows, test rows).

Each split of the roads comes once for each of its authors' ten pairs of nodes.
"""

import numpy as np
from common import DATA, seattle

import pyfw_wdro as fw
from pyfw_wdro.io.returns import read_returns
from pyfw_wdro.scenarios.tabular.layout import Layout


def _windows(rows, sizes, ahead, starts):
    for size in sizes:
        for start in np.linspace(0, len(rows) - size - ahead, starts).astype(int):
            end = start + size
            yield f"{start + 1}–{end} → {end + 1}–{end + ahead}", rows[start:end], rows[end : end + ahead]


def returns_of(name):
    if name == "industries":
        return read_returns(DATA / "portfolio" / "10_Industry_Portfolios.CSV", Layout(table=1), False).values
    numbers = np.array((DATA / "portfolio" / f"{name}.txt").read_text().split(), float)
    prices = numbers[2:].reshape(-1, 291)[1:].T
    return prices[1:] / prices[:-1] - 1


def splits(starts=10):
    graph, times = seattle()
    trees = fw.sets.SpanningTrees(graph)
    for label, past, future in _windows(times, (20, 50), 30, starts):
        yield "seattle_rtt", label, fw.losses.Linear(), trees, past, future
    folder = DATA / "scenarios" / "road_weekends"
    arcs = np.loadtxt(folder / "graph.csv", int, delimiter=";").tolist()
    pairs = np.loadtxt(folder / "sp-solutions.csv", int, delimiter=",", usecols=(1, 2)).tolist()
    times = np.loadtxt(folder / "train-weekends.csv", delimiter=",")
    for label, past, future in _windows(times, (40, 120), 120, starts):
        for source, target in pairs:
            yield (
                "road_weekends",
                label,
                fw.losses.Linear(),
                fw.sets.Paths(arcs, source, target),
                past,
                future,
            )
    for name in ("industries", "indtrack1", "indtrack2", "indtrack5"):
        losses, sizes = -returns_of(name), (60, 120) if name == "industries" else (52, 104)
        loss, weights = fw.losses.MeanCVaR(fw.losses.Linear()), fw.sets.Simplex(losses.shape[1])
        for label, past, future in _windows(losses, sizes, sizes[0], starts):
            yield name, label, loss, weights, past, future
