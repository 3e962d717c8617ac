"""The demo over seeds 0 to 19: each answer's loss relative to ERM's."""

import numpy as np
from common import row

from pyfw_wdro.models.quadratic_tree import compare_methods

runs = [compare_methods(seed, 1.0, "embedded") for seed in range(20)]
row("answer", "data", "mean loss", "against ERM", "range", "seeds better / worse", "95% quantile")
for label in runs[0]:
    for name in ("training", "fresh", "shifted"):
        means, erm = (np.array([run[key].losses[name].mean() for run in runs]) for key in (label, "ERM"))
        change, tail = means / erm - 1, np.mean([np.quantile(run[label].losses[name], 0.95) for run in runs])
        counts = f"{(change < 0).sum()} / {(change > 0).sum()}"
        row(
            label,
            name,
            means.mean(),
            f"{change.mean():+.1%}",
            f"{change.min():+.1%} to {change.max():+.1%}",
            counts,
            tail,
        )
