"""The scenario weights that a user gives: their checks, and how many scenarios they amount to."""

import sys
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, Indices, as_numbers
from pyfw_wdro.errors import InputError, NonFiniteError
from pyfw_wdro.scenarios.table import is_frame


def checked_weights(what: str, given: Any, scenarios: Any, count: int) -> Array | None:
    """A read-only copy of `given` (count,), in the order of the rows of `scenarios`, which are in the user's form."""
    if given is None:
        return None
    if _is_series(given):
        if is_frame(scenarios) or _is_series(scenarios):
            given = _matched(what, given, scenarios.index)
        given = given.to_numpy(object, na_value=np.nan) if given.hasnans else given
    weights = as_numbers(what, given).astype(float)
    if weights.shape != (count,):
        raise InputError(f"{what} has shape {weights.shape}; expected one for each of {count} scenarios.")
    if not np.isfinite(weights).all():
        row = np.isfinite(weights).argmin()
        raise NonFiniteError(
            f"{what} holds {weights[row]} for scenario {row}. Use 0 to leave a scenario out."
        )
    if weights.min() < 0:
        row = (weights < 0).argmax()
        raise InputError(f"{what} holds {weights[row]:g} for scenario {row}; a weight cannot be negative.")
    with np.errstate(over="ignore"):
        total = weights.sum()
    if total == 0:
        raise InputError(f"Every number in {what} is zero; at least one scenario needs a positive weight.")
    if total == np.inf:
        raise InputError(
            f"The sum of {what} overflows. Only their ratios count, so divide them by the largest."
        )
    weights.flags.writeable = False
    return weights


def positive_rows(weights: Array | None) -> Indices | None:
    """The rows whose probability is above 0, or None if all are. A tiny weight may round to a probability of 0."""
    if weights is None:
        return None
    positive = weights / weights.sum() > 0
    return None if positive.all() else np.flatnonzero(positive)


def _is_series(given: object) -> bool:
    return "pandas" in sys.modules and isinstance(given, sys.modules["pandas"].Series)


def _matched(what: str, series: Any, index: Any) -> Any:
    """`series` in the order of `index`, which must have the same labels."""
    if series.index.equals(index):
        return series
    remedy = f"Pass {what}.to_numpy() to match them by position."
    if not (series.index.is_unique and index.is_unique):
        raise InputError(
            f"{what} cannot be matched to the scenarios by an index with repeated labels. {remedy}"
        )
    places = series.index.get_indexer(index)
    if (places < 0).any():
        raise InputError(
            f"{what} has no entry for the scenario labelled {index[places < 0].tolist()[0]!r}. {remedy}"
        )
    if len(series) > len(index):
        stray = series.index.delete(places).tolist()[0]
        raise InputError(f"{what} has an entry for {stray!r}, which labels no scenario. {remedy}")
    return series.iloc[places]


def effective_count(weights: Array) -> float:
    """Kish's effective sample size of `weights` (N,). Rounding never puts it below a whole number that it equals."""
    if not weights.any():
        return 0.0
    relative = weights / weights.max()
    return round(float(relative.sum() ** 2 / (relative @ relative)), 9)
