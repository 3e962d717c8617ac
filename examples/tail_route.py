"""Which way across town is rarely late, and what does a closed bridge cost me?"""

import networkx as nx
import numpy as np

import pyfw_wdro as fw

streets, generator = nx.grid_2d_graph(7, 7), np.random.default_rng(0)
paths = fw.sets.Paths(streets, source=(0, 0), target=(6, 6))
usual = generator.uniform(2, 4, paths.dimension)
jams = generator.random((1080, paths.dimension)) < 0.05 * (usual < 2.6)  # only the quick streets jam
past, future = np.split(usual + 8 * jams + generator.normal(0, 0.2, jams.shape), [80])

tail, ball = fw.losses.MeanCVaR(fw.losses.Linear(), level=0.9), fw.Wasserstein(0.5)
robust = fw.solve(fw.Problem(tail, paths, past, ball))
bridge = paths.selected(robust.decision)[5]
results = {
    "quickest on average": fw.solve(fw.Problem(fw.losses.Linear(), paths, past)),
    "robust": robust,
    f"robust without {bridge}": fw.solve(fw.Problem(tail, paths, past, ball, [paths.avoiding(bridge)])),
}
for name, result in results.items():
    minutes = future @ result.decision
    print(
        f"{name}: mean {minutes.mean():.1f}, 95% quantile {np.quantile(minutes, 0.95):.1f} ({result.status})"
    )
print(paths.route(robust.decision))
