"""The distribution that hurts a decision most."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.arrays import Array, Indices, as_vector
from pyfw_wdro.errors import UnsupportedError
from pyfw_wdro.losses.affine import PairCosts
from pyfw_wdro.losses.protocols import HasGradXi, OnePerCoordinate
from pyfw_wdro.memory import check_memory
from pyfw_wdro.oracles.base import OracleOptions
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import Result, label_text


@dataclass(frozen=True)
class Move:
    name: Hashable
    shift: float  # of the input's mean, in its own units
    deviations: float  # the root mean square of its moves, in its standard deviations
    harm: float  # its share of the loss that the moves add, to first order


@dataclass(frozen=True, eq=False)
class WorstCase:
    """Weighted scenarios. Each is the problem's scenario `origins[i]`, moved; one scenario may be split in several."""

    scenarios: Array = field(repr=False)
    weights: Array = field(repr=False)
    origins: Indices = field(repr=False)
    losses: Array = field(repr=False)
    objective: float
    moves: tuple[Move, ...]  # the inputs that do most harm, worst first
    names: tuple[Hashable, ...] | None = field(default=None, repr=False)

    def table(self) -> list[tuple[Hashable, Any]]:
        """Columns, as (heading, cells)."""
        flat = self.scenarios.reshape(len(self.weights), -1)
        names = self.names or range(1, flat.shape[1] + 1)
        own = [("weight", self.weights), ("from scenario", self.origins + 1), ("loss", self.losses)]
        return [*own, *zip(names, flat.T, strict=True)]

    def summary(self) -> str:
        lines = [f"The worst case costs {self.objective:.8g}, over {len(self.weights)} weighted scenarios."]
        lines += [
            f"  {label_text(move.name)}: {move.shift:+.4g} ({move.deviations:.2f} sd), {move.harm:.0%} of the harm"
            for move in self.moves
        ]
        return "\n".join(lines)


def worst_case(problem: Problem, decision: Result | ArrayLike, *, most: int = 10) -> WorstCase:
    """The worst distribution for any decision, and the `most` inputs through which it does its harm.

    A `Result` brings its own radius.
    """
    if isinstance(decision, Result):
        problem, decision = problem.as_solved(decision), decision.decision
    data, z = problem.data, as_vector("The decision", decision, problem.feasible.shape)
    problem.require_radius()
    if not data.local:
        raise UnsupportedError(
            "The worst case is made of the scenarios, and sharded ones stay on their workers."
        )
    check_memory("The worst case", 6 * data.count * math.prod(data.shape), "Use fewer scenarios.")
    oracle = problem.fitted.oracle(OracleOptions())
    origins, weights, shifts = oracle.worst_case(z)
    shares = _shares(problem)
    moves = data.loss.unfold(shifts, shares)
    scenarios = _within_support(problem, data.raw(origins) + moves)
    points = data.loss.fold(scenarios)
    # What each input adds: its change of mean under the new weights, and its moves, times the loss's slope.
    changes = points - data.mean_of(None)
    slopes = (
        data.loss.grad_xi(z, points)
        if isinstance(data.loss, HasGradXi)
        else _secant_slopes(problem, z, points, shifts)
    )
    harm = weights @ (slopes * (shifts if shifts.any() else changes))
    size = (
        np.sqrt(weights @ shifts**2)
        if shifts.any()
        else np.abs(weights @ data.points(origins) - data.mean_of(None))
    )
    ranked = [
        at for at in np.argsort(-harm, kind="stable")[:most].tolist() if harm[at] > 1e-12 * np.abs(harm).max()
    ]
    listed = []
    for at in ranked:
        entry = np.abs(data.loss.unfold(np.eye(1, len(harm), at), np.ones(data.shape))).argmax()
        deviations = size[at] / data.deviation[at] if data.deviation[at] else math.nan
        share = harm[at] / np.abs(harm).sum()
        listed.append(
            Move(
                problem.input_name(int(entry)),
                float(weights @ changes[:, at]),
                float(deviations),
                float(share),
            )
        )
    names = problem.columns or (problem.labels if isinstance(data.loss, OnePerCoordinate) else None)
    return WorstCase(
        scenarios, weights, origins, data.loss.values(z, points), oracle.value(z), tuple(listed), names
    )


def _within_support(problem: Problem, scenarios: Array) -> Array:
    """Removes rounding. The support bounds a pair's sum, so an entry's excess passes to its mirror entry."""
    ball, loss = problem.ambiguity, problem.data.loss
    if not isinstance(ball, Wasserstein) or ball.support is None:
        return scenarios
    lower, upper = (np.asarray(side, float) for side in ball.support)
    inside = scenarios.clip(lower, upper)
    if isinstance(loss, PairCosts):
        return (inside + (scenarios - inside).swapaxes(1, 2)).clip(lower, upper)
    return inside


def _shares(problem: Problem) -> Array:
    """How entries that the loss cannot tell apart share a move: at the least cost, and as the data stores them."""
    data, ball = problem.data, problem.ambiguity
    if data.loss.width == math.prod(data.shape) or not isinstance(ball, Wasserstein):
        return np.ones(data.shape)
    if isinstance(ball.metric, str):
        return np.ones(data.shape) if ball.metric == "identity" else data.raw(slice(None)).std(axis=0)
    given = np.asarray(ball.metric, float)
    variances = (given if given.size == math.prod(data.shape) else np.diag(given)).reshape(data.shape)
    return variances if ball.norm == 2 else np.sqrt(variances)


def _secant_slopes(problem: Problem, z: Array, points: Array, shifts: Array) -> Array:
    loss, steps = problem.data.loss, 1e-4 * np.abs(shifts).max(axis=0)
    slopes, here = np.zeros(points.shape), loss.values(z, points)
    for at in np.flatnonzero(steps):  # back towards the scenario, which keeps within any support
        back = points.copy()
        back[:, at] -= np.copysign(steps[at], shifts[:, at])
        slopes[:, at] = (here - loss.values(z, back)) / np.copysign(steps[at], shifts[:, at])
    return slopes
