"""The page's section on the decision: a route node by node, and anything else entry by entry."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import pairwise, zip_longest

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.errors import InputError
from pyfw_wdro.losses.affine import SelectedCosts
from pyfw_wdro.models.facility.loss import Facility
from pyfw_wdro.models.traffic.flows import Flows
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.entries import edge_text, entry_name, entry_names, inner_loss, own_entries
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.report.markup import heading, paragraph, table
from pyfw_wdro.result import Result
from pyfw_wdro.sets import Paths, Tours
from pyfw_wdro.sets.graphs import EdgeSet
from pyfw_wdro.sets.protocols import without_constraints
from pyfw_wdro.validation.comparison import Comparison

LISTED = 2000  # the most rows of a table


def decision_section(problem: Problem, comparison: Comparison, framing: Framing) -> list[str]:
    """The decision, beside ERM's where that differs."""
    ours, erm = (own_entries(problem, each) for each in (comparison.robust, comparison.erm))
    decisions = {"value": ours} if comparison.decisions_agree else {"robust": ours, "ERM": erm}
    feasible = without_constraints(problem.feasible)
    if isinstance(feasible, Paths | Tours):
        with suppress(InputError):  # edges that form no simple route are listed like any others
            return [heading("The decision"), *_routes(feasible, decisions, framing.start)]
    return [heading("The decision"), *_entries(problem, comparison.robust, decisions, framing)]


def _routes(graph: Paths | Tours, decisions: dict[str, Array], start: Hashable | None) -> Iterator[str]:
    noun = "tour" if isinstance(graph, Tours) else "route"
    names = [f"The {noun}"] if len(decisions) == 1 else [f"The robust {noun}", f"ERM's {noun}"]
    columns = []
    for name, decision in zip(names, decisions.values(), strict=True):
        if isinstance(graph, Tours):
            nodes, legs = graph.route(decision, start), graph.legs(decision, start)
            nodes.append(nodes[0])
        else:
            nodes, legs = graph.route(decision), graph.legs(decision)
        yield paragraph(f"{name}: {' -> '.join(map(str, nodes))}")
        ends = zip(legs, pairwise(nodes), strict=True)
        columns.append([edge_text(graph, leg, tail, head, "->") for leg, (tail, head) in ends])
    rows = [(leg, *row) for leg, row in enumerate(zip_longest(*columns, fillvalue=""), 1)]
    if len(rows) > LISTED:
        yield paragraph(f"The table has the first {LISTED:,} of {len(rows):,} legs.", kind="aside")
    yield table(("leg", *(decisions if len(decisions) > 1 else ["edge"])), rows[:LISTED])


def _entries(
    problem: Problem, result: Result, decisions: dict[str, Array], framing: Framing
) -> Iterator[str]:
    """The coordinates that are not 0, largest first."""
    sizes = np.abs(list(decisions.values()))
    count, used = sizes.shape[1], np.flatnonzero(sizes.any(axis=0))
    shown = used[np.lexsort(-sizes[::-1, used])[:LISTED]]
    if isinstance(problem.data.loss, SelectedCosts):  # a model's variables differ in unit, and have an order
        shown.sort()
    has_names = entry_name(problem, result, 0) is not None
    numbering = "" if has_names else "Indices count from 0, here and in the rest of the page."
    yield paragraph(framing.values or _meaning(problem), numbering, kind="aside")
    if len(used) > LISTED:
        yield paragraph(f"The largest {LISTED:,} of the {len(used):,} entries that are not 0.", kind="aside")
    elif len(used) < count:
        both = " in both decisions" if len(decisions) > 1 else ""
        yield paragraph(
            f"Entries that are 0{both} are left out: {count - len(used):,} of {count:,}.", kind="aside"
        )
    names = entry_names(problem, result, shown.tolist())
    rows = zip(names, *(each[shown].tolist() for each in decisions.values()), strict=True)
    yield table(("name" if has_names else "index", *decisions), rows)


def _meaning(problem: Problem) -> str:
    """What a value means, where the kind of problem says so."""
    feasible = without_constraints(problem.feasible)
    if isinstance(feasible, Flows):
        return "Each value is the flow on a link."
    if isinstance(feasible, EdgeSet):
        return "A chosen edge has the value 1."
    return "An open site has the value 1." if isinstance(inner_loss(problem), Facility) else ""
