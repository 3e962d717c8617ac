"""The entries of a decision that a reader wants to see, and their names."""

from collections.abc import Hashable

from pyfw_wdro.arrays import Array
from pyfw_wdro.losses import Loss, MeanCVaR
from pyfw_wdro.models.facility.loss import Facility
from pyfw_wdro.models.linear import ModelSet
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import Result, label_text
from pyfw_wdro.sets.graphs import EdgeSet, GraphSet
from pyfw_wdro.sets.protocols import without_constraints


def own_entries(problem: Problem, result: Result) -> Array:
    """The flattened decision, without the auxiliary variables that were added to make a model linear."""
    entries = result.decision.reshape(-1)
    return entries[: problem.feasible.own_count] if isinstance(problem.feasible, ModelSet) else entries


def inner_loss(problem: Problem) -> Loss:
    """The loss of one scenario, without any risk measure around it."""
    return problem.loss.loss if isinstance(problem.loss, MeanCVaR) else problem.loss


def entry_name(problem: Problem, result: Result, index: int) -> str | None:
    """The name of one coordinate of the flattened decision, or None where it has only its index."""
    graph = without_constraints(problem.feasible)
    if isinstance(graph, GraphSet):
        # The links of a flow are always one-way.
        is_one_way = graph.one_way[index] if isinstance(graph, EdgeSet) else True
        tail, head, *_ = graph.edges[index]
        return edge_text(graph, index, tail, head, "->" if is_one_way else "-")
    if result.labels:
        return label_text(result.labels[index])
    # Customers without names are numbered from 1, and so are their sites.
    return f"site {index + 1}" if isinstance(inner_loss(problem), Facility) else None


def entry_names(problem: Problem, result: Result, indices: list[int]) -> list[str]:
    """The name of each of these coordinates, or else its index."""
    return [
        entry_name(problem, result, index) or str(fallback)
        for index, fallback in zip(indices, result.names_of(indices), strict=True)
    ]


def edge_text(graph: GraphSet, index: int, tail: Hashable, head: Hashable, sign: str) -> str:
    """The two nodes around `sign`, and then the edge's name and any key other than 0."""
    name = graph.edge_names[index] if graph.edge_names else ""
    notes = ", ".join(filter(None, [name, *(f"key {key}" for key in graph.edges[index][2:] if key)]))
    return label_text(f"{tail} {sign} {head}" + (f" ({notes})" if notes else ""))
