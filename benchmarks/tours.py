"""Tours, against SCIP, Gurobi and CPLEX on the conic model with lazy subtour cuts. All run on one thread.

Times are CPU seconds. Ours include building the problem, and the peers' leave out building their model. Each peer
separates subtours at whole points, and is also run with minimum cuts at fractional ones; the faster run counts.
A peer that is not installed, or whose free licence refuses the size, shows as a dash.
"""

import sys
import time
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import product

import networkx as nx
import numpy as np
from common import DATA, row
from threadpoolctl import threadpool_limits

import pyfw_wdro as fw
from pyfw_wdro.sets.tours.cuts import TourCuts

LEVEL, WEIGHT, RADIUS, COUNT, LIMIT = 0.9, 1.0, 1.0, 50, 30
OBJECTIVES = "scaled", "default", "mean-CVaR"
TSPLIB = "gr17", "bays29", "dantzig42", "eil51", "berlin52", "kroA100"


def cities(size, correlated, seed):
    """Log-normal times, each with its own spread. If correlated, half of the variance comes from five regions."""
    graph, generator = nx.complete_graph(size), np.random.default_rng(seed)
    ends = generator.uniform(0, 100, (size, 2))[np.array(graph.edges)]
    lengths = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
    spreads, noise = (
        generator.uniform(0.1, 0.6, len(lengths)),
        generator.standard_normal((COUNT, len(lengths))),
    )
    if correlated:
        nearness = np.exp(
            -((ends.mean(axis=1) - generator.uniform(0, 100, (5, 1, 2))) ** 2).sum(axis=2) / 1800
        )
        regional = generator.standard_normal((COUNT, 5)) @ (nearness / np.linalg.norm(nearness, axis=0))
        noise = (noise + regional) / np.sqrt(2)
    return graph, lengths * np.exp(spreads * noise - spreads**2 / 2)


def problem_of(graph, times, objective):
    loss = (
        fw.losses.MeanCVaR(fw.losses.Linear(), LEVEL, WEIGHT)
        if objective == "mean-CVaR"
        else fw.losses.Linear()
    )
    ball = fw.Wasserstein(RADIUS, metric="scaled" if objective == "scaled" else "auto")
    return fw.Problem(loss, fw.sets.Tours(graph), times, None if objective == "length" else ball)


@dataclass
class Conic:
    """Minimise `costs·x` over `rows`, and `Σ weights·x² ≤ root²`. The edges come first, and the root last."""

    costs: np.ndarray
    lower: np.ndarray
    rows: list  # of (columns, coefficients, sense, right-hand side)
    squares: list  # of (column, weight); empty without a ball
    tours: fw.sets.Tours

    def __post_init__(self):
        self.edges = self.tours.dimension
        self._cuts = TourCuts(len(self.tours.nodes), self.tours.tails, self.tours.heads)

    def cuts(self, point):
        """Our own separation routine, so that a slow callback does not count against the peers."""
        return [
            (rows.column[rows.row == index].tolist(), float(upper))
            for rows in self._cuts(np.clip(point, 0, 1))
            for index, upper in enumerate(rows.upper)
        ]


def conic(problem, times):
    tours, (count, edges) = problem.feasible, times.shape
    costs, lower, rows, squares = list(times.mean(axis=0)), [0.0] * edges, [], []

    def column(cost, least):
        costs.append(cost)
        lower.append(least)
        return len(costs) - 1

    for node in range(len(tours.nodes)):
        touching = np.flatnonzero((tours.tails == node) | (tours.heads == node)).tolist()
        rows.append((touching, [1.0] * len(touching), "E", 2.0))
    leverage = 1.0
    if isinstance(problem.loss, fw.losses.MeanCVaR):
        boost, threshold = WEIGHT / (1 - LEVEL), column(WEIGHT, -np.inf)
        leverage = np.sqrt(1 + 2 * WEIGHT + WEIGHT * boost)
        for scenario in times:
            rows.append(
                ([*range(edges), threshold, column(boost / count, 0.0)], [*scenario, -1, -1], "L", 0.0)
            )
    if problem.ambiguity:
        metric = problem.fitted.ball.metric
        squares = list(enumerate(metric.diagonal))
        for loadings in metric.factor.T:
            squares.append((column(0.0, -np.inf), 1.0))
            rows.append(([*range(edges), squares[-1][0]], [*loadings, -1], "E", 0.0))
        column(RADIUS * leverage, 0.0)
    return Conic(np.array(costs), np.array(lower), rows, squares, tours)


def scip(model, gap, fractional):
    import pyscipopt as sp

    solver, found = sp.Model(), sp.SCIP_RESULT
    solver.hideOutput()
    x = [
        solver.addVar(vtype="B" if index < model.edges else "C", obj=cost, lb=least if least == 0 else None)
        for index, (cost, least) in enumerate(zip(model.costs, model.lower, strict=True))
    ]
    for columns, values, sense, side in model.rows:
        total = sp.quicksum(value * x[column] for column, value in zip(columns, values, strict=True))
        solver.addCons(total == side if sense == "E" else total <= side)
    if model.squares:
        solver.addCons(sp.quicksum(weight * x[each] ** 2 for each, weight in model.squares) <= x[-1] ** 2)

    class Subtours(sp.Conshdlr):
        def add_cuts(self, otherwise):
            cuts = model.cuts([solver.getSolVal(None, each) for each in x[: model.edges]])
            for columns, limit in cuts:
                solver.addCons(sp.quicksum(x[each] for each in columns) <= limit, removable=True)
            return {"result": found.CONSADDED if cuts else otherwise}

        def conssepalp(self, *_):
            return self.add_cuts(found.DIDNOTFIND)

        def consenfolp(self, *_):
            return self.add_cuts(found.FEASIBLE)

        def conscheck(self, constraints, solution, *_):
            point = np.array([solver.getSolVal(solution, each) for each in x[: model.edges]])
            return {"result": found.INFEASIBLE if model.tours.checked(point) is None else found.FEASIBLE}

        def conslock(self, constraint, kind, positive, negative):
            for each in x[: model.edges]:
                solver.addVarLocksType(each, kind, positive + negative, positive + negative)

    settings = {
        "enfopriority": -1,
        "chckpriority": -1,
        "sepafreq": 1 if fractional else -1,
        "needscons": False,
    }
    solver.includeConshdlr(Subtours(), "subtours", "", sepapriority=1, **settings)
    solver.setParams({"limits/gap": gap, "limits/time": LIMIT, "timing/clocktype": 1, "misc/usesymmetry": 0})
    seconds, _ = cpu_timed(solver.optimize)
    return seconds, solver.getPrimalbound()


def gurobi(model, gap, fractional):
    import gurobipy as gp

    solver = gp.Model(env=gp.Env(params={"OutputFlag": 0}))
    kinds = ["B" if index < model.edges else "C" for index in range(len(model.costs))]
    x = solver.addMVar(len(kinds), lb=model.lower, obj=model.costs, vtype=kinds).tolist()
    for columns, values, sense, side in model.rows:
        solver.addLConstr(
            gp.LinExpr(values, [x[each] for each in columns]), "=" if sense == "E" else "<", side
        )
    if model.squares:
        solver.addConstr(gp.quicksum(weight * x[each] ** 2 for each, weight in model.squares) <= x[-1] ** 2)

    def separate(_, where):
        if where == gp.GRB.Callback.MIPSOL:
            point = np.rint(solver.cbGetSolution(x[: model.edges]))
        elif fractional and where == gp.GRB.Callback.MIPNODE:
            if solver.cbGet(gp.GRB.Callback.MIPNODE_STATUS) != gp.GRB.OPTIMAL:
                return
            point = solver.cbGetNodeRel(x[: model.edges])
        else:
            return
        for columns, limit in model.cuts(point):
            solver.cbLazy(gp.LinExpr([1.0] * len(columns), [x[each] for each in columns]) <= limit)

    for name, value in {"Threads": 1, "LazyConstraints": 1, "MIPGap": gap, "TimeLimit": LIMIT}.items():
        solver.setParam(name, value)
    try:
        seconds, _ = cpu_timed(lambda: solver.optimize(separate))
    except gp.GurobiError as error:
        if error.errno != gp.GRB.Error.SIZE_LIMIT_EXCEEDED:
            raise
        return None
    return seconds, solver.ObjVal


def cplex(model, gap, fractional):
    import cplex as cx

    solver, ids = cx.Cplex(), cx.callbacks.Context.id
    for silence in (
        solver.set_log_stream,
        solver.set_results_stream,
        solver.set_error_stream,
        solver.set_warning_stream,
    ):
        silence(None)
    kinds = "B" * model.edges + "C" * (len(model.costs) - model.edges)
    solver.variables.add(obj=model.costs.tolist(), lb=model.lower.clip(-cx.infinity).tolist(), types=kinds)
    for columns, values, sense, side in model.rows:
        solver.linear_constraints.add([[columns, list(map(float, values))]], sense, [side])
    if model.squares:
        columns, weights = zip(*model.squares, (len(kinds) - 1, -1.0), strict=True)
        solver.quadratic_constraints.add(quad_expr=[columns, columns, list(map(float, weights))])

    class Subtours:
        def invoke(self, context):
            whole = context.in_candidate()
            point = np.rint(context.get_candidate_point()) if whole else context.get_relaxation_point()
            if cuts := model.cuts(point):
                rows = [[columns, [1.0] * len(columns)] for columns, _ in cuts]
                rows = rows, "L" * len(cuts), [limit for _, limit in cuts]
                if whole:
                    context.reject_candidate(*rows)
                else:
                    context.add_user_cuts(
                        *rows, [cx.callbacks.UserCutCallback.use_cut.purge] * len(cuts), [False] * len(cuts)
                    )

    solver.set_callback(Subtours(), ids.candidate | (ids.relaxation if fractional else 0))
    solver.parameters.threads.set(1)
    solver.parameters.timelimit.set(LIMIT)
    solver.parameters.mip.tolerances.mipgap.set(gap)
    try:
        seconds, _ = cpu_timed(solver.solve)
    except cx.exceptions.CplexSolverError as error:
        if error.args[2] != cx.exceptions.error_codes.CPXERR_RESTRICTED_VERSION:
            raise
        return None
    return seconds, solver.solution.get_objective_value()


def cpu_timed(function):
    started = time.process_time()
    answer = function()
    return time.process_time() - started, answer


def race(names, graph, times, objective, gap):
    """Print one row, and return how many times faster we are than the fastest peer."""
    seconds, result = cpu_timed(
        lambda: fw.solve(problem_of(graph, times, objective), tolerance=gap, time_limit=LIMIT)
    )
    model, fastest, values = conic(problem_of(graph, times, objective), times), [], []
    for package, peer in ("pyscipopt", scip), ("gurobipy", gurobi), ("cplex", cplex):
        runs = (
            [peer(model, gap, fractional) for fractional in (True, False)] if find_spec(package) else [None]
        )
        fastest.append(min(runs)[0] if all(runs) else np.inf)
        values += [run[1] for run in runs if run]
    shown = [each if each < np.inf else "–" for each in fastest]
    agreement = f"{min(values, default=np.nan) / result.objective:.4f}"
    row(*names, f"{result.objective:.6g}", result.status, seconds, *shown, min(fastest) / seconds, agreement)
    return min(fastest) / seconds


def header(*names):
    row(*names, "value", "status", "ours, s", "SCIP", "Gurobi", "CPLEX", "ratio", "peers' value / ours")


def published():
    header("file")
    for name in TSPLIB:
        graph = fw.read_tsplib(DATA / "tsplib" / f"{name}.tsp")
        race([name], graph, fw.sets.Tours(graph).attribute("weight"), "length", 1e-6)


def robust(size=50, gap=0.01, seeds=1):
    header("cities", "gap", "objective", "times", "seed")
    ratios = [
        race([size, gap, objective, kind, seed], *cities(size, kind == "correlated", seed), objective, gap)
        for objective, kind, seed in product(OBJECTIVES, ("independent", "correlated"), range(1, seeds + 1))
    ]
    print(f"geometric mean {np.exp(np.log(ratios).mean()):.3g}, least {min(ratios):.3g}")


def many_seeds(size=50, gap=0.01, seeds=10):
    """Ours alone. "Alike" times all have one distribution, so that no geometry favours any edge."""
    row("objective", "times", "largest gap", "proved in 10 s", "median, s", "longest, s")
    for objective, kind in product(OBJECTIVES, ("independent", "correlated", "alike")):
        runs = []
        for seed in range(1, 1 + (3 if kind == "alike" else seeds)):
            graph, times = cities(size, kind == "correlated", seed)
            if kind == "alike":
                times = np.random.default_rng(seed).lognormal(0, 0.5, times.shape)
            runs.append(
                cpu_timed(lambda: fw.solve(problem_of(graph, times, objective), tolerance=gap, time_limit=10))
            )
        seconds, gaps = [each for each, _ in runs], np.array([result.gap for _, result in runs])
        proved = f"{np.count_nonzero(gaps <= gap)} of {len(runs)}"
        row(objective, kind, f"{gaps.max():.2%}", proved, float(np.median(seconds)), max(seconds))


def large(size=500, limit=10):
    row("cities", "objective", "limit, s", "taken, s", "gap")
    graph, times = cities(size, True, 1)
    for objective in "length", *OBJECTIVES:
        result = fw.solve(problem_of(graph, times, objective), time_limit=limit)
        row(size, objective, limit, result.seconds, f"{result.gap:.2%}")


PARTS = {"published": published, "50": robust, "40": lambda: robust(40), "seeds": many_seeds, "large": large}

if __name__ == "__main__":
    with threadpool_limits(1):
        fw.solve(problem_of(*cities(30, True, 0), "mean-CVaR"))
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
