"""Compiled loops over pairs. The pair (e, f) with f ≤ e has coordinate `e(e + 1)/2 + f`."""

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.jit import compiled


@compiled
def fold(batch: Array) -> Array:
    """Matrices (B, n, n) as points (B, pairs): the entries (e, f) and (f, e) are added up."""
    count, size, _ = batch.shape
    points = np.empty((count, size * (size + 1) // 2))
    for row in range(count):
        for e in range(size):
            first = e * (e + 1) // 2
            for f in range(e):
                points[row, first + f] = batch[row, e, f] + batch[row, f, e]
            points[row, first + e] = batch[row, e, e]
    return points


@compiled
def products(z: Array) -> Array:
    """`z_e·z_f` for each pair."""
    pairs = np.empty(len(z) * (len(z) + 1) // 2)
    for e in range(len(z)):
        line, z_e = pairs[e * (e + 1) // 2 :], z[e]
        for f in range(e + 1):
            line[f] = z_e * z[f]
    return pairs


@compiled
def gradients(z: Array, points: Array) -> Array:
    """The gradient in `z` of `⟨point, products(z)⟩` for each point; shape (B, n)."""
    result = np.zeros((len(points), len(z)))
    for row in range(len(points)):
        gradient = result[row]
        for e in range(len(z)):
            line, z_e, total = points[row, e * (e + 1) // 2 :], z[e], 0.0
            for f in range(e + 1):
                total += line[f] * z[f]
            if z_e:
                for f in range(e + 1):
                    gradient[f] += line[f] * z_e
            gradient[e] += total
    return result
