import numpy as np
import pytest
from hypothesis import given
from support import generators

import pyfw_wdro as fw


@given(generators)
def test_built_in_losses_are_their_formulas_with_right_gradients(generator):
    z, rows, matrices = generator.standard_normal(4), generator.random((3, 4)), generator.random((3, 4, 4))
    for loss, scenarios, expected in (
        (fw.losses.Linear(), rows, rows @ z),
        (fw.losses.Quadratic(), matrices, matrices @ z @ z),
    ):
        assert fw.Problem(loss, fw.sets.Simplex(4), scenarios).losses(z) == pytest.approx(expected)
        fw.check_loss(loss, z, scenarios)


@pytest.mark.parametrize("metric", ["mahalanobis", "scaled"])
def test_triangular_and_symmetric_storage_are_one_problem(metric):
    generator = np.random.default_rng(0)
    upper = np.triu(generator.random((8, 4, 4)) * generator.random((8, 1, 1)))
    ball, z = fw.Wasserstein(1, metric=metric, epsilon=0.1), generator.random(4)
    first, second = (
        fw.Problem(fw.losses.Quadratic(), fw.sets.Simplex(4), scenarios, ball).oracle()(z)
        for scenarios in (upper, (upper + upper.swapaxes(1, 2)) / 2)
    )
    assert first.value == pytest.approx(second.value)
    assert first.grad_z == pytest.approx(second.grad_z)


def test_a_custom_loss_sees_the_users_shapes_and_cannot_spoil_the_data():
    scenarios = np.arange(30.0).reshape(5, 2, 3)

    def value(z, batch):
        assert z.shape == (2, 3)
        batch *= z
        return batch.sum(axis=(1, 2))

    problem = fw.Problem(fw.losses.Custom(value, lambda z, b: b), fw.sets.Box(-np.ones((2, 3)), 1), scenarios)
    result = fw.solve(problem, engine="embedded")
    assert result.objective == -scenarios.sum() / 5
    assert result.decision.shape == (2, 3)
    assert scenarios.ravel().tolist() == list(range(30))


def test_a_custom_loss_that_averages_the_batch_is_told_so():
    loss = fw.losses.Custom(lambda z, batch: (batch @ z).mean(), lambda z, batch: batch)
    with pytest.raises(fw.errors.InputError, match=r"value has shape \(\).*one row a scenario"):
        fw.Problem(loss, fw.sets.Simplex(2), np.ones((3, 2))).oracle()([1, 0])
