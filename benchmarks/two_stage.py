"""Two-stage programs from SMPS files, against HiGHS on the extensive form and SCIP's Benders decomposition.

    python benchmarks/two_stage.py [listed] [sampled] [integer] [workers]

Every solver has one thread, except in `workers`. A peer stops at its limit, and its ratio then reads "over".
"""

import sys

import numpy as np
import pandas as pd
from common import DATA, row, timed
from two_stage_peers import extensive_form, highs_on, scip_benders

import pyfw_wdro as fw

FOLDER = DATA / "smps"
REFERENCE = pd.read_csv(FOLDER / "reference.csv", index_col="instance")
LARGEST = "sslp_10_50_1000"
PEER_LIMIT = 60  # seconds, unless 12 times ours is more


def program_of(name):
    return fw.read_smps(FOLDER / f"{name}.cor")


def ours(build, gap, repeats=1, workers=1):
    """Each repeat has a new problem, so that none gains from the bases of the one before."""
    runs = []
    for _ in range(repeats):
        problem = build()
        runs.append(timed(lambda: fw.solve(problem, tolerance=gap, prove=True, workers=workers), 1, False))
    assert all(result.status == "optimal" for _, result in runs)
    return float(np.median([seconds for seconds, _ in runs])), runs[-1][1]


def shown(peer):
    return f"{peer.seconds:.3g}" if peer.proved else f"over {peer.seconds:.0f}"


def check(result, peer, gap):
    """The two solvers' intervals for the optimum overlap."""
    slack = gap * abs(result.objective)
    assert peer.bound <= result.objective + slack
    assert result.lower_bound <= peer.objective + slack


def listed():
    row("program", "reference", "ours", "gap", "s")
    for name, value in REFERENCE.value[REFERENCE.kind != "estimate"].items():
        gap = 1e-3 if name.startswith("dcap") else 1e-4
        seconds, result = ours(program_of(name).problem, gap)
        assert abs(result.objective - value) <= gap * abs(value)
        row(name, f"{value:.9g}", f"{result.objective:.9g}", f"{result.gap:.0e}", seconds)


def sampled():
    row("program", "scenarios", "ours, s", "HiGHS, s", "ratio")
    for name in "lands", "gbd", "20term", "ssn", "storm":
        program, is_small = program_of(name), name in ("lands", "gbd")
        for count in (100, 1000, 10_000) if is_small else (100, 1000):
            scenarios = program.sample(count, seed=7)
            repeats = 15 if is_small and count < 10_000 else 3 if count == 100 else 1
            seconds, result = ours(lambda: program.problem(scenarios), 1e-6, repeats)
            form, limit = extensive_form(program.problem(scenarios)), max(PEER_LIMIT, 12 * seconds)
            peer = sorted(highs_on(form, time_limit=limit) for _ in range(repeats))[repeats // 2]
            check(result, peer, 1e-6)
            ratio = f"{'' if peer.proved else 'over '}{peer.seconds / seconds:.1f}"
            row(name, count, seconds, shown(peer), ratio)


def integer():
    row("program", "ours, s", "HiGHS, s", "SCIP's Benders, s", "ratio to the faster")
    ratios = []
    for name in (name for name in REFERENCE.index if name.startswith("sslp")):
        program = program_of(name)
        seconds, result = ours(program.problem, 1e-4)
        limit = 3 * seconds if name == LARGEST else max(PEER_LIMIT, 12 * seconds)
        peers = [
            highs_on(extensive_form(program.problem()), 1e-4, limit),
            scip_benders(FOLDER / f"{name}.cor", 1e-4, limit),
        ]
        for peer in peers:
            check(result, peer, 1e-4)
        best = min(peers, key=lambda peer: (not peer.proved, peer.seconds))
        ratios.append(best.seconds / seconds)
        row(name, seconds, *map(shown, peers), f"{'' if best.proved else 'over '}{ratios[-1]:.1f}")
    row("geometric mean", "", "", "", f"at least {np.exp(np.log(ratios).mean()):.1f}")


def workers():
    row("program", "one worker, s", "two workers, s", "ratio")
    (serial, first), (parallel, second) = (ours(program_of(LARGEST).problem, 1e-4, 1, n) for n in (1, 2))
    assert (first.objective, first.decision.tolist()) == (second.objective, second.decision.tolist())
    row(LARGEST, serial, parallel, serial / parallel)


# The first solves compile the kernels, or load them.
lands = program_of("lands")
ours(lambda: lands.problem(lands.sample(500)), 1e-6)
ours(program_of("sslp_5_25_50").problem, 1e-4)
for part in listed, sampled, integer, workers:
    if part.__name__ in sys.argv or len(sys.argv) == 1:
        part()
