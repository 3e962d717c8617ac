"""Tests a loss's gradients against finite differences, and its other promises."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, as_numbers, as_vector
from pyfw_wdro.errors import CheckError, InputError
from pyfw_wdro.labels import LabelledShape, entry_labels, in_order, is_labelled, labels_of, shape_of
from pyfw_wdro.losses import FlatLoss, HasGradXi, Loss, Negatable, PiecewiseLoss
from pyfw_wdro.oracles.base import finite
from pyfw_wdro.oracles.differences import finite_differences
from pyfw_wdro.scenarios.alignment import COLUMNS

_SCENARIOS, _COORDINATES = 7, 40  # how many are tried at most


def check_loss(loss: Loss, decision: ArrayLike, scenarios: ArrayLike, *, seed: int = 0) -> None:
    """Test that a loss keeps its promises near a decision and some scenarios.

    The gradients are compared with finite differences, and convexity or concavity, where it is declared, is tested on
    random chords. A `PiecewiseLoss` also has the derivatives of all its pieces tested, and a `Negatable` its negative.

    Parameters
    ----------
    loss : Loss
        A `Custom` loss, or a subclass of your own.
    decision : array
        A typical decision in the shape of the set. Keep it away from zero, where a wrong gradient is often right.
    scenarios : array (N, …)
        Some typical scenarios. The first seven are used.
    seed : int
        The same seed tries the same points.

    Raises
    ------
    CheckError
        Saying what is wrong, and where.

    Examples
    --------
    >>> halved = fw.losses.Custom(lambda z, batch: (batch @ z) ** 2, lambda z, batch: batch * (batch @ z)[:, None])
    >>> fw.check_loss(halved, [0.3, 0.7], [[1.0, 2.0], [3.0, 1.0]])
    Traceback (most recent call last):
    pyfw_wdro.errors.CheckError: ...It is 0.5 times the truth...
    """
    batch, columns = as_numbers("scenarios", scenarios), labels_of(scenarios, 1)
    labels = entry_labels(decision)
    if labels and columns and set(labels) == set(columns):
        labels = columns
    if is_labelled(decision):
        decision = in_order("decision", decision, LabelledShape(shape_of(decision), labels))
    shape = LabelledShape(as_numbers("decision", decision).shape, labels)
    if not labels and columns and len(columns) == shape.size:
        shape = LabelledShape(shape, columns)
    if not isinstance(loss, Loss) or not batch.ndim or not batch.size:
        raise InputError("check_loss takes a loss such as losses.Custom(…), a decision and some scenarios.")
    flat = loss.flatten(shape, LabelledShape(batch.shape[1:], columns, COLUMNS))
    z, batch = as_vector("decision", decision, shape), batch[:_SCENARIOS].astype(float)
    generator = np.random.default_rng(seed)
    try:
        found = list(_faults(flat, z, flat.fold(batch), generator))
        if not found and isinstance(flat, Negatable):
            negated = flat.negated().flatten(shape, batch.shape[1:])
            found = list(_negation_faults(flat, negated, z, batch, generator))
    except InputError as error:
        found = [str(error)]
    if found:
        raise CheckError(flat.name, found)


def _faults(loss: FlatLoss, z: Array, points: Array, generator: np.random.Generator) -> Iterator[str]:
    values = finite(loss, "value", loss.values(z, points))
    if not _agree(values, np.concatenate([loss.values(z, point[None]) for point in points])):
        yield "A scenario's value changes with the rest of the batch, or from call to call."
        return
    if isinstance(loss, PiecewiseLoss) and (faults := list(_piece_faults(loss, z, points, generator))):
        yield from faults  # its gradients come from its pieces, and would repeat the fault
        return
    gradients = finite(loss, "grad_z", loss.grad_z(z, points))
    yield from _compare("grad_z", gradients, lambda move: loss.values(z + move, points), z[None], generator)
    if isinstance(loss, HasGradXi):
        gradients = finite(loss, "grad_xi", loss.grad_xi(z, points))
        yield from _compare(
            "grad_xi", gradients, lambda move: loss.values(z, points + move), points, generator
        )
    if loss.convex and (row := _above_a_chord(loss, z, points, generator)) is not None:
        yield f"convex=True is false: in scenario {row} the value lies above one of its chords."


def _piece_faults(
    loss: PiecewiseLoss, z: Array, points: Array, generator: np.random.Generator
) -> Iterator[str]:
    """The worst case may make any piece the largest, so each scenario is spread over all of them at random."""
    slopes, offsets = loss.pieces(z)
    grouped = points.reshape(len(points), loss.groups, 1, -1)
    if not _agree(loss.values(z, points), (np.vecdot(grouped, slopes) + offsets).max(axis=2).sum(axis=1)):
        yield "values disagrees with the maximum of the pieces."
        return
    masses = generator.uniform(0.1, 1, (len(points), *offsets.shape))
    moments = masses[..., None] * grouped

    def weighted_pieces(move: Array) -> Array:
        slopes, offsets = loss.pieces(z + move)
        return np.einsum("bgjd,gjd->b", moments, slopes) + np.einsum("bgj,gj->b", masses, offsets)

    claimed = loss.vector_jacobian_product(z, moments, masses)
    yield from _compare("vector_jacobian_product", claimed, weighted_pieces, z[None], generator)


def _negation_faults(
    gain: FlatLoss, negated: FlatLoss, z: Array, batch: Array, generator: np.random.Generator
) -> Iterator[str]:
    points = negated.fold(batch)
    if not _agree(-gain.values(z, gain.fold(batch)), negated.values(z, points)):
        yield "negated() is not the negative of the loss."
    elif negated.convex and (row := _above_a_chord(negated, z, points, generator)) is not None:
        yield f"It is declared concave, but in scenario {row} the value lies below one of its chords."
    else:
        yield from (f"In negated(): {fault}" for fault in _faults(negated, z, points, generator))


def _agree(values: Array, others: Array) -> bool:
    return np.allclose(values, others, rtol=1e-6, atol=1e-9 * np.abs(values).max())


def _compare(
    role: str, claimed: Array, shifted: Callable[[Array], Array], at: Array, generator: np.random.Generator
) -> Iterator[str]:
    """Compare the gradients `claimed` (B, size) with differences of `shifted(move)`, which has shape (B,).

    The rows of `at` give the scale of each coordinate. A claim passes if it lies between the forward and the backward
    difference, so kinks are allowed.
    """
    size = claimed.shape[1]
    columns = np.sort(generator.permutation(size)[:_COORDINATES])
    sizes = np.abs(at).max(axis=0)
    steps = 1e-6 * np.where(sizes > 0, sizes, sizes.max() or 1.0)[columns]
    differences = finite_differences(
        lambda moves: np.column_stack([shifted(move) for move in moves[0]]),
        np.where(np.arange(size) == columns[:, None], steps[:, None], 0.0),
    )
    here = shifted(np.zeros(size))
    sides = differences.one_sided(here)
    claimed, measured = claimed[:, columns], sides.mean(axis=0)
    tolerance = 1e-4 * np.abs(measured).max(axis=0) + 1e-14 * np.abs(here).max() / steps
    excess = np.nan_to_num(np.abs(claimed - measured) - np.abs(sides[0] - sides[1]) / 2 - tolerance)
    if excess.max() <= 0:
        return
    row, place = np.unravel_index(excess.argmax(), excess.shape)
    factor = np.vdot(claimed, measured) / (np.vdot(measured, measured) or 1.0)
    hint = ""
    if factor and np.allclose(claimed, factor * measured, rtol=1e-3, atol=1e-3 * np.abs(claimed).max()):
        hint = " Its sign is wrong." if abs(factor + 1) < 1e-3 else f" It is {factor:.4g} times the truth."
    yield (
        f"{role} gives {claimed[row, place]:.6g} for scenario {row}, entry {columns[place]}, "
        f"where finite differences give {measured[row, place]:.6g}.{hint}"
    )


def _above_a_chord(loss: FlatLoss, z: Array, points: Array, generator: np.random.Generator) -> int | None:
    """A scenario whose loss at `z` is above the midpoint of a random chord, which disproves convexity; or None."""
    reach = np.abs(z) + 0.1 * np.abs(z).max() if z.any() else 1.0
    for _ in range(50):
        move = reach * generator.uniform(-1, 1, len(z)) * 10 ** generator.uniform(-2, 0)
        with np.errstate(all="ignore"), suppress(InputError):  # the move may leave the loss's domain
            left, middle, right = (loss.values(z + share * move, points) for share in (-1, 0, 1))
            above = 2 * middle - left - right > 1e-9 * (np.abs(left) + np.abs(right))
            if above.any():
                return int(above.argmax())
    return None
