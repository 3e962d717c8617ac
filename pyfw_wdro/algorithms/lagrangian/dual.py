"""The proximal bundle method on the Lagrangian dual of a problem whose blocks meet only in a few rows.

The multipliers of those rows are prices, as the field calls them. The bundle is disaggregated: each block keeps its
own past solutions as cuts. The master's weights on them give a point of the convex hull, as in Dantzig-Wolfe.
"""

import copy
import math

import numpy as np

from pyfw_wdro.algorithms.decomposition import Coupled
from pyfw_wdro.arrays import ROUNDING, Array
from pyfw_wdro.clock import check_time
from pyfw_wdro.memory import check_memory

_SLOTS = 16  # cuts that each block keeps
_SWEEPS = 20  # over the blocks, at most, in one solve of the master
_BLOCKS_A_CHECK = 16  # between two looks at the clock
_PROXIMAL_STEP = 15  # a price moves by this many times its size on a shortfall that is large for the system
_SERIOUS = 0.05  # the share of the predicted gain that makes a serious step, which moves the centre


class LagrangianDual:
    """`value` is the dual function at the prices `centre`: a bound on every solution that agrees with `forced`."""

    def __init__(self, coupled: Coupled) -> None:
        self._coupled = coupled
        shape, rows = (len(coupled.sizes), _SLOTS), len(coupled.guess)
        check_memory("The Lagrangian method", math.prod(shape) * rows, "Use fewer scenarios.")
        self._costs, self._shares = np.full(shape, np.inf), np.zeros(shape)
        self._supplies, self._solutions = np.zeros((*shape, rows)), np.zeros((*shape, coupled.length))
        self.forced = np.zeros((shape[0], coupled.length))
        self._typical_price = float(np.abs(coupled.guess).mean() * 2) or 1.0
        shortfall = min(coupled.sizes.max() * math.sqrt(shape[0]), 32 * coupled.sizes.mean())
        self._proximal_step = _PROXIMAL_STEP / float(shortfall or 1.0)
        self._passes = [0]  # in a list, so that copies share the count
        self._null_steps = 0
        self.centre, self.predicted_gain = coupled.guess.copy(), math.inf
        self.value = self._evaluate(self.centre)

    @property
    def point(self) -> Array:
        """The master's point of the hull; shape (blocks, length)."""
        return np.einsum("bs,bst->bt", self._shares, self._solutions)

    @property
    def passes(self) -> int:
        return self._passes[0]

    def copy(self) -> "LagrangianDual":
        other = copy.copy(self)
        vars(other).update(
            {name: kept.copy() for name, kept in vars(self).items() if isinstance(kept, np.ndarray)}
        )
        return other

    def converge(self, tolerance: float, most: int, cutoff: float = math.inf) -> None:
        """Take up to `most` steps, until the predicted gain is within `tolerance` or the value passes `cutoff`."""
        for _ in range(most):
            if self.value >= cutoff or self.predicted_gain <= tolerance * abs(self.value):
                return
            self.step()

    def long_steps(self, steps: int) -> None:
        """Take ten times longer steps. A small shortfall raises its price too slowly for `converge`."""
        step = self._proximal_step
        self._proximal_step *= 10
        for _ in range(steps):
            self.step()
        self._proximal_step, self.predicted_gain = step, math.inf

    def force(self, forced: Array) -> None:
        """Fix variables: an entry of 1 fixes its coordinate at 1, one of −1 at 0, and 0 leaves it free."""
        self.forced = forced
        broken = (forced[:, None] * (2 * self._solutions - 1) < np.abs(forced[:, None]) - 1e-9).any(axis=2)
        self._costs[broken], self._shares[broken] = np.inf, 0.0
        kept = self._shares.sum(axis=1, keepdims=True)
        self._shares /= np.where(kept > 0, kept, 1)
        self.value, self.predicted_gain = self._evaluate(self.centre), math.inf

    def step(self) -> None:
        """Solve the master, evaluate the dual at its prices, and take a serious step or a null step."""
        from pyfw_wdro.algorithms.lagrangian.dual_kernels import set_prices, sweep

        terms, prices = self._coupled.terms, np.empty(len(self.centre))
        # A high price moves in proportion.
        steps = self._proximal_step * np.maximum(np.abs(self.centre), self._typical_price)
        total = self._shares.reshape(-1) @ self._supplies.reshape(-1, len(prices))
        set_prices(terms, self.centre, steps, total, prices)
        first = 0.0
        for _ in range(_SWEEPS):
            gap = sweep(terms, self.centre, steps, self._costs, self._supplies, self._shares, total, prices)
            first = first or gap
            if gap <= 0.03 * first:
                break
        used = self._shares > 0
        model = (
            self._shares[used] @ self._costs[used]
            - (terms[4] * prices) @ total
            + self._right_hand_sides(prices)
        )
        value, self.predicted_gain = self._evaluate(prices), model - self.value
        if value - self.value >= _SERIOUS * self.predicted_gain or gap > 0.5 * self.predicted_gain:
            self.centre, self.value, self._null_steps = prices, value, 0
        elif (null := self._null_steps + 1) < _SLOTS:
            self._null_steps = null
        else:  # the cuts cannot model so long a step
            self._proximal_step, self._null_steps = self._proximal_step / 2, 0

    def _right_hand_sides(self, prices: Array) -> float:
        least, most, _, _, weights = self._coupled.terms
        return float((weights * prices) @ np.where(prices > 0, least, most))

    def _evaluate(self, prices: Array) -> float:
        """Solve every block at `prices` and keep its cut. Returns the dual value, less its rounding error."""
        self._passes[0] += 1
        value, paid = self._right_hand_sides(prices), prices * self._coupled.terms[4]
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
                costs[slot], self._supplies[block, slot], self._solutions[block, slot] = (
                    cost,
                    supply,
                    solution,
                )
            if not shares.any():
                shares[slot] = 1.0
        return value - ROUNDING * (terms + abs(value))

    def _free_slot(self, block: int, paid: Array) -> int:
        """An empty slot, or that of the worst cut without weight. Otherwise the two lightest cuts are aggregated."""
        costs, shares = self._costs[block], self._shares[block]
        if costs.max() == np.inf:
            return int(costs.argmax())
        if not shares.all():
            return int(np.where(shares == 0, costs - self._supplies[block] @ paid, -np.inf).argmax())
        pair = np.argsort(shares)[:2]
        for kept in (costs, self._supplies[block], self._solutions[block]):
            kept[pair[1]] = shares[pair] @ kept[pair] / shares[pair].sum()
        shares[pair] = 0.0, shares[pair].sum()
        return int(pair[0])
