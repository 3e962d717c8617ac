"""The growth check: probes the loss far from the data, for its rate of growth and for the slopes of other modes."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.losses.protocols import program_cost
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem
from pyfw_wdro.oracles.wasserstein.saturation import Saturation, find_saturation, widest

_RAYS = 8  # each is followed both ways
_DOUBLINGS: Array = np.logspace(0, 49, 50, base=2)
_MOST_PIECES = 32  # a loss with more distinct slopes than this is taken to be smooth
_SMOOTH_STARTS = 8  # slopes kept of such a loss
_LEVEL_DIRECTIONS = 4  # along which a loss that levels off gets further starts


@dataclass(frozen=True)
class GrowthCheck:
    slope_norm: float  # the root mean square norm of the gradient in the whitened move
    slopes: Array  # (k, rank): those gradients, at the scenarios that were read
    probed: Array  # (m, rank): the same, and those far from the data
    saturation: Saturation = field(default_factory=Saturation)

    @cached_property
    def start_slopes(self) -> Array:
        """Slopes that other modes might have, the most different first; shape (P, rank)."""
        return _spread_out(self.probed)

    def start_slopes_at(self, u: float) -> Array:
        """`start_slopes`, and further ones if those overshoot at the multiplier `u`."""
        if not self.saturation.matters_at(u):
            return self.start_slopes
        return np.concatenate([self.start_slopes, self.saturation.start_slopes(self._directions, u)])

    @cached_property
    def _directions(self) -> Array:
        """The most different directions of `start_slopes`, as unit vectors."""
        norms = np.linalg.norm(self.start_slopes, axis=1)
        # The direction of a slope that has all but vanished may be rounding error.
        kept = norms > 1e-6 * norms.max()
        return _spread_out(self.start_slopes[kept] / norms[kept, None])[:_LEVEL_DIRECTIONS]


def check_growth(inner: InnerProblem, points: Array, weights: Array | None = None) -> GrowthCheck:
    """Follow rays out of a few of `points`. Raises `UnboundedError` if the loss outgrows the transport cost."""
    slopes = inner.grad_xi(points)
    rank, count = slopes.shape[1], len(points)
    # Fixed directions, so that an oracle without noise gives one answer at one z.
    rays = np.random.default_rng(0).standard_normal((_RAYS, rank))
    steepest = slopes[np.vecdot(slopes, slopes).argmax()]
    if steepest.any():
        rays[0] = steepest * (np.sqrt(rank) / np.linalg.norm(steepest))
    moves = np.concatenate([rays, -rays]) * inner.radius
    rays = open_rays = inner.metric.colour(moves)
    if inner.ball.projection and inner.metric.rank < np.count_nonzero(inner.ball.scales):
        # Clipping a ray would turn it into a direction that a singular metric forbids.
        open_rays = inner.ball.projection.receding(moves)
    origins = points[np.arange(len(rays)) % _RAYS % count]

    def along(rays: Array, distances: Array) -> Array:
        """The first point, whose loss must be finite, and then those on the rays, which may overflow."""
        far = origins[:, None] + distances[:, None] * rays[:, None]
        return np.concatenate([points[:1], inner.inside(far.reshape(-1, rays.shape[1]))])

    with np.errstate(all="ignore"):
        for distances in (_DOUBLINGS[-5:], _DOUBLINGS):
            values = inner.values(along(open_rays, distances), trusted=1)[1:].reshape(len(rays), -1)
            if np.isfinite(values).all():
                break
        _refuse_fast_growth(inner, values)
        highest_ray = np.nan_to_num(values[:, -1]).argmax()
        distant = inner.grad_xi(along(rays, _DOUBLINGS[[3, 7]]), trusted=1)[1:]
    distant = distant[np.isfinite(distant).all(axis=1)]
    saturation = Saturation()
    # Order 1 has starts of several lengths already, a support would make any loss look level, and the value of a
    # linear program is too costly to take at many more starts.
    if inner.ball.gaussian and not program_cost(inner.loss):
        farthest = origins[highest_ray] + _DOUBLINGS[-1] * rays[highest_ray]
        with np.errstate(all="ignore"):
            saturation, on_step = find_saturation(inner, points, slopes, farthest)
        distant = np.concatenate([distant, on_step])
    if slopes.any() or not len(distant):
        mean_square = np.average(np.vecdot(slopes, slopes), weights=weights)
    else:
        mean_square = np.vecdot(distant, distant).mean()
    return GrowthCheck(float(np.sqrt(mean_square)), slopes, np.concatenate([slopes, distant]), saturation)


def merged(parts: list[GrowthCheck], weights: Array) -> GrowthCheck:
    """One check from those of parts with the probabilities `weights`."""
    if len(parts) == 1:
        return parts[0]
    slope_norm = float(np.sqrt(weights @ [part.slope_norm**2 for part in parts]))
    probed = np.concatenate([part.probed for part in parts])
    saturation = widest([part.saturation for part in parts])
    return GrowthCheck(slope_norm, np.concatenate([part.slopes for part in parts]), probed, saturation)


def _refuse_fast_growth(inner: InnerProblem, values: Array) -> None:
    """A polynomial of the cost's order has one top divided difference at every distance; faster growth raises it.

    Only finite values count, since a loss of linear growth may overflow on its way (`log(1 + exp(x))`).
    """
    ends = np.isfinite(values).cumprod(axis=1).sum(axis=1)
    rays = np.flatnonzero(ends >= 5)
    last = values[rays[:, None], ends[rays, None] - np.arange(5, 0, -1)]
    order, differences = inner.ball.order, np.diff(last) / _DOUBLINGS[:4]
    if order == 2:
        differences = np.diff(differences) / _DOUBLINGS[:3]
    above_rounding = differences[:, 0] > 1e-6 * np.abs(last[:, 0])
    if (above_rounding & (differences[:, 1:] > 1.05 * differences[:, :-1]).all(axis=1)).any():
        raise UnboundedError(
            f"{inner.loss.name} grows faster than the scenario's size to the power order={order}, so its "
            "worst case is infinite. Bound the scenarios with Wasserstein(support=(lower, upper))."
        )


def _spread_out(slopes: Array) -> Array:
    """Every distinct slope of a loss with few affine pieces, or else a few, by farthest-point sampling."""
    lengths = np.vecdot(slopes, slopes)
    distances = lengths[:, None] + lengths - 2 * slopes @ slopes.T
    chosen = [int(lengths.argmax())]
    nearest = distances[chosen[0]]
    while nearest.max() > 1e-10 * lengths[chosen[0]]:
        if len(chosen) == _MOST_PIECES:
            return slopes[chosen[:_SMOOTH_STARTS]]
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    return slopes[chosen]
