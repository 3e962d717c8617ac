"""The scenario weights that a user gives, checked and in the order of the rows."""

from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array, Indices, as_numbers
from pyfw_wdro.errors import InputError, NonFiniteError
from pyfw_wdro.scenarios.row_labels import in_row_order
from pyfw_wdro.scenarios.table import Table


def checked_weights(
    what: str, given: Any, scenarios: Any, count: int, table: Table | None = None
) -> Array | None:
    """A read-only copy of `given` (count,) in the order of the rows, or else of the table's own probabilities.

    `scenarios` are in the user's form, and `table` is what was read from them, if that is at hand.
    """
    table = scenarios if table is None and isinstance(scenarios, Table) else table
    own = None
    if table is not None and table.weights is not None:
        own = _checked("The column of probabilities", table.weights, count)
    if given is None:
        return own
    weights = _checked(what, in_row_order(what, given, scenarios, count, table), count)
    # A copy of a problem passes the table's probabilities back in, which is no conflict.
    if own is not None and not np.allclose(weights / weights.sum(), own / own.sum(), rtol=1e-12, atol=0):
        raise InputError(
            f"The scenarios have a column of probabilities, from which {what} differ. Leave out one of the two."
        )
    return weights


def _checked(what: str, given: Any, count: int) -> Array:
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
