"""Tests a loss's gradients against finite differences, and its other promises."""

from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, as_numbers, as_vector
from pyfw_wdro.errors import CheckError, InputError
from pyfw_wdro.losses import Loss
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.losses.protocols import HasGradXi
from pyfw_wdro.oracles.base import finite

_SCENARIOS, _COORDINATES = 7, 40  # tried


def check_loss(loss: Loss, decision: ArrayLike, scenarios: ArrayLike, *, seed: int = 0) -> None:
    """Raise `CheckError`, saying what is wrong, unless `loss` is consistent near `decision` and `scenarios`.

    Give a typical decision, away from zero: a wrong gradient can be right at a special point.
    """
    batch, shape = as_numbers("scenarios", scenarios), as_numbers("decision", decision).shape
    if not isinstance(loss, Loss) or not batch.ndim or not batch.size:
        raise InputError("check_loss takes a loss such as losses.Custom(…), a decision and some scenarios.")
    flat = loss.flatten(shape, batch.shape[1:])
    z, points = as_vector("decision", decision, shape), flat.fold(batch[:_SCENARIOS].astype(float))
    try:
        found = list(_faults(flat, z, points, np.random.default_rng(seed)))
    except InputError as error:
        found = [str(error)]
    if found:
        raise CheckError(flat.name, found)


def _faults(loss: FlatLoss, z: Array, points: Array, generator: np.random.Generator) -> Iterator[str]:
    values = finite(loss, "value", loss.values(z, points))
    alone = np.concatenate([loss.values(z, point[None]) for point in points])
    if not np.allclose(values, alone, rtol=1e-6, atol=1e-9 * np.abs(values).max()):
        yield "A scenario's value changes with the rest of the batch, or from call to call."
        return
    gradients = finite(loss, "grad_z", loss.grad_z(z, points))
    yield from _compare("grad_z", gradients, lambda move: loss.values(z + move, points), z[None], generator)
    if isinstance(loss, HasGradXi):
        slopes = finite(loss, "grad_xi", loss.grad_xi(z, points))
        yield from _compare("grad_xi", slopes, lambda move: loss.values(z, points + move), points, generator)
    if loss.convex:
        yield from _concavity(loss, z, points, generator)


def _compare(
    role: str, claimed: Array, shifted: Callable[[Array], Array], at: Array, generator: np.random.Generator
) -> Iterator[str]:
    """A claim passes if it lies between the slopes to the left and to the right, so kinks are allowed."""
    size = claimed.shape[1]
    columns = np.sort(generator.permutation(size)[:_COORDINATES])
    sizes = np.abs(at).max(axis=0)
    steps = 1e-6 * np.where(sizes > 0, sizes, sizes.max() or 1.0)[columns]
    here, sides = shifted(np.zeros(size)), np.empty((2, len(claimed), len(columns)))
    for place, (column, step) in enumerate(zip(columns, steps, strict=True)):
        for side, signed in enumerate((step, -step)):
            sides[side, :, place] = (shifted(signed * (np.arange(size) == column)) - here) / signed
    claimed, measured = claimed[:, columns], sides.mean(axis=0)
    slack = 1e-4 * np.abs(measured).max(axis=0) + 1e-14 * np.abs(here).max() / steps
    excess = np.nan_to_num(np.abs(claimed - measured) - np.abs(sides[0] - sides[1]) / 2 - slack)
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


def _concavity(loss: FlatLoss, z: Array, points: Array, generator: np.random.Generator) -> Iterator[str]:
    reach = np.abs(z) + 0.1 * np.abs(z).max() if z.any() else 1.0
    for _ in range(50):
        move = reach * generator.uniform(-1, 1, len(z)) * 10 ** generator.uniform(-2, 0)
        bulge = np.zeros(1, bool)
        with np.errstate(all="ignore"), suppress(InputError):  # the move may leave the loss's domain
            left, middle, right = (loss.values(z + share * move, points) for share in (-1, 0, 1))
            bulge = 2 * middle - left - right > 1e-9 * (np.abs(left) + np.abs(right))
        if bulge.any():
            yield f"convex=True is false: in scenario {bulge.argmax()} the value lies above one of its chords."
            return
