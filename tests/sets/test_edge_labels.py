import pandas as pd
import pytest

import pyfw_wdro as fw

TRIANGLE = [("a", "b"), ("b", "c"), ("a", "c")]


def test_costs_and_decisions_with_labels_follow_the_edges():
    costs = pd.Series({("a", "c"): 1, ("b", "c"): 5, ("a", "b"): -2})
    paths = fw.sets.Paths(TRIANGLE, "a", "c")
    assert paths.minimize(costs).tolist() == [0, 0, 1]
    assert paths.route({("a", "c"): 1}) == ["a", "c"]
    assert fw.sets.SpanningTrees(TRIANGLE).selected((costs < 2).astype(int)) == [("a", "b"), ("a", "c")]
    assert fw.sets.Tours(TRIANGLE).legs(dict.fromkeys(TRIANGLE, 1)) in ([0, 1, 2], [2, 1, 0])


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_limits_on_degrees_follow_the_nodes(kind):
    trees = fw.sets.SpanningTrees(TRIANGLE)
    limited = fw.sets.Constrained(trees, [trees.degree_at_most(kind({"c": 2, "b": 2, "a": 1}))])
    assert limited.minimize([1, 5, 2]).tolist() == [1, 1, 0]
    with pytest.raises(fw.errors.InputError, match="no entry for 'a'"):
        trees.degree_at_most(kind({"c": 2, "b": 2}))
