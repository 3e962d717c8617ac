"""Moves a problem on from one decision to the next, where its loss, set or constraints depend on what is held."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array
from pyfw_wdro.holdings import FollowsDecision
from pyfw_wdro.labels import as_decision, labelled
from pyfw_wdro.losses import MeanCVaR, TransactionCosts
from pyfw_wdro.losses.charged import Charged
from pyfw_wdro.losses.negated import Negated
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.base import Scenarios
from pyfw_wdro.scenarios.normalising import normalised
from pyfw_wdro.scenarios.rebuilding import pieces_of
from pyfw_wdro.sets import Constrained, Product
from pyfw_wdro.sets.labelling import with_labels

_WRAPPERS = (MeanCVaR, Negated, TransactionCosts)  # each holds another loss as `loss`


def depends_on_holdings(problem: Problem) -> bool:
    """Whether the loss, the set or a constraint of `problem` depends on the previous decision."""
    return _loss_follows(problem.loss) or _set_follows(problem._whole_domain)


def after(problem: Problem, decision: ArrayLike) -> Problem:
    """`problem` with `decision` as the current holdings of all its pieces; or `problem` itself if none has any.

    Raises `EmptySetError` if no feasible decision is within the limit on turnover from there.
    """
    if not depends_on_holdings(problem):
        return problem
    z = as_decision("The decision", decision, problem.decision_shape)
    other = problem._changed(loss=_next_loss(problem.loss, z))
    if other.loss is not problem.loss:
        data, flat = problem.data, other._minimised.flatten(problem.decision_shape, problem.scenario_shape)
        vars(other)["data"] = normalised(Scenarios(data.source, flat, data.given_weights, data.row_numbers))
    other._hold_domain(_next_set(problem._whole_domain, z))
    other._fit()
    return other


def cost_of_change(problem: Problem, decision: ArrayLike) -> float:
    """The transaction costs of changing to `decision`, from 0 up in either sense.

    `problem.losses(decision)` has them in every row: added to a loss, and taken off a gain.
    """
    z, loss = as_decision("The decision", decision, problem.decision_shape), problem.data.loss
    return loss.charge.value(z) if isinstance(loss, Charged) else 0.0


def costs_of_changes(problem: Problem, decisions: Sequence[Array]) -> list[float]:
    """The transaction costs of taking each of some flat `decisions` in turn, starting from the problem's holdings."""
    costs, loss = [], problem.loss
    for z in decisions:
        flat = loss.flatten(problem.decision_shape, problem.scenario_shape) if _loss_follows(loss) else None
        costs.append(flat.charge.value(z) if isinstance(flat, Charged) else 0.0)
        loss = _next_loss(loss, z)
    return costs


def _loss_follows(loss: Any) -> bool:
    return isinstance(loss, FollowsDecision) or (isinstance(loss, _WRAPPERS) and _loss_follows(loss.loss))


def _set_follows(feasible: Any) -> bool:
    return any(isinstance(piece, FollowsDecision) for piece in pieces_of(feasible))


def _next_loss(loss: Any, z: Array) -> Any:
    if isinstance(loss, _WRAPPERS) and _loss_follows(loss.loss):
        loss = replace(loss, loss=_next_loss(loss.loss, z))
    return loss.following(z) if isinstance(loss, FollowsDecision) else loss


def _next_set(piece: Any, z: Array) -> Any:
    """A set or a constraint. Each part of a product gets its own coordinates of `z`."""
    if isinstance(piece, FollowsDecision):
        return piece.following(z)
    if not _set_follows(piece):
        return piece
    if isinstance(piece, Product):
        moved: Any = Product(
            *(_next_set(part, z[span]) for part, span in zip(piece.parts, piece.spans, strict=True))
        )
        return with_labels(moved, labelled(piece.shape))
    return Constrained(_next_set(piece.base, z), [_next_set(each, z) for each in piece.constraints])
