"""Fits against `dro` and against skwdro's entropic solver. Every worst case is that of our exact oracle."""

import sys
import warnings

import numpy as np
from common import in_turns, row, timed
from dro.linear_model.wasserstein_dro import WassersteinDRO
from sklearn import datasets
from sklearn.preprocessing import scale
from skwdro import linear_models

import pyfw_wdro as fw
from pyfw_wdro import learn

RADIUS = 0.1
warnings.simplefilter("ignore")


def data_sets():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    yield "breast cancer", True, scale(X), 2.0 * y - 1
    yield "diabetes", False, *map(scale, datasets.load_diabetes(return_X_y=True))
    X, y = datasets.make_classification(10_000, 50, n_informative=20, n_redundant=10, random_state=0)
    yield "10,000 × 50, classes", True, scale(X), 2.0 * y - 1
    X, y = datasets.make_regression(10_000, 50, n_informative=20, effective_rank=30, noise=2, random_state=0)
    yield "10,000 × 50, a target", False, scale(X), scale(y)


def ours(order):
    model = (learn.LogisticRegression if classes else learn.LinearRegression)(
        RADIUS, order=order, metric="identity"
    )
    return np.append(model.fit(X, y).coef_, model.intercept_)


def with_dro():
    model = WassersteinDRO(X.shape[1], "logistic" if classes else "ols")
    model.update({"eps": RADIUS if classes else RADIUS**2, "p": 2})
    model.fit(X, y)
    return np.append(model.theta, model.b)


def with_skwdro():
    model = (linear_models.LogisticRegression if classes else linear_models.LinearRegression)(rho=RADIUS).fit(
        X, y
    )
    return np.append(model.coef_, model.intercept_)


def against(peer, fit, order, repeats):
    loss, ball = (
        fw.losses.Logistic() if classes else fw.losses.Squared(),
        fw.Wasserstein(RADIUS, order=order, metric="identity"),
    )
    oracle = fw.Problem(loss, fw.sets.Space(X.shape[1] + 1), np.column_stack([X, y]), ball).oracle()
    (own, first), (other, second) = timed(lambda: ours(order), 9), timed(fit, 1, warm=False)
    if repeats > 1:
        (own, first), (other, second) = in_turns(lambda: ours(order), fit, repeats)
    row(
        name,
        order,
        own,
        peer,
        other,
        other / own,
        f"{oracle(first).value:.7f}",
        f"{oracle(second).value:.7f}",
    )


if __name__ == "__main__":
    row("data", "order", "ours, s", "peer", "its s", "ratio", "our worst case", "its worst case")
    for name, classes, X, y in data_sets():  # noqa: B007
        small = len(X) < 1000
        against("dro", with_dro, 1 if classes else 2, 41 if small else 1)
        if "dro" not in sys.argv and (small or "all" in sys.argv):
            against("skwdro", with_skwdro, 2, 1)
