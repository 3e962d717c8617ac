"""Robust (radius 1) against ERM on data that the solve did not see, over seeds, for traffic, sites and routing."""

import numpy as np
from common import DATA, ENGINES, abilene, roads_of, row

import pyfw_wdro as fw

COUNT = 20


def drawn(nominal, seed):
    """Each number has its own noise, from 5% to 60%. The shift raises each by half of its deviation."""
    generator = np.random.default_rng(seed)
    spread = generator.uniform(0.05, 0.6, nominal.shape)
    levels = {"training": (COUNT, 0), "fresh": (300, 0), "shifted": (300, 0.5)}
    return {
        name: nominal * np.exp(spread * generator.normal(shift, 1, (count, *nominal.shape)) - spread**2 / 2)
        for name, (count, shift) in levels.items()
    }


def compare(model, seeds, data, build, **options):
    changes = []
    for seed in range(seeds):
        rows = data(seed)
        problems = [build(rows["training"], fw.Wasserstein(radius)) for radius in (0, 1)]
        decisions = [fw.solve(problem, seed=seed, **options).decision for problem in problems]
        losses = np.array([[problems[0].losses(z, rows[name]) for name in list(rows)[1:]] for z in decisions])
        figures = np.stack([losses.mean(axis=2), np.quantile(losses, 0.95, axis=2)], axis=2)
        changes.append(figures[1] / figures[0] - 1)
    for name, (mean, tail) in zip(list(rows)[1:], np.transpose(changes, (1, 2, 0)), strict=True):
        counts = f"{(mean < -1e-9).sum()} / {(mean > 1e-9).sum()} of {seeds}"
        row(
            model,
            name,
            f"{mean.mean():+.2%}",
            f"{mean.min():+.2%} to {mean.max():+.2%}",
            counts,
            f"{tail.mean():+.2%}",
        )


row(
    "model", "test data", "mean loss against ERM", "range", "seeds better / worse", "95% quantile against ERM"
)
roads = roads_of("SiouxFalls")
compare(
    "Sioux Falls, system optimum",
    20,
    lambda seed: {name: roads.scenarios(rows) for name, rows in drawn(roads.free_flow_time, seed).items()},
    lambda rows, ball: roads.problem(rows, ball, "system"),
)

sites = fw.read_orlib(DATA / "facility_location" / "cap63.txt")
price = 2 * sites.serving.max()
for model, seeds, kind in ("cap63 without capacities", 20, sites.uncapacitated()), ("cap63", 10, sites):
    compare(
        model,
        seeds,
        lambda seed: drawn(sites.demand, seed),
        lambda *given: kind.problem(*given, price),
        tolerance=1e-4,
    )

routing, demands = abilene()
week = demands.reshape(7, 288, -1)


def days(seed):
    training = np.random.default_rng(seed).permutation(np.concatenate(week[:3]))[:COUNT]
    return {
        "training": training,
        "days 4 and 5": np.concatenate(week[3:5]),
        "days 6 and 7": np.concatenate(week[5:]),
    }


squares = routing.congestion(np.square, lambda load: 2 * load, convex=True)
compare("Abilene, worst load", 10, days, routing.problem, tolerance=1e-4)
compare(
    f"Abilene, squared loads (momentum, {ENGINES[-1]})",
    10,
    days,
    lambda *given: routing.problem(*given, squares),
    method="momentum",
    batch_size=10,
    engine=ENGINES[-1],
)
