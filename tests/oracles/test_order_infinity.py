"""Order ∞ against the robust counterpart as a conic program, and against enumeration."""

import itertools
from dataclasses import replace

import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from conic import DUAL, pieces_of, root_of, some_ball, some_loss
from distributed import Client, LocalCluster
from scipy.special import logsumexp
from support import all_trees, correlated, dense_metric, gradient_of, logistic, random_graph

import pyfw_wdro as fw

BALLS = list(itertools.product(DUAL, [False, True]))
LOSSES = ["linear", "cvar-linear", "pieces", "cvar-pieces", "newsvendor", "cvar-newsvendor"]
SETTINGS = [
    each for each in itertools.product(LOSSES, BALLS) if "newsvendor" not in each[0] or each[1][0] != 1
]


def highest(slope, rows, ball, root):
    """For each row, the dual of the maximum of `slope·ξ` over its moves. It is to be minimised."""
    heights, rest = rows @ slope, np.ones((len(rows), 1)) @ cp.reshape(slope, (1, rows.shape[1]), "C")
    for sign, side in zip((-1, 1), ball.support or (), strict=False):
        distances = np.abs(np.broadcast_to(side, rows.shape) - rows)
        multipliers = cp.multiply(np.isfinite(distances), cp.Variable(rows.shape, nonneg=True))
        heights = heights + cp.sum(cp.multiply(multipliers, np.nan_to_num(distances, posinf=0)), axis=1)
        rest = rest - sign * multipliers
    return heights + ball.radius * cp.norm(rest @ root, DUAL[ball.norm], axis=1)


def minimum(objective, constraints=()):
    accuracy = {"tol_gap_abs": 1e-9, "tol_gap_rel": 1e-9, "tol_feas": 1e-9}
    return cp.Problem(cp.Minimize(objective), list(constraints)).solve(cp.CLARABEL, **accuracy)


def counterpart(loss, rows, ball, z, constraints=()):
    root, heights = root_of(dense_metric(ball.metric, rows)), cp.Variable(len(rows))
    above = [
        heights >= highest(slope, rows, ball, root) + offset
        for slope, offset in pieces_of(loss, z, z.shape[0])
    ]
    return minimum(cp.mean(heights), [*above, *constraints])


def instance(name, norm, boxed, seed, size=3, count=8):
    generator = np.random.default_rng(seed)
    rows = correlated(generator, count, size) - 2
    ball = some_ball(generator, rows, np.inf, norm, boxed)
    ball = replace(ball, radius=generator.choice([0.3, 1.0, 3.0]))
    if "newsvendor" in name:
        ball = replace(ball, metric="scaled")
    loss = some_loss(name, generator, size)
    return fw.Problem(loss, fw.sets.Box(-np.ones(size), 1), rows, ball), generator.uniform(-1, 1, size)


def check_worst_case(problem, z):
    """It lies in the ball, and attains the objective."""
    ball, rows, worst = problem.ambiguity, np.asarray(problem.scenarios), fw.worst_case(problem, z)
    root = root_of(dense_metric(ball.metric, rows))
    moves = np.linalg.lstsq(root, (worst.scenarios - rows[worst.origins]).T)[0]
    assert np.linalg.norm(moves, ball.norm, axis=0).max() <= ball.radius * (1 + 1e-7)
    moved = fw.Problem(problem.loss, problem.feasible, worst.scenarios, weights=worst.weights)
    assert moved.oracle()(z).value == pytest.approx(worst.objective, rel=1e-7, abs=1e-9)


@pytest.mark.parametrize(("name", "ball"), SETTINGS)
def test_values_and_optima_of_affine_pieces_match_the_robust_counterpart(name, ball):
    problem, z = instance(name, *ball, seed=1)
    arguments, variable = (problem.loss, problem.scenarios, problem.ambiguity), cp.Variable(len(z))
    assert problem.oracle()(z).value == pytest.approx(counterpart(*arguments, z), abs=1e-7)
    check_worst_case(problem, z)
    result = fw.solve(problem, engine="embedded", tolerance=1e-6)
    optimum = counterpart(*arguments, variable, [cp.abs(variable) <= 1])
    assert result.objective_is_exact
    assert result.objective == pytest.approx(optimum, rel=1e-5, abs=1e-6)
    assert result.lower_bound <= optimum + 1e-7


@pytest.mark.parametrize(("name", "ball"), SETTINGS)
@pytest.mark.parametrize("smoothing", [0.02, 1.0])
def test_smoothing_is_differentiable_and_less_its_error_gives_a_valid_cut(name, ball, smoothing):
    problem, z = instance(name, *ball, seed=2)
    check_smoothing(problem.oracle(), z, smoothing)


def check_smoothing(oracle, z, smoothing):
    found = oracle.smoothed(z, smoothing)
    assert found.value >= oracle.value(z) - 1e-9
    assert found.grad_z == pytest.approx(
        gradient_of(lambda x: oracle.smoothed(x, smoothing).value, z, 1e-6), abs=1e-4
    )
    for step in np.random.default_rng(0).standard_normal((6, len(z))) * np.logspace(-3, 0, 6)[:, None]:
        assert oracle.value(z + step) >= found.value - found.smoothing_error + found.grad_z @ step - 1e-9


@pytest.mark.parametrize("rank", [2, 4])
def test_a_given_matrix_works_with_a_support_even_if_it_is_singular(rank):
    problem, z = instance("pieces", 2, True, seed=3, size=4)
    factor = np.random.default_rng(0).standard_normal((4, rank))
    ball = replace(problem.ambiguity, metric=factor @ factor.T)
    problem = fw.Problem(problem.loss, problem.feasible, problem.scenarios, ball)
    assert problem.oracle()(z).value == pytest.approx(
        counterpart(problem.loss, problem.scenarios, ball, z), abs=1e-6
    )


@pytest.mark.parametrize("ball", BALLS)
def test_units_that_differ_by_many_orders_change_nothing(ball):
    problem, z = instance("cvar-linear", *ball, seed=4, size=4)
    units, given = np.array([1e-7, 1, 1e4, 1e9]), problem.ambiguity
    support = given.support and tuple(side * units for side in given.support)
    scaled = fw.Problem(
        problem.loss, problem.feasible, problem.scenarios * units, replace(given, support=support)
    )
    assert scaled.oracle()(z / units).value == pytest.approx(problem.oracle()(z).value, rel=1e-8)


def newsvendor_by_enumeration(rows, z, overage, underage, radius):
    rates = np.array(list(itertools.product(*zip(-overage, underage, strict=True))))
    return ((rows - z) @ rates.T + radius * np.linalg.norm(rates, axis=1)).max(axis=1).mean()


@pytest.mark.parametrize(("items", "spread"), [(6, 0), (12, 0.5), (12, 6), (14, 1)])
def test_items_that_share_the_radius_match_enumeration_and_are_exact_up_to_twelve(items, spread):
    generator = np.random.default_rng(items)
    overage, underage = np.exp(spread * generator.standard_normal((2, items))) * [[1], [4]]
    rows, z = generator.poisson(3, (30, items)) * 1.0, np.full(items, 4.0)
    loss = fw.losses.Newsvendor(overage=overage, underage=underage)
    for radius in (0.3, 3, 10):
        ball = fw.Wasserstein(radius, order=np.inf, metric="identity")
        oracle = fw.Problem(loss, fw.sets.Box(np.zeros(items), 9), rows, ball).oracle()
        assert oracle(z).value == pytest.approx(
            newsvendor_by_enumeration(rows, z, overage, underage, radius), rel=1e-11
        )
    assert oracle.exact == (items <= 12)


LINEAR_MODELS = {
    "squared": (fw.losses.Squared(), lambda up, down: cp.square(cp.pos(cp.maximum(up, down)))),
    "quantile": (fw.losses.Quantile(0.8), lambda up, down: cp.maximum(0.2 * up, 0.8 * down)),
    "hinge": (fw.losses.Hinge(), lambda margin: cp.pos(1 + margin)),
    "logistic": (fw.losses.Logistic(), cp.logistic),
}


def linear_model(name, norm, boxed, seed=0):
    """The problem, and the robust counterpart of its objective as a function of the coefficients and the intercept."""
    generator, (loss, outer) = np.random.default_rng(seed), LINEAR_MODELS[name]
    x = correlated(generator, 24, 3)
    y = (x - x.mean(axis=0)) @ [1.0, -2, 0] + generator.standard_normal(24) / 2
    classifies = name in ("hinge", "logistic")
    y = np.sign(y) if classifies else y
    metric = dense_metric("mahalanobis" if norm == 2 else "scaled", x)
    box = (x.min(axis=0), x.max(axis=0)) if boxed else None
    ball = fw.Wasserstein(0.3, order=np.inf, norm=norm, metric=metric, support=box)

    def objective(w, b):
        up, down = (highest(sign * w, x, ball, root_of(metric)) + sign * b for sign in (1, -1))
        if classifies:
            return (cp.sum(outer(up[y < 0])) + cp.sum(outer(down[y > 0]))) / len(y)
        return cp.mean(outer(up - y, down + y))

    with_labels = replace(ball, support=box and (np.append(box[0], -np.inf), np.append(box[1], np.inf)))
    return fw.Problem(loss, fw.sets.Space(4), np.column_stack([x, y]), with_labels), objective


@pytest.mark.parametrize("name", LINEAR_MODELS)
@pytest.mark.parametrize("ball", [(2, False), (2, True), (1, True), (np.inf, False)])
def test_linear_models_match_the_robust_counterpart(name, ball):
    (problem, objective), z = linear_model(name, *ball), np.array([0.7, -1.1, 0.01, 0.4])
    assert problem.oracle()(z).value == pytest.approx(minimum(objective(z[:3], z[3])), rel=1e-6)
    check_smoothing(problem.oracle(), z, 0.3)
    result = fw.solve(problem)
    assert result.objective_is_exact
    assert result.objective == pytest.approx(minimum(objective(cp.Variable(3), cp.Variable())), rel=1e-5)


def test_a_target_with_a_label_cost_moves_as_one_more_feature():
    rows, z = correlated(np.random.default_rng(0), 10, 3), np.array([0.5, -1.0])
    ball = fw.Wasserstein(0.4, order=np.inf, metric="identity", label_cost=2)
    value = fw.Problem(fw.losses.Squared(), fw.sets.Space(2), rows, ball).oracle()(z).value
    assert value == pytest.approx(np.mean((np.abs(rows @ [*z, -1]) + 0.4 * np.linalg.norm([*z, 0.5])) ** 2))


def corners_around(rows, radius, lower=-np.inf, upper=np.inf):
    """Shape (N, corners, D)."""
    signs = np.array(list(itertools.product([-1, 1], repeat=rows.shape[1])))
    return (rows[:, None] + radius * signs).clip(lower, upper)


def on_the_sphere(rows, radius):
    angles = np.linspace(0, 2 * np.pi, 4000)
    return rows[:, None] + radius * np.column_stack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize(("norm", "around"), [(np.inf, corners_around), (2, on_the_sphere)])
def test_many_classes_reach_the_worst_move_and_are_flagged_as_an_estimate(norm, around):
    generator = np.random.default_rng(0)
    x, labels, z = (
        generator.standard_normal((40, 2)),
        generator.integers(4, size=40),
        generator.standard_normal(8),
    )
    ball = fw.Wasserstein(0.8, order=np.inf, norm=norm, metric="identity")
    oracle = fw.Problem(fw.losses.Logistic(4), fw.sets.Space(8), np.column_stack([x, labels]), ball).oracle()
    scores = around(x, 0.8) @ z.reshape(4, 2).T
    losses = logsumexp(scores, axis=2) - scores[np.arange(40), :, labels]
    assert oracle(z).value == pytest.approx(losses.max(axis=1).mean(), rel=1e-5)
    assert not oracle.exact


@pytest.mark.parametrize("ball", BALLS)
@pytest.mark.parametrize("slopes", [True, False])
def test_the_ascent_finds_the_worst_case_of_a_custom_loss(ball, slopes):
    problem, z = instance("linear", *ball, seed=5)
    rows, ball = problem.scenarios, problem.ambiguity
    oracle = fw.Problem(logistic(slopes), problem.feasible, rows, ball).oracle()
    margins = highest(-z, rows, ball, root_of(dense_metric(ball.metric, rows)))
    assert oracle(z).value == pytest.approx(minimum(cp.mean(cp.logistic(margins))), rel=1e-6)
    assert not oracle.exact


@pytest.mark.parametrize("ball", BALLS)
def test_the_ascent_stops_inside_the_ball_where_the_loss_is_concave(ball):
    problem, z = instance("linear", *ball, seed=6)
    rows, ball, curvature = problem.scenarios, replace(problem.ambiguity, radius=2.0), np.array([1, 5, 30])
    loss = fw.losses.Custom(
        lambda z, batch: -((batch - z) ** 2) @ curvature,
        lambda z, batch: 2 * (batch - z) * curvature,
        lambda z, batch: -2 * (batch - z) * curvature,
    )
    moves = cp.Variable(rows.shape)
    moved = rows + moves @ root_of(dense_metric(ball.metric, rows)).T
    limits = [cp.norm(moves, ball.norm, axis=1) <= 2]
    if ball.support:
        limits += [
            moved >= np.maximum(ball.support[0], -50)[None],
            moved <= np.minimum(ball.support[1], 50)[None],
        ]
    expected = -minimum(cp.mean(cp.square(moved - z[None]) @ curvature), limits)
    assert fw.Problem(loss, problem.feasible, rows, ball).oracle()(z).value == pytest.approx(
        expected, rel=1e-5, abs=1e-7
    )


def newsvendor_as_recourse(overage, underage):
    eye = np.eye(len(overage))
    return fw.losses.Recourse(
        cost=np.r_[overage, underage], matrix=np.hstack([-eye, eye]), decision=eye, scenario=eye, equal=True
    )


@pytest.mark.parametrize("norm", [2, np.inf])
def test_benders_cuts_at_the_moved_scenarios_reach_the_optimum_of_a_recourse_loss(norm):
    generator = np.random.default_rng(0)
    overage, underage = generator.uniform(0.5, 2, 3), generator.uniform(1, 5, 3)
    rows, weights = generator.uniform(2, 6, (5, 3)), generator.uniform(1, 3, 5)
    ball, box = fw.Wasserstein(0.8, order=np.inf, norm=norm, metric="identity"), fw.sets.Box(np.zeros(3), 8)
    losses = (
        fw.losses.Newsvendor(overage=overage, underage=underage),
        newsvendor_as_recourse(overage, underage),
    )
    exact, found = (
        fw.solve(fw.Problem(loss, box, rows, ball, weights=weights), engine="embedded", tolerance=1e-6)
        for loss in losses
    )
    assert found.objective == pytest.approx(exact.objective, rel=1e-5)
    assert found.lower_bound <= exact.objective + 1e-9
    assert found.objective_is_exact == (norm == np.inf)


@pytest.mark.parametrize("loss", [fw.losses.Linear(), fw.losses.MeanCVaR(fw.losses.Linear(), 0.7)])
@pytest.mark.parametrize("ball", BALLS)
def test_a_robust_tree_is_proved_and_is_the_best_of_all_trees(loss, ball):
    generator = np.random.default_rng(7)
    graph = random_graph(generator, 5, 4)
    rows = correlated(generator, 12, len(graph.edges))
    ball = replace(some_ball(generator, rows, np.inf, *ball), radius=1.5)
    problem = fw.Problem(loss, fw.sets.SpanningTrees(graph), rows, ball)
    result, oracle = fw.solve(problem, engine="embedded", prove=True), problem.oracle()
    assert result.status == "optimal"
    assert result.objective == pytest.approx(min(oracle(tree).value for tree in all_trees(graph)))


@pytest.mark.parametrize("support", [None, (0, 2.2)])
def test_pair_costs_are_proved_too(support):
    generator = np.random.default_rng(0)
    rows, ball = generator.uniform(0, 2, (10, 6, 6)), fw.Wasserstein(2, order=np.inf, support=support)
    problem = fw.Problem(fw.losses.Quadratic(), fw.sets.ChooseK(6, 3), rows, ball)
    choices = [np.isin(np.arange(6), each) * 1.0 for each in itertools.combinations(range(6), 3)]
    result = fw.solve(problem, engine="embedded", prove=True)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(min(problem.oracle()(each).value for each in choices))


@pytest.mark.parametrize("name", [*LOSSES, "custom"])
@pytest.mark.parametrize("ball", [(2, False), (2, True), (np.inf, True)])
def test_whole_number_weights_equal_repeated_rows(name, ball):
    problem, z = instance(name, *ball, seed=8)
    rows, repeats = problem.scenarios, np.arange(8) % 3 + 1
    loss = fw.losses.MeanCVaR(logistic(), 0.6) if name == "custom" else problem.loss
    ball = replace(problem.ambiguity, metric=dense_metric(problem.ambiguity.metric, rows))
    weighted = fw.Problem(loss, problem.feasible, rows, ball, weights=repeats).oracle()(z)
    repeated = fw.Problem(loss, problem.feasible, rows.repeat(repeats, axis=0), ball).oracle()(z)
    assert weighted.value == pytest.approx(repeated.value, rel=1e-10)
    assert weighted.grad_z == pytest.approx(repeated.grad_z, abs=1e-8)


def test_mini_batches_average_to_the_whole_objective():
    problem, z = instance("pieces", 2, True, seed=9)
    oracle = problem.oracle()
    halves = [oracle.evaluate(z, rows).value for rows in np.arange(8).reshape(2, 4)]
    assert oracle.takes_batches
    assert np.mean(halves) == pytest.approx(oracle(z).value)


def test_a_chance_constraint_adds_the_radius_times_the_norm_to_the_cvar():
    rows, z = np.random.default_rng(0).uniform(0.2, 0.4, (40, 3)), np.array([1.0, 0.5, 1])
    too_heavy = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-1)])
    ball = fw.Wasserstein(0.1, order=np.inf, metric="identity")
    chance = fw.constraints.Chance(too_heavy, rows, alpha=0.1, ambiguity=ball)
    assert chance.worst(z) == pytest.approx(np.sort(rows @ z)[-4:].mean() - 1 + 0.1 * np.linalg.norm(z))


def test_what_needs_a_multiplier_is_refused_by_name():
    problem, z = instance("pieces", 2, False, seed=0)
    for options in ({"estimator": "plain"}, {"multiplier": "joint", "method": "momentum"}):
        with pytest.raises(fw.errors.UnsupportedError, match="order=inf"):
            fw.solve(problem, engine="embedded", **options)
    for name in ("linear", "pieces"):
        with pytest.raises(fw.errors.UnsupportedError, match="no multiplier"):
            instance(name, 2, False, seed=0)[0].oracle()(z, multiplier=1.0)
    for options in ({"epsilon": 0.1}, {"sigma": 0.1}):
        with pytest.raises(fw.errors.UnsupportedError, match="epsilon and sigma"):
            fw.Wasserstein(1, order=np.inf, **options)


def test_changes_of_class_and_several_items_in_norm_one_are_refused_by_name():
    rows = np.column_stack([np.arange(6.0), np.arange(6) % 2])
    with pytest.raises(fw.errors.UnsupportedError, match="every class change or none"):
        fw.Problem(fw.losses.Hinge(), fw.sets.Space(2), rows, fw.Wasserstein(1, order=np.inf, label_cost=1))
    with pytest.raises(fw.errors.UnsupportedError, match="several items"):
        instance("newsvendor", 1, False, seed=0)


def affine_field_losses(generator):
    """Each with a decision, and scenarios that are at least 1."""
    traffic = fw.losses.Traffic(capacity=[2.0, 3], fixed=[0.5, 0])
    facility = fw.losses.Facility(opening=[1.0, 2], serving=generator.uniform(1, 3, (2, 3)))
    return {
        "traffic": (traffic, np.array([1.5, 4.0]), generator.uniform(1, 2, (6, 2, 2))),
        "facility": (facility, np.array([1.0, 1.0]), generator.uniform(1, 2, (6, 3))),
    }


def other_field_losses(generator):
    graph = nx.cycle_graph(3).to_directed()
    nx.set_edge_attributes(graph, 2.0, "capacity")
    routing = fw.models.Routing(graph, [(0, 1), (1, 2), (0, 2)], paths=2)
    capacities = fw.losses.TrafficCapacities(free_flow_time=[1.0, 2, 3])
    limited = fw.losses.Facility(
        opening=[1.0, 2], serving=generator.uniform(1, 3, (2, 3)), capacity=2.5, unmet_price=9
    )
    rows = generator.uniform(1, 2, (6, 3))
    return {
        "routing": (routing.worst_load(), np.tile([0.7, 0.3], 3), rows),
        "capacities": (capacities, np.array([1.0, 2, 0.5]), rows),
        "capacitated": (limited, np.array([1.0, 1.0]), rows),
    }


@pytest.mark.parametrize("name", ["traffic", "facility", "routing", "capacities", "capacitated"])
@pytest.mark.parametrize("tail", [0, 1])
def test_the_losses_of_the_models_are_highest_at_the_worst_corner_of_each_box(name, tail):
    generator = np.random.default_rng(0)
    loss, z, rows = (affine_field_losses(generator) | other_field_losses(generator))[name]
    ball = fw.Wasserstein(0.4, order=np.inf, norm=np.inf, metric="identity", support=(0.9, 2.1))
    box = fw.sets.Box(np.zeros(len(z)), 5)
    corners = corners_around(rows.reshape(6, -1), 0.4, 0.9, 2.1).reshape(-1, *rows.shape[1:])
    worst = np.sort(fw.Problem(loss, box, corners).losses(z).reshape(6, -1).max(axis=1))
    value = fw.Problem(fw.losses.MeanCVaR(loss, 0.5, tail), box, rows, ball).oracle()(z).value
    assert value == pytest.approx(worst.mean() + tail * worst[3:].mean(), rel=1e-7)


def test_a_torch_model_matches_the_exact_oracle_of_the_same_loss():
    torch = pytest.importorskip("torch")
    rows, z = correlated(np.random.default_rng(0), 20, 4), np.array([0.5, -1, 0.3, 0.2])
    losses = fw.losses.Squared(), fw.learn.TorchLoss(torch.nn.MSELoss(), torch.nn.Linear(3, 1))
    exact, found = (
        fw.Problem(loss, fw.sets.Space(4), rows, fw.Wasserstein(0.5, order=np.inf)).oracle()(z)
        for loss in losses
    )
    assert found.value == pytest.approx(exact.value, rel=1e-9)
    assert found.grad_z == pytest.approx(exact.grad_z, rel=1e-6)


def test_maximising_mirrors_minimising_and_so_does_the_note_on_signs():
    rows, shorts = -np.random.default_rng(0).uniform(0, 1, (10, 3)), fw.sets.Box(-np.ones(3), -0.5)
    ball = fw.Wasserstein(2, order=np.inf)
    gain = fw.solve(fw.Problem(fw.losses.Linear(), shorts, rows, ball, sense="max"), engine="embedded")
    cost = fw.solve(fw.Problem(fw.losses.Linear(), shorts, -rows, ball), engine="embedded")
    assert gain.objective == pytest.approx(-cost.objective)
    assert "negative values to data that is never negative" in " ".join(cost.notes)
    assert "positive values to data that is never positive" in " ".join(gain.notes)


def test_cross_validation_chooses_the_radius_and_no_multiplier_is_reported():
    problem, _ = instance("newsvendor", np.inf, False, seed=0, count=30)
    ball = replace(problem.ambiguity, radius="auto")
    result = fw.solve(fw.Problem(problem.loss, problem.feasible, problem.scenarios, ball), engine="embedded")
    expected = counterpart(problem.loss, problem.scenarios, ball.at(result.radius), result.decision)
    assert result.radius > 0
    assert result.objective == pytest.approx(expected, rel=1e-6)
    assert "nan" not in result.summary()


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings, silence_logs=50) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("name", ["linear", "cvar-pieces", "newsvendor", "custom"])
def test_weighted_shards_equal_local_rows(client, name):
    problem, z = instance(name, 2, True, seed=1, count=20)
    loss, weights = logistic() if name == "custom" else problem.loss, np.arange(1.0, 21)
    local, sharded = (
        fw.Problem(loss, problem.feasible, rows, problem.ambiguity, weights=weights).oracle()(z)
        for rows in (problem.scenarios, fw.Shards(problem.scenarios, parts=3))
    )
    assert sharded.value == pytest.approx(local.value, rel=1e-9)
    assert sharded.grad_z == pytest.approx(local.grad_z, abs=1e-6)
