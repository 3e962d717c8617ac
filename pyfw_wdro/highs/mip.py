"""HiGHS's own search on a mixed-integer program. `trust` says when its bound counts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import running
from pyfw_wdro.highs import run as highs
from pyfw_wdro.linear.formulation import Formulation

_LARGEST_COST = 100.0  # the costs are scaled to this for HiGHS
# HiGHS gets this share of the time that is left. It then ends by itself, with its bound, before the clock stops it.
_TIME_SHARE = 0.95
_WITH_A_BOUND = ("kOptimal", "kSolutionLimit", "kTimeLimit")
# These solve a smaller MIP at the root. On a program that HiGHS finishes quickly, they take most of the time.
_ROOT_HEURISTICS = ("mip_heuristic_run_rens", "mip_heuristic_run_root_reduced_cost")


@dataclass(frozen=True)
class MixedIntegerProgram:
    """Minimise `costs·x + constant` over `formulation`, without its lazy rows."""

    formulation: Formulation
    costs: Array
    constant: float = 0.0


@dataclass(frozen=True, kw_only=True)
class SearchLimits:
    """The search ends at the first of these, or shortly before the running clock does."""

    gap: float = 0.0  # relative
    nodes: float = math.inf
    points: float = math.inf  # each better than the one before


@dataclass(frozen=True)
class MipOutcome:
    points: list[Array]  # the best is last; they are feasible only to HiGHS's tolerances
    bound: float  # likewise; infinite if it found the program empty
    nodes: int
    out_of_time: bool


Keep = Callable[[Array], object]  # receives the best point so far, if the search is stopped from outside


def search(
    program: MixedIntegerProgram, units: Array, limits: SearchLimits, keep: Keep, start: Array | None = None
) -> MipOutcome:
    """Search at tight tolerances, on scaled rows and with the columns counted in `units`.

    `start` has the first columns of a feasible point, which HiGHS completes.
    """
    formulation, costs = program.formulation.in_units(units), program.costs * units
    fixed = formulation.lower == formulation.upper
    constant = program.constant + float(costs[fixed] @ formulation.lower[fixed])
    free_costs = np.where(fixed, 0.0, costs)
    unit = float(np.abs(free_costs).max()) / _LARGEST_COST or 1.0
    model = highs.new_model(formulation.lower, formulation.upper)
    highs.add_rows(model, formulation.matrix, formulation.matrix.sizes())
    _set_objective(model, MixedIntegerProgram(formulation, free_costs / unit, constant / unit))
    model.setOptionValue("presolve", "on")
    for name in _ROOT_HEURISTICS:
        model.setOptionValue(name, False)
    if start is not None:
        model.setSolution(len(start), np.arange(len(start), dtype=np.int32), start / units[: len(start)])
    found = _run(model, limits, lambda point: keep(point * units))
    return MipOutcome(
        [point * units for point in found.points], found.bound * unit, found.nodes, found.out_of_time
    )


def search_as_stated(program: MixedIntegerProgram, limits: SearchLimits, keep: Keep) -> MipOutcome:
    """Search with HiGHS's default settings, which its authors have tuned on far more programs than we could."""
    formulation = program.formulation
    model = highs.stated_model(formulation.lower, formulation.upper, formulation.matrix)
    _set_objective(model, program)
    return _run(model, limits, keep)


def _set_objective(model: Any, program: MixedIntegerProgram) -> None:
    columns = np.arange(len(program.costs), dtype=np.int32)
    model.changeColsCost(len(columns), columns, program.costs)
    model.changeObjectiveOffset(program.constant)
    model.changeColsIntegrality(len(columns), columns, program.formulation.integer.astype(np.uint8))


def _run(model: Any, limits: SearchLimits, keep: Keep) -> MipOutcome:
    model.setOptionValue("threads", 1)  # a pool of workers would be started anew for each search
    model.setOptionValue("mip_rel_gap", limits.gap)
    for name, limit in (("mip_max_nodes", limits.nodes), ("mip_max_improving_sols", limits.points)):
        if limit < math.inf:
            model.setOptionValue(name, max(1, int(limit)))
    points: list[Array] = []
    model.cbMipImprovingSolution.subscribe(lambda event: points.append(np.array(event.data_out.mip_solution)))
    try:
        status = highs.run_in_background(model, _TIME_SHARE * max(0.0, running().remaining))
    except BaseException:
        if points:
            keep(points[-1])
        raise
    info, found = model.getInfo(), model.getSolution()
    nodes = max(0, info.mip_node_count)
    if status == "kInfeasible":
        return MipOutcome([], math.inf, nodes, out_of_time=False)
    if found.value_valid:
        points.append(np.array(found.col_value))
    # HiGHS prunes a node whose bound is within this much of the best point.
    tolerance = model.getOptionValue("mip_feasibility_tolerance")[1]
    bound = info.mip_dual_bound - tolerance if status in _WITH_A_BOUND else -math.inf
    return MipOutcome(points, bound, nodes, out_of_time=status == "kTimeLimit")
