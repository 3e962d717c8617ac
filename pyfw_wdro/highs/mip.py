"""HiGHS's own search on a mixed-integer program, and the test of whether its bound can be trusted."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.highs import run as highs
from pyfw_wdro.linear.formulation import Formulation

# Within these spans and `highs.ROW_SPAN`, nothing that matters can hide inside HiGHS's tolerances of 1e-9.
_COST_SPAN = 1e7
_SMALLEST_BOUND, _LARGEST_BOUND = 1e-5, 1e8
_LARGEST_COST = 100.0  # the costs are scaled to this for HiGHS


@dataclass(frozen=True)
class MipOutcome:
    point: Array | None  # feasible only to HiGHS's tolerances
    bound: float  # likewise; infinite if it found the program empty
    nodes: int


def is_well_scaled(formulation: Formulation, costs: Array) -> bool:
    """Whether a bound from HiGHS's search can be trusted. Big-M rows must have been tightened before."""
    fixed = formulation.lower == formulation.upper
    rows = formulation.matrix.without(fixed)
    sizes = rows.sizes()
    cost_sizes = np.abs(costs[(costs != 0) & ~fixed])
    ends = np.abs(np.r_[rows.lower / sizes, rows.upper / sizes, formulation.lower, formulation.upper])
    ends = ends[(ends > 0) & np.isfinite(ends)]
    return bool(
        (highs.ROW_SPAN * np.abs(rows.value) >= sizes[rows.row]).all()
        and (formulation.matrix.sizes() <= highs.ROW_SPAN * sizes).all()
        and _COST_SPAN * cost_sizes.min(initial=math.inf) >= cost_sizes.max(initial=0.0)
        and ((ends >= _SMALLEST_BOUND) & (ends <= _LARGEST_BOUND)).all()
    )


def search(
    formulation: Formulation, costs: Array, nodes: float, keep: Callable[[Array], object]
) -> MipOutcome:
    """Minimise `costs·x` within about `nodes` nodes. If it is stopped, `keep` gets the best point first."""
    fixed = formulation.lower == formulation.upper
    constant = float(costs[fixed] @ formulation.lower[fixed])
    free_costs = np.where(fixed, 0.0, costs)
    unit = float(np.abs(free_costs).max()) / _LARGEST_COST or 1.0
    model = highs.new_model(formulation.lower, formulation.upper)
    highs.add_rows(model, formulation.matrix, formulation.matrix.sizes())
    columns = np.arange(len(costs), dtype=np.int32)
    model.changeColsCost(len(columns), columns, free_costs / unit)
    model.changeColsIntegrality(len(columns), columns, formulation.integer.astype(np.uint8))
    model.setOptionValue("presolve", "on")
    model.setOptionValue("threads", 1)  # a pool of workers would be started anew for each search
    if nodes < math.inf:
        model.setOptionValue("mip_max_nodes", max(1, int(nodes)))
    points: list[Array] = []
    model.cbMipImprovingSolution.subscribe(lambda event: points.append(np.array(event.data_out.mip_solution)))
    try:
        status = highs.run_in_background(model)
    except BaseException:
        if points:
            keep(points[-1])
        raise
    info, found = model.getInfo(), model.getSolution()
    if status == "kInfeasible":
        return MipOutcome(None, math.inf, max(0, info.mip_node_count))
    finished = status in ("kOptimal", "kSolutionLimit")
    bound = info.mip_dual_bound - highs.TOLERANCE if finished else -math.inf
    point = np.array(found.col_value) if found.value_valid else None
    return MipOutcome(point, constant + unit * bound, max(0, info.mip_node_count))
