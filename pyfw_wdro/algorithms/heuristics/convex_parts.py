"""On a product of discrete and convex sets: fix the discrete parts of the incumbent, and minimise over the rest."""

from dataclasses import dataclass

import numpy as np

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.frank_wolfe.methods import CorrectiveFrankWolfe
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.run import Limits, Objective, Run
from pyfw_wdro.algorithms.start import StartingPoint
from pyfw_wdro.algorithms.state import CUT_SHORT, SolveState
from pyfw_wdro.clock import Stop
from pyfw_wdro.sets import Box, Product
from pyfw_wdro.sets.protocols import CartesianProduct, factors_of


@dataclass(frozen=True)
class ConvexParts(Algorithm):
    method: CorrectiveFrankWolfe
    max_iterations: int = 1000

    def describe(self) -> str:
        return "Frank-Wolfe on the convex parts, with the discrete ones fixed"

    def unsupported(self, model: Model) -> str | None:
        if not model.discrete or not any(map(model.is_continuous, factors_of(model.feasible))):
            return "the set does not mix discrete and convex parts"
        return "the gradient may be noisy" if model.subgradient is None else None

    def run(self, model: Model, state: SolveState) -> None:
        feasible = model.feasible
        assert isinstance(feasible, CartesianProduct)
        assert model.subgradient
        if not state.can_improve:
            return
        decision, free = state.best.decision.copy(), np.zeros(feasible.dimension, bool)
        parts = []
        for part, span in zip(feasible.parts, feasible.spans, strict=True):
            free[span] = model.is_continuous(part)
            parts.append(part if model.is_continuous(part) else Box(decision[span], decision[span]))
        limits = Limits(state.options.tolerance, self.max_iterations, self.method.patience)
        run = Run(Objective(model.subgradient), limits, state.clock)
        outcome = self.method.minimize(run, model, Product(*parts), StartingPoint(None))
        if outcome.status in CUT_SHORT:
            raise Stop(outcome.status)
        state.offer(np.where(free, outcome.point, decision))
