"""Tests an LMO against itself: no answer may be beaten, in its own direction, by another answer."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, check_count
from pyfw_wdro.errors import CheckError, InputError
from pyfw_wdro.sets import Callback, FeasibleSet
from pyfw_wdro.sets.base import check_set
from pyfw_wdro.sets.protocols import needs_nonnegative_costs


def check_lmo(
    lmo: FeasibleSet | Callable[[Array], ArrayLike],
    dimension: int | Sequence[int] | None = None,
    *,
    trials: int = 20,
    seed: int = 0,
) -> None:
    """Test that a linear minimisation oracle (LMO) behaves as one, by comparing its answers with each other.

    Passing is evidence, not proof: an LMO that is exact over the wrong set passes.

    Parameters
    ----------
    lmo : FeasibleSet or callable
        A set, or a function from a direction to the solution that has the least inner product with it.
    dimension : int or tuple of int, optional
        The length or the shape of a direction. A function needs it.
    trials : int
        How many directions of each kind are tried: random, positive, negative, tied, tiny and huge ones.
    seed : int
        The same seed tries the same directions.

    Raises
    ------
    CheckError
        Saying what is wrong: an exception, a wrong shape, NaN, or an answer that another one beats.

    Examples
    --------
    >>> fw.check_lmo(lambda direction: np.eye(3)[direction.argmin()], 3)
    >>> fw.check_lmo(lambda direction: np.eye(3)[direction.argmax()], 3)
    Traceback (most recent call last):
    pyfw_wdro.errors.CheckError: ...It maximises...
    """
    check_count("trials", trials, least=2)
    if not isinstance(lmo, FeasibleSet):
        if dimension is None:
            raise InputError("check_lmo(function, dimension) needs the dimension.")
        lmo = Callback(lmo, dimension)
    check_set(lmo)
    faults: dict[str, str] = {}
    kinds, directions, answers = [], [], []
    for kind, direction in _directions(lmo.dimension, trials, np.random.default_rng(seed)):
        if needs_nonnegative_costs(lmo) and direction.min() < 0:
            continue
        try:
            answers.append(lmo.minimize(direction))
        except Exception as error:
            faults.setdefault(repr(error)[:60], f"It fails on {kind}: {type(error).__name__}: {error}")
        else:
            kinds.append(kind)
            directions.append(direction)
    found = list(faults.values())
    if answers:
        found += _beaten(kinds, np.array(directions), np.array(answers))
    if found:
        raise CheckError("The LMO", found[:5])


def _directions(size: int, trials: int, generator: np.random.Generator) -> Iterator[tuple[str, Array]]:
    for _ in range(trials):
        normal = generator.standard_normal(size)
        yield "a random direction", normal
        yield "a positive direction", np.abs(normal)
        yield "a negative direction", -np.abs(normal)
        yield "a direction with ties and zeros", generator.integers(0, 3, size).astype(float)
        yield "a tiny direction (1e-10)", normal * 1e-10
        yield "a huge direction (1e10)", normal * 1e10
    yield "the all-zero direction", np.zeros(size)


def _beaten(kinds: list[str], directions: Array, answers: Array) -> Iterator[str]:
    """A message for each kind of direction in which some other answer costs less than its own."""
    costs = directions @ answers.T
    own = np.diag(costs)
    tolerance = 1e-7 * (np.abs(directions) @ np.abs(answers).max(axis=0))
    beaten = np.flatnonzero(own > costs.min(axis=1) + tolerance)
    if len(beaten) and (own >= costs.max(axis=1) - tolerance).all():
        yield "It maximises ⟨direction, z⟩, and must minimise it. Negate the direction."
        return
    first_of_kind = {kinds[row]: row for row in beaten[::-1].tolist()}
    for row in first_of_kind.values():
        other = int(costs[row].argmin())
        yield (
            f"On {kinds[row]} its answer costs {own[row]:.6g}, but its answer to {kinds[other]} would cost "
            f"{costs[row, other]:.6g}. The first is no minimum, or the second is not in the set."
        )
