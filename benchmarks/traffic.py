"""User equilibrium on Chicago-Sketch against AequilibraE's bi-conjugate Frank-Wolfe, both on every core.

Our gap is over Beckmann's objective and theirs over the total time, which is larger, so ours is the stricter.
"""

import logging
import os

os.environ["AEQ_SHOW_PROGRESS"] = "FALSE"

import numpy as np
import pandas as pd
from aequilibrae.matrix import AequilibraeMatrix
from aequilibrae.routing import Network
from aequilibrae.traffic import TrafficAssignment, TrafficClass
from aequilibrae.traffic.vdf import bpr
from common import ENGINES, roads_of, row, timed

import pyfw_wdro as fw

logging.disable(logging.WARNING)
roads = roads_of("Chicago-Sketch")
zones, trips = np.arange(1, 388), np.zeros((387, 387))
trips[*(np.array(list(roads.demand)).T - 1)] = list(roads.demand.values())
links = pd.DataFrame(roads.links, columns=["a_node", "b_node"]).assign(
    link_id=np.arange(1, len(roads.links) + 1),
    direction=1,
    time=np.maximum(roads.free_flow_time, 1e-9),  # it refuses 0
    **{name: getattr(roads, name) for name in ("capacity", "b", "power", "fixed")},
)


def with_aequilibrae(gap):
    demand = AequilibraeMatrix(index=zones, index_name="zones")
    demand["car"] = trips
    cars = TrafficClass(
        mode="c",
        cost="time",
        demand=demand,
        fixed_cost_field="fixed",
        graph_options={"block_centroid_flows": False},
    )
    assignment = TrafficAssignment(
        network=Network(links, centroids=zones),
        classes=[cars],
        time_field="time",
        capacity_field="capacity",
        vdf=bpr,
        name_mapping={"alpha": "b", "beta": "power"},
        algorithm="bfw",
    )
    return (
        assignment.execute(max_iterations=5000, rgap=gap, cores=os.cpu_count())["PCE_tot"]
        .sort_index()
        .to_numpy()
    )


def ours(gap, scenarios=None, **options):
    """Building the set is timed too, as building the graph is for the peer."""
    loss = fw.losses.Traffic(capacity=roads.capacity, power=roads.power, fixed=roads.fixed)
    given = (roads.scenarios(),) if scenarios is None else (scenarios, fw.Wasserstein(1))
    return fw.solve(
        fw.Problem(loss, fw.sets.Flows(roads.links, roads.demand), *given), tolerance=gap, **options
    )


beckmann, noisy = roads.problem().oracle(), roads.noisy_scenarios(0.2, 100)
row("gap", "AequilibraE, s", "ours, s", "ratio", "their objective / ours − 1", "100 scenarios / nominal")
for gap in 1e-4, 1e-6:
    (peer, flows), (seconds, result) = timed(lambda: with_aequilibrae(gap), 5), timed(lambda: ours(gap), 5)
    excess = beckmann(flows).value / result.objective - 1
    row(gap, peer, seconds, peer / seconds, excess, timed(lambda: ours(gap, noisy))[0] / seconds)
for engine in ENGINES:
    row(
        1e-4, "", timed(lambda: ours(1e-4, engine=engine, method="corrective"), 1)[0], f"corrective, {engine}"
    )
