"""Fits under KL, χ² and the superquantile against `dro`. Both objectives are those of our oracle."""

import numpy as np
from common import in_turns, row, timed
from dro.linear_model.chi2_dro import Chi2DRO
from dro.linear_model.cvar_dro import CVaRDRO
from dro.linear_model.kl_dro import KLDRO
from learning import data_sets

import pyfw_wdro as fw
from pyfw_wdro import learn

SETS = [
    (fw.KullbackLeibler(0.1), KLDRO, {"eps": 0.1}),
    (fw.ChiSquared(0.2), Chi2DRO, {"eps": 0.2}),
    (fw.Superquantile(0.5), CVaRDRO, {"alpha": 0.5}),
]


def ours():
    model = (learn.LogisticRegression if classes else learn.LinearRegression)(ambiguity=ambiguity).fit(X, y)
    return np.append(model.coef_, model.intercept_)


def theirs():
    model = peer(X.shape[1], "logistic" if classes else "ols")
    model.update(settings)
    model.fit(X, y)
    return np.append(model.theta, model.b)


row("data", "set", "ours, s", "dro, s", "ratio", "our objective over theirs")
for name, classes, X, y in data_sets():
    X = X[:, :10] if name == "breast cancer" else X  # with all 30 the classes part, and no fit is best
    for ambiguity, peer, settings in SETS:  # noqa: B007
        loss, small = fw.losses.Logistic() if classes else fw.losses.Squared(), len(X) < 1000
        oracle = fw.Problem(loss, fw.sets.Space(X.shape[1] + 1), np.column_stack([X, y]), ambiguity).oracle()
        own, first = timed(ours, 9)
        try:
            other, second = timed(theirs, 1, warm=False)
            if small:
                (own, first), (other, second) = in_turns(ours, theirs, 21)
        except Exception as error:
            row(name, type(ambiguity).__name__, own, type(error).__name__)
            continue
        row(
            name,
            type(ambiguity).__name__,
            own,
            other,
            other / own,
            f"{oracle(first).value / oracle(second).value - 1:+.1e}",
        )
