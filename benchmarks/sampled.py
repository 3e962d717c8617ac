"""A user's own loss on many scenarios: the cost of one oracle call, and of the default solve.

The problem is an ℓ1 ball of dimension 50, under a Wasserstein ball of radius 0.2 and the identity metric. Arguments
choose the parts to run: "oracle", or numbers of scenarios. Those of a million or more are memory-mapped.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from common import ENGINES, row
from scipy.special import expit

import pyfw_wdro as fw
from pyfw_wdro.oracles.wasserstein.tilted import TiltedOracle
from pyfw_wdro.threads import repeating

SIZE = 50


def of_margin(value, slope):
    return (
        lambda z, batch: value(batch @ z),
        lambda z, batch: slope(batch @ z)[:, None] * batch,
        lambda z, batch: slope(batch @ z)[:, None] * z,
    )


def smooth_distance(z, batch):
    return np.sqrt(1 + ((batch - z) ** 2).sum(axis=1))


LOSSES = {
    "logistic": of_margin(lambda t: np.logaddexp(0, -t), lambda t: -expit(-t)),
    "log cosh": of_margin(lambda t: np.logaddexp(t - 1, 1 - t), lambda t: np.tanh(t - 1)),
    "smooth distance": (
        smooth_distance,
        lambda z, batch: (z - batch) / smooth_distance(z, batch)[:, None],
        lambda z, batch: (batch - z) / smooth_distance(z, batch)[:, None],
    ),
    "sum of softplus": (
        lambda z, batch: np.log1p(np.exp(-z * batch)).sum(axis=1),
        lambda z, batch: -batch / (1 + np.exp(z * batch)),
        lambda z, batch: -z / (1 + np.exp(z * batch)),
    ),
}
KINKED = {"hinge": of_margin(lambda t: np.maximum(0, 1 - t), lambda t: -1.0 * (t < 1))}


def fill(rows):
    """Features times their label, from a sparse logistic model."""
    generator = np.random.default_rng(0)
    truth = generator.standard_normal(SIZE) * (generator.random(SIZE) < 0.4) / 2
    for block in np.array_split(rows, 1 + len(rows) // 50_000):
        block[:] = generator.standard_normal(block.shape)
        block *= np.where(generator.random(len(block)) < expit(block @ truth), 1, -1)[:, None]
    return rows


def problem_of(functions, rows, **options):
    loss = fw.losses.Custom(*functions, convex=True, **options)
    return fw.Problem(loss, fw.sets.Ball(SIZE, 5, norm=1), rows, fw.Wasserstein(0.2, metric="identity"))


class Meter:
    """Counts the rows that the user's functions read, and the time that they take."""

    rows, seconds = 0, 0.0

    def around(self, function):
        def call(z, batch):
            began = time.perf_counter()
            answer = function(z, batch)
            self.rows, self.seconds = self.rows + len(batch), self.seconds + time.perf_counter() - began
            return answer

        return call

    def per_call(self, oracle, path):
        """Passes, milliseconds, the share of those outside the functions, and the last value."""
        oracle(path[0])
        self.rows, self.seconds, began = 0, 0.0, time.perf_counter()
        values = [oracle(z).value for z in path[1:]]
        seconds, calls = time.perf_counter() - began, len(values)
        return (
            self.rows / oracle.data.count / calls,
            1e3 * seconds / calls,
            1 - self.seconds / seconds,
            values[-1],
        )


def time_oracles():
    row(
        "loss",
        "passes",
        "ms",
        "outside the functions",
        "thread_safe, ms",
        "cold: passes",
        "ms",
        "values differ by",
    )
    rows = fill(np.empty((20_000, SIZE)))
    # Each step is 2% of the length of the decision.
    path = 0.2 * np.random.default_rng(1).normal(0, [[1]] + [[0.02]] * 10, (11, SIZE)).cumsum(axis=0)
    for name, functions in (LOSSES | KINKED).items():
        meter = Meter()
        warm = problem_of(map(meter.around, functions), rows).oracle()
        cold = TiltedOracle(warm.data, warm.shape, warm.generator, warm.ball, warm.dual, None)
        passes, milliseconds, outside, value = meter.per_call(warm, path)
        threaded = Meter().per_call(problem_of(functions, rows, thread_safe=True).oracle(), path)[1]
        *cold_figures, _, cold_value = meter.per_call(cold, path[-3:])
        row(
            name, passes, milliseconds, f"{outside:.0%}", threaded, *cold_figures, abs(value / cold_value - 1)
        )


def own_memory():
    """In MB, without the pages of mapped files."""
    memory = psutil.Process().memory_info()
    return (memory.rss - getattr(memory, "shared", 0)) / 1e6


def time_solves(rows):
    runs = [(engine, "auto") for engine in ENGINES]
    if len(rows) < 1e5:
        runs += [("embedded", "corrective"), ("embedded", "momentum")]
    for name, functions in LOSSES.items():
        problem, best = problem_of(functions, rows), None
        for engine, method in runs:
            fw.solve(problem_of(functions, rows[:9000]), engine=engine, method=method, max_iterations=30)
            memory = [own_memory()]
            with repeating(lambda: memory.append(own_memory()), 0.05):
                result = fw.solve(problem, engine=engine, method=method)
            best = best or result.lower_bound
            above, used = result.objective / best - 1, round(max(memory) - memory[0])
            row(len(rows), name, engine, result.method, result.seconds, above, used)


parts = sys.argv[1:] or ["oracle", "20000", "200000", "2000000"]
if "oracle" in parts:
    time_oracles()
row("scenarios", "loss", "engine", "method", "seconds", "above the default's bound", "MB beyond the data")
for count in (int(part) for part in parts if part != "oracle"):
    if count < 1e6:
        time_solves(fill(np.empty((count, SIZE))))
        continue
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows.npy")
        fill(np.lib.format.open_memmap(file, "w+", float, (count, SIZE))).flush()
        time_solves(np.load(file, mmap_mode="r"))
