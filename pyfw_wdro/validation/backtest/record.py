"""What a back-test returns: plain data."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.result import (
    WORDING,
    Sense,
    Status,
    WeightSetting,
    Wording,
    counted,
    figure,
    label_text,
    negative,
    signed_range,
    tabulated,
)

POLICY, ERM = "policy", "ERM"


class Change(NamedTuple):
    """One measure of the policy against one baseline."""

    against: str
    measure: str
    baseline: float
    policy: float
    # A 95% interval for `policy − baseline`. It is NaN with fewer than five rows.
    low: float
    high: float
    verdict: str  # on the policy: "better", "worse", "same" or "unclear"


@dataclass(frozen=True, eq=False)
class Backtest:
    """D decisions and their losses on T rows, as `backtest` returns them. Under ``sense="max"`` these are gains.

    Attributes
    ----------
    losses
        Shape (T,) under each name: "policy" for the problem itself, "ERM", and each baseline.
    decisions
        Shape (D, …) under the same names.
    changes
        A row for each baseline and each of the mean, the CVaR and the problem's objective. It has `against`,
        `measure`, `baseline`, `policy`, a 95% interval from `low` to `high` for ``policy − baseline``, and a `verdict`
        of one word.
    rows, labels
        Shape (T,): the numbers of the rows that were scored, oldest first; and their dates or labels, or None.
    starts
        Shape (D,): the place in `rows` from which each decision stood.
    radii, weightings
        For each of the policy's decisions: its radius, and its `WeightSetting` or None.
    statuses
        The `Status` of each of those solves.
    status
        `Status.INTERRUPTED` if Ctrl-C ended the back-test early, `Status.TIME_LIMIT` if some solve of any kind was
        cut short, and otherwise `Status.CONVERGED`.
    weights
        Shape (T,): the rows' own probabilities, by which every figure is weighted. None if they are equal.
    window, every, level, sense, seconds, notes
        The settings, the time in all, and sentences on anything unusual.
    noun
        What a command calls the gain, such as "return". Otherwise None.

    Examples
    --------
    >>> costs = [[1.0, 2.0]] * 4 + [[3.0, 2.0]] * 6
    >>> run = fw.backtest(fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), costs), window=3, every=2)
    >>> run.losses["policy"], run.starts
    (array([1., 3., 3., 3., 2., 2., 2.]), array([0, 2, 4, 6]))
    """

    losses: dict[str, Array] = field(repr=False)
    decisions: dict[str, Array] = field(repr=False)
    changes: tuple[Change, ...] = field(repr=False)
    rows: Indices = field(repr=False)
    labels: tuple[str, ...] | None = field(repr=False)
    starts: Indices = field(repr=False)
    radii: Array = field(repr=False)
    weightings: tuple[WeightSetting | None, ...] = field(repr=False)
    statuses: tuple[Status, ...] = field(repr=False)
    status: Status
    weights: Array | None = field(repr=False)
    window: int | None
    every: int
    level: float
    seconds: float
    notes: tuple[str, ...] = ()
    sense: Sense = "min"
    noun: str | None = field(default=None, repr=False)

    @property
    def words(self) -> Wording:
        """The words for the figures of this back-test."""
        words = WORDING[self.sense]
        return words._replace(cost=self.noun) if self.noun else words

    @property
    def verdict(self) -> str:
        """How the policy did against each baseline, in a sentence each."""
        names = dict.fromkeys(row.against for row in self.changes)
        return " ".join(self._verdict_against(name) for name in names)

    def in_gains(self, noun: str | None = None) -> "Backtest":
        """The back-test of a maximisation, from that of the minimisation which stood in for it."""
        changes = tuple(
            row._replace(
                baseline=negative(row.baseline),
                policy=negative(row.policy),
                low=negative(row.high),
                high=negative(row.low),
            )
            for row in self.changes
        )
        losses = {name: negative(each) for name, each in self.losses.items()}
        return replace(self, changes=changes, losses=losses, sense="max", noun=noun)

    def mean_of(self, name: str, rows: slice) -> float:
        """The mean loss under `name` over a part of `rows`."""
        return float(
            np.average(self.losses[name][rows], weights=None if self.weights is None else self.weights[rows])
        )

    def table(self) -> list[tuple[Hashable, Any]]:
        """Each row's loss under each name as columns (heading, cells), for `export`."""
        return [("row", self.labels or self.rows), *self.losses.items()]

    def summary(self) -> str:
        """The settings, `changes` as a table, and the verdict, for a person to read.

        Returns
        -------
        str

        Examples
        --------
        >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0]] * 10)
        >>> print(fw.backtest(problem, window=4, every=3).summary())
        decisions    2, one every 3 rows, each from the 4 rows before it
        scored on    6 rows
        ...
        """
        width = max(len(label_text(name)) for name in ("against", *self.losses)) + 2
        measures = max(len(row.measure) for row in self.changes) + 2
        lines = [
            f"{'against':<{width}}{'measure':<{measures}}{'baseline':>12}{'policy':>12}  95% interval of the change"
        ]
        for row in self.changes:
            names = f"{label_text(row.against):<{width}}{row.measure:<{measures}}"
            figures = f" {figure(row.baseline, 6):>11} {figure(row.policy, 6):>11}"
            lines.append(f"{names}{figures}  {interval_of(row):<27} {row.verdict}")
        return "\n".join([tabulated(self.facts()), "", *lines, self.verdict])

    def facts(self) -> list[tuple[str, str]]:
        """What was done, as (label, text)."""
        past = "all the rows" if self.window is None else f"the {counted(self.window, 'row')}"
        pace = "row" if self.every == 1 else f"{self.every:,} rows"
        span = f", from {label_text(self.labels[0])} to {label_text(self.labels[-1])}" if self.labels else ""
        facts = [
            ("decisions", f"{len(self.starts):,}, one every {pace}, each from {past} before it"),
            ("scored on", counted(len(self.rows), "row") + span),
        ]
        if self.radii.any():
            low, middle, high = np.quantile(self.radii, [0, 0.5, 1], method="lower")
            facts.append(
                ("radius", f"{low:.3g}" if low == high else f"{low:.3g} to {high:.3g}, median {middle:.3g}")
            )
        if settings := [each for each in self.weightings if each]:
            usual = max(settings, key=settings.count)
            facts.append(("weights", f"{usual} in {settings.count(usual):,} of the decisions"))
        ends = ", ".join(f"{self.statuses.count(each):,} {each}" for each in dict.fromkeys(self.statuses))
        facts.append(("solves", f"{ends}; {self.seconds:.3g} s in all"))
        return facts + [("note", note) for note in self.notes]

    def _verdict_against(self, name: str) -> str:
        rows = [row for row in self.changes if row.against == name]
        verdicts = {row.verdict for row in rows}
        if verdicts == {"same"}:
            return f"The policy did the same as {label_text(name)}."
        outcome = "did not differ measurably from"
        if "better" in verdicts:
            outcome = "was a trade-off against" if "worse" in verdicts else "beat"
        elif "worse" in verdicts:
            outcome = "did worse than"
        phrases = [
            f"a {row.measure} of {figure(row.policy)} against {figure(row.baseline)}"
            + (" (within chance)" if row.verdict == "unclear" and not np.isnan(row.low) else "")
            for row in rows
        ]
        return f"The policy {outcome} {label_text(name)} in its {self.words.cost}: {', '.join(phrases)}."


def interval_of(row: Change) -> str:
    if row.verdict == "same":
        return "no change"
    return "too few rows" if np.isnan(row.low) else signed_range(row.low, row.high, 4)
