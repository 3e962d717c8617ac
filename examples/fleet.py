"""How do I route a fleet when travel times are uncertain? PyVRP is the LMO: a heuristic, so there is no bound."""

import numpy as np
import pyvrp

import pyfw_wdro as fw

STOPS, VANS, CAPACITY = 16, 3, 6000  # stop 0 is the depot, and each of the others takes 1,000 kg
generator = np.random.default_rng(0)
places = generator.uniform(0, 30, (STOPS, 2))
minutes = np.linalg.norm(places[:, None] - places, axis=2)
spread = generator.choice([0.1, 0.7], minutes.shape)  # half of the roads are erratic
days = minutes * generator.lognormal(-(spread**2) / 2, spread, (1030, STOPS, STOPS))
past, future = days[:30], days[30:]


def cheapest_routes(costs):
    """A 0/1 matrix of the roads that the vans drive. PyVRP takes whole costs from 0 up."""
    whole = np.rint(10_000 * costs.clip(0) / (np.abs(costs).max() or 1)).astype(int)
    np.fill_diagonal(whole, 0)
    locations = [pyvrp.Location(*at) for at in places]
    clients = [pyvrp.Client(stop, delivery=[1000]) for stop in range(1, STOPS)]
    vans = [pyvrp.VehicleType(VANS, [CAPACITY])]
    data = pyvrp.ProblemData(locations, clients, [pyvrp.Depot(0)], vans, [whole], [whole])
    best = pyvrp.solve(data, pyvrp.stop.MaxIterations(30), seed=0, collect_stats=False).best
    assert best.is_feasible()
    roads = np.zeros((STOPS, STOPS))
    for route in best.routes():
        stops = [0, *(visit.idx + 1 for visit in route if visit.is_client()), 0]
        roads[stops[:-1], stops[1:]] = 1
    return roads


fleet = fw.sets.Callback(cheapest_routes, (STOPS, STOPS), binary=True, exact=False)
loss, results = fw.losses.MeanCVaR(fw.losses.Linear(), 0.9), {}
results["mean times"] = cheapest_routes(past.mean(axis=0))
results["robust"] = fw.solve(fw.Problem(loss, fleet, past, fw.Wasserstein(1.0)), max_iterations=20).decision
for name, roads in results.items():
    totals = (future * roads).sum(axis=(1, 2))
    print(f"{name}: {totals.mean():.0f} minutes on average, {np.quantile(totals, 0.95):.0f} on a bad day")
