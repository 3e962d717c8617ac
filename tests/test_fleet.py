import runpy

import networkx as nx
import numpy as np
import pytest
from support import ROOT


def test_the_fleet_serves_each_stop_within_capacity_and_has_better_bad_days():
    pytest.importorskip("pyvrp")
    names = runpy.run_path(str(ROOT / "examples" / "fleet.py"))
    bad_days = {}
    for name, roads in names["results"].items():
        routes = list(nx.simple_cycles(nx.from_numpy_array(roads, create_using=nx.DiGraph)))
        assert all(0 in route and 1000 * (len(route) - 1) <= names["CAPACITY"] for route in routes)
        assert sorted(stop for route in routes for stop in route if stop) == list(range(1, names["STOPS"]))
        assert len(routes) <= names["VANS"]
        bad_days[name] = np.quantile((names["future"] * roads).sum(axis=(1, 2)), 0.95)
    assert bad_days["robust"] < 0.9 * bad_days["mean times"]
    assert np.array_equal(
        names["cheapest_routes"](names["past"].mean(axis=0)), names["results"]["mean times"]
    )
