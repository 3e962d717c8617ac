"""Removes the traces that an iterative method leaves in variables that should be whole or at a bound."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pyfw_wdro.algorithms.base import Algorithm
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.state import CUT_SHORT, SolveState
from pyfw_wdro.sets.protocols import formulation_of, lmo_calls_solver


@dataclass(frozen=True)
class Tidying(Algorithm):
    """Users read a model's decision variable by variable, where 1e-8 in place of 0 looks like a choice."""

    least_weight: float = 1e-4  # of a vertex that stays in the mixture
    # A variable that is within this share of the largest variable from a bound is put on that bound.
    # One that is within this share of a whole number becomes that number.
    nearness: float = 1e-10

    def describe(self) -> str:
        return "the same decision without its tiny errors, if that is no worse"

    def unsupported(self, model: Model) -> str | None:
        if not lmo_calls_solver(model.feasible) or model.feasible.binary:
            return "the set is not that of a program with continuous variables"
        return None if model.exact else "the objective is an estimate"

    def run(self, model: Model, state: SolveState) -> None:
        best, formulation = state.best, formulation_of(model.feasible)
        if state.status in CUT_SHORT or best.value == math.inf or formulation is None:
            return
        mixture = state.relaxation and state.relaxation.active_set
        if mixture and not model.discrete and model.surrogate.domain is model.feasible:
            weights = np.where(mixture.weights >= self.least_weight, mixture.weights, 0.0)
            if weights.any() and not weights.all():
                best.offer_on_a_tie(replace(mixture, weights=weights / weights.sum()).point.reshape(-1))
        whole = np.rint(best.decision) + 0.0
        snapped = np.where(
            np.abs(best.decision - whole) <= self.nearness * np.abs(whole), whole, best.decision
        )
        for end in (formulation.lower[: len(snapped)], formulation.upper[: len(snapped)]):
            snapped = np.where(np.abs(snapped - end) <= self.nearness * np.abs(snapped).max(), end, snapped)
        if not np.array_equal(snapped, best.decision):
            best.offer_on_a_tie(snapped)
