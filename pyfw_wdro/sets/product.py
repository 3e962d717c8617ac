"""Several sets side by side."""

from collections.abc import Hashable, Sequence
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.linear.formulation import Formulation, side_by_side
from pyfw_wdro.sets.base import FeasibleSet, check_set
from pyfw_wdro.sets.protocols import (
    CartesianProduct,
    HasFormulation,
    Reorderable,
    formulation_of,
    without_constraints,
)


class Product(FeasibleSet, CartesianProduct, HasFormulation):
    """The Cartesian product: one feasible solution of each part, flattened and joined in order.

    Parameters
    ----------
    *parts : FeasibleSet
        At least one. Python and Julia sets may be mixed, and so may discrete and convex ones.

    Examples
    --------
    >>> fw.sets.Product(fw.sets.ChooseK(2, 1), fw.sets.Box([0], [5])).minimize([2, 1, -1])
    array([0., 1., 5.])
    """

    def __init__(self, *parts: FeasibleSet) -> None:
        if not parts:
            raise InputError("A product needs at least one set.")
        self.parts: list[FeasibleSet] = []
        for part in parts:
            check_set(part)
            self.parts += part.parts if isinstance(part, CartesianProduct) else [part]
        ends = [0, *accumulate(part.dimension for part in self.parts)]
        self.spans = [slice(start, stop) for start, stop in pairwise(ends)]
        self.shape, self.firsts = (ends[-1],), np.array(ends[:-1])
        declared = {part.convex for part in self.parts}
        if False in declared:
            self.convex = False
        else:
            self.convex = None if None in declared else True
        self.binary = all(part.binary for part in self.parts)

    @property
    def labels(self) -> Sequence[Hashable] | None:
        """Those of the parts, if each was built from labelled data and no label comes twice."""
        if not all(isinstance(without_constraints(part), Reorderable) and part.labels for part in self.parts):
            return None
        labels = tuple(label for part in self.parts for label in part.labels or ())
        return labels if len(set(labels)) == len(labels) else None

    def minimize(self, direction: ArrayLike) -> Array:
        pieces = zip(self.parts, self.split(self._as_vector("The direction", direction)), strict=True)
        return np.concatenate([part.minimize(piece) for part, piece in pieces], axis=None)

    def vertex(self, direction: Array) -> Array:
        pairs = zip(self.parts, self.spans, strict=True)
        return np.concatenate([part.vertex(direction[span]) for part, span in pairs])

    def suboptimality(self, direction: Array) -> float:
        return sum(
            part.suboptimality(direction[span]) for part, span in zip(self.parts, self.spans, strict=True)
        )

    def checked(self, point: Array) -> Array | None:
        pieces = [part.checked(point[span]) for part, span in zip(self.parts, self.spans, strict=True)]
        feasible = [piece for piece in pieces if piece is not None]
        return np.concatenate(feasible) if len(feasible) == len(pieces) else None

    def nearest(self, point: Array) -> Array:
        return np.concatenate(
            [part.nearest(point[span]) for part, span in zip(self.parts, self.spans, strict=True)]
        )

    def formulation(self) -> Formulation | None:
        formulations = [formulation for part in self.parts if (formulation := formulation_of(part))]
        if len(formulations) < len(self.parts):
            return None
        return side_by_side(formulations, [part.dimension for part in self.parts])

    def split(self, point: Array) -> list[Array]:
        """Cut a decision into the decisions of the parts.

        Parameters
        ----------
        point : array (n,)
            A decision of the product.

        Returns
        -------
        list of array
            One for each part, in that part's shape.

        Examples
        --------
        >>> fw.sets.Product(fw.sets.Simplex(2), fw.sets.Box([0], [5])).split(np.array([0.0, 1.0, 5.0]))
        [array([0., 1.]), array([5.])]
        """
        return [point[span].reshape(part.shape) for part, span in zip(self.parts, self.spans, strict=True)]
