"""What a loss, a set or a constraint declares if it depends on the decision that is held now."""

import math
from collections.abc import Mapping
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

from pyfw_wdro.arrays import Array, Shape, as_vector
from pyfw_wdro.labels import as_decision, is_series, labelled, labels_of, values_of


@runtime_checkable
class FollowsDecision(Protocol):
    """A loss, a set or a constraint that depends on the previous decision, as a limit on turnover does."""

    def following(self, decision: Array) -> Self:
        """The same piece, with the flat `decision` (n,) in place of its current holdings."""


def as_holdings(what: str, given: Any, shape: Shape) -> Array:
    """A checked flat decision from an array, a dict or a Series. What the last two leave out is 0."""
    labels = labels_of(given) if is_series(given) else None
    if labels is None:
        is_empty = (isinstance(given, Mapping) or is_series(given)) and not len(given)
        return np.zeros(math.prod(shape)) if is_empty else as_decision(what, given, shape)
    holdings = np.zeros(math.prod(shape))
    places = labelled(shape).places(what, labels, complete=False)
    holdings[places] = as_vector(what, values_of(given), (len(labels),))
    return holdings
