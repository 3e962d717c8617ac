"""What is known of a table before it is read: what the user has said, and what the problem expects."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyfw_wdro.arrays import check_count
from pyfw_wdro.errors import InputError, check_choice

GAP_RULES = ("drop-rows", "drop-columns", "fill")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class Layout:
    """The user's answers where a table reads two ways. `read_table` describes each."""

    header: bool | None = None
    decimal: str | None = None
    table: int | None = None
    separator: str | None = None
    date_format: str | None = None
    gaps: str | None = None
    ignore: Sequence[Hashable] = ()
    keep: Sequence[Hashable] = ()
    item: Sequence[Hashable] = ()
    value: Hashable | None = None
    weights: Hashable | None = None
    test: Path | None = None  # of a command's test data, which is read with the same answers

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice("decimal mark", self.decimal, (".", ","))
        if self.table is not None:
            check_count("table", self.table)
        if self.gaps is not None:
            check_choice("rule for gaps", self.gaps, GAP_RULES)
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(str(self.separator).lower(), str(self.separator))
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
                raise InputError(f"The separator must be one character, 'tab' or 'space'; not {separator!r}.")
            object.__setattr__(self, "separator", separator)


@dataclass(frozen=True)
class Expected:
    """What the caller knows of the columns, which settles some doubts without a question."""

    names: Collection[Hashable] = ()  # headings that are sure to be part of a scenario
    width: int | None = None  # how many numbers a scenario has
    width_is_a_guess: bool = False  # a loss may take more or fewer numbers than the decision has
    assets: bool = False  # each column is one asset
    prices: bool = False  # returns are taken between the rows, so their order must be certain
    is_test: bool = False  # test data need not have the columns that are ignored or give the weights

    def knows(self, heading: Hashable | None) -> bool:
        return heading not in (None, "") and len(self.names) > 0 and heading in self.names


@contextmanager
def options_in_python() -> Iterator[None]:
    """Messages name the options of the command line. This adds where a Python program finds them."""
    try:
        yield
    except InputError as error:
        if " --" not in str(error):
            raise
        remedy = "In Python, fw.read_table takes a file or a frame, and has these options as keywords."
        separator = "\n" if "\n" in str(error) else " "
        raise type(error)(f"{error}{separator}{remedy}") from None
