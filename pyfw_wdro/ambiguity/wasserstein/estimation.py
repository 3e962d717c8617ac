"""Metrics estimated from the scenarios."""

import numpy as np

from pyfw_wdro.arrays import BLOCK, Array, blocks
from pyfw_wdro.losses.protocols import Labelled
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import sums_over_rows
from pyfw_wdro.transport.metric import Metric

FEWEST_SCENARIOS = 5


def estimate_metric(name: str, data: Scenarios) -> Metric:
    """The "scaled" or "mahalanobis" metric. Wide data is its own factor; any other is read in blocks, for its sums."""
    width, count, deviation = data.loss.width, data.count, data.deviation.copy()
    deviation[-1] *= not isinstance(data.loss, Labelled)
    diagonal = Metric(name, deviation**2, np.zeros((width, 0)))
    if name == "scaled":
        return diagonal
    mean, inverse = data.mean_of(None), _inverse(deviation)
    factor = None
    if data.local and count <= width:
        factor = data.table()
        factor -= mean[:, None]
        factor *= inverse[:, None]
        gram, fourths = factor.T @ factor, _fourths(factor)
    else:
        grams, sums = zip(*data.each(_moments, mean, inverse), strict=True)
        gram, fourths = np.sum(grams, axis=0), sum(sums)
    shrinkage = _shrinkage(float(np.vdot(gram, gram)), fourths, count, int(np.count_nonzero(deviation)))
    if shrinkage == 1:
        return diagonal
    if factor is None:
        values, vectors = np.linalg.eigh(gram)
        factor = np.ascontiguousarray(vectors * np.sqrt(values.clip(0)))
    factor *= (deviation * np.sqrt((1 - shrinkage) / (count - 1)))[:, None]
    return Metric(name, shrinkage * deviation**2, factor)


def correlations(data: Scenarios) -> Array:
    parts = data.each(_moments, data.mean_of(None), _inverse(data.deviation), False)
    return np.sum([gram for gram, _ in parts], axis=0) / max(1, data.count - 1)


def _inverse(deviation: Array) -> Array:
    return np.divide(1, deviation, out=np.zeros(len(deviation)), where=deviation > 0)


@sums_over_rows
def _moments(part: Scenarios, mean: Array, inverse: Array, higher: bool = True) -> tuple[Array, float]:
    gram, fourths = np.zeros((len(mean),) * 2), 0.0
    for chunk in part.chunks(size=max(BLOCK, 500 * len(mean))):
        standard = (chunk - mean) * inverse
        gram += standard.T @ standard
        fourths += _fourths(standard.T) if higher else 0.0
    return gram, fourths


def _fourths(table: Array) -> float:
    """`Σ_{i≠j} Σ_k (x_ki·x_kj)²`, for a table (width, N)."""
    lengths, own = np.zeros(table.shape[1]), 0.0
    for rows in blocks(*table.shape):
        squares = table[rows] ** 2
        lengths += squares.sum(axis=0)
        own += float(np.einsum("ij,ij->", squares, squares))
    return float(lengths @ lengths) - own


def _shrinkage(squares: float, fourths: float, count: int, moving: int) -> float:
    """The Schäfer-Strimmer weight of the diagonal, `Σ Var(r_ij) / Σ r_ij²` over pairs i ≠ j, at least 1/N.

    `squares` is the sum of squares of the standardised data's Gram matrix, which is the same for either of the two.
    """
    own = moving * (count - 1) ** 2
    products = squares - own  # Σ_{i≠j} (Σ_k x_ki·x_kj)²
    if products <= 1e-9 * own:
        return 1.0
    return min(1.0, max(1 / count, (count * fourths - products) / ((count - 1) * products)))
