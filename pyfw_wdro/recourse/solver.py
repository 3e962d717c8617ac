"""Solves a second stage for batches of scenarios, on every core.

A batch is cut into runs of scenarios, whose lengths depend on the program alone. No run depends on another, so the
answers do not depend on the number of threads.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pyfw_wdro.arrays import Array, Columns, Indices, Mask, blocks
from pyfw_wdro.clock import check_time, running
from pyfw_wdro.recourse import batch_kernels
from pyfw_wdro.recourse.layout import layout_of
from pyfw_wdro.recourse.on_highs import HighsScenarios
from pyfw_wdro.recourse.posing_kernels import Posed
from pyfw_wdro.recourse.program import SecondStage
from pyfw_wdro.recourse.reactions import Reactions
from pyfw_wdro.recourse.search_kernels import Search
from pyfw_wdro.recourse.simplex_kernels import Basis
from pyfw_wdro.recourse.switches import Switches, switches_of
from pyfw_wdro.threads import on_every_core

NOTHING = np.zeros(0, np.int64)
_MOST_DENSE_ROWS = 800  # beyond these, HiGHS's sparse factors beat a dense inverse
# In microseconds. A shorter run is not worth a thread, and a longer one shares the work less evenly.
_RUN_COST = 2000
_FEWEST_PER_RUN = 4  # scenarios, since a run begins by building an inverse
# Each run on HiGHS keeps a model of its own, whose first solve is a cold one.
_FEWEST_PER_HIGHS_RUN, _MOST_HIGHS_RUNS = 16, 16
_STORED_NUMBERS = 2**24  # in the bases that are kept between calls
# Microseconds, after which an integer program is left to HiGHS, which has cuts and presolve.
_OWN_SEARCH = 3e5
_TIMELY = 5e5  # microseconds of such work for each second that is left


class RecourseSolver:
    """It remembers the optimal basis of each scenario of its latest batches. It may be called from several threads."""

    def __init__(self, stage: SecondStage) -> None:
        self._stage, self._layout = stage, layout_of(stage)
        self._rows = len(self._layout.matrix.row_starts) - 1
        self._is_small = self._rows <= _MOST_DENSE_ROWS
        # By the length of a batch and the hash of its points.
        self._bases: dict[tuple[int, int], Columns] = {}
        self._switches: dict[bytes, Switches] = {}
        # By the number of their run. One that is in use is taken out.
        self._models: dict[int, HighsScenarios] = {}

    def forget(self) -> None:
        """Drop the stored bases. Among several optimal duals they decide which one is found."""
        self._bases = {}

    def solve(
        self,
        z: Array,
        points: Array,
        *,
        scale: float = 1.0,
        rows: Indices = NOTHING,
        columns: Indices = NOTHING,
        binary: Mask | None = None,
        keeps_bases: bool = True,
    ) -> Reactions:
        """The linear relaxation at each of `points` (B, D), with the duals of `rows` and the values of `columns`.

        At a `scale` of 0 the points are directions, and each value is the rate at which the true one ends up rising.
        If the coordinates `binary` of every decision are 0 or 1, the cuts may be stronger, and then hold only at such
        decisions. A batch that will not come again need not keep its bases.
        """
        layout, z, points = self._layout, np.array(z, float), np.array(points, float, order="C")
        found = Reactions.empty(len(points), len(z), points.shape[1], len(rows), len(columns))
        places, switches = layout.row_places[rows], self._switches_for(binary)
        bases = self._bases_of(points) if keeps_bases else np.zeros((len(points), 0), np.uint32)

        def on_own_simplex(run: slice) -> None:
            check_time()
            part, workspace = found.part(run), (Posed.of(layout), Basis.of(self._rows, len(layout.costs)))
            batch_kernels.solve_linear(
                layout, *workspace, z, points[run], scale, bases[run], places, columns, switches, part
            )
            if len(unproved := run.start + np.flatnonzero(np.isnan(part.values))):
                model = HighsScenarios(layout)
                for index in unproved:
                    model.solve_linear(z, points[index], scale, places, columns, found, index)

        def on_highs(run: slice) -> None:
            number = run.start // (runs[0].stop or 1)
            model = self._models.pop(number, None) or HighsScenarios(layout)
            # Similar scenarios follow each other, so that each basis is a good start for the next.
            for index in run.start + np.argsort(points[run].sum(axis=1)):
                model.solve_linear(z, points[index], scale, places, columns, found, index)
            self._models[number] = model

        runs = self._runs(len(points))
        _each(on_own_simplex if self._is_small else on_highs, runs)
        found.duals[:] *= layout.cost_unit / layout.row_units[places]
        found.solutions[:] *= layout.column_units[columns]
        return found

    def search(
        self, z: Array, points: Array, wanted: Indices, nodes: float = math.inf, columns: Indices = NOTHING
    ) -> Array:
        """For the rows `wanted` of `points`: the integer program's best value, its proven bound, and its `columns`.

        Each search gives up after `nodes` nodes. Its value is then that of the best solution so far, or infinite.
        """
        layout, z, cost = self._layout, np.array(z, float), self._stage.cost
        bases, points = self._bases_of(points)[wanted], np.array(points[wanted], float, order="C")
        figures = np.zeros((len(wanted), 2 + len(columns)))
        figures[:, 0], figures[:, 1] = math.inf, -math.inf
        own_nodes, width = int(min(nodes, _OWN_SEARCH / cost)), len(layout.costs)

        def search_run(run: slice) -> None:
            check_time()
            if self._is_small:
                workspace = Posed.of(layout), Basis.of(self._rows, width), Search.of(width)
                # The kernel cannot see the clock, so near a time limit it gets fewer nodes.
                in_time = int(min(own_nodes, 1 + _TIMELY * max(0.0, running().remaining) / cost))
                batch_kernels.solve_integer(
                    layout, *workspace, z, points[run], bases[run], in_time, columns, figures[run]
                )
            if nodes == math.inf:
                for index in run.start + np.flatnonzero(figures[run, 1] < figures[run, 0]):
                    HighsScenarios(layout).solve_integer(z, points[index], columns, figures[index])

        # Most searches end far below their limit, but a run in which none does must still not hold up Ctrl-C.
        length = min(_RUN_COST / (4 * cost), _OWN_SEARCH / (own_nodes * cost + 1))
        _each(search_run, list(blocks(len(points), 1, int(length))))
        return figures

    def _switches_for(self, binary: Mask | None) -> Switches:
        if binary is None:
            return Switches(NOTHING, NOTHING)
        if binary.tobytes() not in self._switches:
            self._switches[binary.tobytes()] = switches_of(self._layout, binary)
        return self._switches[binary.tobytes()]

    def _runs(self, count: int) -> list[slice]:
        """Of even lengths."""
        if self._is_small:
            runs = min(count // _FEWEST_PER_RUN, round(count * self._stage.cost / _RUN_COST))
        else:
            runs = min(count // _FEWEST_PER_HIGHS_RUN, _MOST_HIGHS_RUNS)
        return list(blocks(count, 1, math.ceil(count / max(1, runs))))

    def _bases_of(self, points: Array) -> Columns:
        """The stored bases (B, m) of this batch. A new batch takes those of the latest one of its length."""
        if not self._is_small:
            return np.zeros((len(points), 0), np.uint32)
        key, stored = (len(points), hash(points.tobytes())), dict(self._bases)
        bases = stored.pop(key, None)
        if bases is None and (alike := [each for each in stored.values() if len(each) == len(points)]):
            bases = alike[-1].copy()
        elif bases is None:
            bases = np.zeros((len(points), self._rows), np.uint32)
            bases[:, :1] = batch_kernels.NO_BASIS
        kept, numbers = [(key, bases)], bases.size
        for entry in reversed(stored.items()):
            # The second term limits the number of small batches.
            numbers += entry[1].size + _STORED_NUMBERS // 256
            if numbers <= _STORED_NUMBERS:
                kept.append(entry)
        self._bases = dict(reversed(kept))
        return bases


def _each(work: Callable[[slice], None], runs: Sequence[slice]) -> None:
    if len(runs) > 1:
        on_every_core(work, runs)
    elif runs:
        work(runs[0])
