"""A generated quadratic spanning tree, and the comparison that `pyfw-wdro demo` runs on it."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.api import solve
from pyfw_wdro.arrays import Array
from pyfw_wdro.losses import Quadratic
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import Result
from pyfw_wdro.sets import SpanningTrees

SHIFT = 0.5  # of every edge's load, in standard deviations of its logarithm
_COMMON = 0.3  # the share of each load's variance that all edges have in common
_PUBLISHED: dict[str, Any] = {
    "estimator": "plain",
    "method": "momentum",
    "multiplier": "joint",
    "samples": 8,
    "batch_size": 5,
    "max_iterations": 300,
}


@dataclass(frozen=True)
class RandomTree:
    """A complete graph. Edges e and f together cost `base[e, f]` times the random loads of both."""

    edges: list[tuple[int, int]]
    base: Array  # (m, m)
    volatility: Array  # (m,)

    @classmethod
    def generate(cls, nodes: int, generator: np.random.Generator) -> "RandomTree":
        edges = list(combinations(range(nodes), 2))
        upper = np.triu(generator.uniform(1, 10, (len(edges),) * 2))
        return cls(edges, upper + np.triu(upper, 1).T, generator.uniform(0.05, 0.6, len(edges)))

    def loads(self, count: int, generator: np.random.Generator, shift: float = 0.0) -> Array:
        """Log-normal, with mean 1 unless shifted; shape (count, m)."""
        common = generator.standard_normal((count, 1))
        own = generator.standard_normal((count, len(self.edges)))
        level = np.sqrt(_COMMON) * common + np.sqrt(1 - _COMMON) * own + shift
        return np.exp(self.volatility * level - self.volatility**2 / 2)

    def scenarios(self, loads: Array) -> Array:
        """The cost matrix for each row of `loads`; shape (count, m, m)."""
        return self.base * loads[:, :, None] * loads[:, None]

    def costs(self, tree: Array, loads: Array) -> Array:
        """`zᵀξz` in each scenario, without building the matrices."""
        return np.vecdot((loads * tree) @ self.base, loads * tree)


@dataclass(frozen=True)
class Answer:
    result: Result
    losses: dict[str, Array]  # on the "training", "fresh" and "shifted" scenarios


def compare_methods(
    seed: int, radius: float, engine: str, time_limit: float | None = None, nodes: int = 10, count: int = 20
) -> dict[str, Answer]:
    """ERM, the published method and the default, trained on `count` scenarios and tested on 2,000 more."""
    generator = np.random.default_rng(seed)
    model = RandomTree.generate(nodes, generator)
    loads = {
        "training": model.loads(count, generator),
        "fresh": model.loads(2000, generator),
        "shifted": model.loads(2000, generator, SHIFT),
    }
    trees = SpanningTrees(model.edges)
    scenarios = model.scenarios(loads["training"])

    def answer(ambiguity: Wasserstein | None, published: bool = False) -> Answer:
        problem = Problem(Quadratic(), trees, scenarios, ambiguity)
        options = _PUBLISHED if published else {}
        result = solve(
            problem, engine=engine, seed=seed, time_limit=time_limit, prove=False, held_out=False, **options
        )
        return Answer(result, {name: model.costs(result.decision, rows) for name, rows in loads.items()})

    # The identity metric measures in the costs' own units, so the radius is scaled by their typical deviation.
    euclidean = Wasserstein(radius * float(np.sqrt(scenarios.var(axis=0).mean())), metric="identity")
    return {
        "ERM": answer(None),
        "published (identity metric)": answer(euclidean, published=True),
        "default (Mahalanobis metric)": answer(Wasserstein(radius)),
    }
