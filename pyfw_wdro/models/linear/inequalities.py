"""A model's rows as inequalities `g(z, ξ) ≤ 0` in which a scenario replaces some of the numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Mask
from pyfw_wdro.linear.formulation import Rows
from pyfw_wdro.losses.affine import AffineLoss, PiecewiseLoss

ONE = -1  # in place of a variable, for a right-hand side
# A scenario breaks an inequality when it does so by more than this share of its terms, which a solver's answer may.
_BROKEN = 1e-7


@dataclass(frozen=True, eq=False)
class Inequality:
    """`sign·(a·z − b) ≤ 0`: one side of a row."""

    row: int
    sign: float  # 1 for the upper side, and −1 for the lower
    # The certain coefficients, and the right-hand side, which is 0 where it is uncertain.
    variables: Indices
    coefficients: Array
    limit: float
    # Each uncertain number's place in a scenario, and the variable that it multiplies or `ONE`.
    entries: Indices
    multiplied: Indices

    @property
    def has_certain_coefficients(self) -> bool:
        return bool((self.multiplied == ONE).all())

    def slopes(self, z: Array) -> Array:
        """The gradient in the numbers at `entries`."""
        return self.sign * np.where(self.multiplied == ONE, -1.0, z[self.multiplied])

    def offset(self, z: Array) -> float:
        """The value where the uncertain numbers are 0."""
        return self.sign * float(self.coefficients @ z[self.variables] - self.limit)

    def broken(self, z: Array, points: Array) -> Mask:
        """Whether `z` breaks the inequality in each of `points` (B, width)."""
        uncertain, slopes = points[:, self.entries], self.slopes(z)
        terms = np.abs(uncertain) @ np.abs(slopes) + np.abs(self.coefficients) @ np.abs(z[self.variables])
        return uncertain @ slopes + self.offset(z) > _BROKEN * terms

    def at(self, point: Array) -> Rows:
        """The linear row that this is in one scenario (width,)."""
        numbers, is_limit = point[self.entries], self.multiplied == ONE
        terms = [
            (0, self.variables, self.sign * self.coefficients),
            (0, self.multiplied[~is_limit], self.sign * numbers[~is_limit]),
        ]
        return Rows.sparse(1, terms, -np.inf, self.sign * (self.limit + numbers[is_limit].sum()))

    def spread(self, means: Array, deviations: Array) -> float:
        """About the standard deviation of `g`, as if all variables were equal and the row were tight."""
        mean_row = self.at(means)
        total, limit = np.abs(mean_row.value).sum(), abs(mean_row.upper[0])
        typical = limit / total if limit and total else 1.0
        sizes = deviations[self.entries] * np.where(self.multiplied == ONE, 1.0, typical)
        return float(np.linalg.norm(sizes)) or limit or 1.0


@dataclass(frozen=True, eq=False)
class Group:
    """Inequalities that must hold together, on only the variables and the numbers of a scenario that they use."""

    inequalities: Sequence[Inequality]
    variables: Indices  # the model's variable behind each of the group's own
    entries: Indices  # likewise for the numbers of a scenario

    @classmethod
    def of(cls, inequalities: Sequence[Inequality]) -> "Group":
        used = np.concatenate([np.r_[each.variables, each.multiplied] for each in inequalities])
        # A row without variables still needs a decision to be a loss of.
        variables = np.unique(used[used != ONE]) if (used != ONE).any() else np.zeros(1, int)
        entries = np.unique(np.concatenate([each.entries for each in inequalities]))
        own = [
            replace(
                each,
                variables=variables.searchsorted(each.variables),
                entries=entries.searchsorted(each.entries),
                multiplied=np.where(each.multiplied == ONE, ONE, variables.searchsorted(each.multiplied)),
            )
            for each in inequalities
        ]
        return cls(own, variables, entries)

    @property
    def has_certain_coefficients(self) -> bool:
        return all(each.has_certain_coefficients for each in self.inequalities)

    @property
    def is_one_row(self) -> bool:
        """Whether only one right-hand side is uncertain. Any risk measure of `g` is then `a·z` plus a constant."""
        return len(self.inequalities) == 1 and self.has_certain_coefficients

    def loss(self, means: Array, deviations: Array) -> PiecewiseLoss:
        """`g`, or the largest of several, each in units of its `spread`. The arguments describe whole scenarios."""
        if len(self.inequalities) == 1:
            return _Excess(self.inequalities[0], len(self.variables))
        spreads = [each.spread(means[self.entries], deviations[self.entries]) for each in self.inequalities]
        return _LargestExcess(self.inequalities, np.array(spreads), len(self.entries))


class _Excess(AffineLoss):
    name = "A chance row"
    convex = True
    offset: Array

    def __init__(self, inequality: Inequality, size: int) -> None:
        self._inequality, self.width = inequality, len(inequality.entries)
        self.offset = np.zeros(size)
        self.offset[inequality.variables] = inequality.sign * inequality.coefficients
        self.constant = -inequality.sign * inequality.limit

    def features(self, z: Array) -> Array:
        return self._inequality.slopes(z)

    def grad_z(self, z: Array, points: Array) -> Array:
        multiplied = self._inequality.multiplied
        gradients = np.tile(self.offset, (len(points), 1))
        gradients[:, multiplied[multiplied != ONE]] += self._inequality.sign * points[:, multiplied != ONE]
        return gradients


class _LargestExcess(PiecewiseLoss):
    name = "A joint chance constraint"
    convex = True

    def __init__(self, inequalities: Sequence[Inequality], spreads: Array, width: int) -> None:
        self._inequalities, self._spreads, self.width = inequalities, spreads, width

    def pieces(self, z: Array) -> tuple[Array, Array]:
        slopes = np.zeros((len(self._spreads), self.width))
        for piece, each in enumerate(self._inequalities):
            slopes[piece, each.entries] = each.slopes(z) / self._spreads[piece]
        return slopes[None], np.array([[each.offset(z) for each in self._inequalities]]) / self._spreads

    def vector_jacobian_product(self, z: Array, moments: Array, masses: Array) -> Array:
        gradients = np.zeros((len(moments), len(z)))
        for piece, each in enumerate(self._inequalities):
            scale, is_coefficient = each.sign / self._spreads[piece], each.multiplied != ONE
            gradients[:, each.variables] += scale * masses[:, 0, piece, None] * each.coefficients
            gradients[:, each.multiplied[is_coefficient]] += (
                scale * moments[:, 0, piece, each.entries[is_coefficient]]
            )
        return gradients
