from dataclasses import dataclass
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import pyfw_wdro as fw

TREES = fw.sets.SpanningTrees(nx.Graph([("a", "b"), ("a", "c"), ("b", "c")]))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_missing_cost_names_its_scenario_and_edge(bad):
    rows, matrices = np.ones((6, 3)), np.ones((6, 3, 3))
    rows[4, 1] = matrices[4, 1, 2] = bad
    with pytest.raises(fw.errors.InputError, match=rf"Scenario 4 holds {bad} for edge \('a', 'c'\)"):
        fw.Problem(fw.losses.Linear(), TREES, rows)
    with pytest.raises(fw.errors.InputError, match=r"Scenario 4 .* \('a', 'c'\) with edge \('b', 'c'\)"):
        fw.Problem(fw.losses.Quadratic(), TREES, matrices)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((fw.losses.Linear(), TREES, np.ones((3, 6))), r"shape \(N, 3\)"),
        ((fw.losses.Quadratic(), TREES, np.ones((3, 3))), r"matrix\[None\]"),
        ((fw.losses.Linear(), TREES, np.ones((0, 3))), "at least one"),
        ((fw.losses.Linear(), TREES, [["a", "b", "c"]]), "real numbers"),
        ((fw.losses.Linear(), TREES, np.ones((2, 3), complex)), "real numbers"),
        ((fw.losses.Linear(), TREES, np.ma.masked_equal([[1, 2, 3]], 2)), "masked"),
        ((fw.losses.Linear, TREES, np.ones((2, 3))), r"Linear\(\)"),
        ((fw.losses.Linear(), nx.cycle_graph(3), np.ones((2, 3))), "Expected a set"),
        ((fw.losses.Linear(), TREES, np.ones((2, 3)), 0.5), r"Wasserstein\(radius\)"),
    ],
)
def test_a_bad_problem_is_refused(arguments, message):
    with pytest.raises(fw.errors.InputError, match=message):
        fw.Problem(*arguments)


@pytest.mark.parametrize("convert", [np.ndarray.tolist, np.asfortranarray, np.float32, np.uint8])
def test_any_array_type_gives_the_same_answer(convert):
    matrices = np.random.default_rng(0).integers(100, 250, (6, 3, 3))
    first, second = (
        fw.solve(fw.Problem(fw.losses.Quadratic(), TREES, scenarios, fw.Wasserstein(1)), engine="embedded")
        for scenarios in (matrices.astype(float), convert(matrices))
    )
    assert first.objective == pytest.approx(second.objective, rel=1e-14)


COSTS = np.random.default_rng(0).gamma(4, 1, (20, 3))


@dataclass(frozen=True, eq=False)
class Cap(fw.constraints.Constraint):
    """The first coordinate is at most 1 over the largest size of any number in `scenarios`."""

    scenarios: Any

    def impose(self, formulation, shape):
        largest = np.abs(np.asarray(self.scenarios)).max()
        return fw.constraints.Linear(np.eye(1, *shape) * largest, upper=1).impose(formulation, shape)

    def rebuilt(self, scenarios, rows):
        return Cap(scenarios)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("given", "own"),
    [
        (COSTS, True),
        (COSTS.tolist(), True),
        (pd.DataFrame(-COSTS[:, 1:]), True),
        (COSTS[::-1], False),
        (COSTS[4:], False),
    ],
)
def test_a_constraint_is_rebuilt_from_some_rows_only_if_they_are_the_problems_own(given, own, nested):
    feasible, constraints, rows = fw.sets.Simplex(3), [Cap(given)], np.array([0, 2, 3])
    if nested:
        feasible, constraints = fw.sets.Product(fw.sets.Constrained(feasible, constraints)), []
    problem = fw.Problem(fw.losses.Linear(), feasible, COSTS, constraints=constraints)
    sizes = np.abs(np.asarray(given))
    assert sizes[rows].max() < sizes.max()
    assert problem.on(rows).domain.minimize([-1, 0, 0])[0] == pytest.approx(
        1 / sizes[rows if own else ...].max()
    )
    assert problem.domain.minimize([-1, 0, 0])[0] == pytest.approx(1 / sizes.max())


@pytest.mark.parametrize(
    "ambiguity",
    [
        fw.Wasserstein(0.5),
        fw.Wasserstein("auto", metric="identity"),
        fw.Wasserstein("auto", metric=[1, 4, 9]),
        fw.MMD(),
        fw.Superquantile(0.5, np.arange(20) % 3),
    ],
)
def test_no_fold_depends_on_a_row_that_is_only_held_out(ambiguity):
    changed = COSTS.copy()
    changed[-1] = [40, 3, 25]
    problems = [
        fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), rows, ambiguity) for rows in (COSTS, changed)
    ]
    found = [fw.solve(each, engine="embedded", held_out=True).held_out.losses[:, :-1] for each in problems]
    shorter, longer = sorted(found, key=len)  # a path of radii grows at the end where the choice falls
    for losses in shorter:
        assert np.isclose(longer, losses, rtol=1e-9).all(axis=1).any()
