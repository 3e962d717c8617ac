import numpy as np
import pandas as pd
import pytest
from labelled import DAYS, FRAME, MIXED, NAMES, SIMPLEX, mistyped, mixed, refused
from sklearn.model_selection import GridSearchCV, train_test_split

import pyfw_wdro as fw
from pyfw_wdro import learn
from pyfw_wdro.scenarios.table import Table

OPTIONS = {"engine": "embedded"}
RETURNS = (FRAME - FRAME.mean()) / 100 + 0.002
TARGET = FRAME @ [1.0, -2.0, 0.5, 0.0] + np.random.default_rng(1).normal(size=30)
WEIGHTS = pd.Series(np.random.default_rng(2).uniform(0, 1, 30), DAYS)
VARIANCES, CAPS = np.array([9.0, 0.1, 25.0, 1.0]), np.array([0.3, 0.9, 0.2, 0.6])


def shuffled(given):
    return given.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        (learn.Portfolio, lambda row: {"metric": row(VARIANCES / 1e4)}),
        (learn.Portfolio, lambda row: {"constraint": fw.models.portfolios(4, row(CAPS))}),
        (
            learn.Portfolio,
            lambda row: {
                "constraint": fw.sets.Constrained(
                    SIMPLEX, [fw.constraints.Linear(row([0, 0, 1, 0]), upper=0.05)]
                )
            },
        ),
        (learn.Newsvendor, lambda row: {"overage": row(CAPS), "underage": row(VARIANCES)}),
        (learn.Weber, lambda row: {"metric": row(VARIANCES)}),
        (learn.LinearRegression, lambda row: {"metric": row(VARIANCES)}),
        (learn.LinearRegression, lambda row: {"constraint": fw.sets.Box(-1, row(CAPS))}),
        (learn.LinearRegression, lambda row: {"constraint": fw.sets.Space(4, row(-CAPS))}),
        (learn.QuantileRegression, lambda row: {"metric": row(VARIANCES)}),
        (learn.LogisticRegression, lambda row: {"metric": row(VARIANCES)}),
    ],
)
def test_an_estimator_matches_parameters_targets_weights_and_test_data(kind, parameters):
    X = RETURNS if kind is learn.Portfolio else FRAME
    y = TARGET.abs() if kind is not learn.LogisticRegression else TARGET.median() < TARGET
    arrays = X.to_numpy(), y.to_numpy(), WEIGHTS.to_numpy()
    found = kind(options=OPTIONS, **parameters(mixed)).fit(X, y[::-1], shuffled(WEIGHTS))
    wanted = kind(options=OPTIONS, **parameters(np.array)).fit(*arrays)
    assert found.coef_ == pytest.approx(wanted.coef_, abs=1e-4)
    assert found.predict(X[MIXED]) == pytest.approx(wanted.predict(arrays[0]), abs=1e-3)
    assert found.score(X[MIXED], shuffled(y), WEIGHTS[::-1]) == pytest.approx(wanted.score(*arrays), rel=1e-3)
    with refused():
        found.predict(mistyped(X))
    with refused("'w(ni|in)d'"):
        kind(options=OPTIONS, **parameters(mixed)).fit(mistyped(X), y)
    with refused("labels none"):
        found.fit(X, y, WEIGHTS.shift(1, "D"))


@pytest.mark.parametrize(
    "spelt",
    [
        lambda frame: frame,
        lambda frame: frame.reset_index(names="date"),
        lambda frame: frame.rename(lambda day: f"{day:%Y-%m-%d}"),
        lambda frame: frame.rename(lambda day: day.date()),
        lambda frame: frame.set_axis(frame.index.astype("date32[pyarrow]")),
        lambda frame: frame.set_axis(pd.MultiIndex.from_product([["fund"], frame.index])),
    ],
    ids=["index", "column", "text", "date", "arrow", "levels"],
)
def test_the_folds_of_a_portfolio_follow_the_dates_of_a_frame(spelt):
    found = learn.Portfolio("auto", level=0.8, options=OPTIONS).fit(spelt(shuffled(RETURNS)))
    wanted = learn.Portfolio("auto", level=0.8, options=OPTIONS).fit(RETURNS.to_numpy())
    assert found.result_.held_out.losses == pytest.approx(wanted.result_.held_out.losses, abs=1e-4)
    assert found.result_.labels == tuple(NAMES)
    assert found.predict(spelt(RETURNS)) == pytest.approx(RETURNS @ found.coef_)


def test_a_portfolio_takes_the_probabilities_of_a_table():
    table = Table(RETURNS.to_numpy(), NAMES, weights=WEIGHTS.to_numpy())
    wanted = learn.Portfolio(options=OPTIONS).fit(RETURNS, sample_weight=WEIGHTS)
    frame = RETURNS.assign(probability=WEIGHTS / WEIGHTS.sum())
    for given in (table, frame):
        found = learn.Portfolio(options=OPTIONS).fit(given)
        assert found.coef_ == pytest.approx(wanted.coef_, abs=1e-6)
        assert found.predict(frame[:5]) == pytest.approx(wanted.predict(RETURNS[:5]), abs=1e-6)


def test_rows_go_by_position_where_a_pipeline_or_a_search_has_left_labels_on_one_side():
    X, _, y, _ = train_test_split(FRAME.reset_index(drop=True), TARGET.reset_index(drop=True), random_state=0)
    wanted = learn.LinearRegression(options=OPTIONS).fit(X, y).coef_
    for rows in (X.to_numpy(), X.reset_index(drop=True)):
        assert learn.LinearRegression(options=OPTIONS).fit(rows, y).coef_ == pytest.approx(wanted)
    search = GridSearchCV(
        learn.LinearRegression(options=OPTIONS), {"radius": [0.1]}, cv=2, error_score="raise"
    )
    search.fit(FRAME, TARGET, sample_weight=pd.Series(WEIGHTS.to_numpy()))
    alone = learn.LinearRegression(options=OPTIONS).fit(FRAME, TARGET, WEIGHTS)
    assert search.best_estimator_.coef_ == pytest.approx(alone.coef_)


def test_an_estimators_result_names_the_columns_that_were_left_out():
    fitted = learn.Portfolio(radius=0.1, options=OPTIONS).fit(RETURNS.assign(note="checked"))
    assert "left out 'note' (text)" in fitted.result_.reading
