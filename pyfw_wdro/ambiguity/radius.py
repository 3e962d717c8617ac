"""Ways to let the data choose the radius."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from pyfw_wdro.arrays import check_count, check_number, check_share
from pyfw_wdro.errors import InputError

FEWEST_TO_HOLD_OUT = 10  # scenarios


@dataclass(frozen=True, kw_only=True)
class CrossValidation:
    """The radius that does best on held-out scenarios. `radius="auto"` is this with its defaults.

    Each fold is scored on the rows that follow those it was solved on, unless `shuffle` says that the rows have
    no order. The score is the problem's own objective, or the CVaR at the level `tail`.
    """

    folds: int = 3
    tail: float | None = None
    shuffle: bool = False
    radii: Sequence[float] | None = None  # tried beside 0, in place of the default path

    def __post_init__(self) -> None:
        check_count("folds", self.folds, least=2 if self.shuffle else 1)
        if self.tail is not None:
            check_share("tail", self.tail, "0.9")
        for radius in () if self.radii is None else self.radii:
            check_number("Each of radii", radius, zero=True)


@dataclass(frozen=True)
class Confidence:
    """The least radius at which `objective` is at or above the future cost, with probability `level`."""

    level: float = 0.9
    _: KW_ONLY
    resamples: int = 60
    shuffle: bool = False  # the rows have no order

    def __post_init__(self) -> None:
        check_share("level", self.level, "0.9")
        check_count("resamples", self.resamples, least=10)


Radius = float | str | CrossValidation | Confidence


def check_radius(radius: object) -> None:
    if isinstance(radius, str):
        if radius != "auto":
            raise InputError(f"radius must be a number or 'auto', not {radius!r}.")
    elif not isinstance(radius, CrossValidation | Confidence):
        check_number("radius", radius, zero=True)
