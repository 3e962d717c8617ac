"""Which oracle finds the worst case of a loss over a Wasserstein ball: the first in a list that applies to it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyfw_wdro.arrays import Shape
from pyfw_wdro.clock import first_use
from pyfw_wdro.errors import UnboundedError, UnsupportedError
from pyfw_wdro.losses.affine import AffineLoss, PiecewiseLoss
from pyfw_wdro.losses.base import FlatLoss
from pyfw_wdro.losses.protocols import HasGradXi, NonnegativeScenarios, program_cost
from pyfw_wdro.losses.single_index import SingleIndexLoss
from pyfw_wdro.losses.two_stage import FlatRecourse
from pyfw_wdro.oracles.base import Dual, Oracle, OracleOptions
from pyfw_wdro.oracles.wasserstein.affine import AffineOracle
from pyfw_wdro.oracles.wasserstein.bounded import BoundedAffineOracle
from pyfw_wdro.oracles.wasserstein.infinity.affine import BoundedCommonMoveOracle, CommonMoveOracle
from pyfw_wdro.oracles.wasserstein.infinity.ascent import RobustByAscent, RobustClassesByAscent
from pyfw_wdro.oracles.wasserstein.infinity.items import MOST_EXACT_ITEMS, RobustItems
from pyfw_wdro.oracles.wasserstein.infinity.oracle import RobustLossOracle
from pyfw_wdro.oracles.wasserstein.infinity.pieces import RobustPieces
from pyfw_wdro.oracles.wasserstein.infinity.robust_loss import RobustLoss
from pyfw_wdro.oracles.wasserstein.infinity.single_index import RobustScore
from pyfw_wdro.oracles.wasserstein.inner_problem import MOST_DIFFERENCES
from pyfw_wdro.oracles.wasserstein.piecewise import PiecewiseOracle
from pyfw_wdro.oracles.wasserstein.plain import PlainOracle
from pyfw_wdro.oracles.wasserstein.recourse.inner import InnerProblems
from pyfw_wdro.oracles.wasserstein.recourse.oracle import RecourseOracle
from pyfw_wdro.oracles.wasserstein.recourse.pool import PoolSearch
from pyfw_wdro.oracles.wasserstein.recourse.random_costs import RandomCostOracle
from pyfw_wdro.oracles.wasserstein.recourse.separable import EveryPiece, RobustByNumber
from pyfw_wdro.oracles.wasserstein.recourse.vertices import VertexSearch
from pyfw_wdro.oracles.wasserstein.single_index import SingleIndexOracle
from pyfw_wdro.oracles.wasserstein.tilted import TiltedOracle
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.transport.ball import TransportBall


@dataclass(frozen=True)
class Request:
    """What an oracle is wanted for."""

    data: Scenarios
    shape: Shape  # of the decision
    ball: TransportBall
    options: OracleOptions
    entropic: bool
    # The constants of the dual. The default ε evaluates the loss, so they are found only once nothing is refused.
    find_dual: Callable[[], Dual]

    @property
    def loss(self) -> FlatLoss:
        return self.data.loss

    def arguments(self) -> tuple[Scenarios, Shape, np.random.Generator, TransportBall]:
        """The first arguments of every oracle."""
        return self.data, self.shape, self.options.generator(), self.ball


class _Entry(NamedTuple):
    estimator: str
    applies: Callable[[Request], bool]
    build: Callable[[Request], Oracle]  # refuses, by name, the settings under which its answer would be wrong


def choose_oracle(request: Request) -> Oracle:
    """The first entry that applies to the loss, among those of the estimator that the options ask for."""
    separable = request.ball.order == np.inf
    if separable and request.entropic:
        raise UnsupportedError(
            "estimator='plain' and multiplier='joint' work on the multiplier of a shared budget, and at order=inf "
            "there is none. Leave them out, or use order=2."
        )
    for entry in _AT_ORDER_INFINITY if separable else _AT_FINITE_ORDER:
        if request.options.estimator in ("auto", entry.estimator) and entry.applies(request):
            return entry.build(request)
    # A search applies to any loss, so what is missing is an exact oracle.
    loss = request.loss
    if isinstance(loss, SingleIndexLoss) and not separable:
        raise UnsupportedError(f"{loss.name} needs estimator='tilted' with a support, a tail or smoothing.")
    raise UnsupportedError(
        f"{loss.name} is not affine in the scenario, which estimator='exact' needs. Use 'tilted'."
    )


def _is_scalar_problem(request: Request) -> bool:
    loss = request.loss
    return isinstance(loss, SingleIndexLoss) and not (request.entropic or request.ball.support or loss.tail)


def _has_closed_form(request: Request) -> bool:
    loss = request.loss
    return isinstance(loss, AffineLoss) and not request.ball.support and not (loss.tail and request.entropic)


def _is_bounded_affine(request: Request) -> bool:
    return isinstance(request.loss, AffineLoss) and bool(request.ball.support) and request.ball.norm == 2


def _is_piecewise(request: Request) -> bool:
    return isinstance(request.loss, PiecewiseLoss)


def _always(request: Request) -> bool:
    return True


def _single_index(request: Request) -> Oracle:
    loss, ball = request.loss, request.ball
    assert isinstance(loss, SingleIndexLoss)
    if ball.order == 1 and loss.extreme_slopes is None:
        raise UnboundedError(f"{loss.name} has an infinite worst case at order=1. Use order=2, or a support.")
    if ball.order == 2 and ball.norm != 2 and loss.outputs > 1:
        raise UnsupportedError(f"{loss.name} on more than two classes needs order=1 or norm=2.")
    return SingleIndexOracle(*request.arguments(), request.find_dual())


def _of_affine_pieces(oracle: Callable[..., Oracle]) -> Callable[[Request], Oracle]:
    def build(request: Request) -> Oracle:
        _check_entropic_formulas(request)
        return oracle(*request.arguments(), request.find_dual())

    return build


def _tilted(request: Request) -> Oracle:
    loss, ball = request.loss, request.ball
    _check_sampling(request)
    _check_entropic_formulas(request)
    if ball.norm not in (2, ball.order) and (ball.order == 2 or ball.support):
        raise UnsupportedError(
            f"{loss.name} cannot be searched under {ball.name}. Use norm=2, order and norm 1, order=1 "
            "without a support, or a loss of affine pieces."
        )
    _check_grad_xi(request)
    # The value of a linear program has kinks that a quadratic model cannot follow.
    is_warm = ball.gaussian and not (request.entropic or loss.tail or program_cost(loss))
    oracle = first_use("pyfw_wdro.oracles.wasserstein.warm").WarmOracle if is_warm else TiltedOracle
    return oracle(*request.arguments(), request.find_dual(), request.options.samples)


def _plain(request: Request) -> Oracle:
    _check_sampling(request)
    return PlainOracle(*request.arguments(), request.find_dual(), request.options.samples)


def _has_random_right_side(request: Request) -> bool:
    loss = request.loss
    return isinstance(loss, FlatRecourse) and loss.stage.varies_only_on_the_right and _is_plain_ball(request)


def _has_random_costs(request: Request) -> bool:
    loss = request.loss
    if not isinstance(loss, FlatRecourse) or not request.data.local:
        return False
    return (
        loss.stage.varies_only_in_costs
        and not loss.stage.varies_only_on_the_right
        and _is_plain_ball(request)
    )


def _is_plain_ball(request: Request) -> bool:
    return not (request.entropic or request.data.federated)


def _is_separable_recourse(request: Request) -> bool:
    """Whether both the recourse and the cost of transport are sums over the numbers of a scenario."""
    loss, ball = request.loss, request.ball
    if (
        not _has_random_right_side(request)
        or ball.metric.factor.size
        or (ball.order != ball.norm and loss.width > 1)
    ):
        return False
    assert isinstance(loss, FlatRecourse)
    return loss.stage.number_of_column is not None and not isinstance(loss, NonnegativeScenarios)


def _has_vertex_moves(request: Request) -> bool:
    return _has_random_right_side(request) and request.ball.order == request.ball.norm == 1


def _recourse(kind: type[InnerProblems]) -> Callable[[Request], Oracle]:
    return lambda request: RecourseOracle(*request.arguments(), kind, request.options.effort)


def _random_costs(request: Request) -> Oracle:
    return RandomCostOracle(*request.arguments())


_AT_FINITE_ORDER = [
    _Entry("exact", _is_scalar_problem, _single_index),
    _Entry("exact", _has_closed_form, _of_affine_pieces(AffineOracle)),
    _Entry("exact", _is_bounded_affine, _of_affine_pieces(BoundedAffineOracle)),
    _Entry("exact", _is_piecewise, _of_affine_pieces(PiecewiseOracle)),
    _Entry("exact", _is_separable_recourse, _recourse(EveryPiece)),
    _Entry("exact", _has_vertex_moves, _recourse(VertexSearch)),
    _Entry("exact", _has_random_costs, _random_costs),
    _Entry("tilted", _has_random_right_side, _recourse(PoolSearch)),
    _Entry("tilted", _always, _tilted),
    _Entry("plain", _always, _plain),  # reached only by name
]


def _has_one_group(request: Request) -> bool:
    return isinstance(request.loss, PiecewiseLoss) and request.loss.groups == 1


def _is_sum_of_items(request: Request) -> bool:
    loss = request.loss
    if not isinstance(loss, PiecewiseLoss):
        return False
    return loss.pieces(np.ones(math.prod(request.shape)))[0].shape[1:] == (2, 1)


def _has_one_score(request: Request) -> bool:
    return isinstance(request.loss, SingleIndexLoss) and request.loss.outputs == 1


def _has_class_scores(request: Request) -> bool:
    return isinstance(request.loss, SingleIndexLoss) and request.loss.outputs == request.loss.classes


def _common_move(oracle: type[CommonMoveOracle]) -> Callable[[Request], Oracle]:
    return lambda request: oracle(*request.arguments())


def _exact(robust: type[RobustLoss]) -> Callable[[Request], Oracle]:
    return lambda request: RobustLossOracle(*request.arguments(), robust, exact=True)


def _items(request: Request) -> Oracle:
    exact = request.ball.norm == np.inf or request.loss.width <= MOST_EXACT_ITEMS
    return RobustLossOracle(*request.arguments(), RobustItems, exact)


def _ascent(robust: type[RobustLoss]) -> Callable[[Request], Oracle]:
    def build(request: Request) -> Oracle:
        _check_grad_xi(request)
        return RobustLossOracle(*request.arguments(), robust, exact=False)

    return build


_AT_ORDER_INFINITY = [
    _Entry("exact", _has_closed_form, _common_move(CommonMoveOracle)),
    _Entry("exact", _is_bounded_affine, _common_move(BoundedCommonMoveOracle)),
    _Entry("exact", _has_one_group, _exact(RobustPieces)),
    _Entry("exact", _is_sum_of_items, _items),
    _Entry("exact", _has_one_score, _exact(RobustScore)),
    _Entry("exact", _is_separable_recourse, _exact(RobustByNumber)),
    _Entry("exact", _has_random_costs, _random_costs),
    _Entry("tilted", _has_class_scores, _ascent(RobustClassesByAscent)),
    _Entry("tilted", _always, _ascent(RobustByAscent)),
]


def _check_entropic_formulas(request: Request) -> None:
    if request.entropic and not request.ball.gaussian:
        raise UnsupportedError(
            f"With {request.ball.name}, only estimator='plain' has the smoothing that epsilon and "
            "multiplier='joint' need."
        )


def _check_sampling(request: Request) -> None:
    loss = request.loss
    if request.ball.flip:
        raise UnsupportedError(
            "Only estimator='exact' flips labels, and it takes neither a support nor epsilon."
        )
    if loss.tail and (request.entropic or isinstance(loss, PiecewiseLoss)):
        remedy = "estimator='exact'" if isinstance(loss, PiecewiseLoss) else "no smoothing"
        raise UnsupportedError(
            f"{loss.name} needs {remedy}: the threshold of its tail cannot come from samples."
        )


def _check_grad_xi(request: Request) -> None:
    loss, rank = request.loss, request.ball.metric.rank
    if not isinstance(loss, HasGradXi) and rank > MOST_DIFFERENCES:
        raise UnsupportedError(
            f"{loss.name} needs grad_xi: finite differences stand in for up to {MOST_DIFFERENCES} "
            f"uncertain numbers, and a scenario has {rank}."
        )
