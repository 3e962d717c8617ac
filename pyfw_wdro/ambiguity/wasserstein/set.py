"""The Wasserstein ball."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity.base import AmbiguitySet
from pyfw_wdro.ambiguity.radius import Radius, check_radius
from pyfw_wdro.arrays import as_numbers, check_number
from pyfw_wdro.errors import InputError, UnsupportedError, check_choice

METRICS = ("auto", "mahalanobis", "scaled", "identity")


@dataclass(frozen=True, eq=False)
class Wasserstein(AmbiguitySet):
    """All distributions within Wasserstein distance `radius` of the scenarios.

    Moving a scenario by `δ` costs `‖Σ^(−1/2) δ‖^order`, in `norm`. `metric` names `Σ`: "mahalanobis" (the
    scenarios' shrunk covariance), "scaled" (its diagonal), "identity", or your own variances or matrix.
    Under the first two, `radius` is in standard deviations; "auto" cross-validates it.
    `support=(lower, upper)` bounds every scenario, and never changes the metric.
    Under a loss with labels, the metric is that of the features, and labels stay fixed unless `label_cost`
    gives the distance of a flip, or of one unit of a target.
    `epsilon` and `sigma` ask for the entropic smoothing of Azizian, Iutzeler and Malick (2023); without
    them the Wasserstein problem itself is solved.
    """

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
