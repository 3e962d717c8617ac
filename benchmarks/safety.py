"""Badly scaled problems against enumeration in rational arithmetic: `python benchmarks/safety.py [count] [first]`."""

import sys

from common import ROOT, row
from joblib import Parallel, delayed

sys.path.insert(0, str(ROOT / "tests"))
from badly_scaled import judged

count, first = (*map(int, sys.argv[1:]), *(20_000, 0)[len(sys.argv) - 1 :])
seeds = range(first, first + count)
verdicts = Parallel(-1, backend="multiprocessing")(delayed(judged)(seed) for seed in seeds)
for seed, verdict in zip(seeds, verdicts, strict=True):
    if verdict.faults:
        print(f"seed {seed} ({verdict.name}): {', '.join(verdict.faults)}")
convex = [verdict.proved for verdict in verdicts if verdict.convex]
row("problems", "with a fault", "convex", "of those, proved")
row(count, sum(bool(verdict.faults) for verdict in verdicts), len(convex), f"{sum(convex) / len(convex):.2%}")
