"""How do I use an LMO written in Julia? choose.jl beside a built-in one, under FrankWolfe.jl."""

from pathlib import Path

import numpy as np

import pyfw_wdro as fw

choose = fw.bridge.lmo("Choose", 2, file=Path(__file__).with_name("choose.jl"), dimension=5, convex=False)
fw.check_lmo(choose)
both = fw.sets.Product(choose, fw.bridge.lmo("KSparseLMO", 2, 1.0, dimension=4))

target = np.array([0.9, 0.1, 0.7, 0.2, 0.1, 1.5, -0.8, 0.6, 0.0])
result = fw.minimize(
    lambda x: np.sum((x - target) ** 2),
    lambda x: 2 * (x - target),
    both,
    engine="julia",
    method="blended_pairwise",
)
print(*both.split(result.decision.round(3)), result.summary(), sep="\n")
