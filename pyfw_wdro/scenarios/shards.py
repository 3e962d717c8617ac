"""Scenarios that lie on the workers of a Dask cluster, and stay there."""

import copy
import sys
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import cycle
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.arrays import Array, Indices, Shape, as_numbers, check_count
from pyfw_wdro.clock import Stop, running
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.labels import is_frame
from pyfw_wdro.result import counted
from pyfw_wdro.scenarios import federation
from pyfw_wdro.scenarios.cluster import Cluster, TaskClock
from pyfw_wdro.scenarios.names import own_names
from pyfw_wdro.scenarios.parts import SEPARATE_WEIGHTS, Part, doubts_in, layout_of, matched, rows_of
from pyfw_wdro.scenarios.table import Table, listed, take_rows
from pyfw_wdro.scenarios.tabular.findings import Finding, Role, by_width, keeping
from pyfw_wdro.scenarios.tabular.layout import Expected

T = TypeVar("T")


class ForEachPart(NamedTuple):
    """An argument of `Shards.run` that differs from part to part."""

    entries: Sequence[Any]


class Shards:
    """Scenarios in parts on the workers of the current Dask client. Decisions travel to them, and sums come back.

    Pass it to `Problem` in place of an array, for a loss that is expensive or for data beyond one machine. It needs
    a running `dask.distributed.Client`. Named columns are matched by name, in the order of the first part. Empty parts
    are left out, and a part that is lost is built again from its source.

    Parameters
    ----------
    scenarios
        N scenarios along the first axis: a Dask array or DataFrame, a list of futures that each hold some rows (an
        array, a pandas frame or a table), or a local array, frame or table to distribute.
    parts
        Into how many parts local scenarios are cut. By default, one for each of the cluster's threads.

    Attributes
    ----------
    shape
        (N, …), as for an array.
    counts
        The number of rows in each part; shape (parts,).
    owners
        The part of each row; shape (N,). `Superquantile(level, groups=shards.owners)` makes a fit federated.
    names
        The names of the columns, or None.

    Examples
    --------
    >>> from distributed import Client
    >>> costs = np.array([[1.0, 2.0], [3.0, 1.0], [2.0, 2.0], [4.0, 1.0]])
    >>> with Client(n_workers=1, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None):
    ...     shards = fw.Shards(costs, parts=2)
    ...     problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), shards)
    ...     print(shards.owners, problem.mean_losses([1.0, 0.0]))
    [0 0 1 1] [2. 3.]
    """

    def __init__(self, scenarios: Any, parts: int | None = None) -> None:
        self._cluster = Cluster()
        given = [Part(future, at, slice(None)) for at, future in enumerate(self._futures(scenarios, parts))]
        layouts = self._cluster.run(layout_of, given, [(part.number,) for part in given])
        if single := [at for at, layout in enumerate(layouts) if not layout.shape]:
            raise InputError(f"Part {single[0]} of the scenarios is a single number, and not rows.")
        filled = [at for at, layout in enumerate(layouts) if layout.shape[0]]
        if not filled:
            raise InputError("scenarios must hold at least one scenario; every part is empty.")
        self._parts = matched([given[at] for at in filled], [layouts[at] for at in filled])
        self._scenario: Shape = layouts[filled[0]].shape[1:]
        self._federated = False
        self._doubts = doubts_in([layouts[at] for at in filled])
        self._matching, self._left_out = "", tuple(layouts[filled[0]].left_out)
        self.names: Sequence[Hashable] | None = own_names(layouts[filled[0]].names)
        self.counts: Indices = np.array([layouts[at].shape[0] for at in filled], np.int64)

    def _futures(self, scenarios: Any, parts: int | None) -> list[Any]:
        from distributed import Future

        client = self._cluster.client
        if _is_from("dask.array", scenarios, "Array"):
            whole_rows = scenarios.rechunk(dict.fromkeys(range(1, scenarios.ndim), -1))
            return client.compute(list(whole_rows.to_delayed().ravel()))
        if _is_from("dask.dataframe", scenarios, "DataFrame", "Series"):
            return client.compute(scenarios.to_delayed())
        if isinstance(scenarios, Sequence) and scenarios and isinstance(scenarios[0], Future):
            return list(scenarios)
        if parts is not None:
            check_count("parts", parts)
        if not is_frame(scenarios) and not isinstance(scenarios, Table):
            scenarios = np.atleast_1d(as_numbers("scenarios", scenarios))
        threads = client.nthreads()
        pieces = np.array_split(np.arange(len(scenarios)), parts or sum(threads.values()) or 1)
        with warnings.catch_warnings():
            # The rows are in the graph on purpose: the scheduler can then restore a lost part.
            warnings.filterwarnings("ignore", "Sending large graph")
            return [
                self._cluster.send(take_rows(scenarios, rows), worker)
                for rows, worker in zip(pieces, cycle(sorted(threads) or [None]))
            ]

    def __len__(self) -> int:
        return int(self.counts.sum())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NoReturn:
        raise UnsupportedError(
            "Sharded scenarios stay on their workers, and only a Problem can read them there."
        )

    @property
    def shape(self) -> Shape:
        """(N, …), as for an array."""
        return (len(self), *self._scenario)

    @property
    def owners(self) -> Indices:
        """For each scenario, the number of its part."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @property
    def federated(self) -> bool:
        """Whether only sums over a part's rows may leave its worker."""
        return self._federated

    @property
    def reading(self) -> str | None:
        """One line on what was read from frames with named columns. It holds no cell of any row."""
        if not self.names:
            return None
        rows = f"{counted(len(self), 'row')} in {counted(len(self.counts), 'part')}, taken in their order"
        columns = f"{counted(len(self.names), 'column')} ({listed(self.names)})"
        left_out = f"left out {', '.join(self._left_out)}" if self._left_out else ""
        return f"The shards: {'; '.join(filter(None, [rows, columns, self._matching, left_out]))}."

    def as_federated(self) -> "Shards":
        """The same rows, of which only sums over a whole part can be asked from now on."""
        for part, count in zip(self._parts, self.counts, strict=True):
            if count == 1:
                federation.refuse(
                    f"Client {part.number} has one row, so its sums would be that row",
                    "Leave that client out.",
                )
        restricted = copy.copy(self)
        restricted._federated = True
        return restricted

    def with_weights(self, weights: Array | None, some_left_out: bool = False) -> "Shards":
        """A copy whose `run` also passes `weights=` to each part whose share of `weights` (N,) is unequal.

        Each part's weights are scaled to sum to 1, and travel once. `some_left_out` says that rows of weight 0 were cut
        from these shards. Across all federated fits, a client's rows take only one weighting.
        """
        own: list[Array | None] = [None] * len(self._parts)
        if weights is not None:
            own = [piece / piece.sum() if np.ptp(piece) else None for piece in self._split(weights)]
        if self.federated:
            self._record_weightings(own, some_left_out)
        taken = copy.copy(self)
        taken._parts = [
            replace(part, weights=None if piece is None else self._cluster.send_beside(piece, part))
            for part, piece in zip(self._parts, own, strict=True)
        ]
        return taken

    def __getitem__(self, rows: slice | Indices) -> "Shards":
        """Some of the rows, which must be in ascending order. Nothing moves."""
        if self.federated:
            federation.refuse("Sums over some of a client's rows could give a single row away")
        chosen, ends = np.arange(len(self))[rows], self.counts.cumsum()
        pieces = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
        taken = copy.copy(self)
        taken._parts = [
            part.on(piece - start)
            for part, piece, start in zip(self._parts, pieces, ends - self.counts, strict=True)
            if len(piece)
        ]
        taken.counts = np.array([len(piece) for piece in pieces if len(piece)], np.int64)
        return taken

    def columns(self, order: list[int] | None) -> "Shards":
        """The columns at the places in `order`; None keeps them all. Nothing moves."""
        if order is None or order == list(range(self.shape[1])):
            return self
        taken = copy.copy(self)
        taken._parts, taken._scenario = [part.with_columns(order) for part in self._parts], (len(order),)
        taken.names = own_names([self.names[at] for at in order]) if self.names else None
        return taken

    def only(self, order: list[int] | None) -> "Shards":
        """As `columns`, where the others are of no further use, so that the `reading` names them as left out."""
        kept = set(order or ())
        taken = copy.copy(self.columns(order))
        taken._left_out += tuple(
            repr(name) for at, name in enumerate(self.names or ()) if order and at not in kept
        )
        return taken

    def matched(self, matching: str) -> "Shards":
        """The same rows, whose `reading` says how their columns were matched."""
        taken = copy.copy(self)
        taken._matching = self._matching or matching
        return taken

    def without_counters(self, expected: Expected) -> "Shards":
        """Without the columns that count the rows, by the rule that holds for a frame."""
        plain = Finding(Role.NUMBERS)
        findings = [
            plain if expected.knows(name) else self._doubts.get(name, plain) for name in self.names or ()
        ]
        roles = by_width(findings, expected) or keeping(findings, 0)
        if Role.WEIGHTS in roles:
            raise InputError(SEPARATE_WEIGHTS)
        kept = [place for place, role in enumerate(roles) if role is Role.NUMBERS]
        return self if len(kept) == len(roles) else self.only(kept)

    def has_rows_of(self, other: "Shards") -> bool:
        """Whether both hold as many rows of the same futures, whichever columns they take."""
        keys = [[part.future.key for part in each._parts] for each in (self, other)]
        return keys[0] == keys[1] and np.array_equal(self.counts, other.counts)

    def send(self, constant: object) -> Any:
        """A future of `constant`, for an argument of `run` that should travel only once."""
        return self._cluster.send(constant)

    def run(self, function: Callable[..., T], arguments: Sequence[Any], split: Any = None) -> list[T]:
        """`function(rows, *arguments)` on each part, and on its share of `split`, within the running time limit.

        Every function that reads rows on a worker goes through here, so this is where a federated fit is enforced.
        """
        if self.federated:
            federation.check_call(function, split)
        if split is not None:
            arguments = [*arguments, ForEachPart(self._split(split))]
        seconds = running().remaining  # not a deadline, since the clocks of two machines may disagree
        calls = [
            (
                part.rows,
                part.columns,
                part.weights,
                seconds,
                part.number if self.federated else None,
                function,
                *(each.entries[place] if isinstance(each, ForEachPart) else each for each in arguments),
            )
            for place, part in enumerate(self._parts)
        ]
        answers: list[Any] = self._cluster.run(_call, self._parts, calls)
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return answers

    def _record_weightings(self, weights: list[Array | None], some_left_out: bool) -> None:
        """Check every client before recording any, so that weights which are refused leave no trace."""
        weightings = [
            federation.Weighting(part.places(count), own, chosen=some_left_out or own is not None)
            for part, count, own in zip(self._parts, self.counts, weights, strict=True)
        ]
        for part, weighting in zip(self._parts, weightings, strict=True):
            federation.check_weighting(part.number, weighting, part.weightings)
        for part, weighting in zip(self._parts, weightings, strict=True):
            if not any(map(weighting.same_as, part.weightings)):
                part.weightings.append(weighting)

    def _split(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """An array (N, …) as one piece for each part."""
        return np.split(values, self.counts.cumsum()[:-1])


def is_sharded(given: object) -> bool:
    """Whether `given` is `Shards`, or a Dask collection that `as_shards` turns into them."""
    return (
        isinstance(given, Shards)
        or _is_from("dask.array", given, "Array")
        or _is_from("dask.dataframe", given, "DataFrame", "Series")
    )


def as_shards(given: Any) -> Shards:
    return given if isinstance(given, Shards) else Shards(given)


def _is_from(module: str, given: object, *classes: str) -> bool:
    """An `isinstance` test that imports nothing."""
    return module in sys.modules and any(
        isinstance(given, getattr(sys.modules[module], name)) for name in classes
    )


def _call(
    content: Any,
    rows: slice | Indices,
    columns: Indices | None,
    weights: Array | None,
    seconds: float,
    client: int | None,
    function: Callable[..., T],
    *arguments: Any,
) -> T | Exception:
    """This runs on the worker. `client` is the part's number in a federated fit, and None in any other.

    An error that is returned carries no traceback and no cause, and Dask does not log it as a failure.
    """
    try:
        with TaskClock(seconds).run():
            options = {} if weights is None else {"weights": weights}
            return function(rows_of(content, rows, columns), *arguments, **options)
    except Stop as stop:
        return Stop(stop.status)
    except Exception as error:
        if client is None:
            raise
        return federation.withheld(error, client)
