"""A set that is written outside the package gets proofs, and a heuristic one gets none."""

import itertools
import pickle

import numpy as np
import pytest

import pyfw_wdro as fw

COSTS = np.random.default_rng(0).normal(-1, 1.5, (40, 12))
BALL = fw.Wasserstein(1.0, metric="identity")
EVERY = np.array([z for z in itertools.product((0.0, 1.0), repeat=12) if not np.dot(z[1:], z[:-1])])


class NoNeighbours(fw.sets.FeasibleSet):
    def vertex(self, direction):
        before_last = last = (0.0, [])
        for site, cost in enumerate(direction):
            before_last, last = last, min(last, (before_last[0] + cost, [*before_last[1], site]))
        return np.isin(np.arange(self.dimension), last[1])


class GreedyLMO:
    def vertex(self, direction):
        chosen = np.zeros(len(direction))
        for site in np.argsort(direction):
            if direction[site] < 0 and not chosen[max(0, site - 1) : site + 2].any():
                chosen[site] = 1
        return chosen


def solved(feasible, costs=COSTS, **options):
    return fw.solve(fw.Problem(fw.losses.Linear(), feasible, costs, BALL), **options)


def least(costs):
    return (EVERY @ costs.mean(axis=0) + np.linalg.norm(EVERY, axis=1)).min()


def test_a_set_with_only_an_lmo_is_proved_to_match_brute_force(engine):
    result = solved(pickle.loads(pickle.dumps(NoNeighbours(12, binary=True))), engine=engine)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(least(COSTS))


def test_an_undeclared_heuristic_is_caught_by_the_audit():
    greedy = type("Greedy", (GreedyLMO, fw.sets.FeasibleSet), {})(12, binary=True)
    with pytest.raises(fw.errors.CheckError, match="no minimum"):
        fw.check_lmo(greedy)
    result = solved(greedy)
    assert result.lower_bound is None
    assert "The LMO is not exact" in result.summary()


def test_a_declared_heuristic_gives_a_feasible_decision_and_no_bound():
    result = solved(type("Greedy", (GreedyLMO, fw.sets.MayBeHeuristic), {})(12, binary=True))
    assert result.lower_bound is None
    assert (result.decision == EVERY).all(axis=1).any()


def test_an_lmo_that_builds_on_its_parents_is_audited_as_its_own_set():
    class Complement(NoNeighbours):
        def vertex(self, direction):
            return 1 - super().vertex(-direction)

    result = solved(Complement(12, binary=True), -COSTS)
    assert result.status == "optimal"
    expected = ((EVERY - 1) @ COSTS.mean(axis=0) + np.linalg.norm(1 - EVERY, axis=1)).min()
    assert result.objective == pytest.approx(expected)


def test_an_lmo_may_spoil_its_direction():
    class Careless(NoNeighbours):
        def vertex(self, direction):
            answer = super().vertex(direction)
            direction[:] = np.nan
            return answer

    assert solved(Careless(12, binary=True)).objective == pytest.approx(least(COSTS))


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"vertex": lambda self, direction: [1, 0]}, r"Faulty.vertex has shape \(2,\); expected \(12,\)"),
        ({"vertex": lambda self, direction: np.full(12, 0.5)}, "Faulty.vertex is not a 0/1 vector"),
        ({"__init__": lambda self, *_, **__: None}, "Faulty needs a shape"),
        ({"__init__": lambda self, *_, **__: None, "shape": (12,), "binary": True, "convex": True}, "both"),
        ({"exact": False}, "subclass of sets.MayBeHeuristic"),
    ],
)
def test_a_faulty_subclass_is_told_its_fault(attributes, message):
    with pytest.raises(fw.errors.InputError, match=message):
        solved(type("Faulty", (NoNeighbours,), attributes)(12, binary=True))


@pytest.mark.parametrize("package", [fw.sets, fw.losses])
def test_the_names_that_live_in_models_are_listed_and_load(package):
    assert set(package.__all__) <= set(dir(package))
    assert all(getattr(package, name).__name__ == name for name in package.__all__)
    assert not hasattr(package, "Missing")
