"""The algebra of the second-order cone `u₀ ≥ ‖u₁‖`, and its scaling (Nesterov and Todd, 1997)."""

import math

import numpy as np

from pyfw_wdro.arrays import Array


def determinant(u: Array) -> float:
    """`u₀² − ‖u₁‖²`, which is positive inside the cone."""
    length = math.sqrt(u[1:] @ u[1:])
    return float((u[0] - length) * (u[0] + length))


def product(u: Array, v: Array) -> Array:
    """The Jordan product `u∘v`."""
    result = u[0] * v + v[0] * u
    result[0] = u @ v
    return result


def quotient(v: Array, u: Array) -> Array:
    """The `x` with `u∘x = v`."""
    first = (u[0] * v[0] - u[1:] @ v[1:]) / determinant(u)
    result = (v - first * u) / u[0]
    result[0] = first
    return result


def inverse_step(u: Array, direction: Array) -> float:
    """1 over the longest step from `u` that stays in the cone; 0 or less if there is no limit."""
    root = math.sqrt(determinant(u))
    along = (u[0] * direction[0] - u[1:] @ direction[1:]) / root
    across = direction[1:] - (along + direction[0]) / (u[0] + root) * u[1:]
    return float(math.sqrt(across @ across) - along) / root


class Scaling:
    """The symmetric `W` with `W·dual = W⁻¹·slack`, which is `point`. `W⁻² = (2·axis·axisᵀ − J)/size²`."""

    def __init__(self, slack: Array, dual: Array) -> None:
        slack_root, dual_root = math.sqrt(determinant(slack)), math.sqrt(determinant(dual))
        self.size = math.sqrt(slack_root / dual_root)
        self.axis = dual / dual_root - slack / slack_root
        self.axis[0] = dual[0] / dual_root + slack[0] / slack_root
        self.axis /= math.sqrt(2 + 2 * (slack @ dual) / (slack_root * dual_root))
        self.point = self.times(dual)

    def times(self, u: Array) -> Array:
        """`W·u`."""
        return self.size * self._rotated(u, -1.0)

    def under(self, u: Array) -> Array:
        """`W⁻¹·u`."""
        return self._rotated(u, 1.0) / self.size

    def weighted(self, u: Array) -> Array:
        """`W⁻²·u`."""
        result = 2 * (self.axis @ u) * self.axis + u
        result[0] -= 2 * u[0]
        return result / self.size**2

    def _rotated(self, u: Array, sign: float) -> Array:
        axis = self.axis
        inner = sign * float(axis[1:] @ u[1:])
        result = np.add(u, sign * (u[0] + inner / (1 + axis[0])) * axis)
        result[0] = axis[0] * u[0] + inner
        return result
