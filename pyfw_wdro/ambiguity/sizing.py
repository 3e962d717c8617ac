"""What a solve must hold beside the scenarios themselves, which may be mapped from a file."""

import math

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
    in_place = data.raw(slice(1)).dtype == float and data.loss.width == math.prod(data.shape)
    return data.count * (data.loss.width * ((not in_place) + copies) + 16 * group_count(data.loss))


def nominal_workspace(data: Scenarios) -> int:
    """The workspace of ERM. Most losses are read in blocks, and need none."""
    loss = data.loss
    in_blocks = isinstance(loss, AffineLoss) or not isinstance(loss, PiecewiseLoss | Labelled)
    return 0 if in_blocks and not loss.tail else resident_numbers(data)
