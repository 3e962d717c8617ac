"""A decision that a user hands back to a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import LabelledShape, as_decision
from pyfw_wdro.result import Result


def values_in(given: Any, variables: Sequence[str], whose: str) -> Array:
    """The value of each of `variables` in a result, an array, a Series or a dict. `whose` names them in a message."""
    shape = LabelledShape((len(variables),), variables, f"variables of {whose}")
    if not isinstance(given, Result):
        return as_decision("The decision", given, shape)
    if set(given.labels or ()) != set(variables):
        raise InputError(f"This result has other variables than {whose}.")
    return given.decision[np.argsort(shape.places_of_solved("The result", given.labels))]
