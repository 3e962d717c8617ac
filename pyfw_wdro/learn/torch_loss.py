"""A torch function or module as a loss, with both gradients by autograd."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pyfw_wdro.arrays import Array, Shape, as_vector, name_of
from pyfw_wdro.errors import InputError
from pyfw_wdro.learn.modules import RowWise, evaluating, fitted
from pyfw_wdro.losses.base import FlatLoss, Loss, Softened


class TorchLoss(Loss):
    """`loss(z, batch)` on tensors, with one value a row. Or, with a `model`, `loss(model(features), labels)`.

    The decision is then the model's trainable parameters, flattened, and a scenario is a row of features followed
    by its label. `classes` says that labels are the whole numbers below it. The work is done on the model's
    device, or on `device`, in double precision where that has it.
    """

    def __init__(
        self,
        loss: Callable[..., Any],
        model: nn.Module | None = None,
        *,
        classes: int = 0,
        convex: bool = False,
        device: Any = None,
    ) -> None:
        self.loss, self.model, self.convex, self.device = RowWise(loss), model, convex, device
        self.classes = classes
        self.indices = bool(classes) or isinstance(loss, nn.CrossEntropyLoss | nn.NLLLoss)

    def parameters(self) -> Array:
        """The model's own, as a decision to `start` from."""
        return (
            torch.cat([each.detach().reshape(-1) for each in self.trained().values()]).cpu().double().numpy()
        )

    def assign(self, decision: ArrayLike) -> None:
        """Write a decision into the model."""
        trained = list(self.trained().values())
        flat = torch.from_numpy(as_vector("The decision", decision, (sum(each.numel() for each in trained),)))
        with torch.no_grad():
            for each, piece in zip(
                trained, torch.split(flat, [each.numel() for each in trained]), strict=True
            ):
                each.copy_(piece.view_as(each))

    def trained(self) -> dict[str, nn.Parameter]:
        found = {
            name: each
            for name, each in (self.model.named_parameters() if self.model is not None else ())
            if each.requires_grad
        }
        if not found:
            raise InputError("This loss has no model with trainable parameters.")
        return found

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        if self.model is not None:
            size = sum(each.numel() for each in self.trained().values())
            if math.prod(decision) != size or len(scenario) != 1:
                raise InputError(
                    f"The model needs a set of dimension {size}, and rows of features and then a label."
                )
        return _FlatTorch(self, decision, scenario)


class _FlatTorch(FlatLoss):
    def __init__(self, loss: TorchLoss, decision: Shape, scenario: Shape) -> None:
        self._loss, self._decision, self._scenario = loss, decision, scenario
        self.name, self.width = f"The torch loss {name_of(loss.loss.loss)}", math.prod(scenario)
        self.convex, self.labelled, self.classes = loss.convex, loss.model is not None, loss.classes
        owner = loss.model if loss.model is not None else loss.loss.loss
        held = [*owner.parameters(), *owner.buffers()] if isinstance(owner, nn.Module) else []
        self._device = torch.device(loss.device or (held[0].device if held else "cpu"))
        self._dtype = torch.float32 if self._device.type == "mps" else torch.float64

    def values(self, z: Array, points: Array) -> Array:
        with torch.no_grad():
            return _array(self._rows(self._tensor(z), self._tensor(points)))

    def slopes(self, z: Array, points: Array) -> Array:
        with torch.enable_grad():
            batch = self._tensor(points).requires_grad_()
            return _gradient(self._rows(self._tensor(z), batch).sum(), batch)

    def softened(self, z: Array, points: Array, heat: float) -> Softened:
        with torch.enable_grad():
            decision = self._tensor(z).requires_grad_()
            values = self._rows(decision, self._tensor(points))
        return Softened(
            _array(values), 0.0, lambda weights: _gradient(values, decision, self._tensor(weights))
        )

    def summed_gradient(self, z: Array, points: Array) -> Array:
        return self.softened(z, points, 0.0).pull(np.ones(len(points)))

    def gradients(self, z: Array, points: Array) -> Array:
        one = torch.func.grad(lambda decision, row: self._rows(decision, row[None])[0])
        return _array(torch.func.vmap(one, (None, 0))(self._tensor(z), self._tensor(points)))

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), dtype=self._dtype, device=self._device)

    def _rows(self, z: Tensor, points: Tensor) -> Tensor:
        loss, model = self._loss, self._loss.model
        if model is None:
            return self._judged(len(points), z.reshape(self._decision), points.reshape(-1, *self._scenario))
        trained = loss.trained()
        pieces = torch.split(z, [each.numel() for each in trained.values()])
        state = {
            name: piece.view(each.shape) for (name, each), piece in zip(trained.items(), pieces, strict=True)
        }
        with evaluating(model):
            outputs = torch.func.functional_call(model, self._state(model) | state, points[:, :-1])
        labels = points[:, -1].detach().long() if loss.indices else fitted(points[:, -1], outputs)
        return self._judged(len(points), outputs, labels)

    def _judged(self, rows: int, *arguments: Tensor) -> Tensor:
        judge = self._loss.loss
        if isinstance(judge.loss, nn.Module) and (state := self._state(judge.loss)):
            module = judge.loss
            judge = RowWise(lambda *given: torch.func.functional_call(module, state, given))
        return judge(rows, *arguments)

    def _state(self, module: nn.Module) -> dict[str, Tensor]:
        """The module's own tensors in the working precision. The module itself is left as it is."""
        held = [*module.named_parameters(), *module.named_buffers()]
        return {name: each.detach().to(self._dtype) for name, each in held if each.is_floating_point()}


def _array(tensor: Tensor) -> Array:
    return tensor.detach().cpu().double().numpy()


def _gradient(values: Tensor, variable: Tensor, weights: Tensor | None = None) -> Array:
    if not values.requires_grad:
        return np.zeros(variable.shape)
    return _array(
        torch.autograd.grad(values, variable, weights, retain_graph=True, materialize_grads=True)[0]
    )
