"""The options of a Wasserstein ball, and their checks."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity.base import AmbiguitySet
from pyfw_wdro.ambiguity.radius import Radius, check_radius
from pyfw_wdro.arrays import as_numbers, check_number
from pyfw_wdro.errors import InputError, UnsupportedError, check_choice

METRICS = ("auto", "mahalanobis", "scaled", "identity")


@dataclass(frozen=True, eq=False)
class BallOptions(AmbiguitySet):
    """The fields of `Wasserstein`, which documents them."""

    radius: Radius
    _: KW_ONLY
    order: int = 2
    norm: float = 2
    metric: str | ArrayLike = "auto"
    support: tuple[ArrayLike, ArrayLike] | None = None
    label_cost: float | None = None
    epsilon: float | None = None
    sigma: float | None = None

    def __post_init__(self) -> None:
        check_radius(self.radius)
        if isinstance(self.metric, str):
            check_choice("metric", self.metric, METRICS)
        for name in ("label_cost", "epsilon", "sigma"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name))
        if self.order not in (1, 2) or self.norm not in (1, 2, np.inf):
            raise UnsupportedError(
                f"order must be 1 or 2, and norm 1, 2 or numpy.inf; got order={self.order!r}, norm={self.norm!r}."
            )
        if self.support is not None:
            if not isinstance(self.support, tuple | list) or len(self.support) != 2:
                raise InputError("support must be (lower, upper); use numpy.inf for an open side.")
            if any(np.isnan(as_numbers("Each side of support", side)).any() for side in self.support):
                raise InputError("support holds NaN; use numpy.inf for an open side.")
