"""In which months should a plant run, and how much should it make, if both its costs and its demand are uncertain?"""

import numpy as np
import pandas as pd
import pyomo.environ as pyo

import pyfw_wdro as fw

MONTHS, SETUP, HOLDING = range(1, 7), 250, 0.8
COST, DEMAND = np.array([10, 10, 9, 11, 9.5, 10]), np.array([80, 100, 130, 90, 120, 100])
m = pyo.ConcreteModel("lot sizing")
m.make, m.run = pyo.Var(MONTHS, within=pyo.NonNegativeReals), pyo.Var(MONTHS, within=pyo.Binary)
m.made = pyo.Var(MONTHS)  # up to the end of each month
m.total = pyo.Constraint(MONTHS, rule=lambda m, t: m.made[t] == sum(m.make[s] for s in MONTHS[:t]))
m.cover = pyo.Constraint(MONTHS, rule=lambda m, t: m.made[t] >= DEMAND[:t].sum())
m.setup = pyo.Constraint(MONTHS, rule=lambda m, t: m.make[t] <= 400 * m.run[t])
stock = sum(m.made[t] - DEMAND[:t].sum() for t in MONTHS)
m.cost = pyo.Objective(expr=sum(COST[t - 1] * m.make[t] + SETUP * m.run[t] for t in MONTHS) + HOLDING * stock)

# Sixty past seasons, and many more to come. The cost of the third month is the least certain.
generator = np.random.default_rng(0)
costs = COST * generator.lognormal(0, [0.02, 0.05, 0.3, 0.05, 0.1, 0.1], (60, 6))
totals = pd.DataFrame((DEMAND * generator.normal(1, 0.1, (10_060, 6))).cumsum(axis=1), columns=MONTHS)
seen, unseen = {m.cover: totals[:60]}, {m.cover: totals[60:]}

model = fw.read_model(m)
covered = model.chance(seen, alpha=0.05)
problems = {
    "as stated": model.problem(),
    "robust": model.problem({m.make: costs}, fw.Wasserstein(1.0), constraints=covered),
}
for name, problem in problems.items():
    result = fw.solve(problem)
    model.write_back(result)
    short = max(covered.violated_by_row(result.decision, unseen).values())
    print(f"{name}: make {[round(m.make[t].value) for t in MONTHS]}, at a cost of {m.cost():.0f}")
    print(f"  the worst month is short in {short:.1%} of later seasons")
print(result.summary())
