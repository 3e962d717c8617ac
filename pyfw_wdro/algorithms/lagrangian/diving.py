"""Diving on the Lagrangian dual: fix one stretch of fractional periods after another, and let the prices adjust."""

from collections.abc import Callable

import numpy as np

from pyfw_wdro.algorithms.lagrangian.dual import LagrangianDual
from pyfw_wdro.arrays import Array

_NEARLY_INTEGRAL = 0.03  # a fraction that is not worth a branch
_NEGLIGIBLE_SUPPLY = 2e-4  # of the largest block: a supply that rounding may drop
_STEPS = 8  # of the bundle method after a fixing
_TOLERANCE = 2e-5  # the relative predicted gain at which it stops sooner
_REPAIRS = 4
_SUSPICIOUS_RISE = 3e-4  # a relative rise of the bound at which the other branch is tried too


def dive(
    dual: LagrangianDual,
    sizes: Array,
    cutoff: float,
    offer: Callable[[Array], float],
    generator: np.random.Generator | None,
) -> None:
    """Dive from the fixings of `dual`, until a solution costs what the dual predicts or the dual passes `cutoff`.

    `offer` scores a solution. With a `generator` the dive is randomised, so that each one differs.
    """
    dual.converge(_TOLERANCE, 4 * _STEPS, cutoff)
    while dual.value < cutoff and (stretch := _stretch(dual.point, dual.forced, sizes, generator)):
        threshold = 0.4 if generator is None else generator.uniform(0.15, 0.65)
        first = np.where(dual.point[stretch] >= threshold, 1.0, -1.0)
        other, before = dual.copy(), dual.value
        _branch(dual, stretch, first, cutoff)
        if dual.value > before + _SUSPICIOUS_RISE * abs(before):
            _branch(
                other, stretch, np.full(len(first), 1.0 if first.min() < 0 else -1.0), min(cutoff, dual.value)
            )
            dual = other if other.value < dual.value else dual
    # Repair any shortfall, with small blocks if they suffice. A large block looks cheap only while it is fractional.
    large = sizes[:, None] > 2 * np.median(sizes)
    for repair in range(_REPAIRS):
        if dual.value >= cutoff:
            return
        solution = np.rint(dual.point)
        complete = repair or not _most_needed(dual.point, dual.forced, sizes)
        if complete and (
            offer(solution.reshape(-1)) <= dual.value + _SUSPICIOUS_RISE * abs(dual.value)
            or repair == _REPAIRS - 1
        ):
            return
        dual.force(np.where(large & (repair < 2), 2 * solution - 1, solution))
        dual.long_steps(3 * _STEPS)
        while dual.value < cutoff and (needed := _most_needed(dual.point, dual.forced, sizes)):
            _branch(dual, needed, np.ones(1), cutoff)


def _branch(dual: LagrangianDual, stretch: tuple[int, slice], signs: Array, cutoff: float) -> None:
    forced = dual.forced.copy()
    forced[stretch] = signs
    dual.force(forced)
    dual.converge(_TOLERANCE, _STEPS, cutoff)
    dual.converge(_SUSPICIOUS_RISE, 3 * _STEPS, cutoff)


def _stretch(
    point: Array, forced: Array, sizes: Array, generator: np.random.Generator | None
) -> tuple[int, slice] | None:
    """Neighbouring fractional periods of one block: of a large one first, since small ones can make up for it."""
    fractional = (point > _NEARLY_INTEGRAL) & (point < 1 - _NEARLY_INTEGRAL) & (forced == 0)
    if not fractional.any():
        return None
    merit = fractional * sizes[:, None] * (0.5 + point)
    if generator is not None:
        merit *= generator.uniform(0.5, 1, (len(sizes), 1))
    block, period = divmod(int(merit.argmax()), point.shape[1])
    gaps = np.flatnonzero(~np.r_[False, fractional[block], False]) - 1
    return block, slice(gaps[gaps < period].max() + 1, gaps[gaps > period].min())


def _most_needed(point: Array, forced: Array, sizes: Array) -> tuple[int, slice] | None:
    """The block and period to switch on, where rounding down many small fractions would leave a shortfall."""
    dropped = point * ((point <= 0.5) & (forced == 0))
    supply = sizes @ dropped
    period = int(supply.argmax())
    if supply[period] <= _NEGLIGIBLE_SUPPLY * sizes.max():
        return None
    return int(dropped[:, period].argmax()), slice(period, period + 1)


def neighbourhood(solution: Array, hull: Array, generator: np.random.Generator) -> Array:
    """Fixings that keep `solution` outside one window of periods, which tends to lie where it differs from `hull`."""
    periods, apart = solution.shape[1], np.abs(solution - hull).sum(axis=0) + 0.1
    middle = generator.choice(periods, p=apart / apart.sum())
    reach = generator.integers(1 + periods // 12, 2 + periods // 3)
    return (2 * solution - 1) * (np.abs(np.arange(periods) - middle) > reach)
