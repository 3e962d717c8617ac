"""Random two-stage programs, and references for them that share no code with the library."""

import itertools
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

import pyfw_wdro as fw
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.sets.formulated import Polyhedron

DUAL_NORM = {1: np.inf, 2: 2, np.inf: 1}


@dataclass(frozen=True)
class Program:
    """The arguments of `Recourse` as dense arrays. The last axis of each random one is that of the scenario."""

    cost: np.ndarray
    matrix: np.ndarray
    decision: np.ndarray
    scenario: np.ndarray
    constant: np.ndarray
    equal: np.ndarray
    first_stage: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    integer: np.ndarray
    offset: float
    random_cost: np.ndarray
    random_decision: np.ndarray
    random_matrix: np.ndarray

    @classmethod
    def of(cls, cost, matrix, decision, scenario, **others):
        (rows, columns), size, width = np.shape(matrix), np.shape(decision)[1], np.shape(scenario)[1]
        defaults = {
            "cost": np.array(cost, float),
            "matrix": np.array(matrix, float),
            "decision": np.array(decision, float),
            "scenario": np.array(scenario, float),
            "constant": np.zeros(rows),
            "equal": np.zeros(rows, bool),
            "first_stage": np.zeros(size),
            "lower": np.zeros(columns),
            "upper": np.full(columns, np.inf),
            "integer": np.zeros(columns, bool),
            "offset": np.zeros(()),
            "random_cost": np.zeros((columns, width)),
            "random_decision": np.zeros((rows, size, width)),
            "random_matrix": np.zeros((rows, columns, width)),
        }
        for name, given in others.items():
            defaults[name][...] = given
        return cls(**defaults | {"offset": float(defaults["offset"])})

    @property
    def loss(self):
        entries = {
            name: np.column_stack([*np.nonzero(table), table[table != 0]])
            for name, table in vars(self).items()
            if name in ("random_decision", "random_matrix")
        }
        return fw.losses.Recourse(**vars(self) | entries)

    def value(self, z, point):
        """The loss in one scenario, which is infinite without a recourse."""
        right = self.constant + self.scenario @ point - (self.decision + self.random_decision @ point) @ z
        rows = LinearConstraint(
            self.matrix + self.random_matrix @ point, right, np.where(self.equal, right, np.inf)
        )
        found = milp(
            self.cost + self.random_cost @ point,
            constraints=rows,
            integrality=self.integer,
            bounds=Bounds(self.lower, self.upper),
            options={"mip_rel_gap": 0, "presolve": False},
        )
        assert found.status in (0, 2), found.message
        if found.status == 0 and self.integer.any():  # a search meets its rows only to 1e-6
            lower, upper = (np.where(self.integer, np.rint(found.x), end) for end in (self.lower, self.upper))
            return replace(self, lower=lower, upper=upper, integer=np.zeros(len(lower), bool)).value(z, point)
        return self.offset + self.first_stage @ z + found.fun if found.status == 0 else np.inf

    def values(self, z, points):
        return np.array([self.value(np.asarray(z, float), point) for point in points])

    def copies(self, z, points, far=False):
        """A second stage for each point: the losses (N,) as an expression in `z`, and the constraints.

        With `far`, the points are directions, and the losses are the rates at which they rise in the end.
        """
        (count, width), near = points.shape, float(not far)
        whole = np.nonzero(np.tile(self.integer, (count, 1))) if self.integer.any() else False
        w = cp.Variable((count, len(self.cost)), integer=whole)
        slack = w @ self.matrix.T - points @ self.scenario.T
        slack += np.full((count, 1), near) @ cp.reshape(self.decision @ z - self.constant, (1, -1), "C")
        for number in range(width):
            if (table := self.random_decision[..., number]).any():
                slack += points[:, [number]] @ cp.reshape(table @ z, (1, -1), "C")
            if (table := self.random_matrix[..., number]).any():
                slack += cp.multiply(points[:, [number]], w @ table.T)
        limits = [slack[:, rows] >= 0 for rows in [np.flatnonzero(~self.equal)] if len(rows)]
        limits += [slack[:, rows] == 0 for rows in [np.flatnonzero(self.equal)] if len(rows)]
        for sign, ends in ((1, self.lower), (-1, self.upper)):
            if len(finite := np.flatnonzero(np.isfinite(ends))):
                limits.append(sign * w[:, finite] >= np.tile(sign * near * ends[finite], (count, 1)))
        second = cp.sum(cp.multiply(self.cost + points @ self.random_cost.T, w), axis=1)
        return second + near * (self.first_stage @ z + self.offset), limits, w

    def rescaled(self, rows, columns, costs):
        """The same program in other units. Its loss is `costs` times this one's."""
        return replace(
            self,
            cost=costs * columns * self.cost,
            matrix=rows[:, None] * self.matrix * columns,
            decision=rows[:, None] * self.decision,
            scenario=rows[:, None] * self.scenario,
            constant=rows * self.constant,
            first_stage=costs * self.first_stage,
            lower=self.lower / columns,
            upper=self.upper / columns,
            offset=costs * self.offset,
            random_cost=costs * columns[:, None] * self.random_cost,
            random_decision=rows[:, None, None] * self.random_decision,
            random_matrix=(rows[:, None] * columns)[..., None] * self.random_matrix,
        )


def random_program(
    generator, random=("right",), *, shape=(4, 5, 3, 3), integer=0.0, penalty=20.0, degenerate=False
):
    """A program that is bounded in every scenario. `shape` counts rows, columns, decisions and numbers.

    `random` names what varies, and `integer` is the share of whole columns. Each row has a shortfall at about the price
    `penalty`; with None there is no such column, and a recourse may be lacking.
    """
    rows, columns, size, width = shape

    def some(*lengths, density=0.6):
        numbers = generator.integers(-2, 3, lengths) if degenerate else generator.uniform(-2, 2, lengths)
        return numbers * (generator.random(lengths) < density) + 0.0

    whole = generator.random(columns) < integer
    whole[0] |= integer > 0
    kinds = generator.choice(["up", "up", "box", "box", "down", "free", "fixed"], columns)
    kinds = np.where(whole | (np.arange(columns) == 0), "box", kinds)
    start = np.where(generator.random(columns) < 0.6, 0, generator.integers(-2, 3, columns)) + 0.0
    lower = np.where(np.isin(kinds, ["down", "free"]), -np.inf, start)
    upper = start + (kinds == "box") * generator.integers(1, 5, columns)
    upper = np.where(np.isin(kinds, ["up", "free"]), np.inf, upper)
    matrix, equal, is_boxed = some(rows, columns), generator.random(rows) < 0.25, kinds == "box"
    matrix[generator.random(rows) < 0.1] = 0
    # The costs are those of a feasible dual solution, so the program is bounded.
    duals, reduced = some(rows), some(columns, density=0.9)
    duals = np.where(equal, duals, abs(duals))
    reduced = np.select(
        [kinds == "up", kinds == "down", kinds == "free"], [abs(reduced), -abs(reduced), 0], reduced
    )
    duals, matrix = (duals * 64).round() / 64, (matrix * 64).round() / 64  # so that the products are exact
    cost, decision, scenario = (
        duals @ matrix + reduced,
        some(rows, size),
        some(rows, width) * ("right" in random),
    )
    constant = matrix @ start + decision.sum(axis=1) / 2 - 2 * scenario.sum(axis=1) + some(rows)
    if penalty is None:
        constant -= 2 * ~equal
    has_shortfall = equal if penalty is None else np.ones(rows, bool)
    shortfalls = np.hstack([np.eye(rows)[:, has_shortfall], -np.eye(rows)[:, equal]])
    extra = shortfalls.shape[1]
    prices = (penalty or 20) * (np.ones(extra) if degenerate else generator.uniform(0.5, 1.5, extra))
    return Program.of(
        np.r_[cost, prices],
        np.hstack([matrix, shortfalls]),
        decision,
        scenario,
        constant=constant,
        equal=equal,
        first_stage=2 * some(size, density=0.9),
        lower=np.r_[lower, np.zeros(extra)],
        upper=np.r_[upper, np.full(extra, np.inf)],
        integer=np.r_[whole, np.zeros(extra, bool)],
        offset=some(1)[0],
        random_cost=np.pad(some(columns, width) * is_boxed[:, None], ((0, extra), (0, 0)))
        * ("cost" in random),
        random_decision=some(rows, size, width, density=0.2) * ("decision" in random),
        random_matrix=np.pad(
            some(rows, columns, width, density=0.3) * is_boxed[:, None], ((0, 0), (0, extra), (0, 0))
        )
        * ("matrix" in random),
    )


def random_points(generator, count, width=3, degenerate=False):
    """Within 0 and 4."""
    return (
        generator.integers(0, 5, (count, width)) + 0.0
        if degenerate
        else generator.uniform(0, 4, (count, width))
    )


def simple_recourse(generator, width, pieces=2):
    """Each number is a demand. Its shortfall and its surplus are priced in rising tiers, the last without end."""
    tiers = np.kron(np.eye(width), np.r_[np.ones(pieces), -np.ones(pieces)])
    prices = generator.uniform(0.2, 3, (width, 2, pieces)).cumsum(axis=2)
    lengths = np.where(np.arange(pieces) < pieces - 1, generator.uniform(0.3, 2, prices.shape), np.inf)
    return Program.of(
        prices.reshape(-1),
        tiers,
        np.eye(width),
        np.eye(width),
        equal=True,
        upper=lengths.reshape(-1),
        first_stage=generator.uniform(-0.2, 0.5, width),
    )


@dataclass(frozen=True)
class FirstStage:
    """`lower ≤ z ≤ upper` and `row·z ≤ most`."""

    lower: np.ndarray
    upper: np.ndarray
    integer: np.ndarray
    row: np.ndarray
    most: float

    @property
    def feasible(self):
        if np.isfinite([self.lower, self.upper]).all():
            return fw.sets.Polytope(
                [self.row], [self.most], lower=self.lower, upper=self.upper, integer=self.integer
            )
        rows = [Rows.dense(self.row[None], -np.inf, self.most)]
        return Polyhedron(Formulation(self.lower, self.upper, self.integer, rows))

    def variable(self):
        z = cp.Variable(len(self.row), integer=np.nonzero(self.integer) if self.integer.any() else False)
        limits = [z[at] >= end for at, end in enumerate(self.lower) if end > -np.inf]
        limits += [z[at] <= end for at, end in enumerate(self.upper) if end < np.inf]
        return z, [*limits, self.row @ z <= self.most]

    def members(self):
        assert self.integer.all()
        points = np.array(list(itertools.product(*map(np.arange, self.lower, self.upper + 1))))
        return points[points @ self.row <= self.most]

    def holds(self, z):
        is_whole = (z == np.rint(z))[self.integer].all()
        return is_whole and ((self.lower <= z) & (z <= self.upper)).all() and self.row @ z <= self.most + 1e-8


FIRST_STAGES = ["continuous", "binary", "integer", "mixed"]


def random_first_stage(generator, kind, size=3):
    integer = {"continuous": False, "mixed": np.arange(size) % 2 == 0}.get(kind, True) & np.ones(size, bool)
    lower, upper = np.zeros(size), np.ones(size)
    if kind != "binary":
        lower, upper = -1.0 * generator.integers(0, 2, size), 1.0 * generator.integers(2, 4, size)
    row = generator.integers(1, 4, size) + 0.0
    return FirstStage(lower, upper, integer, row, np.ceil(0.6 * row @ upper))


def minimum(objective, limits):
    """inf if there is no feasible point, and -inf if there is no lowest one."""
    model = cp.Problem(cp.Minimize(objective), limits)
    rows = cp.constraints.Inequality | cp.constraints.Equality
    if model.objective.expr.is_pwl() and all(
        isinstance(each, rows) and each.expr.is_pwl() for each in limits
    ):
        with np.errstate(invalid="ignore"):  # cvxpy multiplies 0 by the infinite bounds of its variables
            return model.solve(cp.HIGHS, mip_rel_gap=0, mip_abs_gap=0, mip_feasibility_tolerance=1e-9)
    return model.solve(cp.CLARABEL)


def with_tail(losses, tail):
    """A variable above the losses under `tail`, which is None or `(level, weight)`, and its constraints.

    The maxima here are written out as rows, since cvxpy can derive wrong bounds for its own from unbounded variables.
    """
    above, threshold = cp.Variable(losses.shape), cp.Variable()
    level, weight = tail or (0, 0)
    body = losses + weight * threshold
    return above, [above >= body, above >= body + weight * (losses - threshold) / (1 - level)]


def loss_with(program, tail):
    return program.loss if tail is None else fw.losses.MeanCVaR(program.loss, *tail)


def _variable(first):
    """`first` is a `FirstStage`, or a decision that is held fixed."""
    return first.variable() if isinstance(first, FirstStage) else (cp.Constant(np.array(first, float)), [])


def extensive_optimum(program, first, points, weights=None, tail=None, risk=None):
    """`risk` takes the losses, and returns their worst mean and its constraints."""
    z, limits = _variable(first)
    losses, more, _ = program.copies(z, points)
    weights = np.ones(len(points)) if weights is None else weights
    losses, above = with_tail(losses, tail) if tail or risk else (losses, [])
    objective, dual = risk(losses) if risk else (weights / weights.sum() @ losses, [])
    return minimum(objective, limits + more + above + dual)


def _ends(support, width):
    return (np.broadcast_to(np.array(end, float), width) for end in support or (-np.inf, np.inf))


def vertex_optimum(program, first, points, radius, scales, support=None, weights=None, tail=None):
    """Order 1 and norm 1: each number stays or goes to a bound, and the price of transport covers each open side."""
    (z, limits), (count, width) = _variable(first), points.shape
    lower, upper = _ends(support, width)
    options = [
        [[end for end in ends if np.isfinite(end)] for ends in zip(lower, point, upper, strict=True)]
        for point in points
    ]
    atoms = np.array([list(itertools.product(*each)) for each in options])
    lengths, origins = (abs(atoms - points[:, None]) / scales).sum(axis=2), np.arange(count)
    losses, more, _ = program.copies(z, atoms.reshape(-1, width))
    (losses, above), price, heights = with_tail(losses, tail), cp.Variable(nonneg=True), cp.Variable(count)
    limits += [*more, *above, losses - price * lengths.reshape(-1) <= heights[origins.repeat(atoms.shape[1])]]
    if len(directions := np.vstack([-np.diag(scales), np.diag(scales)])[np.isinf(np.r_[lower, upper])]):
        rates, more, _ = program.copies(z, directions, far=True)
        limits += [*more, (1 + tail[1] / (1 - tail[0]) if tail else 1) * rates <= price]
    weights = np.ones(count) if weights is None else weights
    return minimum(price * radius + weights / weights.sum() @ heights, limits)


def _best_gains(slopes, points, ball, root, price):
    """By duality, the most that a move of each point gains on its row of `slopes`, net of its price."""
    count, width = points.shape
    gains, limits = 0, []
    for sign, ends in zip((-1, 1), _ends(ball.support, width), strict=True):
        if len(finite := np.flatnonzero(np.isfinite(ends))):
            duals = cp.Variable((count, len(finite)), nonneg=True)
            gains += cp.sum(cp.multiply(duals, sign * (ends - points)[:, finite]), axis=1)
            slopes = slopes - sign * duals @ np.eye(width)[finite]
    sizes, steepness = cp.Variable((count, width)), cp.Variable(count)
    limits += [sizes >= slopes @ root, sizes >= -slopes @ root]
    limits.append(cp.norm(sizes, DUAL_NORM[ball.norm], axis=1) <= steepness)
    if ball.order == 1:
        return gains, [*limits, steepness <= price]
    if ball.order == np.inf:
        return gains + ball.radius * steepness, limits
    terms = cp.Variable(count)  # steepness² ≤ 4·price·terms
    limits.append(cp.SOC(terms + price, cp.vstack([steepness, terms - price]), axis=0))
    return gains + terms, limits


def _piecewise_optimum(pieces, limits, points, ball, root, weights, tail):
    """`pieces()` lists the values (N,), slopes (N, D) and constraints of affine functions whose largest is the loss."""
    price, heights, threshold = cp.Variable(nonneg=True), cp.Variable(len(points)), cp.Variable()
    branches = [(1, 0)]
    if tail:
        excess = tail[1] / (1 - tail[0])
        branches = [(1, tail[1] * threshold), (1 + excess, (tail[1] - excess) * threshold)]
    for factor, constant in branches:
        for values, slopes, own in pieces():
            gains, more = _best_gains(factor * slopes, points, ball, root, price)
            limits = [*limits, *own, *more, factor * values + constant + gains <= heights]
    weights = np.ones(len(points)) if weights is None else weights
    budget = 0 if ball.order == np.inf else ball.radius**ball.order
    return minimum(price * budget + weights / weights.sum() @ heights, limits)


def random_cost_optimum(program, first, points, ball, root, weights=None, tail=None):
    """By the minimax theorem, each sample has one reaction to all of its moves. `root·rootᵀ` is the metric."""
    z, limits = _variable(first)

    def pieces():
        losses, more, w = program.copies(z, points)
        return [(losses, w @ program.random_cost, more)]

    return _piecewise_optimum(pieces, limits, points, ball, root, weights, tail)


def dual_pieces(program):
    """A `Piece` for each vertex of the dual of a tiny program with complete recourse and fixed costs."""
    (rows, columns), eye = program.matrix.shape, np.eye(len(program.equal))
    normals, levels = np.vstack([program.matrix.T, eye[~program.equal]]), np.r_[program.cost, np.zeros(rows)]
    pieces = {}
    for active in map(list, itertools.combinations(range(len(normals)), rows)):
        if abs(np.linalg.det(normals[active])) < 1e-9:
            continue
        y = np.linalg.solve(normals[active], levels[active])
        reduced = program.cost - y @ program.matrix
        ends = np.select([reduced > 1e-9, reduced < -1e-9], [program.lower, program.upper], np.zeros(columns))
        if np.isfinite(ends).all() and (y[~program.equal] >= -1e-9).all():
            pieces[tuple(y.round(8) + 0.0)] = fw.losses.Piece(
                matrix=-np.einsum("m,mnd->dn", y, program.random_decision),
                slope=y @ program.scenario,
                linear=program.first_stage - y @ program.decision,
                constant=program.offset + y @ program.constant + reduced @ ends,
            )
    return list(pieces.values())


def dual_vertex_optimum(program, first, points, ball, root, weights=None, tail=None):
    """Mohajerin Esfahani and Kuhn's program on all the pieces of the recourse."""
    z, limits = _variable(first)
    pieces = []
    for piece in dual_pieces(program):
        slope = piece.matrix @ z + piece.slope
        slopes = np.ones((len(points), 1)) @ cp.reshape(slope, (1, -1), "C")
        pieces.append((points @ slope + piece.linear @ z + piece.constant, slopes, []))
    return _piecewise_optimum(lambda: pieces, limits, points, ball, root, weights, tail)


def mean_with_tail(losses, weights, tail):
    if tail is None:
        return weights @ losses
    superquantile = min(at + weights @ np.maximum(losses - at, 0) / (1 - tail[0]) for at in losses)
    return weights @ losses + tail[1] * superquantile


def distance(worst, points, ball, root):
    """The length of the transport that `worst` says it makes, which is at least its Wasserstein distance."""
    shifts = np.linalg.solve(root, (worst.scenarios - points[worst.origins]).T)
    lengths = np.linalg.norm(shifts, ball.norm, axis=0)
    return (
        lengths.max() if ball.order == np.inf else (worst.weights @ lengths**ball.order) ** (1 / ball.order)
    )


class TotalVariation(fw.ambiguity.Reweighting):
    """Up to `radius` of the probability goes from the best scenarios to the worst one."""

    def worst_weights(self, losses, probabilities, radius):
        weights, left = probabilities.copy(), radius
        for row in np.argsort(losses)[:-1]:
            taken = min(left, weights[row])
            weights[row], left = weights[row] - taken, left - taken
        weights[np.argsort(losses)[-1]] += radius - left
        return weights

    def dual(self, losses):
        low, high = cp.Variable(), cp.Variable()
        return cp.mean(cp.maximum(losses, low)) + self.radius * (high - low), [losses <= high, low <= high]


def worst_mean(losses, risk, tail=None):
    losses, above = with_tail(cp.Constant(losses), tail)
    objective, limits = risk(losses)
    return minimum(objective, above + limits)


def assert_proves(result, least):
    """To the default tolerance of a solve. The bound has only the accuracy of the reference as its margin."""
    assert (result.status, result.objective) == ("optimal", pytest.approx(least, rel=1e-6))
    assert result.objective_is_exact
    assert result.lower_bound <= least + 1e-7 * abs(least)
