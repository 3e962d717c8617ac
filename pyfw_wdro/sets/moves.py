"""The protocol of a 0/1 set whose local moves change several elements at once, such as 2-opt on tours."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from pyfw_wdro.arrays import Array


class HasMoves(ABC):
    """A 0/1 set with a local search for linear costs, which is far quicker than its exact LMO."""

    @abstractmethod
    def searched(
        self, costs: Array, start: Array | None, effort: float, generator: np.random.Generator
    ) -> Array | None:
        """A feasible solution that is cheap under `costs` (n,), or None if the search finds none.

        It begins at the feasible solution `start`, if there is one. `effort` is the number of random restarts for
        each element of a solution. At 0 it only descends, and does not look at the clock.
        """

    @abstractmethod
    def neighbours(self, solution: Array, costs: Array, only_cheaper: bool) -> Iterator[Array]:
        """The feasible solutions that are one move from `solution`, each once, with the cheapest first.

        With `only_cheaper`, it ends before the first one that costs as much as `solution`.
        """
