"""Ways to let the data choose the radius."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from pyfw_wdro.arrays import check_count, check_number, check_share
from pyfw_wdro.errors import InputError

FEWEST_TO_HOLD_OUT = 10  # scenarios


class RadiusRule:
    """A way to let the data choose the radius. `validation/choice.py` has the procedure of each."""

    shuffle: bool
    horizon: int | None


@dataclass(frozen=True, kw_only=True)
class CrossValidation(RadiusRule):
    """The radius that does best on held-out scenarios. `radius="auto"` is this with its defaults.

    Parameters
    ----------
    folds
        How many parts of the scenarios are held out in turn.
    tail
        If given, a radius is scored by the CVaR of the held-out losses at this level, such as 0.9. By default the
        score is the problem's own objective.
    shuffle
        True if the rows have no order. Otherwise each fold is scored on the rows that follow those it was solved on.
    radii
        The radii to try beside 0, in the unit of the ambiguity set. By default they are multiples of its default
        radius.
    horizon
        The number of rows for which the decision will stand. Folds in time order then have about that length, in place
        of `folds`, and `Result.interval` is for that many rows. By default it is for as many rows as there are.

    Examples
    --------
    >>> costs = np.random.default_rng(0).gamma(4, 1, (30, 3))
    >>> ambiguity = fw.ChiSquared(fw.CrossValidation(folds=2, radii=[0.1, 1.0]))
    >>> fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), costs, ambiguity)).held_out.radii
    array([0. , 0.1, 1. ])
    """

    folds: int = 3
    tail: float | None = None
    shuffle: bool = False
    radii: Sequence[float] | None = None
    horizon: int | None = None

    def __post_init__(self) -> None:
        _check_horizon(self.horizon)
        check_count("folds", self.folds, least=2 if self.shuffle else 1)
        if self.tail is not None:
            check_share("tail", self.tail, "0.9")
        for radius in () if self.radii is None else self.radii:
            check_number("Each of radii", radius, zero=True)


@dataclass(frozen=True)
class Confidence(RadiusRule):
    """The least radius at which `Result.objective` is at or above the future cost, with probability `level`.

    It is an estimate. For rows in time order it comes from a rolling origin, and allows for drift where they show any.

    Parameters
    ----------
    level
        The probability, below 1.
    resamples
        For the bootstrap under `shuffle`: the least number of samples that are solved for each radius that is tried.
    shuffle
        True if the rows have no order. Without a `horizon`, the radius then covers the true expected cost, by a
        bootstrap.
    horizon
        The number of later rows whose cost is to be covered. By default, as many as there are.

    Examples
    --------
    >>> costs = np.random.default_rng(0).gamma(4, 1, (30, 1))
    >>> ambiguity = fw.Wasserstein(fw.Confidence(0.8, resamples=20, shuffle=True))
    >>> result = fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.Simplex(1), costs, ambiguity))
    >>> result.objective > result.empirical
    True
    """

    level: float = 0.9
    _: KW_ONLY
    resamples: int = 60
    shuffle: bool = False
    horizon: int | None = None

    def __post_init__(self) -> None:
        _check_horizon(self.horizon)
        check_share("level", self.level, "0.9")
        check_count("resamples", self.resamples, least=10)


Radius = float | str | RadiusRule


def _check_horizon(horizon: int | None) -> None:
    if horizon is not None:
        check_count("horizon", horizon)


def check_radius(radius: object) -> None:
    if isinstance(radius, str):
        if radius != "auto":
            raise InputError(f"radius must be a number or 'auto', not {radius!r}.")
    elif not isinstance(radius, RadiusRule):
        check_number("radius", radius, zero=True)
