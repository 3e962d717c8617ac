"""Where a table's scenarios start. They are the rows that look alike; what stands above them is no scenario."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.rows import Row
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.dates import may_be_date
from pyfw_wdro.scenarios.tabular.durations import is_duration
from pyfw_wdro.scenarios.tabular.numbers import is_number

_MOST_ROWS = 1000  # above the first scenario
# So many rows with numbers are looked at: fewer in a wide table, and more than lines of metadata in a narrow one.
_FEWEST_ROWS, _ENOUGH_ROWS, _ENOUGH_CELLS = 6, 80, 1500


class Kind(Enum):
    """Of the first cell of a row."""

    GAP = auto()
    NUMBER = auto()
    DATE = auto()
    TEXT = auto()
    HEADING = auto()


def is_value(cell: str) -> bool:
    return is_number(cell) or is_duration(cell)


def has_value(cells: Iterable[str]) -> bool:
    # Most headings start with a letter, which is quicker to see.
    return any(is_value(cell) for cell in cells if not cell[:1].isalpha())


def is_title(row: Row) -> bool:
    return sum(map(bool, row.cells)) == 1 and not has_value(row.cells)


def are_names(cells: Iterable[str]) -> bool:
    """Whether the numbers among `cells` could be identifiers, which have only digits."""
    return all(cell.isdecimal() or not is_value(cell) for cell in cells)


def kind_of(cell: str) -> Kind:
    if words.is_gap_mark(cell):
        return Kind.GAP
    if is_value(cell):
        return Kind.NUMBER
    if may_be_date(cell):
        return Kind.DATE
    is_heading = words.is_index(cell) or words.is_item(cell) or cell.lower() in ("key", "name", "label")
    return Kind.HEADING if is_heading else Kind.TEXT


def top_rows(rows: Iterable[Row], end: int | None = None) -> list[Row]:
    """The first rows, up to a few dozen that hold numbers."""
    top: list[Row] = []
    count = cells = 0
    for row in rows:
        has_enough = count >= _ENOUGH_ROWS or (count >= _FEWEST_ROWS and cells >= _ENOUGH_CELLS)
        if has_enough or len(top) == _MOST_ROWS or (end and row.line >= end):
            break
        top.append(row)
        if has_value(row.cells):
            count, cells = count + 1, cells + len(row.cells)
    return top


@dataclass(frozen=True)
class Top:
    """The first rows of a table, and what its usual scenario looks like."""

    rows: list[Row]
    margin: int  # empty columns on the left
    kind: Kind
    usual: Row  # a row of the commonest length among those whose first cell is of that kind

    @classmethod
    def of(cls, rows: list[Row]) -> "Top":
        numeric = [row for row in rows if has_value(row.cells)]
        if not numeric:
            raise InputError("The file holds no numbers. If its cells are not told apart, pass --separator.")
        margin = min(next(at for at, cell in enumerate(row.cells) if cell) for row in numeric)
        # Long rows count more, so that lines such as 'Station, 12' above a short table do not outvote it.
        kinds, lengths = Counter[Kind](), Counter[int]()
        for row in reversed(numeric):
            kind = kind_of(row.cells[margin])
            kinds[kind] += 0 if kind in (Kind.GAP, Kind.HEADING) else len(row.cells) ** 2
        kind = kinds.most_common(1)[0][0]
        alike = [row for row in reversed(numeric) if kind_of(row.cells[margin]) is kind]
        for row in alike:
            lengths[len(row.cells)] += len(row.cells)
        length = lengths.most_common(1)[0][0]
        return cls(rows, margin, kind, next(row for row in alike if len(row.cells) == length))

    @property
    def width(self) -> int:
        return len(self.usual.cells)

    def corner(self, row: Row) -> str:
        return row.cells[self.margin] if len(row.cells) > self.margin else ""

    def is_wide(self, row: Row) -> bool:
        """Whether `row` has a cell for most of the columns, as a header has and a title has not."""
        filled = [place for place, cell in enumerate(self.usual.cells) if cell]
        numeric = [place for place in filled[:100] if is_value(self.usual.cells[place])]
        named = sum(place < len(row.cells) and bool(row.cells[place]) for place in numeric)
        return 2 * named > len(numeric) or 2 * sum(map(bool, row.cells)) > len(filled)

    def first_scenario(self) -> int:
        """The place of the first row that may be a scenario: the first usual one, or a damaged one above it."""
        first = next(at for at, row in enumerate(self.rows) if self._is_usual(row))
        for at in reversed(range(first)):
            if self._is_damaged(at):
                first = at
            elif not (at and is_title(self.rows[at]) and self._is_alike(self.rows[at - 1])):
                break
        return first

    def _is_alike(self, row: Row) -> bool:
        """Whether `row` starts with a date or a number as the scenarios do, and holds further numbers."""
        starts_alike = kind_of(self.corner(row)) is self.kind and self.kind is not Kind.TEXT
        return starts_alike and has_value(row.cells[self.margin + 1 :])

    def _is_usual(self, row: Row) -> bool:
        return (
            len(row.cells) >= self.width and kind_of(self.corner(row)) is self.kind and has_value(row.cells)
        )

    def _is_damaged(self, at: int) -> bool:
        """Whether a row right above the scenarios is one of them, though it has gaps or a faulty label."""
        row = self.rows[at]
        kind, others = kind_of(self.corner(row)), row.cells[self.margin + 1 :]
        header = next(
            (each for each in self.rows[max(0, at - 2) : at][::-1] if len(each.cells) >= self.width), None
        )
        if not has_value(row.cells):
            if header is not None and self.is_wide(header) and self._lacks_only_numbers(row):
                return True
            is_dated = kind is Kind.DATE and self.kind is Kind.DATE
            is_full = kind is Kind.GAP and self.kind is Kind.NUMBER and len(row.cells) >= self.width
            return (is_dated or is_full) and all(map(words.is_gap_mark, others))
        if kind is self.kind:
            # Under no header, a word and one number are metadata, such as 'Station, 12'.
            return header is not None or kind is not Kind.TEXT or len(others) > 1
        if kind is Kind.HEADING:
            return False
        # A header of identifiers has nothing but titles above it, or the other levels of a pivot table.
        if header is not None and self.is_wide(header) and not self._is_level(header):
            return len(row.cells) >= self.width or kind is Kind.GAP
        return self.kind is Kind.NUMBER and not are_names(row.cells)

    def _lacks_only_numbers(self, row: Row) -> bool:
        """Whether `row` has a date where the scenarios have theirs, and no different names over their numbers."""
        pairs = list(zip(row.cells, self.usual.cells, strict=False))
        names = {cell for cell, usual in pairs if is_value(usual) and not words.is_gap_mark(cell)}
        return len(names) < 2 and any(kind_of(cell) is kind_of(usual) is Kind.DATE for cell, usual in pairs)

    def _is_level(self, row: Row) -> bool:
        """Whether `row` repeats its names, as the upper level of a pivot table does."""
        names = row.cells[self.margin + 1 :]
        return len(set(names)) < len(names) and not words.is_gap_mark(names[0])
