"""The rules of one problem, with their features in the order of its rows."""

from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID, uuid4

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import InputError
from pyfw_wdro.result import WeightSetting
from pyfw_wdro.scenarios.table import Table, listed
from pyfw_wdro.weights.features import Feature
from pyfw_wdro.weights.rules import rules_in

_PLURALS = {"number": "numbers", "category": "categories", "time": "times"}
_OLDEST = 40  # half-lives; an older row would weigh under 1e-12, and is left out to save its work


@dataclass(frozen=True, eq=False)
class WeightRules:
    """`half_life`, `method` and `bandwidth` are as the rules state them, and None where that rule is absent."""

    half_life: float | str | None
    method: str | None
    bandwidth: int | str | None
    horizon: int
    features: tuple[Feature, ...] = ()  # with an entry for each of the user's rows
    matching: str = ""  # a clause on how they were matched to those rows
    today: tuple[Feature, ...] = ()
    setting: WeightSetting | None = None  # once the scenarios carry the weights of this setting
    family: UUID = field(default_factory=uuid4)  # shared by the problems that derive from one

    @classmethod
    def of(cls, weights: object, scenarios: Any, count: int, table: Table | None) -> "WeightRules | None":
        """None unless `weights` holds a rule. `scenarios` are in the user's form, and `table` is what was read."""
        recent, similar = rules_in(weights)
        if similar is None:
            return cls(recent.half_life, None, None, recent.horizon) if recent else None
        from pyfw_wdro.weights.reading import read_features

        horizon = common_horizon(similar.horizon, recent.horizon if recent else 1)
        features, matching = read_features(similar.features, scenarios, count, table)
        half_life = recent.half_life if recent else None
        weighting = cls(half_life, similar.method, similar.bandwidth, horizon, features, matching)
        return weighting if similar.today is None else weighting.for_today(similar.today)

    @property
    def stated(self) -> WeightSetting | None:
        """The setting, if the weights follow from the order of the rows alone."""
        if self.features or isinstance(self.half_life, str):
            return None
        return WeightSetting(half_life=self.half_life)

    @property
    def reading(self) -> str | None:
        """A sentence on what each feature was taken for, and on how the rows were matched."""
        kinds = {
            each.kind: [other.name for other in self.features if other.kind == each.kind]
            for each in self.features
        }
        clauses = [f"{listed(names, 12)} as {_PLURALS[kind]}" for kind, names in kinds.items()]
        return f"Features: {'; '.join([*clauses, self.matching])}." if clauses else None

    def for_today(self, today: Any) -> "WeightRules":
        from pyfw_wdro.weights.reading import read_today

        return replace(self, today=read_today(today, self.features), setting=None)

    def on(self, rows: slice | Indices) -> "WeightRules":
        return replace(self, features=tuple(each.on(rows) for each in self.features), setting=None)


def common_horizon(first: int, second: int) -> int:
    """A horizon need only be stated once, so the default of 1 gives way to any other."""
    if 1 not in (first, second) and first != second:
        raise InputError(f"The horizon is given as both {first} and {second}. State it once.")
    return max(first, second)


def unseen_categories(weighting: WeightRules) -> list[str]:
    """A note on each of today's categories that no row has, which may be a slip of the pen."""
    return [
        f"No row has today's {today.values[0]!r} for the feature {today.name!r}."
        for today, feature in zip(weighting.today, weighting.features, strict=False)
        if today.kind == "category" and today.values[0] not in feature.values
    ]


def recency(ages: Array | Indices, half_life: float | None) -> Array:
    """The weight of rows that are `ages` rows older than the newest. Without a half-life they count alike."""
    if half_life is None:
        return np.ones(np.shape(ages))
    halvings = np.maximum(ages, 0) / half_life
    return np.where(halvings > _OLDEST, 0.0, np.exp2(-np.minimum(halvings, _OLDEST)))
