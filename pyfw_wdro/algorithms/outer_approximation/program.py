"""A mixed-integer linear program that lies below the objective, and equals it at the points that have been visited.

HiGHS is slow on dense rows. So the dense terms are condensed to the few rows that tell those points apart.
"""

import numpy as np

from pyfw_wdro.algorithms.cutting_planes.linear_part import add_linear_part, add_polyhedral_norm
from pyfw_wdro.algorithms.model import Model, Subgradient
from pyfw_wdro.algorithms.outer_approximation.norm import add_euclidean_norm
from pyfw_wdro.algorithms.outer_approximation.points import Accuracy, Points
from pyfw_wdro.algorithms.state import Minorant
from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.highs.mip import MixedIntegerProgram
from pyfw_wdro.linear.builder import ProgramBuilder
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.reformulation import CVaRTerm

_BOUNDARY = 16  # scenarios around the edge of the tail at the best point, which each keep a row of their own


def outer_program(
    model: Model, formulation: Formulation, points: Points, accuracy: Accuracy
) -> MixedIntegerProgram:
    """The approximation of the objective over `formulation`, whose columns come first."""
    program, reformulation, size = (
        ProgramBuilder(formulation),
        model.structure.reformulation,
        model.feasible.dimension,
    )
    # The auxiliary variables of a lifted tail have no values at the points, so its scenarios cannot be grouped.
    if reformulation is None or (reformulation.lifted and reformulation.cvar):
        assert model.subgradient
        _add_subgradient_cuts(program, model.subgradient, points)
    else:
        program.constant = reformulation.constant
        columns = add_linear_part(program, reformulation, formulation, size, unit=1.0)
        if reformulation.cvar:
            _add_cvar(program, reformulation.cvar, columns, points)
        if reformulation.norm and reformulation.norm.order != 2:
            add_polyhedral_norm(program, reformulation.norm, 1.0, columns, formulation)
        elif reformulation.norm:
            add_euclidean_norm(program, reformulation.norm, columns, points, accuracy)
    return MixedIntegerProgram(program.formulation, program.costs, program.constant)


def _add_subgradient_cuts(program: ProgramBuilder, subgradient: Subgradient, points: Points) -> None:
    """The cut at the best point becomes the objective. One more column holds the largest excess of another cut."""
    first, *others = (Minorant.touching(point, *subgradient(point)) for point in points.dense)
    program.set_costs(np.arange(len(first.slope)), first.slope)
    program.constant = first.offset
    slopes = np.array([cut.slope - first.slope for cut in others]).reshape(len(others), len(first.slope))
    if not slopes.any():
        return
    unit = float(np.abs(slopes).max())
    excess, each = program.add_columns(unit, 0.0, np.inf), np.arange(len(others))
    limits = np.array([first.offset - cut.offset for cut in others]) / unit
    terms = [(each[:, None], np.arange(slopes.shape[1]), slopes / unit), (each, excess, -1)]
    program.add_rows(Rows.sparse(len(others), terms, -np.inf, limits))


def _add_cvar(program: ProgramBuilder, term: CVaRTerm, columns: Indices, points: Points) -> None:
    """Rockafellar and Uryasev's epigraph, on groups of scenarios that are each replaced by their mean.

    That is a lower bound, by Jensen's inequality. It is exact at a point if no group straddles the edge of its tail
    (the adaptive partition of Song and Luedtke, 2015).
    """
    counts = np.ones(len(term.points)) if term.counts is None else term.counts
    groups = _partition(term, counts, points.dense[:, columns])
    sizes = np.bincount(groups, counts)
    means = np.zeros((len(sizes), len(columns)))
    np.add.at(means, groups, term.points * (counts / sizes[groups])[:, None])
    unit, each = float(np.abs(means).max()) or 1.0, np.arange(len(sizes))
    threshold = program.add_columns(unit * term.weight * term.mass, -np.inf, np.inf)
    excesses = program.add_columns(unit * term.weight * sizes, 0.0, np.inf)
    terms = [(each[:, None], columns, means / unit), (each, threshold, -1), (each, excesses, -1)]
    program.add_rows(Rows.sparse(len(sizes), terms, -np.inf, 0))


def _partition(term: CVaRTerm, counts: Array, points: Array) -> Indices:
    """A group number for each scenario. Those of one group are on the same side of the tail's edge at every point."""
    sides = np.zeros((len(counts), len(points) + 1), int)
    for place, point in enumerate(points):
        order = np.argsort(-(term.points @ point), kind="stable")
        edge = int(np.searchsorted(counts[order].cumsum(), term.mass))
        sides[order, place] = np.sign(np.arange(len(order)) - edge)
        if place == 0:
            nearest = order[np.argsort(np.abs(np.arange(len(order)) - edge), kind="stable")[:_BOUNDARY]]
            sides[nearest, -1] = 1 + np.arange(len(nearest))
    return np.unique(sides, axis=0, return_inverse=True)[1].reshape(-1)
