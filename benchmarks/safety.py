"""Badly scaled problems against enumeration in rational arithmetic: `python benchmarks/safety.py [count] [first]`."""

import sys

from common import ROOT, row
from joblib import Parallel, delayed

sys.path.insert(0, str(ROOT / "tests"))
from badly_scaled import Verdict, build, judged


def verdict_on(seed):
    """An exception is a fault like any other, and must not hide the faults of later seeds."""
    try:
        return judged(seed)
    except Exception as error:
        name, _, model, _ = build(seed)
        return Verdict(name, [repr(error)], model.convex, False)


count, first = (*map(int, sys.argv[1:]), *(20_000, 0)[len(sys.argv) - 1 :])
seeds = range(first, first + count)
verdicts = Parallel(-1, backend="multiprocessing")(delayed(verdict_on)(seed) for seed in seeds)
for seed, verdict in zip(seeds, verdicts, strict=True):
    if verdict.faults:
        print(f"seed {seed} ({verdict.name}): {', '.join(verdict.faults)}")
convex = [verdict.proved for verdict in verdicts if verdict.convex]
row("problems", "with a fault", "convex", "of those, proved")
row(count, sum(bool(verdict.faults) for verdict in verdicts), len(convex), f"{sum(convex) / len(convex):.2%}")
