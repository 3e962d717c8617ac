"""The Wasserstein ball."""

from dataclasses import dataclass

from pyfw_wdro.ambiguity.base import FittedSet
from pyfw_wdro.ambiguity.empirical import Empirical
from pyfw_wdro.ambiguity.sizing import nominal_workspace, resident_numbers
from pyfw_wdro.ambiguity.wasserstein.fitted import FittedWasserstein
from pyfw_wdro.ambiguity.wasserstein.fitting import fit_ball, metric_name
from pyfw_wdro.ambiguity.wasserstein.options import BallOptions
from pyfw_wdro.losses.affine import PiecewiseLoss
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.sets.base import FeasibleSet


@dataclass(frozen=True, eq=False)
class Wasserstein(BallOptions):
    """All distributions within Wasserstein distance `radius` of the scenarios.

    Moving a scenario by `δ` costs `‖Σ^(−1/2) δ‖^order`, in `norm`. `metric` names `Σ`: "mahalanobis" (the
    scenarios' shrunk covariance), "scaled" (its diagonal), "identity", or your own variances or matrix.
    Under the first two, `radius` is in standard deviations; "auto" cross-validates it.
    `support=(lower, upper)` bounds every scenario, and never changes the metric.
    Under a loss with labels, the metric is that of the features, and labels stay fixed unless `label_cost`
    gives the distance of a flip, or of one unit of a target.
    `epsilon` and `sigma` ask for the entropic smoothing of Azizian, Iutzeler and Malick (2023); without
    them the Wasserstein problem itself is solved.
    """

    def fit(self, scenarios: Scenarios, feasible: FeasibleSet) -> FittedSet:
        if ball := fit_ball(self, scenarios):
            return FittedWasserstein(scenarios, feasible, self.size, ball, self)
        remarks = ("No number can move under this metric, so the robust problem equals ERM.",)
        return Empirical(scenarios, feasible, self.size, remarks if self.size else ())

    def workspace(self, scenarios: Scenarios) -> int:
        width, numbers = scenarios.loss.width, nominal_workspace(scenarios)
        if self.support is not None and isinstance(scenarios.loss, PiecewiseLoss):
            numbers = resident_numbers(scenarios, copies=8)
        if self.size and metric_name(self, scenarios) == "mahalanobis":
            side = min(scenarios.count, width) if scenarios.local else width
            numbers += side * width + 3 * side**2
        return numbers
