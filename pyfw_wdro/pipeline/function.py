"""A user's function and gradient as a task."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pyfw_wdro.algorithms.run import Objective
from pyfw_wdro.arrays import Array, as_numbers, as_vector, name_of
from pyfw_wdro.errors import InputError, NonFiniteError
from pyfw_wdro.pipeline.task import Task
from pyfw_wdro.schedules import GrowingBatch
from pyfw_wdro.sets.base import FeasibleSet

_VALUE_EVERY = 50  # iterations of a stochastic method, whose steps need no value


class Function:
    """Calls the user's functions on copies of the point, and checks what they return."""

    def __init__(
        self,
        value: Callable[..., Any],
        gradient: Callable[..., Any] | None,
        feasible: FeasibleSet,
        batch: GrowingBatch | None = None,
        watched: bool = False,
    ) -> None:
        self._value, self._gradient, self._feasible = value, gradient, feasible
        self._batch, self._every = batch, 1 if watched else _VALUE_EVERY
        self._gradient_name = f"The gradient from {name_of(gradient or value)}"

    def task(self, convex: bool, noisy: bool) -> Task:
        objective = Objective(
            self.evaluate, self._sample, convex=convex, subgradient=None if noisy else self.evaluate, unit=1.0
        )
        return Task(
            feasible=self._feasible,
            searched=self._feasible,
            objective=objective,
            measure=self.value,
            convex=convex,
            exact=True,
            mixes_by_default=True,
        )

    def value(self, x: Array) -> float:
        returned = self._value(self._shaped(x))
        return self._number(returned if self._gradient else self._pair(returned)[0])

    def evaluate(self, x: Array) -> tuple[float, Array]:
        if self._gradient:
            return self.value(x), self._vector(self._gradient(self._shaped(x)))
        value, gradient = self._pair(self._value(self._shaped(x)))
        return self._number(value), self._vector(gradient)

    def _sample(self, x: Array, iteration: int) -> tuple[float, Array]:
        if self._gradient is None:
            return self.evaluate(x)
        size = (self._batch.at(iteration),) if self._batch else ()
        gradient = self._vector(self._gradient(self._shaped(x), *size))
        return math.nan if iteration % self._every else self.value(x), gradient

    def _shaped(self, x: Array) -> Array:
        return x.reshape(self._feasible.shape).copy()

    def _vector(self, returned: object) -> Array:
        return as_vector(self._gradient_name, returned, self._feasible.shape)

    def _number(self, returned: object) -> float:
        if not isinstance(returned, float):
            array = as_numbers(f"The value from {name_of(self._value)}", returned)
            if array.size != 1:
                raise InputError(
                    f"The value from {name_of(self._value)} has shape {array.shape}, not one number."
                )
            returned = float(np.ravel(array)[0])
        if not math.isfinite(returned):
            raise NonFiniteError(f"The function {name_of(self._value)} returned {returned}")
        return float(returned)

    def _pair(self, returned: object) -> tuple[object, object]:
        if not isinstance(returned, tuple) or len(returned) != 2:
            raise InputError(f"With gradient=None, {name_of(self._value)} must return (value, gradient).")
        return returned
