"""Runs code that was written for one part of the scenarios on the workers that hold the parts."""

import copy
import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.losses.protocols import SolvesPrograms
from pyfw_wdro.scenarios.cluster import Resident
from pyfw_wdro.scenarios.kept import Kept, StateLost, Store
from pyfw_wdro.scenarios.shards import ForEachPart, Shards

T = TypeVar("T")


class MiniBatch(np.ndarray[Any, Any]):
    """Row numbers of sharded scenarios, in ascending order. As an argument, it reaches each part as that part's own."""


class RemoteParts:
    """The parts of sharded scenarios. Their weights, their loss and the object of each method travel only once.

    `kind` is `Scenarios`, from which each worker builds its part.
    """

    def __init__(self, shards: Shards, loss: FlatLoss, kind: type) -> None:
        self._shards, self._loss, self._kind = shards, loss, kind
        self._sent_owners: WeakKeyDictionary[object, object] = WeakKeyDictionary()
        # For each part, its store and the ticket for what that holds.
        self._stores: WeakKeyDictionary[Kept[Any], tuple[ForEachPart, ForEachPart]] = WeakKeyDictionary()

    def run(self, function: Callable[..., T], arguments: Sequence[Any], split: Any) -> list[T]:
        """See `Scenarios.each`."""
        arguments = [self._by_part(each) if isinstance(each, MiniBatch) else each for each in arguments]
        owner = kept = None
        if inspect.ismethod(function):
            kept = next((each for each in vars(function.__self__).values() if isinstance(each, Kept)), None)
            owner, function = self._sent_owner(function.__self__), function.__func__
        if kept is None:
            return self._shards.run(_OnPart(function, self._kind), (self._losses, owner, *arguments), split)
        # The stores are put back only after a whole call, since it is not known how far a failed one got.
        stores, tickets = self._stores.pop(kept, None) or (self._residents(Store), None)
        replies = self._shards.run(
            _OnPartWithStore(function, self._kind), (self._losses, owner, stores, tickets, *arguments), split
        )
        if kept.essential and any(reply.was_lost for reply in replies):
            raise StateLost
        self._stores[kept] = stores, ForEachPart([reply.ticket for reply in replies])
        return [reply.answer for reply in replies]

    def renew_losses(self) -> None:
        """Give the parts new copies of the loss at the next call."""
        vars(self).pop("_losses", None)

    def _residents(self, make: Callable[..., object], *inputs: Any) -> ForEachPart:
        return ForEachPart([Resident(make, *inputs) for _ in self._shards.counts])

    def _by_part(self, batch: MiniBatch) -> ForEachPart:
        rows, ends = np.asarray(batch), self._shards.counts.cumsum()
        pieces = np.split(rows, rows.searchsorted(ends[:-1]))
        return ForEachPart(
            [piece - start for piece, start in zip(pieces, ends - self._shards.counts, strict=True)]
        )

    @cached_property
    def _sent_loss(self) -> object:
        return self._shards.send(self._loss)

    @cached_property
    def _losses(self) -> object:
        """A loss that solves programs starts each from an earlier basis, so each part has a copy of its own."""
        if isinstance(self._loss, SolvesPrograms):
            return self._residents(copy.copy, self._sent_loss)
        return self._sent_loss

    def _sent_owner(self, owner: object) -> object:
        if owner not in self._sent_owners:
            bare, loss_names = copy.copy(owner), []
            for name, value in vars(owner).items():
                if value is self._loss:
                    loss_names.append(name)
                if value is self._loss or isinstance(value, self._kind):
                    delattr(bare, name)
            self._sent_owners[owner] = self._shards.send(_Owner(bare, loss_names))
        return self._sent_owners[owner]


class _Owner(NamedTuple):
    """The object of a bound method, without its scenarios and their loss."""

    bare: object
    loss_names: list[str]  # the attributes that held the loss

    def restored(self, loss: FlatLoss) -> object:
        """A fresh copy with the loss. The parts on one worker run in threads, and must not share a cache."""
        owner = copy.copy(self.bare)
        vars(owner).update(dict.fromkeys(self.loss_names, loss))
        return owner


class _OnPart:
    """What runs on the worker: it builds the part from its rows, and calls the function."""

    def __init__(self, function: Callable[..., Any], kind: type) -> None:
        self.__wrapped__ = function  # where a federated fit looks for the function's declaration
        self._kind = kind

    def __call__(
        self,
        rows: NDArray[Any],
        loss: FlatLoss,
        owner: _Owner | None,
        *arguments: Any,
        weights: Array | None = None,
    ) -> Any:
        part = self._kind(rows, loss, weights)
        if owner is None:
            return self.__wrapped__(part, *arguments)
        return self._call_method(owner.restored(loss), part, *arguments)

    def _call_method(self, owner: object, part: object, *arguments: Any) -> Any:
        return self.__wrapped__(owner, part, *arguments)


class _Reply(NamedTuple):
    answer: Any
    ticket: str  # for the next call
    was_lost: bool  # whether this call had to do without what the one before it left


class _OnPartWithStore(_OnPart):
    """For a method of an object that has a `Kept`. The first two arguments are the part's store and its ticket."""

    def _call_method(self, owner: object, part: object, *arguments: Any) -> _Reply:
        store, ticket, *others = arguments
        name = next(name for name, value in vars(owner).items() if isinstance(value, Kept))
        kept = vars(owner)[name] = copy.copy(vars(owner)[name])
        kept.value, was_lost = store.take(ticket)
        answer = self.__wrapped__(owner, part, *others)
        return _Reply(answer, store.put(kept.value), was_lost)
