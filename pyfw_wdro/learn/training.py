"""Robust training in an ordinary PyTorch loop."""

import math
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.arrays import as_numbers, check_count, check_number
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.learn.adversarial_criterion import AdversarialCriterion
from pyfw_wdro.learn.criterion import Criterion
from pyfw_wdro.learn.tilted_criterion import TiltedCriterion

_SAMPLES = 8  # draws for each row, where only epsilon is given


def robustify(
    loss: Callable[..., Any],
    model: nn.Module | None = None,
    *,
    radius: float,
    order: float = 2,
    norm: float = 2,
    metric: Any = "identity",
    data: Any = None,
    steps: int = 2,
    samples: int | None = None,
    epsilon: float | None = None,
    sigma: float | None = None,
    seed: int = 0,
) -> Criterion:
    """A criterion whose value is the worst `loss(model(x), y)` within a Wasserstein ball around the inputs `x`.

    Parameters
    ----------
    loss
        A torch loss, as a module or a function. One without a `reduction` must give one value a row.
    model
        Without one, the loss is `loss(x, y)` or `loss(x)`.
    radius
        In the units of `metric`. At 0 the value and the gradient are torch's own.
    order
        At 2, `radius` limits the root mean square of the rows' moves. At `numpy.inf` it limits each row's move,
        which is adversarial training.
    norm
        2 or, at `order=numpy.inf` and with a diagonal metric, `numpy.inf`: the norm in which a move is measured.
    metric
        "identity", variances in the shape of one input, or "scaled" or "mahalanobis", which are estimated from `data`.
    data
        The training inputs; shape (N, …).
    steps
        Of gradient ascent towards the worst case. One is exact for a linear or squared loss of a linear model with
        one output. For a network, the value is an estimate.
    samples, epsilon, sigma
        At order 2, these add the entropic smoothing of `Wasserstein`, with `samples` draws for each row.
    seed
        For those draws. torch's global generator is not used.

    Returns
    -------
    torch.nn.Module
        `criterion(x, y)` takes inputs of shape (rows, …) and their labels, which stay fixed. The result is reduced as
        `loss` itself says, and is the mean if it has no `reduction`. Under `reduction="none"` it has the loss's own
        shape, and its mean is the worst mean.

    Examples
    --------
    >>> import torch
    >>> model, x, y = torch.nn.Linear(4, 3), torch.randn(6, 4), torch.arange(6) % 3
    >>> criterion = fw.learn.robustify(torch.nn.CrossEntropyLoss(), model, radius=0.1)
    >>> value = criterion(x, y)
    >>> value.backward()
    >>> bool(value > torch.nn.functional.cross_entropy(model(x), y))
    True
    """
    check_number("radius", radius, zero=True)
    check_count("steps", steps)
    check_count("seed", seed, least=0)
    if samples is not None:
        check_count("samples", samples)
    if (order, norm) not in ((2, 2), (math.inf, 2), (math.inf, math.inf)):
        raise UnsupportedError(
            "robustify takes order=2 with norm=2, or order=numpy.inf with norm 2 or numpy.inf; "
            f"got order={order!r}, norm={norm!r}. Use TorchLoss in a Problem for others."
        )
    if order == math.inf and (samples, epsilon, sigma) != (None, None, None):
        raise UnsupportedError(
            "samples, epsilon and sigma smooth the worst case of order=2 only. Leave them out."
        )
    ball = Wasserstein(radius, order=order, norm=norm, metric=_as_array(metric), epsilon=epsilon, sigma=sigma)
    if isinstance(metric, str) and metric != "identity" and data is None:
        raise InputError(f"metric={metric!r} is estimated from the training inputs; pass them as data.")
    inputs = None if data is None else as_numbers("data", _as_array(data))
    if order == math.inf:
        return AdversarialCriterion(loss, model, ball, inputs, steps, seed)
    return TiltedCriterion(loss, model, ball, inputs, steps, seed, samples or (_SAMPLES if epsilon else 0))


def _as_array(given: Any) -> Any:
    """A tensor as a NumPy array, and anything else as it is."""
    return given.detach().cpu().numpy() if isinstance(given, Tensor) else given
