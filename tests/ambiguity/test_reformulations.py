"""The linear programs and Benders cuts that stand for a worst case, under scenario weights."""

import numpy as np
import pytest

import pyfw_wdro as fw

GENERATOR = np.random.default_rng(0)
ROWS, REPEATS = GENERATOR.uniform(1, 4, (9, 4)), np.array([1, 6, 1, 2, 1, 9, 1, 3, 1])
SITES = {"opening": GENERATOR.uniform(1, 3, 4), "serving": GENERATOR.uniform(0.2, 3, (4, 4))}
LOSSES = {
    "linear": fw.losses.Linear(),
    "tail": fw.losses.MeanCVaR(fw.losses.Linear(), 0.7),
    "features": fw.losses.MeanCVaR(fw.losses.Facility(**SITES), 0.7),
    "scenarios": fw.losses.Facility(**SITES, capacity=4.0, unmet_price=6),
}
BALLS = {
    "none": None,
    "order 2": fw.Wasserstein(0.5, metric="identity"),
    "order 1": fw.Wasserstein(2, order=1, norm=1, metric="identity", support=(0, 4.2)),
    "order inf": fw.Wasserstein(1, order=np.inf, norm=np.inf, metric="identity", support=(0, 4.2)),
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("ball", BALLS)
def test_whole_number_weights_give_the_optimum_and_the_bound_of_repeated_rows(loss, ball):
    weighted, repeated = (
        fw.solve(
            fw.Problem(LOSSES[loss], fw.sets.ChooseK(4, 2), rows, BALLS[ball], weights=weights),
            method="bundle",
            prove=True,
        )
        for rows, weights in ((ROWS, 1e-3 * REPEATS), (ROWS.repeat(REPEATS, axis=0), None))
    )
    assert weighted.objective == pytest.approx(repeated.objective, rel=1e-6)
    assert weighted.lower_bound == pytest.approx(repeated.objective, rel=1e-3)
    assert weighted.lower_bound <= repeated.objective * (1 + 1e-7)
