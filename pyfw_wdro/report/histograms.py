"""Histograms of the losses of several decisions."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from pyfw_wdro.arrays import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Two decisions may be the same one, so each style shows through the one before it.
_STYLES = (("stepfilled", "-", 0.35), ("step", "--", 1.0), ("step", "-", 1.0))


def plot_losses(losses: Mapping[str, Array], ax: "Axes") -> None:
    """One histogram for each label, on shared bins. The last bin also holds the top 0.5% of losses."""
    pooled = np.concatenate(list(losses.values()))
    top = np.quantile(pooled, 0.995, method="higher")
    bins = np.histogram_bin_edges(pooled.clip(max=top), min(40, 3 + int(len(pooled) ** 0.5))).tolist()
    for (label, values), (kind, line, alpha) in zip(losses.items(), cycle(_STYLES)):
        style = {"histtype": kind, "linestyle": line, "alpha": alpha, "linewidth": 1.6}
        ax.hist(values.clip(max=top), bins, label=f"{label}: mean {values.mean():.4g}", **style)  # type: ignore[arg-type]
    ax.set(xlabel="loss", ylabel="scenarios")
    ax.margins(y=0.35)
    ax.legend(fontsize="small", loc="upper right")
