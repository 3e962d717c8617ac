"""Scenarios that come as a list of labelled rows or of labelled matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Shape
from pyfw_wdro.labels import (
    LabelledShape,
    Labels,
    NamesDecision,
    entry_labels,
    in_order,
    is_frame,
    is_labelled,
    labels_of,
    matrix_in_order,
    shape_of,
)
from pyfw_wdro.scenarios.table import Table


@dataclass(frozen=True)
class MatrixLabels(NamesDecision):
    """The labels that matrices of scenarios have for the decision."""

    labels: Labels | None = None

    def decision_labels(self, shape: Shape) -> Labels | None:
        return self.labels


def stacked(given: Any, decision: LabelledShape) -> tuple[Any, MatrixLabels]:
    """A list of Series, dicts or frames with all its entries in one order. Other scenarios are returned as they are.

    Rows become a table. A matrix follows the labels of `decision` if it has a number for each coordinate or for each
    pair of them, and otherwise those of the first matrix.
    """
    if not isinstance(given, list | tuple) or not given or not is_labelled(given[0]):
        return given, MatrixLabels()
    first = given[0]
    names = [f"Scenario {row}" for row in range(len(given))]
    if is_frame(first) and first.shape != decision:
        sides = [
            LabelledShape((size,), labels_of(first, axis), f"{side} of the first scenario")
            for axis, (size, side) in enumerate(zip(first.shape, ("rows", "columns"), strict=True))
        ]
        labels = None
        if first.shape == (decision.size, decision.size):
            labels = decision.labels or sides[0].labels or sides[1].labels
            sides = [decision if decision.labels else LabelledShape(sides[0], labels, sides[0].noun)] * 2
        matrices = [
            matrix_in_order(name.lower(), each, *sides) for name, each in zip(names, given, strict=True)
        ]
        return matrices, MatrixLabels(labels)
    shape = LabelledShape(shape_of(first), entry_labels(first), "entries of the first scenario")
    if is_frame(first) and decision.labels:
        shape = decision
    entries = [in_order(name, each, shape) for name, each in zip(names, given, strict=True)]
    if is_frame(first) or not shape.labels:
        return entries, MatrixLabels(shape.labels)
    return Table(np.array(entries), shape.labels), MatrixLabels()
