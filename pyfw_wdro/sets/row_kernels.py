"""The compiled check of exchanges against linear rows."""

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.jit import compiled


@compiled
def allowed_moves(moves: Indices, starts: Indices, rows: Indices, values: Array, limits: Array) -> Indices:
    """The pairs (leaving, entering) that change each row by an amount between `limits[0]` and `limits[1]`.

    `starts`, `rows` and `values` hold the matrix by columns (CSC).
    """
    kept, count, change = np.empty_like(moves), 0, np.zeros(limits.shape[1])
    for move in range(len(moves)):
        for side in range(2):
            for entry in range(starts[moves[move, side]], starts[moves[move, side] + 1]):
                change[rows[entry]] += values[entry] if side else -values[entry]
        fits = True
        for side in range(2):
            for entry in range(starts[moves[move, side]], starts[moves[move, side] + 1]):
                fits &= limits[0, rows[entry]] <= change[rows[entry]] <= limits[1, rows[entry]]
                change[rows[entry]] = 0.0
        kept[count, 0], kept[count, 1] = moves[move, 0], moves[move, 1]
        count += fits  # without a branch: the next move overwrites one that does not fit
    return kept[:count]
