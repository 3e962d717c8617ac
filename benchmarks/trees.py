"""Robust spanning trees: the Seattle data through each interface, and growth with size."""

import re
import sys
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
from common import ENGINES, python, row, seattle, timed, trees_for

import pyfw_wdro as fw


def solve(loss, graph, scenarios, engine):
    return fw.solve(fw.Problem(loss, trees_for(engine, graph), scenarios, fw.Wasserstein(1)), engine=engine)


def peak_memory():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def generated(kind, nodes, count, engine):
    """In a process of its own, so that the peak memory is its own."""
    loss, order = (fw.losses.Quadratic(), 2) if kind == "quadratic" else (fw.losses.Linear(), 1)
    graph, generator = nx.complete_graph(nodes), np.random.default_rng(0)
    solve(loss, nx.complete_graph(5), generator.random((6, *[10] * order)), engine)
    before = peak_memory()
    scenarios = generator.random((count, *[graph.number_of_edges()] * order))
    scenarios += generator.random(scenarios.shape[1:])
    scenarios *= generator.uniform(0.5, 1.5, (count, *[1] * order))
    seconds, result = timed(lambda: solve(loss, graph, scenarios, engine), 1, warm=False)
    peak = peak_memory()
    memory = (scenarios.nbytes / 1e6, (peak - before) / scenarios.nbytes, peak // 10**6)
    row(kind, graph.number_of_edges(), count, engine, seconds, *memory, result.status)


if len(sys.argv) > 1:
    generated(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), sys.argv[4])
    sys.exit()

graph, times = seattle()
row("Seattle, radius 1", "API, s", "command, s", "proven gap")
with tempfile.TemporaryDirectory() as folder:
    files = Path(folder, "edges.csv"), Path(folder, "times.csv")
    np.savetxt(files[0], graph.edges, "%d", ",")
    np.savetxt(files[1], times, "%.4f", ",")
    for engine in ENGINES:
        seconds, result = timed(lambda engine=engine: solve(fw.losses.Linear(), graph, times, engine))
        command, _ = timed(
            lambda engine=engine: python(
                "-m", "pyfw_wdro", "tree", *files, "--radius", "1", "--engine", engine
            )
        )
        row(engine, seconds, command, f"{result.gap:.2%}")

row("loss", "edges", "N", "engine", "s", "data, MB", "data and solve / data", "process peak, MB", "status")
for size in (
    ("linear", 99, 100),
    ("linear", 313, 100),
    ("linear", 99, 1000),
    ("quadratic", 20, 20),
    ("quadratic", 50, 50),
):
    for engine in ENGINES:
        print(python(__file__, *size, engine), end="", flush=True)
