"""A linear program that is solved once, at HiGHS's default tolerances."""

import numpy as np

from pyfw_wdro.clock import check_time
from pyfw_wdro.highs import run as highs
from pyfw_wdro.linear.certificate import LinearProgram, Solution, certified

_SMALL = 10_000  # entries, up to which steepest-edge pricing saves too few pivots to pay for itself


def solve_once(program: LinearProgram) -> Solution | None:
    """The solution and its certified bound, which is weak if the program is badly scaled. None without an optimum."""
    model = highs.stated_model(program.lower, program.upper, program.rows)
    model.changeColsCost(len(program.costs), np.arange(len(program.costs), dtype=np.int32), program.costs)
    model.setOptionValue("presolve", "off")  # on an extensive form it takes longer than it saves
    if len(program.rows.value) <= _SMALL:
        highs.price_by_devex(model)
    status = highs.run_simplex(model)[0]
    check_time()
    if status != "kOptimal":
        return None
    found = model.getSolution()
    return certified(program, np.array(found.col_value), np.array(found.row_dual))
