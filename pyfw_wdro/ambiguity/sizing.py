"""How much memory a solve needs beside the scenarios themselves, which may be mapped from a file."""

import numpy as np

from pyfw_wdro.losses.affine import AffineLoss, PiecewiseLoss, group_count
from pyfw_wdro.losses.protocols import Labelled
from pyfw_wdro.memory import VECTORS, check_memory
from pyfw_wdro.scenarios.base import Scenarios


def check_size(data: Scenarios, workspace: int, dimension: int) -> None:
    count, width = data.count, data.loss.width
    remedy = "Use fewer scenarios, metric='scaled', or Shards on a cluster."
    numbers = VECTORS * (dimension + width) + 4 * count + workspace
    check_memory(f"A problem with {count:,} scenarios of {width:,} numbers", numbers, remedy)


def resident_numbers(data: Scenarios, copies: int = 0) -> int:
    """The workspace of an oracle that holds all the points at once, and that many further `copies` of them."""
    if not data.local:
        return 0
    if not _points_are_a_view(data):
        copies += 1
    return data.count * (data.loss.width * copies + 16 * group_count(data.loss))


def nominal_workspace(data: Scenarios) -> int:
    """The workspace of ERM. Most losses are read in blocks, and need none."""
    loss = data.loss
    in_blocks = isinstance(loss, AffineLoss) or not isinstance(loss, PiecewiseLoss | Labelled)
    return 0 if in_blocks and not loss.tail else resident_numbers(data)


def _points_are_a_view(data: Scenarios) -> bool:
    """Whether the loss reads the scenarios as they are stored, without a copy."""
    first = data.raw(slice(1))
    return first.size == data.loss.width and np.may_share_memory(first, data.points(slice(1)))
