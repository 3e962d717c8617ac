"""The methods that sample: variance reduction, growing batches, gap estimates and the stopping rule."""

import cvxpy as cp
import matplotlib.figure
import numpy as np
import pytest
from support import logistic

import pyfw_wdro as fw
from pyfw_wdro.clock import Stop

COUNT, SIZE = 9000, 6
BALL = fw.sets.Ball(SIZE, 2, norm=1)


def squared(see=lambda batch: None):
    """(ξᵀz − 1)², whose worst case under the identity metric is (root mean square + radius·‖z‖)²."""

    def residuals(z, batch):
        see(batch)
        return batch @ z - 1

    return fw.losses.Custom(
        lambda z, batch: residuals(z, batch) ** 2,
        lambda z, batch: 2 * residuals(z, batch)[:, None] * batch,
        lambda z, batch: 2 * residuals(z, batch)[:, None] * z,
        convex=True,
    )


def rows_of(kind):
    generator = np.random.default_rng(0)
    rows = generator.standard_normal((COUNT, SIZE)) + np.linspace(-0.5, 1, SIZE)
    if kind == "skewed":
        rows = generator.lognormal(0, 1.5, rows.shape) * np.geomspace(0.01, 10, SIZE) * np.sign(rows)
    if kind == "a rare column":
        rows[:, 0] = 0
        rows[-3:, 0] = 200
    return rows[rows[:, -1].argsort()] if kind == "sorted" else rows


def optimum(rows, radius, weights=None):
    z, shares = cp.Variable(SIZE), np.full(COUNT, 1 / COUNT) if weights is None else weights / weights.sum()
    root = np.linalg.qr(np.sqrt(shares)[:, None] * np.column_stack([rows, -np.ones(COUNT)]), mode="r")
    worst = cp.norm(root @ cp.hstack([z, 1])) + radius * cp.norm(z)
    return cp.Problem(cp.Minimize(worst), [cp.norm1(z) <= 2]).solve(cp.CLARABEL) ** 2


def problem_of(rows, radius=0.2, loss=None, **options):
    return fw.Problem(loss or squared(), BALL, rows, fw.Wasserstein(radius, metric="identity"), **options)


@pytest.mark.parametrize("kind", ["plain", "sorted", "skewed", "a rare column"])
@pytest.mark.parametrize("radius", [0, 0.2])
def test_many_scenarios_are_subsampled_and_still_reach_the_optimum_with_a_true_bound(engine, kind, radius):
    rows = rows_of(kind)
    result, expected = fw.solve(problem_of(rows, radius), engine=engine), optimum(rows, radius)
    assert result.method == "variance_reduced"
    assert result.status == ("converged" if radius else "optimal")
    assert result.objective == pytest.approx(expected, rel=2e-6)
    assert expected * (1 - 1e-5) <= result.lower_bound <= expected * (1 + 1e-7)
    assert not (result.history["bound"] > expected * (1 + 1e-7)).any()


def test_a_run_that_is_stopped_after_a_subsample_led_it_astray_returns_its_best_anchor():
    problem = problem_of(rows_of("a rare column"))
    history = fw.solve(problem, engine="embedded").history
    worst = history["value"].argmax()
    stopped = fw.solve(problem, engine="embedded", max_iterations=int(worst))
    assert stopped.status == "iteration_limit"
    assert problem.oracle().value(stopped.relaxed) < history["value"][worst] / 2


def test_a_loss_with_kinks_on_many_scenarios_is_still_proved():
    rows, z = rows_of("plain"), cp.Variable(SIZE)
    hinge = fw.losses.Custom(
        lambda z, batch: np.maximum(0, 1 - batch @ z),
        lambda z, batch: -1.0 * (batch @ z < 1)[:, None] * batch,
        convex=True,
    )
    result = fw.solve(fw.Problem(hinge, BALL, rows), engine="embedded")
    expected = cp.Problem(cp.Minimize(cp.mean(cp.pos(1 - rows @ z))), [cp.norm1(z) <= 2]).solve(cp.CLARABEL)
    assert (result.method, result.status) == ("variance_reduced", "optimal")
    assert result.objective == pytest.approx(expected, rel=2e-6)


def test_without_time_for_a_last_pass_the_objective_is_the_estimate_from_the_subsample():
    stops = []

    def stop_from_then_on(batch):
        if stops:
            raise Stop(fw.Status.TIME_LIMIT)

    rows = rows_of("plain")
    result = fw.solve(
        problem_of(rows, loss=squared(stop_from_then_on)),
        engine="embedded",
        callback=lambda progress: stops.append(progress) if progress.iteration == 12 else None,
    )
    assert (result.status, result.objective_is_exact) == ("time_limit", False)
    assert "the method's own last estimate" in result.summary()
    assert result.objective == pytest.approx(problem_of(rows).oracle().value(result.decision), rel=0.01)


def test_a_subsample_follows_the_weights():
    rows, weights = rows_of("plain"), np.random.default_rng(1).lognormal(0, 2, COUNT)
    result = fw.solve(problem_of(rows, weights=weights), engine="embedded")
    assert result.objective == pytest.approx(optimum(rows, 0.2, weights), rel=2e-6)


def test_variance_reduction_reads_fewer_rows_than_the_corrective_method():
    generator, read = np.random.default_rng(0), {}
    rows = generator.standard_normal((40_000, 30)) + generator.uniform(-0.3, 0.3, 30)
    for method in ("auto", "corrective"):
        seen = []
        loss = squared(lambda batch, seen=seen: seen.append(len(batch)))
        fw.solve(fw.Problem(loss, fw.sets.Ball(30, 2, norm=1), rows), engine="embedded", method=method)
        read[method] = sum(seen)
    assert read["auto"] < read["corrective"] / 2


def test_a_discrete_set_with_many_scenarios_gets_its_proven_optimum(engine):
    rows = rows_of("plain")
    result = fw.solve(fw.Problem(logistic(), fw.sets.ChooseK(SIZE, 2), rows), engine=engine, prove=True)
    pairs = [np.logaddexp(0, -rows[:, [a, b]].sum(axis=1)).mean() for a in range(SIZE) for b in range(a)]
    assert (result.method, result.status) == ("variance_reduced", "optimal")
    assert result.objective == pytest.approx(min(pairs))


@pytest.mark.julia
def test_variance_reduction_works_with_an_lmo_in_julia():
    rows, ball = rows_of("plain"), fw.bridge.lmo("LpNormBallLMO", 2.0, p=1, dimension=SIZE)
    result = fw.solve(fw.Problem(squared(), ball, rows))
    assert (result.method, result.engine) == ("variance_reduced", "julia")
    assert result.objective == pytest.approx(optimum(rows, 0), rel=2e-6)


def test_variance_reduction_is_refused_where_it_does_not_apply():
    problem = fw.Problem(logistic(), BALL, rows_of("plain"), fw.ChiSquared(0.1))
    with pytest.raises(fw.errors.UnsupportedError, match="Wasserstein ball or none"):
        fw.solve(problem, method="variance_reduced")


def test_memory_mapped_scenarios_of_single_precision_are_subsampled(tmp_path):
    rows = np.asfortranarray(rows_of("plain"), np.float32)
    np.save(tmp_path / "rows.npy", rows)
    result = fw.solve(problem_of(np.load(tmp_path / "rows.npy", mmap_mode="r")), engine="embedded")
    assert result.objective == pytest.approx(optimum(rows.astype(float), 0.2), rel=2e-6)


def test_the_default_batches_grow_and_momentum_nears_the_optimum():
    rows, seen = rows_of("plain"), []
    problem = problem_of(rows, loss=squared(lambda batch: seen.append(len(batch))))
    sizes = []
    result = fw.solve(
        problem,
        engine="embedded",
        method="momentum",
        max_iterations=400,
        callback=lambda _: sizes.append(seen[-1]),
    )
    assert sizes[10] < sizes[100] < sizes[-1] < COUNT
    assert result.objective < optimum(rows, 0.2) * 1.001


@pytest.mark.julia
@pytest.mark.parametrize("method", ["stochastic", "momentum"])
def test_both_engines_take_the_same_iterates_and_gap_estimates(method):
    problem = problem_of(rows_of("plain"))
    ours, julia = (
        fw.solve(problem, engine=e, method=method, max_iterations=60) for e in ("embedded", "julia")
    )
    assert julia.relaxed == pytest.approx(ours.relaxed, abs=1e-12)
    assert julia.history["gap"] == pytest.approx(ours.history["gap"], abs=1e-12)


def test_the_gap_estimate_lies_between_the_error_and_the_true_gap_and_is_called_an_estimate(engine):
    problem, points = problem_of(rows_of("plain"), 0), []
    result = fw.solve(problem, engine=engine, method="momentum", max_iterations=300, callback=points.append)
    oracle = problem.oracle()
    gradients = [oracle(each.point).grad_z for each in points[200:]]
    gaps = [
        slope @ each.point + 2 * np.abs(slope).max()
        for slope, each in zip(gradients, points[200:], strict=True)
    ]
    assert np.isfinite(result.history["gap"]).all()
    errors = [oracle(each.point).value - optimum(rows_of("plain"), 0) for each in points[200::20]]
    assert np.mean(errors) < result.history["gap"][200:].mean() < np.mean(gaps)
    assert np.isnan(result.history["bound"]).all()
    assert "is an estimate" in result.summary()


def test_a_stochastic_run_stops_once_its_gap_estimates_meet_the_tolerance(engine):
    rows = rows_of("plain")
    result = fw.solve(problem_of(rows, 0), engine=engine, method="momentum", tolerance=0.2)
    assert result.status in ("converged", "optimal")
    assert 20 <= result.iterations < 1000
    assert result.objective < 1.2 * optimum(rows, 0)


def test_a_constant_added_to_the_objective_does_not_stop_a_stochastic_run_early():
    target = np.array([0.2, 0.3, 0.5])
    result = fw.minimize(
        lambda x: 1e9 + ((x - target) ** 2).sum(),
        lambda x: 2 * (x - target),
        fw.sets.Simplex(3),
        engine="embedded",
        method="momentum",
    )
    assert result.status == "iteration_limit"


def published(epsilon, **options):
    costs = np.random.default_rng(0).gamma(4, 1, (40, 30))
    problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(30), costs, fw.Wasserstein(0.5, epsilon=epsilon))
    options |= {"estimator": "plain", "method": "momentum", "multiplier": "joint", "max_iterations": 60}
    return fw.solve(problem, engine="embedded", **options)


def test_the_summary_says_when_the_weights_of_the_plain_estimator_collapse():
    assert "weights collapsed onto 1 of its 32 draws" in published(1e-5).summary()
    assert "collapsed" not in published(10.0).summary()


def test_the_plot_keeps_a_smoothed_objective_apart_from_the_bound_of_the_true_one():
    result, figure = published(1e-3), matplotlib.figure.Figure()
    ax = fw.plots.convergence(result, figure.add_subplot())
    assert [line.get_label() for line in ax.lines] == ["proven lower bound", "the decision"]
    assert np.array_equal(figure.axes[1].lines[0].get_ydata(), result.history["value"])
    assert "its gap estimate" in [text.get_text() for text in ax.get_legend().get_texts()]
