"""The description of a robust problem, checked once and held with its scenarios and its fitted ambiguity set."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet, Wasserstein, check_ambiguity
from pyfw_wdro.ambiguity.base import ColumnLabels, FittedSet
from pyfw_wdro.ambiguity.empirical import Empirical
from pyfw_wdro.ambiguity.protocols import MovesScenarios, Nominal
from pyfw_wdro.ambiguity.radius import FEWEST_TO_HOLD_OUT, RadiusRule
from pyfw_wdro.ambiguity.reweighting.base import federated_if_asked
from pyfw_wdro.ambiguity.sizing import check_size, nominal_workspace
from pyfw_wdro.arrays import Array, Indices, check_count
from pyfw_wdro.errors import InputError, UnsupportedError, check_choice
from pyfw_wdro.labels import LabelledShape, as_decision, is_frame
from pyfw_wdro.linear.constraints import Constraint
from pyfw_wdro.losses import Loss
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.losses.negated import Negated
from pyfw_wdro.losses.protocols import Labelled
from pyfw_wdro.oracles.base import Oracle, OracleOptions
from pyfw_wdro.oracles.negated import NegatedOracle
from pyfw_wdro.result import Sense, WeightSetting, negative
from pyfw_wdro.scenarios.alignment import aligned, arranged_like
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import refuse
from pyfw_wdro.scenarios.given_weights import checked_weights, positive_rows
from pyfw_wdro.scenarios.normalising import normalised
from pyfw_wdro.scenarios.reading import arranged, check_values
from pyfw_wdro.scenarios.rebuilding import Incomplete, on_rows, pieces_of, with_weights
from pyfw_wdro.scenarios.row_labels import in_row_order
from pyfw_wdro.scenarios.shards import Shards, is_sharded
from pyfw_wdro.scenarios.stacking import stacked
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.sets import Constrained
from pyfw_wdro.sets.base import FeasibleSet, check_set, labelled_shape
from pyfw_wdro.sets.labelling import with_labels, with_matched_constraints
from pyfw_wdro.weights.rows import WeightedRows
from pyfw_wdro.weights.rules import Weights
from pyfw_wdro.weights.weighting import WeightRules


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the worst mean of `loss` over `feasible`, among the distributions that `ambiguity` allows.

    Parameters
    ----------
    loss
        The cost of a decision in a scenario, from `pyfw_wdro.losses`. With ``sense="max"`` it is a gain.
    feasible
        The set of decisions, from `pyfw_wdro.sets`.
    scenarios
        Shape (N, …), with one scenario on each index of the first axis. An array, a pandas frame, a mapping from
        names to columns, a table from `read_table`, `Shards`, a Dask array or DataFrame, or the name of an edge
        attribute. It is not copied, so do not change it afterwards.
    ambiguity
        The distributions to guard against, such as ``Wasserstein(1.0)``. None is empirical risk minimisation (ERM).
    constraints
        From `pyfw_wdro.constraints`. They narrow `feasible`. A chance constraint on the same scenarios takes their
        `weights`, unless it has its own.
    weights
        Shape (N,): the probability of each scenario, up to a common factor. By default they are equal, or those in a
        table's column of probabilities. A Series or a dict is matched to the labels of the rows. A scenario of weight
        0 is treated as absent. It may also be a rule from `pyfw_wdro.weights`, or a list of both rules, which
        multiplies a table's probabilities.
    sense
        "min", or "max" to maximise the worst mean of a gain. Every figure is then a gain, a tail is the low end, and
        the proven bound is `Result.upper_bound`.

    Examples
    --------
    >>> costs = [[1.0, 2.0], [4.0, 2.0]]
    >>> one_of_two = fw.sets.ChooseK(2, 1)
    >>> fw.solve(fw.Problem(fw.losses.Linear(), one_of_two, costs)).objective
    2.0
    >>> fw.solve(fw.Problem(fw.losses.Linear(), one_of_two, costs, weights=[3, 1])).objective
    1.75
    >>> fw.solve(fw.Problem(fw.losses.Linear(), one_of_two, costs, sense="max")).objective
    2.5
    """

    loss: Loss
    feasible: FeasibleSet
    scenarios: Any = field(repr=False)
    ambiguity: AmbiguitySet | None = None
    constraints: Sequence[Constraint] = ()
    weights: Weights | None = field(default=None, repr=False)
    sense: Sense = "min"
    # The fields below are what the solver reads. They know only the rows of positive weight, and always describe a
    # minimisation: under sense="max", `data.loss` is the negated gain.
    data: Scenarios = field(init=False, repr=False)
    domain: FeasibleSet = field(init=False, repr=False)  # `feasible` under the constraints
    fitted: FittedSet = field(init=False, repr=False)  # `ambiguity` around `data`
    columns: tuple[Hashable, ...] | None = field(init=False, repr=False)  # the scenarios' own names
    reading: str | None = field(init=False, repr=False)  # what was read, if they were a table or a frame
    decision_shape: LabelledShape = field(init=False, repr=False)  # with the labels that input is matched to
    scenario_shape: LabelledShape = field(init=False, repr=False)  # the same for one scenario
    # These describe all the user's rows.
    table: Table | None = field(init=False, repr=False)  # what was read, with the labels of the rows
    _rows: WeightedRows = field(init=False, repr=False)
    _source: Any = field(init=False, repr=False)  # as an array or as shards
    _matched: AmbiguitySet | None = field(init=False, repr=False)  # `ambiguity`, with its input in order
    _whole_domain: FeasibleSet = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.loss, Loss):
            raise InputError(
                f"loss must be a value such as losses.Linear() or losses.Custom(…), not {self.loss!r}."
            )
        check_set(self.feasible)
        check_ambiguity(self.ambiguity)
        check_choice("sense", self.sense, ("min", "max"))
        given, matrix_labels = stacked(self.scenarios, labelled_shape(self.feasible))
        found = arranged(given, self.feasible)
        source, columns, time_order, table = found
        # A single constraint may be given without a list.
        constraints = (
            [self.constraints] if isinstance(self.constraints, Constraint) else list(self.constraints or ())
        )
        alignment = aligned(
            self._minimised, self.feasible, source.shape[1:], columns, [matrix_labels, *constraints]
        )
        source = alignment.columns_of(source)
        if table is not None and alignment.by_label:
            found = found._replace(table=table.matched("matched to the decision by label"))
        matched = self.ambiguity
        if matched:
            by_row = partial(in_row_order, scenarios=self.scenarios, count=len(source), table=table)
            by_column = ColumnLabels(alignment.scenario, isinstance(alignment.loss, Labelled))
            matched = matched.matched_to_columns(by_column).matched_to_rows(by_row)
            matched.check_rows(len(source))
        weighting = WeightRules.of(self.weights, self.scenarios, len(source), table)
        plain = checked_weights(
            "weights", None if weighting else self.weights, self.scenarios, len(source), table
        )
        vars(self).update(
            feasible=alignment.feasible,
            constraints=constraints,
            table=table,
            columns=columns and alignment.scenario.labels,
            decision_shape=alignment.decision,
            scenario_shape=alignment.scenario,
            reading=found.reading,
            _source=source,
            _matched=matched,
        )
        ranks = None if time_order is None else np.argsort(time_order)
        unruled = WeightedRows(len(source), ranks, plain)
        self._hold_rows(weighted := unruled.under(weighting))
        rows = federated_if_asked(_present_in(source, weighted), self._present_ambiguity)
        data = _distribution(rows, alignment.loss, weighted.weights, weighted.present)
        self._check(data)
        if weighting and weighted.present is not None and not data.federated:  # folds use the faded rows too
            check_values(
                _distribution(_present_in(source, unruled), alignment.loss, plain, unruled.present),
                self.feasible,
            )
        vars(self)["data"] = normalised(data)
        self._hold_domain(self._constrained(weighted.weights))
        self._fit()

    def at(self, radius: float) -> "Problem":
        """The same problem at another radius. It shares the data and the metric, and keeps the weights and the sense.

        Parameters
        ----------
        radius
            In the units of the ambiguity set. A problem without one gets a Wasserstein ball.

        Returns
        -------
        Problem

        Examples
        --------
        >>> costs = np.random.default_rng(0).gamma(4, 1, (20, 3))
        >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), costs, fw.Wasserstein("auto"))
        >>> problem.at(0.5).radius
        0.5
        """
        if self.ambiguity is None and radius == 0:
            return self
        ambiguity = (self.ambiguity or Wasserstein(0)).at(radius)
        matched = (
            self._matched.at(radius) if self._matched and self._matched is not self.ambiguity else ambiguity
        )
        other = self._changed(ambiguity=ambiguity, _matched=matched)
        other._fit(known=self.fitted)
        return other

    def on(self, rows: slice | Indices) -> "Problem":
        """The same problem on some of its scenarios, with their weights, such as those that a fold is solved on.

        Nothing in the new problem depends on the other rows. The metric is estimated again, a rule for the weights
        is applied again, and a set or a constraint that was built from the problem's own scenarios is rebuilt.

        Parameters
        ----------
        rows
            A slice or an array of row numbers. They count all the scenarios as given, those of weight 0 too.

        Returns
        -------
        Problem

        Examples
        --------
        >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0], [4.0, 2.0]])
        >>> fw.solve(problem.on(slice(1))).chosen
        {0: 1.0}
        """
        return self._rebuilt(self._rows.on(rows).under(self.weighting and self.weighting.on(rows)), rows)

    def weighted(self, weights: Weights | None) -> "Problem":
        """The same problem under other weights.

        Parameters
        ----------
        weights
            As in `Problem`. Numbers replace the problem's own weights, and None makes them equal. A rule replaces
            only an earlier rule, and multiplies any numbers.

        Returns
        -------
        Problem

        Examples
        --------
        >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0], [4.0, 2.0]])
        >>> fw.solve(problem.weighted([3, 1])).objective
        1.75
        """
        count = len(self._source)
        if weighting := WeightRules.of(weights, self.scenarios, count, self.table):
            other = self.under(weighting)
            vars(other)["weights"] = weights
        else:
            in_order = in_row_order("weights", weights, self.scenarios, count, self.table)
            other = self._rebuilt(self._rows.with_numbers(checked_weights("weights", in_order, None, count)))
        check_values(other.data, self.feasible)  # rows that had weight 0 have not been checked yet
        return other

    def for_today(self, today: Any) -> "Problem":
        """The same problem for another value of `today` in `weights.Similar`. The two share one fit.

        Parameters
        ----------
        today
            The features for the decision, as `Similar` takes them.

        Returns
        -------
        Problem

        Examples
        --------
        >>> weather, times = ["dry", "rain"] * 20, [[10.0, 20.0], [30.0, 20.0]] * 20
        >>> weights = fw.weights.Similar(weather, today="dry")
        >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), times, weights=weights)
        >>> fw.solve(problem.for_today("rain")).chosen
        {1: 1.0}
        """
        if self.weighting is None or not self.weighting.features:
            raise InputError("for_today needs a problem with weights=Similar(features, today).")
        return self.under(self.weighting.for_today(today))

    def under(self, weighting: WeightRules | None) -> "Problem":
        """The problem with `weighting` in place of its own rules. None leaves only the weights that are numbers."""
        rows = self._rows.under(weighting)
        if weighting and rows.weights is self._rows.weights:  # nothing is chosen yet, so the fit stands
            return self._changed(_rows=rows)
        return self._rebuilt(rows)

    def at_setting(self, setting: WeightSetting, weights: Array) -> "Problem":
        """The problem once its rules have come to `setting`, which gives all the user's rows these `weights`."""
        return self._rebuilt(self._rows.at_setting(setting, weights))

    def fold(self, rows: slice | Indices, weights: Array | None = None) -> "Problem":
        """`on(rows)` without any rule, and with `weights` for those rows in place of their own."""
        own = self._rows.on(rows)
        return self._rebuilt(own if weights is None else own.with_numbers(weights), rows)

    def losses(self, decision: ArrayLike, scenarios: Any = None) -> Array:
        """The loss of `decision` in each scenario, or its gain under ``sense="max"``.

        For `MeanCVaR` it is the inner loss. A federated fit refuses this on shards, and has `mean_losses` instead.

        Parameters
        ----------
        decision
            In the shape of the feasible set; or a Series, or a dict such as `Result.chosen`.
        scenarios
            In any form that `Problem` takes; named columns are matched to the problem's. By default, its own.

        Returns
        -------
        numpy.ndarray
            Shape (N,). Scenarios of weight 0 have an entry too, which is NaN if they hold a number that is not finite.

        Examples
        --------
        >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), [[1.0, 2.0], [4.0, 2.0]])
        >>> problem.losses([0.5, 0.5])
        array([1.5, 3. ])
        """
        z = as_decision("The decision", decision, self.decision_shape)
        if scenarios is not None:
            return self._in_own_sign(self.read(scenarios, every_row=True).losses(z))
        if self._rows.present is None or self.data.federated:
            return self._in_own_sign(self.data.losses(z))
        return self._in_own_sign(self._losses_of_all_rows(z))

    def mean_losses(self, decision: ArrayLike, scenarios: Any = None) -> Array:
        """The mean loss (or gain) of `decision` on each part of sharded scenarios, such as each federated client.

        Parameters
        ----------
        decision
            As in `losses`.
        scenarios
            As in `losses`. They count by their weights or their column of probabilities, or else equally.

        Returns
        -------
        numpy.ndarray
            Shape (parts,). Local scenarios are one part. A part whose weights are all 0 has NaN.

        Examples
        --------
        >>> costs = [[1.0, 2.0], [4.0, 2.0]]
        >>> fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), costs, weights=[3, 1]).mean_losses([1, 0])
        array([1.75])
        """
        z = as_decision("The decision", decision, self.decision_shape)
        if scenarios is not None:
            return self._in_own_sign(self.read(scenarios).mean_losses(z))
        self.require_weights()
        means = self._in_own_sign(self.data.mean_losses(z))
        if self._rows.present is None or self.data.local:
            return means
        of_all_parts = np.full(len(self._source.counts), np.nan)
        of_all_parts[np.unique(self._source.owners[self._rows.present])] = means
        return of_all_parts

    def oracle(
        self,
        estimator: str = "auto",
        samples: int | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
    ) -> Oracle:
        """The worst-case objective as a function of the decision, with its gradient.

        Parameters
        ----------
        estimator
            "auto", "exact", "tilted" or "plain", as in `solve`.
        samples
            Draws around each scenario, under an estimator that samples.
        batch_size
            Scenarios in the mini-batch of each call. By default, all of them.
        seed
            Fixes the draws and the mini-batches.

        Returns
        -------
        Oracle
            ``oracle(z)`` has `value`, `grad_z` (in the shape of `z`), `multiplier` and `effective_samples`, at the best
            multiplier λ. ``oracle(z, multiplier=λ)`` holds λ fixed and adds `grad_multiplier`. Under ``sense="max"``
            the value and the gradients are those of the worst-case gain.

        Examples
        --------
        >>> ball = fw.Wasserstein(0.5, metric="identity")
        >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), [[1.0, 2.0], [4.0, 2.0]], ball)
        >>> found = problem.oracle()([1.0, 0.0])
        >>> found.value, found.grad_z
        (3.0, array([3., 2.]))
        """
        self.require_radius()
        self.require_weights()
        if batch_size is not None:
            check_count("batch_size", batch_size)
        oracle = self.fitted.oracle(
            OracleOptions(estimator=estimator, samples=samples, seed=seed, entropic=None, everywhere=True)
        )
        oracle = (NegatedOracle(oracle) if self.sense == "max" else oracle).with_batches(batch_size)
        oracle.shape = self.decision_shape
        return oracle

    def read(self, given: Any, weights: ArrayLike | None = None, *, every_row: bool = False) -> Scenarios:
        """Test scenarios under the loss that is minimised, with their columns matched to the problem's own.

        Rows of weight 0 are left out, unless `every_row` is to count equally. A federated fit federates any shards.
        """
        source, _, _, table = arranged_like(
            given, self.feasible, self.columns, self.decision_shape, self.scenario_shape
        )
        checked = None if every_row else checked_weights("test_weights", weights, given, len(source), table)
        present = positive_rows(checked)
        if present is not None:
            source = source[present]
        if self.data.federated and isinstance(source, Shards):
            source = source.as_federated()
        loss = self.data.loss
        if source.shape[1:] != self.data.shape:
            loss = self._minimised.flatten(self.decision_shape, source.shape[1:])
        data = _distribution(source, loss, checked, present)
        check_values(data, self.feasible)
        return data

    def given_scenarios(self, rows: Indices) -> Any:
        """Some of the user's `rows`, with the columns in the problem's order: a frame if they were one, or an array."""
        values = np.asarray(self._source[rows])
        if not is_frame(self.scenarios) or values.ndim != 2:
            return values
        index = self.scenarios.index[rows] if len(self.scenarios) == self.row_count else None
        if self.table and self.table.labels and (index is None or index.dtype.kind in "iu"):
            index = [self.table.labels[row] for row in rows]
        return type(self.scenarios)(values, index=index, columns=self.columns and list(self.columns))

    def given_rows(self, rows: slice | Indices) -> Any:
        """The user's numbers for `rows` of `data`, which lacks the rows of weight 0."""
        return rows if self._rows.present is None else self._rows.present[rows]

    def require_radius(self) -> None:
        """Raise `InputError` if a rule has yet to choose the radius."""
        if self.radius_rule:
            raise InputError(
                "This problem's radius is chosen when it is solved. Use problem.at(result.radius)."
            )

    def require_weights(self) -> None:
        """Raise `InputError` if a rule has yet to choose the weights."""
        if self.awaits_weights:
            raise InputError(
                "This problem's weights are chosen when it is solved. Use problem.weighted(result.row_weights)."
            )

    @property
    def radius_rule(self) -> RadiusRule | None:
        """How the radius is to be chosen; None if it is a number."""
        return self.ambiguity.rule if self.ambiguity else None

    @property
    def needs_tuning(self) -> bool:
        """Whether it has rules for its weights, and the data has yet to choose those weights or the radius."""
        return self.awaits_weights or (self.weighting is not None and self.radius_rule is not None)

    @property
    def awaits_weights(self) -> bool:
        """Whether a rule has yet to choose the weights. Until it has, `data` is as without the rule."""
        return self.weighting is not None and self.weighting.setting is None

    @property
    def weighting(self) -> WeightRules | None:
        """The rules in `weights`, if there are any."""
        return self._rows.weighting

    @property
    def row_weights(self) -> Array | None:
        """The weights in force, for all the user's rows. None if they are equal."""
        return self._rows.weights

    @property
    def row_count(self) -> int:
        """The number of the user's rows, those of weight 0 too."""
        return self._rows.count

    @property
    def rows_in_time(self) -> Indices:
        """The user's row numbers from oldest to newest, without the rows that have weight 0 before any rule."""
        return self._rows.in_time

    @property
    def time_order(self) -> Indices | None:
        """The rows of `data` from oldest to newest, unless they stand so."""
        return self._rows.time_order

    @property
    def radius(self) -> float:
        """The radius of the ambiguity set. It is an error to ask while a rule such as "auto" has yet to choose it."""
        self.require_radius()
        return self.fitted.radius

    @property
    def nominal(self) -> FittedSet:
        """The empirical distribution, as an ambiguity set that holds nothing else."""
        return Empirical(self.data, self.domain)

    @property
    def is_robust(self) -> bool:
        """Whether the ambiguity set holds more than the empirical distribution."""
        return not isinstance(self.fitted, Nominal)

    @cached_property
    def default_radius(self) -> float:
        """The radius to take unless held-out data speaks against it."""
        return self.default_radius_from(FEWEST_TO_HOLD_OUT)

    def default_radius_from(self, fewest: int) -> float:
        """`default_radius`, if the standard deviations are to be trusted from `fewest` scenarios up."""
        assert self.ambiguity
        fitted = self.fitted if self.is_robust else self.at(self.ambiguity.default_radius).fitted
        if isinstance(fitted, MovesScenarios):
            return fitted.default_radius(fewest)
        return self.ambiguity.default_radius

    @property
    def labels(self) -> tuple[Hashable, ...] | None:
        """The user's own name for each coordinate of the decision, or None."""
        return None if self.decision_shape.presumed else self.decision_shape.labels

    @property
    def _present_ambiguity(self) -> AmbiguitySet | None:
        """`ambiguity` around the rows of `data`. It may hold something for each row, such as a group."""
        if self._matched is None or self._rows.present is None:
            return self._matched
        return self._matched.on(self._rows.present)

    @property
    def _minimised(self) -> Loss:
        return Negated(self.loss) if self.sense == "max" else self.loss

    def _in_own_sign(self, losses: Array) -> Array:
        return negative(losses) if self.sense == "max" else losses

    def _check(self, data: Scenarios) -> None:
        if data.federated:
            self._check_federated(data)
        workspace = self._matched.workspace(data) if self._matched else nominal_workspace(data)
        check_size(data, workspace, self.feasible.dimension)
        check_values(data, self.feasible)

    def _check_federated(self, data: Scenarios) -> None:
        """Refuse a loss, a set or a constraint that needs more than sums over each client's rows."""
        if data.loss.tail:
            refuse(
                "MeanCVaR needs each row's loss to find its tail", "Raise the level of Superquantile instead."
            )
        for piece in [*pieces_of(self.feasible), *self.constraints]:
            if is_sharded(getattr(piece, "scenarios", None)):
                refuse(f"{type(piece).__name__} reads single rows of its sharded scenarios")

    def _constrained(self, weights: Array | None) -> FeasibleSet:
        """`feasible` under the constraints. Those on the problem's own scenarios take its weights."""
        if isinstance(self.feasible, Incomplete):
            self.feasible.check_completed_by(self.constraints)
        feasible = with_matched_constraints(self.feasible, self.decision_shape)
        base, *constraints = (
            with_weights(piece, self._source, weights) for piece in (feasible, *self.constraints)
        )
        if not constraints:
            return base
        whole = Constrained(with_labels(base, self.decision_shape), constraints)
        whole.check_matched()
        return whole

    def _hold_rows(self, rows: WeightedRows) -> None:
        vars(self)["_rows"] = rows
        if rows.weighting is None:
            vars(self)["weights"] = rows.plain

    def _rebuilt(self, weighted: WeightedRows, rows: slice | Indices | None = None) -> "Problem":
        """The problem on `rows`, or on them all for None, which count as `weighted` says."""
        source = self.data.source if self.data.federated else self._source
        other, domain = self._changed(), self._whole_domain
        if rows is not None:
            source, ambiguity = source[rows], self._matched and self._matched.on(rows)
            vars(other).update(
                scenarios=source, ambiguity=ambiguity, table=None, _matched=ambiguity, _source=source
            )
            domain = on_rows(domain, self._source, rows)
        other._hold_rows(weighted)
        vars(other)["data"] = _distribution(
            _present_in(source, weighted), self.data.loss, weighted.weights, weighted.present
        )
        other._hold_domain(with_weights(domain, other._source, weighted.weights))
        other._fit()
        return other

    def _hold_domain(self, whole: Any) -> None:
        """Keep `whole` and its parts. `domain` is that set, rebuilt without the rows of weight 0."""
        vars(self).update(
            feasible=whole.base if self.constraints else whole,
            constraints=whole.constraints if self.constraints else (),
            _whole_domain=whole,
            domain=whole if self._rows.present is None else on_rows(whole, self._source, self._rows.present),
        )

    def _fit(self, known: FittedSet | None = None) -> None:
        """`known` is a fit of the same ambiguity set to the same scenarios, at another radius."""
        ambiguity = self._present_ambiguity
        if ambiguity is None:
            fitted = self.nominal
        else:
            fitted = known.refitted(ambiguity) if known else ambiguity.fit(self.data, self.domain)
        if self.data.loss.tail and not fitted.takes_tail():
            raise UnsupportedError(
                f"MeanCVaR and chance constraints need an oracle that honours the tail of the loss. If that of "
                f"{type(fitted).__name__} does, let its takes_tail() return True."
            )
        vars(self)["fitted"] = fitted

    def _changed(self, **changes: object) -> "Problem":
        other = copy.copy(self)
        vars(other).pop("default_radius", None)
        vars(other).update(changes)
        return other

    def _losses_of_all_rows(self, z: Array) -> Array:
        """Rows of weight 0 have not been checked yet. Those with a missing number get NaN."""
        source = self._source
        rows = np.arange(len(source))
        if self.data.local:
            rows = np.flatnonzero(np.isfinite(source).reshape(len(source), -1).all(axis=1))
        data = _distribution(source if len(rows) == len(source) else source[rows], self.data.loss, None, rows)
        check_values(data, self.feasible)
        losses = np.full(len(source), np.nan)
        losses[rows] = data.losses(z)
        return losses


def _present_in(source: Any, rows: WeightedRows) -> Any:
    return source if rows.present is None else source[rows.present]


def _distribution(source: Any, loss: FlatLoss, weights: Array | None, rows: Indices | None) -> Scenarios:
    """`source` holds the user's `rows`, or all of them for None. `weights` has an entry for each of the user's rows."""
    if weights is not None and rows is not None:
        weights = weights[rows]
    return Scenarios(source, loss, weights, row_numbers=rows)
