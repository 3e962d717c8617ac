"""Tail risk."""

from dataclasses import dataclass

from pyfw_wdro.arrays import Shape, check_number, check_share
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.losses.base import FlatLoss, Loss, Tail


@dataclass(frozen=True)
class MeanCVaR(Loss):
    """The mean of `loss` plus `weight` times its CVaR: the mean of its worst `1 − level` share.

    One distribution attacks both terms.
    """

    loss: Loss
    level: float = 0.95
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.loss, Loss):
            raise InputError(f"MeanCVaR takes a loss such as losses.Linear(), not {self.loss!r}.")
        check_number("weight", self.weight, zero=True)
        check_share("level", self.level, "0.95")

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        flat = self.loss.flatten(decision, scenario)
        if flat.tail:
            raise UnsupportedError("MeanCVaR needs a loss that has no tail of its own.")
        if self.weight:
            flat = flat.with_tail(Tail(self.level, self.weight))
            flat.name = "The MeanCVaR loss" if isinstance(flat, PiecewiseLoss) else flat.name
        return flat
