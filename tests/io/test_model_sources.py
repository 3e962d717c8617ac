"""One model gives one statement from every library, and from the files that libraries and solvers write."""

from dataclasses import dataclass

import numpy as np
import pytest
from stated import dense, optimum

from pyfw_wdro.io.models import read_statement

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
SEEDS = range(6)


@dataclass
class Model:
    """Variables `x0`, `x1`, … and rows `c0`, `c1`, …, each of which is an equality or has one limit."""

    sense: str
    costs: np.ndarray
    constant: float
    lower: np.ndarray
    upper: np.ndarray
    integer: np.ndarray
    matrix: np.ndarray
    relations: list[str]
    limits: np.ndarray

    def columns(self):
        """The name, the bounds or None, and the type of each variable."""
        for index, (lower, upper, integer) in enumerate(
            zip(self.lower, self.upper, self.integer, strict=True)
        ):
            yield (
                f"x{index}",
                *(float(end) if np.isfinite(end) else None for end in (lower, upper)),
                bool(integer),
            )

    def objective(self, x):
        return sum(float(cost) * each for cost, each in zip(self.costs, x, strict=True)) + self.constant

    def constraints(self, x):
        for index, (row, relation, limit) in enumerate(
            zip(self.matrix, self.relations, self.limits, strict=True)
        ):
            left = sum(float(value) * each for value, each in zip(row, x, strict=True) if value)
            limit = float(limit)
            yield (
                f"c{index}",
                left <= limit if relation == "<" else left >= limit if relation == ">" else left == limit,
            )


def random_model(seed):
    """Feasible and bounded, with free, half-bounded, boxed, fixed and binary variables, continuous and integer."""
    generator = np.random.default_rng(seed)
    inf = np.inf
    bounds = [(-inf, inf), (0, inf), (-inf, 3), (-2, inf), (-3, 4), (1, 1), (0, 1), (-inf, -1)] * 2
    order = generator.permutation(len(bounds))
    lower, upper = np.array(bounds)[order].T
    size = len(lower)
    point = generator.integers(-2, 3, size).clip(lower, upper)
    # The last rows keep each variable near the point, and the numbers are exact in every file.
    mixed = generator.integers(-20, 21, (6, size)) / 8 * (generator.random((6, size)) < 0.5)
    matrix = np.vstack([mixed, np.eye(size), np.eye(size)])
    relations = [*"<>=<>=", *"<" * size, *">" * size]
    slack = np.array([{"<": 2.5, ">": -2.5, "=": 0}[relation] for relation in relations])
    costs = generator.integers(-40, 41, size) / 4
    sense = ("min", "max")[seed % 2]
    return Model(sense, costs, seed - 2.5, lower, upper, order < 8, matrix, relations, matrix @ point + slack)


def in_pyomo(model):
    pyo = pytest.importorskip("pyomo.environ")
    built = pyo.ConcreteModel()
    for name, lower, upper, integer in model.columns():
        built.add_component(
            name, pyo.Var(bounds=(lower, upper), domain=pyo.Integers if integer else pyo.Reals)
        )
    x = list(built.component_data_objects(pyo.Var))
    built.goal = pyo.Objective(
        expr=model.objective(x), sense=pyo.maximize if model.sense == "max" else pyo.minimize
    )
    for name, constraint in model.constraints(x):
        built.add_component(name, pyo.Constraint(expr=constraint))
    return built


def in_pulp(model):
    pulp = pytest.importorskip("pulp")
    built = pulp.LpProblem("random", pulp.LpMaximize if model.sense == "max" else pulp.LpMinimize)
    x = [
        pulp.LpVariable(*column, "Integer" if integer else "Continuous")
        for *column, integer in model.columns()
    ]
    built += model.objective(x)
    for name, constraint in model.constraints(x):
        built += constraint, name
    return built


def in_cvxpy(model):
    cp = pytest.importorskip("cvxpy", minversion="1.7")
    x = [cp.Variable(name=name, bounds=ends, integer=integer) for name, *ends, integer in model.columns()]
    goal = (cp.Maximize if model.sense == "max" else cp.Minimize)(model.objective(x))
    return cp.Problem(goal, [constraint for _, constraint in model.constraints(x)])


def in_scip(model):
    built = pytest.importorskip("pyscipopt").Model()
    built.hideOutput()
    x = [
        built.addVar(name, "I" if integer else "C", lower, upper)
        for name, lower, upper, integer in model.columns()
    ]
    built.setObjective(model.objective(x), f"{model.sense}imize")
    for name, constraint in model.constraints(x):
        built.addCons(constraint, name)
    return built


def by_pyomo(model, path):
    in_pyomo(model).write(path, io_options={"symbolic_solver_labels": True})


def by_pulp(model, path):
    # PuLP leaves the constant out of its files.
    model.constant = 0.0
    built = in_pulp(model)
    (built.writeLP if path.endswith(".lp") else built.writeMPS)(path)


def by_scip(model, path):
    in_scip(model).writeProblem(path)


def by_highs(model, path):
    built = pytest.importorskip("highspy").Highs()
    built.silent()
    x = [
        (built.addIntegral if integer else built.addVariable)(
            model.lower[index], model.upper[index], name=name
        )
        for index, (name, _, _, integer) in enumerate(model.columns())
    ]
    for name, constraint in model.constraints(x):
        built.addConstr(constraint, name)
    built.changeColsCost(len(x), np.arange(len(x)), model.costs)
    built.changeObjectiveOffset(model.constant)
    (built.setMaximize if model.sense == "max" else built.setMinimize)()
    built.writeModel(path)


def by_gurobi(model, path):
    gurobipy = pytest.importorskip("gurobipy")
    with gurobipy.Env(params={"OutputFlag": 0}) as environment, gurobipy.Model(env=environment) as built:
        x = [
            built.addVar(model.lower[index], model.upper[index], vtype="I" if integer else "C", name=name)
            for index, (name, _, _, integer) in enumerate(model.columns())
        ]
        built.setObjective(model.objective(x), -1 if model.sense == "max" else 1)
        for name, constraint in model.constraints(x):
            built.addConstr(constraint, name)
        built.write(path)


def by_cplex(model, path):
    with pytest.importorskip("cplex").Cplex() as built:
        types, names = "".join(np.where(model.integer, "I", "C")), [name for name, *_ in model.columns()]
        built.variables.add(model.costs.tolist(), model.lower.tolist(), model.upper.tolist(), types, names)
        built.objective.set_sense(-1 if model.sense == "max" else 1)
        built.objective.set_offset(model.constant)
        rows = [[np.flatnonzero(row).tolist(), row[row != 0].tolist()] for row in model.matrix]
        senses = "".join({"<": "L", ">": "G", "=": "E"}[relation] for relation in model.relations)
        built.linear_constraints.add(
            rows, senses, model.limits.tolist(), names=[f"c{i}" for i in range(len(rows))]
        )
        built.write(path)
    # CPLEX writes a maximisation to MPS as a minimisation, with the costs negated.
    if path.endswith(".mps") and model.sense == "max":
        model.sense, model.costs = "min", -model.costs


def assert_states(statement, model):
    """Rows are matched by the number in their names, which some writers decorate."""
    columns = [statement.variables.index(name) for name, *_ in model.columns()]
    order = np.argsort([int("".join(filter(str.isdigit, name))) for name in statement.rows])
    formulation, relations = statement.formulation, np.array(model.relations)
    assert (statement.sense, statement.constant) == (model.sense, model.constant)
    assert len(statement.variables) == len(columns)
    for found, expected in [
        (statement.costs[columns], model.costs),
        (formulation.lower[columns], model.lower),
        (formulation.upper[columns], model.upper),
        (formulation.integer[columns], model.integer),
        (dense(statement)[order][:, columns], model.matrix),
        (formulation.matrix.lower[order], np.where(relations == "<", -np.inf, model.limits)),
        (formulation.matrix.upper[order], np.where(relations == ">", np.inf, model.limits)),
    ]:
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("build", [in_pyomo, in_pulp, in_cvxpy])
def test_each_library_gives_the_model_that_was_stated(build, seed):
    model = random_model(seed)
    assert_states(read_statement(build(model)), model)


@pytest.mark.parametrize("suffix", [".mps", ".lp"])
@pytest.mark.parametrize("write", [by_pyomo, by_pulp, by_highs, by_scip, by_gurobi, by_cplex])
def test_each_writers_file_gives_the_model_that_was_stated(write, suffix, tmp_path):
    for seed in SEEDS:
        model, path = random_model(seed), str(tmp_path / f"{seed}{suffix}")
        write(model, path)
        assert_states(read_statement(path), model)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("build", [in_pyomo, in_pulp, in_cvxpy])
def test_each_library_gives_the_optimum_that_scip_finds(build, seed):
    model = random_model(seed)
    reference = in_scip(model)
    reference.optimize()
    assert optimum(read_statement(build(model)))[0] == pytest.approx(reference.getObjVal(), abs=1e-4)
