"""One part of sharded scenarios: what it holds, and how its worker reads it."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.arrays import Indices, Shape, as_numbers
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import is_frame
from pyfw_wdro.scenarios.federation import Weighting
from pyfw_wdro.scenarios.names import columns_like, own_names
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.scenarios.tabular.findings import Finding

SEPARATE_WEIGHTS = (
    "Sharded scenarios cannot hold their own probabilities. Take that column out, and pass it as weights."
)


@dataclass(frozen=True, eq=False)
class Part:
    """Some rows and columns of the array, frame or table that a Dask future holds."""

    future: Any
    number: int  # its place among the parts as they were given
    rows: slice | Indices
    columns: Indices | None = None  # None is all of them, as they stand
    weights: Any = None  # a future of the weights of its `rows`; None where they are equal
    # Those that federated fits have used. Every copy of the part shares this list.
    weightings: list[Weighting] = field(default_factory=list)

    def on(self, rows: Indices) -> "Part":
        """Some of its rows. Consecutive ones stay a slice, which the worker reads without a copy."""
        rows = rows + (self.rows.start or 0) if isinstance(self.rows, slice) else self.rows[rows]
        consecutive = (np.diff(rows) == 1).all()
        return replace(self, rows=slice(int(rows[0]), int(rows[-1]) + 1) if consecutive else rows)

    def places(self, count: int) -> Indices:
        """The places of its `count` rows in the future's content."""
        return np.arange(count) + (self.rows.start or 0) if isinstance(self.rows, slice) else self.rows

    def with_columns(self, order: Sequence[int]) -> "Part":
        return replace(self, columns=np.array(order) if self.columns is None else self.columns[list(order)])


class PartLayout(NamedTuple):
    """All that a worker says about a part before any fit. It holds no value of a row."""

    shape: Shape
    names: list[Hashable] | None = None  # of the columns of numbers
    columns: Indices | None = None  # where those stand in a frame
    findings: Sequence[Finding] = ()  # for each of those, whether it may count or weigh the rows
    left_out: Sequence[str] = ()  # the frame's other columns


def layout_of(content: Any, number: int) -> PartLayout:
    """The shape and the column names of part `number`. This runs on the worker."""
    if is_frame(content):
        from pyfw_wdro.scenarios.tabular.parts import columns_of

        kept, findings, left_out = columns_of(content)
        names = list(content.columns[kept])
        return PartLayout((len(content), len(kept)), names, np.array(kept, np.int64), findings, left_out)
    if isinstance(content, Table) and content.weights is not None:
        raise InputError(SEPARATE_WEIGHTS)
    if isinstance(content, Table) and content.names:
        return PartLayout(content.values.shape, list(content.names))
    with suppress(InputError):  # its text quotes the cell that is not a number
        return PartLayout(as_numbers("A part", content).shape)
    raise InputError(
        f"Part {number} of the scenarios must be a frame, or an array of real numbers with none masked."
    )


def rows_of(content: Any, rows: slice | Indices, columns: Indices | None) -> NDArray[Any]:
    """The numbers of a part. This runs on the worker."""
    if is_frame(content):
        from pyfw_wdro.scenarios.tabular.parts import values_of

        return values_of(content.iloc[rows, columns])
    values = as_numbers("A part of the scenarios", content)[rows]
    return values if columns is None else values[:, columns]


def doubts_in(layouts: Sequence[PartLayout]) -> dict[Hashable, Finding]:
    """The named columns that every part finds may count or weigh its rows, with the least certain finding."""
    found = [dict(zip(each.names or (), each.findings, strict=False)) for each in layouts]
    doubts = {}
    for name in found[0]:
        findings = [own[name] for own in found if name in own]
        if all(finding.certainty for finding in findings):
            doubts[name] = min(findings, key=lambda finding: finding.certainty or 0)
    return doubts


def matched(parts: Sequence[Part], layouts: Sequence[PartLayout]) -> list[Part]:
    """`parts`, each with its columns in the order of the first."""
    first, wanted = parts[0].number, layouts[0].names
    found = []
    for part, (shape, names, columns, *_) in zip(parts, layouts, strict=True):
        part = replace(part, columns=columns)
        whose = f"Part {part.number} of the scenarios"
        if names and wanted and names != wanted:
            part = part.with_columns(columns_like(whose, names, wanted))
            # The reverse match refuses a part with further columns.
            columns_like(f"Part {first} of the scenarios", wanted, names)
        elif (own_names(names) is None) != (own_names(wanted) is None):
            raise InputError(
                f"Of parts {first} and {part.number} of the scenarios, only one names its columns."
            )
        if shape[1:] != layouts[0].shape[1:]:
            raise InputError(
                f"Every part must hold scenarios of one shape; part {first} has shape {layouts[0].shape}, "
                f"and part {part.number} has {shape}."
            )
        found.append(part)
    return found
