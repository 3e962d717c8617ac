"""Does a robust tree cost less than the ERM tree on later data?

Pass the folder of SeattleData_* files from github.com/uofa-rzhu3/NetLatency-Data (Zhu, Liu, Niu, Li and
Zhao, 2017): round-trip times between 99 hosts. Slices 1-100 and 301-350 are used.
"""

import sys
from pathlib import Path

import networkx as nx
import numpy as np

import pyfw_wdro as fw

graph = nx.complete_graph(99)
tails, heads = np.array(graph.edges).T


def slices(first, last):
    times = np.array([np.loadtxt(Path(sys.argv[1], f"SeattleData_{t}")) for t in range(first, last + 1)])
    return (times[:, tails, heads] + times[:, heads, tails]) / 2


print(f"{'train':>7} {'test':>8} {'radius':>7} {'objective':>10} {'test mean':>10} {'test 90%':>9}")
for train, test in [((1, 20), (21, 40)), ((1, 50), (51, 100)), ((1, 100), (301, 350))]:
    past, future = slices(*train), slices(*test)
    for radius in (0, 1, 3):
        problem = fw.Problem(fw.losses.Linear(), fw.sets.SpanningTrees(graph), past, fw.Wasserstein(radius))
        result = fw.solve(problem)
        costs = problem.losses(result.decision, future)
        windows = "{:>3}-{:<3} {:>4}-{:<3}".format(*train, *test)
        print(
            f"{windows} {radius:>7} {result.objective:>10.2f} {costs.mean():>10.2f} {np.quantile(costs, 0.9):>9.2f}"
        )
