import numpy as np
import pytest
from hypothesis import given
from support import METRICS, correlated, dense_metric, generators, some_metric

import pyfw_wdro as fw
from pyfw_wdro.losses.negated import Negated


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


def weighted_shrunk_covariance(rows, weights):
    """Schäfer and Strimmer's estimator for weighted rows, entry by entry."""
    weights = weights / weights.sum()
    covariance, effective = np.cov(rows.T, aweights=weights), 1 / (weights @ weights)
    unit = (rows - weights @ rows) / np.sqrt(np.diag(covariance))
    products = (unit[:, :, None] * unit[:, None])[:, ~np.eye(rows.shape[1], dtype=bool)]
    means = weights @ products
    share = (weights @ (products - means) ** 2).sum() / (effective - 1) / (means @ means)
    share = np.clip(share, 1 / effective, 1)
    return (1 - share) * covariance + share * np.diag(np.diag(covariance))


@pytest.mark.parametrize("shape", [(12, 15), (60, 4)])
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_the_metric_is_the_weighted_shrunk_covariance_at_any_scale_of_the_weights(shape, scale):
    generator = np.random.default_rng(0)
    rows, weights = correlated(generator, *shape), generator.uniform(0.2, 3, shape[0])
    feasible = fw.sets.Simplex(shape[1])
    problem = fw.Problem(fw.losses.Linear(), feasible, rows, fw.Wasserstein(1), weights=scale * weights)
    metric = problem.fitted.ball.metric
    assert metric.factor.size
    assert np.diag(metric.diagonal) + metric.factor @ metric.factor.T == pytest.approx(
        weighted_shrunk_covariance(rows, weights), abs=1e-10
    )


def test_many_rows_with_few_effective_ones_ask_for_a_metric():
    rows, weights = correlated(np.random.default_rng(0), 40, 3), 0.5 ** np.arange(40)
    with pytest.raises(fw.errors.InputError, match=r"40 scenario.*count as 3;.*metric="):
        fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), rows, fw.Wasserstein(1), weights=weights)


@pytest.mark.parametrize("metric", ["scaled", "identity", [1.0, 2, 3], np.eye(3) + 0.5])
def test_a_negated_loss_has_the_ball_of_the_negated_scenarios(metric):
    rows, z = np.random.default_rng(0).uniform(0, 1, (8, 3)), [0.5, -0.2, 0.7]
    values = [
        fw.Problem(loss, fw.sets.Box(-np.ones(3), 1), data, fw.Wasserstein(1, metric=metric, support=support))
        .oracle()(z)
        .value
        for loss, data, support in (
            (Negated(fw.losses.Linear()), rows, (0, 1.2)),
            (fw.losses.Linear(), -rows, (-1.2, 0)),
        )
    ]
    assert values[0] == pytest.approx(values[1], rel=1e-12)
