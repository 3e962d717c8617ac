"""The proximal bundle method on the Lagrangian dual of blocks that only a few rows tie together.

Each block keeps its own cuts, which are its past answers. The master's weights on them are a point of the hull.
"""

import copy
import math

import numpy as np

from pyfw_wdro.algorithms.decomposition import Coupled
from pyfw_wdro.arrays import ROUNDING, Array
from pyfw_wdro.clock import check_time
from pyfw_wdro.memory import check_memory

_SLOTS, _SWEEPS = 16, 20
_BLOCKS_A_CHECK = 16  # of the time
_STRIDE = 15  # by how many times itself a price moves on a shortfall that is large for the system
_SERIOUS = 0.05  # of the promised gain, that moves the centre


class LagrangianDual:
    """`value` is the dual at `centre`: a bound on every member that agrees with `forced`."""

    def __init__(self, coupled: Coupled) -> None:
        self._coupled = coupled
        shape, rows = (len(coupled.sizes), _SLOTS), len(coupled.guess)
        check_memory("The Lagrangian method", math.prod(shape) * rows, "Use fewer scenarios.")
        self._costs, self._shares = np.full(shape, np.inf), np.zeros(shape)
        self._supplies, self._members = np.zeros((*shape, rows)), np.zeros((*shape, coupled.length))
        self.forced = np.zeros((shape[0], coupled.length))
        self._price = float(np.abs(coupled.guess).mean() * 2) or 1.0
        shortfall = min(coupled.sizes.max() * math.sqrt(shape[0]), 32 * coupled.sizes.mean())
        self._stride, self._passes = _STRIDE / float(shortfall or 1.0), [0]  # copies share the count
        self._null = 0
        self.centre, self.promise = coupled.guess.copy(), math.inf
        self.value = self._evaluate(self.centre)

    @property
    def point(self) -> Array:
        return np.einsum("bs,bst->bt", self._shares, self._members)

    @property
    def passes(self) -> int:
        return self._passes[0]

    def copy(self) -> "LagrangianDual":
        other = copy.copy(self)
        vars(other).update(
            {name: kept.copy() for name, kept in vars(self).items() if isinstance(kept, np.ndarray)}
        )
        return other

    def settle(self, tolerance: float, most: int, cutoff: float = math.inf) -> None:
        for _ in range(most):
            if self.value >= cutoff or self.promise <= tolerance * abs(self.value):
                return
            self.step()

    def hurry(self, steps: int) -> None:
        """Long steps, whatever they promise. A small shortfall raises its price too slowly for `settle` to wait."""
        stride = self._stride
        self._stride *= 10
        for _ in range(steps):
            self.step()
        self._stride, self.promise = stride, math.inf

    def force(self, forced: Array) -> None:
        """1 holds a coordinate at 1, and −1 at 0."""
        self.forced = forced
        broken = (forced[:, None] * (2 * self._members - 1) < np.abs(forced[:, None]) - 1e-9).any(axis=2)
        self._costs[broken], self._shares[broken] = np.inf, 0.0
        kept = self._shares.sum(axis=1, keepdims=True)
        self._shares /= np.where(kept > 0, kept, 1)
        self.value, self.promise = self._evaluate(self.centre), math.inf

    def step(self) -> None:
        from pyfw_wdro.algorithms.lagrangian.dual_kernels import set_prices, sweep

        terms, prices = self._coupled.terms, np.empty(len(self.centre))
        # A high price moves in proportion.
        steps = self._stride * np.maximum(np.abs(self.centre), self._price)
        total = self._shares.reshape(-1) @ self._supplies.reshape(-1, len(prices))
        set_prices(terms, self.centre, steps, total, prices)
        first = 0.0
        for _ in range(_SWEEPS):
            gap = sweep(terms, self.centre, steps, self._costs, self._supplies, self._shares, total, prices)
            first = first or gap
            if gap <= 0.03 * first:
                break
        used = self._shares > 0
        model = self._shares[used] @ self._costs[used] - (terms[4] * prices) @ total + self._paid(prices)
        value, self.promise = self._evaluate(prices), model - self.value
        if value - self.value >= _SERIOUS * self.promise or gap > 0.5 * self.promise:
            self.centre, self.value, self._null = prices, value, 0
        elif (null := self._null + 1) < _SLOTS:
            self._null = null
        else:  # the cuts cannot model so long a step
            self._stride, self._null = self._stride / 2, 0

    def _paid(self, prices: Array) -> float:
        least, most, _, _, weights = self._coupled.terms
        return float((weights * prices) @ np.where(prices > 0, least, most))

    def _evaluate(self, prices: Array) -> float:
        self._passes[0] += 1
        value, paid = self._paid(prices), prices * self._coupled.terms[4]
        terms = abs(value) + float(np.abs(paid).sum() * self._coupled.sizes.sum())
        for block, (costs, shares) in enumerate(zip(self._costs, self._shares, strict=True)):
            if block % _BLOCKS_A_CHECK == 0:
                check_time()
            score, solution, supply = self._coupled.answer(block, prices, self.forced[block])
            if score == math.inf:
                return score
            value, cost = value + score, score + float(paid @ supply)
            known = (np.abs(costs - cost) <= 1e-9 * abs(cost)).nonzero()[0].tolist()
            slot = next((at for at in known if (self._supplies[block, at] == supply).all()), None)
            if slot is None:
                slot = self._free_slot(block, paid)
                costs[slot], self._supplies[block, slot], self._members[block, slot] = cost, supply, solution
            if not shares.any():
                shares[slot] = 1.0
        return value - ROUNDING * (terms + abs(value))

    def _free_slot(self, block: int, paid: Array) -> int:
        """An empty one; or that of the worst answer without weight; or else the two lightest become one."""
        costs, shares = self._costs[block], self._shares[block]
        if costs.max() == np.inf:
            return int(costs.argmax())
        if not shares.all():
            return int(np.where(shares == 0, costs - self._supplies[block] @ paid, -np.inf).argmax())
        pair = np.argsort(shares)[:2]
        for kept in (costs, self._supplies[block], self._members[block]):
            kept[pair[1]] = shares[pair] @ kept[pair] / shares[pair].sum()
        shares[pair] = 0.0, shares[pair].sum()
        return int(pair[0])
