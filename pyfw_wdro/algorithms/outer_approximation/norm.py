"""The 2-norm `sqrt(Σ d_i·z_i² + ‖Fᵀz‖²)` in the outer approximation, as a cone with three kinds of coordinates.

- All the 0/1 variables make one coordinate, `sqrt(Σ d_i·z_i)`; see `binary_root`.
- Each other variable is a coordinate of its own.
- `Fᵀz` is projected on a few directions, which can only shorten it. They span its values at the visited points.
"""

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.cone import Cone, add_loadings, length_unit
from pyfw_wdro.algorithms.outer_approximation.binary_root import BinaryRoot
from pyfw_wdro.algorithms.outer_approximation.points import Accuracy, Points
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.linear.builder import ProgramBuilder
from pyfw_wdro.reformulation import NormTerm

_LEADING_SHARE = 0.05  # of the total variance, above which a principal direction is always kept
# Further tangents around those of the best point, for the decisions near it. Each costs a row for every coordinate.
_VARIABLE_FACTORS = (0.5, 0.75, 1.3, 2.0)
# For the variables that are 0 there, as multiples of a typical ratio. They are many, so they wait for a search to miss.
_UNUSED_FACTORS = (0.6, 1.2)
_ROOT_FACTORS = (0.8, 0.9, 0.95, 1.05, 1.1)
_LOADING_STEPS = (-1.0, -0.5, -0.25, -0.1, 0.1, 0.25, 0.5, 1.0)  # as shares of the length of `Fᵀz`
_FINEST_SPACING = 1e-5  # of the ratios. The square of a smaller ratio is lost in HiGHS's tolerances.


def add_euclidean_norm(
    program: ProgramBuilder, norm: NormTerm, columns: Indices, points: Points, accuracy: Accuracy
) -> None:
    """Add `norm` of `columns` to the objective. It must come last, since it reads the rest of the program."""
    z, formulation = points.sparse[:, columns], program.formulation
    unit = length_unit(norm, z[0])
    varies = (norm.diagonal > 0) & ((formulation.lower != 0) | (formulation.upper != 0))[columns]
    is_binary = (formulation.integer & (formulation.lower >= 0) & (formulation.upper <= 1))[columns]
    binaries, others = np.flatnonzero(varies & is_binary), np.flatnonzero(varies & ~is_binary)
    variances, scales = norm.diagonal[binaries] / unit**2, np.sqrt(norm.diagonal[others]) / unit
    factor = _condensed(norm, points.dense[:, columns]) / unit

    root = BinaryRoot(program, columns[binaries], variances)
    inputs = np.r_[root.column, columns[others], add_loadings(program, factor, columns)]
    cone = Cone(program, inputs, np.r_[1.0, scales, np.ones(factor.shape[1])], norm.weight * unit)

    roots = np.sqrt(z[:, binaries].clip(0) @ variances)
    y = np.column_stack([roots, z[:, others] * scales, z @ factor])
    lengths = np.linalg.norm(y, axis=1)
    ratios = y / np.where(lengths > 0, lengths, 1.0)[:, None]
    ratios = np.vstack([ratios, *_nearby_ratios(ratios[0], len(others), points.has_missed)])
    # Tangents whose ratios are `spacing` apart miss a square by at most `spacing²/4` of the length.
    share = accuracy.error / (cone.cost * (lengths[0] or 1.0))
    spacing = max(np.sqrt(share / max(1, int(np.count_nonzero(y[0])))), _FINEST_SPACING)
    program.add_rows(cone.tangents(*_distinct(ratios, spacing)))
    root.add_secants(roots, accuracy, cone.cost * max(ratios[0, 0], 0.1))


def _condensed(norm: NormTerm, points: Array) -> Array:
    """`F·B`, for an orthonormal `B` that spans the leading principal directions and each `Fᵀz` at `points`."""
    factor = norm.factor
    if not factor.size:
        return factor
    variances, directions = np.linalg.eigh(factor.T @ factor)
    leading = directions[:, variances > _LEADING_SHARE * (variances.sum() + norm.diagonal.sum())]
    loadings = points @ factor
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True).clip(np.finfo(float).tiny)
    _, sizes, further = np.linalg.svd(loadings - loadings @ leading @ leading.T, full_matrices=False)
    return factor @ np.linalg.qr(np.column_stack([leading, further[sizes > _FINEST_SPACING].T]))[0]


def _nearby_ratios(best: Array, variables: int, with_unused: bool) -> list[Array]:
    """Rows of ratios around `best`, each of which moves the coordinates of one kind, and is 0 in the others."""
    kind = np.repeat([0, 1, 2], [1, variables, len(best) - 1 - variables])
    spread = np.linalg.norm(best[kind == 2])
    unused = (kind == 1) & (best == 0)
    typical = np.linalg.norm(best[kind == 1]) / np.sqrt(max(1, variables - int(unused.sum())))
    return [
        *(unused * typical * factor for factor in (_UNUSED_FACTORS if with_unused else ())),
        *((kind == 0) * np.minimum(1.0, best * factor) for factor in _ROOT_FACTORS),
        *((kind == 1) * best * factor for factor in _VARIABLE_FACTORS),
        *((kind == 2) * (best + spread * step) for step in _LOADING_STEPS),
    ]


def _distinct(ratios: Array, spacing: float) -> tuple[Indices, Array]:
    """The coordinates and the ratios of `ratios` (rows, coordinates), with only the first of those that are close."""
    cells = np.rint(ratios / spacing).astype(int)
    row, coordinate = np.nonzero(cells)
    first = np.unique(np.column_stack([coordinate, cells[row, coordinate]]), axis=0, return_index=True)[1]
    return coordinate[first], ratios[row[first], coordinate[first]]
