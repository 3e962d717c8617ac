"""Empirical risk minimisation (ERM) against the robust decision, with intervals on the difference."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from pyfw_wdro.ambiguity.radius import FEWEST_TO_HOLD_OUT
from pyfw_wdro.arrays import Array, Indices, blocks
from pyfw_wdro.errors import NoRecourseError
from pyfw_wdro.planner.maximisation import mirrored, mirrored_folds
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import WORDING, HeldOut, Result, Wording, figure, negative, signed_range
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.sample_size import effective_count
from pyfw_wdro.scenarios.tails import excesses
from pyfw_wdro.validation.measures import quantiles, resample
from pyfw_wdro.validation.shifts import shifted_losses

TRAINING, HELD_OUT, TEST = "training", "held-out folds", "test"
SHIFTS = (0.5, 1.0, 2.0)
_FEWEST = 5  # the effective number of rows below which no interval is given


@dataclass(frozen=True)
class Difference:
    """One measure of both decisions on one kind of data."""

    data: str
    measure: str
    erm: float
    robust: float
    # A 95% interval for `robust − erm`. It is NaN with fewer than five scenarios.
    low: float
    high: float
    verdict: str  # on the robust decision: "better", "worse", "same" or "unclear"


@dataclass(frozen=True, eq=False)
class Comparison:
    """ERM against the robust decision, as `compare` returns it. Under ``sense="max"`` every figure is a gain.

    Attributes
    ----------
    verdict
        Whether robustness helped, in a plain sentence. It goes by the mean and the CVaR on the test data, or else on
        the held-out folds.
    differences
        A row for each kind of data and each of the mean, median, quantile and CVaR. It has `data`, `measure`, `erm`,
        `robust`, a 95% interval from `low` to `high` for ``robust − erm``, and a `verdict` of one word.
    losses
        For each kind of data, shape (2, scenarios): ERM's losses, and then the robust decision's. Scenarios of
        weight 0 are left out.
    shifts
        For each generated shift among those kinds, its size in standard deviations.
    erm, robust
        The two results.
    path
        The folds along a path of radii, as a `HeldOut`. None with fewer than ten scenarios.
    weights
        For each kind of data whose scenarios are weighted, their probabilities, of shape (scenarios,).
    level
        That of the quantile and the CVaR. For a gain, the quantile is the one at ``1 − level``.
    remarks
        A sentence for each kind of data that could not be scored. The verdict ends in them.
    noun
        What the verdict and the plots call the figures, such as "return". By default they are costs or gains.

    Examples
    --------
    >>> costs = np.random.default_rng(0).gamma(4, 1, (20, 3))
    >>> comparison = fw.compare(fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), costs, fw.Wasserstein(1.0)))
    >>> row = comparison.differences[0]
    >>> row.data, row.measure, row.erm <= row.robust
    ('training', 'mean', True)
    """

    verdict: str = field(init=False)
    differences: tuple[Difference, ...] = field(repr=False)
    losses: dict[str, Array] = field(repr=False)
    shifts: dict[str, float] = field(repr=False)
    erm: Result = field(repr=False)
    robust: Result = field(repr=False)
    path: HeldOut | None = field(repr=False)
    weights: dict[str, Array] = field(repr=False)
    level: float = field(repr=False)
    remarks: tuple[str, ...] = field(default=(), repr=False)
    noun: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        vars(self)["verdict"] = " ".join([_verdict(self), *self.remarks])

    @property
    def is_certain(self) -> bool:
        """Whether the objective has one scenario and a radius of 0, so that robustness plays no part in it."""
        return not self.robust.radius and self.losses[TRAINING].shape[1] == 1

    @property
    def decisions_agree(self) -> bool:
        """Whether the robust decision is ERM's, but for rounding."""
        return _agree(self.erm.decision, self.robust.decision)

    @property
    def words(self) -> Wording:
        """The words for the figures of this comparison."""
        words = WORDING[self.robust.sense]
        return words._replace(loss=self.noun, losses=f"{self.noun}s", cost=self.noun) if self.noun else words

    def table(self) -> list[tuple[Hashable, Any]]:
        """`differences` as columns (heading, cells), for `export`."""
        return [
            (each.name, [getattr(row, each.name) for row in self.differences]) for each in fields(Difference)
        ]

    def summary(self) -> str:
        """`differences` as a table for a person to read, and then the verdict.

        Returns
        -------
        str

        Examples
        --------
        >>> print(fw.compare(fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), [[1.0, 2.0]])).summary())
        data        measure    ERM    robust  95% interval of the change
        training    mean         1         1  same
        ...
        The objective has one scenario and no ambiguity, so there is nothing to compare with ERM.
        """
        return "\n".join([*self.lines(), self.verdict])

    def lines(self) -> list[str]:
        """The table of `summary`, line by line."""
        lines = [f"{'data':<22}{'measure':<14}{'ERM':>12}{'robust':>12}  {'95% interval of the change':<28}"]
        for row in self.differences:
            interval = "" if np.isnan(row.low) else interval_text(row, 4)
            figures = f" {figure(row.erm, 6):>11} {figure(row.robust, 6):>11}"
            lines.append(f"{row.data:<22}{row.measure:<14}{figures}  {interval:<27} {row.verdict}")
        return [line.rstrip() for line in lines]


@dataclass(frozen=True)
class _Sample:
    """Both decisions on one kind of data."""

    losses: Array  # (2, repeats, rows); a generated shift moves each row several times
    weights: Array | None  # (rows,)

    @property
    def effective_count(self) -> float:
        return self.losses.shape[2] if self.weights is None else effective_count(self.weights)


def compared(
    problem: Problem,
    erm: Result,
    robust: Result,
    path: HeldOut | None,
    test: Scenarios | None,
    shifts: Sequence[float],
    level: float,
    seed: int | None,
) -> Comparison:
    """Score two results of a minimisation on each kind of data. Shifts start from `test`, if there is one."""
    generator = np.random.default_rng(seed)
    decisions = [each.decision.reshape(-1) for each in (erm, robust)]

    def scored(data: Scenarios) -> _Sample:
        return _Sample(np.array([[data.losses(z)] for z in decisions]), data.given_weights)

    samples = {TRAINING: scored(problem.data)}
    if path:
        samples[HELD_OUT] = _Sample(path.losses[[0, path.place], None], path.weights)
    remarks = []
    if test is not None:
        try:
            samples[TEST] = scored(test)
        except NoRecourseError:
            remarks.append(_without_recourse(test, decisions))
    base, sizes = test if test and TEST in samples else problem.data, {}
    if len(shifts) and base.local and problem.data.deviation.any():
        sizes = {f"shift of {size:g} sd": float(size) for size in shifts}
        try:
            losses, weights = shifted_losses(problem, base, decisions, list(sizes.values()), generator)
            samples |= {name: _Sample(each, weights) for name, each in zip(sizes, losses, strict=True)}
        except NoRecourseError:
            sizes = {}
            remarks.append(
                "Generated shifts are left out, since they reach scenarios without a feasible recourse."
            )
    ordered = path is None or path.ordered
    agree = _agree(erm.decision, robust.decision)
    return Comparison(
        differences=tuple(
            # A solver's rounding is no difference. The folds have decisions of their own.
            replace(row, verdict="same") if agree and name != HELD_OUT else row
            for name, sample in samples.items()
            for row in _differences(name, sample, level, ordered, generator)
        ),
        losses={name: sample.losses.reshape(2, -1) for name, sample in samples.items()},
        shifts=sizes,
        erm=erm,
        robust=robust,
        path=path,
        weights={
            name: np.tile(sample.weights, sample.losses.shape[1]) / sample.losses.shape[1]
            for name, sample in samples.items()
            if sample.weights is not None
        },
        level=level,
        remarks=tuple(remarks),
    )


def _agree(erm: Array, robust: Array) -> bool:
    return np.allclose(erm, robust, rtol=1e-6, atol=1e-6 * np.abs(erm).max())


def _without_recourse(test: Scenarios, decisions: Sequence[Array]) -> str:
    """Says which of ERM's decision and the robust one cannot be scored on the `test` scenarios."""
    failed = []
    for name, z in zip(("ERM's decision", "the robust decision"), decisions, strict=True):
        try:
            test.losses(z)
        except NoRecourseError:
            failed.append(name)
    return f"The test data is left out, since some of it has no feasible recourse under {' or under '.join(failed)}."


def in_gains(comparison: Comparison, noun: str | None = None) -> Comparison:
    """The comparison of a maximisation, from that of the minimisation which stood in for it. `noun` names the gain."""
    renamed = {_quantile_label(comparison.level): _quantile_label(1 - comparison.level)}
    differences = tuple(
        replace(
            row,
            measure=renamed.get(row.measure, row.measure),
            erm=negative(row.erm),
            robust=negative(row.robust),
            low=negative(row.high),
            high=negative(row.low),
        )
        for row in comparison.differences
    )
    return replace(
        comparison,
        differences=differences,
        losses={name: negative(losses) for name, losses in comparison.losses.items()},
        erm=mirrored(comparison.erm),
        robust=mirrored(comparison.robust),
        path=mirrored_folds(comparison.path),
        noun=noun,
    )


def interval_text(row: Difference, digits: int) -> str:
    """The interval of the change, with the sign of each end."""
    if row.verdict == "same":  # it holds only rounding errors
        return "no change"
    return signed_range(row.low, row.high, digits)


def worst_share(level: float) -> str:
    """The share of the scenarios that a CVaR at `level` averages, such as '5%'."""
    return f"{100 * (1 - level):g}%"


def _quantile_label(level: float) -> str:
    return f"quantile {level:g}"


def _differences(
    name: str, sample: _Sample, level: float, ordered: bool, generator: np.random.Generator
) -> list[Difference]:
    """The intervals come from a paired bootstrap, which keeps a row's repeats together."""
    labels = ("mean", "median", _quantile_label(level), f"CVaR {level:g}")
    losses = sample.losses
    _, repeats, count = losses.shape

    def measures(values: Array, rows: Indices) -> Array:
        """Along the last axis of `values`, which has all the repeats of `rows`."""
        weights = None
        if sample.weights is not None:
            weights = np.broadcast_to(np.tile(sample.weights[rows], repeats), values.shape)
        mean = np.average(values, axis=-1, weights=weights)
        cvar = np.average(excesses(values, level, weights), axis=-1, weights=weights)
        return np.array([mean, *quantiles(values, [0.5, level], weights), cvar])

    figures = measures(losses.reshape(2, -1), np.arange(count))
    intervals = np.full((len(labels), 2), np.nan)
    if sample.effective_count >= _FEWEST:
        draws, changes = min(1000, max(200, 10**6 // losses[0].size)), []
        for part in blocks(draws, losses.size, 2**20):
            rows = resample(count, ordered, generator, part.stop - part.start)
            drawn = measures(losses[:, :, rows].swapaxes(1, 2).reshape(2, len(rows), -1), rows)
            changes.append(drawn[:, 1] - drawn[:, 0])
        intervals = np.quantile(np.hstack(changes), [0.025, 0.975], axis=1).T
    return [
        Difference(name, label, erm, robust, low, high, verdict_word(erm, robust, low, high))
        for label, (erm, robust), (low, high) in zip(
            labels, figures.tolist(), intervals.tolist(), strict=True
        )
    ]


def verdict_word(erm: float, robust: float, low: float, high: float) -> str:
    rounding = 1e-9 * abs(erm)
    if abs(robust - erm) <= rounding and not high - low > rounding:  # the interval may be NaN
        return "same"
    if high < 0:
        return "better"
    return "worse" if low > 0 else "unclear"


def _verdict(comparison: Comparison) -> str:
    """It goes by the mean and the CVaR of real data that neither solve saw. Generated shifts only add a remark."""
    if comparison.is_certain:
        return "The objective has one scenario and no ambiguity, so there is nothing to compare with ERM."
    if not comparison.robust.radius and not comparison.robust.has_path:
        return "Robustness plays no part: the radius is 0, so the decision is ERM's."
    if comparison.decisions_agree:
        text = "Robustness did not help: the robust decision is the same as ERM's."
        if comparison.path and any(row.verdict != "same" for row in mean_and_cvar(comparison, HELD_OUT)):
            changes = _changes(comparison, HELD_OUT)
            text += f" The two differed on the held-out folds, which were solved on fewer rows: {changes}."
        return text
    if TEST in comparison.losses:
        text = _verdict_on("the test data", comparison, TEST)
    elif HELD_OUT in comparison.losses:
        text = _verdict_on("the held-out folds", comparison, HELD_OUT)
    else:
        text = "Whether robustness helped is unknown: neither test data nor held-out rows could be scored."
        if not comparison.remarks and comparison.losses[TRAINING].shape[1] < FEWEST_TO_HOLD_OUT:
            text = (
                "Whether robustness helped is unknown: there is no test data, and too little to hold any out."
            )
    mean, better, shifts = _mean_name(comparison), comparison.words.better, comparison.shifts
    if helped := [
        size for name, size in shifts.items() if mean_and_cvar(comparison, name)[0].verdict == "better"
    ]:
        unit = "standard deviation" if min(helped) == 1 else "standard deviations"
        text += (
            f" The robust {mean} is {better} than ERM's under a generated shift of {min(helped):g} {unit}."
        )
    elif shifts:
        text += f" No generated shift makes the robust {mean} clearly {better} than ERM's."
    return text


def mean_and_cvar(comparison: Comparison, data: str) -> tuple[Difference, Difference]:
    mean, *_, tail = (row for row in comparison.differences if row.data == data)
    return mean, tail


def _verdict_on(where: str, comparison: Comparison, data: str) -> str:
    words = {row.verdict for row in mean_and_cvar(comparison, data)}
    if "better" in words:
        opening = "Robustness was a trade-off" if "worse" in words else "Robustness helped"
    else:
        opening = "Robustness did not help" if "worse" in words else "Robustness did not help measurably"
    return f"{opening} on {where}: {_changes(comparison, data)}."


def _changes(comparison: Comparison, data: str) -> str:
    mean, tail = mean_and_cvar(comparison, data)
    if comparison.losses[data].shape[1] == 1:  # the CVaR of one scenario is its mean
        return _phrase(f"{comparison.words.cost} in its one scenario", mean)
    # Those who speak of returns quote a CVaR as a loss, so its meaning is spelt out.
    name = (
        f"mean of the worst {worst_share(comparison.level)} ({tail.measure})"
        if comparison.noun
        else tail.measure
    )
    return f"{_phrase(_mean_name(comparison), mean)} and {_phrase(name, tail)}"


def _mean_name(comparison: Comparison) -> str:
    return f"mean {comparison.noun}" if comparison.noun else "mean"


def _phrase(name: str, row: Difference) -> str:
    if row.verdict == "same":
        return f"the {name} stayed at {figure(row.erm)}"
    doubt = ""
    if row.verdict == "unclear":
        doubt = " (too few scenarios to rule out chance)" if np.isnan(row.low) else " (within chance)"
    digits = next((count for count in range(4, 12) if figure(row.erm, count) != figure(row.robust, count)), 4)
    return f"the {name} went from {figure(row.erm, digits)} to {figure(row.robust, digits)}{doubt}"
