"""Finds the variables that a user names as the first stage."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Indices
from pyfw_wdro.errors import InputError
from pyfw_wdro.models.linear.headings import hint_for
from pyfw_wdro.spelling import Names

_WILDCARDS = {"*": ".*", "?": "."}


def first_stage_columns(given: Any, variables: Names) -> Indices:
    """The places of the variables that `given` names, in the model's order."""
    places = {place for name in _names(given) for place in _places(name, variables)}
    if not places:
        raise InputError(
            "first_stage is empty. Name the variables that are decided before the scenario is known."
        )
    if len(places) == len(variables):
        raise InputError(
            "first_stage names every variable, so none is left to react to the scenario. For uncertain costs use "
            "model.problem(), and for uncertain rows model.chance()."
        )
    return np.array(sorted(places))


def _names(given: Any) -> Iterator[str]:
    # A slice of Pyomo claims to have every attribute, so the type is asked.
    kind: Any = type(given)
    if isinstance(given, str):
        yield given
    elif hasattr(kind, "index_set"):  # Pyomo's, which may be indexed
        yield from (each.name for each in given.values())
    elif callable(getattr(kind, "name", None)):  # cvxpy's
        yield given.name()
    elif isinstance(given, Iterable):
        for each in given.values() if isinstance(given, Mapping) else given:
            yield from _names(each)
    elif isinstance(getattr(given, "name", None), str):
        yield given.name
    else:
        raise InputError(f"first_stage takes names or a modelling library's variables, not {given!r}.")


def _places(name: str, variables: Names) -> list[int]:
    """The variable of exactly this name; or else those that it indexes or matches; or else one that is spelt alike."""
    name = unicodedata.normalize("NFC", name)
    looseness, places = variables.match(name)
    if places and not looseness:
        return places
    # Brackets are part of many names, so they are no wildcards.
    pattern = re.compile(
        "".join(_WILDCARDS.get(each) or re.escape(each) for each in name) + r"(\[.*\]|\(.*\))?"
    )
    if places := [place for place, each in enumerate(variables) if pattern.fullmatch(each)]:
        return places
    place = None if _WILDCARDS.keys() & set(name) else variables.place(name, "The first-stage variable")
    if place is None:
        raise InputError(f"The model has no variable {name!r}.{hint_for(variables, name, 'variables')}")
    return [place]
