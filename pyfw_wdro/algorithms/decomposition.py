"""A problem whose blocks meet only in a few rows, as Lagrangian decomposition sees it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from pyfw_wdro.arrays import Array


@dataclass(frozen=True)
class Coupled:
    """Minimise the sum of the blocks' costs, plus a penalty on each row whose total supply is too low or too high."""

    terms: tuple[Array, Array, Array, Array, Array]  # see `dual_kernels.Terms`
    guess: Array  # of the prices
    sizes: Array  # (blocks,): the most that each supplies in a row
    length: int  # of one block's solution
    # Solves one block's subproblem at given prices and fixings. It gives the optimal value, which is the cost less
    # what the supply earns, and then the solution and its supply.
    answer: Callable[[int, Array, Array], tuple[float, Array, Array]]


class Decomposition(ABC):
    """The problem under one fixed distribution from its ambiguity set. Any such distribution gives a lower bound."""

    robust: bool  # the ambiguity set holds other distributions too

    @property
    @abstractmethod
    def evaluation_cost(self) -> float:
        """Of one `expected_cost`, roughly in microseconds."""

    @property
    @abstractmethod
    def scenario_count(self) -> int:
        """The number of atoms of the distribution."""

    @abstractmethod
    def expected_cost(self, solution: Array) -> float:
        """The mean loss under the distribution."""

    @abstractmethod
    def coupled(self, restricted: bool) -> tuple[Coupled, bool]:
        """Build the coupled problem, and say whether it is exact. If not, it is a relaxation or a restriction."""

    @abstractmethod
    def towards_worst_case(self, solution: Array, share: float) -> "Decomposition":
        """The same problem, with this `share` of the worst distribution for `solution` mixed in."""
