"""Sets and constraints that were built from a problem's own scenarios, rebuilt from some of its rows."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from pyfw_wdro.arrays import Array, Indices, as_numbers
from pyfw_wdro.labels import is_frame
from pyfw_wdro.linear.constraints import Constraint
from pyfw_wdro.scenarios.shards import as_shards, is_sharded
from pyfw_wdro.scenarios.table import take_rows
from pyfw_wdro.scenarios.tabular.layout import Expected
from pyfw_wdro.sets import Constrained, Product
from pyfw_wdro.sets.protocols import CartesianProduct, Restriction


@runtime_checkable
class BuiltFromScenarios(Protocol):
    """A set or a constraint that depends on scenarios. Where they are the problem's own, each fold rebuilds it."""

    @property
    def scenarios(self) -> Any:
        """What it was built from, in any form that `Problem` takes."""

    def rebuilt(self, scenarios: Any, rows: slice | Indices) -> Self:
        """The same set or constraint on `scenarios`, which are the `rows` of its own, in the same form."""


@runtime_checkable
class TakesWeights(BuiltFromScenarios, Protocol):
    """A set or a constraint that depends on how likely its scenarios are."""

    @property
    def inherits_weights(self) -> bool:
        """Whether it has taken the weights of a problem."""

    def weighted(self, weights: Array | None) -> Self:
        """The same set or constraint under the `weights` (N,) of a problem on the same scenarios."""


@runtime_checkable
class Incomplete(Protocol):
    """A set from which some limits were taken, because constraints replace them."""

    def check_completed_by(self, constraints: Sequence[Constraint]) -> None:
        """Raise `InputError` unless `constraints` replace them all."""


def pieces_of(piece: Any) -> Iterator[Any]:
    """A set or a constraint, and all those that it is made of."""
    yield piece
    for inner in _inner(piece):
        yield from pieces_of(inner)


def on_rows(piece: Any, own: Any, rows: slice | Indices) -> Any:
    """A set or a constraint, with whatever it took from the scenarios `own` taken from their `rows` alone."""

    def rebuilt(each: BuiltFromScenarios) -> BuiltFromScenarios:
        given = each.scenarios
        return each.rebuilt(
            as_shards(given)[rows] if is_sharded(given) else take_rows(_by_rows(given), rows), rows
        )

    return _replaced(piece, BuiltFromScenarios, own, rebuilt)


def with_weights(piece: Any, own: Any, weights: Array | None) -> Any:
    """A set or a constraint, in which whatever was built from the scenarios `own` has their `weights`.

    None makes them equal, which matters only for a constraint that comes from another, weighted problem.
    """
    constraints = (each for each in pieces_of(piece) if isinstance(each, Constraint))
    if weights is None and not any(
        isinstance(each, TakesWeights) and each.inherits_weights for each in constraints
    ):
        return piece
    return _replaced(piece, TakesWeights, own, lambda each: each.weighted(weights))


def _replaced(piece: Any, protocol: Any, own: Any, change: Callable[[Any], Any]) -> Any:
    """`piece`, with `change` applied to each part of it that follows `protocol` and was built from `own`."""
    if isinstance(piece, protocol) and same_observations(piece.scenarios, own):
        return change(piece)
    before = _inner(piece)
    after = [_replaced(inner, protocol, own, change) for inner in before]
    if all(new is old for new, old in zip(after, before, strict=True)):
        return piece
    return Constrained(after[0], after[1:]) if isinstance(piece, Restriction) else Product(*after)


def _inner(piece: Any) -> list[Any]:
    """The sets and constraints that `piece` is directly made of."""
    if isinstance(piece, Restriction):
        return [piece.base, *piece.constraints]
    return list(piece.parts) if isinstance(piece, CartesianProduct) else []


def same_observations(given: Any, own: Any) -> bool:
    """Whether the rows of `given` are those of `own`: a copy of them, some of their columns, or their negatives.

    Sharded rows cannot be compared here, so they count when they come from the same Dask futures.
    """
    if given is own:
        return True
    if is_sharded(given) or is_sharded(own):
        return is_sharded(given) and is_sharded(own) and as_shards(given).has_rows_of(as_shards(own))
    given, own = _as_read(given), _as_read(own)
    return len(given) == len(own) and not set(_varying_columns(given)).isdisjoint(_varying_columns(own))


def _as_read(scenarios: Any) -> Any:
    """A frame as a table of all its numbers, with one row a scenario."""
    if not is_frame(scenarios):
        return scenarios
    from pyfw_wdro.scenarios.tabular.rule import from_frame

    return from_frame(scenarios, Expected(width_is_a_guess=True))


def _by_rows(scenarios: Any) -> Any:
    """`scenarios` in their own form, unless its rows are not the scenarios, as in a long frame."""
    table = _as_read(scenarios)
    return scenarios if len(table) == len(scenarios) else table


def _varying_columns(scenarios: Any) -> Iterator[bytes]:
    """Each column that is not constant, with the sign that makes its first entry other than 0 positive."""
    for column in as_numbers("scenarios", scenarios).reshape(len(scenarios), -1).T:
        if column.min() < column.max():
            sign = 1.0 if column[np.flatnonzero(column)[0]] > 0 else -1.0
            yield (sign * column.astype(float) + 0.0).tobytes()  # adding 0 turns −0 into 0
