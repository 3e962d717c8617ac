"""Capacitated facility location on 50 sites.

First ERM on 100 demand scenarios to a gap of 0.1%, against HiGHS on the extensive form, with and without `w ≤ ξ·z`.
Then the robust problem at its default settings.
"""

import numpy as np
from common import DATA, row, timed
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import block_array, diags_array, eye_array, kron

import pyfw_wdro as fw


def with_highs(sites, demands, price, strong, limit):
    (count, customers), size = demands.shape, len(sites.opening)
    each, by_site = eye_array(count), kron(eye_array(size), np.ones((1, customers)))
    repeat = kron(np.ones((count, 1)), eye_array(size))
    rows = [
        [None, kron(each, kron(np.ones((1, size)), eye_array(customers))), eye_array(demands.size)],
        [repeat @ diags_array(sites.capacity), -kron(each, by_site), None],
    ]
    if strong:
        served = diags_array(np.repeat(demands, size, axis=0).ravel()) @ kron(np.ones((count, 1)), by_site.T)
        rows.append([served, -eye_array(served.shape[0]), None])
    matrix = block_array(rows, format="csr")
    cost = np.r_[
        sites.opening, np.tile(sites.serving.ravel(), count) / count, np.full(demands.size, price / count)
    ]
    whole, need = np.arange(len(cost)) < size, np.pad(demands.ravel(), (0, matrix.shape[0] - demands.size))
    return milp(
        cost,
        integrality=whole,
        bounds=Bounds(0, np.where(whole, 1, np.inf)),
        constraints=LinearConstraint(matrix, need),
        options={"mip_rel_gap": 1e-3, "time_limit": limit},
    )


row("instance", "ours, s", "objective", "HiGHS, weak form", "HiGHS, strong form", "ratio to the faster")
for name in "cap111", "cap113", "cap114", "cap122", "cap123":
    sites = fw.read_orlib(DATA / "facility_location" / f"{name}.txt")
    demands, price = sites.noisy_scenarios(0.2, 100, seed=1), 2 * sites.serving.max()
    problem = sites.problem(demands, unmet_price=price)
    ours, result = timed(lambda: fw.solve(problem, tolerance=1e-3, prove=True), 1, warm=False)
    assert result.status == "optimal"
    runs = [
        timed(lambda: with_highs(sites, demands, price, strong, max(30, 8 * ours)), 1, False)
        for strong in (0, 1)
    ]
    assert all(found.fun is None or found.fun >= result.lower_bound for _, found in runs)
    cells = [
        f"{seconds:.0f} s, " + ("no answer" if found.fun is None else f"gap {found.mip_gap:.2%}")
        for seconds, found in runs
    ]
    peer, found = min(runs, key=lambda run: run[0])
    row(name, ours, round(result.objective), *cells, f"{'' if found.success else 'over '}{peer / ours:.1f}")

row("instance", "radius", "30 scenarios, s", "objective", "status")
for name in "cap111", "cap113", "cap114", "cap123":
    sites = fw.read_orlib(DATA / "facility_location" / f"{name}.txt")
    demands, price = sites.noisy_scenarios(0.2, 30), 2 * sites.serving.max()
    for radius in 1.0, "auto":
        ours, result = timed(
            lambda: fw.solve(sites.problem(demands, fw.Wasserstein(radius), price)), 1, False
        )
        row(name, radius, ours, round(result.objective), result.status)
