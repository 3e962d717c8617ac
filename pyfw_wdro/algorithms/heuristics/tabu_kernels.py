"""Compiled steps of the tabu search.

The state holds, for every element, what it adds to each sum given the other chosen ones. Scoring an
exchange then takes two of those and the term of the pair itself.
"""

import math

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.jit import compiled

# The fields of `MeanRisk`, with the factor's row lengths.
Table = tuple[Array, Array, Array, Array, float, bool]
State = tuple[Array, Array]  # adds (size, 2 + r) and sums (2 + r,): mean, diagonal, then the loadings


@compiled
def _pair(e: int, f: int) -> int:
    return (max(e, f) * (max(e, f) + 1) >> 1) + min(e, f)


@compiled
def _accumulate(table: Table, adds: Array, element: int, sign: float) -> None:
    """Add to every other element its pair with `element`; or, for element −1, its own term."""
    mean, diagonal, factor, _, _, pairwise = table
    for other in range(len(adds)):
        if other != element:
            term = _pair(other if element < 0 else element, other) if pairwise else other
            adds[other, 0] += sign * mean[term]
            adds[other, 1] += sign * diagonal[term]
            for k in range(factor.shape[1]):
                adds[other, 2 + k] += sign * factor[term, k]


@compiled
def _toggle(table: Table, state: State, element: int, sign: float) -> None:
    adds, sums = state
    for k in range(len(sums)):
        sums[k] += sign * adds[element, k]
    if table[5]:
        _accumulate(table, adds, element, sign)


@compiled
def prepare(table: Table, solution: Array) -> State:
    width = 2 + table[2].shape[1]
    state = np.zeros((len(solution), width)), np.zeros(width)
    _accumulate(table, state[0], -1, 1.0)
    for element in range(len(solution)):
        if solution[element]:
            _toggle(table, state, element, 1.0)
    return state


@compiled
def move(
    table: Table,
    state: State,
    solution: Array,
    moves: Indices,
    tabu_until: Indices,
    step: int,
    tenures: Indices,
    best_value: float,
) -> float:
    """Make the best exchange that is not tabu or that beats `best_value`, and return the new value."""
    mean, diagonal, factor, lengths, radius, pairwise = table
    adds, sums = state
    rank = factor.shape[1]
    length, along = 0.0, np.zeros(len(adds))
    for k in range(2, 2 + rank):
        length += sums[k] ** 2
    length = math.sqrt(length)
    if length:
        for element in range(len(adds)):
            total = 0.0
            for k in range(rank):
                total += adds[element, 2 + k] * sums[2 + k]
            along[element] = total / length
    best, chosen = np.inf, -1
    for index in range(len(moves)):
        out, new = moves[index, 0], moves[index, 1]
        pair = _pair(out, new)
        value = sums[0] + adds[new, 0] - adds[out, 0] - (mean[pair] if pairwise else 0.0)
        if value >= best:
            continue
        bar = min(best, best_value) if max(tabu_until[out], tabu_until[new]) > step else best
        if radius and value < bar:
            own = max(0.0, sums[1] + adds[new, 1] - adds[out, 1] - (diagonal[pair] if pairwise else 0.0))
            # The loading's length is at least its projection on the old one, which rules out most exchanges.
            least = max(0.0, length + along[new] - along[out] - (lengths[pair] if pairwise else 0.0))
            if radius**2 * (own + least**2) >= (bar - value) ** 2:
                continue
            for k in range(rank):
                loading = sums[2 + k] + adds[new, 2 + k] - adds[out, 2 + k]
                own += (loading - factor[pair, k] if pairwise else loading) ** 2
            value += radius * math.sqrt(own)
        if value < bar:
            best, chosen = value, index
    if chosen >= 0:
        out, new = moves[chosen, 0], moves[chosen, 1]
        _toggle(table, state, out, -1.0)
        _toggle(table, state, new, 1.0)
        solution[out], solution[new] = 0.0, 1.0
        tabu_until[out] = step + 1 + tenures[step % len(tenures), 0]
        tabu_until[new] = step + 1 + tenures[step % len(tenures), 1]
    return best
