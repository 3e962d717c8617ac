"""Which depots should open, if demand may turn out higher than in the last twelve months?"""

import numpy as np

import pyfw_wdro as fw

generator = np.random.default_rng(0)
depots, shops = generator.random((6, 1, 2)), generator.random((12, 2))
sites = fw.models.Facilities(
    opening=np.full(6, 30.0),
    serving=np.linalg.norm(depots - shops, axis=2),
    demand=generator.uniform(5, 15, 12),
    capacity=70,
)  # or fw.read_orlib("cap41.txt")
past, boom = sites.noisy_scenarios(0.3, 12), 1.2 * sites.noisy_scenarios(0.3, 300, seed=1)

for radius in (0, 1):
    problem = sites.problem(past, fw.Wasserstein(radius), unmet_price=5)
    result = fw.solve(problem)
    later = problem.losses(result.decision, boom).mean()
    print(
        f"radius {radius}: open {np.flatnonzero(result.decision)}, cost {result.empirical:.0f}, in a boom {later:.0f}"
    )
print(result.summary())
