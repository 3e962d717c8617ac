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

    def run(self, function: Callable[..., T], arguments: Sequence[Any], split: Any) -> list[T]:
        """See `Scenarios.each`."""
        owner = None
        if inspect.ismethod(function):
            owner, function = self._sent_owner(function.__self__), function.__func__
        numbers = ForEachPart(range(len(self._shards.counts)))
        arguments = [self._by_part(each) if isinstance(each, MiniBatch) else each for each in arguments]
        return self._shards.run(
            _OnPart(function, self._kind), (self._sent_loss, owner, numbers, *arguments), split
        )

    def _by_part(self, batch: MiniBatch) -> ForEachPart:
        rows, ends = np.asarray(batch), self._shards.counts.cumsum()
        pieces = np.split(rows, rows.searchsorted(ends[:-1]))
        return ForEachPart(
            [piece - start for piece, start in zip(pieces, ends - self._shards.counts, strict=True)]
        )

    @cached_property
    def _sent_loss(self) -> object:
        return self._shards.send(self._loss)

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
        number: int,
        *arguments: Any,
        weights: Array | None = None,
    ) -> Any:
        part = self._kind(rows, loss, weights)
        part.number = number
        if owner is None:
            return self.__wrapped__(part, *arguments)
        return self.__wrapped__(owner.restored(loss), part, *arguments)
