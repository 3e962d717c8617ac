"""Runs one task for each part on the worker that holds it, within the time limit, and recovers from lost workers."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

from pyfw_wdro.clock import Clock, Stop, check_time, running
from pyfw_wdro.errors import InputError
from pyfw_wdro.result import Status
from pyfw_wdro.scenarios.parts import Part

T = TypeVar("T")
_POLL_INTERVAL = 0.25  # seconds between two checks that a worker still holds its rows


class Resident:
    """An argument of `Cluster.run` for one part, which tasks may change: `make(*inputs)`, made on that part's worker.

    No other worker needs it, so Dask has no second copy to keep in its place. It is made anew if the part moves.
    """

    def __init__(self, make: Callable[..., object], *inputs: Any) -> None:
        self._make, self._inputs = make, inputs
        self._worker, self._future = "", None

    def on(self, worker: str, client: Any) -> Any:
        """Its future on `worker`."""
        if worker != self._worker:
            self._future = client.submit(self._make, *self._inputs, pure=False, workers=[worker])
            self._worker = worker
        return self._future


class Cluster:
    """The current Dask client, and the worker on which each part was last seen."""

    def __init__(self) -> None:
        try:
            from distributed import get_client

            self.client = get_client()
        except (ImportError, ValueError):
            raise InputError(
                "Sharded scenarios need a running dask.distributed.Client; the 'cluster' extra installs Dask."
            ) from None
        self._holders: dict[Any, str] = {}

    def send(self, constant: object, worker: str | None = None) -> Any:
        """A future of `constant`, on `worker` if there is one. The scheduler keeps a copy, for when that is lost."""
        return self.client.submit(
            _unsealed, _Sealed(constant), pure=False, workers=worker, allow_other_workers=bool(worker)
        )

    def send_beside(self, constant: object, part: Part) -> Any:
        """A future of `constant`, on the worker that was last seen to hold `part`."""
        return self.send(constant, self._holders.get(part.future.key))

    def run(
        self, function: Callable[..., T], parts: Sequence[Part], arguments: Sequence[Sequence[Any]]
    ) -> list[T]:
        """`function(content, *its arguments)` for each part. It starts over if a worker is lost.

        Each task is tied to the worker that holds its rows, since Dask would otherwise move rows to an idle one.
        """
        while True:
            check_time()
            self._locate(parts)
            try:
                tasks = [
                    self._submit(function, part, own) for part, own in zip(parts, arguments, strict=True)
                ]
                if (answers := self._gather(tasks, parts)) is not None:
                    return answers
            except CancelledError:
                if self._in_place(parts):
                    raise
            self._holders = {}

    def _submit(self, function: Callable[..., object], part: Part, arguments: Sequence[Any]) -> Any:
        worker = self._holders[part.future.key]
        placed = [each.on(worker, self.client) if isinstance(each, Resident) else each for each in arguments]
        return self.client.submit(function, part.future, *placed, pure=False, workers=[worker])

    def _gather(self, tasks: list[Any], parts: Sequence[Part]) -> list[Any] | None:
        """The answers, or None if a part has left its worker. Another thread waits; this one watches the clock."""
        with ThreadPoolExecutor(1) as thread:
            answers = thread.submit(self.client.gather, tasks)
            try:
                while not wait([answers], _poll_interval()).done:
                    check_time()
                    if not self._in_place(parts):
                        return None
                return answers.result()
            finally:
                if not answers.done():
                    self.client.cancel(tasks)

    def _locate(self, parts: Sequence[Part]) -> None:
        """Wait until a worker holds each part."""
        from distributed import wait as wait_for

        while missing := [part for part in parts if part.future.key not in self._holders]:
            with suppress(TimeoutError, CancelledError):
                wait_for([part.future for part in missing], timeout=_poll_interval())
            self._holders |= {key: min(workers) for key, workers in self._who_has(missing).items() if workers}
            if absent := [part for part in missing if part.future.key not in self._holders]:
                self._check_can_be_built(absent)
                check_time()

    def _check_can_be_built(self, parts: Sequence[Part]) -> None:
        pins = self.client.run_on_scheduler(_unmet_pins, [part.future.key for part in parts])
        for part, unmet in zip(parts, pins, strict=True):
            name = f"Part {part.number} of the scenarios ({part.future.key})"
            if unmet:
                raise InputError(
                    f"{name} is pinned to {', '.join(unmet)}, which is not in the cluster. Make the shards again "
                    "without that part, or on a worker that is there."
                )
            if part.future.status == "error":
                part.future.result()
            if part.future.status == "cancelled":
                raise InputError(
                    f"{name} was lost with its worker, and Dask cannot build it again. "
                    "Make the parts with client.submit or as a Dask array, not with client.scatter."
                )

    def _in_place(self, parts: Sequence[Part]) -> bool:
        holders = self._who_has(parts)
        return all(self._holders[part.future.key] in holders.get(part.future.key, ()) for part in parts)

    def _who_has(self, parts: Sequence[Part]) -> dict[Any, Sequence[str]]:
        """The workers that hold each part. Dask gives no answer at all once one of them is lost for good."""
        try:
            return self.client.who_has([part.future for part in parts])
        except CancelledError:
            return {}


class TaskClock(Clock):
    """The clock of a task on its worker. It also runs out when the client gives the task up, as after Ctrl-C.

    Dask cannot stop a task that has begun, and the next call would have to wait behind it.
    """

    def __init__(self, limit: float) -> None:
        from distributed import get_worker

        super().__init__(limit)
        worker = get_worker()
        self._task = worker.state.tasks[worker.get_current_task()]

    def check(self) -> float:
        if self._task.state == "cancelled":
            raise Stop(Status.INTERRUPTED)
        return super().check()


def _poll_interval() -> float:
    """The seconds to wait before the clock and the workers are checked again."""
    return min(_POLL_INTERVAL, max(0.001, running().remaining))


def _unmet_pins(keys: list[Any], dask_scheduler: Any) -> list[list[str]]:
    """For each key, the pins of a task that it waits for and no worker may run. This runs on the scheduler."""
    found = []
    for key in keys:
        waiting = [dask_scheduler.tasks[key]] if key in dask_scheduler.tasks else []
        seen, unmet = set(waiting), list[str]()
        while waiting and not unmet:
            task = waiting.pop()
            unmet = _unmet(task, dask_scheduler)
            inputs = set(task.waiting_on or ()) - seen
            waiting += inputs
            seen |= inputs
        found.append(unmet)
    return found


def _unmet(task: Any, scheduler: Any) -> list[str]:
    """The workers or resources that `task` is pinned to and the cluster lacks."""
    if task.state != "no-worker" or task.loose_restrictions:
        return []
    places = {*(task.worker_restrictions or ()), *(task.host_restrictions or ())}
    if places and places.isdisjoint({*scheduler.workers, *scheduler.aliases, *scheduler.host_info}):
        return [f"worker {place}" for place in sorted(map(str, places))]
    return [
        f"resource {name}" for name in task.resource_restrictions or () if not scheduler.resources.get(name)
    ]


class _Sealed:
    """Dask looks inside dataclasses and containers for tasks, and rebuilds them. It leaves this alone."""

    def __init__(self, content: object) -> None:
        self.content = content


def _unsealed(sealed: _Sealed) -> object:
    return sealed.content
