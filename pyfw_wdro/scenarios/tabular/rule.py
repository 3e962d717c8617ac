"""From a sheet of cells to a table of scenarios, step by step."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError, NonFiniteError
from pyfw_wdro.scenarios.names import own_names
from pyfw_wdro.scenarios.table import SetAside, Table
from pyfw_wdro.scenarios.tabular.decimal_mark import numbers_in
from pyfw_wdro.scenarios.tabular.durations import in_seconds
from pyfw_wdro.scenarios.tabular.findings import NEVER_RESTORED, Role
from pyfw_wdro.scenarios.tabular.frames import sheet_of
from pyfw_wdro.scenarios.tabular.gaps import refusal, without_gaps
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout, options_in_python
from pyfw_wdro.scenarios.tabular.long import long_form
from pyfw_wdro.scenarios.tabular.pivot import pivoted
from pyfw_wdro.scenarios.tabular.quotes import check_not_one_stock, closing_prices
from pyfw_wdro.scenarios.tabular.roles import findings_in, settled
from pyfw_wdro.scenarios.tabular.sheet import Sheet
from pyfw_wdro.scenarios.tabular.summaries import total_column, without_summary_rows
from pyfw_wdro.scenarios.tabular.transposed import transposed
from pyfw_wdro.scenarios.tabular.values import check_cells, described
from pyfw_wdro.scenarios.tabular.when import when_of

_MISSING_CODES = (-99.99, -999, -9999)  # how vendors of market data mark a gap


def from_frame(frame: Any, expected: Expected) -> Table:
    """A pandas frame as a table, with no option from the user."""
    with options_in_python():
        return tabulated(sheet_of(frame), Layout(), expected)


def tabulated(
    sheet: Sheet, layout: Layout, expected: Expected, convert: Callable[[Table], Table] | None = None
) -> Table:
    """The scenarios in `sheet`. `convert` may turn prices into returns, before any gap is filled."""
    if not len(sheet) or not any(not column.in_index for column in sheet.columns):
        raise InputError("The table must hold at least one scenario, and it is empty.")
    sheet, roles = _one_row_a_scenario(sheet, layout, expected)
    table = _with_gaps_left(sheet, roles, layout, expected)
    if layout.gaps and layout.gaps != "fill":
        table = without_gaps(table, layout.gaps)
    table = convert(table) if convert else table
    return without_gaps(table, "fill") if layout.gaps == "fill" else table


def _one_row_a_scenario(sheet: Sheet, layout: Layout, expected: Expected) -> tuple[Sheet, list[Role]]:
    sheet = without_summary_rows(sheet, expected)
    sheet = closing_prices(transposed(sheet, layout, expected), layout, expected)
    findings = findings_in(sheet, layout, expected)
    if long := long_form(sheet, [finding.role for finding in findings], layout, expected):
        sheet = pivoted(sheet, long, layout, expected)
        # The columns after the times are items, whatever their names, and the last may hold the weights.
        findings = findings_in(replace(sheet, columns=sheet.columns[: len(long.times)]), Layout(), expected)
        roles = [finding.role for finding in findings]
        is_timed = sheet.columns[len(roles)].declared or sheet.columns[len(roles)].text is not None
        roles += [Role.DURATIONS if is_timed else Role.NUMBERS] * (len(sheet.columns) - len(roles))
        if long.weights is not None:
            roles[-1] = Role.WEIGHTS
        return in_seconds(sheet, roles)
    return in_seconds(sheet, settled(sheet, findings, expected))


def _with_gaps_left(sheet: Sheet, roles: list[Role], layout: Layout, expected: Expected) -> Table:
    """The table with NaN in its gaps, which are refused unless the user has said what to do with them."""
    places = _number_places(sheet, roles)
    when = when_of(sheet, roles, layout.date_format, expected.prices)
    weighing = [roles.index(Role.WEIGHTS)] if Role.WEIGHTS in roles else []
    numbers = numbers_in(sheet, places + weighing, layout.decimal)
    weights = _checked_weights(sheet, weighing[0], numbers.pop(), when.labels) if weighing else None
    headings = [sheet.columns[place].heading for place in places]
    if not layout.keep and (total := total_column(headings, numbers, expected)) is not None:
        roles[places[total]] = Role.TOTAL
        del places[total], headings[total], numbers[total]
    values = np.array(numbers).T
    if expected.assets:
        check_not_one_stock(headings)
        values[np.isin(values, _MISSING_CODES)] = np.nan
    table = Table(
        values,
        _names(headings, expected),
        when.labels,
        when.order,
        weights,
        is_dated=when.is_dated,
        remarks=sheet.remarks,
        set_aside=_set_aside(sheet, roles, when.places),
    )
    if not np.isfinite(values).all():
        check_cells(sheet, places, numbers, when.labels)
        if layout.gaps is None:
            row, column = np.argwhere(np.isnan(values))[0].tolist()
            first = described(sheet, row, places[column], when.labels)
            if np.isfinite(code := numbers[column][row]):
                name = when.labels[row] if when.labels else row + 1
                first = f"In row {name}, column {sheet.name(places[column])}: {code:g} marks a missing number"
            raise refusal(
                table, first, keeps_columns=expected.width is not None and not expected.width_is_a_guess
            )
    return table


def _set_aside(sheet: Sheet, roles: Sequence[Role], labelling: Sequence[int]) -> list[SetAside]:
    """The columns that are no part of a scenario. Those at the places in `labelling` label the rows."""
    own = [place for place, column in enumerate(sheet.columns) if not column.in_index]
    found = []
    for at, place in enumerate(own):
        column, role = sheet.columns[place], roles[place]
        if role not in (Role.NUMBERS, Role.MARGIN):
            numbers = np.full(len(column), np.nan) if role in NEVER_RESTORED else column.numbers
            found.append(SetAside(at, column.heading, role, column.cells, numbers, place in labelling))
    return found


def _number_places(sheet: Sheet, roles: Sequence[Role]) -> list[int]:
    places = [place for place, role in enumerate(roles) if role is Role.NUMBERS]
    if not places:
        counters = [sheet.name(place) for place, role in enumerate(roles) if role is Role.COUNTER]
        reason = (
            f" Column {counters[-1]} is taken to count the rows; --keep takes it as numbers."
            if counters
            else ""
        )
        raise InputError(f"There is no column of numbers.{reason}")
    return places


def _checked_weights(sheet: Sheet, place: int, weights: Array, labels: Sequence[str] | None) -> Array:
    if not np.isfinite(weights).all():
        raise NonFiniteError(f"{described(sheet, int(np.isfinite(weights).argmin()), place, labels)}.")
    if weights.min() < 0 or not weights.any():
        raise InputError(f"The probabilities in column {sheet.name(place)} must be 0 or more, and not all 0.")
    return weights


def _names(headings: list[Any], expected: Expected) -> Sequence[Hashable] | None:
    """The places 0, 1, … that pandas gives to columns without a name are names too, if they are all known."""
    if all(heading is None for heading in headings):
        return None
    # A modelling library's variable is replaced by its name, since its `==` builds a constraint.
    headings = [str(each) if hasattr(each, "name") and each in expected.names else each for each in headings]
    return headings if all(map(expected.knows, headings)) else own_names(headings)
