"""A user's function and gradient as a `Model`."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pyfw_wdro.algorithms.model import Model, Surrogate
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.arrays import Array, as_numbers, as_vector, name_of
from pyfw_wdro.errors import InputError, NonFiniteError
from pyfw_wdro.planner.plan import named_method
from pyfw_wdro.schedules import GrowingBatch
from pyfw_wdro.sets.base import FeasibleSet

_VALUE_EVERY = 50  # iterations of a stochastic method, whose steps need no value


def function_model(
    value: Callable[..., Any],
    gradient: Callable[..., Any] | None,
    feasible: FeasibleSet,
    convex: bool,
    options: Options,
) -> Model:
    """A stochastic method may be given a noisy gradient, so under one nothing is proved from it."""
    function = _Function(value, gradient, feasible, options.batch, watched=options.callback is not None)
    named = named_method(options)
    noisy = options.batch is not None or (named is not None and named.takes_noise)
    return Model(
        feasible=feasible,
        name="the function",
        value=function.value,
        subgradient=None if noisy else function.evaluate,
        surrogate=function,
        convex=convex,
        hull_by_default=True,
        largest_gap=1.0,
    )


class _Function(Surrogate):
    """Calls the user's functions on copies of the point, and checks what they return."""

    def __init__(
        self,
        value: Callable[..., Any],
        gradient: Callable[..., Any] | None,
        feasible: FeasibleSet,
        batch: GrowingBatch | None,
        watched: bool,
    ) -> None:
        self._value, self._gradient, self.domain = value, gradient, feasible
        self._batch, self._every = batch, 1 if watched else _VALUE_EVERY
        self._gradient_name = f"The gradient from {name_of(gradient or value)}"
        self.noise = "batch_size" if batch else None

    def value(self, x: Array) -> float:
        returned = self._value(self._shaped(x))
        return self._number(returned if self._gradient else self._pair(returned)[0])

    def evaluate(self, x: Array) -> tuple[float, Array]:
        if self._gradient:
            return self.value(x), self._vector(self._gradient(self._shaped(x)))
        value, gradient = self._pair(self._value(self._shaped(x)))
        return self._number(value), self._vector(gradient)

    def sample(self, x: Array, iteration: int) -> tuple[float, Array]:
        if self._gradient is None:
            return self.evaluate(x)
        size = (self._batch.at(iteration),) if self._batch else ()
        gradient = self._vector(self._gradient(self._shaped(x), *size))
        return math.nan if iteration % self._every else self.value(x), gradient

    def _shaped(self, x: Array) -> Array:
        return x.reshape(self.domain.shape).copy()

    def _vector(self, returned: object) -> Array:
        return as_vector(self._gradient_name, returned, self.domain.shape)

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
