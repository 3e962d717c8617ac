"""Several sets side by side."""

from itertools import accumulate, pairwise

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.sets.base import FeasibleSet, HasBlocks, check_set


class Product(FeasibleSet):
    """One member of each part, flattened and joined in order. Parts may be Python or Julia sets."""

    def __init__(self, *parts: FeasibleSet) -> None:
        if not parts:
            raise InputError("A product needs at least one set.")
        self.parts: list[FeasibleSet] = []
        for part in parts:
            check_set(part)
            self.parts += part.parts if isinstance(part, HasBlocks) else [part]
        ends = [0, *accumulate(part.dimension for part in self.parts)]
        self.spans = [slice(start, stop) for start, stop in pairwise(ends)]
        self.shape = (ends[-1],)
        declared = {part.convex for part in self.parts}
        self.convex = False if False in declared else None if None in declared else True

    def vertex(self, direction: Array) -> Array:
        pairs = zip(self.parts, self.spans, strict=True)
        return np.concatenate([part.vertex(direction[span]) for part, span in pairs])

    def split(self, point: Array) -> list[Array]:
        """The piece of `point` that belongs to each part, in that part's shape."""
        return [point[span].reshape(part.shape) for part, span in zip(self.parts, self.spans, strict=True)]
