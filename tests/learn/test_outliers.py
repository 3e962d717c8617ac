"""Fits on data with outliers and in odd units.

A solver would fail on such data too, so each reference solves a tame problem with the same minimiser.
"""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

import pyfw_wdro as fw
from pyfw_wdro import learn
from pyfw_wdro.algorithms import lbfgs
from pyfw_wdro.planner import bulk

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

MODELS = {
    "hinge": learn.LinearSVC,
    "logistic": learn.LogisticRegression,
    "quantile": lambda radius, **more: learn.QuantileRegression(radius, order=1, **more),
    "squared": learn.LinearRegression,
}
CLASSIFIERS = ("hinge", "logistic")


def table(kind, count=40, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(count, 4))
    y = X @ [1, -2, 0.3, 0.5] + 2 * generator.normal(size=count)
    return X, np.where(y > np.median(y), 1.0, -1.0) if kind in CLASSIFIERS else y


def least(kind, X, y, count, radius=0.0, limits=lambda w, b: []):
    """The least objective over `count` rows, of which those not in `X` cost nothing; and its coefficients."""
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    scores, size = X @ w + b, radius * cp.norm(w)
    objective = {
        "hinge": cp.sum(cp.pos(1 - cp.multiply(y, scores))) / count + size,
        "logistic": cp.sum(cp.logistic(-cp.multiply(y, scores))) / count + size,
        "quantile": (cp.norm1(y - scores) / count + size) / 2,
        "squared": cp.norm(y - scores) / np.sqrt(count) + size,
    }[kind]
    value = cp.Problem(cp.Minimize(objective), limits(w, b)).solve(cp.CLARABEL)
    return value**2 if kind == "squared" else value, w.value


def in_the_limit(kind, X, y, outliers, radius=0.0, limits=lambda w, b: []):
    """A row with an enormous feature costs nothing, at the price of a sign or a zero for that coefficient."""
    kept = np.setdiff1d(np.arange(len(X)), [row for row, _ in outliers])

    def all_limits(w, b):
        scores = [(y[row], np.sign(X[row, column]) * w[column]) for row, column in outliers]
        signs = [label * score >= 0 if kind in CLASSIFIERS else score == 0 for label, score in scores]
        return signs + limits(w, b)

    return least(kind, X[kept], y[kept], len(X), radius, all_limits)[0]


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("radius", [0, 0.05])
@pytest.mark.parametrize("sizes", [[1e12], [-1e9], [1e9, 1e12, -1e10]])
def test_enormous_features_leave_the_fit_at_its_optimum(kind, radius, sizes):
    (X, y), outliers = table(kind), [(3, 1), (8, 0), (20, 3)][: len(sizes)]
    X[tuple(np.transpose(outliers))] = sizes
    model = MODELS[kind](radius, metric="identity").fit(X, y)
    assert model.objective_ == pytest.approx(in_the_limit(kind, X, y, outliers, radius), rel=1e-6)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("size", [1e2, 1e3, -1e4, 1e4])
def test_a_moderate_outlier_leaves_the_fit_at_its_optimum(kind, size):
    X, y = table(kind)
    X[3, 1] = size
    assert MODELS[kind](0).fit(X, y).objective_ == pytest.approx(least(kind, X, y, len(X))[0], rel=1e-5)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_row_in_other_units_is_a_constraint_on_the_coefficients(kind):
    X, y = table(kind)
    X[3] = -y[3] * np.array([1, -2, 0.3, 0.5])
    optimum, _ = least(kind, np.delete(X, 3, 0), np.delete(y, 3), 40, 0, lambda w, b: [y[3] * X[3] @ w >= 0])
    X[3] *= 1e8
    assert MODELS[kind](0).fit(X, y).objective_ == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("size", [1e4, -1e8, 1e12])
def test_the_size_of_an_outlying_target_does_not_move_the_median_regression(size):
    X, y = table("quantile")
    y[5] = 100 * np.sign(size)
    _, coefficients = least("quantile", X, y, len(X))
    y[5] = size
    assert learn.QuantileRegression(0).fit(X, y).coef_ == pytest.approx(coefficients, abs=1e-3)


def test_an_outlying_target_gives_the_least_squares_fit():
    X, y = table("squared")
    y[5] = 1e12
    exact = np.linalg.lstsq(np.column_stack([X, np.ones(40)]), y)[0]
    assert learn.LinearRegression(0).fit(X, y).coef_ == pytest.approx(exact[:4], rel=1e-5)


def test_the_size_of_an_outlying_demand_does_not_move_the_order():
    demands = np.random.default_rng(0).gamma(3, 1, (41, 2))
    demands[7, 0] = 1e12
    model = learn.Newsvendor(0, overage=1, underage=1).fit(demands)
    assert model.coef_ == pytest.approx(np.median(demands, axis=0), abs=1e-3)


@pytest.mark.parametrize("kind", MODELS)
def test_bounds_hold_exactly_beside_an_outlier(kind):
    X, y = table(kind)
    X[3, 0] = 1e10 * np.sign(y[3])
    model = MODELS[kind](0, constraint=lambda size: fw.sets.Space(size, lower=0)).fit(X, y)
    optimum = in_the_limit(kind, X, y, [(3, 0)], limits=lambda w, b: [w >= 0])
    assert model.objective_ == pytest.approx(optimum, rel=1e-6)
    assert model.coef_.min() == 0


@pytest.mark.parametrize("kind", MODELS)
def test_collinear_features_do_not_drift_beside_an_outlier(kind):
    X, y = table(kind, 150)
    X = np.column_stack([X[:, 0] > 0, X[:, 1:], X[:, 0] <= 0])
    X[3, 1] = 1e10
    model = MODELS[kind](0).fit(X, y)
    assert model.objective_ == pytest.approx(in_the_limit(kind, X, y, [(3, 1)]), rel=1e-6)
    assert np.abs(model.coef_).max() < 100


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_a_radius_in_the_datas_own_units_gives_the_same_fit(kind, unit):
    X, y = table(kind)
    model = MODELS[kind](0.05 * unit, metric="identity").fit(X * unit, y)
    assert model.objective_ == pytest.approx(least(kind, X, y, len(X), 0.05)[0], rel=1e-5)


@pytest.mark.parametrize("kind", MODELS)
def test_a_feature_far_smaller_than_the_radius_is_as_good_as_absent(kind):
    X, y = table(kind)
    model = MODELS[kind](0.05, metric="identity").fit(X * [1, 1, 1, 1e-9], y)
    assert model.objective_ == pytest.approx(least(kind, X[:, :3], y, len(X), 0.05)[0], rel=1e-5)


def test_a_sharp_corner_at_the_start_is_not_taken_for_the_optimum():
    """With 150 rows, the equal losses at the start have a deviation of 1e-16, which smooths nothing."""
    X, y = table("logistic", 150)
    X[3] *= -100 * y[3] * np.sign(X[3] @ [1, -2, 0.3, 0.5])
    optimum, _ = least("logistic", X / X.std(axis=0, ddof=1), y, len(X), 0.05)
    assert learn.LogisticRegression(0.05).fit(X, y).objective_ == pytest.approx(optimum, rel=1e-6)


def test_separable_classes_with_an_outlier_end_without_a_loss():
    X, _ = table("hinge")
    X[3, 1] = 1e12
    for kind in CLASSIFIERS:
        assert MODELS[kind](0).fit(X, X[:, 0] > 0).objective_ < 1e-9


def test_a_fit_that_is_cut_short_among_outliers_keeps_its_best_point():
    X, y = table("hinge")
    X[3, 1] = 1e9
    problem = fw.Problem(fw.losses.Hinge(), fw.sets.Space(5), np.column_stack([X, y]))
    optimum = in_the_limit("hinge", X, y, [(3, 1)])
    result = fw.solve(problem, max_iterations=60)
    assert result.status == "iteration_limit"
    assert optimum < result.objective <= result.history["value"].min() < 1


def test_a_fit_too_wide_for_space_dilation_does_not_claim_to_have_converged(monkeypatch):
    monkeypatch.setattr(lbfgs, "MOST_DILATED", 4)
    X, y = table("logistic")
    X[3, 1] = 1e4
    with pytest.warns(ConvergenceWarning, match="stalled"):
        learn.LogisticRegression(0).fit(X, y)


def test_sums_over_shards_find_the_bulk_of_the_rows():
    distributed = pytest.importorskip("distributed")
    rows = np.random.default_rng(0).normal(1000, 1, (80, 2))
    rows[[3, 50], 0] = 1e12
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.Client(processes=False, n_workers=1, **local):
        data = fw.Problem(fw.losses.Quantile(), fw.sets.Space(2), fw.Shards(rows, parts=2)).data
        spread = bulk.bulk_spread(data, bulk.rough_spread(data))
        centre = bulk.bulk_centre(data, spread)
    assert centre == pytest.approx(np.median(rows, axis=0), abs=0.3)
    assert 0.5 < spread.min() <= spread.max() < 2
