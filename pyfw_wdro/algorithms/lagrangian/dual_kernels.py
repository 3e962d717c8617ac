"""The master problem of the proximal bundle method, in its primal form: pairwise steps among each block's cuts."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.jit import compiled

# For each row: the least and the most supply without a penalty, the price's lower and upper bound, and its weight.
Terms = tuple[Array, Array, Array, Array, Array]


@compiled
def set_prices(terms: Terms, centre: Array, steps: Array, total: Array, prices: Array) -> None:
    """The prices that the proximal term gives when the blocks supply `total`."""
    least, most, lowest, highest, _ = terms
    for row in range(len(prices)):
        short = centre[row] + steps[row] * (least[row] - total[row])
        over = centre[row] + steps[row] * (most[row] - total[row])
        prices[row] = min(max(short, 0.0), highest[row]) + max(min(over, 0.0), lowest[row])


@compiled
def sweep(
    terms: Terms,
    centre: Array,
    steps: Array,
    costs: Array,
    supplies: Array,
    shares: Array,
    total: Array,
    prices: Array,
) -> float:
    """One step in each block. An empty slot has an infinite cost. Returns the gap that it met."""
    weights, gap, paid = terms[4], 0.0, prices * terms[4]
    for block in range(len(costs)):
        if (costs[block] < np.inf).sum() < 2:
            continue
        best, worst, least, most, mean = 0, 0, np.inf, -np.inf, 0.0
        for slot in range(costs.shape[1]):
            if costs[block, slot] < np.inf:
                score, supply = 0.0, supplies[block, slot]
                for row in range(len(paid)):
                    score -= paid[row] * supply[row]
                score += costs[block, slot]
                mean += shares[block, slot] * score
                if score < least:
                    best, least = slot, score
                if shares[block, slot] > 0 and score > most:
                    worst, most = slot, score
        gap += mean - least
        if most <= least:
            continue
        gained, lost, curvature = supplies[block, best], supplies[block, worst], 0.0
        for row in range(len(paid)):
            curvature += weights[row] * steps[row] * (gained[row] - lost[row]) ** 2
        step = (
            shares[block, worst]
            if most - least >= shares[block, worst] * curvature
            else (most - least) / curvature
        )
        shares[block, worst] -= step
        shares[block, best] += step
        for row in range(len(paid)):
            total[row] += step * (gained[row] - lost[row])
        set_prices(terms, centre, steps, total, prices)
        for row in range(len(paid)):
            paid[row] = prices[row] * weights[row]
    return gap
