"""The Wasserstein ball."""

from dataclasses import KW_ONLY, dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.ambiguity.base import ColumnLabels, FittedSet
from pyfw_wdro.ambiguity.empirical import Empirical
from pyfw_wdro.ambiguity.protocols import TranslationInvariant
from pyfw_wdro.ambiguity.radius import Radius, check_radius
from pyfw_wdro.ambiguity.sizing import nominal_workspace, resident_numbers
from pyfw_wdro.ambiguity.wasserstein.fitted import FittedWasserstein
from pyfw_wdro.ambiguity.wasserstein.fitting import fit_ball, metric_name
from pyfw_wdro.ambiguity.wasserstein.given import covariance_in_order
from pyfw_wdro.arrays import as_numbers, check_number
from pyfw_wdro.errors import InputError, UnsupportedError, check_choice
from pyfw_wdro.labels import in_order, is_frame, is_labelled, tables_as_frames, values_of
from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.sets.base import FeasibleSet

METRICS = ("auto", "mahalanobis", "scaled", "identity")


@dataclass(frozen=True, eq=False)
class Wasserstein(TranslationInvariant):
    """All distributions within Wasserstein distance `radius` of the scenarios.

    A move `δ` of a scenario has the length `‖Σ^(−1/2) δ‖`. The mean of `length^order` is at most `radius^order`.

    Parameters
    ----------
    radius : float, "auto", CrossValidation or Confidence
        In standard deviations under an estimated metric, and in the scenarios' own units under "identity". The last
        three choose it from the data.
    order : 1, 2 or numpy.inf
        At order 1 a little probability may move very far. At `numpy.inf` each scenario moves by at most `radius`.
    norm : 1, 2 or numpy.inf
        The norm of the length. Any but 2 needs a diagonal `Σ`.
    metric : str or array
        `Σ`: "mahalanobis" (the scenarios' covariance, shrunk towards its diagonal), "scaled" (that diagonal),
        "identity", variances in the shape of one scenario, or a covariance matrix (D, D) of its D numbers. "auto" is
        the first where it applies, and else the second. A variance of 0 fixes a number. Under a loss with labels, the
        metric is that of the features. A Series, a dict, and both axes of a frame are matched to the columns by label.
    support : (lower, upper), optional
        Bounds on every scenario, each a number or in the shape of one scenario, with `numpy.inf` for an open side.
        A Series or a dict is matched to the columns by label. They never change the metric.
    label_cost : float, optional
        The length of a change of class, or of moving a target by one standard deviation (by one unit under a metric
        that is not estimated). Without it labels stay fixed. At order `numpy.inf` classes cannot change.
    epsilon, sigma : float, optional
        The entropic smoothing of Azizian, Iutzeler and Malick (2023), at order 1 or 2: its weight, in the units of
        the loss, and the deviation of its reference Gaussian, in those of `radius`. Without `epsilon`, the
        Wasserstein problem itself is solved.

    Examples
    --------
    Each of the two costs may rise by 0.5 in every scenario:

    >>> ball = fw.Wasserstein(0.5, order=np.inf, norm=np.inf, metric="identity")
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1, 4], [3, 2]], ball)
    >>> fw.solve(problem, engine="embedded").objective
    2.5
    """

    radius: Radius
    _: KW_ONLY
    order: float = 2
    norm: float = 2
    metric: str | ArrayLike = "auto"
    support: tuple[ArrayLike, ArrayLike] | None = None
    label_cost: float | None = None
    epsilon: float | None = None
    sigma: float | None = None

    def __post_init__(self) -> None:
        check_radius(self.radius)
        tables_as_frames(self, "metric")
        if isinstance(self.metric, str):
            check_choice("metric", self.metric, METRICS)
        for name in ("label_cost", "epsilon", "sigma"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name))
        if self.order not in (1, 2, np.inf) or self.norm not in (1, 2, np.inf):
            raise UnsupportedError(
                f"order and norm must each be 1, 2 or numpy.inf; got order={self.order!r}, norm={self.norm!r}."
            )
        if self.order == np.inf and (self.epsilon or self.sigma):
            raise UnsupportedError(
                "epsilon and sigma smooth the cost of transport, and order=inf has a limit on each move in its place. "
                "Leave them out, or use order=2."
            )
        if self.support is not None:
            if not isinstance(self.support, tuple | list) or len(self.support) != 2:
                raise InputError("support must be (lower, upper); use numpy.inf for an open side.")
            sides = (values_of(side) if is_labelled(side) else side for side in self.support)
            if any(np.isnan(as_numbers("Each side of support", side)).any() for side in sides):
                raise InputError("support holds NaN; use numpy.inf for an open side.")

    def matched_to_columns(self, labels: ColumnLabels) -> "Wasserstein":
        """This ball with its metric and its support in the order of the scenario columns."""
        metric, support, shape = self.metric, labels.support(self.support), labels.features
        if is_frame(metric) and np.shape(metric) != shape:
            metric = covariance_in_order(metric, shape)
        else:
            metric = in_order("metric", metric, shape)
        if metric is self.metric and support is self.support:
            return self
        return replace(self, metric=metric, support=support)

    def fit(self, scenarios: Scenarios, feasible: FeasibleSet) -> FittedSet:
        """This ball around `scenarios`, with its metric estimated from them unless it is given."""
        if ball := fit_ball(self, scenarios):
            return FittedWasserstein(scenarios, feasible, self.size, ball, self)
        remarks = ("No number can move under this metric, so the robust problem equals ERM.",)
        return Empirical(scenarios, feasible, self.size, remarks if self.size else ())

    def is_translation_invariant(self) -> bool:
        """Whether shifting the scenarios shifts the ball with them, as it does without a support."""
        return self.support is None

    def check_for_chance(self) -> None:
        """A chance constraint also takes the radius "auto", which it calibrates."""
        if self.radius != "auto":
            super().check_for_chance()

    def workspace(self, scenarios: Scenarios) -> int:
        """About how many numbers the metric and the oracle hold beside the scenarios."""
        width, numbers = scenarios.loss.width, nominal_workspace(scenarios)
        if self.support is not None and isinstance(scenarios.loss, PiecewiseLoss):
            numbers = resident_numbers(scenarios, copies=2 if self.order == np.inf else 8)
        if self.size and metric_name(self, scenarios) == "mahalanobis":
            side = min(scenarios.count, width) if scenarios.local else width
            numbers += side * width + 3 * side**2
        return numbers
