"""When one machine is on."""

import numpy as np

from pyfw_wdro.arrays import Array, Indices, check_count
from pyfw_wdro.errors import EmptySetError
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.sets.base import BinarySet
from pyfw_wdro.sets.protocols import HasFormulation, HasRuns


class Schedules(BinarySet, HasFormulation, HasRuns):
    """The schedules of one machine: 0/1 vectors that are 1 in the periods in which it is on.

    Parameters
    ----------
    periods : int
        The length of a schedule.
    min_up, min_down : int
        For how many periods the machine stays on once started, and off once stopped.
    on : bool
        Whether it is on before the first period.
    held : int
        For how many more periods it must stay as it was.
    must_run : bool
        Whether it is on in every period.

    Examples
    --------
    >>> fw.sets.Schedules(4, min_up=2).minimize([2, -5, 1, 3])
    array([0., 1., 1., 0.])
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
        # Each run is summed from its own start. A difference of running totals would cancel badly after a huge cost.
        runs = np.where(each >= np.append(each, 0)[:, None], direction, 0.0).cumsum(axis=1)
        return self.cheapest(runs, np.array([free, free]), free[1:])[1]

    def cheapest(self, runs: Array, starts: Array, forced: Array) -> tuple[float, Array]:
        from pyfw_wdro.models.power.schedule_kernels import cheapest

        return cheapest(runs, starts, np.ones(len(forced)) if self.must_run else forced, *self._rules)

    def formulation(self) -> Formulation:
        """With an auxiliary variable for each start, these rows give the convex hull (Rajan and Takriti, 2005)."""
        up, down, on, held = self._rules
        size = self.dimension
        each, starts = np.arange(size), size + np.arange(size)
        formulation = Formulation.binary(size, []).with_columns(np.zeros(size), np.ones(size), integer=False)
        if self.must_run:
            formulation.lower[:size] = 1.0
        if on:
            formulation.lower[:held] = 1.0
        else:
            formulation.upper[:held] = 0.0

        def recent_starts(length: int) -> tuple[Indices, Indices, Array]:
            """For each period, the sum of the starts in the `length` periods up to it."""
            rows, columns = np.nonzero((each <= each[:, None]) & (each > each[:, None] - length))
            return rows, starts[columns], np.ones(len(rows))

        before = 1.0 if on else 0.0  # the state before the first period
        # start[t] ≥ z[t] − z[t − 1]
        rises = [(each, starts, 1), (each, each, -1), (each[1:], each[:-1], 1)]
        switching = Rows.sparse(size, rises, np.where(each == 0, -before, 0.0), np.inf)
        # It is on after any start in the last `up` periods.
        min_up = Rows.sparse(size, [recent_starts(up), (each, each, -1)], -np.inf, 0)
        # If it was on `down` periods ago, it has not started since.
        earlier = (each[down:], each[down:] - down, 1)
        min_down = Rows.sparse(
            size, [recent_starts(down), earlier], -np.inf, np.where(each < down, 1 - before, 1.0)
        )
        return formulation.having([switching, min_up, min_down])
