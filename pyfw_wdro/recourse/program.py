"""A second-stage program whose numbers depend on the decision `z` (n,) and on the scenario `ξ` (D,)."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Mask
from pyfw_wdro.linear.formulation import Rows


class Terms(NamedTuple):
    """Each entry adds `value·z[coordinate]·ξ[number]` to the number at `place`. An index of −1 stands for a 1."""

    place: Indices
    coordinate: Indices
    number: Indices
    value: Array

    @classmethod
    def of(cls, *parts: tuple[Indices | int, Indices | int, Indices | int, Array]) -> "Terms":
        """From parts whose four fields broadcast together. Entries of value 0 are left out."""
        columns = zip(*(np.broadcast_arrays(*part) for part in parts), strict=True)
        place, coordinate, number, value = map(np.concatenate, columns)
        used = value != 0
        indices = (each[used].astype(np.int64) for each in (place, coordinate, number))
        return cls(*indices, value[used].astype(float))  # type: ignore[call-arg]

    def subset(self, chosen: Mask) -> "Terms":
        return Terms(self.place[chosen], self.coordinate[chosen], self.number[chosen], self.value[chosen])


@dataclass(frozen=True, eq=False)
class SecondStage:
    """Minimise `costs·w` over `lower ≤ w ≤ upper` and `matrix·w ≥ right`, with equality in the rows `equal`."""

    costs: Array  # (k,)
    lower: Array
    upper: Array
    integer: Mask
    matrix: Rows  # m rows, whose own bounds are not used; an entry that varies may have the value 0
    equal: Mask
    right: Terms  # whose places are rows
    cost_terms: Terms  # whose places are columns; they do not depend on `z`
    matrix_terms: Terms  # whose places are entries of `matrix`; they do not depend on `z`
    size: int  # n
    width: int  # D

    @cached_property
    def has_integers(self) -> bool:
        return bool(self.integer.any())

    @cached_property
    def varies_only_on_the_right(self) -> bool:
        """If so, the value of the linear relaxation is convex and piecewise linear in the scenario."""
        return not (len(self.cost_terms.value) or len(self.matrix_terms.value))

    @cached_property
    def varies_only_in_costs(self) -> bool:
        """If so, the value is concave in the scenario, and no scenario changes what is feasible."""
        return not (len(self.matrix_terms.value) or (self.right.number >= 0).any())

    @cached_property
    def slopes_depend_on_decision(self) -> bool:
        """Whether some coefficient of the decision is uncertain."""
        return bool(((self.right.coordinate >= 0) & (self.right.number >= 0)).any())

    @property
    def entry_count(self) -> int:
        """The size of the program, for estimates of time and memory."""
        return len(self.matrix.value) + len(self.right.value) + len(self.costs) + len(self.equal)

    @property
    def cost(self) -> float:
        """Of one scenario's linear program from a nearby basis, roughly in microseconds."""
        return 0.3 + self.entry_count / 40 + self.entry_count**2 / 500_000

    @cached_property
    def number_of_column(self) -> Indices | None:
        """For each variable, the one number of the scenario on which it depends, or −1 if it depends on none.

        The value is then a sum of functions of one number each, as under simple recourse. None if it is not.
        """
        rows, columns, uncertain = len(self.equal), len(self.costs), self.right.number >= 0
        # The nodes are the rows, then the variables, and then the numbers.
        tails = np.r_[self.matrix.row, self.right.place[uncertain]]
        heads = np.r_[rows + self.matrix.column, rows + columns + self.right.number[uncertain]]
        component = _components(tails, heads, rows + columns + self.width)
        of_numbers = component[rows + columns :]
        if len(np.unique(of_numbers)) < self.width:
            return None
        numbers = np.full(len(component), -1)
        numbers[of_numbers] = np.arange(self.width)
        return numbers[component[rows : rows + columns]]


def _components(tails: Indices, heads: Indices, count: int) -> Indices:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    return connected_components(coo_array((np.ones(len(tails)), (tails, heads)), (count, count)), False)[1]
