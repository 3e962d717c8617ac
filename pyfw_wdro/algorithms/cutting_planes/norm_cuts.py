"""A 2-norm as a term of the master problem."""

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.cone import Cone, add_loadings, length_unit
from pyfw_wdro.algorithms.cutting_planes.cuts import SubgradientCuts
from pyfw_wdro.arrays import ROUNDING, Array, Indices
from pyfw_wdro.highs.model import HighsModel
from pyfw_wdro.reformulation import NormTerm

_LARGEST_FACTOR = 200_000  # entries that the extended form may take as rows
_FIRST_RATIOS = (-2.0, -1.0, -0.4, 0.4, 1.0, 2.0)  # as multiples of the ratio of a typical coordinate
_NEGLIGIBLE_SHARE = 0.01  # of the mean error of a coordinate, below which that coordinate gets no cut


class NormCuts:
    """It takes one cut on the whole norm at a time, which is quickest while the minimum is near a vertex.

    A ray shows that only the norm bounds the objective. The minimum is then seldom near a vertex, so the term changes
    to the extended form, whose dense rows pay off there.
    """

    def __init__(
        self, program: HighsModel, norm: NormTerm, unit: float, start: Array, columns: Indices
    ) -> None:
        self._program, self._norm, self._unit, self._start, self._columns = (
            program,
            norm,
            unit,
            start,
            columns,
        )
        self._whole = SubgradientCuts(program, norm.euclidean, unit, start, columns)
        self._cone: Cone | None = None

    def cut(self, z: Array, solution: Array, query: Array) -> float:
        return (
            self._whole.cut(z, solution, query)
            if self._cone is None
            else self._cut_cone(self._cone, solution)
        )

    def cut_ray(self, ray: Array) -> bool:
        """Try to cut off a ray of the master, and say whether the master has changed."""
        if self._cone:
            # A tangent of a cone holds along a whole ray, so the ray itself can stand for a solution.
            return self._cut_cone(self._cone, ray / np.abs(ray).max()) > 0
        if self._norm.factor.size > _LARGEST_FACTOR:
            return False
        self._program.set_costs(self._whole.column, [0.0])
        self._cone = self._extended_form()
        return True

    def _extended_form(self) -> Cone:
        program, norm, length = self._program, self._norm, length_unit(self._norm, self._start)
        varying = np.flatnonzero((norm.diagonal > 0) & program.live(self._columns))
        loadings = add_loadings(program, norm.factor / length, self._columns)
        scales = np.r_[np.sqrt(norm.diagonal[varying]) / length, np.ones(len(loadings))]
        cone = Cone(
            program, np.r_[self._columns[varying], loadings], scales, norm.weight * length / self._unit
        )
        each = np.arange(len(scales))
        for ratio in _FIRST_RATIOS:
            program.add_rows(
                cone.tangents(each, np.full(len(each), ratio / np.sqrt(len(each)))), removable=True
            )
        return cone

    def _cut_cone(self, cone: Cone, solution: Array) -> float:
        y = cone.scales * solution[cone.inputs]
        length = float(np.linalg.norm(y))
        error = length - float(solution[cone.length[0]])
        if error <= ROUNDING * length:
            return 0.0
        used = np.flatnonzero(y)
        rows = cone.tangents(used, y[used] / length)
        rows = rows.subset(np.flatnonzero(rows.excess(solution) > _NEGLIGIBLE_SHARE * error / len(used)))
        broken = np.flatnonzero(self._program.violations(rows, solution))
        if not len(broken):
            return 0.0
        self._program.add_rows(rows.subset(broken), removable=True)
        return cone.cost * error
