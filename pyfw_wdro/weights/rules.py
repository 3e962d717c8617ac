"""The rules as users state them. `validation/weight_choice.py` settles what they leave to the data."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from pyfw_wdro.arrays import check_count, check_number
from pyfw_wdro.errors import InputError, check_choice

METHODS = ("forest", "neighbours")


@dataclass(frozen=True)
class Recent:
    """Later rows count more: a row's weight halves with every `half_life` rows that follow it.

    Dates put the rows in order. Without them, the first row is the oldest.

    Parameters
    ----------
    half_life
        In rows. "auto" chooses it on held-out rows, together with the radius, and may find equal weights best.
    horizon
        The number of rows for which the decision will stand. A short memory that suits the next row may not suit the
        next thirty.

    Examples
    --------
    The first item was the cheaper for a long time, but no longer is:

    >>> costs = [[1.0, 2.0]] * 30 + [[3.0, 2.0]] * 15
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), costs, weights=fw.weights.Recent())
    >>> fw.solve(problem).chosen
    {1: 1.0}
    """

    half_life: float | str = "auto"
    horizon: int = 1

    def __post_init__(self) -> None:
        if not _is_auto("half_life", self.half_life):
            check_number("half_life", self.half_life)
        check_count("horizon", self.horizon)


@dataclass(frozen=True, eq=False)
class Similar:
    """Rows count by how like `today` their features are (Bertsimas and Kallus, 2020).

    Problems that differ only in `today` share one fit, so only the first of them takes long to solve.

    Parameters
    ----------
    features
        What was known before each scenario, with one row a scenario: a frame, a Series, a dict of columns, or an array
        (N,) or (N, features). A column holds numbers, categories or times, and may have gaps. Rows are matched to the
        scenarios by their dates or labels, where both have them. "dates" takes the calendar from the scenarios' own
        dates, and "weekday", "time of day" and "season", or a list of those, take a part of it.
    today
        The same features for the decision: one row of a frame, a dict, a sequence, or a single value such as a date.
        Only `backtest` does without it.
    method
        "forest" counts the rows that share today's leaves in a random forest, which learns the features that matter.
        "neighbours" counts the nearest rows, with every feature on an equal footing. "auto" tries both.
    bandwidth
        The least number of rows in a leaf or a neighbourhood. "auto" chooses it on held-out rows, together with the
        radius, and may find equal weights best.
    horizon
        The number of rows for which the decision will stand.

    Examples
    --------
    >>> weather = ["dry", "rain", "dry"] * 20
    >>> times = [[30.0, 20.0] if each == "rain" else [10.0, 20.0] for each in weather]  # by bike, and by bus
    >>> for today in "dry", "rain":
    ...     weights = fw.weights.Similar(weather, today)
    ...     print(fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), times, weights=weights)).chosen)
    {0: 1.0}
    {1: 1.0}
    """

    features: Any = field(repr=False)
    today: Any = field(default=None, repr=False)
    _: KW_ONLY
    method: str = "auto"
    bandwidth: int | str = "auto"
    horizon: int = 1

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("auto", *METHODS))
        if not _is_auto("bandwidth", self.bandwidth):
            check_count("bandwidth", self.bandwidth)
        check_count("horizon", self.horizon)


Weights = ArrayLike | Recent | Similar | Sequence[Recent | Similar]


def rules_in(weights: object) -> tuple[Recent | None, Similar | None]:
    """The rules in what was given as `weights`: one rule, a list of one of each, or none."""
    given = list(weights) if isinstance(weights, list | tuple) else [weights]
    if any(each is Recent or each is Similar for each in given):
        raise InputError("weights needs a rule and not its class. Write weights.Recent(), with the brackets.")
    recent = [each for each in given if isinstance(each, Recent)]
    similar = [each for each in given if isinstance(each, Similar)]
    if (recent or similar) and len(given) != bool(recent) + bool(similar):
        raise InputError("A list of rules for weights holds one Recent and one Similar, and nothing else.")
    return next(iter(recent), None), next(iter(similar), None)


def _is_auto(name: str, value: object) -> bool:
    if isinstance(value, str) and value != "auto":
        raise InputError(f"{name} must be a number of rows or 'auto', not {value!r}.")
    return isinstance(value, str)
