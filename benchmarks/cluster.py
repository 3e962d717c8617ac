"""Two workers against one process, on a loss that takes about a millisecond a scenario. Run it on idle cores."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from common import row, timed
from distributed import Client, LocalCluster

import pyfw_wdro as fw


def simulate(z, scenario):
    """A leaky store that is filled at the rates `z`, drained by the scenario, and charged for its level."""
    level, slope, inflow = 0.0, 0.0, float(z @ scenario)
    for _ in range(10_000):
        level, slope = 0.999 * level + 0.001 * (inflow - 1), 0.999 * slope + 0.001
    return np.hypot(1, level), level / np.hypot(1, level) * slope


def value(z, batch):
    return np.array([simulate(z, scenario)[0] for scenario in batch])


def rate(z, batch):
    return np.array([simulate(z, scenario)[1] for scenario in batch])[:, None]


def solved(rows, radius, **options):
    loss = fw.losses.Custom(
        value, lambda z, batch: rate(z, batch) * batch, lambda z, batch: rate(z, batch) * z, True
    )
    return fw.solve(
        fw.Problem(loss, fw.sets.Simplex(4), rows, fw.Wasserstein(radius)), engine="embedded", **options
    )


def against(name, serial, spread):
    (one, first), (two, second) = timed(serial, 1, warm=False), timed(spread, 1, warm=False)
    row(name, one, two, one / two, abs(first.objective / second.objective - 1))


if __name__ == "__main__":
    rows = np.random.default_rng(0).gamma(2, [0.4, 0.6, 0.8, 1], (1000, 4))
    row("work", "serial, s", "two workers, s", "ratio", "objectives differ by")
    solved(rows[:10], "auto", workers=2, max_iterations=0)  # starts the processes
    against(
        "auto, 20 rows, workers=2",
        lambda: solved(rows[:20], "auto"),
        lambda: solved(rows[:20], "auto", workers=2),
    )
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster):
        solved(fw.Shards(rows[:10]), 0)
        against("ERM, 1,000 rows, sharded", lambda: solved(rows, 0), lambda: solved(fw.Shards(rows), 0))
        loose = {"tolerance": 1e-2}
        against(
            "radius 0.3, 300 rows, sharded",
            lambda: solved(rows[:300], 0.3, **loose),
            lambda: solved(fw.Shards(rows[:300]), 0.3, **loose),
        )
