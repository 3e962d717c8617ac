"""Tail risk."""

from dataclasses import dataclass, field

from pyfw_wdro.arrays import Shape, check_number, check_share
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.labels import Labels, NamesDecision, decision_labels
from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.losses.base import FlatLoss, Loss, Tail


@dataclass(frozen=True)
class MeanCVaR(Loss, NamesDecision):
    """The mean of `loss`, plus `weight` times its conditional value at risk (CVaR).

    The worst case takes one distribution for both terms. Under `sense="max"` the tail is the low end of the gain.

    Parameters
    ----------
    loss : Loss
        Any loss that has no tail of its own.
    level : float
        From 0 up to, and not including, 1. The CVaR is the mean of the worst `1 − level` share of the losses.
    weight : float
        From 0 up, without a unit. At 0 this is `loss` itself.

    Examples
    --------
    >>> loss = fw.losses.MeanCVaR(fw.losses.Linear(), level=0.75)
    >>> costs = [[1, 3], [1, 3], [1, 3], [5, 3]]  # the first item is cheaper on average, but has a bad day
    >>> fw.solve(fw.Problem(loss, fw.sets.ChooseK(2, 1), costs)).decision
    array([0., 1.])
    """

    loss: Loss
    level: float = 0.95
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.loss, Loss):
            raise InputError(
                f"{type(self).__name__} takes a loss such as losses.Linear(), not {self.loss!r}."
            )
        check_number("weight", self.weight, zero=True)
        check_share("level", self.level, "0.95")

    def decision_labels(self, shape: Shape) -> Labels | None:
        return decision_labels(self.loss, shape)

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        flat = self.loss.flatten(decision, scenario)
        if flat.tail:
            raise UnsupportedError(f"{type(self).__name__} needs a loss that has no tail of its own.")
        if not self.weight:
            return flat
        # Such a loss is refused only because of its tail, so a message should name that.
        if isinstance(flat, PiecewiseLoss):
            flat = flat.named(f"The {type(self).__name__} loss")
        return flat.with_tail(self._tail)

    @property
    def _tail(self) -> Tail:
        return Tail(self.level, self.weight)


@dataclass(frozen=True)
class CVaR(MeanCVaR):
    """The conditional value at risk of `loss` alone: the mean of its worst `1 − level` share.

    It works wherever `MeanCVaR` does. Under `sense="max"` it is the mean of the lowest gains.

    Parameters
    ----------
    loss : Loss
        Any loss that has no tail of its own.
    level : float
        From 0 up to, and not including, 1. At 0 the CVaR is the mean.

    Examples
    --------
    >>> loss = fw.losses.CVaR(fw.losses.Linear(), level=0.5)
    >>> fw.solve(fw.Problem(loss, fw.sets.ChooseK(2, 1), [[0, 3], [4, 3]])).objective
    3.0
    """

    weight: float = field(default=1.0, init=False, repr=False)

    @property
    def _tail(self) -> Tail:
        return Tail.cvar(self.level)
