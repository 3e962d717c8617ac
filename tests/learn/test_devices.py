"""On a GPU, the PyTorch interfaces give what they give on the CPU."""

import numpy as np
import pytest

import pyfw_wdro as fw
from pyfw_wdro import learn

torch = pytest.importorskip("torch")
nn = torch.nn
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch sees no GPU")


def network_and_batch():
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 3)).double()
    return model, torch.randn(200, 6, dtype=torch.float64), torch.arange(200) % 3


def value_and_gradient(device, options):
    model, x, y = (each.to(device) for each in network_and_batch())
    loss = nn.CrossEntropyLoss(weight=torch.tensor([1.0, 2.0, 0.5], dtype=torch.float64, device=device))
    value = learn.robustify(loss, model, radius=0.2, data=x, **options)(x, y)
    value.backward()
    assert value.device.type == device
    return value.item(), model[0].weight.grad.cpu().numpy()


@pytest.mark.parametrize(
    "options", [{}, {"metric": "mahalanobis"}, {"order": np.inf}, {"order": np.inf, "norm": np.inf}], ids=str
)
def test_a_criterion_has_the_same_value_and_gradient(options):
    (value, gradient), (expected, its_gradient) = (
        value_and_gradient(each, options) for each in ("cuda", "cpu")
    )
    assert value == pytest.approx(expected, rel=1e-8)
    assert gradient == pytest.approx(its_gradient, abs=1e-8)


def test_a_criterion_that_samples_differs_only_by_its_draws():
    on_gpu, on_cpu = (value_and_gradient(each, {"samples": 64})[0] for each in ("cuda", "cpu"))
    assert on_gpu == pytest.approx(on_cpu, rel=1e-2)


def test_a_model_on_the_gpu_is_trained_like_the_exact_loss_and_stays_there():
    _, x, _ = network_and_batch()
    rows = np.column_stack([x.numpy(), (x[:, 0] + x[:, 1] ** 2 > 1).numpy()])
    model = nn.Linear(6, 1).cuda()
    loss = learn.TorchLoss(nn.BCEWithLogitsLoss(), model, convex=True)
    ours, exact = (
        fw.solve(fw.Problem(each, fw.sets.Ball(7, 2), rows, fw.Wasserstein(0.1)), engine="embedded")
        for each in (loss, fw.losses.Logistic())
    )
    assert ours.objective == pytest.approx(exact.objective, rel=1e-5)
    loss.assign(ours.decision)
    assert model.weight.is_cuda
    assert loss.parameters() == pytest.approx(exact.decision, abs=5e-3)
