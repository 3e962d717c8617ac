"""What every ambiguity set offers."""

import math
from dataclasses import replace
from typing import ClassVar, Self

from pyfw_wdro.ambiguity.radius import Confidence, CrossValidation, Radius
from pyfw_wdro.arrays import Indices


class AmbiguitySet:
    """A family of sets of distributions that grows with `radius`, from the scenarios alone at 0.

    Only `Wasserstein` and the subclasses of `Reweighting` can be solved. Any other subclass is refused.
    """

    radius: Radius
    usual: ClassVar[float] = 1.0  # the radius to take until the data speaks against it
    largest: ClassVar[float] = math.inf

    @property
    def rule(self) -> CrossValidation | Confidence | None:
        """How the radius is to be chosen, unless it is a number."""
        if isinstance(self.radius, str):
            return CrossValidation()
        return self.radius if isinstance(self.radius, CrossValidation | Confidence) else None

    @property
    def size(self) -> float:
        """The radius; while that is open, the usual one stands in."""
        return (
            self.usual if isinstance(self.radius, str | CrossValidation | Confidence) else float(self.radius)
        )

    def at(self, radius: Radius) -> Self:
        return replace(self, radius=radius)  # type: ignore[type-var]

    def on(self, rows: slice | Indices) -> Self:
        """The same set around some of the scenarios."""
        return self
