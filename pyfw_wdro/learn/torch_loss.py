"""A torch function or module as a loss, with both gradients by autograd."""

import copy
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from pyfw_wdro.arrays import Array, Shape, as_vector, check_callable, name_of
from pyfw_wdro.errors import InputError
from pyfw_wdro.learn.modules import (
    differentiating,
    gradient_of,
    matched_labels,
    parameter_places,
    working_copy,
)
from pyfw_wdro.learn.reductions import Reducible, row_means
from pyfw_wdro.losses.base import FlatLoss, Loss, SmoothedLosses
from pyfw_wdro.losses.protocols import HasGradXi, Labelled, Negatable
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import sums_over_rows

_TAKE_INDICES = nn.CrossEntropyLoss, nn.NLLLoss, nn.MultiMarginLoss
# Up to this many distinct labels in a block of rows, each is probed for its share of a mean's divisor.
_FEW_LABELS = 256
# A call puts the decision into the copy of the model, which the threads of a worker share.
_SWAPPING = threading.RLock()


class TorchLoss(Loss):
    """A torch function or module as the loss of a `Problem`, with its gradients by autograd.

    A problem works on its own copy of the model, in evaluation mode and in double precision where the device has it.
    Only `assign` changes the model.

    Where `loss` has a `reduction`, the objective at radius 0 is its own value on all the scenarios as one batch, and
    under "none" their mean. With `Problem(weights=)`, a mean is as if each row were repeated in proportion to its
    weight. A "sum" takes the weights scaled to an average of 1 over the rows where they are not 0.

    Parameters
    ----------
    loss
        Without a `model`, `loss(z, batch)` takes the decision and scenarios of shape (B, …) as tensors, and gives one
        value a row. With one, it is a criterion, and is called as `loss(model(features), labels)`.
    model
        Its trainable parameters, flattened, are the decision. A scenario is a row of features followed by its label.
    classes
        If above 0, the labels are the whole numbers below it, and are passed as indices.
    convex
        Promises that the loss is convex in the decision, which allows a bound.
    concave
        Promises that it is concave in the decision, which allows a bound under `sense="max"`.
    device
        Where the copy runs. By default that is the model's own device.

    Examples
    --------
    >>> import torch
    >>> loss = fw.learn.TorchLoss(torch.nn.MSELoss(), torch.nn.Linear(2, 1), convex=True)
    >>> rows = [[0.0, 1, 2], [1, 0, 1], [1, 1, 4], [0, 0, -1]]  # the label is 2·x₁ + 3·x₂ − 1
    >>> loss.assign(fw.solve(fw.Problem(loss, fw.sets.Space(3), rows)).decision)
    >>> loss.parameters().round(2)
    array([ 2.,  3., -1.])
    """

    def __init__(
        self,
        loss: Callable[..., Any],
        model: nn.Module | None = None,
        *,
        classes: int = 0,
        convex: bool = False,
        concave: bool = False,
        device: Any = None,
    ) -> None:
        check_callable("loss", loss)
        self.loss, self.model, self.device = loss, model, device
        self.classes = classes
        self.convex, self.concave = convex, concave

    def parameters(self) -> Array:
        """The model's trainable parameters as a decision, such as a `start` for `solve`.

        Returns
        -------
        numpy.ndarray
            A copy, of shape (n,), flattened in the order of `model.parameters()`.
        """
        return (
            torch.cat([each.detach().reshape(-1) for each in self._trained().values()]).cpu().double().numpy()
        )

    def assign(self, decision: ArrayLike) -> None:
        """Write a decision into the model.

        Parameters
        ----------
        decision
            Of shape (n,), in the order of `parameters`, such as `result.decision`.
        """
        trained = list(self._trained().values())
        flat = torch.from_numpy(as_vector("The decision", decision, (sum(each.numel() for each in trained),)))
        with torch.no_grad():
            for each, piece in zip(
                trained, torch.split(flat, [each.numel() for each in trained]), strict=True
            ):
                each.copy_(piece.view_as(each))

    def _trained(self) -> dict[str, nn.Parameter]:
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
            size = sum(each.numel() for each in self._trained().values())
            if math.prod(decision) != size or len(scenario) != 1:
                raise InputError(
                    f"The model needs a set of dimension {size}, and rows of features and then a label."
                )
            return _FlatModel(self, decision, scenario)
        return _FlatTorch(self, decision, scenario)


class _FlatTorch(HasGradXi, Negatable):
    """It works on copies of the user's modules, so that nothing here can change them."""

    def __init__(self, loss: TorchLoss, decision: Shape, scenario: Shape) -> None:
        self._decision, self._scenario = decision, scenario
        self._indices = bool(loss.classes) or isinstance(loss.loss, _TAKE_INDICES)
        self.name, self.width = f"The torch loss {name_of(loss.loss)}", math.prod(scenario)
        self.convex, self._concave = loss.convex, loss.concave
        owner = loss.model if loss.model is not None else loss.loss
        held = [*owner.parameters(), *owner.buffers()] if isinstance(owner, nn.Module) else []
        self._device = torch.device(loss.device or (held[0].device if held else "cpu"))
        self._dtype = torch.float32 if self._device.type == "mps" else torch.float64
        self._loss = Reducible(self._copied(loss.loss))
        self._model: nn.Module | None = self._copied(loss.model)
        self._factor = 1.0  # from a row's mean element to its loss; negative for a gain that is maximised
        self._start = np.zeros(math.prod(decision))
        if loss.model is not None:
            trained = list(loss._trained().values())
            numbers = {id(each): number for number, each in enumerate(trained)}
            self._start, self._shapes = loss.parameters(), [each.shape for each in trained]
            self._places = {
                name: numbers[id(each)] for name, each in parameter_places(loss.model) if id(each) in numbers
            }

    def negated(self) -> FlatLoss:
        other = copy.copy(self)
        other._factor = -self._factor
        other.convex, other._concave = self._concave, self.convex
        return other

    def normalised(self, data: Scenarios) -> FlatLoss:
        """The loss whose mean over `data` is torch's own value, with all the scenarios as one batch."""
        if self._loss.reduction in (None, "none"):
            return self
        elements, divisor = data.average(_elements_and_divisor).tolist()
        if not divisor:
            raise InputError(f"{self.name} ignores the label of every scenario.")
        scaled = copy.copy(self)
        size = round(elements * data.count) if self._loss.reduction == "sum" else elements / divisor
        scaled._factor = math.copysign(size, self._factor)
        return scaled

    def elements_and_divisor(self, points: Array, weights: Array | None) -> tuple[float, float]:
        """How many elements the loss has on `points`, and what its reduction divides their sum by.

        Both count each row `weights` times.
        """
        elements, divisor = self._taken_apart(points)
        if weights is None:
            return elements.numel(), divisor
        if self._loss.counts_rows_alike:
            return elements.numel() * weights.mean(), divisor * weights.mean()
        return elements.numel() * weights.mean(), float(
            weights @ self._row_divisors(points, elements, divisor)
        )

    def _taken_apart(self, points: Array) -> tuple[Tensor, float]:
        """The elements of the loss on `points` at the starting decision, and their divisor."""
        with torch.no_grad():
            arguments = self._arguments(self._tensor(self._start), self._tensor(points))
            elements = self._loss.elements(len(points), *arguments)
            return elements, self._loss.divisor(elements, *arguments)

    def _row_divisors(self, points: Array, elements: Tensor, divisor: float) -> Array:
        """What each row adds to the `divisor` of `points`, such as its class weight, or 0 if its label is ignored."""
        labels = points if self._model is None else points[:, -1]
        _, firsts, inverse = np.unique(labels, axis=0, return_index=True, return_inverse=True)
        if len(firsts) > _FEW_LABELS and not self._indices and math.isclose(divisor, elements.numel()):
            return np.full(len(points), divisor / len(points))  # a plain mean over continuous targets
        # A loss of 0 hides its divisor, so each label is probed beside the row with the largest loss.
        anchor = int(row_means(elements.abs()).argmax())
        alone = self._taken_apart(points[[anchor]])[1]
        added = np.array([self._taken_apart(points[[anchor, first]])[1] - alone for first in firsts])
        return added[inverse.reshape(-1)]

    def values(self, z: Array, points: Array) -> Array:
        with torch.no_grad():
            return _array(self._rows(self._tensor(z), self._tensor(points)))

    def grad_xi(self, z: Array, points: Array) -> Array:
        with differentiating():
            batch = self._tensor(points).requires_grad_()
            return _array(gradient_of(self._rows(self._tensor(z), batch).sum(), batch))

    def smoothed(self, z: Array, points: Array, smoothing: float) -> SmoothedLosses:
        with differentiating():
            decision = self._tensor(z).requires_grad_()
            values = self._rows(decision, self._tensor(points))

        def weighted_gradient(weights: Array) -> Array:
            with differentiating():
                return _array(gradient_of(values, decision, self._tensor(weights)))

        return SmoothedLosses(_array(values), 0.0, weighted_gradient)

    def summed_gradient(self, z: Array, points: Array) -> Array:
        return self.smoothed(z, points, 0.0).weighted_gradient(np.ones(len(points)))

    def grad_z(self, z: Array, points: Array) -> Array:
        one = torch.func.grad(lambda decision, row: self._rows(decision, row[None])[0])
        with differentiating():
            return _array(torch.func.vmap(one, (None, 0))(self._tensor(z), self._tensor(points)))

    def _copied(self, given: Any) -> Any:
        return working_copy(given, self._device, self._dtype) if isinstance(given, nn.Module) else given

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), dtype=self._dtype, device=self._device)

    def _rows(self, z: Tensor, points: Tensor) -> Tensor:
        return self._factor * row_means(self._loss.elements(len(points), *self._arguments(z, points)))

    def _arguments(self, z: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
        """What the user's loss is called with."""
        if self._model is None:
            return z.reshape(self._decision), points.reshape(-1, *self._scenario)
        pieces = torch.split(z, [shape.numel() for shape in self._shapes])
        state = {name: pieces[number].view(self._shapes[number]) for name, number in self._places.items()}
        features = points[:, :-1].clone()  # the first layer may work in place
        with _SWAPPING:
            outputs = torch.func.functional_call(self._model, state, features, tie_weights=False)
        return outputs, points[:, -1].detach().long() if self._indices else matched_labels(
            points[:, -1], outputs
        )


class _FlatModel(_FlatTorch, Labelled):
    """The loss of a model, whose scenarios end in a label."""

    def __init__(self, loss: TorchLoss, decision: Shape, scenario: Shape) -> None:
        super().__init__(loss, decision, scenario)
        self.classes = loss.classes


@sums_over_rows
def _elements_and_divisor(part: Scenarios) -> Array:
    """Both for one row, as a weighted mean over the part."""
    assert isinstance(part.loss, _FlatTorch)
    return part.as_mean(
        np.sum([part.loss.elements_and_divisor(*chunk) for chunk in part.weighted_chunks()], axis=0)
    )


def _array(tensor: Tensor) -> Array:
    return tensor.detach().cpu().double().numpy()
