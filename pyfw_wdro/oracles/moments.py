"""The oracles of Delage and Ye's set, for a loss that depends on the scenario through one linear form `φᵀξ`.

With `Σ = FFᵀ`, a worst case lies on the line `ξ = μ + x·Fw`, where `w` is the unit vector along `Fᵀφ`. Any law of `x`
within the bounds on its two moments gives a distribution in the set. This is the projection property of Popescu (2007).
"""

import math
from abc import abstractmethod

import numpy as np

from pyfw_wdro.arrays import Array, Shape
from pyfw_wdro.errors import UnsupportedError
from pyfw_wdro.losses.affine import AffineLoss, PiecewiseLoss
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.oracles.base import DiscreteDistribution, Evaluation, Oracle, finite
from pyfw_wdro.oracles.scalar_moments import MomentBounds, ScalarLaw, worst_atoms
from pyfw_wdro.scenarios.base import RowIndices, Scenarios


def linear_atoms(tail: Tail | None, bounds: MomentBounds) -> ScalarLaw:
    """The worst law of `x` for the loss `x` itself. Its first moment is the objective's weight on the deviation."""
    return worst_atoms(np.ones(1), np.zeros(1), tail, bounds)


class MomentOracle(Oracle):
    """`factor` is `F`, of shape (width, r)."""

    estimator = "exact"
    exact = True
    takes_batches = False

    def __init__(
        self,
        data: Scenarios,
        shape: Shape,
        generator: np.random.Generator,
        factor: Array,
        bounds: MomentBounds,
    ) -> None:
        super().__init__(data, shape, generator)
        self._mean, self._factor, self._bounds = data.mean_of(None), factor, bounds

    def evaluate(
        self, z: Array, rows: RowIndices = None, multiplier: float | None = None, smoothing: float = 0.0
    ) -> Evaluation:
        if multiplier is not None:
            raise UnsupportedError("Only a Wasserstein ball has a multiplier.")
        return self._evaluate(z, smoothing)

    def worst_case(self, z: Array) -> DiscreteDistribution:
        """Each scenario goes to each atom along the line, and keeps the part of it that the loss does not see.

        That part is uncorrelated with `x`, and its covariance is at most `Σ`, so the distribution stays in the set.
        """
        nominal, (form, atoms) = self._nominal_distribution(), self._worst_law(z)
        loading = form @ self._factor
        deviation = math.sqrt(loading @ loading)
        if not deviation:
            return nominal
        line = self._factor @ (loading / deviation)
        scores = (self.data.all_points - self._mean) @ form / deviation
        used = atoms.probabilities > 0
        probabilities, places = atoms.probabilities[used], atoms.places[used]
        if len(places) == 1:  # only the mean matters, so the scenarios keep as much of their spread as fits
            scores *= max(0.0, 1 - math.sqrt(max(0.0, self._bounds.root_mean_square**2 - places[0] ** 2)))
        return DiscreteDistribution.mixed(
            [
                (probability, nominal._replace(shifts=np.outer(place - scores, line)))
                for probability, place in zip(probabilities, places, strict=True)
            ]
        )

    @abstractmethod
    def _evaluate(self, z: Array, smoothing: float) -> Evaluation: ...

    @abstractmethod
    def _worst_law(self, z: Array) -> tuple[Array, ScalarLaw]:
        """The linear form `φ`, and the worst law of its standard score `x`."""


class AffineMomentOracle(MomentOracle):
    """The objective is `mass·⟨φ, μ⟩ + weight·‖Fᵀφ‖`, plus the certain costs."""

    title = "the mean plus a multiple of the standard deviation"
    loss: AffineLoss

    def __init__(
        self,
        data: Scenarios,
        shape: Shape,
        generator: np.random.Generator,
        factor: Array,
        bounds: MomentBounds,
    ) -> None:
        super().__init__(data, shape, generator, factor, bounds)
        self._atoms = linear_atoms(self.loss.tail, bounds)
        self._mass, self._weight = self._atoms.masses.item(), self._atoms.first_moments.item()
        # The norm has a kink at 0. Under a singular covariance that is a whole subspace, where optima tend to lie.
        self.nonsmooth = factor.shape[1] < len(factor)

    def value(self, z: Array) -> float:
        features = self.loss.features(z)
        loading = features @ self._factor
        return self._mean_part(z, features) + self._weight * math.sqrt(loading @ loading)

    def minorant(self, z: Array) -> Array:
        return self._worst_scenario(self.loss.features(z), 0.0)[0]

    def _evaluate(self, z: Array, smoothing: float) -> Evaluation:
        features = self.loss.features(z)
        scenario, risk, smoothing_error = self._worst_scenario(features, smoothing)
        gradient = self.loss.vector_jacobian_product(
            z, scenario[None, None, None], np.full((1, 1, 1), self._mass)
        )
        value = self._mean_part(z, features) + risk + smoothing_error
        return Evaluation(value, gradient[0], smoothing_error=smoothing_error)

    def _mean_part(self, z: Array, features: Array) -> float:
        return self._mass * (float(features @ self._mean) + self.loss.constant_term(z))

    def _worst_scenario(self, features: Array, smoothing: float) -> tuple[Array, float, float]:
        """The gradient in `φ`, the deviation term under it, and the error of Huber's smoothing of that term."""
        loading = self._weight * (features @ self._factor)
        risk = math.sqrt(loading @ loading)
        length = max(risk, smoothing) or 1.0
        scenario = self._mass * self._mean + self._factor @ (loading * (self._weight / length))
        share = risk / length
        return scenario, risk * share, smoothing / 2 * (1 - share**2)

    def _worst_law(self, z: Array) -> tuple[Array, ScalarLaw]:
        return self.loss.features(z), self._atoms


class PiecewiseMomentOracle(MomentOracle):
    """For a maximum of affine pieces whose slopes in the scenario are multiples of one vector."""

    title = "the moment problem in the one linear form of the scenario that the loss sees"
    # Its kinks are not smoothed, so cutting planes take over where Frank-Wolfe stalls on one.
    nonsmooth = True
    loss: PiecewiseLoss

    def _evaluate(self, z: Array, smoothing: float) -> Evaluation:
        _, direction, slopes, heights = self._projected(z)
        atoms = worst_atoms(slopes, heights, self.loss.tail, self._bounds)
        masses, first_moments = atoms.masses, atoms.first_moments
        moments = np.outer(masses, self._mean) + np.outer(first_moments, self._factor @ direction)
        gradient = self.loss.vector_jacobian_product(z, moments[None, None], masses[None, None])[0]
        return Evaluation(float(masses @ heights + first_moments @ slopes), gradient)

    def _worst_law(self, z: Array) -> tuple[Array, ScalarLaw]:
        form, _, slopes, heights = self._projected(z)
        return form, worst_atoms(slopes, heights, self.loss.tail, self._bounds)

    def _projected(self, z: Array) -> tuple[Array, Array, Array, Array]:
        """`φ` and `w`, and the slopes and the heights of the pieces as functions of `x`."""
        forms = self.loss.pieces(z)[0][0]
        loadings = forms @ self._factor
        steepest, direction = _steepest(loadings)
        heights = finite(self.loss, "value", self.loss.piece_values(z, self._mean[None])[0, 0])
        return forms[steepest], direction, loadings @ direction, heights


def sees_one_form(loss: PiecewiseLoss, factor: Array, dimension: int) -> bool:
    """Whether the slopes of the pieces are multiples of one vector, apart from directions in which nothing varies.

    For slopes that are affine in the decision, this is a polynomial identity, which a random point settles. Points of
    several sizes keep a large term from hiding a small one.
    """
    generator, deviations = np.random.default_rng(0), np.linalg.norm(factor, axis=1)
    for size in (1e-8, 1.0, 1e8):
        forms = loss.pieces(size * generator.standard_normal(dimension))[0][0]
        loadings = forms @ factor
        direction = _steepest(loadings)[1]
        residuals = np.linalg.norm(loadings - np.outer(loadings @ direction, direction), axis=1)
        if (residuals > 1e-10 * (np.abs(forms) @ deviations)).any():
            return False
    return True


def _steepest(loadings: Array) -> tuple[int, Array]:
    """The longest row of `loadings` (J, r), and the unit vector along it, which is 0 if all the rows are."""
    lengths = np.sqrt(np.vecdot(loadings, loadings))
    longest = int(lengths.argmax())
    return longest, loadings[longest] / (lengths[longest] or 1.0)
