"""Narrows the settings of the weights to a few, by how well each forecasts the scenarios themselves.

That takes no solve, and it sees many columns at many origins, where the cost of a decision is one noisy series.
"""

from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import check_time
from pyfw_wdro.losses.affine import AffineLoss
from pyfw_wdro.result import WeightSetting
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.sampled_columns import indicators, some_columns
from pyfw_wdro.validation.measures import standard_error
from pyfw_wdro.weights.fitted import FittedWeights

_MOST_ORIGINS, _FEWEST_ORIGINS = 300, 20
_MOST_WEIGHTS = 100_000  # rows times origins, for each setting
_STANDARD_ERRORS = 1.5  # by which a setting must forecast better than the plainest one
# A decision overfits few rows more than a forecast does, so a setting with this many times the rows is tried too.
_BROADER = 2.0


class ListedSetting(NamedTuple):
    setting: WeightSetting
    share: float  # its usual effective number of rows, over that without the rules


def shortlist(fitted: FittedWeights, horizon: int) -> list[ListedSetting]:
    """Up to three settings, the most promising first. The plainest, which is usually equal weights, is among them."""
    settings, count = fitted.settings, fitted.data.count
    first = count // 2
    length = min(horizon, max(1, (count - first) // 2))  # a longer horizon still leaves several origins
    if length < horizon:  # the rows cannot show that a short memory serves for so long
        settings = [
            each
            for each in settings
            if each.half_life == settings[0].half_life or (each.half_life or 0) >= horizon
        ]
    origins = np.arange(first, count - length + 1)
    most = int(np.clip(_MOST_WEIGHTS // count, _FEWEST_ORIGINS, _MOST_ORIGINS))
    if len(origins) > most:
        origins = np.sort(np.random.default_rng(0).choice(origins, most, replace=False))

    (outcomes, power), errors, shares = _to_forecast(fitted.data), [], []
    for origin in origins.tolist():
        check_time()
        weights, given = fitted.at(origin, settings), fitted.data.weights[:origin]
        later = outcomes[origin : origin + length].mean(axis=0)
        errors.append((np.abs(weights @ outcomes[:origin] - later) ** power).sum(axis=1))
        shares.append(given @ given / given.sum() ** 2 / np.vecdot(weights, weights))
    by_setting, share = np.array(errors).T, np.median(shares, axis=0)
    gains = by_setting[0] - by_setting
    means = gains.mean(axis=1)

    best = int(means.argmax())
    if not means[best] > _STANDARD_ERRORS * standard_error(gains[best], True, None):
        # Folds that are shorter than the horizon would flatter a short memory, so they do not try one.
        places = [0, best] if 3 * horizon <= count - first else [0]
    else:
        broader = np.flatnonzero(share >= min(_BROADER * share[best], share[0]))
        places = [best, int(broader[means[broader].argmax()]), 0]
    return [ListedSetting(settings[place], float(share[place])) for place in dict.fromkeys(places)]


def _to_forecast(data: Scenarios) -> tuple[Array, int]:
    """Columns (N, ·) whose means are to be forecast, and the power of the error that scores a forecast.

    The mean of an affine loss sees only the scenarios' mean. Its error is not squared, or one outlier would decide.
    Any other loss may see all of their distribution.
    """
    if not isinstance(data.loss, AffineLoss) or data.loss.tail:
        return indicators(data), 2
    columns = some_columns(data)
    centred = columns - np.median(columns, axis=0)
    return centred / np.abs(centred).mean(axis=0), 1
