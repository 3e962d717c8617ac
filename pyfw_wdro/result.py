"""What a solve returns: plain data that can be pickled and saved."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from pyfw_wdro import storage
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.files import File

Sense = Literal["min", "max"]
Figures = TypeVar("Figures", float, Array)


class Wording(NamedTuple):
    """The words in which the figures of one sense are reported."""

    sign: float  # a figure times this is a loss
    loss: str
    losses: str
    cost: str
    better: str
    worse: str
    bound: str


WORDING = {
    "min": Wording(1.0, "loss", "losses", "cost", "lower", "higher", "lower bound"),
    "max": Wording(-1.0, "gain", "gains", "gain", "higher", "lower", "upper bound"),
}


class Status(StrEnum):
    """Why a solve ended. Only `OPTIMAL` is a proof. Each status equals its own name in lower case.

    Attributes
    ----------
    OPTIMAL
        The decision is proved to be within `tolerance` of the best.
    CONVERGED
        The search found nothing better.
    STALLED
        No step made progress, though a gap remains.
    ITERATION_LIMIT
        The solve reached `max_iterations`, or the default effort of the search for a proof.
    TIME_LIMIT, INTERRUPTED
        It was stopped by `time_limit`, or by Ctrl-C or the callback. The decision is the best so far.

    Examples
    --------
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0]])
    >>> fw.solve(problem).status == fw.Status.OPTIMAL == "optimal"
    True
    """

    OPTIMAL = "optimal"
    CONVERGED = "converged"
    STALLED = "stalled"
    ITERATION_LIMIT = "iteration_limit"
    TIME_LIMIT = "time_limit"
    INTERRUPTED = "interrupted"

    @property
    def meaning(self) -> str:
        """The status in a sentence."""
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
    """A number for a person: a large one in full, and any other to `digits` significant digits."""
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value:.{digits}g}"


def signed_range(low: float, high: float, digits: int) -> str:
    """An interval of a change, with the sign of each end."""
    return " to ".join(f"{'-' if end < 0 else '+'}{figure(abs(end), digits)}" for end in (low, high))


def counted(count: int, noun: str) -> str:
    """'1 row', or '2,000 rows'."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def tabulated(rows: Iterable[tuple[str, str]]) -> str:
    """Rows of (label, text) as lines, with the texts in one column."""
    return "\n".join(f"{label:<12} {text}" for label, text in rows)


def negative(figures: Figures) -> Figures:
    """`−figures`, except that 0 stays 0, where plain negation gives the −0.0 that would show in print."""
    return 0.0 - figures


def relative_gap(objective: float, bound: float) -> float:
    """For a minimisation: `objective − bound`, over the larger of their sizes."""
    if objective <= bound:
        return 0.0
    return math.inf if bound == -math.inf else (objective - bound) / max(abs(objective), abs(bound))


@dataclass(frozen=True, eq=False)
class ActiveSet:
    """A point of the convex hull as a mixture of vertices. `solve` and `minimize` take one as `start`.

    Attributes
    ----------
    weights
        Shape (k,): the positive weight of each vertex. They sum to 1.
    columns
        Shape (c,): the flat indices of the coordinates that some vertex uses. No others are stored.
    entries
        Shape (k, c): each vertex at those coordinates.
    shape
        The shape of one vertex.

    Examples
    --------
    >>> mixture = fw.ActiveSet(np.array([0.25, 0.75]), np.array([0, 2]), np.eye(2), (3,))
    >>> mixture.point
    array([0.25, 0.  , 0.75])
    >>> mixture.vertices
    array([[1., 0., 0.],
           [0., 0., 1.]])
    """

    weights: Array
    columns: Indices
    entries: Array
    shape: tuple[int, ...]

    @classmethod
    def at(cls, point: Array) -> "ActiveSet":
        """The mixture whose only vertex is `point`."""
        columns = np.flatnonzero(point)
        return cls(np.ones(1), columns, point.reshape(1, -1)[:, columns], point.shape)

    @property
    def vertices(self) -> Array:
        """Shape (k, *shape), in the order of `weights`."""
        return self._expand(self.entries)

    def vertex(self, index: int) -> Array:
        """One of `vertices`, without building the others."""
        return self._expand(self.entries[index : index + 1])[0]

    @property
    def point(self) -> Array:
        """The weighted mean of the vertices."""
        return self._expand(self.weights[None] @ self.entries)[0]

    def _expand(self, rows: Array) -> Array:
        dense = np.zeros((len(rows), math.prod(self.shape)))
        dense[:, self.columns] = rows
        return dense.reshape(-1, *self.shape)


@dataclass(frozen=True, eq=False)
class Lottery:
    """A randomised decision. Drawn out of the adversary's sight, it can have a better worst case than any single one.

    Attributes
    ----------
    mixture
        The decisions and their probabilities, as an `ActiveSet`.
    objective
        The worst case of the expected loss (or gain) of the draw.

    Examples
    --------
    >>> ball = fw.Wasserstein(1.0, metric="identity")
    >>> result = fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 1.0]], ball))
    >>> result.objective, round(result.lottery.objective, 3), result.lottery.probabilities.round(3)
    (2.0, 1.707, array([0.5, 0.5]))
    """

    mixture: ActiveSet = field(repr=False)
    objective: float

    @property
    def decisions(self) -> Array:
        """Shape (k, *decision.shape): the feasible decisions that are drawn from."""
        return self.mixture.vertices

    @property
    def probabilities(self) -> Array:
        """Shape (k,): the probability of each of `decisions`."""
        return self.mixture.weights


@dataclass(frozen=True, eq=False)
class Progress:
    """What the `callback` of a solve receives at each iteration on the convex hull.

    Attributes
    ----------
    iteration
        Its number, from 0.
    seconds
        The time since the solve began.
    value
        The method's objective at `point`. It is a gain under ``sense="max"``.
    gap
        The method's absolute gap, in the units of `value`. It is NaN under a method that has none, and an
        estimate under one that samples.
    point
        The iterate, in the shape of the feasible set.

    Examples
    --------
    >>> seen = []
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), [[1.0, 2.0]])
    >>> _ = fw.solve(problem, callback=seen.append)
    >>> seen[-1].value, seen[-1].point
    (1.0, array([1., 0.]))
    """

    iteration: int
    seconds: float
    value: float
    gap: float
    point: Array


@dataclass(frozen=True)
class WeightSetting:
    """What the rules in `pyfw_wdro.weights` came to. With None throughout, the weights are equal.

    Attributes
    ----------
    half_life
        That of `Recent`, in rows. None if age does not count.
    method
        That of `Similar`: "forest" or "neighbours". None if the features do not count.
    bandwidth
        The least number of rows in a leaf or a neighbourhood.

    Examples
    --------
    >>> costs, weights = [[1.0, 2.0], [4.0, 2.0]], fw.weights.Recent(half_life=1)
    >>> result = fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), costs, weights=weights))
    >>> print(result.weighting)
    a half-life of 1 row
    """

    half_life: float | None = None
    method: str | None = None
    bandwidth: int | None = None

    def __str__(self) -> str:
        parts = []
        if self.half_life is not None:
            parts.append(f"a half-life of {self.half_life:g} row{'' if self.half_life == 1 else 's'}")
        if self.method == "forest":
            parts.append(f"similarity in a random forest with {self.bandwidth} or more rows a leaf")
        elif self.method:
            parts.append(f"the {self.bandwidth} nearest neighbours")
        return " and ".join(parts) or "equal weights"


@dataclass(frozen=True, eq=False)
class HeldOut:
    """What decisions cost, or gain, on scenarios that they were not solved on.

    Attributes
    ----------
    radius
        The result's own radius.
    radii
        Shape (R,): the radii at which the folds were solved, in ascending order.
    objectives
        Shape (R,): the robust objective, on average over the folds.
    fitted
        Shape (R,): the objective at radius 0 of the folds' decisions, on the rows that they were solved on.
    costs
        Shape (R,): the same figure on the held-out rows.
    errors
        Shape (R,): the standard error of `costs`.
    losses
        Shape (R, H): the loss (or gain) in each held-out scenario.
    measure
        What `costs` are, in words, such as "mean".
    folds
        How many folds finished.
    ordered
        Whether each fold was scored on rows later than its own.
    weights
        Shape (H,): the probability of each held-out scenario. None when they are equal.
    interval
        Shape (2,): the ends of `Result.interval`.
    horizon
        The number of later rows that `interval` is for.
    drifts
        Whether the scenarios were found to drift, so that `interval` allows for more of it.
    default
        The radius that cross-validation takes unless the folds argue against it. None where it did not choose.

    Examples
    --------
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0]] * 12)
    >>> found = fw.solve(problem, held_out=True).held_out
    >>> found.costs, found.losses.shape, found.folds
    (array([1.]), (1, 6), 3)
    """

    radius: float
    radii: Array = field(repr=False)
    objectives: Array = field(repr=False)
    fitted: Array = field(repr=False)
    costs: Array = field(repr=False)
    errors: Array = field(repr=False)
    losses: Array = field(repr=False)
    measure: str
    folds: int
    ordered: bool
    weights: Array | None = field(default=None, repr=False, metadata=storage.required_since(2))
    interval: Array | None = field(default=None, repr=False, metadata=storage.required_since(4))
    horizon: int | None = field(default=None, metadata=storage.required_since(4))
    drifts: bool = field(default=False, metadata=storage.required_since(4))
    default: float | None = field(default=None, repr=False, metadata=storage.required_since(4))

    @property
    def place(self) -> int:
        """The index of `radius` in `radii`."""
        return int(np.abs(self.radii - self.radius).argmin())


@dataclass(frozen=True, eq=False)
class Result:
    """A decision, its objective, and what is known about it.

    It is plain data. It shares nothing with the problem, and reading, saving or pickling it solves nothing. Every
    figure is in the units of the loss, and is a gain under ``sense="max"``.

    Attributes
    ----------
    decision
        A feasible solution, in the shape of the feasible set.
    relaxed
        The point of the convex hull at which the continuous relaxation ended, in the same shape.
    objective
        The unsmoothed worst case at `decision`. It is not a forecast; `expected` is.
    objective_is_exact
        False where `objective` is an estimate.
    lower_bound, upper_bound
        The proven bound on the best objective, or None. Only a minimisation has the first, and only a maximisation the
        second.
    status
        Why the solve ended, as a `Status`.
    engine, method, estimator
        The names of those that were used.
    iterations, nodes, seconds
        The iterations on the hull, the nodes of branch and bound, and the time in all.
    history
        An array for each of "iteration", "seconds", "value", "gap" and "bound", with an entry for each iteration.
        `solve` adds "multiplier" and "effective_samples". Under a method that samples, the values and the gaps are
        estimates; only "bound" is ever proven.
    search
        The same for branch and bound: "nodes", "seconds", "value" and "bound". None where it did not run.
    lottery
        For a linear loss on a discrete set, the best randomised decision, as a `Lottery`; or None.
    frank_wolfe_gap
        The gap at `relaxed`. It bounds nothing unless the problem is convex.
    active_set
        `relaxed` as a mixture of vertices, under a method that keeps one.
    smoothed
        The objective with any entropic smoothing, which is no guarantee.
    empirical
        The objective at radius 0, on the scenarios as given.
    ambiguity, radius, metric
        The name of the ambiguity set, its radius, and the name of a Wasserstein ball's metric.
    multiplier
        The multiplier λ of a Wasserstein ball's transport budget.
    notes
        Sentences on anything unusual.
    labels
        The user's own name for each coordinate of the decision, or None.
    held_out
        The folds, as a `HeldOut`. They are solved for a radius that the data chooses, and under ``held_out=True``.
    sense
        "min" or "max".
    reading
        One line on what was read from a file or a frame: the rows and their dates, the columns, how they were
        matched, and what was left out. None for a plain array.
    row_weights, weighting
        Under a rule from `pyfw_wdro.weights`: the probability that it gave each scenario, of shape (N,), and its
        `WeightSetting`. Otherwise both are None.

    Examples
    --------
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0]] * 10)
    >>> result = fw.solve(problem, held_out=True)
    >>> result.chosen, result.objective, result.expected
    ({0: 1.0}, 1.0, 1.0)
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
    reading: str | None = field(default=None, repr=False, metadata=storage.required_since(3))
    row_weights: Array | None = field(default=None, repr=False, metadata=storage.required_since(4))
    weighting: WeightSetting | None = field(default=None, metadata=storage.required_since(4))

    @property
    def bound(self) -> float | None:
        """The proven bound in either sense: `lower_bound` of a minimisation, or `upper_bound` of a maximisation."""
        return self.lower_bound if self.sense == "min" else self.upper_bound

    @property
    def gap(self) -> float | None:
        """The proven relative gap, from 0 up. None without a bound or an exact objective."""
        if self.bound is None or not self.objective_is_exact:
            return None
        sign = WORDING[self.sense].sign
        return relative_gap(sign * self.objective, sign * self.bound)

    @property
    def expected(self) -> float | None:
        """The cost (or gain) to expect: the objective at radius 0, on held-out scenarios. None without folds."""
        return float(self.held_out.costs[self.held_out.place]) if self.held_out else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """A 90% prediction interval around `expected`, for the next `held_out.horizon` rows. It is no bound."""
        if self.held_out is None or self.held_out.interval is None:
            return None
        low, high = self.held_out.interval.tolist()
        return low, high

    @property
    def has_path(self) -> bool:
        """Whether folds were solved along a path of radii that starts at 0."""
        found = self.held_out
        return found is not None and len(found.radii) > 1 and found.radii[0] == 0

    @property
    def chosen(self) -> dict[Hashable, float]:
        """The coordinates of the decision that are not 0, under the user's own labels. Equal labels are added up."""
        (_, names), (_, values) = self.table()
        found: dict[Hashable, float] = {}
        for name, value in zip(names, values, strict=True):
            found[name] = found.get(name, 0.0) + value
        return found

    def table(self) -> list[tuple[Hashable, Any]]:
        """`chosen` as columns (heading, cells), for `export`. Without labels, a coordinate is named by its index."""
        flat = self.decision.reshape(-1)
        used = np.flatnonzero(flat).tolist()
        return [("name", self.names_of(used)), ("value", flat[used].tolist())]

    def names_of(self, coordinates: list[int]) -> list[Hashable]:
        """The label of each of these coordinates of the flattened decision, or else its index."""
        if self.labels:
            return [self.labels[at] for at in coordinates]
        if self.decision.ndim == 1:
            return list(coordinates)
        indices = np.unravel_index(np.array(coordinates, int), self.decision.shape)
        return list(map(tuple, np.transpose(indices).tolist()))

    def save(self, path: File) -> None:
        """Write the whole result as versioned JSON, which `load` reads.

        Parameters
        ----------
        path
            The file to write. An existing one is replaced only once the new one is whole.

        Examples
        --------
        >>> fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0]])).save("result.json")
        """
        storage.save(path, self)

    def summary(self) -> str:
        """A few lines for a person to read.

        Returns
        -------
        str

        Examples
        --------
        >>> print(fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0]])).summary())
        status       optimal: proved to be within the tolerance of the best decision
        objective    1
        ...
        """
        return tabulated(self.rows())

    def rows(self) -> list[tuple[str, str]]:
        """The lines of the summary as (label, text)."""
        words = WORDING[self.sense]
        objective = f"{self.objective:.8g}" + ("" if self.objective_is_exact else " (estimated)")
        rows = [("status", f"{self.status}: {self.status.meaning}")]
        if self.radius:
            kind = f"{self.metric} metric, {self.estimator} estimator" if self.metric else self.ambiguity
            rows += [
                ("objective", f"{objective}, the worst case inside the {set_name(self)} (not a forecast)"),
                *self._forecast(),
                ("empirical", f"{self.empirical:.8g} on the scenarios as given"),
                ("radius", f"{self.radius:g} ({kind})"),
            ]
        else:
            rows.append(("objective", objective))
            if self.radius is not None:  # `minimize` has no scenarios to hold out
                rows += self._forecast()
        if self.row_weights is not None:
            effective = figure(1 / float(self.row_weights @ self.row_weights), 3)
            rows.append(
                ("weights", f"{self.weighting}; the {len(self.row_weights):,} rows count as {effective}")
            )
        if self.bound is not None:
            gap = "" if self.gap is None else f" (gap {self.gap:.3%})"
            rows.append((words.bound, f"{self.bound:.8g}{gap}"))
        lottery = self.lottery
        if (
            lottery
            and len(lottery.probabilities) > 1
            and words.sign * (lottery.objective - self.objective) < 0
        ):
            drawn = f"by drawing one of {len(lottery.probabilities)} decisions at random"
            rows.append(("lottery", f"{lottery.objective:.8g} {drawn}"))
        work = [counted(self.iterations, "iteration")] if self.iterations or not self.nodes else []
        if self.nodes:
            work.append(f"{counted(self.nodes, 'node')} of branch and bound")
        effort = ", ".join([*work, f"{self.seconds:.3g} s"])
        rows.append(("solved by", f"{self.method} on the {self.engine} engine, {effort}"))
        if self.reading:
            rows.append(("read", label_text(self.reading)))
        return rows + [("note", note) for note in self.notes]

    def _forecast(self) -> list[tuple[str, str]]:
        rows, found = [("expected", self._expectation())], self.held_out
        if found and found.horizon and self.interval:
            low, high = (figure(end, 5) for end in self.interval)
            span = (
                "the next row"
                if found.horizon == 1
                else f"the {found.measure} of the next {found.horizon:,} rows"
            )
            drift = ", which allows for the drift in the scenarios" if found.drifts else ""
            rows.append(("interval", f"{low} to {high}: a 90% prediction interval for {span}{drift}"))
        return rows

    def _expectation(self) -> str:
        found, words = self.held_out, WORDING[self.sense]
        if found is None:
            return "not estimated: solve(held_out=True) finds it, given 10 scenarios and the time for folds"
        cost, error = found.costs[found.place], found.errors[found.place]
        text = f"{figure(cost, 5)} ± {figure(error, 2)} on {found.losses.shape[1]} held-out scenarios"
        if found.weights is not None:
            text += ", by their weights"
        if found.measure != "mean":
            mean = np.average(found.losses[found.place], weights=found.weights)
            text += f" ({found.measure}; the mean alone is {mean:.5g})"
        if words.sign * (cost - self.objective) > 1e-9 * abs(self.objective):
            text += f"; this is {words.worse} than the objective, so plan for this figure"
        return text


def set_name(result: Result) -> str:
    """What to call the result's ambiguity set in a sentence. Only a Wasserstein ball has a metric."""
    return "ball" if result.metric else "ambiguity set"
