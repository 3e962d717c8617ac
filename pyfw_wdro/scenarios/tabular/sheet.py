"""A table's cells under their headings, before anything is decided about them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.tabular.numbers import plain_numbers, styled_numbers
from pyfw_wdro.spelling import Names, cell_text, heading_text, is_stored_number

_SAMPLED = 24  # cells, spread over a column, that show what kind of text it holds


@dataclass(frozen=True, eq=False)
class Column:
    """N cells. A workbook or a frame stores some as numbers, which no decimal mark can change."""

    heading: Hashable | None  # None where the table has no header
    stored: Array | None = None  # (N,), with NaN where a cell is empty or text
    text: Any = None  # N Arrow strings, with null where a cell is empty or stored as a number
    declared: Literal["times", "durations", None] = None  # by a frame's type
    in_index: bool = False  # of a frame, and so never part of a scenario

    def __len__(self) -> int:
        return len(self.text if self.stored is None else self.stored)

    @cached_property
    def plain(self) -> Array | None:
        """The numbers, if every cell is empty or is a number as programs write them."""
        if self.text is None:
            return self.stored
        numbers = plain_numbers(self.text, ".")
        return None if numbers is None else self._with_stored(numbers)

    @cached_property
    def with_point(self) -> Array:
        """The numbers under a decimal point, with NaN for each cell that is none."""
        return self._with_stored(styled_numbers(self.text, ".")) if self.plain is None else self.plain

    @cached_property
    def with_comma(self) -> Array:
        return self.with_point if self.text is None else self._with_stored(styled_numbers(self.text, ","))

    @cached_property
    def numbers(self) -> Array:
        """The numbers under whichever mark reads more cells, which show what the column is for."""
        if self.plain is not None:
            return self.plain
        missing = np.isnan(self.with_comma).sum()
        is_comma = missing == 0 or missing < np.isnan(self.with_point).sum()
        return self.with_comma if is_comma else self.with_point

    @cached_property
    def is_whole(self) -> bool:
        """Whether every cell is a whole number from 0 up."""
        return bool(
            np.isfinite(self.numbers).all() and (self.numbers >= 0).all() and not (self.numbers % 1).any()
        )

    @cached_property
    def cells(self) -> list[str]:
        """Each cell as trimmed text."""
        if self.stored is None and len(self) > _SAMPLED:
            codes, distinct = self.coded
            return np.array(distinct, object)[codes].tolist()
        texts = [None] * len(self) if self.text is None else self.text.to_pylist()
        numbers = [None] * len(self) if self.stored is None else self.stored.tolist()
        return [
            cell_text(number if text is None else text) for text, number in zip(texts, numbers, strict=True)
        ]

    @cached_property
    def coded(self) -> tuple[Indices, list[str]]:
        """For each row the place of its cell among the distinct ones, and those in the order in which they appear."""
        if self.text is None:
            codes, numbers = pd.factorize(self.stored, use_na_sentinel=False)
            return codes, list(map(cell_text, numbers.tolist()))
        text = (
            pc.utf8_trim_whitespace(self.text.fill_null(""))
            if self.stored is None
            else pa.array(self.cells, pa.string())
        )
        encoded = text.dictionary_encode()
        return encoded.indices.to_numpy().astype(np.int64), encoded.dictionary.to_numpy(
            zero_copy_only=False
        ).tolist()

    @cached_property
    def sample(self) -> list[str]:
        """Some cells that are not empty."""
        rows = np.unique(np.linspace(0, len(self) - 1, min(len(self), _SAMPLED)).astype(int))
        return [cell for cell in self.take(rows).cells if cell]

    def read(self, mark: str) -> Array:
        """The numbers under this decimal mark, with NaN for each cell that is none."""
        if self.text is None and self.stored is not None:
            return self.stored
        return self.with_point if mark == "." else self.with_comma

    def cell(self, row: int) -> str:
        return self.take(np.array([row])).cells[0]

    def take(self, rows: Indices) -> "Column":
        """The cells of some rows. The row −1 gives an empty cell."""
        stored = None if self.stored is None else np.where(rows < 0, np.nan, self.stored[rows])
        text = None if self.text is None else self.text.take(pa.array(rows, mask=rows < 0))
        return replace(self, stored=stored, text=text)

    def _with_stored(self, numbers: Array) -> Array:
        return numbers if self.stored is None else np.where(np.isnan(self.stored), numbers, self.stored)


def column_of(heading: Hashable | None, cells: Sequence[Any]) -> Column:
    """A column of Python objects, as a workbook or a frame of mixed types holds them."""
    stored = np.array([cell if is_stored_number(cell) else np.nan for cell in cells], dtype=float)
    texts = [None if is_stored_number(cell) else cell_text(cell) or None for cell in cells]
    return Column(heading, stored, pa.array(texts, pa.string()) if any(texts) else None)


@dataclass(frozen=True, eq=False)
class Sheet:
    """Columns of one length."""

    columns: Sequence[Column]
    lines: Indices | None = None  # of each row in its file
    separator: str | None = None  # of a text file
    mark: str | None = None  # the decimal mark, where the stored numbers of a text file were read with it
    remarks: tuple[str, ...] = ()  # for the line on what was read

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def take(self, rows: Indices) -> "Sheet":
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, columns=[column.take(rows) for column in self.columns], lines=lines)

    def noting(self, *remarks: str) -> "Sheet":
        return replace(self, remarks=(*self.remarks, *remarks))

    def codes(self, places: Sequence[int]) -> Indices:
        """For each row, the number of its combination of these columns' cells, in the order in which they appear."""
        codes = self.columns[places[0]].coded[0]
        for place in places[1:]:
            codes = pd.factorize(codes * len(self) + self.columns[place].coded[0])[0]
        return codes

    def tells_apart(self, places: Sequence[int]) -> bool:
        """Whether no two rows have the same cells in these columns."""
        return bool(self.codes(places).max() + 1 == len(self))

    def name(self, place: int) -> str:
        """A column as a message calls it."""
        column = self.columns[place]
        if column.in_index and column.heading is None:
            return f"'index level {place}'"
        return str(place + 1) if column.heading in (None, "") else repr(column.heading)

    def where(self, row: int, place: int, label: str | None = None) -> str:
        """A cell as a message starts with it: by its line in a file, and else by its row's label or number."""
        start = f"Row {label or row}" if self.lines is None else f"line {self.lines[row]}"
        return f"{start}, column {self.name(place)}"

    def find(self, name: Hashable, option: str) -> int | None:
        """The column that the user names in an option, if any: by its heading, or else by its number from 1."""
        place = self._names.place(name, f"The column in {option},")
        own = [place for place, column in enumerate(self.columns) if not column.in_index]
        if place is None and str(name).isdecimal() and 1 <= int(str(name)) <= len(own):
            return own[int(str(name)) - 1]
        return place

    def place(self, name: Hashable, option: str) -> int:
        """As `find`, for a column that must be there."""
        if (place := self.find(name, option)) is not None:
            return place
        hint = f" Did you mean {near!r}?" if (near := self._names.nearest(name)) else ""
        raise InputError(f"There is no column {name!r} for {option}.{hint}")

    @cached_property
    def _names(self) -> Names:
        return Names([heading_text(column.heading) for column in self.columns])
