"""A problem with a block-separable loss, in the form that Lagrangian decomposition takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyfw_wdro.algorithms.decomposition import Coupled, Decomposition
from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.protocols import BlockSeparable, program_cost
from pyfw_wdro.oracles.base import Oracle
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.sets.protocols import CartesianProduct, HasRuns


def decomposition_of(problem: Problem, oracle: Oracle) -> Decomposition | None:
    """None unless the loss splits over the parts of the set, and each part can price whole runs of ones."""
    data, feasible = problem.data, problem.domain
    if not isinstance(data.loss, BlockSeparable) or not isinstance(feasible, CartesianProduct):
        return None
    parts = [
        part for part in feasible.parts if isinstance(part, HasRuns) and part.dimension == data.loss.width
    ]
    if len(parts) < len(feasible.parts) or not data.local or data.loss.tail:
        return None
    return _UnderDistribution(
        data, data.loss, parts, oracle, problem.is_robust, data.all_points, data.weights
    )


@dataclass(frozen=True)
class _UnderDistribution(Decomposition):
    data: Scenarios
    loss: BlockSeparable
    parts: Sequence[HasRuns]
    oracle: Oracle
    robust: bool
    points: Array  # (atoms, width)
    weights: Array  # (atoms,)

    @property
    def scenario_count(self) -> int:
        return len(self.points)

    @property
    def evaluation_cost(self) -> float:
        return len(self.points) * program_cost(self.loss)

    def expected_cost(self, solution: Array) -> float:
        return float(self.weights @ self.loss.values(solution, self.points))

    def coupled(self, restricted: bool) -> tuple[Coupled, bool]:
        blocks = self.loss.subproblems(self.points, self.weights, restricted)

        def answer(block: int, prices: Array, forced: Array) -> tuple[float, Array, Array]:
            score, solution = self.parts[block].cheapest(*blocks.run_costs(block, prices), forced)
            return score, solution, blocks.supply(block, prices, solution)

        terms = blocks.least, blocks.most, blocks.lowest, blocks.highest, blocks.weights
        return Coupled(terms, blocks.guess, blocks.sizes, self.loss.width, answer), blocks.exact

    def towards_worst_case(self, solution: Array, share: float) -> Decomposition:
        origins, weights, shifts = self.oracle.worst_case(solution)
        points = np.vstack([self.points, self.data.points(origins) + shifts])
        points, place = np.unique(points, axis=0, return_inverse=True)
        mixed = np.bincount(place.reshape(-1), np.r_[(1 - share) * self.weights, share * weights])
        return replace(self, points=points[mixed > 0], weights=mixed[mixed > 0].astype(float))
