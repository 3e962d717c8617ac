"""A small production plan as matrices, as an LP file, and as a cvxpy program that shares no code with the library."""

import cvxpy as cp
import numpy as np

import pyfw_wdro as fw

NAMES = ("make(1,1)", "make(1,2)", "make(2,1)", "time", "open")
COSTS, CONSTANT = np.array([-5.0, -4.5, -4.0, 1.5, 6.0]), 70.0
UPPER = np.array([9.0, 9, 9, 6, 1])
# Each row's coefficients, lower limit and upper limit.
ROWS = {
    "hours": ([2.0, 1.5, 1, -1, 0], -np.inf, 14.0),
    "demand": ([1.0, 1, 0, 0, 0], 4.0, np.inf),
    "line": ([0.0, 0, 1, 0, -9], -np.inf, 0.0),
    "steel": ([1.0, 2, 3, 0, 0], -np.inf, 24.0),
}
UNCERTAIN = [2, 0, 1]  # the variables with uncertain costs, in the order of their columns


def written(path, sense="min", integer=True):
    """Under "max" the objective is negated, so that both senses have the same decisions."""
    sign = 1 if sense == "min" else -1

    def terms(numbers):
        return " ".join(f"{number:+g} {name}" for number, name in zip(numbers, NAMES, strict=True) if number)

    lines = [f"{sense}imize", f" obj: {terms(sign * COSTS)} {sign * CONSTANT:+g}", "subject to"]
    for name, (row, lower, upper) in ROWS.items():
        lines.append(f" {name}: {terms(row)} " + (f"<= {upper:g}" if lower == -np.inf else f">= {lower:g}"))
    lines += ["bounds", *(f" 0 <= {name} <= {upper:g}" for name, upper in zip(NAMES, UPPER, strict=True))]
    lines += ["general", " open"] if integer else []
    path.write_text("\n".join([*lines, "end", ""]))
    return path


def plan(folder, sense="min", integer=True):
    return fw.read_model(written(folder / "plan.lp", sense, integer))


def past_costs(count=20, seed=0):
    """Shape (count, 3), for the minimisation."""
    generator = np.random.default_rng(seed)
    return COSTS[UNCERTAIN] * generator.lognormal(generator.normal(0, 0.1, (count, 1)), [0.3, 0.2, 0.1])


def named(costs):
    return {NAMES[variable]: column for variable, column in zip(UNCERTAIN, costs.T, strict=True)}


def certain_part(z):
    return np.where(np.isin(np.arange(5), UNCERTAIN), 0, COSTS) @ z + CONSTANT


def rows_on(z, without=()):
    limits = [z >= 0, z <= UPPER]
    for name, (row, lower, upper) in ROWS.items():
        if name not in without:
            limits.append(np.array(row) @ z <= upper if lower == -np.inf else np.array(row) @ z >= lower)
    return limits


def least(solve):
    """The least of `solve(z, further constraints)` over both values of the one integer variable."""
    z = cp.Variable(5)
    return min(solve(z, [z[4] == value]) for value in (0, 1))


def minimum(objective, constraints):
    return cp.Problem(cp.Minimize(objective), constraints).solve(cp.CLARABEL)
