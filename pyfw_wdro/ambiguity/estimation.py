"""Metrics estimated from the scenarios."""

import numpy as np

from pyfw_wdro.ambiguity.metric import Metric
from pyfw_wdro.arrays import Array, blocks

FEWEST_SCENARIOS = 5


def estimate_metric(name: str, table: Array) -> Metric:
    """The "scaled" or "mahalanobis" metric of `table` (width, N), whose memory it takes over."""
    width, count = table.shape
    deviation = _standardise(table)
    shrinkage = 1.0 if name == "scaled" else _shrinkage(table)
    if shrinkage == 1:
        return Metric(name, deviation**2, np.zeros((width, 0)))
    if count > width:  # a square factor has the same product, and costs the same at any N
        values, vectors = np.linalg.eigh(table @ table.T)
        table = np.ascontiguousarray(vectors * np.sqrt(values.clip(0)))
    table *= (deviation * np.sqrt((1 - shrinkage) / (count - 1)))[:, None]
    return Metric(name, shrinkage * deviation**2, table)


def _standardise(table: Array) -> Array:
    """Give each row mean 0 and deviation 1 in place, and return the deviations. Constant rows get 0."""
    deviation = np.zeros(len(table))
    for rows in blocks(*table.shape):
        block = table[rows]
        first = block[:, :1].copy()
        block -= first
        block -= block.mean(axis=1, keepdims=True)
        spread = np.sqrt(np.einsum("ij,ij->i", block, block) / (table.shape[1] - 1))
        spread[spread <= 4 * np.finfo(float).eps * np.abs(first[:, 0])] = 0  # rounding is not variation
        block *= np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)[:, None]
        deviation[rows] = spread
    return deviation


def _shrinkage(table: Array) -> float:
    """The Schäfer-Strimmer weight of the diagonal, `Σ Var(r_ij) / Σ r_ij²` over pairs i ≠ j, at least 1/N.

    Both sums come from the smaller Gram matrix, so no width × width matrix is formed for wide data.
    """
    width, count = table.shape
    gram = table @ table.T if count > width else table.T @ table
    lengths, own_products, own_fourths = np.zeros(count), 0.0, 0.0
    for rows in blocks(width, count):
        squares = table[rows] ** 2
        lengths += squares.sum(axis=0)
        own_products += float((squares.sum(axis=1) ** 2).sum())
        own_fourths += float(np.vdot(squares, squares))
    products = float(np.vdot(gram, gram)) - own_products  # Σ_{i≠j} (Σ_k x_ki·x_kj)²
    if products <= 1e-12 * own_products:
        return 1.0
    fourths = float(lengths @ lengths) - own_fourths  # Σ_{i≠j} Σ_k (x_ki·x_kj)²
    return min(1.0, max(1 / count, (count * fourths - products) / ((count - 1) * products)))
