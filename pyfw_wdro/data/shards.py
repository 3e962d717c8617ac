"""Scenarios that lie on the workers of a Dask cluster, and stay there."""

import copy
import sys
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from itertools import cycle
from typing import Any, TypeVar

import numpy as np

from pyfw_wdro.arrays import Indices, Shape, as_numbers, check_count
from pyfw_wdro.clock import Clock
from pyfw_wdro.errors import InputError

T = TypeVar("T")
_PATIENCE = 0.25  # seconds between two looks at whether a worker still holds its rows


class Shards:
    """Scenarios in parts on the current Dask client's workers. Decisions travel to them, and sums come back.

    `scenarios` is a Dask array, a list of futures that each hold some rows, or an array to cut into `parts`
    (by default, one for each of the cluster's threads). A part that is lost is built again from its source.
    """

    def __init__(self, scenarios: Any, parts: int | None = None) -> None:
        try:
            from distributed import Future, get_client

            self._client = client = get_client()
        except (ImportError, ValueError):
            raise InputError(
                "Sharded scenarios need a running dask.distributed.Client; the 'cluster' extra installs Dask."
            ) from None
        if is_dask_array(scenarios):
            whole_rows = scenarios.rechunk(dict.fromkeys(range(1, scenarios.ndim), -1))
            futures = client.compute(list(whole_rows.to_delayed().ravel()))
        elif isinstance(scenarios, Sequence) and scenarios and isinstance(scenarios[0], Future):
            futures = list(scenarios)
        else:
            futures = self._spread(np.atleast_1d(as_numbers("scenarios", scenarios)), parts)
        self._parts: list[tuple[Any, slice | Indices]] = [(future, slice(None)) for future in futures]
        self._holders: dict[Any, list[str]] = {}
        shapes = self.run(np.shape, ())
        if len({shape[1:] for shape in shapes}) > 1 or () in shapes:
            raise InputError(f"Every part must hold scenarios of one shape; the parts have shapes {shapes}.")
        self._scenario: Shape = shapes[0][1:]
        self._parts = [part for part, shape in zip(self._parts, shapes, strict=True) if shape[0]]
        self.counts: Indices = np.array([shape[0] for shape in shapes if shape[0]], np.int64)

    def _spread(self, rows: Any, parts: int | None) -> list[Any]:
        threads = self._client.nthreads()
        if parts is not None:
            check_count("parts", parts)
        pieces = zip(
            np.array_split(rows, parts or sum(threads.values()) or 1), cycle(sorted(threads) or [None])
        )
        with (
            warnings.catch_warnings()
        ):  # the scheduler keeps each piece on purpose, for when a worker is lost
            warnings.filterwarnings("ignore", "Sending large graph")
            return [
                self._client.submit(
                    np.asarray, piece, pure=False, workers=worker, allow_other_workers=bool(worker)
                )
                for piece, worker in pieces
            ]

    def __len__(self) -> int:
        return int(self.counts.sum())

    @property
    def shape(self) -> Shape:
        return (len(self), *self._scenario)

    @property
    def owners(self) -> Indices:
        """For each scenario, the number of its part."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def __getitem__(self, rows: slice | Indices) -> "Shards":
        """Some of the rows, which must be in ascending order. Nothing moves."""
        chosen, ends = np.arange(len(self))[rows], self.counts.cumsum()
        pieces = np.split(chosen, np.searchsorted(chosen, ends[:-1]))
        taken = copy.copy(self)
        taken._parts = [
            (future, _narrowed(own, piece - start))
            for (future, own), piece, start in zip(self._parts, pieces, ends - self.counts, strict=True)
            if len(piece)
        ]
        taken.counts = np.array([len(piece) for piece in pieces if len(piece)], np.int64)
        return taken

    def send(self, constant: object) -> Any:
        return self._client.submit(_unsealed, _Sealed(constant), pure=False)

    def run(
        self,
        function: Callable[..., T],
        arguments: Sequence[Any],
        split: Any = None,
        clock: Clock | None = None,
    ) -> list[T]:
        """`function(rows, *arguments)` on each part, and on its share of `split`. Starts over if a worker is lost.

        Each task is tied to the worker that holds its rows, since Dask would otherwise move rows to an idle one.
        """
        client, clock = self._client, clock or Clock()
        shares = [()] * len(self._parts) if split is None else zip(np.split(split, self.counts.cumsum()[:-1]))
        calls: list[Any] = [
            (*part, function, *arguments, *share) for part, share in zip(self._parts, shares, strict=True)
        ]
        with ThreadPoolExecutor(1) as thread:
            while True:
                if not self._holders:
                    self._locate(clock)
                tasks = [
                    client.submit(_call, *call, pure=False, workers=self._holders[call[0].key])
                    for call in calls
                ]
                answers = thread.submit(client.gather, tasks)
                try:
                    while not wait([answers], _PATIENCE).done and self._in_place():
                        clock.check()
                    if answers.done():
                        return answers.result()
                    self._holders = {}
                finally:
                    if not answers.done():
                        client.cancel(tasks)

    def _locate(self, clock: Clock) -> None:
        from distributed import wait as wait_for

        futures = [future for future, _ in self._parts]
        while not all((holders := self._client.who_has(futures)).values()):
            clock.check()
            for future in futures:
                if future.status == "error":
                    future.result()
                if future.status == "cancelled":
                    raise InputError(
                        "A part of the scenarios was lost with its worker, and Dask cannot build it again. "
                        "Make the parts with client.submit or as a Dask array, not with client.scatter."
                    )
            try:
                wait_for(futures, timeout=_PATIENCE)
            except (TimeoutError, CancelledError):
                continue
        self._holders = {key: sorted(workers)[:1] for key, workers in holders.items()}

    def _in_place(self) -> bool:
        holders = self._client.who_has([future for future, _ in self._parts])
        return all(self._holders[key][0] in workers for key, workers in holders.items())


def is_dask_array(given: object) -> bool:
    return "dask.array" in sys.modules and isinstance(given, sys.modules["dask.array"].Array)


def _narrowed(own: slice | Indices, rows: Indices) -> slice | Indices:
    rows = rows + (own.start or 0) if isinstance(own, slice) else own[rows]
    return slice(int(rows[0]), int(rows[-1]) + 1) if (np.diff(rows) == 1).all() else rows


class _Sealed:
    """Dask looks inside dataclasses and containers for tasks, and rebuilds them. It leaves this alone."""

    def __init__(self, content: object) -> None:
        self.content = content


def _unsealed(sealed: _Sealed) -> object:
    return sealed.content


def _call(part: Any, rows: slice | Indices, function: Callable[..., T], *arguments: Any) -> T:
    return function(as_numbers("A part of the scenarios", part)[rows], *arguments)
