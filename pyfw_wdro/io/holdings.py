"""Files that give assets a number or a word each: the weights that are held now, and the groups."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.rows import Row, sheets_in
from pyfw_wdro.spelling import Names, name_key

_WEIGHT_HEADINGS = ("weight", "weights", "holding", "holdings", "current")
_GROUP_HEADINGS = ("group", "sector")
_TOTALS = ("total", "sum")
_LARGEST_TOTAL = 1.5  # of weights; above it they are more likely percentages or amounts


class _AssetCell(NamedTuple):
    line: int
    asset: int
    cell: str


def read_holdings(path: Path, assets: Sequence[str], decimal: str | None = None) -> Array:
    """The weight of each of `assets`, which is 0 where the file has none. `25%` is 0.25."""
    # Arrow takes a moment to load, which a program that reads no table should not spend.
    import pyarrow as pa

    from pyfw_wdro.scenarios.tabular.numbers import is_number, styled_numbers

    entries = _entries(path, assets, "weight", _WEIGHT_HEADINGS, is_number)
    cells = pa.array([each.cell for each in entries], pa.string())
    # No weight reaches 1,000, so a comma cannot group thousands.
    mark = decimal or ("," if any("," in each.cell for each in entries) else ".")
    weights = np.zeros(len(assets))
    for entry, weight in zip(entries, styled_numbers(cells, mark), strict=True):
        if not np.isfinite(weight):
            raise InputError(
                f"{path}, line {entry.line}: the weight of {assets[entry.asset]!r} is {entry.cell!r}, and not a number."
            )
        weights[entry.asset] = weight
    if abs(weights.sum()) > _LARGEST_TOTAL:
        raise InputError(
            f"{path}: the weights add up to {weights.sum():g}. Give each as a share, such as 0.25 or 25%."
        )
    return weights


def read_groups(path: Path, assets: Sequence[str]) -> list[str | None]:
    """The group of each of `assets`, which is None where the file has none."""
    groups: list[str | None] = [None] * len(assets)
    for entry in _entries(path, assets, "group", _GROUP_HEADINGS, bool):
        groups[entry.asset] = entry.cell or None
    return groups


def _entries(
    path: Path, assets: Sequence[str], noun: str, headings: Sequence[str], fits: Callable[[str], bool]
) -> list[_AssetCell]:
    """The cell beside each name, or below it. `fits` says whether a cell could be a `noun`."""
    names = Names(assets)
    rows = _one_asset_a_row(path, names)
    width = max(len(row.cells) for row in rows)
    rows = [Row(row.line, row.cells + [""] * (width - len(row.cells))) for row in rows]
    # On a tie the last column wins, since a row counter stands before the names.
    named = max(reversed(range(width)), key=lambda at: sum(row.cells[at] in names for row in rows))
    first = next(at for at, row in enumerate(rows) if row.cells[named] in names)
    above, body = rows[:first], rows[first:]
    columns = [at for at in range(width) if at != named and any(fits(row.cells[at]) for row in body)]
    headed = [at for at in columns if any(name_key(row.cells[at]) in headings for row in above)]
    columns = headed or [at for at in columns if at > named] or columns
    if len(columns) != 1:
        raise InputError(f"{path} needs one column beside the assets' names, or one that is headed '{noun}'.")
    column, entries, seen = columns[0], list[_AssetCell](), dict[int, int]()
    # A row above the first known name is a title or a header, unless it looks like the others.
    stray = [row for row in above if _is_like_an_entry(row, named, column, body, names)]
    if headed:  # a row of units has no name
        header = max(row.line for row in above if name_key(row.cells[column]) in headings)
        stray = [row for row in above if row.line > header and row.cells[named]]
    for row in (*stray, *body):
        name, cell = row.cells[named], row.cells[column]
        asset = names.place(name, f"{path}, line {row.line}:")
        if asset is None and (name_key(name) in _TOTALS or not cell):
            continue
        if asset is None:
            near = names.nearest(name)
            hint = f"Did you mean {near!r}?" if near else f"They are such as {assets[0]!r}."
            raise InputError(f"{path}, line {row.line}: {name!r} is none of the assets. {hint}")
        if seen.setdefault(asset, len(entries)) != len(entries):
            raise InputError(f"{path}, line {row.line}: {name!r} is listed twice. Keep one.")
        entries.append(_AssetCell(row.line, asset, cell))
    return entries


def _one_asset_a_row(path: Path, names: Names) -> list[Row]:
    """The first sheet that names an asset. It is transposed if the names run along the row above its last."""
    for sheet in sheets_in(path).values():
        rows = list(sheet)
        counts = [sum(cell in names for cell in set(row.cells)) for row in rows]
        if not any(counts):
            continue
        if len(rows) < 2 or counts[-2] < 2 or any(counts[:-2]) or counts[-1] >= counts[-2]:
            return rows
        header, last = rows[-2:]
        cells = last.cells + [""] * (len(header.cells) - len(last.cells))
        return [Row(last.line, [name, cell]) for name, cell in zip(header.cells, cells, strict=False)]
    raise InputError(f"{path} names none of the assets, which are such as {names[0]!r}.")


def _is_like_an_entry(row: Row, named: int, column: int, body: Sequence[Row], names: Names) -> bool:
    """Whether its cell is a number or a group that comes again, or its name is nearly an asset's."""
    from pyfw_wdro.scenarios.tabular.numbers import is_number

    name, cell = row.cells[named], row.cells[column]
    if not name or not cell:
        return False
    if is_number(cell) or any(cell == other.cells[column] for other in body):
        return True
    is_heading = name_key(name) in ("asset", "name", "ticker", "symbol")
    return not is_heading and names.nearest(name) is not None
