"""How do I optimise over a set of my own? Three suppliers out of twelve, with the LMO in Python."""

import numpy as np

import pyfw_wdro as fw


def three_cheapest(direction):
    vertex = np.zeros(12)
    vertex[np.argsort(direction)[:3]] = 1
    return vertex


fw.check_lmo(three_cheapest, 12)
suppliers = fw.sets.Callback(three_cheapest, 12, convex=False)

generator = np.random.default_rng(0)
prices = generator.normal(np.linspace(10, 12, 12), np.linspace(3, 0.2, 12), (40, 12))  # the cheap are erratic
for radius in (0, 1):
    result = fw.solve(fw.Problem(fw.losses.Linear(), suppliers, prices, fw.Wasserstein(radius)))
    print(
        f"radius {radius}: suppliers {np.flatnonzero(result.decision)}, worst mean price {result.objective:.2f}"
    )
