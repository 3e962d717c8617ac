import itertools

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from conic import worst_case
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale
from sklearn.utils.estimator_checks import check_estimator

import pyfw_wdro as fw
from pyfw_wdro import learn

CANCER, DIABETES = datasets.load_breast_cancer(return_X_y=True), datasets.load_diabetes(return_X_y=True)
MODELS = [learn.LinearRegression, learn.QuantileRegression, learn.LogisticRegression, learn.LinearSVC]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [*MODELS, learn.Portfolio, learn.Newsvendor, learn.Weber])
def test_each_estimator_passes_scikit_learns_checks(kind):
    reason = (
        "The default metric estimates variances with the effective number of rows, which repeating them raises. "
        "The check also asks for 7 digits of the predictions, and a fit ends at 6 digits of the objective."
    )
    expected = {"check_sample_weight_equivalence_on_dense_data": reason}
    outcomes = check_estimator(kind(), on_fail=None, expected_failed_checks=expected)
    assert len(outcomes) > 30
    assert "check_sample_weights_shape" in {each["check_name"] for each in outcomes}
    assert not [(each["check_name"], each["exception"]) for each in outcomes if each["status"] == "failed"]


def least(objective, *limits):
    return cp.Problem(cp.Minimize(objective), list(limits)).solve(cp.CLARABEL)


def test_order_1_logistic_regression_is_the_log_loss_plus_a_norm():
    (X, y), w, b = (scale(CANCER[0]), 2 * CANCER[1] - 1), cp.Variable(30), cp.Variable()
    optimum = least(cp.mean(cp.logistic(-cp.multiply(y, X @ w + b))) + 0.1 * cp.norm(w))
    model = learn.LogisticRegression(0.1, order=1, metric="identity").fit(X, y)
    reached = np.logaddexp(0, -y * model.decision_function(X)).mean() + 0.1 * np.linalg.norm(model.coef_)
    assert (reached, model.objective_) == pytest.approx((optimum, optimum), rel=1e-6)
    assert reached == pytest.approx(0.24592, abs=5e-6)


def test_order_2_least_squares_is_the_root_mean_square_plus_a_norm():
    (X, y), w, b = map(scale, DIABETES), cp.Variable(10), cp.Variable()
    optimum = least(cp.norm(X @ w + b - y) / np.sqrt(len(y)) + 0.1 * cp.norm(w)) ** 2
    model = learn.LinearRegression(0.1, metric="identity").fit(X, y)
    reached = (np.sqrt(np.mean((model.predict(X) - y) ** 2)) + 0.1 * np.linalg.norm(model.coef_)) ** 2
    assert (reached, model.objective_) == pytest.approx((optimum, optimum), rel=1e-6)
    assert reached == pytest.approx(0.55845, abs=5e-6)


@pytest.mark.parametrize("radius", [0.01, 0.3, 5])
def test_the_svm_and_quantile_regression_reach_their_conic_optima(radius):
    (X, y), w, b = (scale(CANCER[0]), 2 * CANCER[1] - 1), cp.Variable(30), cp.Variable()
    optimum = least(cp.mean(cp.pos(1 - cp.multiply(y, X @ w + b))) + radius * cp.norm(w))
    assert learn.LinearSVC(radius, metric="identity").fit(X, y).objective_ == pytest.approx(optimum, rel=1e-5)
    (X, y), w = DIABETES, cp.Variable(10)
    residual, size = y - X @ w - b, cp.norm(cp.multiply(X.std(axis=0, ddof=1), w))
    optimum = least(cp.mean(cp.maximum(0.8 * residual, -0.2 * residual)) + radius * 0.8 * size)
    assert learn.QuantileRegression(radius, quantile=0.8, order=1).fit(X, y).objective_ == pytest.approx(
        optimum, rel=1e-5
    )


def test_radius_0_is_scikit_learns_own_fit():
    assert learn.LinearRegression(0).fit(*DIABETES).coef_ == pytest.approx(
        linear_model.LinearRegression().fit(*DIABETES).coef_, abs=0.5
    )
    X, y = datasets.load_iris(return_X_y=True)
    theirs = linear_model.LogisticRegression(C=1e12, tol=1e-10, max_iter=10_000).fit(X[:, 1:2], y)
    assert learn.LogisticRegression(0).fit(X[:, 1:2], y).predict_proba(X[:, 1:2]) == pytest.approx(
        theirs.predict_proba(X[:, 1:2]), abs=1e-4
    )


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("radius", [0.1, "auto"])
def test_features_times_1000_change_no_prediction(kind, radius):
    X, y = CANCER if kind in MODELS[2:] else DIABETES
    first, second = (kind(radius).fit(factor * X, y).predict(factor * X) for factor in (1, 1000))
    assert first == pytest.approx(second, rel=1e-3 if kind is learn.QuantileRegression else 1e-9)


CONSTRAINTS = {
    "lasso": (lambda n: fw.sets.Ball(n, 0.7, norm=1), lambda w: [cp.norm1(w) <= 0.7]),
    "sparse": (lambda n: fw.sets.KSparse(n, 3, 0.2), lambda w: [cp.norm1(w) <= 0.6, cp.norm_inf(w) <= 0.2]),
    "nonnegative": (lambda n: fw.sets.Space(n, lower=0), lambda w: [w >= 0]),
}


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_any_set_constrains_the_coefficients_and_leaves_the_intercept_free(name, engine):
    X, y, w, b = scale(DIABETES[0]) + 3, scale(DIABETES[1]) + 50, cp.Variable(10), cp.Variable()
    optimum = (
        least(cp.norm(X @ w + b - y) / np.sqrt(len(y)) + 0.1 * cp.norm(w), *CONSTRAINTS[name][1](w)) ** 2
    )
    options = {} if name == "nonnegative" else {"engine": engine}
    model = learn.LinearRegression(
        0.1, metric="identity", constraint=CONSTRAINTS[name][0], options=options
    ).fit(X, y)
    assert model.objective_ == pytest.approx(optimum, rel=2e-6)
    assert (*model.coef_, model.intercept_) == pytest.approx((*w.value, float(b.value)), abs=5e-3)


def test_a_limit_on_the_features_finds_the_best_subset():
    X, y = scale(DIABETES[0])[:, :6], scale(DIABETES[1])
    limit = fw.sets.Constrained(fw.sets.Box(-np.ones(6), 1), [fw.constraints.Cardinality(2)])
    model = learn.LinearRegression(constraint=limit).fit(X, y)
    subsets = {
        pair: learn.LinearRegression().fit(X[:, pair], y).objective_
        for pair in itertools.combinations(range(6), 2)
    }
    assert tuple(np.flatnonzero(model.coef_)) == min(subsets, key=subsets.get)
    assert model.objective_ == pytest.approx(min(subsets.values()), rel=1e-5)


@pytest.mark.julia
def test_a_julia_lmo_constrains_the_coefficients():
    X, y = scale(CANCER[0]), CANCER[1]
    sets = fw.bridge.lmo("KSparseLMO", 3, 1.0, dimension=30), fw.sets.KSparse(30, 3)
    search = GridSearchCV(learn.LogisticRegression(constraint=sets[0]), {"radius": [0.05]}, cv=2).fit(X, y)
    assert search.best_estimator_.result_.engine == "julia"
    ours = learn.LogisticRegression(0.05, constraint=sets[1], options={"engine": "embedded"}).fit(X, y)
    assert search.best_estimator_.objective_ == pytest.approx(ours.objective_, rel=2e-6)


@pytest.mark.parametrize("kind", MODELS[2:])
def test_pipelines_searches_frames_and_any_two_labels_work(kind):
    frame, labels = pd.DataFrame(CANCER[0]).add_prefix("x"), pd.Series(CANCER[1]).map({0: "ill", 1: "well"})
    steps = make_pipeline(StandardScaler().set_output(transform="pandas"), kind())
    search = GridSearchCV(steps, {f"{kind.__name__.lower()}__radius": [0.02, 5]}, cv=3).fit(frame, labels)
    assert (search.best_estimator_[-1].radius_, search.best_estimator_[-1].feature_names_in_[0]) == (
        0.02,
        "x0",
    )
    assert np.mean(search.predict(frame) == labels) > 0.97


def test_auto_copes_with_rows_that_are_sorted_by_class():
    X, y = datasets.load_iris(return_X_y=True)
    model = learn.LogisticRegression("auto").fit(X, y)
    assert model.score(X, y) > 0.95
    assert model.result_.held_out.losses.shape[1] == 150


def test_the_portfolio_and_the_newsvendor_match_their_conic_models():
    rows, z = np.random.default_rng(0).gamma(3, 1, (20, 2)), cp.Variable(2, nonneg=True)
    ball, costs = (
        fw.Wasserstein(0.3, metric="scaled"),
        {"overage": np.ones(2), "underage": np.array([2.0, 5])},
    )
    seller = learn.Newsvendor(0.3, **costs).fit(rows)
    assert seller.objective_ == pytest.approx(
        worst_case(fw.losses.Newsvendor(**costs), rows, ball, z), rel=1e-5
    )
    assert seller.score(rows) == pytest.approx(
        -np.maximum(seller.coef_ - rows, [2, 5] * (rows - seller.coef_)).sum(axis=1).mean()
    )
    optimum = worst_case(fw.losses.MeanCVaR(fw.losses.Linear()), -rows, ball, z, [cp.sum(z) == 1])
    assert learn.Portfolio(0.3, metric="scaled").fit(rows).objective_ == pytest.approx(optimum, rel=1e-5)


def test_the_weber_point_matches_its_closed_form_under_the_identity_metric():
    generator, z = np.random.default_rng(0), cp.Variable(2)
    places, weights = generator.normal(500, 10, (25, 2)), generator.uniform(1, 3, 25)
    optimum = least(weights @ cp.norm(places - np.ones((25, 1)) @ z[None], axis=1) / 25) + 2 * np.sqrt(
        np.mean(weights**2)
    )
    model = learn.Weber(2, metric="identity").fit(places, weights)
    assert model.objective_ == pytest.approx(optimum, rel=1e-6)
    assert model.coef_ == pytest.approx(z.value, abs=0.02)


def test_a_support_is_in_the_features_own_units_although_other_fits_centre_them():
    X, y = DIABETES[0][:40, :2] + 100, scale(DIABETES[1][:40])
    bounds = np.r_[X.min(axis=0), y.min()], np.r_[X.max(axis=0), y.max()]
    for ambiguity in (fw.MMD(0.05, support=bounds, points=20), fw.KullbackLeibler(0.1)):
        model = learn.LinearRegression(ambiguity=ambiguity).fit(X, y)
        problem = fw.Problem(fw.losses.Squared(), fw.sets.Space(3), np.column_stack([X, y]), ambiguity)
        assert problem.oracle()([*model.coef_, model.intercept_]).value == pytest.approx(model.objective_)


def test_a_fit_that_stops_early_warns():
    with pytest.warns(ConvergenceWarning, match="limit"):
        learn.LogisticRegression(options={"max_iterations": 1}).fit(*CANCER)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("norm", [2, np.inf])
def test_order_infinity_moves_each_row_against_the_model_by_the_radius(kind, norm):
    X, y = (
        (scale(CANCER[0])[:150, :5], 2 * CANCER[1][:150] - 1) if kind in MODELS[2:] else map(scale, DIABETES)
    )
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    scores, shift = X @ w + b, 0.2 * cp.norm(w, 2 if norm == 2 else 1)
    losses = {
        learn.LinearRegression: cp.square(cp.abs(y - scores) + shift),
        learn.QuantileRegression: (cp.abs(y - scores) + shift) / 2,
        learn.LogisticRegression: cp.logistic(shift - cp.multiply(y, scores)),
        learn.LinearSVC: cp.pos(1 + shift - cp.multiply(y, scores)),
    }[kind]
    model = kind(0.2, order=np.inf, norm=norm, metric="identity").fit(X, y)
    assert model.objective_ == pytest.approx(least(cp.mean(losses)), rel=1e-5)


def test_moments_give_scarfs_order_and_the_mean_deviation_portfolio():
    generator, z = np.random.default_rng(0), cp.Variable(3, nonneg=True)
    rows, weights = generator.gamma(9, [1, 1.1, 1.2], (40, 3)), generator.uniform(0, 1, 40)
    mean, covariance = np.average(rows, 0, weights), np.cov(rows.T, aweights=weights, bias=True)
    seller = learn.Newsvendor(underage=4, ambiguity=fw.Moments()).fit(rows[:, :1], sample_weight=weights)
    assert seller.coef_[0] == pytest.approx(mean[0] + np.sqrt(covariance[0, 0]) * (2 - 1 / 2) / 2, rel=1e-3)
    investor = learn.Portfolio(level=0.9, ambiguity=fw.Moments(0, 4)).fit(rows, sample_weight=weights)
    deviation = cp.norm(np.linalg.cholesky(4 * covariance).T @ z)
    assert investor.objective_ == pytest.approx(least(3 * deviation - 2 * mean @ z, cp.sum(z) == 1), rel=1e-5)
    assert (seller.radius_, investor.radius_) == (1, 2)


def test_moments_refuse_a_model_with_labels_by_name():
    with pytest.raises(fw.errors.UnsupportedError, match=r"Moments needs.*Hinge"):
        learn.LinearSVC(ambiguity=fw.Moments()).fit(*CANCER)
