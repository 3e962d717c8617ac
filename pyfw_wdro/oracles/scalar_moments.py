"""The moment problem in one dimension: the worst law of `x` with `|E x| ≤ mean` and `E x² ≤ root_mean_square²`.

The loss is `max_j slopes_j·x + heights_j`. Under a tail, the probability falls into two parts, the body and the tail,
and each counts the loss by a factor of its own. By Jensen's inequality, one atom for each piece in each part is
enough. Given the atoms' probabilities, their places have a closed form. The probabilities come from the dual,

    min over q and λ ≥ 0 of  Σ_parts mass·max_j [d_j + (c_j − q)²/(2λ)] + mean·|q| + λ·root_mean_square²/2,

where `c` and `d` are the slopes and the heights times the part's factor. The best `q` for one `λ` is found exactly, and
`λ` by bisection. Whatever the rounding, the result lies in the set, so it always gives a valid lower bound.
"""

import math
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses.base import Tail

_BRACKET = (
    1e-9  # the relative width at which bisection ends. The error of the value is of second order in it.
)
_SMALLEST = (
    1e-60  # multiplier λ, for slopes of at most 1. It is reached only if the pieces differ by rounding.
)


class MomentBounds(NamedTuple):
    """In standard deviations of the scenarios, with `mean ≤ root_mean_square`."""

    mean: float
    root_mean_square: float


class ScalarLaw(NamedTuple):
    """A law of `x`. Row k is a part, such as the tail, and column j is a piece."""

    probabilities: Array  # (K, J)
    places: Array  # (K, J)
    factors: Array  # (K,): how much the loss counts in each part

    @property
    def masses(self) -> Array:
        """The derivative of the objective in each height; shape (J,)."""
        return self.factors @ self.probabilities

    @property
    def first_moments(self) -> Array:
        """The derivative of the objective in each slope; shape (J,)."""
        return self.factors @ (self.probabilities * self.places)


def worst_atoms(slopes: Array, heights: Array, tail: Tail | None, bounds: MomentBounds) -> ScalarLaw:
    """The worst law for pieces with `slopes` (J,) and `heights` (J,)."""
    masses = (tail.level, 1 - tail.level) if tail else (1.0,)
    factors = np.array(tail.factors if tail else (1.0,))
    unit = float(factors.max() * np.abs(slopes).max()) or 1.0
    all_slopes = np.outer(factors / unit, slopes)
    all_heights = np.outer(factors / unit, heights - heights.max())
    probabilities = _Dual(masses, all_slopes, all_heights, bounds).probabilities().reshape(all_slopes.shape)
    return ScalarLaw(probabilities, _places(probabilities, all_slopes, bounds), factors)


def _places(probabilities: Array, slopes: Array, bounds: MomentBounds) -> Array:
    """The places that maximise `Σ probabilities·slopes·places`. By Cauchy-Schwarz they are affine in the slopes."""
    # The likeliest atom is the origin, so that a rare one is not lost to rounding.
    likeliest = slopes.flat[probabilities.argmax()]
    centred = slopes - likeliest
    offset = float(np.vdot(probabilities, centred))
    centred -= offset
    mean, deviation = likeliest + offset, math.sqrt(np.vdot(probabilities, centred**2))
    length = math.hypot(mean, deviation)
    if bounds.root_mean_square * abs(mean) < bounds.mean * length:  # the bound on the mean is slack
        return bounds.root_mean_square / length * slopes
    spread = math.sqrt(bounds.root_mean_square**2 - bounds.mean**2)
    return np.sign(mean) * bounds.mean + (spread / deviation if deviation else 0.0) * centred


class _Piece(NamedTuple):
    slope: float
    height: float
    atom: int  # its place in the flattened array (K, J)


class _Dual:
    """The dual in the module's docstring. It works on Python floats, which are faster for so few numbers."""

    def __init__(
        self, masses: tuple[float, ...], slopes: Array, heights: Array, bounds: MomentBounds
    ) -> None:
        self._bounds, self._slopes = bounds, slopes.ravel().tolist()
        pieces = list(map(_Piece, self._slopes, heights.ravel().tolist(), range(slopes.size)))
        count = slopes.shape[1]
        self._parts: list[
            tuple[float, list[_Piece]]
        ] = []  # each one's mass, and its pieces from the steepest down
        for part, mass in enumerate(masses):
            ascending = sorted(pieces[part * count : (part + 1) * count])
            highest = {piece.slope: piece for piece in ascending}  # of parallel pieces, only the last stays
            if mass:
                self._parts.append((mass, list(highest.values())[::-1]))

    def probabilities(self) -> Array:
        """Those at the `λ` where `E x²` meets its bound. They may jump there, so the two sides are mixed."""
        high = 1 / self._bounds.root_mean_square  # no atom is then further out than the bound
        under, shortfall = self._maximiser(high)
        if shortfall <= 0 or all(len(pieces) == 1 for _, pieces in self._parts):
            return np.array(under)
        low, over, excess = 0.0, under, 0.0
        while high - low > _BRACKET * high and high > _SMALLEST:
            middle = (low + high) / 2 if low else high / 8
            found, unused = self._maximiser(middle)
            if unused > 0:
                high, under, shortfall = middle, found, unused
            else:
                low, over, excess = middle, found, -unused
        share = shortfall / (shortfall + excess)
        return (1 - share) * np.array(under) + share * np.array(over)

    def _maximiser(self, multiplier: float) -> tuple[list[float], float]:
        """The probabilities that maximise the Lagrangian at `λ`, and how far `E x²` then stays below its bound.

        As `q` rises, each part passes from its steepest piece to ever flatter ones, so the mean slope falls. The best
        `q` is where the mean slope is `q + λ·mean·sign(q)`.
        """
        probabilities, switches, mean_slope = [0.0] * len(self._slopes), [], 0.0
        for mass, pieces in self._parts:
            probabilities[pieces[0].atom] = mass
            mean_slope += mass * pieces[0].slope
            switches += [(*switch, mass) for switch in _upper_envelope(pieces, multiplier)]
        for q, steeper, flatter, mass in sorted(switches):
            target = q + math.copysign(multiplier * self._bounds.mean, q)
            drop = mass * (steeper.slope - flatter.slope)
            share = min(1.0, max(0.0, (mean_slope - target) / drop))
            probabilities[steeper.atom], probabilities[flatter.atom] = mass * (1 - share), mass * share
            mean_slope -= share * drop
            if share < 1:
                break
        pairs = zip(probabilities, self._slopes, strict=True)
        variance = sum(probability * (slope - mean_slope) ** 2 for probability, slope in pairs)
        mean = min(abs(mean_slope) / multiplier, self._bounds.mean)
        return probabilities, self._bounds.root_mean_square**2 - mean**2 - variance / multiplier**2


def _upper_envelope(pieces: list[_Piece], multiplier: float) -> list[tuple[float, _Piece, _Piece]]:
    """Each `q` at which the largest `d + (c − q)²/(2λ)` passes from one piece to another. The steepest comes first."""
    switches: list[tuple[float, _Piece, _Piece]] = []
    for piece in pieces[1:]:
        while True:
            last = switches[-1][2] if switches else pieces[0]
            rise = (last.height - piece.height) / (last.slope - piece.slope)
            q = (last.slope + piece.slope) / 2 + multiplier * rise
            if not switches or q > switches[-1][0]:
                break
            switches.pop()
        switches.append((q, last, piece))
    return switches
