"""What is solved."""

import copy
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity import AmbiguitySet, Wasserstein, check_ambiguity
from pyfw_wdro.ambiguity.radius import FEWEST_TO_HOLD_OUT
from pyfw_wdro.ambiguity.reweighting import Reweighting, Weigher, federated_if_asked
from pyfw_wdro.ambiguity.sizing import check_size
from pyfw_wdro.ambiguity.wasserstein.fitting import fit_geometry, resized, without_slack_support
from pyfw_wdro.arrays import Array, Indices, as_vector, check_count
from pyfw_wdro.errors import InputError
from pyfw_wdro.linear.constraints import Constraint
from pyfw_wdro.losses import Loss
from pyfw_wdro.oracles.base import Dual, Oracle
from pyfw_wdro.oracles.factory import (
    NO_DUAL,
    Adversary,
    build_oracle,
    choose_estimator,
    default_sigma,
    steepness,
)
from pyfw_wdro.oracles.federated import FederatedOracle
from pyfw_wdro.result import Result
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.federation import refuse
from pyfw_wdro.scenarios.normalising import normalised
from pyfw_wdro.scenarios.reading import arranged, check_values
from pyfw_wdro.scenarios.rebuilding import on_rows, pieces_of
from pyfw_wdro.scenarios.shards import Shards, is_sharded
from pyfw_wdro.sets import Constrained
from pyfw_wdro.sets.base import FeasibleSet, check_set
from pyfw_wdro.transport.ball import TransportBall

# The default ε, as a share of how much the loss varies over the draws around one scenario.
_SMOOTHING = 0.1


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
    domain: FeasibleSet = field(init=False, repr=False)  # `feasible` under the constraints
    data: Scenarios = field(init=False, repr=False)
    geometry: TransportBall | None = field(init=False, repr=False)  # None where nothing can move
    weigher: Weigher | None = field(init=False, repr=False)  # of a reweighting set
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
        )
        if data.federated:
            self._check_sums_suffice(data)
        check_size(data, self.ambiguity, self.feasible.dimension)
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

    def _fit(self, known: TransportBall | None) -> None:
        ball, geometry = self.ambiguity, None
        if isinstance(ball, Wasserstein) and ball.size:
            geometry = resized(known, ball.size, self.data) if known else fit_geometry(ball, self.data)
        elif isinstance(ball, Wasserstein) and not known:
            fit_geometry(ball, self.data)  # checks the support
        weigher = ball.fit(self.data) if isinstance(ball, Reweighting) else None
        if weigher and weigher.extra:
            check_values(weigher.extra, self.feasible)
        # The models of plain ERM may read single rows, so a federated fit keeps its weigher at level 0 too.
        weighs = weigher is not None and (weigher.radius > 0 or self.data.federated)
        vars(self).update(geometry=geometry, weigher=weigher if weighs else None)

    def _changed(self, known: TransportBall | None, **changes: object) -> "Problem":
        other = copy.copy(self)
        for name in ("binding_geometry", "steepness", "usual_radius"):
            vars(other).pop(name, None)
        vars(other).update(changes)
        other._fit(known)
        return other

    def at(self, radius: float) -> "Problem":
        """The same problem at another radius. It shares the data and the metric."""
        if self.ambiguity is None and radius == 0:
            return self
        return self._changed(self.geometry, ambiguity=(self.ambiguity or Wasserstein(0)).at(radius))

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
        return (
            self.weigher.radius
            if self.weigher
            else self.ambiguity.size
            if isinstance(self.ambiguity, Wasserstein)
            else 0.0
        )

    @property
    def adversary(self) -> Adversary:
        """What the true objective is the worst case over; None for ERM."""
        return self.weigher or self.binding_geometry

    @cached_property
    def usual_radius(self) -> float:
        """The loss's own, in standard deviations. A metric that was given has other units, which it is put into."""
        return self.usual_radius_from(FEWEST_TO_HOLD_OUT)

    def usual_radius_from(self, fewest: int) -> float:
        """`usual_radius`, if the standard deviations are to be trusted from `fewest` scenarios up."""
        assert self.ambiguity
        if not isinstance(self.ambiguity, Wasserstein):
            return self.ambiguity.usual
        geometry, usual = self.geometry or self.at(self.ambiguity.usual).geometry, self.data.loss.usual
        if geometry is None:
            return self.ambiguity.usual
        if geometry.metric.name not in ("given", "identity") or self.data.count < fewest:
            return usual
        free = geometry.scales > 0
        unit = math.sqrt(np.mean((self.data.deviation[free] / geometry.scales[free]) ** 2))
        return float(f"{usual * unit:.3g}") or usual

    @property
    def labels(self) -> tuple[Hashable, ...] | None:
        """The user's own name for each coordinate of the decision."""
        return tuple(self.feasible.labels or ()) or (self.columns if self.data.loss.aligned else None)

    def input_name(self, index: int) -> Hashable:
        """The user's own name for one number of a flattened scenario."""
        if names := self.labels if self.data.loss.aligned else self.columns:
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
        oracle = self.build_oracle(self.weigher or self.geometry, estimator, samples, seed)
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

    def smooths(self, estimator: str) -> bool:
        """Whether the user's `epsilon`, or the estimator, asks for `ε > 0`."""
        return estimator == "plain" or (
            isinstance(self.ambiguity, Wasserstein) and bool(self.ambiguity.epsilon)
        )

    def build_oracle(
        self,
        geometry: Adversary,
        estimator: str = "auto",
        samples: int | None = None,
        seed: int | None = None,
        *,
        smooth: bool | None = None,
    ) -> Oracle:
        """`smooth` forces `ε > 0` or `ε = 0`; None takes the user's, or what the estimator needs."""
        for name, count, least in (("seed", seed, 0), ("samples", samples, 1)):
            if count is not None:
                check_count(name, count, least=least)
        ball, dual = self.ambiguity, NO_DUAL
        if smooth is None:
            smooth = self.smooths(estimator)
        estimator = choose_estimator(estimator, self.data.loss, geometry, smooth)
        if isinstance(ball, Wasserstein) and isinstance(geometry, TransportBall):
            sigma = ball.sigma or default_sigma(geometry)
            epsilon = (ball.epsilon or _SMOOTHING * sigma * self.steepness) if smooth else 0.0
            dual = Dual(geometry.budget, geometry.metric.dimension, epsilon, sigma)
        generator = np.random.default_rng(seed)
        if self.data.federated:
            weigher = geometry if isinstance(geometry, Weigher) else Weigher()
            return FederatedOracle(self.data, self.feasible.shape, generator, weigher)
        return build_oracle(estimator, self.data, self.feasible.shape, generator, geometry, dual, samples)

    @cached_property
    def binding_geometry(self) -> TransportBall | None:
        """`geometry`, without a support that the worst case of no member can reach."""
        return self.geometry and without_slack_support(self.geometry, self.data, lambda: self.nonnegative)

    @property
    def nonnegative(self) -> bool:
        """Whether it is known that no member has a negative coordinate."""
        if self.domain.binary:
            return True
        formulation = self.domain.formulation()
        return formulation is not None and bool(formulation.lower[: self.domain.dimension].min() >= 0)

    @property
    def multiplier_bound(self) -> float:
        """The default upper end for a joint `λ`: four times the best `λ` of an affine loss this steep."""
        assert self.geometry
        return 4 * self.geometry.price(self.steepness)

    @cached_property
    def steepness(self) -> float:
        """About the largest `‖∇_ξ f‖` over the set."""
        assert self.geometry
        directions = np.random.default_rng(0).standard_normal((4, self.feasible.dimension))
        return steepness(self.data, self.geometry, map(self.feasible.somewhere, directions))
