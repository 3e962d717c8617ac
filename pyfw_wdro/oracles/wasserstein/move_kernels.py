"""Compiled loops for `maximisers`. Each reads a block of scenarios once, where NumPy would take several passes.

A `table` has one column for each maximiser. It holds a quadratic model of the loss along the latest gradient `g`:
at the move `t·g/‖g‖`, the loss is `VALUE + NORM·(t − ALONG) + CURVATURE·(t − ALONG)²/2`.
"""

import math

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Mask
from pyfw_wdro.jit import compiled, inlined

NORM = 0  # ‖g‖
ALONG = 1  # the component along g of the move at which g was taken
ACROSS = 2  # the length of the rest of that move
CURVATURE = 3
VALUE = 4  # the loss at that move; 0 unless its scenario has two maximisers to choose between
CONTRACTION = 5  # the share of its length by which the last step missed the maximiser
FIELDS = 6

# The model's curvature is kept below this share of that of the cost, so that the model has a maximum.
MOST_CURVATURE = 0.95
# A step shorter than this many radii shows no curvature, since rounding errors dominate the change in the gradient.
_SHORTEST_SECANT = 1e-5


@inlined
def _maximum(table: Array, column: int, u: float) -> tuple[float, float]:
    """The length of the move that maximises the model less `u·length²`, and the model's loss there."""
    norm, along = table[NORM, column], table[ALONG, column]
    curvature = min(table[CURVATURE, column], MOST_CURVATURE * 2 * u)
    step = (norm - 2 * u * along) / (2 * u - curvature)
    return along + step, table[VALUE, column] + step * (norm + curvature * step / 2)


@compiled
def best_lengths(table: Array, u: float) -> Array:
    """For each model, the length of its best move at the multiplier `u`."""
    lengths = np.empty(table.shape[1])
    for column in range(table.shape[1]):
        lengths[column] = _maximum(table, column, u)[0]
    return lengths


@compiled
def rivals_win(table: Array, rivals: Array, contested: Indices, u: float) -> Mask:
    """For each scenario in `contested`, whether its rival's best move beats that of its first mode."""
    wins = np.empty(len(contested), np.bool_)
    for rival, column in enumerate(contested):
        length, loss = _maximum(table, column, u)
        rival_length, rival_loss = _maximum(rivals, rival, u)
        wins[rival] = rival_loss - u * rival_length**2 > loss - u * length**2
    return wins


@compiled
def expected(table: Array, weights: Array, u: float) -> tuple[float, float]:
    """The weighted sums of the loss and of the cost after the best moves."""
    loss = cost = 0.0
    for column in range(table.shape[1]):
        length, value = _maximum(table, column, u)
        loss += weights[column] * value
        cost += weights[column] * length**2
    return loss, cost


@compiled
def unsettled(table: Array, u: float, radius: float, tolerance: float) -> Mask:
    """For each model, whether its best move at `u` may miss the maximiser by more than the relative `tolerance`."""
    is_unsettled = np.empty(table.shape[1], np.bool_)
    for column in range(table.shape[1]):
        length, contraction = _maximum(table, column, u)[0], table[CONTRACTION, column]
        step = ((length - table[ALONG, column]) ** 2 + table[ACROSS, column] ** 2) / (radius**2 + length**2)
        # Both are squared. However well the last step fitted, a model holds only near the move at which it was made.
        miss = step * max(contraction**2, step)
        is_unsettled[column] = (contraction > 1) | (miss > tolerance**2)
    return is_unsettled


@compiled
def moved(
    points: Array, directions: Array, scales: Array, table: Array, columns: Indices, lengths: Array
) -> Array:
    """`points` after the moves of `columns`, which go `lengths[columns]` along their gradients.

    `directions · scales` are those gradients as displacements, with a row for each point or for each column.
    """
    result, is_gathered = np.empty(points.shape), len(directions) == len(points)
    for row, column in enumerate(columns):
        factor = lengths[column] / table[NORM, column] if table[NORM, column] > 0 else 0.0
        place = row if is_gathered else column
        for entry in range(points.shape[1]):
            result[row, entry] = points[row, entry] + factor * directions[place, entry] * scales[entry]
    return result


@compiled
def shifted(points: Array, shift: Array) -> Array:
    """The first point as it is, and then `points + shift`. NumPy takes several times as long on short rows."""
    result = np.empty((1 + len(points), len(shift)))
    result[0] = points[0]
    for row in range(len(points)):
        for entry in range(len(shift)):
            result[1 + row, entry] = points[row, entry] + shift[entry]
    return result


@compiled
def update(
    table: Array,
    slopes: Array,
    columns: Indices,
    lengths: Array,
    gradients: Array,
    scales: Array,
    u: float,
    radius: float,
    same_loss: bool,
) -> None:
    """Refit the models in `columns` to `gradients · scales`, which were taken `lengths[columns]` along their `slopes`.

    `same_loss` is False for the first gradients at a new decision, which say nothing about curvature.
    """
    for row, column in enumerate(columns):
        length, old_norm = lengths[column], table[NORM, column]
        square = overlap = 0.0
        for entry in range(slopes.shape[1]):
            new = gradients[row, entry] * scales[entry]
            square += new * new
            overlap += new * slopes[column, entry]
            slopes[column, entry] = new
        # The derivative of the loss in the direction of the move.
        norm, derivative = math.sqrt(square), overlap / old_norm if old_norm > 0 else 0.0
        along = length * derivative / norm if norm > 0 else 0.0
        across = max(0.0, length**2 - along**2)

        forward, sideways = length - table[ALONG, column], table[ACROSS, column]
        if same_loss and abs(forward) > max(sideways / 2, _SHORTEST_SECANT * radius):
            # A secant holds only nearby, so it may not lead much further than the step that it was taken over.
            reach = max(2 * abs(forward), radius / 2)
            limit = max(0.0, 2 * u - abs(norm - 2 * u * along) / reach)
            table[CURVATURE, column] = min((derivative - old_norm) / forward, limit)
        table[NORM, column], table[ALONG, column], table[ACROSS, column] = norm, along, math.sqrt(across)
        taken = forward**2 + sideways**2
        left = (_maximum(table, column, u)[0] - along) ** 2 + across
        table[CONTRACTION, column] = math.sqrt(left / taken) if same_loss and left < taken else 1.0
