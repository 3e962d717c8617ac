"""One forward and backward pass of `robustify` against skwdro's, at equal samples, and both against a closed form.

`python benchmarks/torch_steps.py cuda` runs both on a GPU.
"""

import sys

import torch
from common import row, timed
from skwdro.torch import robustify as their_robustify
from torch import nn

from pyfw_wdro.learn import robustify


class Quadratic(nn.Module):
    def __init__(self):
        super().__init__()
        self.z = nn.Parameter(torch.rand(50))

    def forward(self, flat):
        return (flat.unflatten(-1, (50, 50)) @ self.z @ self.z)[..., None]


class Plain(nn.Module):
    def forward(self, values, labels=None):
        return values


def cases():
    model, x = Quadratic(), torch.rand(50, 2500)
    yield "zᵀξz, m=50, N=50", Plain(), model, x, None, 1.0, 32, model(x).mean() + model.z @ model.z
    for count, samples in ((256, 10), (2048, 32)):
        model, x = nn.Linear(50, 1), torch.randn(count, 50)
        y = x[:, :3].sum(dim=1, keepdim=True) / 2
        closed = (((model(x) - y) ** 2).mean().sqrt() + 0.5 * model.weight.norm()) ** 2
        yield f"linear, D=50, N={count}", nn.MSELoss(reduction="none"), model, x, y, 0.5, samples, closed
    model = nn.Sequential(nn.Linear(50, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 1))
    yield (
        "two hidden layers of 128, N=256",
        nn.MSELoss(reduction="none"),
        model,
        x[:256],
        y[:256],
        0.5,
        10,
        torch.nan,
    )


def step(criterion):
    model.zero_grad()
    value = criterion(x, y).mean()
    value.backward()
    return value.item()


torch.set_default_device(sys.argv[1] if sys.argv[1:] else "cpu")
torch.manual_seed(0)
row(
    "loss",
    "samples",
    "ours, ms",
    "skwdro, ms",
    "ratio",
    "without draws",
    "our value",
    "its value",
    "closed form",
)
for name, loss, model, x, y, radius, samples, closed in cases():
    criteria = (
        robustify(loss, model, radius=radius, samples=samples),
        their_robustify(loss, model, torch.tensor(radius), x, y, n_samples=samples),
        robustify(loss, model, radius=radius),
    )
    (own, value), (other, theirs), (bare, _) = (timed(lambda: step(each), 31) for each in criteria)
    figures = (f"{each:.5g}" for each in (value, theirs, torch.as_tensor(closed).item()))
    row(name, samples, 1e3 * own, 1e3 * other, other / own, other / bare, *figures)
