"""The peers for two-stage programs, on one thread: HiGHS on the extensive form, and SCIP's Benders decomposition."""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse

from pyfw_wdro.losses.negated import Negated


class ExtensiveForm(NamedTuple):
    """Minimise `costs·x + offset`. The first stage comes first, and then each scenario's second stage."""

    costs: np.ndarray
    offset: float
    matrix: sparse.csc_array
    row_lower: np.ndarray
    row_upper: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    integer: np.ndarray
    sign: float  # the problem's objective is this times the minimum


class Outcome(NamedTuple):
    """The figures are in the problem's own sign."""

    seconds: float
    objective: float
    bound: float
    proved: bool  # whether the gap was reached


def extensive_form(problem):
    """The expectation of a `Recourse` over the problem's scenarios, as one program. Any ambiguity set is ignored."""
    loss = problem.loss.loss if isinstance(problem.loss, Negated) else problem.loss
    first, weights = problem.domain.formulation(), problem.data.weights
    scenarios = problem.data.raw(slice(None)).reshape(len(weights), -1)
    count, size, cost = len(weights), len(first.lower), np.asarray(loss.cost, float)
    matrix, decision = _sparse(loss.matrix), _sparse(loss.decision)
    height = matrix.shape[0]

    right = np.zeros((count, height)) + loss.constant + _times(loss.scenario, scenarios)
    costs = weights[:, None] * (cost + _times(loss.random_cost, scenarios))
    own = first.matrix
    own_matrix = sparse.coo_array((own.value, (own.row, own.column)), (len(own.lower), size))
    technology = _copies(decision, loss.random_decision, scenarios, size, 0)
    recourse = _copies(matrix, loss.random_matrix, scenarios, count * len(cost), len(cost))

    def for_each_scenario(given):
        return np.tile(np.broadcast_to(given, len(cost)), count)

    first_costs = np.zeros(size)  # the formulation may have auxiliary variables after the decision
    first_costs[: decision.shape[1]] = loss.first_stage
    return ExtensiveForm(
        costs=np.r_[first_costs, costs.ravel()],
        offset=float(loss.offset),
        matrix=sparse.block_array([[own_matrix, None], [technology, recourse]], format="csc"),
        row_lower=np.r_[own.lower, right.ravel()],
        row_upper=np.r_[own.upper, np.where(loss.equal, right, np.inf).ravel()],
        lower=np.r_[first.lower, for_each_scenario(loss.lower)],
        upper=np.r_[first.upper, for_each_scenario(loss.upper)],
        integer=np.r_[first.integer, for_each_scenario(loss.integer)] != 0,
        sign=-1.0 if problem.sense == "max" else 1.0,
    )


def _sparse(matrix):
    return sparse.coo_array(matrix if sparse.issparse(matrix) else np.atleast_2d(matrix))


def _times(matrix, scenarios):
    """`matrix·ξ` for each scenario, or 0 without a matrix."""
    return 0.0 if matrix is None else (_sparse(matrix) @ scenarios.T).T


def _copies(matrix, entries, scenarios, width, step):
    """Each scenario's `matrix`, with its random `entries`, below the one before and `step` columns to its right."""
    entries = np.reshape([] if entries is None else entries, (-1, 4))
    row, column, number = entries[:, :3].astype(int).T
    count, height = len(scenarios), matrix.shape[0]
    each = np.arange(count)[:, None]
    values = np.hstack([np.tile(matrix.data, (count, 1)), entries[:, 3] * scenarios[:, number]])
    rows, columns = np.r_[matrix.row, row] + each * height, np.r_[matrix.col, column] + each * step
    copies = sparse.csr_array((values.ravel(), (rows.ravel(), columns.ravel())), (count * height, width))
    copies.eliminate_zeros()
    return copies


def highs_on(form, gap=1e-4, time_limit=np.inf):
    """Solve an `ExtensiveForm` at HiGHS's default settings. Only `run` is timed."""
    program = highspy.HighsLp()
    program.num_row_, program.num_col_ = form.matrix.shape
    program.col_cost_, program.offset_ = form.costs, form.offset
    program.col_lower_, program.col_upper_ = form.lower, form.upper
    program.row_lower_, program.row_upper_ = form.row_lower, form.row_upper
    cells = program.a_matrix_
    cells.start_, cells.index_, cells.value_ = form.matrix.indptr, form.matrix.indices, form.matrix.data
    if form.integer.any():
        kinds = highspy.HighsVarType
        program.integrality_ = [kinds.kInteger if whole else kinds.kContinuous for whole in form.integer]
    highs = highspy.Highs()
    options = {"output_flag": False, "threads": 1, "mip_rel_gap": float(gap), "time_limit": float(time_limit)}
    for name, value in options.items():
        highs.setOptionValue(name, value)
    highs.passModel(program)
    # HiGHS shares one pool of threads in a process, and refuses to run if that has another size.
    highspy.Highs.resetGlobalScheduler(True)

    started = time.perf_counter()
    status = highs.run()
    seconds = time.perf_counter() - started
    highspy.Highs.resetGlobalScheduler(True)
    if status == highspy.HighsStatus.kError:
        raise RuntimeError("HiGHS could not run on the extensive form.")
    info, proved = highs.getInfo(), highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    is_feasible = info.primal_solution_status == highspy.kSolutionStatusFeasible
    objective = info.objective_function_value if is_feasible else np.inf
    bound = info.mip_dual_bound if form.integer.any() else objective if proved else -np.inf
    return Outcome(seconds, form.sign * objective, form.sign * bound, proved)


def scip_benders(core, gap=1e-4, time_limit=np.inf):
    """Solve the SMPS program of the file `core` by SCIP's own Benders decomposition. Only `optimize` is timed."""
    import pyscipopt

    model = pyscipopt.Model()
    model.hideOutput()
    model.setParam("reading/storeader/usebenders", True)
    with tempfile.TemporaryDirectory() as folder:
        # SCIP finds the three files through a list that lies beside them.
        names = [f"program{suffix}" for suffix in (".cor", ".tim", ".sto")]
        for name in names:
            Path(folder, name).write_bytes(Path(core).with_suffix(Path(name).suffix).read_bytes())
        listing = Path(folder, "program.smps")
        listing.write_text("\n".join([*names, ""]))
        model.readProblem(str(listing))
    model.setParam("limits/gap", gap)
    model.setParam("limits/time", min(time_limit, 1e20))
    model.setParam("lp/threads", 1)

    started = time.perf_counter()
    model.optimize()
    seconds = time.perf_counter() - started
    objective, bound = (
        np.copysign(np.inf, each) if model.isInfinity(abs(each)) else each
        for each in (model.getPrimalbound(), model.getDualbound())
    )
    return Outcome(seconds, objective, bound, model.getStatus() in ("optimal", "gaplimit"))
