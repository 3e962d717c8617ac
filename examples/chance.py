"""What does it cost to keep (zᵀξ)² ≤ 1 nine times in ten, when only 50 values of ξ have been seen?"""

import numpy as np

import pyfw_wdro as fw

deviations = 2 * np.sqrt([0.5, 1, 1.5])
seen, unseen = np.split(np.random.default_rng(2).normal(0, deviations, (100_050, 3)), [50])
g = fw.losses.Custom(
    lambda z, xi: (xi @ z) ** 2 - 1,
    lambda z, xi: 2 * (xi @ z)[:, None] * xi,
    lambda z, xi: 2 * np.outer(xi @ z, z),
    convex=True,
)
kernel = fw.MMD(support=(-3 * deviations, 3 * deviations))
for name, chance in {
    "empirical CVaR": fw.constraints.Chance(g, seen, alpha=0.1, ambiguity=None),
    "scenario approach": fw.constraints.Chance(g, seen, alpha=0, ambiguity=None),
    "Wasserstein": fw.constraints.Chance(g, seen, alpha=0.1),
    "MMD": fw.constraints.Chance(g, seen, alpha=0.1, ambiguity=kernel),
}.items():
    shares = fw.sets.Polytope(A_ub=np.ones((1, 3)), b_ub=[1])
    result = fw.solve(fw.Problem(fw.losses.Linear(), shares, [-np.ones(3)], constraints=[chance]))
    print(
        f"{name:<18} gains {-result.objective:.3f}, fails {chance.violated(result.decision, unseen):.1%} of the time"
    )
