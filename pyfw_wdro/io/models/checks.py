"""The checks and conventions that a statement meets, whichever reader made it."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import EmptySetError, InputError, NonFiniteError, UnsupportedError
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.models.linear.statement import Statement

INFINITE = 1e20  # solvers and file formats take a bound of this size for no bound
_QUOTED = 80  # the most characters of the user's text that a message repeats


def checked(statement: Statement) -> Statement:
    """`statement` with distinct names, finite coefficients and true infinities, or an error that names the fault."""
    variables, row_names = _normalised(statement.variables), _numbered(_normalised(statement.rows))
    if not variables:
        raise InputError("The model has no variables.")
    for kind, names in (("variables", variables), ("rows", row_names)):
        if len(set(names)) < len(names):
            name, count = Counter(names).most_common(1)[0]
            raise InputError(f"The model has {count} {kind} named {name!r}. Give each its own name.")

    formulation, rows = statement.formulation, statement.formulation.matrix
    for entry in np.flatnonzero(~np.isfinite(rows.value))[:1]:
        variable, row = variables[rows.column[entry]], row_names[rows.row[entry]]
        raise NonFiniteError(f"The coefficient of {variable!r} in row {row!r} is {rows.value[entry]}.")
    for column in np.flatnonzero(~np.isfinite(statement.costs))[:1]:
        raise NonFiniteError(f"The cost of {variables[column]!r} is {statement.costs[column]}.")
    if not np.isfinite(statement.constant):
        raise NonFiniteError(f"The constant term of the objective is {statement.constant}.")

    lower, upper = _bounds("variable", variables, formulation.lower, formulation.upper)
    used = rows.value != 0
    limits = _bounds("row", row_names, rows.lower, rows.upper)
    rows = Rows(rows.row[used], rows.column[used], rows.value[used], *limits)
    return replace(
        statement,
        formulation=Formulation(lower, upper, formulation.integer, [rows]),
        costs=statement.costs + 0.0,
        constant=float(statement.constant) + 0.0,
        variables=variables,
        rows=row_names,
    )


def not_linear(where: str, term: object) -> UnsupportedError:
    """The error for a nonlinear `term`. `where` opens the sentence, as 'The objective' does."""
    return UnsupportedError(
        f"{where} has the nonlinear term {shortened(term)}. Only linear and mixed-integer linear models can be read."
    )


def not_supported(what: str) -> UnsupportedError:
    """The error for a part of a model that is neither a linear row nor a bound. `what` is a clause that names it."""
    return UnsupportedError(
        f"{what}, which cannot be read. Restate it with linear rows and continuous, integer or binary variables."
    )


def shortened(text: object) -> str:
    """`text` on one short line."""
    line = " ".join(str(text).split())
    return line if len(line) <= _QUOTED else line[:_QUOTED] + "…"


def _normalised(names: Sequence[str]) -> tuple[str, ...]:
    """Accents are composed, as they are in the headers of tables, so that equal names compare equal."""
    return tuple(unicodedata.normalize("NFC", name) for name in names)


def _numbered(names: tuple[str, ...]) -> tuple[str, ...]:
    """Rows that share a name become `name#1`, `name#2` and so on."""
    counts = Counter(names)
    seen: Counter[str] = Counter()
    numbered = list(names)
    for index, name in enumerate(names):
        if counts[name] > 1:
            seen[name] += 1
            numbered[index] = f"{name}#{seen[name]}"
    return tuple(numbered)


def _bounds(kind: str, names: Sequence[str], lower: Array, upper: Array) -> tuple[Array, Array]:
    lower, upper = (
        np.where(abs(end) >= INFINITE, np.copysign(np.inf, end), end) + 0.0 for end in (lower, upper)
    )
    for index in np.flatnonzero(np.isnan(lower) | np.isnan(upper))[:1]:
        raise NonFiniteError(f"A bound of the {kind} {names[index]!r} is nan.")
    for index in np.flatnonzero((lower > upper) | (lower == np.inf) | (upper == -np.inf))[:1]:
        raise EmptySetError(
            f"The set is empty: the {kind} {names[index]!r} has the lower bound {lower[index]:.15g} "
            f"and the upper bound {upper[index]:.15g}."
        )
    return lower, upper
