"""What a solve returns: plain data that pickles."""

import math
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray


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


def relative_gap(objective: float, bound: float) -> float:
    """`objective − bound` over the larger of their sizes."""
    if objective <= bound:
        return 0.0
    return math.inf if bound == -math.inf else (objective - bound) / max(abs(objective), abs(bound))


@dataclass(frozen=True, eq=False)
class ActiveSet:
    """A hull point as a mixture of vertices. Only the coordinates that some vertex uses are stored."""

    weights: NDArray[np.float64]  # (k,), positive, summing to 1
    columns: NDArray[np.int64]  # (c,)
    entries: NDArray[np.float64]  # (k, c)
    shape: tuple[int, ...]  # of one vertex

    @classmethod
    def at(cls, point: NDArray[np.float64]) -> "ActiveSet":
        columns = np.flatnonzero(point)
        return cls(np.ones(1), columns, point.reshape(1, -1)[:, columns], point.shape)

    @property
    def vertices(self) -> NDArray[np.float64]:
        """One vertex a row, in the order of `weights`."""
        return self._expand(self.entries)

    def vertex(self, index: int) -> NDArray[np.float64]:
        return self._expand(self.entries[index : index + 1])[0]

    @property
    def point(self) -> NDArray[np.float64]:
        return self._expand(self.weights[None] @ self.entries)[0]

    def _expand(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        dense = np.zeros((len(rows), math.prod(self.shape)))
        dense[:, self.columns] = rows
        return dense.reshape(-1, *self.shape)


@dataclass(frozen=True, eq=False)
class Lottery:
    """Drawing a decision at random, out of the adversary's sight, can have a lower worst case than any one."""

    mixture: ActiveSet = field(repr=False)
    objective: float  # the worst case of the expected loss

    @property
    def decisions(self) -> NDArray[np.float64]:
        return self.mixture.vertices

    @property
    def probabilities(self) -> NDArray[np.float64]:
        return self.mixture.weights


@dataclass(frozen=True, eq=False)
class Progress:
    """What a progress callback receives. `gap` is NaN under the stochastic methods."""

    iteration: int
    seconds: float
    value: float
    gap: float
    point: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Result:
    """A decision, what it costs and what is known about it. `docs/reference.md` defines every field."""

    decision: NDArray[np.float64]
    relaxed: NDArray[np.float64] = field(repr=False)
    objective: float
    objective_is_exact: bool
    lower_bound: float | None
    status: Status
    engine: str
    method: str
    iterations: int
    seconds: float
    history: dict[str, NDArray[np.float64]] = field(repr=False)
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

    @property
    def gap(self) -> float | None:
        """The proven relative gap, or None without a bound or an exact objective."""
        if self.lower_bound is None or not self.objective_is_exact:
            return None
        return relative_gap(self.objective, self.lower_bound)

    def summary(self) -> str:
        """A few lines for a person to read."""
        objective = f"{self.objective:.8g}" + ("" if self.objective_is_exact else " (estimated)")
        rows = [("status", f"{self.status}: {self.status.meaning}")]
        if self.radius:
            rows += [
                ("objective", f"{objective}, the worst case inside the ball (not a forecast)"),
                ("empirical", f"{self.empirical:.8g} on the scenarios as given"),
                ("radius", f"{self.radius:g} ({self.metric} metric, {self.estimator} estimator)"),
            ]
        else:
            rows.append(("objective", objective))
        if self.lower_bound is not None:
            gap = "" if self.gap is None else f" (gap {self.gap:.3%})"
            rows.append(("lower bound", f"{self.lower_bound:.8g}{gap}"))
        if self.lottery and self.lottery.objective < self.objective and len(self.lottery.probabilities) > 1:
            drawn = f"by drawing one of {len(self.lottery.probabilities)} decisions at random"
            rows.append(("lottery", f"{self.lottery.objective:.8g} {drawn}"))
        nodes = f"{self.nodes} nodes, " if self.nodes else ""
        effort = f"{self.iterations} iterations, {nodes}{self.seconds:.3g} s"
        rows.append(("solved by", f"{self.method} on the {self.engine} engine, {effort}"))
        rows += [("note", note) for note in self.notes]
        return "\n".join(f"{label:<12} {text}" for label, text in rows)
