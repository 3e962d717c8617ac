"""The LMO of any set with a linear description."""

import threading

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.linear.description import Description
from pyfw_wdro.linear.program import TOLERANCE, Program

_ROUNDS = 20_000  # of lazy cuts in one call


class Minimizer:
    """Keeps its model, with every lazy cut found so far, from call to call."""

    def __init__(self, description: Description, integer: bool = True) -> None:
        self._description, self._integer = description, integer
        self._program, self._lock = Program(description, integer), threading.Lock()

    def __call__(self, direction: Array) -> Array:
        with self._lock:
            self._program.set_costs(np.arange(len(direction)), direction / (np.abs(direction).max() or 1.0))
            for _ in range(_ROUNDS):
                point = tidy(self._program.solve().point, self._description, self._integer)
                broken = self._description.broken(point)
                if not broken:
                    return point[: len(direction)]
                for rows in broken:
                    self._program.add_rows(rows)
        raise InputError(f"The lazy cuts did not settle in {_ROUNDS} rounds.")


def tidy(point: Array, description: Description, integer: bool) -> Array:
    """The described columns of a solver's answer, exactly within bounds and, if asked, exactly whole."""
    point = point[: len(description.lower)]
    if integer and description.integer.any():  # what a switch has turned off must be 0, and not a speck
        point = np.where(description.integer, np.rint(point), point * (np.abs(point) > TOLERANCE))
    return point.clip(description.lower, description.upper) + 0.0
