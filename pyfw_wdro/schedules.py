"""Step rules, and momentum and batch schedules. They hold no state, so one value serves many runs."""

from dataclasses import dataclass
from typing import ClassVar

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
    """How far to move towards the next vertex."""

    engines: ClassVar[tuple[str, ...]] = ("julia", "embedded")
    evaluates: ClassVar[bool] = True  # looks at the function along the way, so needs it free of noise

    def size(self, iteration: int, gradient: Array, away: Array) -> float:
        """The step from `x` towards the vertex `x − away`, under a rule that does not evaluate the function."""
        raise NotImplementedError


@dataclass(frozen=True)
class Decay(StepRule):
    """`scale / (t + offset) ** power` at iteration `t = 0, 1, …`: a step size, or a momentum weight.

    As `momentum`, it is the weight of the newest gradient.
    """

    scale: float
    offset: float = 1.0
    power: float = 1.0
    evaluates: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_number("scale", self.scale)
        check_number("offset", self.offset)
        check_number("power", self.power, zero=True)
        if self.at(0) > 1 + 1e-12:
            raise InputError(f"{self} starts at {self.at(0):g}; a step or a weight is at most 1.")

    def at(self, iteration: int) -> float:
        return self.scale / (iteration + self.offset) ** self.power

    def size(self, iteration: int, gradient: Array, away: Array) -> float:
        return min(1.0, self.at(iteration))


def agnostic(order: int = 2) -> Decay:
    """`order / (t + order)`: FrankWolfe.jl's `Agnostic`."""
    return Decay(order, order, 1.0)


def nonconvex() -> Decay:
    """`1 / sqrt(t + 1)`: FrankWolfe.jl's `Nonconvex`."""
    return Decay(1.0, 1.0, 0.5)


def constant(size: float) -> Decay:
    """The same step, or momentum weight, at every iteration."""
    return Decay(size, 1.0, 0.0)


@dataclass(frozen=True)
class ShortStep(StepRule):
    """The minimiser of the quadratic upper model with this Lipschitz constant of the gradient."""

    lipschitz: float
    evaluates: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_number("lipschitz", self.lipschitz)

    def size(self, iteration: int, gradient: Array, away: Array) -> float:
        length = float(away @ away)
        return min(1.0, max(0.0, float(gradient @ away) / (self.lipschitz * length))) if length else 0.0


@dataclass(frozen=True)
class LineSearch(StepRule):
    """A safeguarded secant search that usually needs one gradient. The default without noise."""


class _JuliaRule(StepRule):
    engines: ClassVar[tuple[str, ...]] = ("julia",)


@dataclass(frozen=True)
class Secant(_JuliaRule):
    """FrankWolfe.jl's `Secant`."""


@dataclass(frozen=True)
class Adaptive(_JuliaRule):
    """FrankWolfe.jl's `Adaptive`, which estimates the Lipschitz constant."""


@dataclass(frozen=True)
class Backtracking(_JuliaRule):
    """FrankWolfe.jl's `Backtracking`."""


@dataclass(frozen=True)
class GoldenRatio(_JuliaRule):
    """FrankWolfe.jl's `Goldenratio`."""


@dataclass(frozen=True)
class Monotonic(_JuliaRule):
    """FrankWolfe.jl's `MonotonicStepSize`: `2 / (t + 2)`, halved until the value falls."""


@dataclass(frozen=True)
class GrowingBatch:
    """`start + increment · t` scenarios at iteration `t`, up to `limit`."""

    start: int
    limit: int
    increment: int = 1

    def __post_init__(self) -> None:
        check_count("start", self.start)
        check_count("limit", self.limit, least=self.start)
        check_count("increment", self.increment, least=0)

    def at(self, iteration: int) -> int:
        return min(self.limit, self.start + self.increment * iteration)
