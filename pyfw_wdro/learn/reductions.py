"""A torch loss, taken apart into its elements and its reduction."""

import copy
import inspect
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from pyfw_wdro.arrays import check_callable, name_of
from pyfw_wdro.errors import InputError

_PLAIN_MEANS = nn.MSELoss, nn.L1Loss, nn.HuberLoss, nn.SmoothL1Loss, nn.BCELoss, nn.BCEWithLogitsLoss
_CANCELLED = 0.01  # a mean that is below this share of its terms' sizes has too few digits to divide by


class Reducible:
    """A loss with a `reduction`, as an attribute or a keyword; or any other, which must give one value a row.

    Each of torch's reductions is the sum of the elements over a divisor that depends only on the labels.
    """

    def __init__(self, loss: Callable[..., Any]) -> None:
        check_callable("loss", loss)
        self.loss, self._keyword = loss, _default_reduction(loss)

    @property
    def reduction(self) -> str | None:
        return getattr(self.loss, "reduction", None) if isinstance(self.loss, nn.Module) else self._keyword

    @property
    def has_weights(self) -> bool:
        """Whether the loss holds tensors of its own, such as `weight` or `pos_weight`."""
        if isinstance(self.loss, nn.Module):
            return bool(list(self.loss.buffers()))
        return any(isinstance(each, Tensor) for each in getattr(self.loss, "keywords", {}).values())

    @property
    def counts_rows_alike(self) -> bool:
        """Whether the divisor is known not to depend on the labels."""
        return self.reduction in (None, "none", "sum", "batchmean") or type(self.loss) in _PLAIN_MEANS

    def reduced(self, rows: int, *arguments: Tensor) -> Tensor:
        """The loss's own value. Without a reduction, that is the mean."""
        return self.loss(*arguments) if self.reduction else self.elements(rows, *arguments).mean()

    def elements(self, rows: int, *arguments: Tensor) -> Tensor:
        """The value under `reduction="none"`; shape (rows, …). The loss itself is not changed."""
        if self.reduction in (None, "none"):
            values = self.loss(*arguments)
        elif isinstance(self.loss, nn.Module):
            unreduced: Any = copy.copy(self.loss)
            unreduced.reduction = "none"
            values = unreduced(*arguments)
        else:
            values = self.loss(*arguments, reduction="none")
        if not isinstance(values, Tensor) or values.shape[:1] != (rows,):
            found = f"shape {tuple(values.shape)}" if isinstance(values, Tensor) else type(values).__name__
            raise InputError(
                f"The loss {name_of(self.loss)} returned {found} for {rows} rows. "
                "It must give a value for each row, as under reduction='none'."
            )
        return values

    def divisor(self, elements: Tensor, *arguments: Tensor) -> float:
        """What the reduction divides the sum of the `elements` by. It is 0 where every label is ignored."""
        if self.reduction == "sum":
            return 1.0
        if self.reduction == "batchmean":
            return len(elements)
        if self.counts_rows_alike:
            return elements.numel()
        # Any other mean may count class weights and leave out ignored labels, so its value must reveal its divisor.
        with torch.no_grad():
            mean = float(self.loss(*arguments))
            plain, size = float(elements.mean()), float(elements.abs().mean())
        if math.isnan(mean) and not size:
            return 0.0
        return elements.numel() * (plain / mean if mean and abs(plain) > _CANCELLED * size else 1.0)


def row_means(elements: Tensor) -> Tensor:
    """The mean of each row's elements; shape (rows,)."""
    return elements if elements.ndim == 1 else elements.flatten(1).mean(dim=1)


def _default_reduction(loss: Callable[..., Any]) -> str | None:
    """The default `reduction` of a function such as `cross_entropy`, or of a `functools.partial` of one."""
    try:
        parameter = inspect.signature(loss).parameters.get("reduction")
    except (TypeError, ValueError):  # a built-in function may have no signature
        return None
    return parameter.default if parameter and isinstance(parameter.default, str) else None
