"""Compiled steps of the block-wise method. An atom is a vertex of one block.

Block `b` owns the atoms `firsts[b]` to `firsts[b + 1]`.

Loops run on unsigned numbers, which spares the check for a negative index and halves their time.
"""

import numpy as np

from pyfw_wdro.arrays import Array, Columns, Indices, Sparse
from pyfw_wdro.jit import compiled

# Where each atom's entries begin and end, and the entries. Those of dropped atoms stay until room runs out.
Atoms = tuple[Indices, Indices, Columns, Array]


@compiled
def _score(begin: int, end: int, columns: Columns, values: Array, gradient: Array) -> float:
    total = 0.0
    for entry in range(np.uint64(begin), np.uint64(end)):
        total += values[entry] * gradient[columns[entry]]
    return total


@compiled
def least_scores(firsts: Indices, atoms: Atoms, weights: Array, gradient: Array) -> Array:
    """For each block, the least inner product of `gradient` with an atom that has weight."""
    begins, ends, columns, values = atoms
    least = np.full(len(firsts) - 1, np.inf)
    for block in range(len(least)):
        for atom in range(firsts[block], firsts[block + 1]):
            if weights[atom] > 0:
                least[block] = min(least[block], _score(begins[atom], ends[atom], columns, values, gradient))
    return least


@compiled
def renew(
    firsts: Indices, atoms: Atoms, weights: Array, fresh: Sparse, better: Indices
) -> tuple[Indices, Atoms, Array]:
    """Drop the atoms without weight, and give each block in `better` its fresh vertex."""
    begins, ends, columns, values = atoms
    top, most = ends.max(), len(weights) + len(better)
    if top + len(fresh[1]) > len(columns):
        room = 2 * ((ends - begins).sum() + len(fresh[1]))
        old_columns, old_values = columns, values
        columns, values, top = np.empty(room, np.uint32), np.empty(room), 0
        begins, ends = begins.copy(), ends.copy()
        for atom in range(len(weights)):
            length = ends[atom] - begins[atom]
            for entry in range(length):
                columns[top + entry] = old_columns[begins[atom] + entry]
                values[top + entry] = old_values[begins[atom] + entry]
            begins[atom], ends[atom], top = top, top + length, top + length
    for entry in range(len(fresh[1])):
        columns[top + entry], values[top + entry] = fresh[1][entry], fresh[2][entry]
    new_firsts, spans, new_weights = np.zeros_like(firsts), np.empty((2, most), np.int64), np.zeros(most)
    count = admitted = 0
    for block in range(len(firsts) - 1):
        for atom in range(firsts[block], firsts[block + 1]):
            if weights[atom] > 0:
                spans[0, count], spans[1, count], new_weights[count] = begins[atom], ends[atom], weights[atom]
                count += 1
        if admitted < len(better) and better[admitted] == block:
            spans[0, count], spans[1, count] = top + fresh[0][block], top + fresh[0][block + 1]
            count, admitted = count + 1, admitted + 1
        new_firsts[block + 1] = count
    return new_firsts, (spans[0, :count], spans[1, :count], columns, values), new_weights[:count]


@compiled
def sweep(
    blocks: Indices, firsts: Indices, atoms: Atoms, weights: Array, gradient: Array, curvature: Array
) -> tuple[Array, float]:
    """Pairwise steps in each of `blocks` in turn, on the model with this gradient and diagonal Hessian.

    Changes `weights` and `gradient`. Returns the change of the point, and the gap among the atoms that it met.
    """
    begins, ends, columns, values = atoms
    shift, change, gap = np.zeros(len(gradient)), np.zeros(len(gradient)), 0.0
    for block in blocks:
        best, least = 0, np.inf
        for atom in range(firsts[block], firsts[block + 1]):
            score = _score(begins[atom], ends[atom], columns, values, gradient)
            if score < least:
                best, least = atom, score
        for atom in range(firsts[block], firsts[block + 1]):
            if atom == best or weights[atom] <= 0:
                continue
            for entry in range(np.uint64(begins[best]), np.uint64(ends[best])):
                change[columns[entry]] = values[entry]
            for entry in range(np.uint64(begins[atom]), np.uint64(ends[atom])):
                change[columns[entry]] -= values[entry]
            slope, second_derivative = 0.0, 0.0
            for own, sign in ((best, 1.0), (atom, -1.0)):
                for entry in range(np.uint64(begins[own]), np.uint64(ends[own])):
                    column = columns[entry]
                    slope += sign * values[entry] * gradient[column]
                    second_derivative += sign * values[entry] * change[column] * curvature[column]
            step = (
                0.0
                if slope >= 0
                else weights[atom]
                if -slope >= weights[atom] * second_derivative
                else -slope / second_derivative
            )
            gap -= min(slope, 0.0) * weights[atom]
            weights[atom] -= step
            weights[best] += step
            for own in (best, atom):
                for entry in range(np.uint64(begins[own]), np.uint64(ends[own])):
                    column = columns[entry]
                    shift[column] += step * change[column]
                    gradient[column] += step * change[column] * curvature[column]
                    change[column] = 0.0
    return shift, gap


@compiled
def combine(atoms: Atoms, weights: Array, size: int) -> Array:
    """The weighted sum of all the atoms."""
    begins, ends, columns, values = atoms
    point = np.zeros(size)
    for atom in range(len(weights)):
        for entry in range(np.uint64(begins[atom]), np.uint64(ends[atom])):
            point[columns[entry]] += weights[atom] * values[entry]
    return point
