"""How should traffic be spread over a grid town when the avenue's travel time is erratic?"""

from dataclasses import replace

import networkx as nx
import numpy as np

import pyfw_wdro as fw

links = list(nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4)).to_directed().edges)
avenue, ones = np.array([tail < 4 and head < 4 for tail, head in links]), np.ones(len(links))
roads = fw.models.Roads(
    links=links,
    capacity=np.where(avenue, 900, 500),
    free_flow_time=np.where(avenue, 2.0, 3.0),
    b=0.15 * ones,
    power=4 * ones,
    demand={(0, 15): 700, (0, 7): 500, (12, 3): 600},
)  # or fw.read_tntp("net.tntp", "trips.tntp")
spread = np.where(avenue, 0.6, 0.05)
times = roads.free_flow_time * np.random.default_rng(0).lognormal(0, spread, (50, len(links)))
roadworks = replace(roads, free_flow_time=roads.free_flow_time * (1 + 2 * spread)).scenarios()

for radius in (0, 1):
    problem = roads.problem(roads.scenarios(times), fw.Wasserstein(radius), objective="system")
    result = fw.solve(problem)
    print(
        f"radius {radius}: {result.decision[avenue].max():.0f} cars on the avenue; total minutes "
        f"{result.empirical:.0f} as usual, {problem.losses(result.decision, roadworks)[0]:.0f} under roadworks"
    )
