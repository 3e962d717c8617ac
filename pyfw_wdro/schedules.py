"""Step rules, and momentum and batch schedules. They hold no state, so one value serves many runs."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from pyfw_wdro.arrays import Array, check_count, check_number
from pyfw_wdro.errors import InputError

__all__ = [
    "Adaptive",
    "Backtracking",
    "Decay",
    "GoldenRatio",
    "GrowingBatch",
    "LineSearch",
    "Monotonic",
    "Secant",
    "ShortStep",
    "StepRule",
    "agnostic",
    "constant",
    "nonconvex",
]


class StepRule:
    """The type of the option `step`: how far a Frank-Wolfe iteration moves towards its vertex.

    Pass one of the rules of this module, with a `method` that takes one, such as "plain" or "pairwise".
    This class is for type annotations, and not for subclassing.

    Examples
    --------
    >>> isinstance(fw.schedules.agnostic(), fw.schedules.StepRule)
    True
    """


class ExplicitStep(StepRule, ABC):
    """A rule that never evaluates the objective, and so also suits noisy gradients."""

    @abstractmethod
    def size(self, iteration: int, gradient: Array, away: Array) -> float:
        """The step, from 0 to 1, from the iterate `x` towards the vertex `x − away`. The method calls this."""


class JuliaStep(StepRule):
    """A line search of FrankWolfe.jl, which only the Julia engine has."""


@dataclass(frozen=True)
class Decay(ExplicitStep):
    """`scale / (t + offset) ** power` at iteration `t = 0, 1, …`.

    As the option `step` it is the step size, and as `momentum` it is the weight of the newest gradient.

    Parameters
    ----------
    scale
        Above 0. The first value, `scale / offset ** power`, must be at most 1.
    offset
        Above 0, in iterations. A larger one makes the first steps shorter.
    power
        From 0 up. At 0 the value is constant.

    Examples
    --------
    >>> step = fw.schedules.Decay(2, 8)
    >>> step.at(0), step.at(12)
    (0.25, 0.1)
    """

    scale: float
    offset: float = 1.0
    power: float = 1.0

    def __post_init__(self) -> None:
        check_number("scale", self.scale)
        check_number("offset", self.offset)
        check_number("power", self.power, zero=True)
        if self.at(0) > 1 + 1e-12:
            raise InputError(f"{self} starts at {self.at(0):g}; a step or a weight is at most 1.")

    def at(self, iteration: int) -> float:
        """The value at `iteration`, which counts from 0."""
        return self.scale / (iteration + self.offset) ** self.power

    def size(self, iteration: int, gradient: Array, away: Array) -> float:
        return min(1.0, self.at(iteration))


def agnostic(order: int = 2) -> Decay:
    """The classic open-loop step `order / (t + order)`, which is FrankWolfe.jl's `Agnostic`.

    Parameters
    ----------
    order
        Above 0. A larger one keeps the steps long for more iterations.

    Returns
    -------
    Decay
        A value for the option `step`.

    Examples
    --------
    >>> fw.schedules.agnostic().at(2)
    0.5
    """
    return Decay(order, order, 1.0)


def nonconvex() -> Decay:
    """The step `1 / sqrt(t + 1)` for nonconvex objectives, which is FrankWolfe.jl's `Nonconvex`.

    Returns
    -------
    Decay
        A value for the option `step`.

    Examples
    --------
    >>> fw.schedules.nonconvex().at(3)
    0.5
    """
    return Decay(1.0, 1.0, 0.5)


def constant(size: float) -> Decay:
    """The same step, or momentum weight, at every iteration.

    Parameters
    ----------
    size
        Above 0, and at most 1.

    Returns
    -------
    Decay
        A value for the option `step` or `momentum`.

    Examples
    --------
    >>> fw.schedules.constant(0.1).at(1000)
    0.1
    """
    return Decay(size, 1.0, 0.0)


@dataclass(frozen=True)
class ShortStep(ExplicitStep):
    """The step that minimises the quadratic upper bound of a smooth objective.

    Parameters
    ----------
    lipschitz
        A Lipschitz constant of the gradient, in the Euclidean norm. With one that is too small, the steps overshoot.

    Examples
    --------
    >>> options = dict(engine="embedded", method="plain", step=fw.schedules.ShortStep(lipschitz=2))
    >>> fw.minimize(lambda z: z @ z, lambda z: 2 * z, fw.sets.Simplex(2), **options).decision
    array([0.5, 0.5])
    """

    lipschitz: float

    def __post_init__(self) -> None:
        check_number("lipschitz", self.lipschitz)

    def size(self, iteration: int, gradient: Array, away: Array) -> float:
        length = float(away @ away)
        return min(1.0, max(0.0, float(gradient @ away) / (self.lipschitz * length))) if length else 0.0


@dataclass(frozen=True)
class LineSearch(StepRule):
    """A safeguarded secant search that usually needs one gradient. It is the default where gradients are exact.

    Examples
    --------
    >>> options = dict(engine="embedded", method="plain", step=fw.schedules.LineSearch())
    >>> fw.minimize(lambda z: z @ z, lambda z: 2 * z, fw.sets.Simplex(2), **options).decision
    array([0.5, 0.5])
    """


@dataclass(frozen=True)
class Secant(JuliaStep):
    """FrankWolfe.jl's `Secant`: the secant method on the directional derivative.

    It needs the Julia engine, and exact gradients.

    Examples
    --------
    >>> options = dict(engine="julia", method="pairwise", step=fw.schedules.Secant())  # for `solve` or `minimize`
    """


@dataclass(frozen=True)
class Adaptive(JuliaStep):
    """FrankWolfe.jl's `Adaptive`: a short step whose Lipschitz constant is estimated by backtracking.

    It needs the Julia engine, and exact gradients.

    Examples
    --------
    >>> options = dict(engine="julia", method="pairwise", step=fw.schedules.Adaptive())  # for `solve` or `minimize`
    """


@dataclass(frozen=True)
class Backtracking(JuliaStep):
    """FrankWolfe.jl's `Backtracking`: it shortens the step until the objective falls enough.

    It needs the Julia engine, and exact gradients.

    Examples
    --------
    >>> options = dict(engine="julia", method="pairwise", step=fw.schedules.Backtracking())  # for `solve` or `minimize`
    """


@dataclass(frozen=True)
class GoldenRatio(JuliaStep):
    """FrankWolfe.jl's `Goldenratio`: golden-section search.

    It needs the Julia engine, and exact gradients.

    Examples
    --------
    >>> options = dict(engine="julia", method="pairwise", step=fw.schedules.GoldenRatio())  # for `solve` or `minimize`
    """


@dataclass(frozen=True)
class Monotonic(JuliaStep):
    """FrankWolfe.jl's `MonotonicStepSize`: `2 / (t + 2)`, halved until the objective falls.

    It needs the Julia engine, and exact gradients.

    Examples
    --------
    >>> options = dict(engine="julia", method="pairwise", step=fw.schedules.Monotonic())  # for `solve` or `minimize`
    """


@dataclass(frozen=True)
class GrowingBatch:
    """A value for the option `batch_size` that grows: `start + increment · t` scenarios at iteration `t`.

    Parameters
    ----------
    start
        The number of scenarios in the first batch.
    limit
        The most scenarios in a batch.
    increment
        How many more scenarios each iteration takes.

    Examples
    --------
    >>> batch = fw.schedules.GrowingBatch(32, limit=512, increment=8)
    >>> batch.at(10), batch.at(1000)
    (112, 512)
    """

    start: int
    limit: int
    increment: int = 1

    def __post_init__(self) -> None:
        check_count("start", self.start)
        check_count("limit", self.limit, least=self.start)
        check_count("increment", self.increment, least=0)

    def at(self, iteration: int) -> int:
        """The number of scenarios at `iteration`, which counts from 0."""
        return min(self.limit, self.start + self.increment * iteration)
