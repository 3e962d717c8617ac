import numpy as np
import pytest
from hypothesis import given
from support import METRICS, correlated, dense_metric, generators, some_metric

import pyfw_wdro as fw


def problem_with(rows, metric="auto"):
    return fw.Problem(
        fw.losses.Linear(), fw.sets.Simplex(rows.shape[1]), rows, fw.Wasserstein(1, metric=metric)
    )


@pytest.mark.parametrize("kind", METRICS)
@pytest.mark.parametrize("shape", [(6, 9), (40, 4)])
@given(generators)
def test_the_low_rank_form_and_its_root_equal_the_dense_matrix(kind, shape, generator):
    rows, given_metric = correlated(generator, *shape), some_metric(kind, shape[1], generator)
    rows[:, 1] = 0.1
    metric, expected = problem_with(rows, given_metric).fitted.ball.metric, dense_metric(given_metric, rows)
    root = metric.colour(np.eye(metric.rank)).T
    assert np.diag(metric.diagonal) + metric.factor @ metric.factor.T == pytest.approx(expected, abs=1e-10)
    assert root @ root.T == pytest.approx(expected, abs=1e-10)
    assert metric.whiten(np.eye(shape[1])) == pytest.approx(root, abs=1e-10)


def test_constant_columns_stay_fixed_and_are_counted():
    rows = correlated(np.random.default_rng(0), 10, 5)
    rows[:, :2] = 0.1, 1e9
    problem = problem_with(rows)
    assert problem.fitted.ball.metric.dimension == 3
    assert problem.oracle()([1, 0, 0, 0, 0]).value == pytest.approx(0.1)
    assert "2 of the 5 numbers" in fw.solve(problem, engine="embedded").summary()


def test_data_that_never_varies_is_solved_as_erm():
    result = fw.solve(problem_with(np.tile([3.0, 1.0, 2.0], (6, 1))), engine="embedded")
    assert result.decision.tolist() == [0, 1, 0]
    assert "equals ERM" in result.summary()


@pytest.mark.parametrize("count", [1, 2, 4])
def test_few_scenarios_ask_for_a_metric_and_are_solved_with_one(count):
    rows = np.ones((count, 2))
    with pytest.raises(fw.errors.InputError, match=r"cannot be estimated.*metric="):
        problem_with(rows)
    assert fw.solve(problem_with(rows, "identity"), engine="embedded").objective == pytest.approx(
        1 + 0.5**0.5
    )


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ([1, -1], "negative"),
        ([1, 2, 3], "shape"),
        ([1, np.nan], "NaN"),
        ([[1, 2], [2, 1]], "semidefinite"),
        ([[1, 0.5], [0, 1]], "symmetric"),
        ("Mahalonobis", "Did you mean 'mahalanobis'"),
    ],
)
def test_a_bad_metric_is_refused(metric, message):
    with pytest.raises(fw.errors.InputError, match=message):
        problem_with(np.ones((6, 2)), metric)


@pytest.mark.parametrize("radius", [-1, np.nan, np.inf, "big", None])
def test_a_bad_radius_is_refused(radius):
    with pytest.raises(fw.errors.InputError, match="radius"):
        fw.Wasserstein(radius)
