"""Metrics estimated from the scenarios: their variances, or their covariance shrunk towards its diagonal."""

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, blocks
from pyfw_wdro.losses.protocols import Labelled
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import sums_over_rows
from pyfw_wdro.transport.metric import Metric

FEWEST_SCENARIOS = 5


def estimate_metric(name: str, data: Scenarios) -> Metric:
    """The "scaled" or "mahalanobis" metric, under the scenarios' weights. A label gets a variance of 0."""
    width, deviation = data.loss.width, data.deviation.copy()
    if isinstance(data.loss, Labelled):
        deviation[-1] = 0.0
    diagonal = Metric(name, deviation**2, np.zeros((width, 0)))
    if name == "scaled":
        return diagonal
    factor = None
    if data.local and data.count <= width:
        # With no more rows than columns, the standardised table is the smallest factor of the correlation matrix.
        factor = data.table()
        factor -= data.mean_of(None)[:, None]
        factor *= _inverse(deviation)[:, None]
        fourth_moments = _fourth_moments(factor, data.relative_weights)
        if data.relative_weights is not None:
            factor *= np.sqrt(data.relative_weights)
        gram = factor.T @ factor
    else:
        gram, fourth_moments = _standardised_moments(data, deviation, with_fourth=True)
    shrinkage = _shrinkage(data, float(np.vdot(gram, gram)), fourth_moments, int(np.count_nonzero(deviation)))
    if shrinkage == 1:
        return diagonal
    if factor is None:
        values, vectors = np.linalg.eigh(gram)
        factor = np.ascontiguousarray(vectors * np.sqrt(values.clip(0)))
    factor *= (deviation * np.sqrt((1 - shrinkage) / data.degrees_of_freedom))[:, None]
    return Metric(name, shrinkage * deviation**2, factor)


def correlations(data: Scenarios) -> Array:
    """The weighted correlation matrix (width, width), with rows of zeros for constant columns."""
    return _standardised_moments(data, data.deviation, with_fourth=False)[0] / data.degrees_of_freedom


def _inverse(deviation: Array) -> Array:
    return np.divide(1, deviation, out=np.zeros(len(deviation)), where=deviation > 0)


def _standardised_moments(data: Scenarios, deviation: Array, with_fourth: bool) -> tuple[Array, float]:
    """The Gram matrix (width, width) and the `_fourth_moments` of the standardised rows, under relative weights."""
    sums = data.weighted_total(_moments_of_part, data.mean_of(None), _inverse(deviation), with_fourth)
    return sums[:-1].reshape(len(deviation), -1), float(sums[-1])


@sums_over_rows
def _moments_of_part(part: Scenarios, mean: Array, inverse: Array, with_fourth: bool) -> Array:
    gram, fourth_moments = np.zeros((len(mean),) * 2), 0.0
    for chunk, weights in part.weighted_chunks(size=max(BLOCK, 500 * len(mean))):
        standard = (chunk - mean) * inverse
        if with_fourth:
            fourth_moments += _fourth_moments(standard.T, weights)
        if weights is not None:
            standard *= np.sqrt(weights)[:, None]
        gram += standard.T @ standard
    return np.append(gram, fourth_moments)


def _fourth_moments(table: Array, weights: Array | None) -> float:
    """`Σ_{i≠j} Σ_k weight_k·(x_ki·x_kj)²`, for a table (width, N)."""
    lengths, diagonal = np.zeros(table.shape[1]), 0.0
    for rows in blocks(*table.shape):
        squares = table[rows] ** 2
        if weights is not None:
            squares *= np.sqrt(weights)
        lengths += squares.sum(axis=0)
        diagonal += float(np.einsum("ij,ij->", squares, squares))
    return float(lengths @ lengths) - diagonal


def _shrinkage(data: Scenarios, squares: float, fourth_moments: float, varying: int) -> float:
    """The Schäfer-Strimmer weight of the diagonal, `Σ Var(r_ij) / Σ r_ij²` over pairs i ≠ j of the `varying` columns.

    It is at least one over the effective number of rows. `squares` is the sum of squares of `XᵀX`, or of `XXᵀ`,
    which has the same, for the standardised rows `X`.
    """
    diagonal = varying * data.degrees_of_freedom**2
    products = squares - diagonal  # Σ_{i≠j} (Σ_k weight_k·x_ki·x_kj)²
    if products <= 1e-9 * diagonal:
        return 1.0
    effective = data.effective_count
    estimate = (data.count * fourth_moments - products) / ((effective - 1) * products)
    return min(1.0, max(1 / effective, estimate))
