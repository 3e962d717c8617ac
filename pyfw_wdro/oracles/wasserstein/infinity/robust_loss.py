"""The interface of a robust loss, which has one implementation for each structure that a loss may declare."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.transport.ball import TransportBall


class WorstLosses(NamedTuple):
    """The robust losses of B scenarios. Less their smoothing errors, they give valid cuts with their gradients."""

    values: Array  # (B,)
    smoothing_errors: Array  # (B,)
    # From a weight for each scenario to the weighted sum of the gradients in z.
    gradient: Callable[[Array], Array]
    shifts: Callable[[], Array]  # the worst moves (B, width)


class RobustLoss(ABC):
    """The robust loss at one decision `z`, with its kinks rounded off by `smoothing`."""

    title: ClassVar[str]  # how it finds the worst move, as a phrase for `explain`
    estimator: ClassVar[str] = "exact"

    def __init__(self, loss: FlatLoss, ball: TransportBall, z: Array, smoothing: float) -> None:
        self.loss, self.ball, self.z, self.smoothing = loss, ball, z, smoothing

    @abstractmethod
    def at(self, points: Array) -> WorstLosses:
        """For points (B, width). What a point gets does not depend on the others."""

    def rough_values(self, points: Array) -> Array:
        """Lower estimates (B,) of the robust losses, from a few calls of the loss."""
        return self.at(points).values
