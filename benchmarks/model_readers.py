"""The CPU time to read a chain of n variables and n − 1 rows from each kind of source.

python benchmarks/model_readers.py [n ...]
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path

import cvxpy as cp
import pulp
import pyomo.environ as pyo

from pyfw_wdro.io.models import read_statement


def sources(size, folder):
    model = pyo.ConcreteModel()
    model.x = pyo.Var(range(size), bounds=(0, 1))
    model.cost = pyo.Objective(expr=sum(model.x.values()))
    model.link = pyo.Constraint(range(size - 1), rule=lambda m, i: m.x[i] + 2 * m.x[i + 1] >= 1)
    yield "Pyomo", model

    x = cp.Variable(size, name="x", bounds=[0, 1])
    yield "cvxpy", cp.Problem(cp.Minimize(cp.sum(x)), [x[:-1] + 2 * x[1:] >= 1])

    problem = pulp.LpProblem()
    x = [pulp.LpVariable(f"x{i}", 0, 1) for i in range(size)]
    problem += pulp.lpSum(x)
    for i in range(size - 1):
        problem += x[i] + 2 * x[i + 1] >= 1
    yield "PuLP", problem

    problem.writeMPS(folder / "chain.mps")
    problem.writeLP(folder / "chain.lp")
    yield "MPS", folder / "chain.mps"
    yield "LP", folder / "chain.lp"


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    for size in map(int, sys.argv[1:] or [10_000, 100_000]):
        with tempfile.TemporaryDirectory() as folder:
            for name, source in sources(size, Path(folder)):
                start = time.process_time()
                read_statement(source)
                print(f"{name:6} {size:>9,} variables {time.process_time() - start:6.2f} s")
