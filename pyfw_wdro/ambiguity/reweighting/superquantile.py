"""The weights whose worst case is the superquantile (CVaR) of the scenarios, or of groups of them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from pyfw_wdro.ambiguity.protocols import TranslationInvariant
from pyfw_wdro.ambiguity.radius import Radius, check_radius
from pyfw_wdro.ambiguity.reweighting.base import SetOfWeights
from pyfw_wdro.arrays import Indices, check_share
from pyfw_wdro.errors import InputError
from pyfw_wdro.oracles.worst_weights import NominalWeights, SuperquantileWeights, WorstWeights
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import refuse
from pyfw_wdro.scenarios.shards import Shards


@dataclass(frozen=True, eq=False)
class Superquantile(SetOfWeights, TranslationInvariant):
    """The mean over the worst `1 − level` of the groups, each of which counts by the probability of its scenarios.

    Where the groups are the parts of `Shards`, under any labels, the fit is federated: only sums over a client's rows
    leave its worker, and what would need more is refused.

    Parameters
    ----------
    level
        From 0, which gives the mean, up to but not including 1; or a rule: "auto", `CrossValidation` or `Confidence`.
        It is this set's radius.
    groups
        A label for each scenario, such as its client, region or day; shape (N,). By default each scenario is a group.
        A Series or a dict is matched to the labels of the rows.

    Examples
    --------
    >>> regions = fw.Superquantile(0.5, groups=["north", "north", "south", "south"])
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(1), [[1.0], [5.0], [4.0], [4.0]], regions)
    >>> fw.worst_case(problem, [1.0]).objective  # the mean in the south
    4.0
    """

    level: Radius
    groups: Any = field(default=None, repr=False)
    default_radius: ClassVar[float] = 0.3
    largest_radius: ClassVar[float] = 0.999

    def __post_init__(self) -> None:
        if self.rule is None:
            check_share("level", self.level, "0.8")
        check_radius(self.level)

    @property
    def radius(self) -> Radius:  # type: ignore[override]
        """The level."""
        return self.level

    def at(self, radius: Radius) -> Self:
        return replace(self, level=radius)

    def on(self, rows: slice | Indices) -> Self:
        return self if self.groups is None else replace(self, groups=np.asarray(self.groups)[rows])

    def matched_to_rows(self, in_row_order: Callable[[str, Any], Any]) -> Self:
        groups = in_row_order("groups", self.groups)
        return self if groups is self.groups else replace(self, groups=groups)

    def check_rows(self, count: int) -> None:
        if self.groups is not None and (shape := np.shape(self.groups)) != (count,):
            raise InputError(f"groups has shape {shape}; expected a label for each of {count} scenarios.")

    def federates(self, shards: Shards) -> bool:
        groups = self._group_numbers(len(shards))
        return groups is not None and np.array_equal(groups, shards.owners)

    def _inner_problem(self, scenarios: Scenarios) -> WorstWeights:
        if scenarios.federated and self.rule:
            refuse("Choosing the level needs each held-out row's loss", "Give the level as a number.")
        groups = self._group_numbers(scenarios.count)
        if not self.size:
            return NominalWeights(scenarios.weights)
        return SuperquantileWeights(self.size, scenarios.relative_weights, groups)

    def _group_numbers(self, count: int) -> Indices | None:
        """The group of each of `count` scenarios, numbered from 0 in the order in which they first appear."""
        if self.groups is None:
            return None
        self.check_rows(count)
        labels = np.asarray(self.groups)
        numbers: dict[object, int] = {}
        groups = np.array([numbers.setdefault(label, len(numbers)) for label in labels.tolist()])
        if any(label is None or label != label for label in numbers):  # NaN differs from itself
            raise InputError("groups has a missing label.")
        return groups
