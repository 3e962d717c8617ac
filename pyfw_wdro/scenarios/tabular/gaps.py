"""Missing numbers. They are an error unless the user chooses what to do, and the reading then counts them."""

from dataclasses import replace

import numpy as np

from pyfw_wdro.errors import InputError, NonFiniteError
from pyfw_wdro.result import counted
from pyfw_wdro.scenarios.table import Table, listed
from pyfw_wdro.scenarios.tabular.filling import FEWEST_OBSERVED, filled


def refusal(table: Table, first: str, keeps_columns: bool) -> NonFiniteError:
    """The error for a table with NaN, with the options that would work. `first` describes its first gap."""
    missing = np.isnan(table.values)
    column = int(np.argwhere(missing)[0, 1])
    count = int(missing[:, column].sum())
    if count == len(table):
        first += ", and the column holds no number at all"
    elif count > 1:
        rows = f"its first {count:,}" if missing[:count, column].all() else f"{count:,} of its {len(table):,}"
        first += f", and the column is missing in {rows} rows"
    counts = (~missing).sum(axis=0)
    sparsest = int(counts.argmin())
    if table.names and sparsest != column and counts[sparsest] < min(FEWEST_OBSERVED, counts[column]):
        first += f". Column {table.names[sparsest]!r} has {counted(int(counts[sparsest]), 'number')} in all"
    observed = missing[~missing.all(axis=1)]
    offers = []
    if complete := int((~missing.any(axis=1)).sum()):
        offers.append(f"--gaps drop-rows to keep the {counted(complete, 'complete row')}")
    if not keeps_columns and 0 < (complete := int((~observed.any(axis=0)).sum())) < missing.shape[1]:
        offers.append(f"--gaps drop-columns to keep the {counted(complete, 'complete column')}")
    if observed.any() and counts.min() >= FEWEST_OBSERVED:
        offers.append(
            f"--gaps fill to fill {counted(int(observed.sum()), 'cell')}, which widens the uncertainty"
        )
    return NonFiniteError(f"{first}. Mend it{', or pass ' if offers else ''}{', or '.join(offers)}.")


def without_gaps(table: Table, rule: str) -> Table:
    """`table` after the user's rule. Under each, a row without any number is left out."""
    missing = np.isnan(table.values)
    dropped = missing.any(axis=1) if rule == "drop-rows" else missing.all(axis=1)
    if dropped.all():
        raise InputError(
            "Every row has a gap, so --gaps drop-rows leaves none. Pass --gaps drop-columns or --gaps fill."
        )
    if dropped.any():
        table = table.rows(np.flatnonzero(~dropped)).noting(
            f"left out {counted(int(dropped.sum()), 'row')} with gaps"
        )
        missing = missing[~dropped]
    sparse = missing.any(axis=0)
    if not sparse.any():
        return table
    names = table.names or range(1, missing.shape[1] + 1)
    affected = listed([names[place] for place in np.flatnonzero(sparse).tolist()])
    if rule == "drop-columns":
        if sparse.all():
            raise InputError(
                "Every column has a gap, so --gaps drop-columns leaves none. Pass --gaps drop-rows or --gaps fill."
            )
        remark = f"left out {counted(int(sparse.sum()), 'column')} with gaps ({affected})"
        return table.columns(np.flatnonzero(~sparse).tolist()).noting(remark)
    observed = (~missing).sum(axis=0)
    if observed.min() < FEWEST_OBSERVED:
        name = names[int(observed.argmin())]
        raise InputError(
            f"Column {name!r} has {counted(int(observed.min()), 'number')}, and filling its gaps takes "
            f"{FEWEST_OBSERVED}. Pass --ignore {name!r} or --gaps drop-columns."
        )
    remark = f"filled {counted(int(missing.sum()), 'cell')} in {affected}, with a wider spread"
    return replace(table.settled(), values=filled(table.values)).noting(remark)
