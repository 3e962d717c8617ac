"""What should a workshop make next week, when the prices of its products keep moving?"""

from pathlib import Path

import pulp

import pyfw_wdro as fw

# For each product: its usual price, the hours and the boards that it takes, and the most that can be sold.
PRODUCTS = {
    "chairs": (22, 2, 1, 60),
    "tables": (58, 5, 4, 30),
    "desks": (77, 6, 5, 40),
    "shelves": (31, 2, 3, 40),
}
plan = pulp.LpProblem("workshop", pulp.LpMaximize)
make = {name: pulp.LpVariable(name, 0, most, "Integer") for name, (*_, most) in PRODUCTS.items()}
boards, overtime = pulp.LpVariable("boards", 0, 220), pulp.LpVariable("overtime", 0, 40)
price, hours, wood = (pulp.lpSum(PRODUCTS[name][at] * make[name] for name in make) for at in range(3))
plan += price - 4 * boards - 9 * overtime - 600
plan += hours <= 240 + overtime, "hours"
plan += wood <= boards, "wood"

model = fw.read_model(plan)
# The table has a column for each product. The other costs are certain.
prices = Path(__file__).parent / "data" / "prices.csv"
for radius in (0, 0.5):
    problem = model.problem(prices, fw.Wasserstein(radius))
    result = fw.solve(problem)
    model.write_back(result)
    weeks = problem.losses(result.decision)
    print(f"radius {radius}:", {name: variable.value() for name, variable in make.items()})
    print(f"  profit {weeks.mean():.0f} on average, and {weeks.min():.0f} in the worst week")
print(result.summary())
