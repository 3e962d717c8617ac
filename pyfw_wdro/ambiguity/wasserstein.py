"""The Wasserstein ball."""

from dataclasses import KW_ONLY, dataclass

from numpy.typing import ArrayLike

from pyfw_wdro.arrays import check_number
from pyfw_wdro.errors import UnsupportedError, check_choice

METRICS = ("auto", "mahalanobis", "scaled", "identity")


@dataclass(frozen=True, eq=False)
class Wasserstein:
    """All distributions within Wasserstein distance `radius` of the scenarios.

    Moving a scenario by `δ` costs `δᵀΣ⁻¹δ`. `metric` names `Σ`: "mahalanobis" (the scenarios' shrunk
    covariance), "scaled" (its diagonal), "identity", or your own variances or matrix. Under the first
    two, `radius` is in standard deviations. `epsilon` and `sigma` ask for the entropic smoothing of
    Azizian, Iutzeler and Malick (2023); without them the Wasserstein problem itself is solved.
    """

    radius: float
    _: KW_ONLY
    order: int = 2
    norm: float = 2
    metric: str | ArrayLike = "auto"
    support: tuple[ArrayLike, ArrayLike] | None = None
    epsilon: float | None = None
    sigma: float | None = None

    def __post_init__(self) -> None:
        check_number("radius", self.radius, zero=True)
        if isinstance(self.metric, str):
            check_choice("metric", self.metric, METRICS)
        for name in ("epsilon", "sigma"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name))
        if self.order != 2 or self.norm != 2 or self.support is not None:
            raise UnsupportedError("Only order=2 and norm=2 without a support can be solved.")
