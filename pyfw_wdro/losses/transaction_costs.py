"""The cost of changing a decision."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.holdings import as_holdings
from pyfw_wdro.labels import Labels, NamesDecision, decision_labels, filled_in_order
from pyfw_wdro.linear.distance import WeightedDistance
from pyfw_wdro.losses.base import FlatLoss, Loss
from pyfw_wdro.losses.charged import Charged, charged


@dataclass(frozen=True, eq=False)
class TransactionCosts(Loss, NamesDecision):
    """`loss + Σ rate·|z − current|`: a proportional cost of changing from the decision that is held now.

    The cost is part of the loss in every scenario, so it goes inside `MeanCVaR` or `CVaR`. Under `sense="max"` it is
    taken off the gain.

    Parameters
    ----------
    loss : Loss
        Such as `Linear`, `MaxAffine`, `Newsvendor`, `Custom` or a model's objective. `Quadratic`, the losses with a
        label, and the two-stage and traffic losses are refused, and so is `Distance`.
    rate : float or array (n,)
        The cost of a unit bought or sold, from 0 up, in the units of the loss: ten basis points are 0.001 beside
        returns that are fractions, and 0.1 beside returns in percent. A Series or a dict needs every label.
    current : array (n,), optional
        A Series or a dict is matched to the decision's labels, and what it leaves out is 0. None means that nothing
        is held yet, so this decision is free of costs. `{}` charges for all of it.

    Examples
    --------
    >>> loss = fw.losses.TransactionCosts(fw.losses.Linear(), rate=0.75, current={"coal": 1})
    >>> problem = fw.Problem(loss, fw.sets.Simplex(2), {"gas": [1], "coal": [2]})
    >>> fw.solve(problem).chosen, problem.losses({"gas": 1})
    ({'coal': 1.0}, array([2.5]))
    """

    loss: Loss
    rate: Any
    current: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.loss, Loss):
            raise InputError(f"TransactionCosts takes a loss such as losses.Linear(), not {self.loss!r}.")

    def following(self, decision: Array) -> Self:
        """The same costs for a change from the flat `decision` (n,)."""
        return replace(self, current=decision)

    def decision_labels(self, shape: Shape) -> Labels | None:
        return decision_labels(self.loss, shape)

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        flat = self.loss.flatten(decision, scenario)
        if flat.tail:
            raise UnsupportedError(
                "The costs are part of each scenario's loss, so they go inside the risk measure: "
                "MeanCVaR(TransactionCosts(loss, …))."
            )
        if isinstance(self.loss, TransactionCosts) or isinstance(flat, Charged):
            raise UnsupportedError("This loss has TransactionCosts already. Add the two rates up instead.")
        rates = filled_in_order("rate", self.rate, decision)
        if rates.min() < 0:
            raise InputError(f"rate is a cost, so it must be 0 or more, not {rates.min():g}.")
        if self.current is None:
            # The loss is still checked, so that a back-test does not fail only at its second decision.
            charged(flat, WeightedDistance(rates, np.zeros(math.prod(decision))))
            return flat
        charge = WeightedDistance(rates, as_holdings("current", self.current, decision))
        return charged(flat, charge) if rates.any() else flat
