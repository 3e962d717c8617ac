"""MPS and LP files. Each is checked and put in plain form, and HiGHS then reads it."""

from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from pyfw_wdro.errors import InputError
from pyfw_wdro.highs.reading import parse
from pyfw_wdro.io.instances import brief_errors, text_to_parse
from pyfw_wdro.io.models.lp import check_lp
from pyfw_wdro.io.models.mps import check_mps
from pyfw_wdro.io.models.plain import PlainFile
from pyfw_wdro.io.text import MOST_BYTES
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.models.linear.statement import Statement

_FORMATS = {".mps": check_mps, ".lp": check_lp}

# The fixed variables that writers add to carry a constant or to fill an empty row: Pyomo's, PuLP's and Gurobi's.
_PLACEHOLDERS = ("ONE_VAR_CONSTANT", "__dummy", "Constant")
# The rows that fix the first two.
_PLACEHOLDER_ROWS = {"c_e_ONE_VAR_CONSTANT": "ONE_VAR_CONSTANT", "_dummy": "__dummy"}


@brief_errors()
def read_file(path: Path) -> Statement:
    inner = Path(path.stem) if path.suffix.lower() == ".gz" else path
    suffix = inner.suffix.lower()
    if suffix not in _FORMATS:
        raise InputError(
            f"The name of a model file ends in .mps, .lp, .mps.gz or .lp.gz, and {path} does not."
        )
    return _without_placeholders(read_as(path, suffix, inner.stem)[0])


def read_as(path: Path, suffix: str, name: str) -> tuple[Statement, PlainFile]:
    """The model in a file of the format `suffix`, and its plain form. `name` is for a model that has none."""
    text = model_text(path)
    try:
        plain = _FORMATS[suffix](text)
    except InputError as error:
        raise type(error)(f"{path}, {error}") from None
    return _statement(plain, suffix, plain.name or name), plain


def model_text(path: Path) -> str:
    text = text_to_parse(path, MOST_BYTES)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return text


def _statement(plain: PlainFile, suffix: str, name: str) -> Statement:
    parsed = parse("\n".join([*plain.lines, ""]), suffix)
    formulation, rows = parsed.formulation, parsed.formulation.matrix
    if plain.tiny:
        entries = [(rows.row, rows.column, rows.value), tuple(zip(*plain.tiny, strict=True))]
        rows = Rows.sparse(len(rows.lower), entries, rows.lower, rows.upper)
    lower, upper = formulation.lower, formulation.upper
    lower[plain.binary] = np.maximum(lower[plain.binary], 0)
    upper[plain.binary] = np.minimum(upper[plain.binary], 1)
    return Statement(
        name=name,
        formulation=Formulation(lower, upper, formulation.integer, [rows]),
        costs=parsed.costs,
        constant=parsed.constant,
        sense=plain.sense,
        variables=tuple(plain.variables),
        rows=tuple(plain.rows),
    )


def _without_placeholders(statement: Statement) -> Statement:
    """Put each placeholder's value in its place, and drop the row that fixed it."""
    formulation, rows = statement.formulation, statement.formulation.matrix
    columns = {name: index for index, name in enumerate(statement.variables) if name in _PLACEHOLDERS}
    values = {
        column: formulation.lower[column]
        for column in columns.values()
        if formulation.lower[column] == formulation.upper[column]
    }
    kept_rows = np.ones(len(statement.rows), bool)
    for row, name in enumerate(statement.rows):
        if (column := columns.get(_PLACEHOLDER_ROWS.get(name, ""))) is not None:
            entries = rows.row == row
            fixes = rows.column[entries].tolist() == [column] and rows.value[entries] == 1
            if fixes and rows.lower[row] == rows.upper[row] == values.get(column, rows.lower[row]):
                values[column], kept_rows[row] = rows.lower[row], False
    if not values:
        return statement

    point, kept = np.zeros(len(statement.variables)), np.ones(len(statement.variables), bool)
    point[list(values)], kept[list(values)] = list(values.values()), False
    shift = rows.activity(point)
    rows = replace(rows, lower=rows.lower - shift, upper=rows.upper - shift)
    rows = rows.without(~kept).on(np.cumsum(kept) - 1).subset(np.flatnonzero(kept_rows))
    return replace(
        statement,
        formulation=Formulation(
            formulation.lower[kept], formulation.upper[kept], formulation.integer[kept], [rows]
        ),
        costs=statement.costs[kept],
        constant=statement.constant + float(statement.costs @ point),
        variables=tuple(compress(statement.variables, kept)),
        rows=tuple(compress(statement.rows, kept_rows)),
    )
