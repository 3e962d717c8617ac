"""What the benchmarks share. Each prints Markdown rows, and times only after a warm-up."""

import os
import subprocess
import sys
import time
from pathlib import Path

import networkx as nx
import numpy as np

import pyfw_wdro as fw

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("PYFW_WDRO_DATA", ROOT.parent / "shared" / "data"))
ENGINES = ["embedded", "julia"] if fw.bridge.available() else ["embedded"]


def timed(function, repeats=3, warm=True):
    """The median seconds, and the last answer."""
    if warm:
        function()
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        answer = function()
        seconds.append(time.perf_counter() - started)
    return float(np.median(seconds)), answer


def in_turns(first, second, repeats):
    """`timed` for two functions that take turns, since the machine's speed wanders."""
    runs = [[timed(each, 1, warm=False) for each in (first, second)] for _ in range(repeats)]
    return [
        (float(np.median([seconds for seconds, _ in side])), side[-1][1]) for side in zip(*runs, strict=True)
    ]


def python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True, **options
    ).stdout


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def trees_for(engine, graph):
    return (fw.bridge if engine == "julia" else fw.sets).SpanningTrees(graph)


def seattle():
    graph = nx.complete_graph(99)
    tails, heads = np.array(graph.edges).T
    times = np.array(
        [np.loadtxt(DATA / "scenarios" / "seattle_rtt" / f"SeattleData_{t}") for t in range(1, 101)]
    )
    return graph, (times[:, tails, heads] + times[:, heads, tails]) / 2


def abilene():
    """The routing model, and a week of its demands in kbit/s."""
    folder, graph = DATA / "scenarios" / "abilene", nx.DiGraph()
    for _, tail, head, weight, capacity in np.loadtxt(folder / "Abilene", int, skiprows=2).tolist():
        graph.add_edge(tail, head, weight=weight, capacity=capacity)
    routing = fw.models.Routing(graph, weight="weight")
    matrices = np.loadtxt(folder / "AbileneTM").reshape(-1, 12, 12)
    return routing, matrices[:, *np.transpose(routing.pairs)] * 8 / 3000


def roads_of(name):
    folder = DATA / "tntp" / name
    weights = {"toll_weight": 0.02, "distance_weight": 0.04} if name == "Chicago-Sketch" else {}
    return fw.read_tntp(*folder.glob("*_net.tntp"), *folder.glob("*_trips.tntp"), **weights)
