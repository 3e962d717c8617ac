"""The covariance of the empirical distribution itself: weighted, divided by N, and not shrunk."""

import numpy as np

from pyfw_wdro.arrays import BLOCK, EPSILON, Array
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import sums_over_rows


def covariance_factor(data: Scenarios) -> Array:
    """`F` with `FFᵀ = Σ`, of shape (width, r) with `r ≤ min(N, width)`. A constant number has a row of zeros."""
    mean, deviation = data.mean_of(None), data.deviation
    if data.count <= data.loss.width:  # the centred rows are then no larger than Σ
        factor = np.ascontiguousarray(data.joined(_points).T)
        factor -= mean[:, None]
        factor *= np.sqrt(data.weights)
        factor[deviation == 0] = 0
        return factor if deviation.any() else factor[:, :0]
    # Standardised columns keep a large number from swamping the eigenvalues of the small ones.
    inverse = np.divide(1, deviation, out=np.zeros(len(deviation)), where=deviation > 0)
    values, vectors = np.linalg.eigh(data.average(_second_moments, mean, inverse))
    kept = values > 8 * EPSILON * values[-1]
    return np.ascontiguousarray(deviation[:, None] * vectors[:, kept] * np.sqrt(values[kept]))


def split_diagonal(factor: Array) -> tuple[Array, Array]:
    """`FFᵀ` as a diagonal (width,) plus another such product. The diagonal is 0 if `FFᵀ` is singular.

    It is the largest multiple of the variances that leaves the rest positive semidefinite. On 0/1 vectors a diagonal
    term is linear, so branch and bound gets tighter bounds the larger it is.
    """
    deviation = np.linalg.norm(factor, axis=1)
    varies = deviation > 0
    if factor.shape[1] != np.count_nonzero(varies):
        return np.zeros(len(factor)), factor
    standard = factor / np.where(varies, deviation, 1)[:, None]
    values, vectors = np.linalg.eigh(standard.T @ standard)
    if values[0] < 1e-6:  # too little to help
        return np.zeros(len(factor)), factor
    return values[0] * deviation**2, factor @ (vectors[:, 1:] * np.sqrt(1 - values[0] / values[1:]))


def _points(part: Scenarios) -> Array:
    return part.table().T


@sums_over_rows
def _second_moments(part: Scenarios, mean: Array, inverse: Array) -> Array:
    total = np.zeros((len(mean), len(mean)))
    for points, weights in part.weighted_chunks(size=max(BLOCK, 500 * len(mean))):
        standard = (points - mean) * inverse
        if weights is not None:
            standard *= np.sqrt(weights)[:, None]
        total += standard.T @ standard
    return total / part.count
