import itertools
import tracemalloc

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from conic import pieces_of, root_of
from distributed import Client, LocalCluster
from support import all_trees, correlated, gradient_of, logistic

import pyfw_wdro as fw

LINEAR = fw.losses.Linear()
TAIL = fw.losses.MeanCVaR(LINEAR, 0.8, 0.7)
SETS = [fw.Moments(), fw.Moments(0.3, 1.5), fw.Moments(0.9, 1), fw.Moments(3, 2)]
NAMES = ["linear", "cvar-linear", "newsvendor", "cvar-newsvendor", "pieces", "cvar-pieces", "parallel"]


def semidefinite(pieces, rows, moments):
    """Delage and Ye's dual, for `ξ = μ + root·x`: an expression to minimise, and its constraints."""
    mean, root = rows.mean(axis=0), root_of(np.atleast_2d(np.cov(rows.T, bias=True)))
    rank = root.shape[1]
    square, linear, constant = cp.Variable((rank, rank), PSD=True), cp.Variable(rank), cp.Variable()
    limits = []
    for slope, offset in pieces:
        side = cp.reshape((linear - root.T @ slope) / 2, (rank, 1), order="C")
        corner = cp.reshape(constant - slope @ mean - offset, (1, 1), order="C")
        limits.append(cp.bmat([[square, side], [side.T, corner]]) >> 0)
    second = moments.covariance_factor * cp.trace(square)
    return constant + second + moments.mean_radius * cp.norm(linear), limits


def least(objective, limits):
    return cp.Problem(cp.Minimize(objective), limits).solve(cp.CLARABEL)


def case(name, seed, count=12):
    generator, size = np.random.default_rng(seed), 1 if name.endswith("newsvendor") else 3
    normal, inner = generator.standard_normal, name.removeprefix("cvar-")
    matrix, slope = normal((size, size)), normal(size)
    multiples = [1.0, 1.0, -0.5, 0.0] if inner == "parallel" else normal(5)
    pieces = [
        fw.losses.Piece(matrix=each * matrix, slope=each * slope, linear=normal(size), constant=normal())
        for each in multiples
    ]
    loss = {
        "linear": LINEAR,
        "newsvendor": fw.losses.Newsvendor(overage=np.ones(1), underage=np.full(1, 3.0)),
    }.get(inner, fw.losses.MaxAffine(pieces))
    loss = loss if inner == name else fw.losses.MeanCVaR(loss, 0.8, 0.7)
    return loss, fw.sets.Box(-np.ones(size), 2), correlated(generator, count, size) - 1.8


def objective_under(worst, loss):
    """The objective of a discrete distribution, by the formula of Rockafellar and Uryasev."""
    mean = worst.weights @ worst.losses
    if not isinstance(loss, fw.losses.MeanCVaR):
        return mean
    excess = np.maximum(worst.losses - worst.losses[:, None], 0) @ worst.weights
    return mean + loss.weight * (worst.losses + excess / (1 - loss.level)).min()


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("seed", range(4))
def test_the_value_and_the_optimum_are_those_of_the_semidefinite_program(name, seed):
    (loss, box, rows), moments = case(name, seed), SETS[seed]
    size, problem = box.dimension, fw.Problem(loss, box, rows, moments)
    point, z = np.linspace(0.3, -0.8, size), cp.Variable(size)
    value = least(*semidefinite(pieces_of(loss, point, size), rows, moments))
    assert problem.oracle()(point).value == pytest.approx(value, rel=1e-6, abs=1e-7)
    objective, limits = semidefinite(pieces_of(loss, z, size), rows, moments)
    optimum, result = least(objective, [*limits, z >= -1, z <= 2]), fw.solve(problem, engine="embedded")
    assert result.objective == pytest.approx(optimum, rel=1e-5, abs=1e-7)
    assert result.status == "optimal"
    assert result.lower_bound <= optimum + 1e-6


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("count", [3, 12])
def test_the_worst_case_lies_in_the_set_and_attains_the_value(name, count):
    for seed, moments in enumerate(SETS):
        loss, box, rows = case(name, seed, count)
        z, weights = np.linspace(0.3, -0.8, box.dimension), np.arange(1, count + 1)
        problem = fw.Problem(loss, box, rows, moments, weights=weights)
        worst, oracle = fw.worst_case(problem, z), problem.oracle()
        assert (worst.weights.sum(), objective_under(worst, loss)) == pytest.approx((1, worst.objective))
        assert oracle(z).grad_z == pytest.approx(gradient_of(lambda z, f=oracle: f(z).value, z), abs=1e-5)
        covariance = np.atleast_2d(np.cov(rows.T, aweights=weights, bias=True))
        centred = worst.scenarios - np.average(rows, axis=0, weights=weights)
        shift, second = worst.weights @ centred, (centred.T * worst.weights) @ centred
        assert shift @ np.linalg.pinv(covariance, rcond=1e-10) @ shift <= moments.mean_radius**2 + 1e-9
        assert np.linalg.eigvalsh(moments.covariance_factor * covariance - second)[0] >= -1e-9


@pytest.mark.parametrize(("mean", "deviation"), [(100, 20), (1e9, 1e3), (3e-7, 1e-8)])
@pytest.mark.parametrize(("overage", "underage"), [(1, 4), (1e-3, 1e3)])
def test_the_newsvendor_follows_scarfs_formulas(mean, deviation, overage, underage):
    loss, rows = (
        fw.losses.Newsvendor(overage=overage, underage=underage),
        [[mean - deviation], [mean + deviation]],
    )
    problem = fw.Problem(loss, fw.sets.Box([0], [1e3 * mean]), rows, fw.Moments())
    for above in deviation * np.array([-5, 0, 0.3, 1e4]):
        shortage = deviation**2 / (2 * (np.hypot(deviation, above) + above))
        expected = overage * above + (overage + underage) * shortage
        assert problem.oracle()([mean + above]).value == pytest.approx(expected, rel=1e-8)
    result, ratio = fw.solve(problem, engine="embedded"), np.sqrt(underage / overage)
    assert result.objective == pytest.approx(deviation * np.sqrt(overage * underage), rel=1e-5)
    assert (result.decision[0] - mean) / deviation == pytest.approx((ratio - 1 / ratio) / 2, rel=2e-2)


@pytest.mark.parametrize("name", ["cvar-linear", "cvar-pieces"])
@pytest.mark.parametrize("count", [3, 12])
def test_whole_number_weights_equal_repeated_rows(name, count):
    loss, box, rows = case(name, 0, count)
    counts, z = np.arange(count) % 4 + 1, np.array([0.3, -1, 0.5])
    weighted = fw.Problem(loss, box, rows, SETS[1], weights=counts).oracle()(z)
    repeated = fw.Problem(loss, box, rows.repeat(counts, axis=0), SETS[1]).oracle()(z)
    assert (weighted.value, *weighted.grad_z) == pytest.approx((repeated.value, *repeated.grad_z), rel=1e-8)


@pytest.mark.parametrize("count", [4, 40])
def test_the_value_does_not_depend_on_the_units_of_the_columns(count):
    rows, z = correlated(np.random.default_rng(0), count, 6), np.linspace(-1, 1, 6)
    rows[:, 2], rows[:, 3] = 0.1, rows[:, 0] + rows[:, 1]
    units = 10.0 ** np.array([-9, 9, 12, 0, -4, 5])
    problem = fw.Problem(LINEAR, fw.sets.Simplex(6), rows * units, fw.Moments(0.5))
    assert problem.oracle()(z / units).value == pytest.approx(
        (rows @ z).mean() + 0.5 * (rows @ z).std(), rel=1e-9
    )


def test_wide_data_needs_no_square_matrix():
    rows = np.random.default_rng(0).gamma(4, 1, (5, 20_000))
    z = np.full(20_000, 1 / 20_000)
    tracemalloc.start()
    value = fw.Problem(LINEAR, fw.sets.Simplex(20_000), rows, fw.Moments(0.5)).oracle()(z).value
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert value == pytest.approx((rows @ z).mean() + 0.5 * (rows @ z).std(), rel=1e-12)
    assert peak < 20 * rows.nbytes


def test_an_optimum_without_variance_is_proved(engine):
    rows, z = correlated(np.random.default_rng(0), 6, 30) - 2, cp.Variable(30, nonneg=True)
    result = fw.solve(fw.Problem(TAIL, fw.sets.Simplex(30), rows, fw.Moments()), engine=engine)
    deviation = cp.norm((rows - rows.mean(axis=0)) @ z) / np.sqrt(6)
    optimum = least(1.7 * rows.mean(axis=0) @ z + 0.7 * 2 * deviation, [cp.sum(z) == 1])
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, rel=1e-5))
    assert any("free of risk" in note for note in result.notes)


@pytest.mark.parametrize("name", ["linear", "tail", "quadratic", "quadratic-tail"])
@pytest.mark.parametrize("count", [5, 40])
def test_the_best_tree_is_found_and_proved(name, count):
    graph, generator = nx.complete_graph(5), np.random.default_rng(count)
    inner = fw.losses.Quadratic() if name.startswith("quadratic") else LINEAR
    rows = generator.gamma(2, 1, (count, 10, 10) if name.startswith("quadratic") else (count, 10))
    loss = fw.losses.MeanCVaR(inner, 0.8, 0.7) if name.endswith("tail") else inner
    problem = fw.Problem(loss, fw.sets.SpanningTrees(graph), rows, fw.Moments(0.6, 1.36))
    losses = np.array([problem.losses(tree) for tree in all_trees(graph)])
    # The mean moves by 0.6 deviations, which leaves 1 for the spread. The CVaR at 0.8 lies 2 spreads above the mean.
    mass, weight = (1.7, 1.7 * 0.6 + 0.7 * 2) if name.endswith("tail") else (1, 0.6)
    result = fw.solve(problem, engine="embedded")
    best = (mass * losses.mean(axis=1) + weight * losses.std(axis=1)).min()
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=1e-9))
    assert "tabu" in fw.explain(problem)


@pytest.mark.parametrize("loss", [LINEAR, TAIL], ids=["mean", "tail"])
def test_a_knapsack_matches_enumeration(loss):
    generator = np.random.default_rng(0)
    rows, sizes = correlated(generator, 30, 9) - 4, generator.integers(2, 9, 9)
    problem = fw.Problem(loss, fw.sets.Knapsack(sizes, 20), rows, fw.Moments(0.8, 1.5))
    oracle, result = problem.oracle(), fw.solve(problem, engine="embedded")
    best = min(oracle(z).value for z in itertools.product([0.0, 1.0], repeat=9) if sizes @ z <= 20)
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=1e-9))


@pytest.mark.parametrize("tail", [False, True])
def test_facility_location_is_proved_while_the_worst_demands_stay_positive(tail):
    generator = np.random.default_rng(0)
    loss = fw.losses.Facility(opening=generator.uniform(5, 9, 5), serving=generator.uniform(0, 2, (5, 6)))
    loss, demands = fw.losses.MeanCVaR(loss, 0.8, 0.7) if tail else loss, generator.uniform(1, 9, (20, 6))
    sites = fw.sets.Polytope(-np.ones((1, 5)), [-1], upper=1, integer=True)
    problem = fw.Problem(loss, sites, demands, fw.Moments(0.5))
    oracle, result = problem.oracle(), fw.solve(problem, engine="embedded")
    best = min(oracle(z).value for z in itertools.product([0.0, 1.0], repeat=5) if any(z))
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=1e-6))
    with pytest.raises(fw.errors.UnsupportedError, match="loss is convex only while"):
        problem.at(10)


@pytest.mark.parametrize("moments", SETS[:2])
def test_a_linear_chance_constraint_is_the_cone_of_the_one_sided_chebyshev_bound(moments):
    rows, gain, z = correlated(np.random.default_rng(0), 30, 3) / 4, np.array([1.0, 1.2, 1.5]), cp.Variable(3)
    above = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-1)])
    chance = fw.constraints.Chance(above, rows, alpha=0.1, ambiguity=moments)
    result = fw.solve(fw.Problem(LINEAR, fw.sets.Box(np.zeros(3), 9), [-gain], constraints=[chance]))
    deviations = moments.mean_radius + 3 * np.sqrt(moments.covariance_factor - moments.mean_radius**2)
    spread = cp.norm((rows - rows.mean(axis=0)) @ z) / np.sqrt(30)
    optimum = least(-gain @ z, [z >= 0, rows.mean(axis=0) @ z + deviations * spread <= 1])
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, rel=1e-5))


@pytest.mark.parametrize("loss", [LINEAR, TAIL], ids=["mean", "tail"])
def test_maximising_gains_mirrors_minimising_their_negatives(loss):
    gains, simplex = correlated(np.random.default_rng(0), 20, 4), fw.sets.Simplex(4)
    most = fw.Problem(loss, simplex, gains, fw.Moments(0.8, 1.5), sense="max")
    fewest = fw.Problem(loss, simplex, -gains, fw.Moments(0.8, 1.5))
    first, second = fw.solve(most, engine="embedded"), fw.solve(fewest, engine="embedded")
    assert (first.status, first.objective) == ("optimal", pytest.approx(-second.objective))
    assert fw.worst_case(most, first).scenarios == pytest.approx(-fw.worst_case(fewest, second).scenarios)


def test_a_newsvendors_profit_is_maximised_at_scarfs_order():
    """Each unit costs 1 and sells for 5, so the profit is the lesser of `4z` and `5ξ − z`."""
    profit = fw.losses.MinAffine([fw.losses.Piece(linear=4), fw.losses.Piece(slope=5, linear=-1)])
    problem = fw.Problem(profit, fw.sets.Box([0], [200]), [[80], [120]], fw.Moments(), sense="max")
    result = fw.solve(problem, engine="embedded")
    assert (result.status, result.objective) == ("optimal", pytest.approx(4 * 100 - 40))
    assert result.decision == pytest.approx([115], abs=0.1)


def test_traffic_reaches_the_least_mean_plus_deviation():
    rows = np.random.default_rng(0).uniform(1, 2, (30, 2, 2))
    problem = fw.Problem(fw.losses.Traffic(capacity=0.5), fw.sets.Simplex(2), rows, fw.Moments(1.5, 3))
    losses = np.array([problem.losses([share, 1 - share]) for share in np.linspace(0, 1, 1001)])
    best, result = (
        (losses.mean(axis=1) + 1.5 * losses.std(axis=1)).min(),
        fw.solve(problem, engine="embedded"),
    )
    assert (result.status, result.objective) == ("optimal", pytest.approx(best, rel=1e-5))


def test_shards_give_the_local_value_and_gradient():
    settings = {"n_workers": 2, "processes": False, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings, protocol="tcp://", silence_logs=50) as cluster, Client(cluster):
        for count, name in itertools.product([3, 12], ["cvar-linear", "pieces"]):
            (loss, box, rows), z = case(name, 0, count), np.array([0.3, -1, 0.5])
            local, sharded = (
                fw.Problem(loss, box, each, SETS[1], weights=2.0 ** np.arange(count)).oracle()(z)
                for each in (rows, fw.Shards(rows))
            )
            assert (sharded.value, *sharded.grad_z) == pytest.approx((local.value, *local.grad_z), rel=1e-8)


def test_a_loss_of_the_mean_alone_is_erm_while_the_mean_is_fixed():
    rows = correlated(np.random.default_rng(0), 20, 3)
    result = fw.solve(fw.Problem(LINEAR, fw.sets.Simplex(3), rows, fw.Moments(0, 9)), engine="embedded")
    assert result.objective == pytest.approx(rows.mean(axis=0).min())
    assert "equals ERM" in result.summary()


def test_radius_0_is_erm_and_other_radii_scale_the_set():
    rows, z = correlated(np.random.default_rng(0), 20, 3), np.array([0.2, 0.3, 0.5])
    problem = fw.Problem(TAIL, fw.sets.Simplex(3), rows, fw.Moments(0.3, 4))

    def value(ambiguity):
        return fw.Problem(TAIL, fw.sets.Simplex(3), rows, ambiguity).oracle()(z).value

    assert (problem.radius, problem.at(0).radius) == (2, 0)
    assert problem.at(0).oracle()(z).value == value(None) < value(fw.Moments())
    for scaled in (problem.at(3), problem.at(0).at(3), problem.at(1).at(3)):
        assert scaled.oracle()(z).value == pytest.approx(value(fw.Moments(0.45, 9)))


def test_a_result_can_be_validated_compared_reported_and_saved(tmp_path):
    problem = fw.Problem(
        TAIL, fw.sets.Simplex(4), correlated(np.random.default_rng(0), 40, 4), fw.Moments(0, 2)
    )
    result = fw.solve(problem, held_out=True, engine="embedded")
    assert result.objective > result.empirical
    assert result.held_out.objectives[0] > result.held_out.fitted[0]
    assert "(Moments)" in result.summary()
    assert "2 times the covariance" in result.summary()
    result.save(tmp_path / "result.json")
    loaded = fw.load(tmp_path / "result.json")
    assert loaded.summary() == result.summary()
    assert fw.worst_case(problem, loaded).objective == pytest.approx(result.objective)
    comparison = fw.compare(problem, result, engine="embedded")
    assert comparison.erm.objective == pytest.approx(fw.solve(problem.at(0), engine="embedded").objective)
    fw.write_report(tmp_path / "report.html", problem, comparison)
    assert "Moments" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (fw.losses.Newsvendor(overage=1, underage=2), "Newsvendor loss is a sum over 2 items"),
        (fw.losses.MaxAffine([fw.losses.Piece(matrix=1), fw.losses.Piece(slope=1)]), "not multiples"),
        (
            fw.losses.MaxAffine([fw.losses.Piece(matrix=1e12), fw.losses.Piece(matrix=1e12, slope=[0, 1])]),
            "not mult",
        ),
        (fw.losses.Quantile(), "Quantile loss .* labels"),
        (logistic(), "not a maximum of affine pieces"),
    ],
)
def test_another_loss_is_refused_by_name(loss, message):
    with pytest.raises(fw.errors.UnsupportedError, match=message):
        fw.Problem(loss, fw.sets.Simplex(2), correlated(np.random.default_rng(0), 9, 2), fw.Moments(0.1))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fw.Moments(-1), "mean_radius"),
        (lambda: fw.Moments("auto"), "mean_radius"),
        (lambda: fw.Moments(0, 0.5), "at least 1"),
        (lambda: fw.Moments().at(0.5), "0 for ERM"),
        (lambda: fw.Moments().at("auto"), "no rule"),
    ],
)
def test_a_bad_size_is_refused(build, message):
    with pytest.raises(fw.errors.InputError, match=message):
        build()
