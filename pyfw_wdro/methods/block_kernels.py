"""Compiled steps of the block-wise method. Block `b` owns the atoms `firsts[b]` to `firsts[b + 1]`."""

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Sparse
from pyfw_wdro.jit import compiled


@compiled
def _score(atoms: Sparse, atom: int, gradient: Array) -> float:
    starts, columns, values = atoms
    total = 0.0
    for entry in range(starts[atom], starts[atom + 1]):
        total += values[entry] * gradient[columns[entry]]
    return total


@compiled
def _append(source: Sparse, atom: int, target: Sparse, slot: int) -> None:
    place = target[0][slot]
    for entry in range(source[0][atom], source[0][atom + 1]):
        target[1][place], target[2][place] = source[1][entry], source[2][entry]
        place += 1
    target[0][slot + 1] = place


@compiled
def renew(
    firsts: Indices, atoms: Sparse, weights: Array, fresh: Sparse, gradient: Array
) -> tuple[Indices, Sparse, Array]:
    """Drop the atoms without weight, and admit each block's fresh vertex if it beats the rest."""
    most, room = len(weights) + len(firsts), len(atoms[1]) + len(fresh[1])
    kept = np.zeros(most, np.int64), np.empty(room, np.int32), np.empty(room)
    new_firsts, new_weights, count = np.zeros_like(firsts), np.zeros(most), 0
    for block in range(len(firsts) - 1):
        least = np.inf
        for atom in range(firsts[block], firsts[block + 1]):
            if weights[atom] > 0:
                least = min(least, _score(atoms, atom, gradient))
                _append(atoms, atom, kept, count)
                new_weights[count] = weights[atom]
                count += 1
        if _score(fresh, block, gradient) < least - 1e-14 * abs(least):
            _append(fresh, block, kept, count)
            count += 1
        new_firsts[block + 1] = count
    end = kept[0][count]
    return new_firsts, (kept[0][: count + 1], kept[1][:end], kept[2][:end]), new_weights[:count]


@compiled
def sweep(
    blocks: Indices, firsts: Indices, atoms: Sparse, weights: Array, gradient: Array, curvature: Array
) -> tuple[Array, float]:
    """Pairwise steps in each of `blocks` in turn, on the model with this gradient and diagonal Hessian.

    Changes `weights` and `gradient`. Returns the change of the point, and the gap among the atoms that it met.
    """
    starts, columns, values = atoms
    shift, change, gap = np.zeros(len(gradient)), np.zeros(len(gradient)), 0.0
    for block in blocks:
        best, least = 0, np.inf
        for atom in range(firsts[block], firsts[block + 1]):
            score = _score(atoms, atom, gradient)
            if score < least:
                best, least = atom, score
        for atom in range(firsts[block], firsts[block + 1]):
            if atom == best or weights[atom] <= 0:
                continue
            for entry in range(starts[best], starts[best + 1]):
                change[columns[entry]] = values[entry]
            for entry in range(starts[atom], starts[atom + 1]):
                change[columns[entry]] -= values[entry]
            slope, bend = 0.0, 0.0
            for own, sign in ((best, 1.0), (atom, -1.0)):
                for entry in range(starts[own], starts[own + 1]):
                    column = columns[entry]
                    slope += sign * values[entry] * gradient[column]
                    bend += sign * values[entry] * change[column] * curvature[column]
            step = 0.0 if slope >= 0 else weights[atom] if -slope >= weights[atom] * bend else -slope / bend
            gap -= min(slope, 0.0) * weights[atom]
            weights[atom] -= step
            weights[best] += step
            for own in (best, atom):
                for entry in range(starts[own], starts[own + 1]):
                    column = columns[entry]
                    shift[column] += step * change[column]
                    gradient[column] += step * change[column] * curvature[column]
                    change[column] = 0.0
    return shift, gap


@compiled
def combine(atoms: Sparse, weights: Array, size: int) -> Array:
    starts, columns, values = atoms
    point = np.zeros(size)
    for atom in range(len(weights)):
        for entry in range(starts[atom], starts[atom + 1]):
            point[columns[entry]] += weights[atom] * values[entry]
    return point
