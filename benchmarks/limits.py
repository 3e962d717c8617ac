"""How late a solve returns after a limit of 2 s, and after Ctrl-C, on problems that need over a minute."""

import signal
import sys
import threading
import time

from common import ENGINES, ROOT, row

import pyfw_wdro as fw
from pyfw_wdro.planner.plan import ENTRIES

sys.path.insert(0, str(ROOT / "tests"))
import endless

LIMIT = 2.0
BY_NAME = [
    endless.by_method(method.name, engine)
    for method, _ in ENTRIES
    for engine in method.engines
    if engine in ENGINES and method.name not in ("interior_point", "lbfgs", "lagrangian", "variance_reduced")
]


def late(problem, options):
    """The seconds past `LIMIT`, and how the solve ended."""
    started = time.perf_counter()
    try:
        result = fw.solve(problem, **{"engine": "embedded"} | options)
        ending = f"{result.status}, {result.objective:.4g}"
    except (fw.errors.NoDecisionError, KeyboardInterrupt):
        ending = "no decision yet"
    return time.perf_counter() - started - LIMIT, ending


row("problem", "late after the limit, s", "ending", "late after Ctrl-C, s", "ending")
for make in endless.IN_OUR_CODE + BY_NAME:
    if sys.argv[1:] and make.__name__ not in sys.argv:
        continue
    problem, options = make()
    late(problem, options | {"time_limit": LIMIT})  # compiles
    limited = late(problem, options | {"time_limit": LIMIT})
    key = threading.Timer(LIMIT, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    key.start()
    interrupted = late(problem, options)
    key.cancel()
    row(make.__name__, *limited, *interrupted)
