"""What a solve returns: plain data that pickles."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal

import numpy as np

from pyfw_wdro import storage
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.files import File

Sense = Literal["min", "max"]


class Status(StrEnum):
    """Why a solve ended. Only `OPTIMAL` is a proof."""

    OPTIMAL = "optimal"
    CONVERGED = "converged"
    STALLED = "stalled"
    ITERATION_LIMIT = "iteration_limit"
    TIME_LIMIT = "time_limit"
    INTERRUPTED = "interrupted"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Status.OPTIMAL: "proved to be within the tolerance of the best decision",
    Status.CONVERGED: "the search found nothing better; this is not a proof",
    Status.STALLED: "no step made progress though a gap remains; is the function smooth, its gradient right?",
    Status.ITERATION_LIMIT: "stopped at its limit of iterations or of search, with the best decision so far",
    Status.TIME_LIMIT: "stopped at time_limit with the best decision so far",
    Status.INTERRUPTED: "stopped on request with the best decision so far",
}


def label_text(label: Hashable) -> str:
    """A label on one line for a person: the edge ("a", "b") is 'a - b'."""
    text = " - ".join(map(str, label)) if isinstance(label, tuple) else str(label)
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


def figure(value: float, digits: int = 4) -> str:
    """For a person: large costs in full, and others to `digits`."""
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def tabulated(rows: Iterable[tuple[str, str]]) -> str:
    """Rows of (label, text) as lines, with the texts in one column."""
    return "\n".join(f"{label:<12} {text}" for label, text in rows)


def relative_gap(objective: float, bound: float) -> float:
    """`objective − bound` over the larger of their sizes."""
    if objective <= bound:
        return 0.0
    return math.inf if bound == -math.inf else (objective - bound) / max(abs(objective), abs(bound))


@dataclass(frozen=True, eq=False)
class ActiveSet:
    """A hull point as a mixture of vertices. Only the coordinates that some vertex uses are stored."""

    weights: Array  # (k,), positive, summing to 1
    columns: Indices  # (c,)
    entries: Array  # (k, c)
    shape: tuple[int, ...]  # of one vertex

    @classmethod
    def at(cls, point: Array) -> "ActiveSet":
        columns = np.flatnonzero(point)
        return cls(np.ones(1), columns, point.reshape(1, -1)[:, columns], point.shape)

    @property
    def vertices(self) -> Array:
        """One vertex a row, in the order of `weights`."""
        return self._expand(self.entries)

    def vertex(self, index: int) -> Array:
        return self._expand(self.entries[index : index + 1])[0]

    @property
    def point(self) -> Array:
        return self._expand(self.weights[None] @ self.entries)[0]

    def _expand(self, rows: Array) -> Array:
        dense = np.zeros((len(rows), math.prod(self.shape)))
        dense[:, self.columns] = rows
        return dense.reshape(-1, *self.shape)


@dataclass(frozen=True, eq=False)
class Lottery:
    """Drawing a decision at random, out of the adversary's sight, can have a lower worst case than any one."""

    mixture: ActiveSet = field(repr=False)
    objective: float  # the worst case of the expected loss

    @property
    def decisions(self) -> Array:
        return self.mixture.vertices

    @property
    def probabilities(self) -> Array:
        return self.mixture.weights


@dataclass(frozen=True, eq=False)
class Progress:
    """What a progress callback receives. `gap` is NaN under the stochastic methods."""

    iteration: int
    seconds: float
    value: float
    gap: float
    point: Array


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What decisions cost on scenarios that they were not solved on. Each array has one row for each of `radii`."""

    radius: float  # the result's own
    radii: Array = field(repr=False)
    objectives: Array = field(repr=False)  # the folds' robust objective, on average
    fitted: Array = field(repr=False)  # their objective at radius 0, on the rows that they saw
    costs: Array = field(repr=False)  # the same figure on the rows that they did not see
    errors: Array = field(repr=False)  # its standard error
    losses: Array = field(repr=False)  # (radii, held-out scenarios)
    measure: str  # what `costs` are, in words
    folds: int
    ordered: bool  # each fold was scored on later rows
    weights: Array | None = field(default=None, repr=False, metadata=storage.required_since(2))

    @property
    def place(self) -> int:
        return int(np.abs(self.radii - self.radius).argmin())


@dataclass(frozen=True, eq=False)
class Result:
    """A decision, what it costs and what is known about it. `docs/reference.md` defines every field.

    It is plain data. It shares nothing with the problem, and reading, saving or pickling it solves nothing.
    `decision` has the shape of the feasible set. `held_out` and `expected` are None unless the solve ran folds,
    which it does for a radius that the data chooses and under `held_out=True`.

    Example:
        >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0]] * 10)
        >>> result = fw.solve(problem, held_out=True)
        >>> result.chosen, result.expected
        ({0: 1.0}, 1.0)
    """

    decision: Array
    relaxed: Array = field(repr=False)
    objective: float
    objective_is_exact: bool
    lower_bound: float | None
    status: Status
    engine: str
    method: str
    iterations: int
    seconds: float
    history: dict[str, Array] = field(repr=False)
    nodes: int = 0
    lottery: Lottery | None = None
    frank_wolfe_gap: float | None = None
    active_set: ActiveSet | None = field(default=None, repr=False)
    smoothed: float | None = None
    empirical: float | None = None
    radius: float | None = None
    multiplier: float | None = None
    estimator: str | None = None
    metric: str | None = None
    notes: tuple[str, ...] = ()
    ambiguity: str | None = field(default=None, metadata=storage.required_since(2))
    labels: tuple[Hashable, ...] | None = field(default=None, repr=False)
    search: dict[str, Array] | None = field(default=None, repr=False)
    held_out: HeldOut | None = field(default=None, repr=False)
    sense: Sense = field(default="min", metadata=storage.required_since(2))
    upper_bound: float | None = field(default=None, metadata=storage.required_since(2))

    @property
    def expected(self) -> float | None:
        """The cost to expect: the objective at radius 0, on held-out scenarios. None where no folds were solved."""
        return float(self.held_out.costs[self.held_out.place]) if self.held_out else None

    @property
    def has_path(self) -> bool:
        """Whether folds were solved along a path of radii that starts at 0."""
        found = self.held_out
        return found is not None and len(found.radii) > 1 and found.radii[0] == 0

    @property
    def chosen(self) -> dict[Hashable, float]:
        """The coordinates of the decision that are not 0, under the user's own labels."""
        found: dict[Hashable, float] = {}
        for name, value in zip(*(cells for _, cells in self.table()), strict=True):
            found[name] = found.get(name, 0.0) + value
        return found

    def table(self) -> list[tuple[Hashable, Any]]:
        """`chosen` as columns (heading, cells). Without labels, a coordinate is named by its index."""
        flat = self.decision.reshape(-1)
        used = np.flatnonzero(flat).tolist()
        places = used if self.decision.ndim == 1 else list(map(tuple, np.argwhere(self.decision).tolist()))
        return [
            ("name", [self.labels[at] for at in used] if self.labels else places),
            ("value", flat[used].tolist()),
        ]

    def save(self, path: File) -> None:
        """Write versioned JSON for `load`. An existing file is replaced only once the new one is whole."""
        storage.save(path, self)

    @property
    def gap(self) -> float | None:
        """The proven relative gap, or None without a bound or an exact objective."""
        if self.lower_bound is None or not self.objective_is_exact:
            return None
        return relative_gap(self.objective, self.lower_bound)

    def summary(self) -> str:
        """A few lines for a person to read."""
        return tabulated(self.rows())

    def rows(self) -> list[tuple[str, str]]:
        """The summary as (label, text)."""
        objective = f"{self.objective:.8g}" + ("" if self.objective_is_exact else " (estimated)")
        rows = [("status", f"{self.status}: {self.status.meaning}")]
        if self.radius:
            kind = f"{self.metric} metric, {self.estimator} estimator" if self.metric else self.ambiguity
            rows += [
                ("objective", f"{objective}, the worst case inside the ball (not a forecast)"),
                ("expected", self._expectation()),
                ("empirical", f"{self.empirical:.8g} on the scenarios as given"),
                ("radius", f"{self.radius:g} ({kind})"),
            ]
        else:
            rows.append(("objective", objective))
            if self.radius is not None:  # `minimize` has no scenarios to hold out
                rows.append(("expected", self._expectation()))
        if self.lower_bound is not None:
            gap = "" if self.gap is None else f" (gap {self.gap:.3%})"
            rows.append(("lower bound", f"{self.lower_bound:.8g}{gap}"))
        if self.lottery and self.lottery.objective < self.objective and len(self.lottery.probabilities) > 1:
            drawn = f"by drawing one of {len(self.lottery.probabilities)} decisions at random"
            rows.append(("lottery", f"{self.lottery.objective:.8g} {drawn}"))
        nodes = f"{self.nodes} nodes, " if self.nodes else ""
        effort = f"{self.iterations} iterations, {nodes}{self.seconds:.3g} s"
        rows.append(("solved by", f"{self.method} on the {self.engine} engine, {effort}"))
        return rows + [("note", note) for note in self.notes]

    def _expectation(self) -> str:
        found = self.held_out
        if found is None:
            return "not estimated: solve(held_out=True) finds it, given 10 scenarios and the time for folds"
        cost, error = found.costs[found.place], found.errors[found.place]
        text = f"{figure(cost, 5)} ± {figure(error, 2)} on {found.losses.shape[1]} held-out scenarios"
        if found.measure != "mean":
            text += f" ({found.measure}; the mean alone is {found.losses[found.place].mean():.5g})"
        higher = cost > self.objective + 1e-9 * abs(self.objective)
        return text + ("; this is higher than the objective, so plan for this figure" if higher else "")


def load(path: File) -> Result:
    """Read a result that `Result.save` or `--save` wrote to `path`.

    A file that lacks a field, or whose fields do not fit together, is refused as damaged with an `InputError`.

    Example:
        >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0]])
        >>> fw.solve(problem).save("result.json")
        >>> fw.load("result.json").chosen
        {0: 1.0}
    """
    return storage.load(path, Result, _check_result)


def _check_result(result: Result) -> None:
    """Raise `ValueError` unless the fields fit together as those of a solve do."""
    shape = result.decision.shape
    _require(result.relaxed.shape == shape, "relaxed and decision differ in shape")
    _require(not result.labels or len(result.labels) == math.prod(shape), "labels do not match the decision")
    _check_bounds(result)
    _require((result.radius is None) == (result.empirical is None), "radius and empirical come together")
    _require(bool(result.metric or result.ambiguity or not result.radius), "its radius has no ambiguity set")
    columns = ["iteration", "seconds", "value", "gap", "bound"]
    oracle_columns = ["multiplier", "effective_samples"]
    if any(column in result.history for column in oracle_columns):
        columns += oracle_columns
    _check_columns("history", result.history, columns)
    if result.search is not None:
        _check_columns("search", result.search, ["nodes", "seconds", "value", "bound"])
    if result.active_set:
        _check_mixture("active_set", result.active_set, shape)
    if result.lottery:
        _check_mixture("lottery", result.lottery.mixture, shape)
    if result.held_out:
        _check_held_out(result.held_out, result.radius)


def _check_bounds(result: Result) -> None:
    lower, upper = result.lower_bound, result.upper_bound
    own, other = (lower, upper) if result.sense == "min" else (upper, lower)
    _require(other is None, f"its bound is on the wrong side for the sense {result.sense!r}")
    _require(own is not None or result.status != Status.OPTIMAL, "it is optimal without a bound")
    _require(lower is None or not lower > result.objective, "lower_bound is above the objective")
    _require(upper is None or not upper < result.objective, "upper_bound is below the objective")


def _check_columns(name: str, table: dict[str, Array], columns: list[str]) -> None:
    for column in columns:
        _require(column in table, f"{name} lacks the column {column!r}")
    rows = table[columns[0]].size
    _require(all(each.shape == (rows,) for each in table.values()), f"the columns of {name} differ in length")


def _check_mixture(name: str, mixture: ActiveSet, shape: tuple[int, ...]) -> None:
    weights, columns = mixture.weights, mixture.columns
    inside = bool(((columns >= 0) & (columns < math.prod(shape))).all())
    _require(mixture.shape == shape and inside, f"{name} does not match the decision")
    _require(
        weights.ndim == columns.ndim == 1 and mixture.entries.shape == (weights.size, columns.size),
        f"the entries of {name} do not match its weights and columns",
    )
    _require(math.isclose(weights.sum(), 1, rel_tol=1e-6), f"the weights of {name} do not sum to 1")


def _check_held_out(found: HeldOut, radius: float | None) -> None:
    figures = (found.radii, found.objectives, found.fitted, found.costs, found.errors)
    shapes = {each.shape for each in figures} | {found.losses.shape[:-1]}
    _require(shapes == {(found.radii.size,)}, "held_out does not have one row for each radius")
    _require(1 <= found.folds <= found.losses.shape[1], "held_out has no scenario for a fold")
    _require(found.radius == radius and radius in found.radii, "held_out is not for the result's radius")
    if found.weights is not None:
        _require(found.weights.shape == found.losses.shape[1:], "held_out lacks a weight for a scenario")
        sums_to_one = math.isclose(found.weights.sum(), 1, rel_tol=1e-6)
        _require(sums_to_one and found.weights.min() >= 0, "the weights of held_out are not probabilities")


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
