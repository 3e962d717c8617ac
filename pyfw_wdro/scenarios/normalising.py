"""Losses whose scale depends on all the scenarios, such as a sum, or a mean under class weights."""

from typing import Protocol, runtime_checkable

from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.scenarios.base import Scenarios


@runtime_checkable
class HasNormalisation(Protocol):
    def normalised(self, data: Scenarios) -> FlatLoss:
        """The loss, times the constant that makes its mean over `data` the value that the user means."""


def normalised(data: Scenarios) -> Scenarios:
    """The same scenarios, with their loss on its final scale."""
    if isinstance(data.loss, HasNormalisation):
        return Scenarios(data.source, data.loss.normalised(data), data.given_weights, data.row_numbers)
    return data
