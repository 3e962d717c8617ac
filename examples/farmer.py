"""What should a farmer plant, before the year's yields are known? The problem is Birge and Louveaux's."""

import numpy as np
import pulp

import pyfw_wdro as fw

# For each crop: the cost of planting an acre, its usual yield in tons, the tons of feed needed, and a ton's price.
CROPS = {"wheat": (150, 2.5, 200, 170), "corn": (230, 3, 240, 150), "beets": (260, 20, 0, 36)}
farm = pulp.LpProblem("farm", pulp.LpMaximize)
acres = {crop: pulp.LpVariable(f"acres_{crop}", 0) for crop in CROPS}
sold = {crop: pulp.LpVariable(f"sold_{crop}", 0, 6000 if crop == "beets" else None) for crop in CROPS}
bought = {crop: pulp.LpVariable(f"bought_{crop}", 0) for crop in ("wheat", "corn")}
surplus = pulp.LpVariable("surplus_beets", 0)  # beyond the quota, they sell for 10 a ton
planting, usual, feed, price = ({crop: CROPS[crop][at] for crop in CROPS} for at in range(4))
farm += (
    pulp.lpSum(price[crop] * sold[crop] - planting[crop] * acres[crop] for crop in CROPS)
    - pulp.lpSum(1.4 * price[crop] * bought[crop] for crop in bought)
    + 10 * surplus
)
farm += pulp.lpSum(acres.values()) <= 500, "land"
for crop in CROPS:
    farm += usual[crop] * acres[crop] + bought.get(crop, -surplus) - sold[crop] >= feed[crop], crop

# The model is that of a usual year. In a good or a bad one, each yield is 20% higher or lower.
yields = {f"{crop}:acres_{crop}": usual[crop] * np.array([1.2, 1.0, 0.8]) for crop in CROPS}
program = fw.read_model(farm).two_stage(acres, yields)
problem = program.problem()
result = fw.solve(problem)
program.write_back(result)
print(f"profit {result.objective:,.0f} from", {crop: round(acres[crop].value()) for crop in CROPS})
value = program.value_of_stochastic_solution(problem, result)
print(value.summary())

# The three years need not be equally likely.
robust = fw.solve(program.problem(ambiguity=fw.ChiSquared(0.2)))
for name, each in (("equally likely", result), ("robust", robust)):
    print(f"{name}: {each.chosen} earns {problem.losses(each.decision).min():,.0f} in a bad year")
