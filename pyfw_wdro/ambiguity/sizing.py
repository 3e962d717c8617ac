"""What a solve must hold beside the scenarios themselves, which may be mapped from a file."""

import math

from pyfw_wdro.ambiguity.base import AmbiguitySet
from pyfw_wdro.ambiguity.wasserstein.fitting import metric_name
from pyfw_wdro.ambiguity.wasserstein.set import Wasserstein
from pyfw_wdro.losses.base import AffineLoss, PiecewiseLoss
from pyfw_wdro.memory import VECTORS, check_memory
from pyfw_wdro.scenarios.base import Scenarios


def check_size(data: Scenarios, ambiguity: AmbiguitySet | None, dimension: int) -> None:
    loss, count, width = data.loss, data.count, data.loss.width
    ball = ambiguity if isinstance(ambiguity, Wasserstein) else None
    numbers = VECTORS * (dimension + width) + 4 * count
    if ball and ball.size and metric_name(ball, data) == "mahalanobis":
        side = min(count, width) if data.local else width
        numbers += side * width + 3 * side**2
    walled = isinstance(loss, PiecewiseLoss) and ball is not None and ball.support is not None
    in_blocks = not (loss.tail or walled or (ambiguity and not ball)) and (
        isinstance(loss, AffineLoss) or not (isinstance(loss, PiecewiseLoss) or loss.labelled)
    )
    if data.local and not in_blocks:
        in_place = data.raw(slice(1)).dtype == float and width == math.prod(data.shape)
        numbers += count * width * ((not in_place) + 8 * walled) + 16 * count * loss.groups
    remedy = "Use fewer scenarios, metric='scaled', or Shards on a cluster."
    check_memory(f"A problem with {count:,} scenarios of {width:,} numbers", numbers, remedy)
