"""How many scenarios a set of weights amounts to."""

from pyfw_wdro.arrays import Array


def effective_count(weights: Array) -> float:
    """Kish's effective sample size of `weights` (N,). Rounding never puts it below a whole number that it equals."""
    if not weights.any():
        return 0.0
    relative = weights / weights.max()
    return round(float(relative.sum() ** 2 / (relative @ relative)), 9)
