"""A robust MILP as the mixed-integer conic model that one would derive by hand, and the solvers that take it.

    minimise  mean·z + radius·κ·t [+ τ + Σ excess / ((1 − level)·N)]
    such that Σ d·z² + Σ y² ≤ t²,  y = Fᵀz  [, excess ≥ ξ·z − τ]

Only the solvers' own time counts, and not that of building the model.
"""

import time
from typing import NamedTuple

import numpy as np

from pyfw_wdro.linear.builder import ProgramBuilder
from pyfw_wdro.linear.formulation import Rows


class ConicModel(NamedTuple):
    program: ProgramBuilder
    squared: np.ndarray  # the columns on the left of the cone
    weights: np.ndarray  # of their squares
    length: int  # the column t


class Found(NamedTuple):
    seconds: float
    objective: float
    is_proved: bool


def conic_model(problem):
    """For a minimisation from `LinearModel.problem` whose non-zero costs are all uncertain."""
    loss, costs, program = (
        problem.data.loss,
        problem.data.all_points,
        ProgramBuilder(problem.feasible.formulation()),
    )
    norm, columns, tail = problem.fitted.ball.robust_term(loss.tail), loss.columns, loss.tail
    program.set_costs(columns, costs.mean(axis=0))
    length = program.add_columns(norm.weight, 0, np.inf)
    each = np.arange(norm.factor.shape[1])
    loadings = program.add_columns(0, np.full(len(each), -np.inf), np.inf)
    program.add_rows(
        Rows.sparse(len(each), [(each[:, None], columns, norm.factor.T), (each, loadings, -1)], 0, 0)
    )
    if tail:
        each, threshold = np.arange(len(costs)), program.add_columns(tail.weight, -np.inf, np.inf)
        excesses = program.add_columns(tail.excess_weight / len(costs), np.zeros(len(costs)), np.inf)
        terms = [(each[:, None], columns, costs), (each, threshold, -1), (each, excesses, -1)]
        program.add_rows(Rows.sparse(len(costs), terms, -np.inf, 0))
    weights = np.r_[norm.diagonal, np.ones(len(loadings))]
    return ConicModel(program, np.r_[columns, loadings], weights, int(length[0]))


def one_sided_rows(formulation):
    """Each as its columns, its values, one of "<", ">" and "=", and its right-hand side."""
    rows = formulation.matrix
    for row, (lower, upper) in enumerate(zip(rows.lower.tolist(), rows.upper.tolist(), strict=True)):
        entries = rows.column[rows.row == row].tolist(), rows.value[rows.row == row].tolist()
        for sense, side in [("=", lower)] if lower == upper else [(">", lower), ("<", upper)]:
            if np.isfinite(side):
                yield *entries, sense, side


def kinds(formulation):
    is_binary = (formulation.lower == 0) & (formulation.upper == 1)
    return np.where(formulation.integer, np.where(is_binary, "B", "I"), "C").tolist()


def scip(conic, gap, limit):
    from pyscipopt import Model, quicksum

    formulation, model = conic.program.formulation, Model()
    model.hideOutput()
    columns = zip(formulation.lower, formulation.upper, kinds(formulation), conic.program.costs, strict=True)
    x = [
        model.addVar(lb=max(low, -1e20), ub=min(high, 1e20), vtype=kind, obj=cost)
        for low, high, kind, cost in columns
    ]
    for used, values, sense, side in one_sided_rows(formulation):
        total = quicksum(value * x[column] for column, value in zip(used, values, strict=True))
        model.addCons(total == side if sense == "=" else total <= side if sense == "<" else total >= side)
    squares = quicksum(
        weight * x[each] * x[each] for each, weight in zip(conic.squared, conic.weights, strict=True)
    )
    model.addCons(squares <= x[conic.length] * x[conic.length])
    model.setParams({"limits/gap": gap, "limits/time": limit})
    started = time.process_time()
    model.optimize()
    return Found(
        time.process_time() - started, model.getPrimalbound(), model.getStatus() in ("optimal", "gaplimit")
    )


def cplex(conic, gap, limit):
    """None where the free licence refuses the size."""
    import cplex

    formulation, model = conic.program.formulation, cplex.Cplex()
    for silence in (
        model.set_log_stream,
        model.set_results_stream,
        model.set_warning_stream,
        model.set_error_stream,
    ):
        silence(None)
    lower, upper = (
        end.clip(-cplex.infinity, cplex.infinity).tolist() for end in (formulation.lower, formulation.upper)
    )
    model.variables.add(conic.program.costs.tolist(), lower, upper, kinds(formulation))
    for used, values, sense, side in one_sided_rows(formulation):
        model.linear_constraints.add([[used, values]], {"=": "E", "<": "L", ">": "G"}[sense], [side])
    squared = [*conic.squared.tolist(), conic.length]
    model.quadratic_constraints.add(quad_expr=[squared, squared, [*conic.weights.tolist(), -1.0]])
    model.parameters.threads.set(1)
    model.parameters.mip.tolerances.mipgap.set(gap)
    model.parameters.timelimit.set(limit)
    started = time.process_time()
    try:
        model.solve()
    except cplex.exceptions.CplexSolverError:
        return None
    seconds, solution = time.process_time() - started, model.solution
    objective = solution.get_objective_value() if solution.is_primal_feasible() else np.inf
    return Found(
        seconds,
        objective,
        solution.get_status() in (solution.status.MIP_optimal, solution.status.optimal_tolerance),
    )


def gurobi(conic, gap, limit):
    """None where the free licence refuses the size."""
    import gurobipy

    formulation, settings = (
        conic.program.formulation,
        {"OutputFlag": 0, "Threads": 1, "MIPGap": gap, "TimeLimit": limit},
    )
    model = gurobipy.Model(env=gurobipy.Env(params=settings))
    x = model.addMVar(
        len(formulation.lower), formulation.lower, formulation.upper, conic.program.costs, kinds(formulation)
    ).tolist()
    for used, values, sense, side in one_sided_rows(formulation):
        model.addLConstr(gurobipy.LinExpr(values, [x[column] for column in used]), sense, side)
    squares = gurobipy.quicksum(
        weight * x[each] * x[each] for each, weight in zip(conic.squared, conic.weights, strict=True)
    )
    model.addQConstr(squares <= x[conic.length] * x[conic.length])
    started = time.process_time()
    try:
        model.optimize()
    except gurobipy.GurobiError:
        return None
    objective = model.ObjVal if model.SolCount else np.inf
    return Found(time.process_time() - started, objective, model.Status == gurobipy.GRB.OPTIMAL)


PEERS = {"SCIP": scip, "CPLEX": cplex, "Gurobi": gurobi}
