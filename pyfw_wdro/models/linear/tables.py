"""Takes a model's costs and chance rows from tables, which may be one and the same."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.ambiguity import AmbiguitySet
from pyfw_wdro.arrays import Array, Indices, check_switch
from pyfw_wdro.constraints import Chance
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.losses import Linear
from pyfw_wdro.models.linear.chance_rows import (
    ChanceRows,
    UncertainRows,
    chance_rows,
    sample_of,
)
from pyfw_wdro.models.linear.headings import Coefficient, Cost, Headings, RightHandSide, selected
from pyfw_wdro.models.linear.inequalities import Group, Inequality
from pyfw_wdro.models.linear.plausibility import FEWEST_COMPARED, check_row_signs
from pyfw_wdro.models.linear.stated_rows import StatedRows, inequalities_of
from pyfw_wdro.scenarios.rebuilding import same_observations
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.scenarios.tabular.words import is_index
from pyfw_wdro.spelling import heading_text

# From a table in any form, and the headings to expect, to its numbers. Files are read in a layer above this one.
Reader = Callable[[Any, Collection[str]], NDArray[Any] | Table | Shards]

# The worst case of a joint constraint holds a number for each of its rows and each of its uncertain numbers.
MOST_JOINT_ROWS = 1000
_SHARED_NAME = "Where a variable has the name of a row, the right-hand side is 'ROW:rhs'."


def table_name(given: Any, otherwise: str) -> str:
    """What a message calls a table."""
    return str(given) if isinstance(given, str | PathLike) else otherwise


def costs_in(
    given: NDArray[Any] | Table | Shards, headings: Headings, chances: Sequence[ChanceRows], whose: str
) -> tuple[Table | Shards, Indices]:
    """The columns of costs under the model's own names, in the order given, and the variable of each."""
    table = Table(np.atleast_2d(given)) if isinstance(given, np.ndarray) else given
    variables = list(headings.variables)
    if not table.names:
        shape = table.values.shape if isinstance(table, Table) else table.shape
        if shape[1:] != (len(variables),):
            raise InputError(
                f"{whose} has shape {shape} and no column names. Name each column after its variable, or give a "
                f"column for each of the model's {len(variables):,} variables, in the order of model.variables."
            )
        return selected(table, list(range(len(variables))), variables), np.arange(len(variables))
    places = {}
    for meaning, place in headings.meanings(table, whose).items():
        if isinstance(meaning, Cost):
            places[meaning.variable] = place
        elif not is_index(table.names[place]) and not any(
            meaning in each.uncertain.header for each in chances
        ):
            raise InputError(
                f"{whose}: column {heading_text(table.names[place])!r} holds {headings.described(meaning)}, which is "
                "not a cost. For a chance constraint, also pass the table as constraints=model.chance(table), or with "
                "--chance. Otherwise remove the column."
            )
    if not places:
        raise InputError(
            f"{whose} has no column that names a variable. If all costs are certain, leave it out."
        )
    return selected(table, list(places.values()), [variables[at] for at in places]), np.array(list(places))


def chance_rows_in(
    table: NDArray[Any] | Table | Shards,
    headings: Headings,
    stated: StatedRows,
    whose: str,
    *,
    rows: Sequence[int] | None,
    alpha: float,
    joint: bool,
    ambiguity: AmbiguitySet | None,
    weights: Array | None,
    check_signs: bool,
) -> ChanceRows:
    """The chance constraint on `rows`, or on all the rows that `table` names."""
    check_switch("joint", joint)
    advice = "Call a column 'ROW' for that row's right-hand side, and 'ROW:VARIABLE' for a coefficient."
    if isinstance(table, np.ndarray) or not table.names:
        raise InputError(f"{whose} has no column names. {advice}")
    header, wanted = headings.meanings(table, whose), None if rows is None else set(rows)
    own = {
        meaning: place
        for meaning, place in header.items()
        if isinstance(meaning, Coefficient | RightHandSide) and (wanted is None or meaning.row in wanted)
    }
    named = sorted({meaning.row for meaning in own})
    if missing := (wanted or set()).difference(named):
        raise InputError(f"{whose} has no column for the row {stated.names[min(missing)]!r}. {advice}")
    if not own:
        raise InputError(f"{whose} has no column that names a row. {advice} {_SHARED_NAME}")
    if joint and len(named) > MOST_JOINT_ROWS:
        raise UnsupportedError(
            f"A joint chance constraint takes at most {MOST_JOINT_ROWS:,} rows, not {len(named):,}. Rows that each "
            "hold at alpha divided by their number also hold together."
        )
    places = [*own.values(), *(place for meaning, place in header.items() if isinstance(meaning, Cost))]
    names = [heading_text(table.names[place]) for place in places]
    sample = sample_of(selected(table, places[: len(own)], names[: len(own)]), weights).data
    inequalities = inequalities_of(stated, list(own))
    if check_signs and sample.count >= FEWEST_COMPARED:
        check_row_signs(stated, inequalities, sample.lowest, sample.highest)
    uncertain = UncertainRows(
        variables=tuple(headings.variables),
        names={row: stated.names[row] for row in named},
        inequalities=inequalities,
        groups=_groups(inequalities, joint),
        width=len(own),
        header=set(header),
    )
    # Each group gets a copy of these settings with a loss of its own, so this one is never used.
    settings = Chance(
        Linear(), selected(table, places, names), alpha=alpha, ambiguity=ambiguity, weights=weights
    )
    return chance_rows(uncertain, settings)


def _groups(inequalities: Sequence[Inequality], joint: bool) -> list[Group]:
    """The two sides of a range always hold together."""
    members: dict[int, list[Inequality]] = {}
    for each in inequalities:
        members.setdefault(0 if joint else each.row, []).append(each)
    return [Group.of(together) for together in members.values()]


def beside_costs(chance: ChanceRows, costs: Table | Shards) -> ChanceRows:
    """`chance`, such that each fold rebuilds it if its scenarios are the same observations as `costs`.

    Folds recognise those by a shared column. So a table with the same dates as the costs is joined to them.
    """
    table, width = chance.scenarios, chance.uncertain.width
    if same_observations(table, costs):
        return chance
    if any(isinstance(meaning, Cost) for meaning in chance.uncertain.header):
        variable = (table.names or ())[width]
        raise InputError(
            f"In the table of chance rows, column {variable!r} names a variable, but that table is not the table of "
            f"costs. For a coefficient, call the column '{chance.names[0]}:{variable}'; otherwise remove it. "
            f"{_SHARED_NAME}"
        )
    if not (isinstance(table, Table) and isinstance(costs, Table) and table.labels and costs.labels):
        return chance
    if sorted(table.labels) != sorted(costs.labels):
        return chance
    order = np.empty(len(table), int)
    order[np.argsort(costs.labels, kind="stable")] = np.argsort(table.labels, kind="stable")
    names = [*(table.names or ())[:width], *(costs.names or ())]
    joined = Table(np.hstack([table.values[order, :width], costs.values]), names, costs.labels)
    weights = None if chance.settings.weights is None else np.asarray(chance.settings.weights)[order]
    return replace(chance, settings=replace(chance.settings, scenarios=joined, weights=weights))
