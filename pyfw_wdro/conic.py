"""A second-order cone program, solved by Clarabel."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import check_time, first_use, in_background, running
from pyfw_wdro.linear.formulation import Rows

_TOLERANCES = (1e-10, 1e-8)  # the second is for a program on which the steps towards the first break down
_ALMOST = 1e-7  # an answer that misses its tolerance still counts if it meets this one
_BRIEF = 20_000  # entries of a program that is solved before Ctrl-C is missed


class ConicSolution(NamedTuple):
    point: Array
    value: float  # infinite unless the solver has converged
    equation_duals: Array
    inequality_duals: Array


def solve_conic(
    costs: Array, equations: Sequence[Rows], inequalities: Sequence[Rows], cones: Sequence[tuple[Rows, int]]
) -> ConicSolution:
    """Minimise `costs·x`. In each block, `matrix·x − lower` is 0, at least 0, or in cones of the given length."""
    clarabel, sparse = first_use("clarabel"), first_use("scipy.sparse")
    equal, unequal = (sum(len(rows.lower) for rows in blocks) for blocks in (equations, inequalities))
    kinds = [clarabel.ZeroConeT(equal), clarabel.NonnegativeConeT(unequal)]
    for rows, length in cones:
        kinds += [clarabel.SecondOrderConeT(length)] * (len(rows.lower) // length)
    rows, size = Rows.stacked([*equations, *inequalities, *(rows for rows, _ in cones)]), len(costs)
    matrix = sparse.csc_matrix((-rows.value, (rows.row, rows.column)), (len(rows.lower), size))
    for tolerance in _TOLERANCES:
        settings = clarabel.DefaultSettings()
        settings.verbose, settings.max_threads, settings.time_limit = False, 1, max(0.0, running().remaining)
        settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = tolerance
        settings.reduced_tol_gap_abs = settings.reduced_tol_gap_rel = settings.reduced_tol_feas = _ALMOST
        solver = clarabel.DefaultSolver(
            sparse.csc_matrix((size, size)), costs, matrix, -rows.lower, kinds, settings
        )
        found = solver.solve() if matrix.nnz < _BRIEF else in_background(solver.solve)
        check_time()
        if is_solved := str(found.status) in ("Solved", "AlmostSolved"):
            break
    point, duals = np.nan_to_num(found.x), np.nan_to_num(found.z)
    value = float(costs @ point) if is_solved else math.inf
    return ConicSolution(point, value, duals[:equal], duals[equal : equal + unequal])
