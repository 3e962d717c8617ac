"""Finds the labels of a problem's decision, and puts its set and its scenario columns in one order."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from pyfw_wdro.arrays import Indices, Shape
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import LabelledShape, Labels, decision_labels, first_labels
from pyfw_wdro.losses.affine import SelectedCosts
from pyfw_wdro.losses.base import FlatLoss, Loss
from pyfw_wdro.losses.protocols import Labelled, OnePerCoordinate, SolvesPrograms
from pyfw_wdro.scenarios.reading import Arranged, arranged
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.scenarios.stacking import stacked
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.sets.base import FeasibleSet, labelled_shape
from pyfw_wdro.sets.graphs import GraphSet
from pyfw_wdro.sets.labelling import reordered
from pyfw_wdro.sets.protocols import constraints_of, without_constraints

COLUMNS = "scenario columns"
INTERCEPT = "intercept"


class Alignment(NamedTuple):
    feasible: FeasibleSet  # with its labelled data in the order of `decision`
    loss: FlatLoss
    decision: LabelledShape
    scenario: LabelledShape
    order: Indices | None = None  # in which to take the scenario columns, if they have to follow the set
    by_label: bool = False  # whether the columns were matched to labels that the decision had without them

    def columns_of(self, source: Any) -> Any:
        """The scenarios, as an array or as shards, with their columns in `order`."""
        if self.order is None:
            return source
        return source.columns(self.order.tolist()) if isinstance(source, Shards) else source[:, self.order]


def aligned(
    loss: Loss, feasible: FeasibleSet, shape: Shape, columns: Labels | None, constraints: Iterable[Any] = ()
) -> Alignment:
    """Match the set and the loss to scenarios of this `shape`, whose `columns` may have names.

    The decision is labelled by the first of these that can: the set, the loss, the columns, the constraints. Where
    the columns name it too, the set and the loss take their order. A set whose order is fixed, such as a model's,
    gives its order to the columns instead.
    """
    scenario = LabelledShape(shape, columns, COLUMNS)
    decision = labelled_shape(feasible) if feasible.labels else _named_by([loss], feasible)
    if columns and decision.labels:
        return _reconciled(loss, feasible, decision, scenario)
    if columns and len(columns) == decision.size:
        decision = LabelledShape(decision, columns, presumed=True)
    flat = loss.flatten(decision, scenario)
    if columns:
        decision = _named_by_columns(flat, feasible, columns)
    if not decision.labels:
        decision = _named_by([*constraints_of(feasible), *constraints], feasible)
    elif columns:
        feasible = reordered(feasible, decision) or feasible
    return Alignment(
        feasible, flat, decision, scenario if columns else _named_by_decision(flat, decision, shape)
    )


def arranged_like(
    given: Any,
    feasible: FeasibleSet,
    columns: Labels | None,
    decision: LabelledShape,
    scenario: LabelledShape,
) -> Arranged:
    """Test scenarios in the order of a problem's own, which came with these `columns` or with none."""
    is_graph = isinstance(without_constraints(feasible), GraphSet)
    known = columns if columns or is_graph else scenario.labels
    found = arranged(stacked(given, decision)[0], feasible, known)
    # A table says in its reading how it was matched. A frame has no such place.
    if found.names and not (known or is_graph or isinstance(given, Table)):
        scenario.places("The header of the test scenarios", found.names)
    return found


def _named_by(pieces: Iterable[Any], feasible: FeasibleSet) -> LabelledShape:
    shape = tuple(feasible.shape)
    labels = first_labels(*(decision_labels(each, shape) for each in pieces))
    if labels and len(labels) != feasible.dimension:
        raise InputError(
            f"The loss has {len(labels):,} labels, such as {labels[0]!r}, for a decision of "
            f"{feasible.dimension:,} coordinates. It needs one for each."
        )
    return LabelledShape(shape, labels)


def _named_by_columns(flat: FlatLoss, feasible: FeasibleSet, columns: Labels) -> LabelledShape:
    """The decision under the labels that the columns give it, if the loss lets them."""
    labels: Labels = columns
    if isinstance(flat, Labelled):  # the last column is the target
        labels = (*columns[:-1], INTERCEPT) if len(columns) == feasible.dimension else columns[:-1]
    if len(labels) != feasible.dimension or isinstance(flat, SolvesPrograms | SelectedCosts):
        return LabelledShape(feasible.shape)
    return LabelledShape(feasible.shape, labels, presumed=not isinstance(flat, OnePerCoordinate))


def _named_by_decision(flat: FlatLoss, decision: LabelledShape, shape: Shape) -> LabelledShape:
    """A scenario without names of its own, under those of the coordinates that its numbers belong to."""
    if isinstance(flat, SelectedCosts) and decision.labels:
        return LabelledShape(shape, [decision.labels[at] for at in flat.columns], COLUMNS)
    if isinstance(flat, OnePerCoordinate):
        return LabelledShape(shape, decision.labels, COLUMNS, decision.aliases, decision.presumed)
    return LabelledShape(shape, None, COLUMNS)


def _reconciled(
    loss: Loss, feasible: FeasibleSet, decision: LabelledShape, scenario: LabelledShape
) -> Alignment:
    """Both the decision and the columns have labels."""
    assert decision.labels
    assert scenario.labels
    flat, columns = loss.flatten(decision, scenario), scenario.labels
    by_columns = _named_by_columns(flat, feasible, columns)
    if by_columns.labels in (None, decision.labels):
        return Alignment(feasible, flat, decision, scenario, by_label=bool(by_columns.labels))
    if isinstance(without_constraints(feasible), GraphSet):
        # The columns were read in the order of the edges, so either name finds the same entry.
        return Alignment(
            feasible,
            flat,
            LabelledShape(decision, decision.labels, decision.noun, [*decision.aliases, columns]),
            LabelledShape(scenario, columns, COLUMNS, [decision.labels, *decision.aliases]),
        )
    assert by_columns.labels
    if by_columns.presumed or decision.presumed:
        # Nothing says that they are the same things, unless their labels do. A loss with labelled data has said what
        # belongs to what, so there a few shared labels are no sign of a mistake in the others.
        has_labels = decision_labels(loss, decision)
        if not (all if has_labels else any)(map(decision.knows, by_columns.labels)):
            return Alignment(feasible, flat, decision, scenario)
    order = decision.order("The header of the scenarios", by_columns.labels)
    wanted = LabelledShape(decision, by_columns.labels)
    if (following := reordered(feasible, wanted)) is not None:
        return Alignment(following, loss.flatten(wanted, scenario), wanted, scenario, by_label=True)
    if isinstance(flat, Labelled):
        target = len(columns) - 1
        if target in order[:-1]:
            raise InputError(f"{flat.name} needs {INTERCEPT!r} as the last coordinate of the set.")
        order = np.append(order[:target], target)
    scenario = LabelledShape(scenario, [columns[at] for at in order], COLUMNS)
    return Alignment(feasible, loss.flatten(decision, scenario), decision, scenario, order, by_label=True)
