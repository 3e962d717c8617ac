import copy

import numpy as np
import pytest
from support import correlated, dense_metric, logistic

import pyfw_wdro as fw
from pyfw_wdro import learn

torch = pytest.importorskip("torch")
nn = torch.nn


def labelled(count=60, size=4):
    generator = np.random.default_rng(0)
    features = correlated(generator, count, size) - 2
    return features, 1.0 * (features[:, 0] - features[:, 1] + generator.normal(0, 0.5, count) > 0)


def tensors(*arrays):
    return [torch.tensor(array, dtype=torch.float32) for array in arrays]


@pytest.mark.parametrize("more", [{}, {"epsilon": 0.01}])
def test_a_torch_function_has_the_gradients_that_were_written_by_hand(more):
    loss = learn.TorchLoss(lambda z, batch: nn.functional.softplus(-batch @ z, threshold=40), convex=True)
    rows, z = labelled()[0], np.array([1.0, -1, 0.5, 0])
    ours, theirs = (
        fw.Problem(each, fw.sets.Ball(4, 2), rows, fw.Wasserstein(0.3, **more)).oracle(seed=0)(z)
        for each in (loss, logistic())
    )
    assert (ours.value, *ours.grad_z) == pytest.approx((theirs.value, *theirs.grad_z), rel=1e-6)


def test_a_module_is_trained_inside_a_set_like_the_exact_loss(engine):
    model, rows = nn.Sequential(nn.Linear(4, 1), nn.Dropout(0.5)), np.column_stack(labelled())
    loss, state = learn.TorchLoss(nn.BCEWithLogitsLoss(), model, convex=True), torch.get_rng_state()
    ours, exact = (
        fw.solve(fw.Problem(each, fw.sets.Ball(5, 2, norm=1), rows, fw.Wasserstein(0.1)), engine=engine)
        for each in (loss, fw.losses.Logistic())
    )
    assert ours.objective == pytest.approx(exact.objective, rel=1e-5)
    loss.assign(ours.decision)
    assert loss.parameters() == pytest.approx(exact.decision, abs=5e-3)
    assert (model.training, model[0].weight.dtype) == (True, torch.float32)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("samples", [None, 32])
def test_the_criterion_meets_the_closed_form_of_the_quadratic_loss(samples):
    generator = np.random.default_rng(0)
    matrices, z = tensors(generator.uniform(0, 1, (50, 50, 50)), generator.uniform(0, 1, 50))
    z.requires_grad_()
    value = learn.robustify(lambda xi: xi @ z @ z, radius=20, samples=samples)(matrices)
    closed = (matrices @ z @ z).mean() + 20 * z @ z
    assert value.item() == pytest.approx(closed.item(), rel=0.003)
    assert torch.autograd.grad(value, z)[0].numpy() == pytest.approx(
        torch.autograd.grad(closed, z)[0].numpy(), rel=0.02
    )


@pytest.mark.parametrize("metric", ["identity", "mahalanobis"])
@pytest.mark.parametrize("samples", [None, 10])
def test_the_criterion_meets_the_closed_form_of_a_linear_model(metric, samples):
    (features, labels), model = labelled(200, 50), nn.Linear(50, 1)
    x, y = tensors(features, labels)
    w = model.weight.detach().numpy()[0]
    closed = (
        ((model(x)[:, 0] - y) ** 2).mean().sqrt().item()
        + 0.5 * np.sqrt(w @ dense_metric(metric, features) @ w)
    ) ** 2
    criterion = learn.robustify(nn.MSELoss(), model, radius=0.5, metric=metric, data=x, samples=samples)
    assert criterion(x, y).item() == pytest.approx(closed, rel=0.005)


def test_with_epsilon_the_criterion_is_the_librarys_own_dual():
    rows, z, ball = (
        labelled()[0],
        np.array([1.0, -1, 0.5, 0]),
        {"radius": 0.5, "epsilon": 0.05, "metric": "mahalanobis"},
    )
    dual = fw.Problem(fw.losses.Linear(), fw.sets.Ball(4, 2), rows, fw.Wasserstein(**ball)).oracle()(z)
    criterion = learn.robustify(lambda batch: batch @ torch.tensor(z), data=rows, **ball)
    assert (criterion(torch.tensor(rows)).item(), criterion.multiplier) == pytest.approx(
        (dual.value, dual.multiplier)
    )


def test_an_ordinary_loop_on_small_batches_reaches_the_exact_fit():
    features, labels = labelled(256)
    (x, y), model = tensors(features, labels), nn.Linear(4, 1)
    criterion = learn.robustify(nn.BCEWithLogitsLoss(), model, radius=0.2)
    optimiser = torch.optim.Adam(criterion.parameters(), 0.1)
    schedule, state = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 640), torch.get_rng_state()
    for start in range(0, 40 * 256, 16):
        rows = slice(start % 256, start % 256 + 16)
        optimiser.zero_grad()
        criterion(x[rows], y[rows]).backward()
        optimiser.step()
        schedule.step()
    ball = fw.Wasserstein(0.2, metric="identity")
    problem = fw.Problem(fw.losses.Logistic(), fw.sets.Space(5), np.column_stack([features, labels]), ball)
    reached = problem.oracle()(learn.TorchLoss(nn.BCEWithLogitsLoss(), model).parameters()).value
    assert reached == pytest.approx(fw.solve(problem).objective, rel=2e-3)
    assert torch.equal(state, torch.get_rng_state())


def test_the_search_leaves_batch_statistics_the_seed_and_gradients_alone():
    model = nn.Sequential(nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(8, 3))
    x, y, loss = torch.rand(6, 1, 3, 3), torch.arange(6) % 3, nn.CrossEntropyLoss()
    criterion, state = learn.robustify(loss, model, radius=0.3, samples=4), torch.get_rng_state()
    criterion(x, y)
    assert (model[1].num_batches_tracked, model[0].weight.grad, loss.reduction) == (1, None, "mean")
    assert torch.equal(state, torch.get_rng_state())
    kept = copy.deepcopy(criterion).eval()
    with torch.no_grad():
        assert kept(x, y) > loss(kept.model(x), y)
    assert kept.steepness == criterion.steepness


def test_a_module_has_the_exact_worst_case_of_order_infinity_under_weights():
    rows, z = np.column_stack(labelled()), [1, -1, 0.5, 0, 0.2]
    ball, weights = fw.Wasserstein(0.2, order=np.inf), 0.9 ** np.arange(len(rows))
    ours, exact = (
        fw.Problem(loss, fw.sets.Ball(5, 2), rows, ball, weights=weights).oracle()(z)
        for loss in (learn.TorchLoss(nn.BCEWithLogitsLoss(), nn.Linear(4, 1)), fw.losses.Logistic())
    )
    assert (ours.value, *ours.grad_z) == pytest.approx((exact.value, *exact.grad_z), rel=1e-6)


def test_a_concave_gain_is_maximised_with_a_bound():
    rows, ball = labelled()[0], fw.Wasserstein(0.3)
    gain = learn.TorchLoss(lambda z, batch: nn.functional.logsigmoid(batch @ z), concave=True)
    ours = fw.solve(fw.Problem(gain, fw.sets.Ball(4, 2), rows, sense="max"))
    theirs = fw.solve(fw.Problem(logistic(), fw.sets.Ball(4, 2), rows))
    assert (ours.objective, ours.upper_bound) == pytest.approx((-theirs.objective,) * 2, rel=1e-5)
    robust = [
        fw.Problem(each, fw.sets.Ball(4, 2), rows, ball, sense=sense).oracle(seed=0)(ours.decision).value
        for each, sense in ((gain, "max"), (logistic(), "min"))
    ]
    assert robust[0] == pytest.approx(-robust[1], rel=1e-6)
    convex = learn.TorchLoss(lambda z, batch: (batch @ z) ** 2, convex=True)
    assert fw.solve(fw.Problem(convex, fw.sets.Ball(4, 2), rows, sense="max")).upper_bound is None


@pytest.mark.parametrize(("metric", "norm"), [("mahalanobis", 2), ("scaled", 2), ("scaled", np.inf)])
@pytest.mark.parametrize("size", [1, 30])  # at 30, the squares of some gradients underflow
def test_adversarial_training_meets_the_closed_form_of_a_linear_model(metric, norm, size):
    features, labels = labelled()
    (x, y, z), covariance = (
        tensors(features, 2 * labels - 1, [size, -size, 0.5, 0]),
        dense_metric(metric, features),
    )
    z.requires_grad_()
    criterion = learn.robustify(
        lambda x, y: nn.functional.softplus(-y * (x @ z)),
        radius=0.3,
        order=np.inf,
        norm=norm,
        metric=metric,
        data=x,
        steps=1,
    )
    (covariance,) = tensors(covariance)
    shift = (z @ covariance @ z).sqrt() if norm == 2 else z.abs() @ covariance.diag().sqrt()
    ours, closed = criterion(x, y), nn.functional.softplus(0.3 * shift - y * (x @ z)).mean()
    assert ours.item() == pytest.approx(closed.item(), rel=1e-5)
    gradients = [torch.autograd.grad(each, z)[0].numpy() for each in (ours, closed)]
    assert gradients[0] == pytest.approx(gradients[1], abs=1e-4)


def test_adversarial_steps_find_a_maximum_inside_the_ball_and_one_on_its_boundary():
    x, curvatures = torch.tensor(labelled()[0][:, :2]), torch.tensor([1.0, 3.0], dtype=torch.float64)
    angles = torch.linspace(0, 2 * np.pi, 20_000, dtype=torch.float64)
    circle = x[:, None] + torch.column_stack([angles.cos(), angles.sin()])
    convex = learn.robustify(lambda x: x**2 @ curvatures, radius=1, order=np.inf, steps=40)
    assert convex(x).item() == pytest.approx((circle**2 @ curvatures).amax(dim=1).mean().item(), rel=1e-4)
    concave = learn.robustify(lambda x: -(x**2).sum(dim=1), radius=1, order=np.inf, steps=20)
    assert concave(x).item() == pytest.approx(
        -((x.norm(dim=1) - 1).clamp(min=0) ** 2).mean().item(), abs=1e-5
    )


def test_bad_use_is_refused():
    for options in ({"order": 1}, {"norm": np.inf}, {"order": np.inf, "samples": 4}):
        with pytest.raises(fw.errors.UnsupportedError, match="order"):
            learn.robustify(nn.MSELoss(), radius=1, **options)
    with pytest.raises(fw.errors.InputError, match="pass them as data"):
        learn.robustify(nn.MSELoss(), radius=1, metric="scaled")
    with pytest.raises(fw.errors.InputError, match="reduction='none'"):
        learn.robustify(lambda x: x.sum(), radius=1)(torch.ones(3, 2))
    with pytest.raises(fw.errors.InputError, match="dimension 5"):
        fw.Problem(learn.TorchLoss(nn.MSELoss(), nn.Linear(4, 1)), fw.sets.Space(4), np.ones((6, 5)))
