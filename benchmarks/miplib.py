"""MIPLIB 3 through `read_model`, beside general solvers on one thread. Times are CPU seconds.

    python benchmarks/miplib.py plain
    python benchmarks/miplib.py robust [--correlated] [--limit 30] [FILE ...]

"plain" runs the `model` command beside HiGHS alone. "robust" gives each non-zero cost 50 log-normal scenarios, and
closes a gap of 1e-4 at radius 1 beside each peer on the conic model. A run that reaches the limit counts as the limit.
"""

import argparse
import csv
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import highspy
import numpy as np
from common import DATA, row
from conic_peers import PEERS, conic_model
from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

import pyfw_wdro as fw
from pyfw_wdro.cli import app

GAP, SCENARIOS, SPREAD, LEVEL = 1e-4, 50, 0.3, 0.9
OBJECTIVES = {"scaled": ("scaled", None), "default": ("auto", None), "mean-CVaR": ("auto", LEVEL)}


def cpu_seconds(function):
    started = time.process_time()
    answer = function()
    return time.process_time() - started, answer


def highs_alone(path):
    """On a thread of its own, since HiGHS fixes its number of workers for each calling thread."""

    def run():
        highs = highspy.Highs()
        for option in (("output_flag", False), ("threads", 1), ("mip_rel_gap", 1e-6)):
            highs.setOptionValue(*option)
        highs.readModel(str(path))
        highs.run()
        return highs.getObjectiveValue()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(run).result()


def plain(paths):
    with open(DATA / "miplib3" / "reference.csv") as file:
        published = {line["instance"]: float(line["value"]) for line in csv.DictReader(file)}

    def command(path):
        return CliRunner().invoke(app, ["model", str(path)], catch_exceptions=False).output

    command(paths[0])
    row("file", "published", "ours", "status", "command, s", "HiGHS, s", "allowed, s")
    for path in paths:
        name, result = path.name.split(".")[0], fw.solve(fw.read_model(path).problem())
        runs = [[cpu_seconds(lambda: run(path))[0] for run in (command, highs_alone)] for _ in range(3)]
        ours, theirs = np.median(runs, axis=0)
        figures = (f"{each:.10g}" for each in (published.get(name, np.nan), result.objective))
        row(name, *figures, result.status, ours, theirs, 1.2 * theirs + 0.02)


def scenarios(model, correlated):
    """With `correlated`, three common factors make half of the variance."""
    generator, costs = np.random.default_rng(0), {name: cost for name, cost in model.costs.items() if cost}
    noise = generator.standard_normal((SCENARIOS, len(costs)))
    if correlated:
        common = generator.standard_normal((SCENARIOS, 3)) @ generator.standard_normal((3, len(costs)))
        noise = np.sqrt(0.5) * (noise + common / np.sqrt(3))
    return {
        name: cost * np.exp(SPREAD * column)
        for (name, cost), column in zip(costs.items(), noise.T, strict=True)
    }


def robust(paths, correlated, limit):
    fw.solve(fw.read_model(paths[0]).problem(), tolerance=1.0)  # loads the libraries
    for label, (metric, level) in OBJECTIVES.items():
        row(
            label,
            "ours, s",
            "gap",
            *(f"{peer}, {figure}" for peer in PEERS for figure in ("s", "above ours")),
        )
        ratios = {peer: [] for peer in PEERS}
        for path in paths:
            model = fw.read_model(path)
            problem = model.problem(
                scenarios(model, correlated), fw.Wasserstein(1.0, metric=metric), cvar=level
            )
            seconds, result = cpu_seconds(lambda: fw.solve(problem, tolerance=GAP, time_limit=limit))
            ours, cells = min(seconds, limit) if result.status == "optimal" else limit, []
            for peer, solve in PEERS.items():
                if (found := solve(conic_model(problem), GAP, limit)) is None:
                    cells += ["too large", ""]
                    continue
                theirs = min(found.seconds, limit) if found.is_proved else limit
                ratios[peer].append(theirs / ours)
                cells += [
                    theirs if found.is_proved else "limit",
                    f"{found.objective / result.objective - 1:.0e}",
                ]
            row(path.name.split(".")[0], ours if result.status == "optimal" else "limit", result.gap, *cells)
        for peer, found in ratios.items():
            if found:
                mean = np.exp(np.log(found).mean())
                row(
                    f"{label}: {peer} over ours",
                    f"{len(found)} files",
                    f"geometric mean {mean:.3g}",
                    f"least {min(found):.2g}",
                )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("kind", choices=["plain", "robust"])
parser.add_argument("files", nargs="*", type=Path, default=sorted((DATA / "miplib3").glob("*.mps.gz")))
parser.add_argument("--correlated", action="store_true")
parser.add_argument("--limit", type=float, default=30.0)
arguments = parser.parse_intermixed_args()
with threadpool_limits(1):
    if arguments.kind == "plain":
        plain(arguments.files)
    else:
        robust(arguments.files, arguments.correlated, arguments.limit)
