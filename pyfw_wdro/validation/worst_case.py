"""The distribution in the ambiguity set that hurts a decision most."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity.protocols import MovesScenarios
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import UnsupportedError
from pyfw_wdro.labels import as_decision
from pyfw_wdro.losses.protocols import OnePerCoordinate
from pyfw_wdro.memory import check_memory
from pyfw_wdro.oracles.base import DiscreteDistribution, OracleOptions
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import WORDING, Result, Sense, counted, label_text, negative
from pyfw_wdro.scenarios.tails import tail_shares
from pyfw_wdro.validation.slopes import scenario_gradients
from pyfw_wdro.validation.solved import as_solved

_ROUNDING = 1e-12  # a relative size that counts as 0
# The name of a coordinate of the decision, or None where it has only its index.
Namer = Callable[[int], Hashable | None]


@dataclass(frozen=True)
class Move:
    """What the worst case does to one input, which is one number of a scenario."""

    name: Hashable
    shift: float  # of the input's mean, in its own units
    # The root mean square of its moves, or the size of `shift` where nothing moves, in its standard deviations. It is
    # NaN if the input is constant.
    deviations: float
    harm: float  # its share of the harm that the moves do, to first order


@dataclass(frozen=True, eq=False)
class WorstCase:
    """The worst distribution for a decision, as weighted scenarios. `worst_case` returns it.

    Attributes
    ----------
    scenarios
        Shape (K, …). Each is one of the problem's scenarios, perhaps moved. One of those may be split into several.
    weights
        Shape (K,): their probabilities.
    origins
        Shape (K,): the row of the problem's scenarios that each came from.
    losses
        Shape (K,): the decision's loss in each, or its gain under ``sense="max"``.
    objective
        The decision's worst-case objective.
    moves
        The inputs that do most harm, worst first. Each has its `name`, the `shift` of its mean in its own units, the
        size of its moves in standard `deviations`, and its share of the `harm`.
    names
        Those of the columns of `scenarios`, or None.
    sense
        The problem's, "min" or "max".
    is_moved
        Whether any scenario has moved. If not, only their probabilities have changed.

    Examples
    --------
    >>> ball = fw.Wasserstein(0.5, metric="identity")
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), [[1.0, 2.0], [4.0, 2.0]], ball)
    >>> worst = fw.worst_case(problem, [1, 0])
    >>> worst.losses, worst.weights, worst.origins
    (array([1.5, 4.5]), array([0.5, 0.5]), array([0, 1]))
    """

    scenarios: Array = field(repr=False)
    weights: Array = field(repr=False)
    origins: Indices = field(repr=False)
    losses: Array = field(repr=False)
    objective: float
    moves: tuple[Move, ...]
    names: tuple[Hashable, ...] | None = field(default=None, repr=False)
    sense: Sense = "min"
    is_moved: bool = field(default=True, repr=False)

    def table(self) -> list[tuple[Hashable, Any]]:
        """The scenarios as columns (heading, cells), for `export`. Rows and columns are numbered from 1."""
        flat = self.scenarios.reshape(len(self.weights), -1)
        names = self.names or range(1, flat.shape[1] + 1)
        loss = WORDING[self.sense].loss
        own = [("weight", self.weights), ("from scenario", self.origins + 1), (loss, self.losses)]
        return [*own, *zip(names, flat.T, strict=True)]

    def summary(self) -> str:
        """The objective and `moves`, for a person to read.

        Returns
        -------
        str

        Examples
        --------
        >>> ball = fw.Wasserstein(0.5, metric="identity")
        >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), [[1.0, 2.0], [4.0, 2.0]], ball)
        >>> print(fw.worst_case(problem, [1, 0]).summary())
        The worst case costs 3, over 2 weighted scenarios.
          coordinate 0: +0.5 (0.24 sd), 100% of the harm
        """
        verb = f"{WORDING[self.sense].cost}s"
        scenarios = counted(len(self.weights), "weighted scenario")
        lines = [f"The worst case {verb} {self.objective:.8g}, over {scenarios}."]
        for move in self.moves:
            size = "" if math.isnan(move.deviations) else f" ({move.deviations:.2f} sd)"
            lines.append(f"  {label_text(move.name)}: {move.shift:+.4g}{size}, {move.harm:.0%} of the harm")
        return "\n".join(lines)


def worst_case(problem: Problem, decision: Result | ArrayLike, *, most: int = 10) -> WorstCase:
    """The worst distribution for any decision, and the inputs through which it does its harm.

    Parameters
    ----------
    problem
        Its scenarios must not be sharded.
    decision
        A `Result` of the problem, which brings its own radius; an array in the shape of the feasible set; or a
        Series or a dict, which is matched to the decision by label.
    most
        How many inputs to list in `WorstCase.moves`.

    Returns
    -------
    WorstCase

    Examples
    --------
    >>> ball = fw.Wasserstein(0.5, metric="identity")
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), [[1.0, 2.0], [4.0, 2.0]], ball)
    >>> fw.worst_case(problem, [1, 0]).scenarios
    array([[1.5, 2. ],
           [4.5, 2. ]])
    """
    labels = problem.labels
    if isinstance(decision, Result):
        problem = as_solved(problem, decision, any_order=True)
        places = problem.decision_shape.places_of_solved("The result", decision.labels)
        if labels is None and decision.labels:  # a command gives its own names to the result
            labels = tuple(decision.labels[at] for at in np.argsort(places))
        decision = decision.decision.reshape(-1)[np.argsort(places)]
    z = as_decision("The decision", decision, problem.decision_shape)
    return named_worst_case(problem, z, lambda index: labels[index] if labels else None, most)


def named_worst_case(problem: Problem, z: Array, name_of: Namer, most: int = 10) -> WorstCase:
    """The worst case of the flat decision `z`. Inputs that belong to its coordinates are named after those."""
    problem.require_radius()
    problem.require_weights()
    if not problem.data.local:
        raise UnsupportedError(
            "The worst case is made of the scenarios, and sharded ones stay on their workers."
        )
    found = _of_minimised_loss(problem, z, name_of, most)
    if problem.sense == "min":
        return found
    return replace(found, losses=negative(found.losses), objective=negative(found.objective), sense="max")


def _of_minimised_loss(problem: Problem, z: Array, name_of: Namer, most: int) -> WorstCase:
    data = problem.data
    check_memory("The worst case", 6 * data.count * math.prod(data.shape), "Use fewer scenarios.")
    oracle = problem.fitted.oracle(OracleOptions())
    worst = oracle.worst_case(z)
    scenarios = _moved_scenarios(problem, worst)
    points = data.loss.fold(scenarios)
    return WorstCase(
        scenarios=scenarios,
        weights=worst.weights,
        origins=problem.given_rows(worst.origins),
        losses=data.loss.values(z, points),
        objective=oracle.value(z),
        moves=_most_harmful(problem, z, worst, points, name_of, most),
        names=_column_names(problem),
        is_moved=bool(worst.shifts.any()),
    )


def _most_harmful(
    problem: Problem, z: Array, worst: DiscreteDistribution, points: Array, name_of: Namer, most: int
) -> tuple[Move, ...]:
    """An input's harm is the loss's gradient times its moves; or, where nothing moves, times its change of mean."""
    data, weights, shifts = problem.data, worst.weights, worst.shifts
    changes = points - data.mean_of(None)
    mean_changes = _mean_or_zero(changes, weights)
    # Finite differences step back towards the original scenario, which keeps within any support.
    steps = -np.copysign(1e-4 * np.abs(shifts).max(axis=0), shifts)
    gradients = scenario_gradients(data.loss, z, points, steps)
    if shifts.any():
        effects, sizes = gradients * shifts, np.sqrt(weights @ shifts**2)
    else:
        effects, sizes = gradients * changes, np.abs(mean_changes)
    harms = _mean_or_zero(effects, weights)
    if data.loss.tail and not harms.any():  # moves that keep the mean do their harm in the tail
        in_tail, _ = tail_shares(data.loss.values(z, points), data.loss.tail.level, weights)
        harms = _mean_or_zero(effects, weights * in_tail)
    moves = []
    for at in np.argsort(-harms, kind="stable")[:most].tolist():
        if harms[at] > _ROUNDING * np.abs(harms).max():
            # The entry of a scenario behind this number of a point. A negated loss may have flipped its sign.
            unit = data.loss.unfold(np.eye(1, len(harms), at), np.ones(data.shape)).reshape(-1)
            entry = int(np.abs(unit).argmax())
            move = Move(
                name=_input_name(problem, entry, name_of),
                shift=float(mean_changes[at] if unit[entry] > 0 else negative(mean_changes[at])),
                deviations=float(sizes[at] / data.deviation[at]) if data.deviation[at] else math.nan,
                harm=float(harms[at] / np.abs(harms).sum()),
            )
            moves.append(move)
    return tuple(moves)


def _mean_or_zero(terms: Array, weights: Array) -> Array:
    """The weighted mean of each column of `terms`, or 0 where they cancel but for rounding."""
    means = weights @ terms
    return np.where(np.abs(means) > _ROUNDING * (weights @ np.abs(terms)), means, 0.0)


def _column_names(problem: Problem) -> tuple[Hashable, ...] | None:
    return problem.columns or (problem.labels if isinstance(problem.data.loss, OnePerCoordinate) else None)


def _input_name(problem: Problem, index: int, name_of: Namer) -> Hashable:
    """The user's own name for one number of a flattened scenario."""
    data = problem.data
    if isinstance(data.loss, OnePerCoordinate):
        if (name := name_of(index)) is not None:
            return name
    elif problem.columns:
        return problem.columns[index]

    def coordinate(at: int) -> str:
        name = name_of(at)
        return problem.feasible.label(at) if name is None else label_text(name)

    entry = tuple(int(each) for each in np.unravel_index(index, data.shape or (1,)))
    return data.loss.label(entry, coordinate)


def _moved_scenarios(problem: Problem, worst: DiscreteDistribution) -> Array:
    """The atoms of `worst`, in the shape and the sign of the user's scenarios."""
    data, fitted = problem.data, problem.fitted
    if isinstance(fitted, MovesScenarios):
        return fitted.moved(worst.origins, worst.shifts)
    return data.raw(worst.origins) + data.loss.unfold(worst.shifts, np.ones(data.shape))
