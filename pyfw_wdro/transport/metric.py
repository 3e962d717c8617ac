"""The matrix `Σ` of the ground cost `δᵀΣ⁻¹δ`, kept as diagonal plus low rank."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyfw_wdro.arrays import Array, Indices, blocks


@dataclass(frozen=True, eq=False)
class Metric:
    """`Σ = diag(diagonal) + factor·factorᵀ`. Directions outside its range cannot move.

    Either `diagonal` is positive wherever `factor` has a non-zero row, or it is zero throughout.
    """

    name: str  # "mahalanobis", "scaled", "identity" or "given"
    diagonal: Array  # (width,)
    factor: Array  # (width, r); r may be 0
    idle: int = 0  # how many further directions cost transport, although the loss cannot see them

    @property
    def is_estimated(self) -> bool:
        """Whether it comes from the scenarios, so that lengths are in standard deviations."""
        return self.name in ("mahalanobis", "scaled")

    @cached_property
    def rank(self) -> int:
        """How many coordinates a whitened move `w` has. Its displacement `Lw` has the length `‖w‖`."""
        return int(np.count_nonzero(self.diagonal)) or self.factor.shape[1]

    @property
    def dimension(self) -> int:
        """How many directions can move: `D` in the formulas of the entropic dual."""
        return self.rank + self.idle

    @cached_property
    def variances(self) -> Array:
        """The diagonal of `Σ`; shape (width,)."""
        return self.diagonal + np.einsum("ij,ij->i", self.factor, self.factor)

    def quadratic_form(self, features: Array) -> tuple[float, Array]:
        """The quadratic form `φᵀΣφ`, and the loading `factorᵀφ`, which `stretch` takes."""
        loading = np.zeros(0)
        if self.factor.size:
            used = (features != 0).nonzero()[0]
            sparse = 8 * len(used) < len(features)
            loading = features[used] @ self.factor[used] if sparse else features @ self.factor
        return float((self.diagonal * features) @ features + loading @ loading), loading

    def times(self, features: Array, loading: Array) -> Array:
        """The product `Σφ`, for one `φ` or for rows of them. `loading` is `factorᵀφ`."""
        stretched = self.diagonal * features
        if self.factor.size:
            stretched += loading @ self.factor.T
        return stretched

    def colour(self, moves: Array) -> Array:
        """Whitened moves (B, rank) as displacements (B, width): `Lw`, where `LLᵀ = Σ`."""
        return self._coloured(moves) if self._dense is None else moves @ self._dense.T

    def moves_of(self, shifts: Array) -> Array:
        """The inverse of `colour`, for displacements (B, width) in the range of `Σ`."""
        if not self.diagonal.any():
            return np.linalg.lstsq(self.factor, shifts.T)[0].T.astype(float)
        free, _, _, inverse_core = self._root
        scaled = shifts * self._inverse_deviation
        loadings = (scaled * self._inverse_deviation) @ self.factor @ inverse_core
        return (scaled + loadings @ self.factor.T * self._inverse_deviation)[:, free]

    def _coloured(self, moves: Array) -> Array:
        free, deviation, core, _ = self._root
        if self.rank < len(deviation):
            full = np.zeros((len(moves), len(deviation)))
            full[:, free] = moves
            moves = full
        if not core.size:
            return moves * deviation
        shifts = moves * self._inverse_deviation
        np.matmul(shifts @ self.factor @ core, self.factor.T, out=shifts)
        for rows in blocks(*moves.shape):
            shifts[rows] += moves[rows] * deviation
        return shifts

    def whiten(self, slopes: Array) -> Array:
        """Gradients in the point (B, width) as gradients in the whitened move (B, rank): `Lᵀg`."""
        if self._dense is not None:
            return slopes @ self._dense
        free, deviation, core, _ = self._root
        whitened = slopes * deviation
        if core.size:
            whitened += (slopes @ self.factor @ core) @ self.factor.T * self._inverse_deviation
        return whitened[:, free] if self.rank < len(deviation) else whitened

    def unwhiten(self, moves: Array) -> Array:
        """The inverse of `whiten`, for a metric with a diagonal: `L⁻ᵀw`, and 0 for the numbers that are fixed."""
        free, _, _, inverse_core = self._root
        slopes = np.zeros((len(moves), len(self.diagonal)))
        slopes[:, free] = moves
        slopes *= self._inverse_deviation
        return slopes + (slopes @ self.factor @ inverse_core) @ self.factor.T * self._inverse_deviation**2

    @cached_property
    def _inverse_deviation(self) -> Array:
        return np.divide(1, np.sqrt(self.diagonal), out=np.zeros_like(self.diagonal), where=self.diagonal > 0)

    @cached_property
    def _dense(self) -> Array | None:
        """`L` as a dense matrix, where it is hardly larger than `factor`."""
        if not self.diagonal.any():
            return self.factor
        return self._coloured(np.eye(self.rank)).T if self.rank <= 2 * self.factor.shape[1] else None

    @cached_property
    def _root(self) -> tuple[Indices, Array, Array, Array]:
        """With `S = sqrt(diagonal)` and `V = factor/S`: `L = S(I + V·core·Vᵀ)`, `L⁻¹ = (I + V·inverse_core·Vᵀ)/S`."""
        gram = np.zeros((self.factor.shape[1],) * 2)
        for rows in blocks(*self.factor.shape):
            scaled = self.factor[rows] * self._inverse_deviation[rows, None]
            gram += scaled.T @ scaled
        values, vectors = np.linalg.eigh(gram)
        roots = np.sqrt(1 + values.clip(0))
        core, inverse_core = ((vectors / each) @ vectors.T for each in (1 + roots, -roots * (1 + roots)))
        return np.flatnonzero(self.diagonal), np.sqrt(self.diagonal), core, inverse_core
