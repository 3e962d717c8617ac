"""What every algorithm offers to the planner."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.algorithms.state import SolveState
from pyfw_wdro.errors import UnsupportedError
from pyfw_wdro.result import Status
from pyfw_wdro.schedules import LineSearch
from pyfw_wdro.sets.protocols import Unbounded, lmo_is_mip


class Algorithm(ABC):
    """One step of a solve: a relaxation, a heuristic or a tree search. Its settings are its fields."""

    @abstractmethod
    def describe(self) -> str:
        """What it does, as a phrase for `explain`."""

    @abstractmethod
    def unsupported(self, model: Model) -> str | None:
        """Why it cannot run on `model`, in words; None if it can."""

    @abstractmethod
    def run(self, model: Model, state: SolveState) -> Status | None:
        """Offer decisions and bounds to `state`. A status that is returned becomes that of the solve."""


@dataclass(frozen=True, kw_only=True)
class Method(Algorithm):
    """An algorithm that `method=` can name. It does the main work of a solve, and keeps its history."""

    name: str
    title: str  # in the field's words
    engines: tuple[str, ...] = ("embedded",)  # that have it
    engine: str = "embedded"  # that will run it
    max_iterations: int = 10_000

    # A Frank-Wolfe iteration costs a MIP where the LMO is one, and an inner solve needs no last digits.
    mip_iterations: int = 30
    inner_iterations: int = 50

    @property
    def takes_noise(self) -> bool:
        """Whether it works with noisy gradients."""
        return False

    def describe(self) -> str:
        return self.title

    def unsupported(self, model: Model) -> str | None:
        noise = model.surrogate.noise
        if isinstance(model.feasible, Unbounded):
            return f"{noise or f'method={self.name!r}'} needs a set with an LMO, which sets.Space lacks."
        if noise and not self.takes_noise:
            return f"method={self.name!r} needs gradients free of noise, which {noise} rules out. Use 'momentum'."
        return None

    def unsuited(self, model: Model) -> str | None:
        """Why `method="auto"` should pass over it although it could run, in words."""
        return None

    def configured(self, model: Model, options: Options, warm: bool) -> Self:
        """This method with the user's options, for a `warm` start or a cold one. Refuses options that do not fit."""
        if options.step not in (None, LineSearch()):
            raise UnsupportedError(f"method={self.name!r} picks its own steps. Name another method.")
        return self._with_limit(model, options)

    def _with_limit(self, model: Model, options: Options) -> Self:
        if options.momentum is not None:
            raise UnsupportedError(f"method={self.name!r} has no momentum. Use method='momentum'.")
        iterations = (
            self._default_iterations(model, options)
            if options.max_iterations is None
            else options.max_iterations
        )
        return replace(self, max_iterations=int(iterations))

    def _default_iterations(self, model: Model, options: Options) -> int:
        if lmo_is_mip(model.feasible):
            return self.mip_iterations
        return (
            self.inner_iterations if options.is_inner and not model.feasible.convex else self.max_iterations
        )
