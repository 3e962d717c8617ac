"""Runs HiGHS so that the time limit and Ctrl-C hold inside it."""

import math
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import check_time, first_use, in_background
from pyfw_wdro.linear.formulation import Rows

TOLERANCE = 1e-9  # absolute, on the scaled model that HiGHS is given
ROW_SPAN = 1e5  # the largest ratio of two coefficients in a row at which HiGHS's tolerances hide neither
_OPTIONS: dict[str, bool | float | str] = {
    "primal_feasibility_tolerance": TOLERANCE,
    "dual_feasibility_tolerance": TOLERANCE,
    "mip_feasibility_tolerance": TOLERANCE,
    "small_matrix_value": 1e-12,
    "mip_abs_gap": TOLERANCE,
    "mip_heuristic_run_feasibility_jump": False,  # it triples the time of a small program
    "presolve": "off",  # it would discard the basis, and the ray that proves a program empty
}
# A warm basis can go bad, and the dual simplex can fail to prove a program empty: dual, dual afresh, then primal.
_STRATEGIES = (1, 1, 4)
_VERDICTS = ("kOptimal", "kInfeasible", "kUnbounded", "kObjectiveBound", "kModelEmpty")
# The work, in pivots times matrix entries, that may run on the caller's thread. Ctrl-C waits for it, under 0.1 s.
_BRIEF_WORK = 4e7
# A small warm solve takes less time than starting a thread. On a large program, pausing to change threads takes more.
_FEWEST_PIVOTS = 300


def new_model(lower: Array, upper: Array) -> Any:
    """A HiGHS model with these columns and no rows."""
    highs = silent_model()
    for name, value in _OPTIONS.items():
        highs.setOptionValue(name, value)
    highs.addVars(len(lower), lower, upper)
    return highs


def stated_model(lower: Array, upper: Array, rows: Rows) -> Any:
    """A HiGHS model with its default settings. Each column keeps the order of its entries, as when read from a file."""
    highs, order, none = silent_model(), np.argsort(rows.column, kind="stable"), np.zeros(0, np.int32)
    highs.addRows(len(rows.lower), rows.lower, rows.upper, 0, none, none, np.zeros(0))
    starts = np.searchsorted(rows.column[order], np.arange(len(lower))).astype(np.int32)
    entries = len(order), starts, rows.row[order].astype(np.int32), rows.value[order]
    highs.addCols(len(lower), np.zeros(len(lower)), lower, upper, *entries)
    return highs


def silent_model() -> Any:
    highs = first_use("highspy").Highs()
    highs.setOptionValue("output_flag", False)
    return highs


def add_rows(highs: Any, rows: Rows, sizes: Array) -> None:
    """Append `rows`, each divided by its entry of `sizes`."""
    count, order = len(rows.lower), np.argsort(rows.row, kind="stable")
    starts = np.searchsorted(rows.row[order], np.arange(count)).astype(np.int32)
    columns, values = rows.column[order].astype(np.int32), (rows.value / sizes[rows.row])[order]
    highs.addRows(count, rows.lower / sizes, rows.upper / sizes, len(values), starts, columns, values)


def price_by_devex(highs: Any) -> None:
    """Its pivots are cheaper than those of steepest edge, whose weights are slow to rebuild when rows are added."""
    highs.setOptionValue("simplex_dual_edge_weight_strategy", 1)


def run_simplex(highs: Any) -> tuple[str, int]:
    """Solve, and return the status's name and the pivot count. After an exception the model is unusable."""
    size = highs.getNumNz() + 5 * (highs.getNumRow() + highs.getNumCol())
    brief = int(_BRIEF_WORK / (size + 1000))  # pivots
    pivots = 0
    for strategy in _STRATEGIES:
        check_time()
        highs.setOptionValue("simplex_strategy", strategy)
        status = "kIterationLimit"
        if brief >= _FEWEST_PIVOTS:
            highs.setOptionValue("simplex_iteration_limit", brief)
            highs.run()
            status, pivots = highs.getModelStatus().name, pivots + _pivots(highs)
        if status == "kIterationLimit":
            highs.setOptionValue("simplex_iteration_limit", 100 * size)  # more can only be cycling
            status, pivots = run_in_background(highs), pivots + _pivots(highs)
        if status in _VERDICTS:
            break
        highs.clearSolver()
    return status, pivots


def run_in_background(highs: Any, seconds: float = math.inf) -> str:
    """Solve on another thread for at most `seconds`, and return the status's name.

    After an exception the model is unusable.

    HiGHS keeps a pool of workers for each calling thread. A new thread gets a new pool, so this also works in a
    forked child, where the workers of the parent's pools no longer exist.
    """

    def run() -> None:
        highs.run()
        highs.resetGlobalScheduler(False)  # despite its name, it ends this thread's pool alone

    highs.setOptionValue("time_limit", seconds)
    in_background(run, cancel=lambda: highs.setOptionValue("time_limit", 0.0))
    return highs.getModelStatus().name


def dual_ray(highs: Any) -> Array:
    """The multipliers with which HiGHS claims that a program is empty; zeros if it has none."""
    _, found, ray = highs.getDualRay()
    return np.array(ray) if found else np.zeros(highs.getNumRow())


def primal_ray(highs: Any) -> Array:
    """The direction in which HiGHS claims that a program is unbounded; zeros if it has none."""
    _, found, ray = highs.getPrimalRay()
    return np.array(ray) if found else np.zeros(highs.getNumCol())


def _pivots(highs: Any) -> int:
    return max(0, highs.getInfo().simplex_iteration_count)  # `getInfoValue` gives garbage after a failed run
