"""Gives a set the labels of a problem's decision, and puts its own labelled data in their order."""

import copy

import numpy as np

from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import LabelledShape, Labels
from pyfw_wdro.sets.base import FeasibleSet
from pyfw_wdro.sets.formulated import Constrained
from pyfw_wdro.sets.product import Product
from pyfw_wdro.sets.protocols import Reorderable


def reordered(feasible: FeasibleSet, decision: LabelledShape) -> FeasibleSet | None:
    """The set with its labelled coordinates in the order of `decision`, or None if their order is fixed."""
    if isinstance(feasible, Product):
        return _reordered_product(feasible, decision)
    if not feasible.labels and not isinstance(feasible, Constrained):
        return feasible
    if feasible.labels and tuple(feasible.labels) == decision.labels:
        return feasible
    if isinstance(feasible, Constrained):
        base = reordered(feasible.base, decision)
        if base is feasible.base:
            return feasible
        if base is None or not all(each.is_free_of_order for each in feasible.constraints):
            return None
        return Constrained(with_labels(base, decision), feasible.constraints)
    if not isinstance(feasible, Reorderable):
        return None
    order = decision.order(f"The {type(feasible).__name__}", tuple(feasible.labels or ()))
    return feasible.reordered(order, decision)


def in_order_of(feasible: FeasibleSet, decision: LabelledShape, what: str) -> FeasibleSet:
    """The set and its constraints matched to a `decision` whose order cannot change. `what` names it in a message."""
    found = reordered(feasible, decision) if decision.labels else feasible
    if found is None:
        _check_order(what, tuple(feasible.labels or ()), decision)
    return with_matched_constraints(found or feasible, decision)


def with_labels(feasible: FeasibleSet, decision: LabelledShape) -> FeasibleSet:
    """A copy of the set whose shape has the labels of `decision`, so that constraints on it are matched to them."""
    if decision.labels is None or feasible.shape is decision:
        return feasible
    if isinstance(feasible, Constrained):
        return Constrained(with_labels(feasible.base, decision), feasible.constraints)
    other = copy.copy(with_matched_constraints(feasible, decision))
    vars(other)["shape"] = decision
    return other


def with_matched_constraints(feasible: FeasibleSet, decision: LabelledShape) -> FeasibleSet:
    """The set, in which each constraint that it holds is matched to the labels of `decision`."""
    if isinstance(feasible, Product) and any(isinstance(part, Constrained) for part in feasible.parts):
        return Product(*map(with_matched_constraints, feasible.parts, _shapes_of_parts(feasible, decision)))
    if not isinstance(feasible, Constrained):
        return feasible
    matched = feasible if feasible.labels else with_labels(feasible, decision)
    assert isinstance(matched, Constrained)
    matched.check_matched()
    return matched


def _reordered_product(product: Product, decision: LabelledShape) -> FeasibleSet | None:
    """Each part stays in its place, so its labels must be those of that span of the decision."""
    parts = []
    for part, shape in zip(product.parts, _shapes_of_parts(product, decision), strict=True):
        own = tuple(part.labels or ())
        found = reordered(part, shape) if all(map(shape.knows, own)) else None
        if found is None and product.labels:
            return None
        is_paired = isinstance(part, Reorderable) and not decision.presumed
        if found is None and (is_paired or any(map(decision.knows, own))):
            _check_order(f"The {type(part).__name__} in this Product", own, shape)
        parts.append(found or part)
    return product if parts == product.parts else Product(*parts)


def _check_order(what: str, labels: Labels, shape: LabelledShape) -> None:
    if (np.diff(shape.places(what, labels)) < 0).any():
        raise InputError(f"{what} has a fixed order, which the scenario columns lack. Put them in its order.")


def _shapes_of_parts(product: Product, decision: LabelledShape) -> list[LabelledShape]:
    return [
        LabelledShape(part.shape, decision.labels and decision.labels[span], f"{decision.noun} in its place")
        for part, span in zip(product.parts, product.spans, strict=True)
    ]
