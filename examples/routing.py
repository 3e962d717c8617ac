"""How should a backbone split its traffic, so that no link runs hot when demand changes?"""

import networkx as nx
import numpy as np

import pyfw_wdro as fw

backbone, generator = nx.petersen_graph().to_directed(), np.random.default_rng(0)
nx.set_edge_attributes(backbone, 100, "capacity")
routing = fw.models.Routing(backbone, pairs=[(0, 7), (1, 8), (2, 9), (3, 5), (4, 6), (5, 2)], paths=3)
spread = generator.uniform(0.1, 0.6, 6)
past, future = (
    30 * generator.lognormal(rise * spread, spread, (count, 6)) for rise, count in ((0, 30), (0.5, 2000))
)

squares = routing.congestion(cost=np.square, slope=lambda load: 2 * load, convex=True)
for name, loss, options in ("worst load", None, {}), ("squared loads", squares, {"method": "momentum"}):
    for radius in (0, 1):
        result = fw.solve(routing.problem(past, fw.Wasserstein(radius), loss), **options)
        worst = routing.loads(result.decision, future).max(axis=1)
        print(f"{name}, radius {radius}: the busiest link later runs at {worst.mean():.1%} on average")
print(routing.shares(result.decision)[0, 7])
