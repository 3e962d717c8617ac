"""Constraints for `Problem`. The chance constraint is defined here, since it holds a `Problem` of its own."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet, Wasserstein, check_ambiguity
from pyfw_wdro.ambiguity.protocols import MovesScenarios
from pyfw_wdro.ambiguity.wasserstein.calibration import CONFIDENCE, calibrated_radius, fewest_rows
from pyfw_wdro.ambiguity.wasserstein.estimation import FEWEST_SCENARIOS
from pyfw_wdro.arrays import Array, Indices, Shape, check_share, rounding_error
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.labels import (
    LabelledShape,
    Labels,
    NamesDecision,
    as_decision,
    decision_labels,
    is_frame,
    is_labelled,
    labelled,
    labels_of,
)
from pyfw_wdro.linear.constraints import Cardinality, Constraint, CurvedConstraint, Lazy, Linear, holds
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.linear.limits import Groups, OneNorm, Turnover
from pyfw_wdro.losses.base import FlatLoss, Loss, Tail
from pyfw_wdro.oracles.base import Oracle, OracleOptions
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.alignment import aligned
from pyfw_wdro.scenarios.given_weights import checked_weights
from pyfw_wdro.scenarios.mappings import as_frame
from pyfw_wdro.scenarios.reading import arranged
from pyfw_wdro.scenarios.row_labels import in_row_order
from pyfw_wdro.scenarios.sample_size import effective_count
from pyfw_wdro.scenarios.stacking import stacked
from pyfw_wdro.scenarios.table import Table, take_rows
from pyfw_wdro.sets import Box, FeasibleSet
from pyfw_wdro.sets.protocols import HasFormulation

__all__ = ["Cardinality", "Chance", "Constraint", "Groups", "Lazy", "Linear", "OneNorm", "Turnover"]

_DEFAULT = Wasserstein("auto")


@dataclass(frozen=True, eq=False)
class Chance(CurvedConstraint, NamesDecision):
    """`P[g(z, ξ) ≤ 0] ≥ 1 − alpha` for every distribution that `ambiguity` allows around `scenarios`.

    What is enforced is that the worst CVaR of `g` at `1 − alpha` is at most 0, which implies the above.

    Parameters
    ----------
    g
        Any loss that is convex in the decision `z`. The constraint is broken where it is above 0.
    scenarios
        N values of `ξ`, one on each index of the first axis, in any form that `Problem` takes. Named columns are
        matched to the decision's labels, as a problem's own are.
    alpha
        The probability with which the constraint may be broken.
    ambiguity
        By default, a Wasserstein ball whose radius is calibrated on the scenarios, so that the constraint holds under
        their true distribution for an estimated 90% of data sets. That takes `(1 − alpha)^N ≤ 0.1`. A radius that is a
        number is taken as it is, for any N. None is the empirical CVaR, and `alpha=0` with it is the scenario approach.
    weights
        The probability of each scenario, up to a common factor; shape (N,). By default they are those in a
        table's column of probabilities. Or else they are equal, except in a `Problem` that has weights for the same
        scenarios. `problem.constraints` then holds a copy with those weights.

    Examples
    --------
    >>> loads = np.random.default_rng(0).uniform(0.2, 0.4, (100, 3))
    >>> too_heavy = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-1)])
    >>> chance = fw.constraints.Chance(too_heavy, loads)
    >>> chance.worst([1, 1, 0]) <= 0, chance.worst([1, 1, 1]) <= 0
    (True, False)
    """

    g: Loss
    scenarios: Any = field(repr=False)
    _: KW_ONLY
    alpha: float = 0.05
    ambiguity: AmbiguitySet | None = _DEFAULT
    weights: ArrayLike | None = field(default=None, repr=False)
    # Those of the problem that holds it. They are kept apart, so that another problem can put its own in their place.
    _problem_weights: Array | None = field(default=None, init=False, repr=False)
    _fitted: dict[tuple[Shape, Labels | None], Problem] = field(default_factory=dict, init=False, repr=False)
    # The decisions that it has been imposed on, by their labels. They tell how to read a decision that has none.
    _imposed_on: dict[Labels | None, LabelledShape] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        check_share("alpha", self.alpha, "0.05")
        if not isinstance(self.g, Loss):
            raise InputError(f"Chance takes a loss, such as losses.Custom(…), not {self.g!r}.")
        if isinstance(self.scenarios, Mapping):
            vars(self)["scenarios"] = as_frame(self.scenarios)
        if isinstance(rows := stacked(self.scenarios, LabelledShape(()))[0], Table):
            vars(self)["scenarios"] = rows
        check_ambiguity(self.ambiguity)
        if self.ambiguity is not None:
            if not self.alpha and self.ambiguity.size:
                raise InputError("alpha=0 is the scenario approach, and needs ambiguity=None.")
            self.ambiguity.check_for_chance()

    def impose(self, formulation: Formulation, shape: Shape) -> Formulation:
        oracle, size = self._oracle(shape), math.prod(shape)
        self._imposed_on[labelled(shape).labels] = labelled(shape)

        def separate(point: Array) -> Iterator[Rows]:
            z = point[:size].copy()
            value, gradient = oracle.subgradient(z)
            rounding = rounding_error(value, gradient, z)
            cut = Rows.dense(gradient[None], -np.inf, gradient @ z - value + rounding)
            if not holds(cut, point):
                yield cut

        return formulation.having(separators=[separate])

    def decision_labels(self, shape: Shape) -> Labels | None:
        if isinstance(self.scenarios, np.ndarray):
            return decision_labels(self.g, shape)
        decisions = _Decisions(LabelledShape(shape))
        source, columns, *_ = arranged(self.scenarios, decisions)
        found = aligned(self.g, decisions, source.shape[1:], columns).decision
        return None if found.presumed else found.labels

    def is_exact(self, shape: Shape) -> bool:
        return self._oracle(self._latest(shape)).exact

    def notes(self, decision: Array) -> list[str]:
        notes, problem = [], self.tail_problem(self._latest(decision.shape))
        if self.is_calibrated:
            notes.append(
                f"A chance constraint's radius, {problem.radius:g}, was calibrated on its {problem.data.count:,} "
                f"scenarios. Its confidence of {CONFIDENCE:.0%} is an estimate, for independent scenarios that "
                "are like the future."
            )
        if not self.is_exact(decision.shape):
            notes.append("A chance constraint's worst case comes from a search, so it is not proved to hold.")
        return notes

    @property
    def inherits_weights(self) -> bool:
        """Whether it has taken the weights of a problem."""
        return self._problem_weights is not None

    def weighted(self, weights: Array | None) -> Self:
        """The same constraint under the `weights` (N,) of a problem on the same scenarios. Its own come first."""
        if self.weights is not None:
            return self
        other = replace(self)
        vars(other).update(_problem_weights=weights, _imposed_on=self._imposed_on)
        return other

    def rebuilt(self, scenarios: Any, rows: slice | Indices) -> Self:
        """The same constraint on the `scenarios` of a fold. If they are too few to calibrate on, all must be met."""
        table = self._table_for(self._latest_shape) if is_frame(self.scenarios) else self.scenarios
        table = table if isinstance(table, Table) else None
        has_probabilities = table is not None and table.weights is not None
        weights = None
        # Counting the rows of a Dask frame takes a pass over them, so it is done only where needed.
        if has_probabilities or self.weights is not None or self._problem_weights is not None:
            weights = np.asarray(self.checked_weights(len(table or self.scenarios), table))[rows]
        if has_probabilities:
            # Those of some rows do not sum to 1, so they would not be recognised in a frame.
            scenarios = take_rows(table, rows)

        def by_row(what: str, given: Any) -> Any:
            if not is_labelled(given):
                return given
            return in_row_order(what, given, self.scenarios, len(table or self.scenarios), table)

        effective = len(scenarios) if weights is None else effective_count(weights)
        alpha, ambiguity = self.alpha, self.ambiguity
        if ambiguity is not None:
            ambiguity = ambiguity.matched_to_rows(by_row).on(rows)
        if self.is_calibrated and effective < fewest_rows(self.alpha):
            alpha, ambiguity = 0.0, None
        own = None if self.weights is None else weights
        return replace(self, scenarios=scenarios, alpha=alpha, ambiguity=ambiguity, weights=own).weighted(
            weights
        )

    def restated(self, g: Loss, scenarios: Any) -> Self:
        """The constraint on another `g` and other columns of the same rows, with the same settings and weights."""
        return replace(self, g=g, scenarios=scenarios).weighted(self._problem_weights)

    def checked_weights(self, count: int, table: Table | None = None) -> Array | None:
        """The weights of its `count` scenarios: its own, or else those of its problem. None if they are equal.

        `table` is what was read from the scenarios, if they are a frame.
        """
        table = self.scenarios if isinstance(self.scenarios, Table) else table
        has_own = self.weights is not None or (table is not None and table.weights is not None)
        given = self.weights if has_own else self._problem_weights
        return checked_weights("The chance constraint's weights", given, self.scenarios, count, table)

    def tail_problem(self, shape: Shape) -> Problem:
        """The problem whose objective is the worst CVaR of `g` on decisions of `shape`, at the enforced radius."""
        key = tuple(shape), labelled(shape).labels
        if key not in self._fitted:
            self._fitted[key] = self._fit(_Decisions(labelled(shape)))
        return self._fitted[key]

    def radius(self, decision: ArrayLike) -> float:
        """The radius that is enforced: the one given, or the calibrated one.

        Parameters
        ----------
        decision
            Any array in the shape of the feasible set. Only its shape counts.

        Returns
        -------
        float
            `Wasserstein` at this radius gives the default constraint again.

        Examples
        --------
        >>> above_one = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-1)])
        >>> fw.constraints.Chance(above_one, [[0.5], [1.5]], ambiguity=fw.ChiSquared(0.1)).radius([0.0])
        0.1
        """
        return self.tail_problem(self._latest(self._shape_of(decision))).radius

    def worst(self, decision: ArrayLike) -> float:
        """The worst CVaR of `g`. The constraint admits the decisions at which it is at most 0.

        Parameters
        ----------
        decision
            A Series or a dict, or an array in the shape and the order of the problem that holds the constraint. Before
            any problem does, the order is that of its own columns.

        Returns
        -------
        float
            In the units of `g`.

        Examples
        --------
        >>> above_one = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-1)])
        >>> fw.constraints.Chance(above_one, [[0.5], [1.5]], alpha=0.5, ambiguity=None).worst([1.0])
        0.5
        """
        shape, z = self._read(decision)
        return self._oracle(shape)(z).value

    def violated(self, decision: ArrayLike, scenarios: Any = None) -> float:
        """The probability of the scenarios in which `g` is above 0.

        Parameters
        ----------
        decision
            As for `worst`.
        scenarios
            Other scenarios, such as later ones, which count equally or by their column of probabilities. By default
            the constraint's own count by their weights.

        Returns
        -------
        float
            From 0 to 1.

        Examples
        --------
        >>> above_one = fw.losses.MaxAffine([fw.losses.Piece(matrix=1, constant=-1)])
        >>> fw.constraints.Chance(above_one, [[0.5], [1.5]], ambiguity=None, weights=[3, 1]).violated([1.0])
        0.25
        """
        shape, z = self._read(decision)
        if scenarios is not None:
            data = self.tail_problem(shape).read(scenarios)
            return float(np.average(data.losses(z) > 0, weights=data.given_weights))
        broken = self.tail_problem(shape).losses(z) > 0
        return float(np.average(broken, weights=self.checked_weights(len(broken), self._table_for(shape))))

    @property
    def is_calibrated(self) -> bool:
        """Whether its radius comes from the scenarios."""
        return self.ambiguity is not None and self.ambiguity.rule is not None

    def _latest(self, shape: Shape) -> Shape:
        """`shape`, with the labels of the latest such decision that the constraint was imposed on."""
        if isinstance(shape, LabelledShape):
            return shape
        return next((each for each in reversed(self._imposed_on.values()) if each == shape), shape)

    def _shape_of(self, decision: Any) -> Shape:
        """A dict may leave coordinates out, so it does not show the shape."""
        return self._latest_shape if isinstance(decision, Mapping) else np.shape(decision)

    def _read(self, decision: Any) -> tuple[Shape, Array]:
        """The shape that a user's decision belongs to, and the decision as a flat vector in that order."""
        shape = labelled(self._latest(self._shape_of(decision)))
        if shape.labels and labels_of(decision) is None:
            others = (each for each in self._imposed_on if each and each != shape.labels)
            if any(set(each) == set(shape.labels) for each in others):
                raise InputError(
                    "This chance constraint is in problems whose decisions have different orders. Pass the decision "
                    "with its labels, as Result.chosen has them."
                )
        return shape, as_decision("The decision", decision, self.tail_problem(shape).decision_shape)

    def _oracle(self, shape: Shape) -> Oracle:
        """A new one each time, since an oracle starts each search from its last answer."""
        return self.tail_problem(shape).fitted.oracle(OracleOptions(seed=0))

    def _table_for(self, shape: Shape) -> Table | None:
        """The scenarios with their row labels and probabilities, if they have any. `shape` is the decision's."""
        is_table = is_frame(self.scenarios) or isinstance(self.scenarios, Table)
        return arranged(self.scenarios, _Decisions(LabelledShape(shape))).table if is_table else None

    @property
    def _latest_shape(self) -> Shape:
        """The shape of the decision that it was last imposed on; or else that of a scenario."""
        if self._imposed_on:
            return tuple(next(reversed(self._imposed_on.values())))
        return arranged(self.scenarios, _Decisions(LabelledShape((1,)))).scenarios.shape[1:]

    def _fit(self, box: "_Decisions") -> Problem:
        source, _, _, table = arranged(self.scenarios, box)
        count = len(source)
        weights = self.checked_weights(count, table)
        effective = count if weights is None else effective_count(weights)
        if self.is_calibrated:
            self._check_enough(effective, is_weighted=weights is not None)
        if not self.alpha or (self.is_calibrated and effective < FEWEST_SCENARIOS):
            # Every scenario must be met, which is a CVaR over less than one of them. Where they are too few for a
            # metric, the largest is itself a confidence limit on the quantile.
            present = None if weights is None else np.sign(weights)
            rows = self.scenarios if table is None else replace(table, weights=None)
            problem = Problem(_TailOf(self.g, 1 - 0.5 / count), box, rows, weights=present)
        else:
            problem = Problem(
                _TailOf(self.g, 1 - self.alpha), box, self.scenarios, self.ambiguity, weights=weights
            )
        if not problem.data.loss.convex:
            raise UnsupportedError(
                f"{problem.data.loss.name} is not declared convex in the decision, which a chance constraint needs."
            )
        if not self.is_calibrated:
            return problem
        if not isinstance(problem.fitted, MovesScenarios):
            return problem.at(0)
        return problem.at(calibrated_radius(problem.data, problem.fitted.ball, self.alpha, box.dimension))

    def _check_enough(self, effective_count: float, is_weighted: bool) -> None:
        if effective_count < (needed := fewest_rows(self.alpha)):
            has = "its weights are worth" if is_weighted else "has"
            raise InputError(
                f"A chance constraint at alpha={self.alpha:g} needs {needed} scenarios to calibrate its radius, "
                f"and {has} {effective_count:g}. Add scenarios, raise alpha, or give a radius: "
                "ambiguity=Wasserstein(0.2), or --chance-radius 0.2."
            )


class _Decisions(FeasibleSet, HasFormulation):
    """A box that stands in for a problem's set. Its labels keep their order, so a constraint's columns follow them."""

    convex = True

    def __init__(self, shape: LabelledShape) -> None:
        self.shape, self._labels, self._box = shape, shape.labels, Box(-np.ones(shape), 1)

    @property
    def labels(self) -> Labels | None:
        return self._labels

    def vertex(self, direction: Array) -> Array:
        return self._box.vertex(direction)

    def formulation(self) -> Formulation:
        return self._box.formulation()


@dataclass(frozen=True)
class _TailOf(Loss, NamesDecision):
    """The CVaR of `loss` at `level`, without its mean."""

    loss: Loss
    level: float

    def decision_labels(self, shape: Shape) -> Labels | None:
        return decision_labels(self.loss, shape)

    def flatten(self, decision: Shape, scenario: Shape) -> FlatLoss:
        flat = self.loss.flatten(decision, scenario)
        if flat.tail:
            raise UnsupportedError("A chance constraint takes its own tail; leave out MeanCVaR.")
        return flat.with_tail(Tail.cvar(self.level))
