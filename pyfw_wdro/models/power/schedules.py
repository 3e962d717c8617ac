"""When one machine is on."""

import numpy as np

from pyfw_wdro.arrays import Array, Indices, check_count
from pyfw_wdro.errors import EmptySetError
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.sets.base import BinarySet
from pyfw_wdro.sets.protocols import HasFormulation, HasRuns


class Schedules(BinarySet, HasFormulation, HasRuns):
    """0/1 vectors over `periods`. Once on, the machine stays on for `min_up` periods, and once off for `min_down`.

    It is `on` or not before the first period, and must stay so for `held` more.
    """

    def __init__(
        self,
        periods: int,
        min_up: int = 1,
        min_down: int = 1,
        *,
        on: bool = False,
        held: int = 0,
        must_run: bool = False,
    ) -> None:
        for name, count, least in (
            ("periods", periods, 1),
            ("min_up", min_up, 1),
            ("min_down", min_down, 1),
            ("held", held, 0),
        ):
            check_count(name, count, least=least)
        if must_run and held and not on:
            raise EmptySetError("The set is empty: the machine must run, but must also stay off at first.")
        self.shape, self.must_run = (int(periods),), bool(must_run)
        self._rules = int(min_up), int(min_down), bool(on), int(min(held, periods))

    def vertex(self, direction: Array) -> Array:
        each, free = np.arange(len(direction)), np.zeros(len(direction) + 1)
        # Each run is summed on its own. A difference of running totals would lose it behind a forbidding cost.
        runs = (direction * (each >= np.append(each, 0)[:, None])).cumsum(axis=1)
        return self.cheapest(runs, np.array([free, free]), free[1:])[1]

    def cheapest(self, runs: Array, starts: Array, forced: Array) -> tuple[float, Array]:
        from pyfw_wdro.models.power.schedule_kernels import cheapest

        return cheapest(runs, starts, np.ones(len(forced)) if self.must_run else forced, *self._rules)

    def formulation(self) -> Formulation:
        """With a helper for each start, these rows are the hull (Rajan and Takriti, 2005)."""
        (up, down, on, held), size = self._rules, self.dimension
        each, starts = np.arange(size), size + np.arange(size)
        described = Formulation.binary(size, []).widened(np.zeros(size), np.ones(size), integer=False)
        described.lower[:size] = (each < held * on) | self.must_run
        described.upper[:held] = on

        def window(length: int) -> tuple[Indices, Indices, Array]:
            rows, columns = np.nonzero((each <= each[:, None]) & (each > each[:, None] - length))
            return rows, starts[columns], np.ones(len(rows))

        return described.having(
            [
                Rows.sparse(
                    size,
                    [(each, starts, 1), (each, each, -1), (each[1:], each[:-1], 1)],
                    -1.0 * on * (each == 0),
                    np.inf,
                ),
                Rows.sparse(size, [window(up), (each, each, -1)], -np.inf, 0),
                Rows.sparse(
                    size,
                    [window(down), (each[down:], each[down:] - down, 1)],
                    -np.inf,
                    1.0 - on * (each < down),
                ),
            ]
        )
