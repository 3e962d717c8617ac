"""How do I make my own loss robust? A sparse logistic classifier, tested on noisier data."""

import numpy as np

import pyfw_wdro as fw

generator = np.random.default_rng(0)
truth = np.r_[np.ones(5), np.zeros(25)]


def sample(count, noise):
    """Each row is the label times the features, so its margin under z is row·z."""
    features = generator.standard_normal((count, 30))
    labels = np.sign(features @ truth)
    return labels[:, None] * (features + noise * generator.standard_normal((count, 30)))


def slope(z, batch):
    return -np.exp(-np.logaddexp(0, batch @ z))[:, None]


loss = fw.losses.Custom(
    value=lambda z, batch: np.logaddexp(0, -batch @ z),
    grad_z=lambda z, batch: slope(z, batch) * batch,
    grad_xi=lambda z, batch: slope(z, batch) * z,
    convex=True,
)
train, test = sample(80, noise=0.2), sample(5000, noise=0.8)
fw.check_loss(loss, truth, train)

for radius in (0, 0.3):
    problem = fw.Problem(loss, fw.sets.Ball(30, 15.0, norm=1), train, fw.Wasserstein(radius))
    result = fw.solve(problem)
    later = problem.losses(result.decision, test).mean()
    print(f"radius {radius}: training loss {result.empirical:.3f}, test loss {later:.3f}")
