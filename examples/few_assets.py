"""Which five of thirty assets should I hold, with at most 30% in any one?"""

import numpy as np

import pyfw_wdro as fw

generator = np.random.default_rng(0)
market = generator.standard_t(5, (500, 1)) * generator.uniform(0.002, 0.012, 30)
returns = 4e-4 + market + generator.standard_t(5, (500, 30)) * generator.uniform(0.005, 0.02, 30)

problem = fw.Problem(
    loss=fw.losses.MeanCVaR(fw.losses.Linear(), level=0.95),
    feasible=fw.sets.Simplex(30),
    scenarios=-returns,  # a loss is minus the return
    ambiguity=fw.Wasserstein(radius=0.2),
    constraints=[fw.constraints.Linear(np.eye(30), upper=0.3), fw.constraints.Cardinality(5)],
)
result = fw.solve(problem)
print(result.summary())
for asset in np.flatnonzero(result.decision):
    print(f"asset {asset}: {result.decision[asset]:.1%}")
