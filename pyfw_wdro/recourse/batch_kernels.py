"""The second stage for a batch of scenarios, each from its own last basis or else from that of the one before it."""

import numpy as np

from pyfw_wdro.arrays import Array, Columns, Indices
from pyfw_wdro.jit import compiled, inlined
from pyfw_wdro.recourse.checked_kernels import solve_checked
from pyfw_wdro.recourse.layout import Layout
from pyfw_wdro.recourse.posing_kernels import Posed, crossing, pose, price_bounds, write_gradients
from pyfw_wdro.recourse.reactions import Reactions
from pyfw_wdro.recourse.search_kernels import Search, branch_and_bound
from pyfw_wdro.recourse.simplex_kernels import (
    FAILED,
    INFEASIBLE,
    OPTIMAL,
    UPDATES,
    Basis,
    find_reduced_costs,
    install,
    rebuild,
)
from pyfw_wdro.recourse.switch_kernels import strengthen
from pyfw_wdro.recourse.switches import Switches

NO_BASIS = 2**32 - 1
_UPDATES_PER_REBUILD, _UPDATES_PER_ROW = 100, 2


@inlined
def _warm_start(layout: Layout, posed: Posed, basis: Basis, stored: Columns, is_first: bool) -> None:
    """Go to the `stored` basis, if there is one. Where the basis stays, so do its reduced costs (bunching)."""
    updates, has_stored = basis.counters[UPDATES], len(stored) > 0 and stored[0] != NO_BASIS
    is_stale = updates > _UPDATES_PER_REBUILD + _UPDATES_PER_ROW * len(basis.basic)
    if is_stale or len(layout.matrix_terms.value):
        rebuild(layout.matrix, posed.entries, basis, stored if has_stored else basis.basic)
    elif has_stored:
        install(layout.matrix, posed.entries, basis, stored)
    varies = len(layout.cost_terms.value) + len(layout.matrix_terms.value) > 0
    if is_first or varies or basis.counters[UPDATES] != updates:
        find_reduced_costs(layout.matrix, posed, basis)


@compiled
def solve_linear(
    layout: Layout,
    posed: Posed,
    basis: Basis,
    z: Array,
    points: Array,
    scale: float,
    bases: Columns,
    rows: Indices,
    columns: Indices,
    switches: Switches,
    found: Reactions,
) -> None:
    """Fill in `found` for the linear relaxations, and update `bases` (B, m). A failure leaves the value NaN."""
    w, is_first = np.zeros(len(layout.costs)), True
    for index in range(len(points)):
        point = points[index]
        for tolerant in (False, True):
            if pose(layout, posed, z, point, scale, tolerant):
                _warm_start(layout, posed, basis, bases[index], is_first)
                status, value, bound = solve_checked(layout.matrix, posed, basis, w)
                price_bounds(layout, posed)
                is_first = False
                if status != FAILED:
                    for row in range(bases.shape[1]):
                        bases[index, row] = basis.basic[row]
            else:
                status, value, bound = INFEASIBLE, np.inf, crossing(layout, posed)
            # The cut from the rows as they are stated is the stronger one.
            if status == INFEASIBLE and tolerant and found.values[index] == np.inf:
                break
            found.values[index], found.bounds[index] = layout.cost_unit * value, layout.cost_unit * bound
            if status == INFEASIBLE:
                w[:] = 0.0
            write_gradients(
                layout, posed.duals, w, z, point, scale, found.grad_z[index], found.grad_xi[index]
            )
            if status == OPTIMAL:
                if not tolerant:
                    found.bounds[index] += strengthen(layout, posed, switches, z, point, found.grad_z[index])
                for at in range(len(rows)):
                    found.duals[index, at] = posed.duals[rows[at]]
                for at in range(len(columns)):
                    found.solutions[index, at] = w[columns[at]]
                break


@compiled
def solve_integer(
    layout: Layout,
    posed: Posed,
    basis: Basis,
    search: Search,
    z: Array,
    points: Array,
    bases: Columns,
    most_nodes: int,
    columns: Indices,
    figures: Array,
) -> None:
    """Each row of `figures` gets a scenario's best value, its proven bound, and the `columns` of its solution."""
    w = np.zeros(len(layout.costs))
    for index in range(len(points)):
        value, bound = np.inf, np.inf
        for tolerant in (False, True):
            if bound == np.inf and pose(layout, posed, z, points[index], 1.0, tolerant):
                _warm_start(layout, posed, basis, bases[index], True)
                value, bound = branch_and_bound(layout, posed, basis, search, most_nodes, w)
        figures[index, 0], figures[index, 1] = layout.cost_unit * value, layout.cost_unit * bound
        for at in range(len(columns)):
            figures[index, 2 + at] = w[columns[at]]
