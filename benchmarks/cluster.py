"""Two workers against one process, on a loss that takes a tenth of a millisecond a scenario. Run it on idle cores."""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from common import in_turns, row
from distributed import Client, LocalCluster
from joblib import Parallel, delayed

import pyfw_wdro as fw


def simulate(z, scenario):
    """A leaky store that is filled at the rates `z`, drained by the scenario, and charged for its level."""
    level, slope, inflow = 0.0, 0.0, float(z @ scenario)
    for _ in range(1000):
        level, slope = 0.99 * level + 0.01 * (inflow - 1), 0.99 * slope + 0.01
    return np.hypot(1, level), level / np.hypot(1, level) * slope


def value(z, batch):
    return np.array([simulate(z, scenario)[0] for scenario in batch])


def rate(z, batch):
    return np.array([simulate(z, scenario)[1] for scenario in batch])[:, None]


def solved(rows, ambiguity, **options):
    loss = fw.losses.Custom(
        value, lambda z, batch: rate(z, batch) * batch, lambda z, batch: rate(z, batch) * z, True
    )
    return fw.solve(
        fw.Problem(loss, fw.sets.Simplex(4), rows, ambiguity), engine="embedded", **options
    ).objective


def against(name, serial, spread):
    (one, first), (two, second) = in_turns(serial, spread, 3)
    row(name, one, two, one / two, abs(first / second - 1))


if __name__ == "__main__":
    rows, z = np.random.default_rng(0).gamma(2, [0.4, 0.6, 0.8, 1], (10_000, 4)), np.full(4, 0.25)
    auto, ball = fw.KullbackLeibler("auto"), fw.Wasserstein(0.3)
    row("work", "serial, s", "two workers, s", "ratio", "objectives differ by")
    solved(rows[:10], auto, workers=2, max_iterations=0)  # starts the processes
    against(
        "the loss alone",
        lambda: value(z, rows).sum(),
        lambda: np.sum(Parallel(2)(delayed(value)(z, half) for half in np.split(rows, 2))),
    )
    against(
        "auto, 300 rows, workers=2",
        lambda: solved(rows[:300], auto),
        lambda: solved(rows[:300], auto, workers=2),
    )
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster):
        for few in (rows[:100], fw.Shards(rows[:100])):  # loads the kernels in each process
            solved(few, ball, max_iterations=1)
        for name, part, ambiguity, steps in (
            ("ERM", rows, None, 1),
            ("Wasserstein", rows[:600], ball, 0),
            ("Wasserstein", rows[:4000], ball, 0),
        ):
            against(
                f"{name}, {len(part):,} rows, sharded",
                lambda: solved(part, ambiguity, method="corrective", max_iterations=steps),
                lambda: solved(fw.Shards(part), ambiguity, method="corrective", max_iterations=steps),
            )
