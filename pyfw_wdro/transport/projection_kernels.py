"""The compiled projection of a move onto the support, in the norm of `Σ = diag(diagonal) + factor·factorᵀ`.

A move is held as a pair `(pull, loading)`, in which `pull` is the dual vector `Σ⁻¹δ` at a projection.
It displaces a scenario by `δ = diagonal·pull + factor·loading`, and its squared length is at most
`diagonal·pull² + ‖loading‖²`, with equality at a projection. So these kernels never understate the cost of a move.
`below ≤ 0 ≤ above` are one scenario's distances to the support's bounds.
A squared length of NaN says that a solver ran out of iterations.
"""

import math
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.jit import compiled, inlined

_TOLERANCE = 1e-11  # on a projected move, relative to its length
_ROUNDING = 1e-14  # what is left of the unconstrained move's length after cancellation
_ITERATIONS = 500
# A target this many radii away stands for an infinite one. That gives up under 1e-8 of the unconstrained gain.
_FURTHEST = 1e8


class Region(NamedTuple):
    """The support and the metric."""

    lower: Array  # (width,)
    upper: Array
    diagonal: Array
    factor: Array  # (width, r)
    row_norms: Array  # (width,), of `factor`
    deviations: Array  # (width,), the square roots of the diagonal of Σ
    has_diagonal: bool


class Target(NamedTuple):
    """An unconstrained move, for which `loading = factorᵀpull` wherever the metric has a diagonal."""

    pull: Array  # (width,)
    loading: Array  # (r,)
    shift: Array  # (width,)
    length: float


@compiled
def project_rows(
    region: Region, points: Array, targets: tuple[Array, Array, Array, Array], pulls: Array, loadings: Array
) -> Array:
    """Project a target for each point, or one for all, and return the squared lengths.

    `targets` holds the fields of `Target`, in rows. The moves go to `pulls` and `loadings`, which holds the starts.
    """
    squares, below, above = np.empty(len(points)), np.empty(points.shape[1]), np.empty(points.shape[1])
    for row in range(len(points)):
        own = row if len(targets[0]) > 1 else 0
        target = Target(targets[0][own], targets[1][own], targets[2][own], targets[3][own])
        _distances(region, points[row], below, above)
        squares[row] = _project(region, below, above, target, 1.0, pulls[row], loadings[row])
    return squares


@compiled
def order_one_rows(
    region: Region,
    points: Array,
    target: Target,
    multiplier: float,
    accuracy: float,
    shortest: float,
    steps: Array,
    pulls: Array,
    loadings: Array,
) -> Array:
    """The moves that maximise `⟨φ, δ⟩ − multiplier·‖δ‖`, where `target` is `Σφ`; and their squared lengths.

    Each is the projection of `step·Σφ` whose length is `step·multiplier`, to a relative `accuracy`. `steps` and
    `loadings` hold the starts, with a step of 0 for none. A move shorter than `shortest` is not worth finding.
    """
    squares, below, above = np.empty(len(points)), np.empty(points.shape[1]), np.empty(points.shape[1])
    for row in range(len(points)):
        _distances(region, points[row], below, above)
        least = max(_first_breakpoint(region, below, above, target), shortest / target.length)
        steps[row], squares[row] = _search_step(
            region, below, above, target, multiplier, accuracy, least, steps[row], pulls[row], loadings[row]
        )
        if steps[row] == 0:
            _assign(pulls[row], 0.0, target.pull)
            _assign(loadings[row], 0.0, target.loading)
    return squares


@compiled
def within_radius_rows(
    region: Region,
    points: Array,
    targets: tuple[Array, Array, Array, Array],
    radius: float,
    step: float,
    pulls: Array,
    loadings: Array,
) -> Array:
    """Project `step` times each point's target onto the moves in the support that are no longer than `radius`.

    `targets` holds the fields of `Target`, in rows, and `step` may be infinite. The moves go to `pulls` and
    `loadings`, and their squared lengths are returned.
    """
    squares, below, above = np.empty(len(points)), np.empty(points.shape[1]), np.empty(points.shape[1])
    for row in range(len(points)):
        target = Target(targets[0][row], targets[1][row], targets[2][row], targets[3][row])
        _distances(region, points[row], below, above)
        square = _search_radius(region, below, above, target, radius, step, pulls[row], loadings[row])
        if square > radius**2:  # by rounding; a shorter move still lies in the support
            _assign(pulls[row], radius / math.sqrt(square), pulls[row])
            _assign(loadings[row], radius / math.sqrt(square), loadings[row])
            square = radius**2
        squares[row] = square
    return squares


@compiled
def _search_radius(
    region: Region,
    below: Array,
    above: Array,
    target: Target,
    radius: float,
    longest: float,
    pull: Array,
    loading: Array,
) -> float:
    """Project `step·target` onto the support, for the largest step up to `longest` that stays within `radius`.

    The squared length, which is returned, grows with `step²` and is piecewise linear in it. So a secant in those
    terms is exact once two steps share a piece. Bisection guards it.
    """
    first = radius / target.length if target.length else 0.0
    longest = min(longest, _FURTHEST * first)
    step, low, high = min(first, longest), 0.0, math.inf
    last_step, last_square, last_error = 0.0, 0.0, math.inf
    _assign(loading, step, target.loading)
    for iteration in range(_ITERATIONS):
        square = _project(region, below, above, target, step, pull, loading)
        error = abs(square - radius**2)
        if math.isnan(square) or error <= _TOLERANCE * radius**2 or high - low <= _TOLERANCE * step:
            return square
        if square > radius**2:
            high = step
        elif step < longest:
            low = step
        else:
            return square
        share = (radius**2 - square) / (last_square - square)
        proposal = step * math.sqrt(1 + share * ((last_step / step) ** 2 - 1))
        stalled = iteration % 3 == 2 and error > last_error / 2
        if stalled or not low < proposal < high:
            proposal = 100 * step if high == math.inf else low * math.sqrt(high / low)
        last_step, last_square, last_error = step, square, error
        step = min(proposal, 100 * step, longest)
    return math.nan


@compiled
def _first_breakpoint(region: Region, below: Array, above: Array, target: Target) -> float:
    """A step up to which the projection of `step·target` is proportional to the step."""
    blocked, nearest = math.inf, math.inf
    for i in range(len(below)):
        if target.shift[i] != 0:
            blocked = min(blocked, (above[i] if target.shift[i] > 0 else below[i]) / target.shift[i])
    if blocked > 0:
        return blocked
    # The scenario lies on a bound that it pushes against. Find the nearest of the other bounds.
    for i in range(len(below)):
        if below[i] < 0:
            nearest = min(nearest, -below[i] / region.deviations[i])
        if above[i] > 0:
            nearest = min(nearest, above[i] / region.deviations[i])
    return nearest / target.length


@compiled
def _search_step(
    region: Region,
    below: Array,
    above: Array,
    target: Target,
    multiplier: float,
    accuracy: float,
    least: float,
    start: float,
    pull: Array,
    loading: Array,
) -> tuple[float, float]:
    """The step, or 0 if no move pays, and the squared length of its projection.

    The ratio `length/step` falls as the step grows. Its square is piecewise linear in `1/step²`, so a secant in
    those terms is exact once two steps share a piece. Bisection guards it.
    """
    if least == math.inf:
        return 0.0, 0.0
    if start == 0:
        start = least
        _assign(loading, start, target.loading)
    step, low, high = max(start, least), 0.0, math.inf
    last_step, last_ratio, last_error = start, math.nan, math.inf
    # Aim above the multiplier. A move that is too long may lose without limit, and one that is too short cannot.
    margin = accuracy / 2 * multiplier + 10 * _ROUNDING * target.length
    aim, tolerance = multiplier + margin, 0.9 * margin
    for iteration in range(_ITERATIONS):
        _assign(loading, step / last_step, loading)
        square = _project(region, below, above, target, step, pull, loading)
        ratio = math.sqrt(square) / step
        error = abs(ratio - aim)
        if math.isnan(square) or error <= tolerance or high - low <= _TOLERANCE * step:
            return step, square
        if ratio > aim:
            low = step
        elif step > least:
            high = step
        else:
            return 0.0, 0.0
        if iteration == 0:  # the length grows with the step, so this proposal does not pass the root
            proposal = step * ratio / aim
        else:
            share = (aim**2 - ratio**2) / (last_ratio**2 - ratio**2)
            proposal = step / math.sqrt(1 + share * ((step / last_step) ** 2 - 1))
        stalled = iteration % 3 == 2 and error > last_error / 2
        if stalled or not low < proposal < high:
            proposal = 16 * step if high == math.inf else math.sqrt(low * high)
        last_step, last_ratio, last_error = step, ratio, error
        step = max(least, min(proposal, 1000 * step))
    return step, math.nan


@compiled
def _project(
    region: Region, below: Array, above: Array, target: Target, step: float, pull: Array, loading: Array
) -> float:
    """Write the projection of `step·target` to `pull` and `loading`, and return its squared length."""
    _assign(pull, step, target.pull)
    if region.has_diagonal:
        solved = _screened_newton(region, below, above, target, step, pull, loading)
    else:
        solved = _dual_active_set(region, below, above, target, step, loading)
    square = _dot(loading, loading)
    for i in range(len(pull)):
        square += region.diagonal[i] * pull[i] * pull[i]
    return square if solved else math.nan


@compiled
def _screened_newton(
    region: Region, below: Array, above: Array, target: Target, step: float, pull: Array, loading: Array
) -> bool:
    """Run `_newton` on the coordinates that are near a bound, and widen that set until no other can reach one."""
    near, covered = np.empty(len(pull), np.int64), -1.0
    while True:
        distance = _distance(loading, step, target.loading)
        if distance <= covered:
            return True
        covered, count = 1.25 * distance, 0
        for i in range(len(pull)):
            shift, margin = step * target.shift[i], covered * region.row_norms[i]
            if shift - margin < below[i] or shift + margin > above[i]:
                near[count] = i
                count += 1
        if not _newton(region, below, above, target, step, near[:count], pull, loading):
            return False


@compiled
def _newton(
    region: Region,
    below: Array,
    above: Array,
    target: Target,
    step: float,
    near: Indices,
    pull: Array,
    loading: Array,
) -> bool:
    """A semismooth Newton method on the loading, with an exact line search.

    At a given loading the best pull is the target's, clipped. What remains is strongly convex and piecewise
    quadratic, with the gradient `loading − factorᵀpull`.
    """
    factor, diagonal = region.factor, region.diagonal
    gradient, direction = np.empty(len(loading)), np.empty(len(loading))
    active = np.empty(len(near), np.int64)
    # For each near coordinate: the target's pull, its two limits, their fall along `direction`, and the diagonal.
    line = np.empty((len(near), 5))
    settled = False
    for _ in range(_ITERATIONS):
        _assign(gradient, 1.0, loading)
        _add(gradient, -step, target.loading)
        count, square = 0, _dot(loading, loading)
        for at, i in enumerate(near):
            shared, wanted = _dot(factor[i], loading), step * target.pull[i]
            least, most = (below[i] - shared) / diagonal[i], (above[i] - shared) / diagonal[i]
            line[at, 0], line[at, 1], line[at, 2], line[at, 4] = wanted, least, most, diagonal[i]
            pull[i] = min(max(wanted, least), most)
            square += diagonal[i] * pull[i] ** 2
            if pull[i] != wanted:
                _add(gradient, wanted - pull[i], factor[i])
                active[count] = i
                count += 1
        tolerance = _TOLERANCE * math.sqrt(square) + _ROUNDING * step * target.length
        residual = math.sqrt(_dot(gradient, gradient))
        if residual <= tolerance:
            return True
        # A loose solve is enough while the active set still changes.
        accuracy = tolerance / 4 if settled else residual / 100
        _conjugate_gradients(region, active[:count], gradient, accuracy, direction)
        negligible = _dot(direction, direction) <= tolerance**2
        if settled and negligible:  # the residual is rounding, which a small diagonal has magnified
            return True
        for at, i in enumerate(near):
            line[at, 3] = _dot(factor[i], direction) / diagonal[i]
        length = _line_search(line, _dot(gradient, direction), _dot(direction, direction))
        _add(loading, length, direction)
        settled = negligible or abs(length - 1) < 1e-3
    return False


@compiled
def _conjugate_gradients(
    region: Region, active: Indices, gradient: Array, accuracy: float, direction: Array
) -> None:
    """Solve `(I + Σ_active factor_i·factor_iᵀ/diagonal_i)·direction = −gradient`, to a residual of `accuracy`."""
    work = np.empty((3, len(gradient)))
    residual, search, image = work[0], work[1], work[2]
    _assign(direction, 0.0, gradient)
    _assign(residual, -1.0, gradient)
    _assign(search, -1.0, gradient)
    square = _dot(residual, residual)
    for _ in range(4 * min(len(active), len(gradient)) + 4):
        _assign(image, 1.0, search)
        for i in active:
            _add(image, _dot(region.factor[i], search) / region.diagonal[i], region.factor[i])
        length = square / _dot(search, image)
        _add(direction, length, search)
        _add(residual, -length, image)
        last, square = square, _dot(residual, residual)
        if square <= accuracy**2:
            return
        _assign(search, square / last, search)
        _add(search, 1.0, residual)


@compiled
def _line_search(line: Array, first_slope: float, square: float) -> float:
    """The root of the piecewise linear slope along a Newton direction, by Newton's method inside a bracket."""
    length, low, high = 1.0, 0.0, math.inf
    for _ in range(60):
        slope, curvature = first_slope + length * square, square
        for at in range(len(line)):
            wanted, least, most = line[at, 0], line[at, 1], line[at, 2]
            fall, diagonal = line[at, 3], line[at, 4]
            pull = min(max(wanted, least - length * fall), most - length * fall)
            slope -= diagonal * fall * (pull - min(max(wanted, least), most))
            if pull != wanted:
                curvature += diagonal * fall**2
        if abs(slope) <= -1e-6 * first_slope or high - low <= 1e-9 * length:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        length -= slope / curvature
        if not low < length < high:
            length = min((low + high) / 2, 2 * low + 1)
    return length


class _Face(NamedTuple):
    """The active bounds `normal·loading = limit`. Their unit normals are the columns of `basisᵀ·triangle`."""

    basis: Array  # (r, r), with orthonormal rows
    triangle: Array  # (r, r), upper
    limits: Array  # (r,)
    multipliers: Array  # (r,)


@compiled
def _dual_active_set(
    region: Region, below: Array, above: Array, target: Target, step: float, loading: Array
) -> bool:
    """The method of Goldfarb and Idnani (1983), for a metric without a diagonal. Bounds may depend on each other."""
    rank, norms = len(loading), region.row_norms
    face = _Face(np.empty((rank, rank)), np.empty((rank, rank)), np.empty(rank), np.empty(rank))
    normal, excesses, count = np.empty(rank), np.zeros(len(norms)), 0
    _assign(loading, step, target.loading)
    for _ in range(_ITERATIONS + 10 * rank):
        distance, largest = 1.25 * _distance(loading, step, target.loading), 0.0
        for i in range(len(norms)):
            shift, margin = step * target.shift[i], distance * norms[i]
            excesses[i] = 0.0
            if shift - margin < below[i] or shift + margin > above[i]:
                shift = _dot(region.factor[i], loading)
                excesses[i] = max(below[i] - shift, shift - above[i]) / norms[i]
                largest = max(largest, excesses[i])
        if largest <= _TOLERANCE * math.sqrt(_dot(loading, loading)):
            return True
        # A scan costs more than a change of the face, so each one brings in all the bounds that are badly violated.
        for i in range(len(norms)):
            if excesses[i] >= largest / 2:
                shift = _dot(region.factor[i], loading)
                sign, limit = (1.0, above[i]) if shift > above[i] else (-1.0, -below[i])
                if (sign * shift - limit) / norms[i] >= largest / 2:
                    _assign(normal, sign / norms[i], region.factor[i])
                    count = _enter(face, count, normal, limit / norms[i], loading)
                    if count < 0:
                        return False
                    _restore(face, count, _ROUNDING * step * target.length, loading)
    return False


@compiled
def _enter(face: _Face, count: int, normal: Array, limit: float, loading: Array) -> int:
    """Make a violated bound active, dropping those whose multipliers reach 0. Returns the new count, or −1."""
    work = np.empty((3, len(normal)))
    outside, inside, rates = work[0], work[1], work[2]
    multiplier = 0.0
    while True:
        _assign(outside, 1.0, normal)
        _orthogonalise(face, count, outside, inside)
        leaving, partial = -1, math.inf
        for j in range(count - 1, -1, -1):
            known = _dot(face.triangle[j, j + 1 : count], rates[j + 1 : count])
            rates[j] = (inside[j] - known) / face.triangle[j, j]
            if rates[j] > 0 and face.multipliers[j] < partial * rates[j]:
                leaving, partial = j, face.multipliers[j] / rates[j]
        square = _dot(outside, outside)
        independent = count < len(normal) and square > (_TOLERANCE / 4) ** 2
        full = (_dot(normal, loading) - limit) / square if independent else math.inf
        length = max(0.0, min(full, partial))
        if length == math.inf:
            return -1
        if independent:
            _add(loading, -length, outside)
        _add(face.multipliers[:count], -length, rates[:count])
        multiplier += length
        if full <= partial:
            _assign(face.basis[count], 1 / math.sqrt(square), outside)
            for j in range(count):
                face.triangle[j, count] = inside[j]
            face.triangle[count, count] = math.sqrt(square)
            face.limits[count], face.multipliers[count] = limit, multiplier
            return count + 1
        _leave(face, count, leaving)
        count -= 1


@compiled
def _leave(face: _Face, count: int, leaving: int) -> None:
    """Remove one bound, and make the triangle upper again by Givens rotations."""
    triangle = face.triangle
    for j in range(leaving, count - 1):
        face.limits[j], face.multipliers[j] = face.limits[j + 1], face.multipliers[j + 1]
        for row in range(j + 2):
            triangle[row, j] = triangle[row, j + 1]
    for j in range(leaving, count - 1):
        size = math.hypot(triangle[j, j], triangle[j + 1, j])
        cosine, sine = triangle[j, j] / size, triangle[j + 1, j] / size
        _rotate(triangle[j, j : count - 1], triangle[j + 1, j : count - 1], cosine, sine)
        _rotate(face.basis[j], face.basis[j + 1], cosine, sine)


@compiled
def _restore(face: _Face, count: int, noise: float, loading: Array) -> None:
    """Put `loading` exactly on the face. The way from a distant target leaves errors as large as `noise`."""
    inside = np.empty(count)
    _orthogonalise(face, count, loading, inside)
    if count == len(loading) or _dot(loading, loading) <= noise**2:
        _assign(loading, 0.0, loading)
    _assign(inside, 1.0, face.limits[:count])
    for j in range(count):
        inside[j] /= face.triangle[j, j]
        _add(inside[j + 1 :], -inside[j], face.triangle[j, j + 1 : count])
        _add(loading, inside[j], face.basis[j])


@compiled
def _orthogonalise(face: _Face, count: int, vector: Array, inside: Array) -> None:
    """Move the part of `vector` that the basis spans to the coordinates `inside`. A second pass removes rounding."""
    for j in range(count):
        inside[j] = 0.0
    for _ in range(2):
        for j in range(count):
            part = _dot(face.basis[j], vector)
            _add(vector, -part, face.basis[j])
            inside[j] += part


@inlined
def _distances(region: Region, point: Array, below: Array, above: Array) -> None:
    for i in range(len(point)):
        below[i], above[i] = min(region.lower[i] - point[i], 0.0), max(region.upper[i] - point[i], 0.0)


@inlined
def _distance(vector: Array, scale: float, other: Array) -> float:
    square = 0.0
    for i in range(len(vector)):
        square += (vector[i] - scale * other[i]) ** 2
    return math.sqrt(square)


@inlined
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@inlined
def _assign(vector: Array, scale: float, other: Array) -> None:
    for i in range(len(vector)):
        vector[i] = scale * other[i]


@inlined
def _add(vector: Array, scale: float, other: Array) -> None:
    for i in range(len(vector)):
        vector[i] += scale * other[i]


@inlined
def _rotate(first: Array, second: Array, cosine: float, sine: float) -> None:
    for i in range(len(first)):
        first[i], second[i] = cosine * first[i] + sine * second[i], cosine * second[i] - sine * first[i]
