"""Each model passes its scenario weights on: whole-number weights equal repeated rows."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import pyfw_wdro as fw

COUNTS = np.array([3, 0, 1, 2])
SITES = fw.models.Facilities(opening=[10, 4], serving=[[2, 8], [4, 2]], demand=[2, 2], capacity=[10, 5])
DEMANDS = np.array([[2.0, 2], [90, 90], [1, 3], [3, 1.5]])  # no capacity covers the row of weight 0
ROADS = fw.models.Roads(
    links=[(1, 2), (1, 2)],
    capacity=[5, 5],
    free_flow_time=[10, 12],
    b=[1, 1],
    power=[2, 2],
    demand={(1, 2): 9},
)
GENERATORS = [
    fw.losses.Generator(name="small", curve=[(0, 5), (2, 25)]),
    fw.losses.Generator(name="large", curve=[(1, 30), (9, 70)], startup=[(1, 20)]),
]
RING = nx.cycle_graph(4).to_directed()
nx.set_edge_attributes(RING, 10, "capacity")
MODELS = {
    "facility": SITES.problem,
    "facility with a price": lambda rows, **weights: SITES.problem(rows, unmet_price=20, **weights),
    "routing": fw.models.Routing(RING, [(0, 2), (1, 2)], paths=2).problem,
    "times": lambda rows, **weights: ROADS.problem(ROADS.scenarios(rows), **weights),
    "capacities": ROADS.capacity_problem,
    "power": fw.models.PowerSystem(generators=GENERATORS, demand=np.ones(2)).problem,
}


@pytest.mark.parametrize("name", MODELS)
def test_whole_weights_equal_repeated_rows(name):
    weighted = fw.solve(MODELS[name](DEMANDS, weights=COUNTS))
    repeated = fw.solve(MODELS[name](np.repeat(DEMANDS, COUNTS, axis=0)))
    assert weighted.objective == pytest.approx(repeated.objective, rel=2e-4)


def test_a_fold_covers_only_its_own_rows_of_positive_weight():
    problem = SITES.problem([[2, 2], [90, 90], [4, 4]], weights=[1, 0, 1])
    assert problem.domain.minimize([2, 1]).tolist() == [1, 0]
    assert problem.on(slice(2)).domain.minimize([2, 1]).tolist() == [0, 1]


@pytest.mark.parametrize("name", ["facility", "routing"])
def test_a_series_of_weights_is_matched_to_a_frame_by_its_index(name):
    frame = pd.DataFrame(DEMANDS, index=list("abcd"), columns=["x", "y"])
    shuffled = pd.Series(COUNTS, index=frame.index)[::-1]
    by_index = fw.solve(MODELS[name](frame, weights=shuffled))
    assert by_index.objective == fw.solve(MODELS[name](DEMANDS, weights=COUNTS)).objective
