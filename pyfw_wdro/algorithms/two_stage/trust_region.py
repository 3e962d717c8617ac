"""The L-shaped method in a box around the best point (Linderoth and Wright, 2003), on the continuous relaxation."""

import math

import numpy as np

from pyfw_wdro.algorithms.subproblems import Subproblems
from pyfw_wdro.algorithms.two_stage.master import BendersMaster, Proposal
from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import EmptySetError, SolverError, UnboundedError
from pyfw_wdro.highs.minimizer import projected
from pyfw_wdro.linear.certificate import UnboundedProgram
from pyfw_wdro.linear.formulation import IMPRECISE
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.unbounded import runaway

_FIRST_RADIUS = 0.03  # as a share of the size of each coordinate
_WIDEST_FIRST_BOX = 10  # times a coordinate's range, beyond which its size does not count
_SHRINK = 0.9  # of the radius after a poor step; the cuts from that step do most of the correcting
_LARGEST_RADIUS = 1e14  # which stands for infinity
_NEGLIGIBLE = 1e-9
_STEPS_PER_BOUND = 10  # a bound takes a solve without the box


class TrustRegion:
    """`centre` is the best point so far and `value` its objective, which is infinite until one has a recourse."""

    def __init__(
        self, master: BendersMaster, subproblems: Subproblems, feasible: FeasibleSet, start: Array
    ) -> None:
        self._master, self._subproblems, self._feasible = master, subproblems, feasible
        self._lower, self._upper = (
            master.formulation.lower[: len(start)],
            master.formulation.upper[: len(start)],
        )
        self.centre, self.value, self.bound = self._inside(start), math.inf, -math.inf
        self._radius, self._sizes = _FIRST_RADIUS, _sizes(self.centre, self._upper - self._lower)
        self._steps, self._precise = 0, False

    def begin(self) -> None:
        """Take the value and all the cuts at the centre, anew if they were known."""
        cuts = self._subproblems.cuts(self.centre)
        self._master.add(cuts, self.centre, None)
        if not self._master.formulation.separators:
            self.value = cuts.value

    def step(self, tolerance: float) -> bool:
        """One solve of the master and of the subproblems. False if nothing is left to add, even at full precision."""
        enough, self._steps = tolerance * abs(self.value) if self.value < math.inf else 0.0, self._steps + 1
        if self._steps % _STEPS_PER_BOUND == 0 and self.value < math.inf:
            self._raise_bound()
        proposal = self._within_box()
        if self.value < math.inf and proposal.bound >= self.value - enough:
            self._raise_bound()
            if self.bound >= self.value - enough:
                return True
            # The centre is the best point of the box but not of the model, so the box grows to hold a better one.
            while proposal.bound >= self.value - enough and self._grow(4.0):
                proposal = self._within_box()
        if self._master.separate(proposal):
            return True
        z = self._inside(proposal.point[: len(self.centre)])
        value, raised = self._master.cut(z, proposal, self.value - enough / 2)
        has_progressed = self._update(z, value, proposal.bound) or raised > 0
        was_precise, self._precise = self._precise, not has_progressed
        if was_precise and not has_progressed:
            self._raise_bound()
        return has_progressed or not was_precise

    @property
    def is_gap_negligible(self) -> bool:
        """Beside the terms of the objective, as it must be where the optimum is 0."""
        return self.value - self.bound <= _NEGLIGIBLE * self._master.scale

    def _inside(self, z: Array) -> Array:
        """`z`, moved into a continuous set if HiGHS's tolerances or a poor start have left it outside."""
        if self._master.formulation.integer.any():
            return z
        checked = self._feasible.checked(z)
        return projected(self._master.formulation, z) if checked is None else checked

    def _update(self, z: Array, value: float, predicted: float) -> bool:
        """Move the centre to `z` if that is better, and adapt the box to how well the model foretold `value`."""
        if value >= self.value:
            if value - self.value > self.value - predicted:
                self._radius *= _SHRINK
            return False
        step = z - self.centre
        at_edge = np.abs(step / self._sizes).max() >= 0.99 * self._radius
        is_as_foretold = self.value < math.inf and self.value - value >= 0.5 * (self.value - predicted)
        if at_edge and is_as_foretold and not self._grow(2.0):
            raise self._unbounded(step)
        self.centre, self.value = z, value
        return True

    def _grow(self, factor: float) -> bool:
        if self._radius > _LARGEST_RADIUS:
            return False
        self._radius *= factor
        return True

    def _within_box(self) -> Proposal:
        """The box grows until it holds a point, since the centre itself may have no recourse."""
        while True:
            reach = self._radius * self._sizes
            self._master.restrict(
                np.maximum(self._lower, self.centre - reach), np.minimum(self._upper, self.centre + reach)
            )
            try:
                return self._master.solve(precise=self._precise)
            except UnboundedProgram:  # only rounding errors can free the multipliers
                raise SolverError(IMPRECISE) from None
            except EmptySetError:
                if self._grow(10.0):
                    continue
                if self._master.has_feasibility_cuts:
                    raise self._subproblems.no_recourse() from None
                raise

    def _raise_bound(self) -> None:
        self._master.restrict(self._lower, self._upper)
        try:
            self.bound = max(self.bound, self._master.solve(precise=self._precise).bound)
        except (UnboundedProgram, EmptySetError):
            return

    def _unbounded(self, step: Array) -> UnboundedError:
        return UnboundedError(
            f"The objective has no finite optimum: {runaway(self._feasible, -step, step)}. "
            "Give it a bound, or add the constraint that is missing."
        )


def _sizes(start: Array, ranges: Array) -> Array:
    """A length for each coordinate: its own size plus the mean size, so that one at 0 can move too."""
    sizes = np.abs(start) + (np.abs(start).mean() or np.median(np.where(ranges < np.inf, ranges, 1.0)) or 1.0)
    return np.where(ranges > 0, np.minimum(sizes, _WIDEST_FIRST_BOX * ranges), 1.0)
