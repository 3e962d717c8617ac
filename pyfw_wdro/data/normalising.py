"""Losses whose scale depends on all the scenarios, such as a sum, or a mean under class weights."""

from typing import Protocol, runtime_checkable

from pyfw_wdro.data.scenarios import Data
from pyfw_wdro.losses.base import FlatLoss


@runtime_checkable
class HasNormalisation(Protocol):
    def normalised(self, data: Data) -> FlatLoss:
        """The loss, times the constant that makes its mean over `data` the value that the user means."""


def normalised(data: Data) -> Data:
    """The same scenarios, with their loss on its final scale."""
    if isinstance(data.loss, HasNormalisation):
        return Data(data.scenarios, data.loss.normalised(data))
    return data
