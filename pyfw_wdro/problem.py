"""What is solved."""

import copy
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet, Wasserstein, check_ambiguity
from pyfw_wdro.ambiguity.base import FittedSet
from pyfw_wdro.ambiguity.empirical import Empirical
from pyfw_wdro.ambiguity.protocols import MovesScenarios
from pyfw_wdro.ambiguity.radius import FEWEST_TO_HOLD_OUT
from pyfw_wdro.ambiguity.reweighting import federated_if_asked
from pyfw_wdro.ambiguity.sizing import check_size, nominal_workspace
from pyfw_wdro.arrays import Array, Indices, as_vector, check_count
from pyfw_wdro.errors import InputError
from pyfw_wdro.linear.constraints import Constraint
from pyfw_wdro.losses import Loss
from pyfw_wdro.losses.protocols import OnePerCoordinate
from pyfw_wdro.oracles.base import Oracle, OracleOptions
from pyfw_wdro.result import Result
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import refuse
from pyfw_wdro.scenarios.normalising import normalised
from pyfw_wdro.scenarios.reading import arranged, check_values
from pyfw_wdro.scenarios.rebuilding import on_rows, pieces_of
from pyfw_wdro.scenarios.shards import Shards, is_sharded
from pyfw_wdro.sets import Constrained
from pyfw_wdro.sets.base import FeasibleSet, check_set


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the worst mean of `loss` over `feasible`, among the distributions that `ambiguity` allows.

    `scenarios` has one scenario on each index of its first axis: an array, a pandas frame, a table from
    `read_table`, `Shards`, a Dask array or DataFrame, or the name of an edge attribute. It is read, never changed, and
    not copied, so do not change it afterwards. No ambiguity, or radius 0, is empirical risk minimisation.
    `constraints` come from `pyfw_wdro.constraints`, and narrow `feasible`.

        costs = [[1.0, 2.0], [3.0, 1.0], [2.0, 2.0]]
        problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), costs, fw.KullbackLeibler(0.1))
    """

    loss: Loss
    feasible: FeasibleSet
    scenarios: Any = field(repr=False)
    ambiguity: AmbiguitySet | None = None
    constraints: Sequence[Constraint] = ()
    weights: ArrayLike | None = field(default=None, repr=False)
    domain: FeasibleSet = field(init=False, repr=False)  # `feasible` under the constraints
    data: Scenarios = field(init=False, repr=False)
    fitted: FittedSet = field(init=False, repr=False)  # `ambiguity` around these scenarios
    columns: tuple[Hashable, ...] | None = field(init=False, repr=False)  # the scenarios' own names
    time_order: Indices | None = field(init=False, repr=False)  # of the rows, if they are not oldest first

    def __post_init__(self) -> None:
        if not isinstance(self.loss, Loss):
            raise InputError(
                f"loss must be a value such as losses.Linear() or losses.Custom(…), not {self.loss!r}."
            )
        check_set(self.feasible)
        check_ambiguity(self.ambiguity)
        scenarios, columns, time_order = arranged(self.scenarios, self.feasible)
        data = Scenarios(
            federated_if_asked(scenarios, self.ambiguity),
            self.loss.flatten(self.feasible.shape, scenarios.shape[1:]),
            None if self.weights is None else as_vector("weights", self.weights, (len(scenarios),)),
        )
        if data.federated:
            self._check_sums_suffice(data)
        workspace = self.ambiguity.workspace(data) if self.ambiguity else nominal_workspace(data)
        check_size(data, workspace, self.feasible.dimension)
        check_values(data, self.feasible)
        data = normalised(data)
        vars(self).update(
            data=data,
            domain=Constrained(self.feasible, self.constraints) if self.constraints else self.feasible,
            columns=columns,
            time_order=time_order,
        )
        self._fit(None)

    def _check_sums_suffice(self, data: Scenarios) -> None:
        if data.loss.tail:
            refuse(
                "MeanCVaR needs each row's loss to find its tail", "Raise the level of Superquantile instead."
            )
        constraints = (
            [self.constraints] if isinstance(self.constraints, Constraint) else self.constraints or ()
        )
        for piece in [*pieces_of(self.feasible), *constraints]:
            if is_sharded(getattr(piece, "scenarios", None)):
                refuse(f"{type(piece).__name__} reads single rows of its sharded scenarios")

    def _fit(self, known: FittedSet | None) -> None:
        """`known` is a fit of the same ambiguity set to the same scenarios, at another radius."""
        if self.ambiguity is None:
            vars(self)["fitted"] = self.nominal
        else:
            fitted = known.refitted(self.ambiguity) if known else self.ambiguity.fit(self.data, self.domain)
            vars(self)["fitted"] = fitted

    def _changed(self, known: FittedSet | None, **changes: object) -> "Problem":
        other = copy.copy(self)
        vars(other).pop("default_radius", None)
        vars(other).update(changes)
        other._fit(known)
        return other

    def at(self, radius: float) -> "Problem":
        """The same problem at another radius. It shares the data and the metric."""
        if self.ambiguity is None and radius == 0:
            return self
        return self._changed(self.fitted, ambiguity=(self.ambiguity or Wasserstein(0)).at(radius))

    def on(self, rows: slice | Indices) -> "Problem":
        """The same problem on some of its scenarios, such as those that a fold is solved on.

        `rows` is a slice or an array of row numbers. Nothing in the result depends on the other rows: the metric is
        estimated again, and a set or a constraint that was built from the problem's own scenarios is rebuilt.

            first_half = problem.on(slice(len(costs) // 2))
        """
        data = self.data.on(rows)
        domain = on_rows(self.domain, self.data.source, rows)
        return self._changed(
            None,
            scenarios=data.source,
            data=data,
            ambiguity=self.ambiguity and self.ambiguity.on(rows),
            time_order=None,
            domain=domain,
            feasible=domain.base if self.constraints else domain,
            constraints=domain.constraints if self.constraints else (),
        )

    def as_solved(self, result: Result) -> "Problem":
        """This problem at the radius of `result`."""
        if (
            not isinstance(result, Result)
            or result.radius is None
            or result.decision.shape != self.feasible.shape
        ):
            raise InputError("Expected the result of solving this problem.")
        known = not (self.ambiguity and self.ambiguity.rule)
        return self if known and result.radius == self.radius else self.at(result.radius)

    def require_radius(self) -> None:
        if self.ambiguity and self.ambiguity.rule:
            raise InputError(
                "This problem's radius is chosen when it is solved. Use problem.at(result.radius)."
            )

    @property
    def radius(self) -> float:
        self.require_radius()
        return self.fitted.radius

    @property
    def nominal(self) -> FittedSet:
        """The scenarios without any ambiguity."""
        return Empirical(self.data, self.domain)

    @property
    def is_robust(self) -> bool:
        """Whether the ambiguity set holds more than the empirical distribution."""
        return not isinstance(self.fitted, Empirical)

    @cached_property
    def default_radius(self) -> float:
        """The radius to take until held-out data speaks against it."""
        return self.default_radius_from(FEWEST_TO_HOLD_OUT)

    def default_radius_from(self, fewest: int) -> float:
        """`default_radius`, if the standard deviations are to be trusted from `fewest` scenarios up."""
        assert self.ambiguity
        fitted = self.fitted if self.is_robust else self.at(self.ambiguity.default_radius).fitted
        return (
            fitted.default_radius(fewest)
            if isinstance(fitted, MovesScenarios)
            else self.ambiguity.default_radius
        )

    @property
    def labels(self) -> tuple[Hashable, ...] | None:
        """The user's own name for each coordinate of the decision."""
        return tuple(self.feasible.labels or ()) or (
            self.columns if isinstance(self.data.loss, OnePerCoordinate) else None
        )

    def input_name(self, index: int) -> Hashable:
        """The user's own name for one number of a flattened scenario."""
        if names := self.labels if isinstance(self.data.loss, OnePerCoordinate) else self.columns:
            return names[index]
        entry = tuple(int(each) for each in np.unravel_index(index, self.data.shape or (1,)))
        return self.data.loss.label(entry, self.feasible.label)

    def oracle(
        self,
        estimator: str = "auto",
        samples: int | None = None,
        batch_size: int | None = None,
        seed: int | None = None,
    ) -> Oracle:
        """A function of `z` that gives the value and gradients of `F`, over all scenarios or a batch."""
        self.require_radius()
        if batch_size is not None:
            check_count("batch_size", batch_size)
        oracle = self.fitted.oracle(
            OracleOptions(estimator=estimator, samples=samples, seed=seed, entropic=None, everywhere=True)
        )
        oracle.batch_size = batch_size
        return oracle

    def losses(self, decision: ArrayLike, scenarios: Any = None) -> Array:
        """The loss of `decision` in each scenario, of shape (N,).

        `decision` has the shape of the set. `scenarios` are by default the problem's own; others have their named
        columns matched to those. A federated fit refuses this on shards, and has `mean_losses` instead.

            worst = problem.losses([0.5, 0.5]).max()
        """
        z = as_vector("The decision", decision, self.feasible.shape)
        return (self.data if scenarios is None else self.read(scenarios)).losses(z)

    def mean_losses(self, decision: ArrayLike, scenarios: Any = None) -> Array:
        """The mean loss of `decision` on each part of sharded scenarios, such as each client of a federated fit.

        The parameters are those of `losses`. The result has shape (parts,); local scenarios are one part.

            worst_client = problem.mean_losses([0.5, 0.5]).argmax()
        """
        z = as_vector("The decision", decision, self.feasible.shape)
        data = self.data if scenarios is None else self.read(scenarios)
        return data.summed_losses(z) / data.counts

    def read(self, given: Any) -> Scenarios:
        """Other scenarios, with their columns matched to the problem's own. A federated fit federates any shards."""
        scenarios = arranged(given, self.feasible, self.columns).scenarios
        if self.data.federated and isinstance(scenarios, Shards):
            scenarios = scenarios.as_federated()
        same = scenarios.shape[1:] == self.data.shape
        data = Scenarios(
            scenarios, self.data.loss if same else self.loss.flatten(self.feasible.shape, scenarios.shape[1:])
        )
        check_values(data, self.feasible)
        return data
