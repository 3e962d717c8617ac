"""Which generators should be on when demand is uncertain?"""

import numpy as np

import pyfw_wdro as fw
from pyfw_wdro.losses import Generator

coal = Generator(
    name="coal", curve=[(100, 2000), (300, 6000)], min_up=8, ramp_up=60, ramp_down=60, initial_output=200
)
gas = [
    Generator(
        name=f"gas {unit}", curve=[(20, 1200), (60, 2800 + 50 * unit)], startup=[(1, 300), (6, 700)], min_up=2
    )
    for unit in range(1, 5)
]
demand = 310 - 110 * np.cos(np.arange(24) * np.pi / 12)
system = fw.models.PowerSystem(generators=[coal, *gas], demand=demand, reserve=10, shortfall_price=2000)
past, later = system.noisy_scenarios(0.06, 20), system.noisy_scenarios(0.06, 300, seed=1)

for name, problem in {
    "for the forecast": system.problem(),
    "for 20 scenarios": system.problem(past),
    "for their worst half": system.problem(past, fw.Superquantile(0.5)),
}.items():
    result = fw.solve(problem, tolerance=0.01)
    print(
        f"{name}: proven gap {result.gap:.1%}, later mean cost {problem.losses(result.decision, later).mean():,.0f}"
    )
    for generator, on in system.schedule(result.decision).items():
        print(f"  {generator:<6}", "".join(".#"[state] for state in on))
