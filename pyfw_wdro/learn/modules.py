"""Using the user's torch modules without changing them, whatever mode autograd is in."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


def matched_labels(labels: Tensor, outputs: Tensor) -> Tensor:
    """`labels` in the shape of `outputs`, where one is a column and the other a vector; torch would form all pairs."""
    if not labels.is_floating_point() or not isinstance(outputs, Tensor):
        return labels
    if outputs.shape == (*labels.shape, 1) or labels.shape == (*outputs.shape, 1):
        return labels.reshape(outputs.shape)
    return labels


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Evaluation mode for a block: dropout draws nothing, and batch normalisation neither learns nor mixes rows."""
    training = [each for each in module.modules() if each.training]
    for each in training:
        each.training = False
    try:
        yield
    finally:
        for each in training:
            each.training = True


@contextmanager
def differentiating() -> Iterator[None]:
    """Record gradients, even inside the caller's `no_grad` or `inference_mode`."""
    with torch.inference_mode(False), torch.enable_grad():
        yield


def gradient_of(values: Tensor, variable: Tensor, weights: Tensor | None = None) -> Tensor:
    """The gradient of `weights·values` in `variable`, or 0 if they do not depend on it. No `grad` is changed."""
    if not values.requires_grad:
        return torch.zeros_like(variable)
    return torch.autograd.grad(values, variable, weights, retain_graph=True, materialize_grads=True)[0]


def working_copy(module: nn.Module, device: torch.device, dtype: torch.dtype) -> nn.Module:
    """A frozen copy in evaluation mode. Tied weights and layers that are used twice stay so."""
    with differentiating():
        # The hooks of weight normalisation and pruning leave computed tensors behind, which torch refuses to copy.
        computed = {
            id(value): value.detach().clone()
            for each in module.modules()
            for value in vars(each).values()
            if isinstance(value, Tensor) and not value.is_leaf
        }
        return copy.deepcopy(module, computed).to(device, dtype).requires_grad_(False).eval()


def parameter_places(model: nn.Module) -> list[tuple[str, nn.Parameter]]:
    """Each attribute that holds a parameter, once. A tied weight has several, and a layer used twice has one."""
    return [
        place
        for prefix, module in model.named_modules()
        for place in module.named_parameters(prefix, recurse=False, remove_duplicate=False)
    ]
