"""Badly scaled problems against enumeration in rational arithmetic: `python benchmarks/safety.py [count] [first]`.

With `--extensions`, each problem has scenario weights, and some have order ∞, `Moments` or `sense="max"`.
"""

import argparse
import sys

from common import ROOT, row
from joblib import Parallel, delayed

sys.path.insert(0, str(ROOT / "tests"))
from badly_scaled import Verdict, build, judged


def verdict_on(seed, extensions):
    """An exception is a fault like any other, and must not hide the faults of later seeds."""
    try:
        return judged(seed, extensions)
    except Exception as error:
        name, _, model, _ = build(seed)
        return Verdict(name, [repr(error)], model.convex, False)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("count", type=int, nargs="?", default=20_000)
parser.add_argument("first", type=int, nargs="?", default=0)
parser.add_argument("--extensions", action="store_true")
arguments = parser.parse_args()
count, first = arguments.count, arguments.first
seeds = range(first, first + count)
verdicts = Parallel(-1, backend="multiprocessing")(
    delayed(verdict_on)(seed, arguments.extensions) for seed in seeds
)
for seed, verdict in zip(seeds, verdicts, strict=True):
    if verdict.faults:
        print(f"seed {seed} ({verdict.name}): {', '.join(verdict.faults)}")
convex = [verdict.proved for verdict in verdicts if verdict.convex]
row("problems", "with a fault", "convex", "of those, proved")
row(count, sum(bool(verdict.faults) for verdict in verdicts), len(convex), f"{sum(convex) / len(convex):.2%}")
