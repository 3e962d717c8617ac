"""Unit commitment on the rts_gmlc days against HiGHS. Every schedule passes the separate checker."""

import json
import sys

import numpy as np
from commitment_model import extensive_form
from common import DATA, ROOT, row, timed

import pyfw_wdro as fw

sys.path.append(str(ROOT / "tests"))
from schedules import checked_cost

FILES = sorted((DATA / "unit_commitment" / "rts_gmlc").glob("*.json"))
fw.solve(fw.read_pglib(FILES[0]).problem(), prove=False)

row("day", "our cost", "proven gap", "seconds", "HiGHS's best in 60 s", "its gap", "ours over it")
for path in FILES:
    case, system = json.loads(path.read_text()), fw.read_pglib(path)
    seconds, result = timed(lambda: fw.solve(system.problem()), 1, warm=False)
    cost = checked_cost(case, system.schedule(result.decision), system.dispatch(result.decision))
    best, bound, _ = extensive_form(case, [case["demand"]]).solve(60, 1e-4)
    row(
        path.stem,
        f"{cost:,.0f}",
        f"{result.gap:.2%}",
        seconds,
        f"{best:,.0f}",
        f"{1 - bound / best:.2%}",
        f"{cost / best - 1:+.2%}",
    )

row("day, 50 scenarios", "proven gap", "seconds", "HiGHS's seconds", "its best", "its bound over our cost")
for index, path in enumerate(FILES):
    case, system = json.loads(path.read_text()), fw.read_pglib(path)
    demands = system.noisy_scenarios(0.03, 50, seed=1)
    seconds, result = timed(lambda: fw.solve(system.problem(demands), tolerance=0.02), 1, warm=False)
    schedule, price = system.schedule(result.decision), system.shortfall_price
    costs = [
        checked_cost(case, schedule, system.dispatch(result.decision, demand), demand, price)
        for demand in demands
    ]
    assert np.isclose(np.mean(costs), result.objective)
    theirs = ()
    if index % 3 == 0 or "all" in sys.argv:
        best, bound, spent = extensive_form(case, demands, [price] * 3).solve(5 * seconds, 0.02)
        theirs = spent, best, bound / result.objective
    row(path.stem, f"{result.gap:.2%}", seconds, *theirs)
