"""ERM against the robust decision, with intervals on the difference."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, blocks
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import HeldOut, Result, figure
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.validation.measures import cvar, resample
from pyfw_wdro.validation.shifts import shifted_losses

TRAINING, HELD_OUT, TEST = "training", "held-out folds", "test"
SHIFTS = (0.5, 1.0, 2.0)
_FEWEST = 5  # rows, below which no interval is given


@dataclass(frozen=True)
class Difference:
    """`low` and `high` are a 95% interval for `robust − erm`. They are NaN with fewer than five scenarios."""

    data: str
    measure: str
    erm: float
    robust: float
    low: float
    high: float

    @property
    def verdict(self) -> str:
        if abs(self.robust - self.erm) <= 1e-9 * abs(self.erm) and not self.high - self.low > 1e-9 * abs(
            self.erm
        ):
            return "same"
        return "better" if self.high < 0 else "worse" if self.low > 0 else "unclear"


@dataclass(frozen=True, eq=False)
class Comparison:
    verdict: str
    differences: tuple[Difference, ...] = field(repr=False)
    # For each kind of data: ERM's row, then the robust decision's.
    losses: dict[str, Array] = field(repr=False)
    shifts: dict[str, float] = field(repr=False)  # the size of each generated shift
    erm: Result = field(repr=False)
    robust: Result = field(repr=False)
    path: HeldOut | None = field(repr=False)

    def table(self) -> list[tuple[Hashable, Any]]:
        """Columns, as (heading, cells)."""
        names = [*(each.name for each in fields(Difference)), "verdict"]
        return [(name, [getattr(row, name) for row in self.differences]) for name in names]

    def summary(self) -> str:
        lines = [f"{'data':<22}{'measure':<14}{'ERM':>12}{'robust':>12}  {'95% interval of the change':<28}"]
        for row in self.differences:
            interval = "" if np.isnan(row.low) else f"{row.low:+.4g} to {row.high:+.4g}"
            lines.append(
                f"{row.data:<22}{row.measure:<14}{row.erm:>12.6g}{row.robust:>12.6g}  {interval:<28}{row.verdict}"
            )
        return "\n".join([*(line.rstrip() for line in lines), self.verdict])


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
    generator, decisions = np.random.default_rng(seed), [each.decision.reshape(-1) for each in (erm, robust)]
    base = problem.data if test is None else test
    samples = {TRAINING: np.array([[problem.data.losses(z)] for z in decisions])}
    if path:
        samples[HELD_OUT] = path.losses[[0, path.place], None]
    if test is not None:
        samples[TEST] = np.array([[base.losses(z)] for z in decisions])
    sizes = {
        f"shift of {size:g} sd": float(size) for size in shifts if base.local and problem.data.deviation.any()
    }
    if sizes:
        samples |= zip(
            sizes, shifted_losses(problem, base, decisions, list(sizes.values()), generator), strict=True
        )
    ordered = path is None or path.ordered
    rows = [
        row
        for name, losses in samples.items()
        for row in _differences(name, losses, level, ordered, generator)
    ]
    same = np.allclose(decisions[0], decisions[1], rtol=1e-6, atol=1e-6 * np.abs(decisions[0]).max())
    flat = {name: losses.reshape(2, -1) for name, losses in samples.items()}
    return Comparison(_verdict(rows, same, sizes), tuple(rows), flat, sizes, erm, robust, path)


def _differences(
    name: str, losses: Array, level: float, ordered: bool, generator: np.random.Generator
) -> list[Difference]:
    """`losses` has shape (2, repeats, rows). The bootstrap keeps a row's repeats together."""
    labels, count = ("mean", "median", f"quantile {level:g}", f"CVaR {level:g}"), losses.shape[2]

    def measure(sample: Array) -> Array:
        return np.array(
            [sample.mean(axis=-1), *np.quantile(sample, [0.5, level], axis=-1), cvar(sample, level)]
        )

    figures, ends = measure(losses.reshape(2, -1)), np.full((2, len(labels)), np.nan)
    if count >= _FEWEST:
        changes = []
        for part in blocks(min(1000, max(200, 10**6 // losses[0].size)), losses.size, 2**20):
            rows = resample(count, ordered, generator, part.stop - part.start)
            drawn = measure(losses[:, :, rows].swapaxes(1, 2).reshape(2, len(rows), -1))
            changes.append(drawn[:, 1] - drawn[:, 0])
        ends = np.quantile(np.hstack(changes), [0.025, 0.975], axis=1)
    return [
        Difference(name, label, *figures[at].tolist(), *ends[:, at].tolist())
        for at, label in enumerate(labels)
    ]


def _verdict(rows: list[Difference], same: bool, shifts: dict[str, float]) -> str:
    """Judged on the mean and the CVaR of real data that neither solve saw."""
    if same:
        return "Robustness did not help: the robust decision is the same as ERM's."
    judged = {name: [row for row in rows if row.data == name][::3] for name in (TEST, HELD_OUT, *shifts)}
    real = judged[TEST] or judged[HELD_OUT]
    if not real:
        text = "Whether robustness helped is unknown: there is no test data, and too little to hold any out."
    else:
        where = "the test data" if judged[TEST] else "the held-out folds"
        mean, tail = (row.verdict for row in real)
        if "better" in (mean, tail):
            opening = "Robustness was a trade" if "worse" in (mean, tail) else "Robustness helped"
        else:
            opening = "Robustness did not help" + ("" if "worse" in (mean, tail) else " measurably")
        text = f"{opening} on {where}: {' and '.join(map(_phrase, real))}."
    if helped := [size for name, size in shifts.items() if judged[name][0].verdict == "better"]:
        text += f" Under generated shifts, its mean is lower at {min(helped):g} standard deviation(s)."
    elif shifts:
        text += " No generated shift makes its mean clearly lower."
    return text


def _phrase(row: Difference) -> str:
    doubt = " (within chance)" if row.verdict == "unclear" else ""
    return f"the {row.measure} went from {figure(row.erm)} to {figure(row.robust)}{doubt}"
