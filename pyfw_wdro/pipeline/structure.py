"""A problem's objective in the forms that the methods and the integer searches can exploit."""

import numpy as np

from pyfw_wdro.integer.tabu import Terms
from pyfw_wdro.losses.base import AffineLoss
from pyfw_wdro.methods.structure import Norm, Structure, TopSum
from pyfw_wdro.problem import Problem

_DUAL = {1: np.inf, 2: 2, np.inf: 1}


def structure_of(problem: Problem) -> Structure | None:
    """For a loss that is linear in both the decision and the scenario, where no support binds."""
    loss, geometry, data = problem.data.loss, problem.binding_geometry, problem.data
    if not isinstance(loss, AffineLoss) or loss.pairwise or (geometry and geometry.support):
        return None
    top = norm = None
    if loss.tail:
        top = TopSum(data.all_points, (1 - loss.tail.level) * data.count, loss.tail.boost / data.count)
    if geometry:
        weight, metric = geometry.radius * geometry.leverage(loss.tail), geometry.metric
        norm = Norm(weight, _DUAL[geometry.norm], metric.diagonal, metric.factor)
    return Structure(data.mean_of(None), top, norm)


def is_linear_program(problem: Problem) -> bool:
    """Whether the objective has corners and nothing but corners."""
    structure = structure_of(problem)
    return bool(structure and (structure.norm.order != 2 if structure.norm else structure.top))


def terms_of(problem: Problem) -> Terms | None:
    """For an affine loss whose robust term is a 2-norm, or absent."""
    loss, geometry = problem.data.loss, problem.binding_geometry
    if (
        not isinstance(loss, AffineLoss)
        or loss.tail
        or (geometry and (geometry.support or geometry.norm != 2))
    ):
        return None
    mean = problem.data.mean_of(None)
    if geometry is None:
        return Terms(mean, np.zeros(loss.width), np.zeros((loss.width, 0)), 0.0, loss.pairwise)
    return Terms(mean, geometry.metric.diagonal, geometry.metric.factor, geometry.radius, loss.pairwise)
