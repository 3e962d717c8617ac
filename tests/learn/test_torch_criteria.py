"""torch's own criteria and modules are the reference."""

import contextlib
import copy
import functools

import numpy as np
import pytest

import pyfw_wdro as fw
from pyfw_wdro import learn

torch = pytest.importorskip("torch")
nn = torch.nn
ROWS = 12


def drawn(*shape):
    return torch.tensor(np.random.default_rng(shape).uniform(0.1, 1, shape))


def linear(*shape):
    """From four inputs to outputs of this shape."""
    layer = nn.utils.skip_init(nn.Linear, 4, int(np.prod(shape)), dtype=torch.float64)
    layer.load_state_dict({"weight": 2 * drawn(*layer.weight.shape) - 1, "bias": drawn(len(layer.bias))})
    return nn.Sequential(layer, nn.Unflatten(1, shape))


X, CLASSES = 4 * drawn(ROWS, 4) - 2, torch.arange(ROWS) % 5 % 3
MASKED, PIXELS = torch.where(torch.arange(ROWS) < 7, -100, CLASSES), torch.arange(ROWS * 5).view(ROWS, 5) % 4
SHARES, LOGS = drawn(ROWS, 3).softmax(dim=1), nn.Sequential(linear(3), nn.LogSoftmax(dim=1))
CRITERIA = {
    "class weights": (nn.CrossEntropyLoss, {"weight": drawn(3)}, linear(3), CLASSES),
    "ignored labels": (nn.CrossEntropyLoss, {}, linear(3), MASKED),
    "smoothed labels": (nn.CrossEntropyLoss, {"weight": drawn(3), "label_smoothing": 0.2}, linear(3), MASKED),
    "probabilities": (nn.CrossEntropyLoss, {"weight": drawn(3)}, linear(3), SHARES),
    "pixels": (nn.CrossEntropyLoss, {"weight": drawn(3), "ignore_index": 3}, linear(3, 5), PIXELS),
    "likelihood": (nn.NLLLoss, {"weight": drawn(3)}, LOGS, MASKED),
    "divergence": (nn.KLDivLoss, {}, LOGS, SHARES),
    "pos_weight": (nn.BCEWithLogitsLoss, {"pos_weight": drawn(3)}, linear(3), SHARES),
    "row weights": (nn.BCEWithLogitsLoss, {"weight": drawn(ROWS, 1)}, linear(3), SHARES),
    "squared": (nn.MSELoss, {}, linear(2, 3), drawn(ROWS, 2, 3)),
    "huber": (nn.HuberLoss, {}, linear(1), drawn(ROWS, 1)),
    "poisson": (nn.PoissonNLLLoss, {}, linear(3), 5 * SHARES),
    "margins": (nn.MultiMarginLoss, {"weight": drawn(3)}, linear(3), CLASSES),
    "several labels": (nn.MultiLabelSoftMarginLoss, {"weight": drawn(3)}, linear(3), SHARES),
    "function": (
        lambda **options: functools.partial(nn.functional.cross_entropy, **options),
        {"weight": drawn(3)},
        linear(3),
        MASKED,
    ),
}
CASES = [(name, reduction) for name in CRITERIA for reduction in ("mean", "sum", "none")]
CASES[CASES.index(("divergence", "mean"))] = "divergence", "batchmean"


def case(name, reduction):
    kind, options, model, y = CRITERIA[name]
    return kind(**options, reduction=reduction), model, y


def gradient(value, model):
    return torch.cat(
        [each.reshape(-1) for each in torch.autograd.grad(value.sum(), model.parameters())]
    ).numpy()


@pytest.mark.parametrize(("name", "reduction"), CASES)
def test_the_criterion_starts_from_torchs_own_value_and_gradient(name, reduction):
    loss, model, y = case(name, reduction)
    tiny = {"radius": 1e-9}
    for options in ({"radius": 0}, tiny, tiny | {"samples": 4}, tiny | {"order": np.inf}):
        ours, theirs = learn.robustify(loss, model, **options)(X, y), loss(model(X), y)
        assert ours.shape == theirs.shape
        assert ours.detach().numpy() == pytest.approx(theirs.detach().numpy(), rel=1e-7, abs=1e-7)
        assert gradient(ours, model) == pytest.approx(gradient(theirs, model), rel=1e-5, abs=1e-6)


@pytest.mark.parametrize(("name", "reduction"), CASES)
def test_a_small_radius_adds_the_norm_of_torchs_gradient_in_the_inputs(name, reduction):
    """The ball holds the moves whose root mean square is the radius, so their norm is `radius·√rows`."""
    (loss, model, y), x = case(name, reduction), X.clone().requires_grad_()
    value = loss(model(x), y).mean()
    rise = 1e-5 * np.sqrt(ROWS) * torch.autograd.grad(value, x)[0].norm().item()
    robust = learn.robustify(loss, model, radius=1e-5)(X, y).mean()
    assert (robust - value).item() == pytest.approx(rise, rel=1e-3)


@pytest.mark.parametrize(("name", "reduction"), CASES)
def test_a_small_radius_at_order_infinity_adds_the_norm_of_each_rows_gradient(name, reduction):
    (loss, model, y), x = case(name, reduction), X.clone().requires_grad_()
    value = loss(model(x), y).mean()
    gradients = torch.autograd.grad(value, x)[0]
    for norm, dual_norm in ((2, 2), (np.inf, 1)):
        robust = learn.robustify(loss, model, radius=1e-5, order=np.inf, norm=norm)(X, y).mean()
        rise = 1e-5 * gradients.norm(dual_norm, dim=1).sum().item()
        assert (robust - value).item() == pytest.approx(rise, rel=1e-3)


def test_a_sum_over_a_short_last_batch_keeps_the_multiplier_of_the_mean():
    model, y = linear(3), CLASSES
    mean, total = (
        learn.robustify(nn.CrossEntropyLoss(reduction=each), model, radius=0.3) for each in ("mean", "sum")
    )
    for rows in (ROWS, 3):
        assert total(X[:rows], y[:rows]).item() == pytest.approx(rows * mean(X[:rows], y[:rows]).item())


def test_a_batch_whose_labels_are_all_ignored_gives_no_gradient():
    model = linear(3)
    criterion = learn.robustify(nn.CrossEntropyLoss(), model, radius=0.3)
    criterion(X, CLASSES)
    value = criterion(X, torch.full_like(CLASSES, -100))
    assert value.isnan()
    assert not gradient(value, model).any()


def test_radius_0_in_training_mode_is_an_ordinary_step():
    model = nn.Sequential(nn.Embedding(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.5), nn.Linear(4, 3))
    twin, loss = copy.deepcopy(model), nn.CrossEntropyLoss()
    with torch.random.fork_rng():
        ours = learn.robustify(loss, model, radius=0)(CLASSES, CLASSES)
    assert ours == loss(twin(CLASSES), CLASSES)
    torch.testing.assert_close(model.state_dict(), twin.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("options", [{}, {"samples": 4}, {"order": np.inf}])
def test_the_criterion_gives_the_same_value_without_autograd_and_trains_afterwards(mode, options):
    model, loss = nn.Sequential(nn.ELU(inplace=True), linear(3)), nn.CrossEntropyLoss()
    expected = learn.robustify(loss, model, radius=0.3, **options)(X, CLASSES)
    with mode():
        criterion = learn.robustify(loss, model, radius=0.3, **options)
        assert criterion(X.clone(), CLASSES.clone()) == expected
    assert gradient(criterion(X, CLASSES), model).any()


def problem_of(loss, model, labels, radius=0, **more):
    torch_loss = learn.TorchLoss(loss, model)
    rows, z = torch.column_stack([X, labels]).numpy(), torch_loss.parameters()
    ball = fw.Wasserstein(radius, metric="identity")
    return fw.Problem(torch_loss, fw.sets.Ball(len(z), 9), rows, ball, **more), z


@pytest.mark.parametrize(
    "name", ["class weights", "ignored labels", "smoothed labels", "likelihood", "margins", "huber"]
)
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_a_problem_has_torchs_own_value_and_gradient(name, reduction):
    loss, model, y = case(name, reduction)
    (problem, z), theirs = problem_of(loss, model, y), loss(model(X), y).mean()
    ours = problem.oracle()(z)
    assert ours.value == pytest.approx(theirs.item())
    assert ours.grad_z == pytest.approx(gradient(theirs, model))


@pytest.mark.parametrize(
    "name",
    ["class weights", "ignored labels", "smoothed labels", "likelihood", "margins", "huber"],
)
@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("sense", ["min", "max"])
def test_whole_weights_give_torchs_own_value_on_repeated_rows(name, reduction, sense):
    loss, model, y = case(name, reduction)
    counts = torch.arange(ROWS) % 4
    problem, z = problem_of(loss, model, y, weights=counts.numpy(), sense=sense)
    theirs = loss(model(X.repeat_interleave(counts, 0)), y.repeat_interleave(counts, 0)).mean()
    if reduction == "sum":  # the weights are scaled to an average of 1
        theirs = theirs / counts[counts > 0].double().mean()
    ours = problem.oracle()(z)
    assert ours.value == pytest.approx(theirs.item())
    assert ours.grad_z == pytest.approx(gradient(theirs, model))


def test_class_weights_count_where_they_average_1_and_a_class_has_no_loss():
    model, labels, counts = linear(2), (X[:, 0] > 0).long(), torch.arange(ROWS) % 3 + 1
    model[0].load_state_dict({"weight": torch.zeros(2, 4), "bias": torch.tensor([50.0, 0])})
    loss = nn.CrossEntropyLoss(ROWS / (2 * labels.bincount().double()))
    problem, z = problem_of(loss, model, labels, weights=counts.numpy())
    theirs = loss(model(X.repeat_interleave(counts, 0)), labels.repeat_interleave(counts))
    assert problem.oracle()(z).value == pytest.approx(theirs.item())


@pytest.mark.parametrize("least", [0.0, 0.5])
def test_a_mean_that_leaves_out_some_continuous_targets_takes_weights(least):
    def masked(outputs, targets, reduction="mean"):
        errors = (outputs - targets) ** 2 * (targets > least)
        return errors if reduction == "none" else errors.sum() / (targets > least).sum()

    rows, counts, model = drawn(300, 5), torch.arange(300) % 3 + 1, linear(1)
    loss, repeated = learn.TorchLoss(masked, model), rows.repeat_interleave(counts, 0)
    problem = fw.Problem(loss, fw.sets.Space(5), rows.numpy(), weights=counts.numpy())
    theirs = masked(model(repeated[:, :4]), repeated[:, 4:])
    assert problem.oracle()(loss.parameters()).value == pytest.approx(theirs.item())


def test_scenarios_whose_labels_are_all_ignored_are_refused():
    with pytest.raises(fw.errors.InputError, match="ignores the label of every scenario"):
        problem_of(nn.CrossEntropyLoss(), linear(3), torch.full_like(CLASSES, -100))


def used_twice():
    layer = nn.Linear(4, 4)
    return nn.Sequential(layer, nn.Tanh(), layer, nn.Linear(4, 1))


def tied():
    model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.Linear(4, 1))
    model[2].weight = model[0].weight
    return model


def with_buffers():
    model = nn.Sequential(nn.ELU(inplace=True), nn.BatchNorm1d(4), nn.Dropout().eval(), nn.Linear(4, 1))
    model[1].running_mean += 0.5
    model[1].bias.requires_grad_(False)
    return model


def pruned():
    from torch.nn.utils import prune

    return prune.l1_unstructured(nn.Linear(4, 1), "weight", 1)


def state_of(model):
    """Every attribute's identity, and every tensor's type, numbers and gradient."""
    attributes = [{name: id(value) for name, value in vars(each).items()} for each in model.modules()]
    tensors = model.state_dict(keep_vars=True).values()
    return attributes, [
        (id(each), each.dtype, each.tolist(), each.requires_grad, each.grad) for each in tensors
    ]


@pytest.mark.parametrize("build", [used_twice, tied, with_buffers, pruned])
@pytest.mark.parametrize("mode", [contextlib.nullcontext, torch.no_grad, torch.inference_mode])
def test_any_module_has_torchs_gradients_in_a_problem_and_stays_untouched(build, mode):
    model, y, x = build(), drawn(ROWS, 1), X.clone().requires_grad_()
    before = state_of(model)
    with mode():
        problem, z = problem_of(nn.MSELoss(), model, y)
        ours, rows = problem.oracle()(z), problem.data.all_points
        slopes, gradients = problem.data.loss.grad_xi(z, rows), problem.data.loss.grad_z(z, rows)
        fw.solve(problem, engine="embedded", max_iterations=2, held_out=False)
    assert state_of(model) == before
    theirs = nn.MSELoss()(model.double().eval()(x.clone()), y)
    in_x, *in_z = torch.autograd.grad(
        theirs, [x, *(each for each in model.parameters() if each.requires_grad)]
    )
    assert ours.value == pytest.approx(theirs.item())
    for found in (ours.grad_z, gradients.mean(axis=0)):
        assert found == pytest.approx(torch.cat([each.reshape(-1) for each in in_z]).numpy())
    assert slopes[:, :-1] == pytest.approx(ROWS * in_x.numpy())


@pytest.mark.parametrize("build", [used_twice, with_buffers])
def test_an_error_inside_the_model_leaves_it_untouched(build):
    def fail(*_):
        raise ZeroDivisionError

    model, y = build(), drawn(ROWS, 1)
    model[-1].register_forward_hook(fail)
    before = state_of(model)
    with pytest.raises(ZeroDivisionError):
        fw.solve(problem_of(nn.MSELoss(), model, y, radius=0.1)[0], engine="embedded")
    for order in (2, np.inf):
        with pytest.raises(ZeroDivisionError):
            learn.robustify(nn.MSELoss(), model, radius=0.1, order=order)(X.float(), y.float())
    assert state_of(model) == before
