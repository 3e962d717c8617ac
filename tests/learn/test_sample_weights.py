"""The references are scikit-learn's own fits, repeated rows and cvxpy."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import linear_model, svm
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pyfw_wdro as fw
from pyfw_wdro import learn

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")

CLASSIFIERS = [learn.LogisticRegression, learn.LinearSVC]
MODELS = [learn.LinearRegression, learn.QuantileRegression, *CLASSIFIERS]
ESTIMATORS = [*MODELS, learn.Portfolio, learn.Newsvendor, learn.Weber]
COUNTS = np.random.default_rng(1).integers(0, 5, 60)
SKEWED = np.random.default_rng(1).lognormal(0, 1.5, 60)


def table(kind, count=60):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(count, 3))
    y = X @ [1, -2, 0.5] + 2 * generator.normal(size=count)
    if kind in MODELS:
        return X, np.sign(y) if kind in CLASSIFIERS else y
    return X + 5, np.abs(y)


def lasso(size):
    return fw.sets.Ball(size, 0.7, norm=1)


def test_radius_0_is_scikit_learns_own_weighted_fit():
    X, y = table(learn.LinearRegression)
    classes = np.digitize(y, [-1, 1])
    exact = {"C": 1e12, "tol": 1e-10, "max_iter": 10_000}
    pairs = [
        (learn.LinearRegression(0), linear_model.LinearRegression(), y),
        (learn.QuantileRegression(0, quantile=0.8), linear_model.QuantileRegressor(quantile=0.8, alpha=0), y),
        (learn.LogisticRegression(0), linear_model.LogisticRegression(**exact), y > 0),
        (learn.LinearSVC(0), svm.SVC(kernel="linear", C=100, tol=1e-6), y > 0),
    ]
    for ours, theirs, target in pairs:
        fits = [each.fit(X, target, sample_weight=SKEWED) for each in (ours, theirs)]
        assert fits[0].coef_ == pytest.approx(fits[1].coef_, abs=2e-3)
        assert fits[0].intercept_ == pytest.approx(fits[1].intercept_, abs=2e-3)
    fits = [each.fit(X, classes, sample_weight=SKEWED) for each in pairs[2][:2]]
    assert fits[0].predict_proba(X) == pytest.approx(fits[1].predict_proba(X), abs=1e-3)


SETTINGS = {
    "order 1": {"order": 1},
    "order 2": {"order": 2},
    "order inf": {"order": np.inf},
    "KL": {"ambiguity": fw.KullbackLeibler(0.1)},
    "lasso": {"constraint": lasso},
}
# At order 1, the worst case of least squares is infinite, and that of the Weber point is only estimated.
PAIRS = [
    (kind, name)
    for kind in ESTIMATORS
    for name in SETTINGS
    if name != "order 1" or kind not in (learn.LinearRegression, learn.Weber)
]


@pytest.mark.parametrize(("kind", "name"), PAIRS)
def test_whole_weights_equal_repeated_rows_under_a_given_metric(kind, name):
    (X, y), parameters = table(kind), SETTINGS[name]
    weighted, repeated = (kind(0.2, metric=[1.0, 2.0, 0.5], **parameters) for _ in range(2))
    weighted.fit(X, y, sample_weight=COUNTS)
    rows = X.repeat(COUNTS, axis=0), y.repeat(COUNTS)
    repeated.fit(*rows)
    assert weighted.objective_ == pytest.approx(repeated.objective_, rel=1e-5)
    assert weighted.coef_ == pytest.approx(repeated.coef_, abs=0.02)
    assert weighted.score(X, y, sample_weight=COUNTS) == pytest.approx(weighted.score(*rows))


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("radius", [0.1, "auto"])
def test_rows_of_weight_0_and_the_scale_of_the_weights_change_nothing(kind, radius):
    (X, y), kept = table(kind), COUNTS > 0
    without = kind(radius).fit(X[kept], y[kept], sample_weight=COUNTS[kept])
    X[~kept], y[~kept] = 1e15, 7  # for a classifier, 7 would be a third class
    fit = kind(radius).fit(X, y, sample_weight=COUNTS * 2.0**-600)
    assert (fit.radius_, fit.objective_) == pytest.approx((without.radius_, without.objective_), rel=1e-5)
    assert fit.coef_ == pytest.approx(without.coef_, abs=5e-3)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_equal_weights_are_no_weights(kind):
    X, y = table(kind)
    assert np.array_equal(kind().fit(X, y, sample_weight=[3] * len(X)).coef_, kind().fit(X, y).coef_)


def test_the_default_metric_is_the_weighted_unbiased_variance():
    X, y = table(learn.LinearRegression)
    for weights in (SKEWED, SKEWED**4):  # the second has under five effective rows
        variances = np.cov(X.T, aweights=weights).diagonal()
        default, given = (
            learn.LinearRegression(**more).fit(X, y, sample_weight=weights)
            for more in ({}, {"metric": variances})
        )
        assert default.objective_ == pytest.approx(given.objective_, rel=1e-6)


def test_the_groups_of_a_superquantile_count_the_rows_of_weight_0_too():
    (X, y), groups, kept = table(learn.LinearRegression), np.arange(60) % 4, COUNTS > 0
    fits = [
        learn.LinearRegression(ambiguity=fw.Superquantile(0.5, groups=groups[rows])).fit(
            X[rows], y[rows], sample_weight=COUNTS[rows]
        )
        for rows in (slice(None), kept)
    ]
    assert fits[0].objective_ == pytest.approx(fits[1].objective_, rel=1e-6)


def least(kind, X, y, probabilities, unit, limits=lambda w: []):
    """The least weighted loss, which is about `unit`."""
    w, b, weights = cp.Variable(X.shape[1]), cp.Variable(), probabilities / unit
    scores = X @ w + b
    losses = {
        learn.LinearRegression: cp.square(y - scores),
        learn.QuantileRegression: cp.abs(y - scores) / 2,
        learn.LogisticRegression: cp.logistic(-cp.multiply(y, scores)),
        learn.LinearSVC: cp.pos(1 - cp.multiply(y, scores)),
    }[kind]
    return unit * cp.Problem(cp.Minimize(weights @ losses), limits(w)).solve(cp.CLARABEL)


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("weight", [1e-3, 1e3, 1e6])
@pytest.mark.parametrize("size", [1e12, -1e12])
def test_an_enormous_feature_of_any_weight_leaves_the_fit_at_its_optimum(kind, weight, size):
    """Its row costs nothing, at the price of a sign or a zero for that coefficient."""
    (X, y), weights = table(kind), np.r_[weight, SKEWED[1:]]
    X[0, 1] = size
    fit = kind(0).fit(X, y, sample_weight=weights)

    def limits(w):
        return [y[0] * np.sign(size) * w[1] >= 0 if kind in CLASSIFIERS else w[1] == 0]

    optimum = least(kind, X[1:], y[1:], weights[1:] / weights.sum(), fit.objective_, limits)
    assert fit.objective_ == pytest.approx(optimum, rel=1e-5)


@pytest.mark.parametrize("kind", MODELS)
def test_a_majority_of_outliers_of_negligible_weight_is_as_good_as_absent(kind):
    X, y = table(kind, 200)
    alone = kind(0).fit(X[:60], y[:60], sample_weight=SKEWED)
    X[60:] += 1e12
    fit = kind(0).fit(X, y, sample_weight=np.r_[SKEWED, np.full(140, 1e-40)])
    assert fit.objective_ == pytest.approx(alone.objective_, rel=1e-5)


@pytest.mark.parametrize("kind", [learn.LinearRegression, learn.QuantileRegression, learn.LinearSVC])
def test_rows_with_nearly_all_the_weight_act_as_constraints_on_the_fit_to_the_others(kind):
    (X, y), weights = table(kind), np.r_[1e9, 1e9, np.ones(58)]
    fit = kind(0).fit(X, y, sample_weight=weights)
    w, b = cp.Variable(3), cp.Variable()
    scores = X @ w + b
    if kind is learn.LinearSVC:
        losses, exact = cp.pos(1 - cp.multiply(y, scores)), cp.multiply(y, scores)[:2] >= 1
    else:
        losses = cp.square(y - scores) if kind is learn.LinearRegression else cp.abs(y - scores) / 2
        exact = scores[:2] == y[:2]
    optimum = cp.Problem(cp.Minimize(cp.sum(losses[2:])), [exact]).solve(cp.CLARABEL)
    assert fit.objective_ * weights.sum() == pytest.approx(optimum, rel=1e-5)


def test_a_pipeline_and_a_search_pass_the_weights_on():
    X, y = table(learn.LinearRegression)
    alone = learn.LinearRegression().fit(X, y, sample_weight=SKEWED)
    steps = make_pipeline(StandardScaler(), learn.LinearRegression())
    search = GridSearchCV(steps, {"linearregression__radius": [0.1]}, cv=2)
    search.fit(X, y, linearregression__sample_weight=pd.Series(SKEWED))
    assert search.predict(X) == pytest.approx(alone.predict(X), abs=1e-3)


@pytest.mark.parametrize("kind", [learn.QuantileRegression, learn.LinearSVC, learn.Newsvendor])
def test_metadata_routing_weighs_both_the_fits_and_the_scores_of_a_search(kind):
    X, y = table(kind)
    with sklearn.config_context(enable_metadata_routing=True):
        model = kind().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        # In scikit-learn 1.6, a pipeline must itself ask for the weights of its score.
        pipeline = make_pipeline(model).set_score_request(sample_weight=True)
        search = GridSearchCV(pipeline, {f"{kind.__name__.lower()}__radius": [0.1]}, cv=KFold(2))
        search.fit(X, y, sample_weight=SKEWED)
    fit = kind().fit(X[30:], y[30:], sample_weight=SKEWED[30:])
    expected = fit.score(X[:30], y[:30], sample_weight=SKEWED[:30])
    assert search.cv_results_["split0_test_score"][0] == pytest.approx(expected)
    assert expected != pytest.approx(fit.score(X[:30], y[:30]))


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, 1], "shape"), (-SKEWED, "negative"), (SKEWED * np.nan, "nan"), (0 * SKEWED, "zero")],
)
def test_bad_weights_are_refused_by_name(weights, message):
    for kind in (learn.LinearRegression, learn.Newsvendor):
        with pytest.raises(fw.errors.InputError, match=f"sample_weight.*{message}"):
            kind().fit(*table(kind), sample_weight=weights)


def test_weights_that_leave_one_class_are_refused():
    X, y = table(learn.LinearSVC)
    with pytest.raises(fw.errors.InputError, match="one class in the rows of positive weight"):
        learn.LinearSVC().fit(X, y, sample_weight=y > 0)
