"""No ambiguity: the scenarios as they are given, with their weights."""

from dataclasses import dataclass

from pyfw_wdro.ambiguity.protocols import Nominal, Reformulable, Subsampled
from pyfw_wdro.ambiguity.reformulations import affine_reformulation, mean_risk_of
from pyfw_wdro.losses.affine import AffineLoss, CoordinateCosts, PiecewiseLoss
from pyfw_wdro.losses.single_index import SingleIndexLoss
from pyfw_wdro.oracles.base import NO_DUAL, Oracle, OracleOptions
from pyfw_wdro.oracles.empirical import EmpiricalOracle
from pyfw_wdro.oracles.federated import FederatedOracle
from pyfw_wdro.oracles.reweighted import ReweightedOracle
from pyfw_wdro.oracles.wasserstein.affine import AffineOracle
from pyfw_wdro.oracles.wasserstein.piecewise import PiecewiseOracle
from pyfw_wdro.oracles.wasserstein.single_index import SingleIndexOracle
from pyfw_wdro.oracles.worst_weights import NominalWeights
from pyfw_wdro.reformulation import MeanRisk, Reformulation


@dataclass(frozen=True, eq=False)
class Empirical(Nominal, Reformulable, Subsampled):
    """The set that holds only the empirical distribution. Any ambiguity set is this one at radius 0."""

    radius: float = 0.0
    remarks: tuple[str, ...] = ()  # why a positive radius has no effect

    def oracle(self, options: OracleOptions) -> Oracle:
        loss = self.scenarios.loss
        common = (self.scenarios, self.feasible.shape, options.generator())
        if self.scenarios.federated:
            return FederatedOracle(*common, NominalWeights(self.scenarios.weights))
        if isinstance(loss, AffineLoss):
            return AffineOracle(*common, None, NO_DUAL)
        if isinstance(loss, PiecewiseLoss):
            return PiecewiseOracle(*common, None, NO_DUAL)
        if loss.tail:
            return ReweightedOracle(*common, NominalWeights(self.scenarios.weights))
        if isinstance(loss, SingleIndexLoss):
            return SingleIndexOracle(*common, None, NO_DUAL)
        return EmpiricalOracle(*common)

    def reformulation(self, oracle: Oracle) -> Reformulation | None:
        return affine_reformulation(self.scenarios, self.feasible, None)

    def mean_risk(self) -> MeanRisk | None:
        return mean_risk_of(self.scenarios, None)

    def is_polyhedral(self) -> bool:
        return isinstance(self.scenarios.loss, CoordinateCosts) and self.scenarios.loss.tail is not None

    def notes(self) -> list[str]:
        return list(self.remarks)
