"""Random badly scaled problems, each with its optimum by enumeration in rational arithmetic.

An integer set lists its solutions. A continuous one lists the points where its faces and the loss's kinks meet, and
a piecewise linear objective is least at one of those. Under a smooth robust term they give only an upper bound on
the optimum, which every lower bound must still respect.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction

import enumerable
import numpy as np

import pyfw_wdro as fw
from pyfw_wdro.ambiguity.protocols import MovesScenarios
from pyfw_wdro.planner.maximisation import mirrored
from pyfw_wdro.sets.protocols import formulation_of

COUNT = 6  # scenarios
exact = np.vectorize(Fraction, otypes=[object])


def root(value):
    """To 60 digits."""
    scale = 10**60 * value.denominator
    return Fraction(math.isqrt(value.numerator * value.denominator * 10**120), scale)


def unit(generator, low=-9, high=12):
    return 10.0 ** generator.integers(low, high + 1) if generator.random() < 0.6 else 1.0


@dataclass
class Region:
    """A set with its constraints, stated again as `matrix·z ≤ limits` over listed integers and a box."""

    feasible: fw.sets.FeasibleSet
    integers: np.ndarray  # (solutions, k): the values of the last k coordinates
    lower: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of the other coordinates
    upper: np.ndarray = field(default_factory=lambda: np.zeros(0))
    rows: list = field(default_factory=list)  # (coefficients, limit)
    constraints: list = field(default_factory=list)
    most: float = math.inf  # non-zero coordinates
    units: np.ndarray | float = 1.0  # of the coordinates

    def holds(self, z, tolerance=0):
        """Rounding errors are forgiven, and `tolerance` of the continuous terms."""
        size = len(self.lower)
        if not ((self.lower <= z[:size]) & (z[:size] <= self.upper)).all() or np.count_nonzero(z) > self.most:
            return False
        for coefficients, limit in self.rows:
            terms = coefficients * z
            allowed = Fraction(1, 10**14) * abs(terms).sum() + tolerance * abs(terms[:size]).sum()
            if terms.sum() - limit > (allowed if tolerance else 0):
                return False
        return True

    def add_row(self, coefficients, limit):
        self.rows.append((exact(np.array(coefficients, float)), Fraction(float(limit))))

    def candidates(self, kinks):
        size, eye = len(self.lower), exact(np.eye(self.feasible.dimension))
        planes = [(eye[i], Fraction(end[i])) for end in (self.lower, self.upper) for i in range(size)]
        planes += [plane for plane in (*self.rows, *kinks) if plane[0][:size].any()] if size else []
        for whole in exact(self.integers) if self.integers.size else [np.zeros(0, object)]:
            for chosen in itertools.combinations(planes, size):
                point = solved([[*a[:size], b - a[size:] @ whole] for a, b in chosen])
                if point is not None and self.holds(z := np.array([*point, *whole], object)):
                    yield z


def solved(system):
    """Gauss-Jordan elimination on rows that end in their right-hand side; None if singular."""
    for column in range(len(system)):
        pivot = next((at for at in range(column, len(system)) if system[at][column]), None)
        if pivot is None:
            return None
        system[column], system[pivot] = system[pivot], system[column]
        top = system[column] = [entry / system[column][column] for entry in system[column]]
        for at, row in enumerate(system):
            if at != column and row[column]:
                system[at] = [entry - row[column] * above for entry, above in zip(row, top, strict=True)]
    return [row[-1] for row in system]


def wild_weights(generator, size):
    """Weights with perhaps a few huge ones, and a limit that some of them meet or just miss."""
    weights = generator.integers(1, 20, size) * 1.0
    limit = np.floor(weights.sum() * generator.uniform(0.1, 0.7))
    if generator.random() < 0.7:
        huge = 10.0 ** generator.integers(5, 13)
        weights[generator.permutation(size)[: generator.integers(1, 4)]] += huge
        limit += huge * generator.integers(2)
    scale = unit(generator, high=3)
    return weights * scale, (limit + 0.5) * scale


def combinatorial(generator):
    makers = [each for each in enumerable.SETS if each is not enumerable.integer_polytope]
    feasible, members = makers[generator.integers(len(makers))](generator)
    region = Region(feasible, members)
    if formulation_of(feasible) and generator.random() < 0.5:
        weights, limit = wild_weights(generator, feasible.dimension)
        region.constraints.append(fw.constraints.Linear(weights, upper=limit))
        region.add_row(weights, limit)
    return region


def schedules(generator):
    members = [z for z in enumerable.cube(6) if "010" not in "0" + "".join(str(int(on)) for on in z)]
    return Region(fw.sets.Schedules(6, min_up=2), np.array(members))


def knapsack(generator):
    weights, limit = wild_weights(generator, 6)
    region = Region(fw.sets.Knapsack(weights, limit), enumerable.cube(6))
    region.add_row(weights, limit)
    if generator.random() < 0.3:
        region.most = 2
        region.constraints.append(fw.constraints.Cardinality(2))
    return region


def polytope(matrix, limits, lower, upper, integers, generator, units=1.0):
    scales = np.array([unit(generator) for _ in limits])
    matrix, limits = np.array(matrix, float) * scales[:, None] / units, np.array(limits, float) * scales
    lower, upper, size = lower * units, upper * units, len(upper) - integers.shape[1]
    feasible = fw.sets.Polytope(
        matrix, limits, lower=lower, upper=upper, integer=np.arange(len(upper)) >= size
    )
    region = Region(feasible, integers, lower[:size], upper[:size], units=units)
    for row in zip(matrix, limits, strict=True):
        region.add_row(*row)
    return region


def switched_integers(generator):
    """Two whole amounts, each allowed by a switch through a big-M row of either form."""
    big = 10.0 ** generator.integers(1, 13)
    matrix = [[1, 0, -big, 0], [0, 1, 0, big], [-1, -generator.uniform(0.5, 2), 0, 0]]
    grid = np.array(list(itertools.product(range(4), range(4), (0, 1), (0, 1))), float)
    limits = [0, big + 1, -generator.uniform(1, 4)]
    return polytope(matrix, limits, np.zeros(4), np.array([3.0, 3, 1, 1]), grid, generator)


def fixed_charge(generator):
    """Two flows that must meet a need, each through a plant that a big-M row opens."""
    big, need = 10.0 ** generator.integers(2, 13), generator.uniform(0.01, 9)
    widest = generator.choice([10.0, 100.0, big])
    matrix, upper = [[1, 0, -big, 0], [0, 1, 0, -big], [-1, -1, 0, 0]], np.array([widest, widest, 1, 1])
    units = np.r_[[unit(generator, -6, 6)] * 2, 1, 1]
    return polytope(matrix, [0, 0, -need], np.zeros(4), upper, enumerable.cube(2), generator, units)


def linear_program(generator):
    matrix, centre = generator.standard_normal((3, 2)), generator.uniform(0, 3, 2)
    limits = matrix @ centre + generator.uniform(0.1, 2, 3)
    upper, units = (
        np.full(2, generator.choice([5, 1e6])),
        np.array([unit(generator, -6, 6) for _ in range(2)]),
    )
    return polytope(matrix, limits, np.zeros(2), upper, np.zeros((0, 0)), generator, units)


def wild_matrix(generator):
    """Two continuous and two whole variables, under rows whose entries each have a size of their own."""
    span = generator.choice([3, 6, 12])
    matrix = generator.standard_normal((3, 4)) * 10.0 ** generator.uniform(0, span, (3, 4))
    matrix *= generator.random((3, 4)) < 0.8
    inside = np.r_[generator.uniform(0, 5, 2) * generator.integers(2, size=2), generator.integers(3, size=2)]
    limits = matrix @ inside + 10.0 ** generator.uniform(-1, span / 2, 3)
    grid = np.array(list(itertools.product(range(3), range(3))), float)
    upper = np.r_[10.0 ** generator.integers(1, 9, 2), 2, 2]
    return polytope(matrix, limits, np.zeros(4), upper, grid, generator)


def box(generator):
    scale = unit(generator, -9, 6)
    upper = np.full(2, scale * 10.0 ** generator.choice([1, 4, 8, 12]))
    region = Region(fw.sets.Box(0, upper), np.zeros((0, 0)), np.zeros(2), upper, units=scale)
    if generator.random() < 0.5:
        region.most = 1
        region.constraints.append(fw.constraints.Cardinality(1))
    return region


def simplex(generator):
    region = Region(fw.sets.Simplex(3), np.zeros((0, 0)), np.zeros(3), np.ones(3))
    region.add_row(np.ones(3), 1)
    region.add_row(-np.ones(3), -1)
    return region


REGIONS = [combinatorial] * 5 + [schedules, knapsack, knapsack, switched_integers]
REGIONS += [fixed_charge, fixed_charge, linear_program, wild_matrix, wild_matrix, box, simplex]


def wild_costs(generator, shape):
    """Costs of either sign, perhaps with forbidding entries, an outlier, a size for each column, or a huge gain."""
    costs = generator.gamma(4, 1, (COUNT, *shape)) * generator.uniform(0.5, 2, shape)
    costs -= generator.choice([0, 0, 4, 8])
    flat, kind = costs.reshape(COUNT, -1), generator.integers(7)
    if kind in (1, 2):
        barred = generator.permutation(flat.shape[1])[: generator.integers(1, 2 + flat.shape[1] // 3)]
        flat[:, barred] = 10.0 ** generator.integers(5, 13) * (1 if kind == 1 else np.abs(flat[:, barred]))
    if kind == 3:
        flat[generator.integers(COUNT), generator.integers(flat.shape[1])] *= 10.0 ** generator.integers(
            3, 11
        )
    if kind == 4:
        flat *= 10.0 ** generator.uniform(0, 12, flat.shape[1])
    if kind == 5:
        flat[:, generator.integers(flat.shape[1])] *= -(10.0 ** generator.integers(5, 13))
    return costs * unit(generator)


@dataclass
class Model:
    """A loss as the sum over groups of the largest of some pieces `slope(z)·ξ + offset(z)`."""

    loss: fw.losses.Loss
    scenarios: np.ndarray
    pieces: Callable  # z → groups of (slope, offset)
    kinks: list = field(default_factory=list)
    ambiguities: tuple = ("none", "order 1", "superquantile", "chi squared")
    level: Fraction | None = None  # of a tail of weight 1
    convex: bool = True
    has_mean_costs: bool = False


def linear(generator, region):
    costs = wild_costs(generator, (region.feasible.dimension,)) / region.units
    kinds = ("none", "none", "order 1", "order 2", "order 2", "mahalanobis", "superquantile", "chi squared")
    pairs = itertools.combinations(exact(costs), 2)
    ties = [(first - second, 0) for first, second in pairs]
    return Model(fw.losses.Linear(), costs, lambda z: [[(z, 0)]], ties, kinds, has_mean_costs=True)


def tail(generator, region):
    model = linear(generator, region)
    model.loss, model.level = fw.losses.MeanCVaR(model.loss, 0.75), Fraction(3, 4)
    model.ambiguities = ("none", "order 1", "order 2", "mahalanobis")
    return model


def custom(generator, region):
    model = linear(generator, region)
    flat = fw.losses.Custom(lambda z, x: x @ z.reshape(-1), lambda z, x: x, convex=True)
    model.loss, model.ambiguities = flat, ("none", "superquantile")
    return model


def quadratic(generator, region):
    if not region.feasible.binary:
        return linear(generator, region)
    costs = wild_costs(generator, (region.feasible.dimension,) * 2)
    pieces = lambda z: [[(np.outer(z, z).reshape(-1), 0)]]  # noqa: E731
    return Model(fw.losses.Quadratic(), costs, pieces, ambiguities=("none", "superquantile"), convex=False)


def newsvendor(generator, region):
    size = region.feasible.dimension
    demand = generator.uniform(0, 1 if region.feasible.binary else 6, (COUNT, size)) * region.units
    over, under = np.abs(wild_costs(generator, (2, size))[0]) / region.units
    eye = exact(np.eye(size))

    def pieces(z):
        rates = zip(exact(-over), exact(under), strict=True)
        return [[(rate * eye[i], -rate * z[i]) for rate in pair] for i, pair in enumerate(rates)]

    kinks = [(eye[i], need) for row in exact(demand) for i, need in enumerate(row)]
    return Model(fw.losses.Newsvendor(overage=over, underage=under), demand, pieces, kinks)


def shortfall(generator, region):
    """Each unit of a need that the decision does not cover has a price, as a recourse or as two pieces."""
    size, scale = region.feasible.dimension, unit(generator)
    first, cover = generator.uniform(1, 5, size) * scale / region.units, generator.uniform(1, 4, size)
    cover, need = cover / region.units, generator.gamma(3, 1, (COUNT, 1))
    price = scale * 2.0 ** generator.choice([1, 3, 13, 20, 27, 33, 39])
    steep = first - price * cover
    kinks = [(exact(cover), row[0]) for row in exact(need)]
    if generator.random() < 0.5:
        loss = fw.losses.MaxAffine(
            [fw.losses.Piece(linear=first), fw.losses.Piece(slope=price, linear=steep)]
        )
        slopes, kinds = exact(steep), Model.ambiguities
        kinks = [(exact(first) - slopes, Fraction(price) * row[0]) for row in exact(need)]
    else:
        loss = fw.losses.Recourse(
            first_stage=first, cost=[price, scale], matrix=[[1, -1]], decision=[cover], scenario=[[1]]
        )
        slopes, kinds = exact(first) - Fraction(price) * exact(cover), ("none", "superquantile")

    def pieces(z):
        return [[(exact([0.0]), exact(first) @ z), (exact([price]), slopes @ z)]]

    return Model(loss, need, pieces, kinks, kinds)


def two_plants(generator, region):
    """A recourse of three rows: the decision gives two plants their capacity, and the cheaper one runs first."""
    size, scale = region.feasible.dimension, unit(generator)
    first = generator.uniform(1, 3, size) * scale / region.units
    capacity, need = generator.uniform(0, 2, (2, size)) / region.units, generator.gamma(3, 1, (COUNT, 1))
    prices = scale * np.array([1, 4, 10.0 ** generator.choice([1, 4, 8, 11])])
    loss = fw.losses.Recourse(
        first_stage=first,
        cost=prices,
        matrix=[[1, 1, 1], [-1, 0, 0], [0, -1, 0]],
        decision=np.vstack([np.zeros(size), capacity]),
        scenario=[[1], [0], [0]],
    )
    rates, plants = exact(prices), exact(capacity)

    def pieces(z):
        saved = [sum((rates[last] - rates[i]) * (plants[i] @ z) for i in range(last)) for last in range(3)]
        return [[(rates[last : last + 1], exact(first) @ z - saved[last]) for last in range(3)]]

    kinks = [(total, row[0]) for total in (plants[0], plants.sum(axis=0)) for row in exact(need)]
    return Model(loss, need, pieces, kinks, ("none", "superquantile"))


MODELS = [linear, linear, linear, tail, tail, custom, quadratic, newsvendor, shortfall, two_plants]


def mean_of_top(losses, share):
    left, total = share * len(losses), 0
    for loss in sorted(losses, reverse=True):
        total, left = total + min(1, left) * loss, max(0, left - 1)
    return total / (share * len(losses))


def chi_squared(losses, radius):
    """The worst weights rise linearly with the loss on the k largest, for the largest k that keeps them positive."""
    ranked = sorted(losses, reverse=True)
    for k in range(len(ranked), 0, -1):
        mean, room = Fraction(sum(ranked[:k]), k), (1 + radius) / len(ranked) - Fraction(1, k)
        spread = sum((loss - mean) ** 2 for loss in ranked[:k])
        if room * (k * (mean - ranked[k - 1])) ** 2 <= spread:
            return mean + root(room * spread)
    raise AssertionError("k = 1 always fits")


AMBIGUITIES = {
    "none": None,
    "order 1": fw.Wasserstein(0.5, order=1, norm=1),
    "order 2": fw.Wasserstein(0.5, metric="scaled"),
    "mahalanobis": fw.Wasserstein(0.5),
    "superquantile": fw.Superquantile(0.5),
    "chi squared": fw.ChiSquared(0.25),
    "order inf": fw.Wasserstein(0.5, order=np.inf, norm=np.inf),
    "moments": fw.Moments(0.5, 1.25),
}


def true_objective(model, kind, problem):
    repeats = 1 if problem.weights is None else problem.weights.astype(int)
    points, half = exact(model.scenarios.reshape(COUNT, -1).repeat(repeats, axis=0)), Fraction(1, 2)
    count = len(points)
    # Its estimate is data here, and is tested elsewhere.
    metric = problem.fitted.ball.metric if isinstance(problem.fitted, MovesScenarios) else None
    diagonal, factor = (
        (exact(metric.diagonal), exact(np.c_[metric.factor, 0 * metric.diagonal])) if metric else (0, 0)
    )

    def objective(z):
        groups, losses = model.pieces(z), np.zeros(count, object)
        for group in groups:
            heights = [points[:, slope != 0] @ slope[slope != 0] + offset for slope, offset in group]
            if kind == "order inf" and metric:
                scales = np.array([root(Fraction(variance)) for variance in diagonal])
                heights = [
                    each + half * (abs(slope) @ scales)
                    for each, (slope, _) in zip(heights, group, strict=True)
                ]
            losses = losses + np.max(heights, axis=0)
        if kind == "moments":
            mean = Fraction(losses.sum(), count)
            return mean + half * root(Fraction(((losses - mean) ** 2).sum(), count))
        if kind == "superquantile":
            return mean_of_top(losses, half)
        if kind == "chi squared":
            return chi_squared(losses, half**2)
        value = Fraction(losses.sum(), count) + (mean_of_top(losses, 1 - model.level) if model.level else 0)
        if not metric or kind == "order inf":
            return value
        boost = 1 / (1 - model.level) if model.level else 0
        if kind == "order 1":
            steepest = max((slope**2 * diagonal).max() for group in groups for slope, _ in group)
            return value + half * (1 + boost) * root(Fraction(steepest))
        return value + half * root(
            Fraction(z**2 @ diagonal + ((z @ factor) ** 2).sum()) * (3 + boost if boost else 1)
        )

    return objective


@dataclass
class Verdict:
    name: str
    faults: list
    convex: bool
    proved: bool


def build(seed):
    generator = np.random.default_rng(seed)
    make_region, make_model = (
        REGIONS[generator.integers(len(REGIONS))],
        MODELS[generator.integers(len(MODELS))],
    )
    region = make_region(generator)
    model = make_model(generator, region)
    kind = model.ambiguities[generator.integers(len(model.ambiguities))]
    name = f"{make_model.__name__}, {make_region.__name__}, {kind}"
    return name, region, model, kind


def extended(seed, region, model, kind):
    """The seed's problem under whole-number weights, perhaps with another ambiguity set, or as a gain to maximise."""
    generator = np.random.default_rng([seed, 1])
    if "order 1" in model.ambiguities and generator.random() < 0.4:
        kind = (
            "moments"
            if "chi squared" in model.ambiguities and model.has_mean_costs and seed % 2
            else "order inf"
        )
    weights = generator.permutation(np.r_[1, generator.choice([0, 1, 2, 30], COUNT - 1)])
    if isinstance(AMBIGUITIES[kind], fw.Wasserstein):  # its metric needs an effective five scenarios
        weights = generator.integers(2, 5, COUNT)
    is_bilinear = isinstance(getattr(model.loss, "loss", model.loss), fw.losses.Linear | fw.losses.Quadratic)
    sense = "max" if is_bilinear and generator.random() < 0.5 else "min"
    scenarios = -model.scenarios if sense == "max" else model.scenarios
    return kind, fw.Problem(
        model.loss, region.feasible, scenarios, AMBIGUITIES[kind], region.constraints, weights, sense
    )


def judged(seed, extensions=False, **options):
    """Solve the problem of this seed, and list the promises that the result breaks."""
    name, region, model, kind = build(seed)
    candidates = list(region.candidates(model.kinks))
    try:
        if extensions:
            kind, problem = extended(seed, region, model, kind)
            name += f"; weighted, {kind}, {problem.sense}"
        else:
            problem = fw.Problem(
                model.loss, region.feasible, model.scenarios, AMBIGUITIES[kind], region.constraints
            )
        result = fw.solve(problem, **{"engine": "embedded", "held_out": False} | options)
        result = mirrored(result) if problem.sense == "max" else result
    except fw.errors.EmptySetError:
        return Verdict(
            name, ["a set with a solution was called empty"] * bool(candidates), model.convex, True
        )
    objective, decision = true_objective(model, kind, problem), exact(result.decision.reshape(-1))
    best, reached = min(map(objective, candidates), default=math.inf), objective(decision)
    whole = result.decision.reshape(-1)[len(region.lower) :]
    listed = not len(whole) or (region.integers == whole).all(axis=1).any()
    obvious = math.inf
    if model.has_mean_costs:
        obvious = objective(exact(problem.domain.minimize(np.average(model.scenarios, 0, problem.weights))))
    faults = {
        "worse than the obvious answer": reached > obvious + abs(obvious) / 10**8,
        "infeasible": not (listed and region.holds(decision, Fraction(1, 10**9))),
        "false bound": result.lower_bound is not None and result.lower_bound > best + abs(best) / 10**10,
        "false optimal": result.status == "optimal" and reached > best + abs(best) / 900_000,
        "wrong objective": abs(result.objective - reached) > abs(reached) / 10**6,
    }
    return Verdict(
        name, [fault for fault, found in faults.items() if found], model.convex, result.status == "optimal"
    )
