"""A look at the loss far from the data: how fast it grows, and which slopes other modes might have."""

from dataclasses import dataclass

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import UnboundedError
from pyfw_wdro.oracles.wasserstein.inner_problem import InnerProblem

_RAYS = 8  # each is followed both ways
_DOUBLINGS: Array = np.logspace(0, 49, 50, base=2)
_MOST_PIECES = 32
_SMOOTH_RIVALS = 8


@dataclass(frozen=True)
class GrowthCheck:
    steepness: float  # a typical length of the slope
    rivals: Array  # (P, rank): slopes that other modes might have


def survey(surface: InnerProblem, points: Array) -> GrowthCheck:
    """Follow rays out of a few of `points`. Raises where the loss outgrows the transport cost."""
    slopes = surface.grad_xi(points)
    rank, count = slopes.shape[1], len(points)
    # Fixed directions, so that an oracle without noise gives one answer at one z.
    rays = np.random.default_rng(0).standard_normal((_RAYS, rank))
    steepest = slopes[np.vecdot(slopes, slopes).argmax()]
    if steepest.any():
        rays[0] = steepest * (np.sqrt(rank) / np.linalg.norm(steepest))
    moves = np.concatenate([rays, -rays]) * surface.radius
    rays = open_rays = surface.metric.colour(moves)
    if surface.ball.projection and surface.metric.rank < np.count_nonzero(surface.ball.scales):
        # Clipping a ray would turn it into a direction that a singular metric forbids.
        open_rays = surface.ball.projection.receding(moves)
    origins = points[np.arange(len(rays)) % _RAYS % count]

    def along(rays: Array, distances: Array) -> Array:
        """The first point, which must be fine, and then those on the rays, which may overflow."""
        far = origins[:, None] + distances[:, None] * rays[:, None]
        return np.concatenate([points[:1], surface.inside(far.reshape(-1, rays.shape[1]))])

    with np.errstate(all="ignore"):
        for distances in (_DOUBLINGS[-5:], _DOUBLINGS):
            heights = surface.values(along(open_rays, distances), trusted=1)[1:].reshape(len(rays), -1)
            if np.isfinite(heights).all():
                break
        _check_growth(surface, heights)
        distant = surface.grad_xi(along(rays, _DOUBLINGS[[3, 7]]), trusted=1)[1:]
    distant = distant[np.isfinite(distant).all(axis=1)]
    typical = slopes if slopes.any() or not len(distant) else distant
    steepness = float(np.sqrt(np.vecdot(typical, typical).mean()))
    return GrowthCheck(steepness, _spread_out(np.concatenate([slopes, distant])))


def joined(parts: list[GrowthCheck]) -> GrowthCheck:
    if len(parts) == 1:
        return parts[0]
    steepness = float(np.sqrt(np.mean([part.steepness**2 for part in parts])))
    return GrowthCheck(steepness, _spread_out(np.concatenate([part.rivals for part in parts])))


def _check_growth(surface: InnerProblem, heights: Array) -> None:
    """A polynomial of the cost's order has one top divided difference at every distance; faster growth raises it.

    Only finite heights count, since a loss of linear growth may overflow on its way (`log(1 + exp(x))`).
    """
    ends = np.isfinite(heights).cumprod(axis=1).sum(axis=1)
    rays = np.flatnonzero(ends >= 5)
    last = heights[rays[:, None], ends[rays, None] - np.arange(5, 0, -1)]
    order, bends = surface.ball.order, np.diff(last) / _DOUBLINGS[:4]
    if order == 2:
        bends = np.diff(bends) / _DOUBLINGS[:3]
    clear = bends[:, 0] > 1e-6 * np.abs(last[:, 0])
    if (clear & (bends[:, 1:] > 1.05 * bends[:, :-1]).all(axis=1)).any():
        raise UnboundedError(
            f"{surface.loss.name} grows faster than the scenario's size to the power order={order}, so its "
            "worst case is infinite. Bound the scenarios with Wasserstein(support=(lower, upper))."
        )


def _spread_out(slopes: Array) -> Array:
    """Every distinct slope of a loss with few affine pieces, or else a few that lie far apart."""
    lengths = np.vecdot(slopes, slopes)
    distances = lengths[:, None] + lengths - 2 * slopes @ slopes.T
    chosen = [int(lengths.argmax())]
    nearest = distances[chosen[0]]
    while nearest.max() > 1e-10 * lengths[chosen[0]]:
        if len(chosen) == _MOST_PIECES:
            return slopes[chosen[:_SMOOTH_RIVALS]]
        chosen.append(int(nearest.argmax()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    return slopes[chosen]
