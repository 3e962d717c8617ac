"""The Wasserstein dual as a conic program (Mohajerin Esfahani and Kuhn, 2018), sharing no code with the library."""

import itertools

import cvxpy as cp
import numpy as np
from support import dense_metric

import pyfw_wdro as fw

DUAL = {1: np.inf, 2: 2, np.inf: 1}
GEOMETRIES = list(itertools.product([1, 2], DUAL, [False, True]))


def pieces_of(loss, z, size):
    """(slope, offset) pairs whose maximum is the loss."""
    if isinstance(loss, fw.losses.Linear):
        return [(z, 0)]
    if isinstance(loss, fw.losses.Newsvendor):
        rates = map(np.array, itertools.product(*zip(-loss.overage, loss.underage, strict=True)))
        return [(rate, -rate @ z) for rate in rates]
    if isinstance(loss, fw.losses.MeanCVaR):
        threshold, boost = cp.Variable(), loss.weight / (1 - loss.level)
        inner = pieces_of(loss.loss, z, size)
        body = [(slope, offset + loss.weight * threshold) for slope, offset in inner]
        return body + [
            (
                (1 + boost) * slope,
                (1 + boost) * offset + (loss.weight - boost) * threshold,
            )
            for slope, offset in inner
        ]
    return [
        (np.dot(piece.matrix, np.eye(size)) @ z + piece.slope, piece.linear @ z + piece.constant)
        for piece in loss.pieces
    ]


def root_of(covariance):
    """`L` with `LLᵀ = covariance` and independent columns. It is diagonal where the covariance is."""
    deviations = np.sqrt(np.diag(covariance))
    if np.count_nonzero(covariance) == np.count_nonzero(deviations):
        return np.diag(deviations)[:, deviations > 0]
    units = np.where(deviations > 0, deviations, 1)
    values, vectors = np.linalg.eigh(covariance / np.outer(units, units))
    return deviations[:, None] * vectors[:, values > 1e-12] * np.sqrt(values[values > 1e-12])


def worst_case(loss, rows, ball, z, constraints=()):
    """Minimised over `z` if that is a variable."""
    pieces, heights = pieces_of(loss, z, z.shape[0]), cp.Variable(len(rows))
    price, constraints = cp.Variable(nonneg=True), list(constraints)
    root = root_of(dense_metric(ball.metric, rows))
    for (slope, offset), k in itertools.product(pieces, range(len(rows))):
        height, rest = slope @ rows[k] + offset, slope
        for sign, side in zip((-1, 1), ball.support or (), strict=False):
            side = np.broadcast_to(side, rows[k].shape)
            wall = cp.multiply(np.isfinite(side), cp.Variable(len(side), nonneg=True))
            height, rest = (
                height + sign * wall @ np.nan_to_num(side - rows[k], posinf=0, neginf=0),
                rest - sign * wall,
            )
        length = cp.Variable()
        constraints.append(cp.norm(root.T @ rest, DUAL[ball.norm]) <= length)
        if ball.order == 1:
            constraints += [height <= heights[k], length <= price]
        else:
            constraints.append(height + cp.quad_over_lin(length, 4 * price) <= heights[k])
    objective = price * ball.radius**ball.order + cp.mean(heights)
    return cp.Problem(cp.Minimize(objective), constraints).solve(
        cp.CLARABEL, tol_gap_abs=1e-9, tol_gap_rel=1e-9, tol_feas=1e-9
    )


def some_loss(name, generator, size):
    if name.startswith("cvar-"):
        return fw.losses.MeanCVaR(
            some_loss(name[5:], generator, size), generator.choice([0.5, 0.8, 0.95]), 0.7
        )
    if name == "newsvendor":
        return fw.losses.Newsvendor(
            overage=generator.uniform(0.5, 2, size), underage=generator.uniform(0.5, 4, size)
        )
    if name == "linear":
        return fw.losses.Linear()
    normal = generator.standard_normal
    matrices = [normal((size, size)), -0.5, 0.0]
    return fw.losses.MaxAffine(
        [
            fw.losses.Piece(matrix=matrix, slope=normal(size) / 2, linear=normal(size), constant=normal())
            for matrix in matrices
        ]
    )


def some_ball(generator, rows, order, norm, boxed):
    size = rows.shape[1]
    rooms = generator.choice([0, 0.1, 0.5, np.inf], (2, size))
    rooms[0, 0] = 0.1
    support = (rows.min(axis=0) - rooms[0], rows.max(axis=0) + rooms[1]) if boxed else None
    metric = "scaled" if norm != 2 else "mahalanobis"
    return fw.Wasserstein(
        generator.choice([0.05, 0.5, 2.0]), order=order, norm=norm, support=support, metric=metric
    )


KINDS = ["kl", "chi", "rows", "groups", "mmd"]


def some_reweighting(kind, points, count):
    """For the first `count` of `points`; the others are the kernel set's further points."""
    return {
        "kl": fw.KullbackLeibler(0.2),
        "chi": fw.ChiSquared(0.8),
        "rows": fw.Superquantile(0.65),
        "groups": fw.Superquantile(0.65, [f"client {int(row**0.6)}" for row in range(count)]),
        "mmd": fw.MMD(0.15, points=points[count:]),
    }[kind]


def kernel_matrix(rows, further):
    points = np.concatenate([rows, further])
    spread = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0, ddof=1), points.std(axis=0))
    points = points / np.where(spread > 0, spread, 1)
    squares = ((points[:, None] - points) ** 2).sum(axis=2)
    own = squares[: len(rows), : len(rows)]
    return np.exp(-squares / (2 * np.median(own[own > 0])))


def reweighted(ambiguity, losses, rows):
    """The dual of the worst mean of `losses`: an expression to minimise, and its constraints."""
    count, level, radius = len(rows), cp.Variable(), ambiguity.radius
    if isinstance(ambiguity, fw.KullbackLeibler):
        price, above, terms = cp.Variable(nonneg=True), cp.Variable(count), cp.Variable(count)
        cone = cp.constraints.ExpCone(above - level, price * np.ones(count), terms)
        return level + price * radius, [above >= losses, cone, cp.mean(terms) <= price]
    if isinstance(ambiguity, fw.ChiSquared):
        return level + np.sqrt((1 + radius) / count) * cp.norm(cp.pos(losses - level)), []
    if isinstance(ambiguity, fw.Superquantile):
        groups = np.arange(count) if ambiguity.groups is None else np.array(ambiguity.groups)
        same = groups[:, None] == groups
        return level + cp.mean(cp.pos(same / same.sum(axis=1)[:, None] @ losses - level)) / (1 - radius), []
    values, vectors = np.linalg.eigh(kernel_matrix(rows, ambiguity.points))
    whitened = cp.Variable(len(values))  # K^(1/2)·γ
    function = vectors * np.sqrt(values.clip(0)) @ whitened
    return level + cp.mean(function[:count]) + radius * cp.norm(whitened), [losses <= level + function]
