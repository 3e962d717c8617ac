"""What both directions need of a torch loss: one value a row, from a model that treats each row alone."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

from pyfw_wdro.arrays import check_callable, name_of
from pyfw_wdro.errors import InputError


class RowWise:
    """A loss that gives one value a row. One of torch's own is copied without its reduction."""

    def __init__(self, loss: Callable[..., Any]) -> None:
        check_callable("loss", loss)
        if isinstance(loss, nn.Module) and getattr(loss, "reduction", "none") != "none":
            loss = copy.copy(loss)
            loss.reduction = "none"  # type: ignore[assignment]
        self.loss = loss

    def __call__(self, rows: int, *arguments: Any) -> Tensor:
        values = self.loss(*arguments)
        if not isinstance(values, Tensor) or values.shape[:1] != (rows,):
            found = f"shape {tuple(values.shape)}" if isinstance(values, Tensor) else type(values).__name__
            raise InputError(
                f"The loss {name_of(self.loss)} returned {found} for {rows} rows. Use reduction='none'."
            )
        return values if values.ndim == 1 else values.flatten(1).mean(dim=1)


def fitted(labels: Tensor, outputs: Tensor) -> Tensor:
    """A column of outputs against a vector of targets would be broadcast to all pairs."""
    return labels[:, None] if labels.is_floating_point() and outputs.shape == (*labels.shape, 1) else labels


@contextmanager
def evaluating(module: nn.Module) -> Iterator[None]:
    """Dropout then draws nothing, and batch normalisation neither learns nor mixes the rows."""
    training = [each for each in module.modules() if each.training]
    for each in training:
        each.training = False
    try:
        yield
    finally:
        for each in training:
            each.training = True
