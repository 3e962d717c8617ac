"""Elimination of `λ`: find the multiplier at which the worst-case moves cost exactly the budget."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.oracles.base import Dual

_ROUNDS = 80
_LONGEST_STRIDE = 4.0  # of one secant step, in the logarithm of the multiplier

Mixture = tuple[tuple[float, float], ...]  # the share and the `u` of each of some responses


@dataclass(frozen=True)
class Response:
    """The solution of the inner maximisation at the multiplier `u`, as means over the scenarios."""

    u: float
    gain: float  # the expected loss after the moves, less the entropy term: F = gain + (u − floor)(ρ − cost)
    cost: float  # the expected transport cost
    gradient: Array
    effective_samples: float
    lowest: float = math.inf  # the least number in any moved scenario, or else some negative one
    escaped: bool = False  # some move grew without bound
    sides: Mixture = ()  # for a mixture of two responses
    several_modes: bool = False  # some scenario was seen to have more than one
    cost_slope: float = math.nan  # the derivative of `cost` in `u`, where that is known
    is_final: bool = (
        True  # False after shortcuts that suit an iteration, but not the objective that is reported
    )

    @property
    def mixture(self) -> Mixture:
        """The share and the `u` of each response that this one is made of."""
        return self.sides or ((1.0, self.u),)

    def value(self, budget: float, floor: float) -> float:
        """`F` at this multiplier."""
        return self.gain + (self.u - floor) * (budget - self.cost)


@dataclass(frozen=True)
class MultiplierSearch:
    """What `best_response` should know about the responses."""

    accuracy: float = 0.0  # a response to `u` is the best one at a multiplier this near to `u`, relatively
    pole: float = 0.0  # the cost is taken for a power of `u − pole`
    stride: float = _LONGEST_STRIDE  # the longest first step; each later one may be twice the last


_DEFAULT_SEARCH = MultiplierSearch()


def pooled(parts: Sequence[Response], weights: Array) -> Response:
    """The response over all scenarios, from those over parts with the probabilities `weights`."""
    if len(parts) == 1:
        return parts[0]
    means = weights @ [np.r_[p.gain, p.cost, p.effective_samples, p.cost_slope, p.gradient] for p in parts]
    gain, cost, effective, cost_slope = means[:4].tolist()
    lowest, escaped = min(part.lowest for part in parts), any(part.escaped for part in parts)
    several_modes = any(part.several_modes for part in parts)
    return Response(
        parts[0].u, gain, cost, means[4:], effective, lowest, escaped, (), several_modes, cost_slope
    )


def best_response(
    respond: Callable[[float], Response],
    budget: float,
    floor: float,
    guess: float,
    tolerance: float = 1e-11,
    search: MultiplierSearch = _DEFAULT_SEARCH,
) -> Response:
    """The response at the best `u ≥ floor`. It stays within the budget, so a distribution in the ball attains it.

    The cost falls as `u` rises, with jumps where a scenario changes mode. Mixing the responses on the two
    sides of the budget covers both cases: it splits that scenario's mass, and is second-order exact otherwise.
    `tolerance` is on the duality gap, relative to `uρ`.
    """
    # Responses cannot prove a gap much smaller than their own error.
    tolerance, pole, stride = max(tolerance, 3 * search.accuracy), search.pole, search.stride
    over = under = previous = None
    gap, u = math.inf, max(guess, floor)
    for _ in range(_ROUNDS):
        latest = respond(u)
        over, under = (latest, under) if latest.cost > budget else (over, latest)
        if under and (under.u - floor) * (budget - under.cost) <= tolerance * guess * budget:
            return under
        u = _secant(previous, latest, budget, pole, stride)
        stride = min(2 * stride, _LONGEST_STRIDE)
        if over and under:
            mixed = _mix(over, under, budget, floor)
            miss = min(budget - under.cost, over.cost - budget)
            # Far over the budget, a small error in the multiplier is a large one in the dual value.
            above = over.value(budget, floor) + search.accuracy * over.u * over.cost
            duality = min(above, under.value(budget, floor)) - mixed.gain
            last_gap, gap = gap, min(abs(duality), (under.u - over.u) * miss)
            if gap <= tolerance * under.u * budget:
                return mixed
            if not over.u < u < under.u or gap > last_gap / 4:
                # Where the cuts of the dual function from the two sides meet.
                u = floor + (over.gain - under.gain) / (over.cost - under.cost)
                u = max(u, over.u * (1 + search.accuracy))
            if not over.u < u < under.u:
                u = pole + math.sqrt((over.u - pole) * (under.u - pole))
        else:  # aim just past the root, to bracket it
            u = max(floor, pole + (u - pole) * (1 + 1e-6 if over else 1 - 1e-6))
        previous = latest
    if under is None:
        raise UnboundedError(
            "The dual falls without end in λ: no multiplier holds the transport cost within the radius. "
            "Under the plain estimator, lower sigma or raise samples; otherwise pass a support."
        )
    return _mix(over, under, budget, floor) if over else under


def next_multiplier(u: float, cost: float, dual: Dual, iteration: int) -> float:
    """The next `u` in a stochastic run: `u·(cost/ρ)^(β/2)`, linearised so that noise adds no bias."""
    weight = 4 / (iteration + 8) ** (2 / 3)
    return max(dual.floor, u * (1 + weight / 2 * min(cost / dual.budget - 1, 50)), 1e-150)


def _secant(previous: Response | None, latest: Response, budget: float, pole: float, stride: float) -> float:
    """Treat the cost as a power of `u − pole`. For an affine loss at order 2, the power is −2 and the pole 0.

    Where the response knows its derivative, this is Newton's method.
    """
    distance = latest.u - pole
    if latest.cost <= 0:
        return pole + distance / min(16, math.exp(stride))
    power = -2.0
    if latest.cost_slope < 0:
        power = latest.cost_slope * distance / latest.cost
    elif previous and previous.cost > 0 and previous.u != latest.u:
        power = min(math.log(latest.cost / previous.cost) / math.log(distance / (previous.u - pole)), -1e-3)
    return pole + distance * math.exp(max(-stride, min(stride, math.log(budget / latest.cost) / power)))


def _mix(over: Response, under: Response, budget: float, floor: float) -> Response:
    """The mixture of a response over the budget and one under it that costs exactly the budget."""
    share = (budget - under.cost) / (over.cost - under.cost)
    return Response(
        u=min(over, under, key=lambda side: side.value(budget, floor)).u,
        gain=under.gain + share * (over.gain - under.gain),
        cost=budget,
        gradient=under.gradient + share * (over.gradient - under.gradient),
        effective_samples=under.effective_samples,
        lowest=min(over.lowest, under.lowest),
        sides=((share, over.u), (1 - share, under.u)),
    )
