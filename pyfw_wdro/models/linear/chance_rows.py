"""Rows of a model as chance constraints."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity.wasserstein.calibration import CONFIDENCE
from pyfw_wdro.arrays import Array, Indices, Shape
from pyfw_wdro.constraints import Chance
from pyfw_wdro.errors import InputError
from pyfw_wdro.linear.constraints import Constraint, CurvedConstraint, HasRows
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.losses import Linear
from pyfw_wdro.models.linear.decisions import values_in
from pyfw_wdro.models.linear.headings import Meaning, selected
from pyfw_wdro.models.linear.inequalities import Group, Inequality
from pyfw_wdro.models.linear.joint_limits import JointLimits, adds_a_constant_margin
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.reading import as_scenarios
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.sets import Box
from pyfw_wdro.spelling import Names


@dataclass(frozen=True, eq=False)
class UncertainRows:
    """What a chance constraint on rows keeps of its model and of the header of its table."""

    variables: tuple[str, ...]
    names: dict[int, str]  # of the rows, by their places in the model
    inequalities: Sequence[Inequality]
    groups: Sequence[Group]
    width: int  # the first columns of the table are the rows' numbers
    header: Collection[Meaning]  # of the table as it was given


@dataclass(frozen=True, eq=False, repr=False)
class ChanceRows(Constraint):
    """Rows of a `LinearModel` that must hold with a given probability. `LinearModel.chance` builds it.

    Parameters
    ----------
    uncertain
        The rows, and which of their numbers a scenario replaces.
    settings
        A `Chance` that holds the table, `alpha`, the ambiguity set and the weights.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("buy.lp").write_text("Minimize\\n cost: 2 x\\nSubject To\\n demand: x >= 5\\nEnd\\n")
    >>> chance = fw.read_model("buy.lp").chance({"demand": [4, 5, 6, 9]}, alpha=0.5, ambiguity=None)
    >>> chance.right_hand_sides, chance.violated([7.5]), chance.violated_by_row([7.5], {"demand": [7, 8]})
    ({'demand': 7.5}, 0.25, {'demand': 0.5})
    """

    uncertain: UncertainRows
    settings: Chance = field(repr=False)

    def __repr__(self) -> str:
        return f"<ChanceRows: {self.promise}>"

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the rows, in the model's order."""
        return tuple(self.uncertain.names.values())

    @property
    def alpha(self) -> float:
        """The probability with which a row may be broken, or any row of a joint constraint."""
        return self.settings.alpha

    @property
    def promise(self) -> str:
        """The constraint in a sentence."""
        names = self.names
        rows = f"row {names[0]!r} must hold"
        if len(names) > 1:
            listed = f"rows {names[0]!r} and {names[1]!r}"
            if len(names) > 2:
                listed = f"{len(names):,} rows from {names[0]!r} to {names[-1]!r}"
            rows = f"{listed} must {'hold together' if len(self.uncertain.groups) == 1 else 'each hold'}"
        return f"The {rows} with probability {100 * (1 - self.alpha):g}%."

    @property
    def radii(self) -> dict[str, float]:
        """For each row, the radius that is enforced: the one given, or the calibrated one."""
        return {
            self.uncertain.names[each.row]: chance.radius(np.zeros(len(group.variables)))
            for group, chance in self._chances
            for each in group.inequalities
        }

    @property
    def right_hand_sides(self) -> dict[str, float]:
        """For each row that stays linear, the right-hand side that takes the place of the model's."""
        return {
            self.uncertain.names[group.inequalities[0].row]: group.inequalities[0].sign * limit + 0.0
            for group, limit in self._linear_limits
        }

    def violated(self, decision: ArrayLike, scenarios: Any = None) -> float:
        """The probability of the scenarios in which `decision` breaks at least one of the rows.

        Parameters
        ----------
        decision
            Shape (variables,), or a Series or a dict by name.
        scenarios
            Other scenarios with the same headings, which count equally or by their column of probabilities. By
            default the constraint's own count by their weights.

        Returns
        -------
        float
        """
        return float(self._violations(decision, scenarios)[-1])

    def violated_by_row(self, decision: ArrayLike, scenarios: Any = None) -> dict[str, float]:
        """`violated` for each row alone, by its name. It takes the same arguments."""
        return dict(zip(self.names, self._violations(decision, scenarios).tolist(), strict=False))

    def findings(self, decision: ArrayLike, scenarios: Any = None) -> str:
        """`violated` and the worst of `violated_by_row` in a sentence. It takes the same arguments."""
        *shares, any_row = self._violations(decision, scenarios)
        noun = "scenario" if scenarios is None else "test scenario"
        if len(shares) == 1:
            return f"The decision breaks the row in {any_row:.1%} of the {noun}s."
        if not any_row:
            return f"The decision breaks no row in any {noun}."
        return (
            f"The decision breaks some row in {any_row:.1%} of the {noun}s; most often "
            f"{self.names[int(np.argmax(shares))]!r}, in {max(shares):.1%}."
        )

    def has_columns_in(self, scenarios: Any) -> bool:
        """Whether another table has a column for any of the rows' uncertain numbers."""
        own = Names([str(name) for name in self._sample.columns or ()])
        table = as_scenarios("scenarios", scenarios, None, own)
        return any(name in own for name in getattr(table, "names", None) or ())

    def impose(self, formulation: Formulation, shape: Shape) -> Formulation:
        """`formulation` with the linear rows, and with a separation routine for each group that needs cuts."""
        self._check_shape(shape)
        for limits in self._joint_limits:
            formulation = limits.impose(formulation)
        return formulation.having([self._rows], self._new_separators())

    def check_for(self, shape: Shape) -> Callable[[Array], bool]:
        """A test of whether a decision meets this constraint."""
        separators = self._new_separators()
        return lambda z: (
            self._rows.hold_at(z)
            and all(limits.hold_at(z) for limits in self._joint_limits)
            and not any(list(separate(z)) for separate in separators)
        )

    def is_exact(self, shape: Shape) -> bool:
        """Whether the worst case of every row is exact."""
        return self._is_exact

    def notes(self, decision: Array) -> list[str]:
        """What was promised, how often `decision` breaks the rows, and where the radius came from."""
        notes = [f"{self.promise} {self.findings(decision)}"]
        if self.settings.is_calibrated:
            low, high = min(self.radii.values()), max(self.radii.values())
            radius = f"radius, {low:g}, was" if low == high else f"radii, {low:g} to {high:g}, were"
            notes.append(
                f"The chance {radius} calibrated on {self._sample.data.count:,} scenarios. The confidence of "
                f"{CONFIDENCE:.0%} is an estimate, for independent scenarios that are like the future."
            )
        if not self._is_exact:
            notes.append("A chance constraint's worst case comes from a search, so it is not proved to hold.")
        return notes

    @property
    def scenarios(self) -> Table | Shards:
        """The table. Any columns of costs follow those of the rows, so that a fold can tell that they share it."""
        return self.settings.scenarios

    @property
    def inherits_weights(self) -> bool:
        """Whether it has taken the weights of a problem."""
        return self.settings.inherits_weights

    def weighted(self, weights: Array | None) -> Self:
        """The same constraint under the `weights` (N,) of a problem on the same scenarios. Its own come first."""
        return replace(self, settings=self.settings.weighted(weights))

    def rebuilt(self, scenarios: Any, rows: slice | Indices) -> Self:
        """The same constraint on the `scenarios` of a fold, as in `Chance.rebuilt`."""
        return replace(self, settings=self.settings.rebuilt(scenarios, rows))

    def _new_separators(self) -> list["_Cuts"]:
        return [_Cuts(group, chance) for group, chance in self._chances if _needs_cuts(group, self.settings)]

    def _check_shape(self, shape: Shape) -> None:
        if shape != (len(self.uncertain.variables),):
            raise InputError(
                f"These chance rows belong to a model of {len(self.uncertain.variables)} variables."
            )

    def _violations(self, decision: ArrayLike, scenarios: Any) -> Array:
        """The probability for each row, and then for any row."""
        z = values_in(decision, self.uncertain.variables, "the model")
        data = self._sample.data if scenarios is None else self._sample.read(scenarios)
        return data.expectation(_broken, self.uncertain.inequalities, z)

    @cached_property
    def _sample(self) -> Problem:
        """The rows' own columns under their weights."""
        width, names = self.uncertain.width, self.scenarios.names
        table = selected(self.scenarios, list(range(width)), names and names[:width])
        return sample_of(table, self.settings.checked_weights(len(table)))

    @cached_property
    def _chances(self) -> list[tuple[Group, Chance]]:
        data = self._sample.data
        means, deviations = data.mean_of(None), data.deviation
        return [
            (
                group,
                self.settings.restated(group.loss(means, deviations), self._columns_of(group)),
            )
            for group in self.uncertain.groups
        ]

    def _columns_of(self, group: Group) -> Table | Shards:
        """They keep their names, to which a labelled metric or support is matched."""
        entries, names = group.entries.tolist(), self.scenarios.names
        return selected(self.scenarios, entries, names and [names[at] for at in entries])

    @cached_property
    def _is_exact(self) -> bool:
        return all(chance.is_exact(group.variables.shape) for group, chance in self._chances)

    @cached_property
    def _linear_limits(self) -> list[tuple[Group, float]]:
        """The worst CVaR of `sign·(a·z − ξ)` is `sign·a·z` plus its value at 0, so `sign·a·z` has this upper limit."""
        return [
            (group, -chance.worst(np.zeros(len(group.variables))))
            for group, chance in self._chances
            if group.is_one_row
        ]

    @cached_property
    def _joint_limits(self) -> list[JointLimits]:
        return [
            JointLimits(group, chance.tail_problem(group.variables.shape))
            for group, chance in self._chances
            if not (group.is_one_row or _needs_cuts(group, self.settings))
        ]

    @cached_property
    def _rows(self) -> Rows:
        """The linear rows, and each of the others at the mean scenario.

        By Jensen's inequality the latter cut off nothing. They keep the set bounded until the first cuts arrive.
        """
        means, limits, blocks = self._sample.data.mean_of(None), dict(self._linear_limits), []
        for group in self.uncertain.groups:
            for each in group.inequalities:
                row = each.at(means[group.entries]).on(group.variables)
                blocks.append(replace(row, upper=np.array([limits[group]])) if group in limits else row)
        return Rows.stacked(blocks)


class LinearChanceRows(ChanceRows, HasRows):
    """Each row stands alone, and only its right-hand side is uncertain."""

    def rows(self, shape: Shape) -> Rows:
        self._check_shape(shape)
        return self._rows


class CurvedChanceRows(ChanceRows, CurvedConstraint):
    """Some rows need cuts."""


def chance_rows(uncertain: UncertainRows, settings: Chance) -> ChanceRows:
    """The constraint, as the class that tells the planner how hard it is."""
    if all(group.is_one_row for group in uncertain.groups):
        return LinearChanceRows(uncertain, settings)
    is_curved = any(_needs_cuts(group, settings) for group in uncertain.groups)
    return (CurvedChanceRows if is_curved else ChanceRows)(uncertain, settings)


def _needs_cuts(group: Group, settings: Chance) -> bool:
    """Whether the group is neither one linear row nor `JointLimits`."""
    is_plain = isinstance(settings.scenarios, Table) and adds_a_constant_margin(settings.ambiguity)
    return not (group.is_one_row or (group.has_certain_coefficients and is_plain))


def sample_of(table: Table | Shards, weights: Array | None) -> Problem:
    """A problem that serves only to check a table, to take its moments, and to read others like it."""
    width = table.values.shape[1] if isinstance(table, Table) else table.shape[1]
    return Problem(Linear(), Box(-np.ones(width), 1), table, weights=weights)


class _Cuts:
    """The separation routine of one group, on the model's variables."""

    def __init__(self, group: Group, chance: Chance) -> None:
        self._variables, free = group.variables, np.full(len(group.variables), np.inf)
        self._alone = chance.impose(Formulation(-free, free, np.zeros(len(free), bool)), free.shape)

    def __call__(self, point: Array) -> Iterator[Rows]:
        return (cut.on(self._variables) for cut in self._alone.violated_rows(point[self._variables]))


def _broken(points: Array, inequalities: Sequence[Inequality], z: Array) -> Array:
    """Whether each row is broken in each of `points`, and then whether any is; shape (B, rows + 1)."""
    by_row: dict[int, Any] = {}
    for each in inequalities:
        by_row[each.row] = by_row.get(each.row, False) | each.broken(z, points)
    broken = np.column_stack(list(by_row.values()))
    return np.column_stack([broken, broken.any(axis=1)]).astype(float)
