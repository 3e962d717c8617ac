"""Warehouse location instances in the layout of Beasley's OR-Library."""

import os
import re
from itertools import dropwhile
from pathlib import Path

import numpy as np

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.endings import check_last_number
from pyfw_wdro.io.instances import brief_errors, text_to_parse
from pyfw_wdro.models.facility import Facilities

_COUNT = re.compile(r"0*[1-9][0-9]{0,17}")
_LARGEST = 1e150  # so that products and sums of the numbers stay finite


@brief_errors()
def read_orlib(file: str | os.PathLike[str]) -> Facilities:
    """Read a warehouse location instance in the format of Beasley's OR-Library.

    Parameters
    ----------
    file
        It holds the numbers of sites and of customers, each site's capacity and opening cost, and then each
        customer's demand followed by the cost of serving all of it from each site. Where every capacity is the word
        'capacity', the file leaves it to you: the sites have no limit until you set one with `dataclasses.replace`,
        and the summary of a solve says so.

    Returns
    -------
    models.Facilities
        The instance. Its `serving` costs are per unit of demand, and have shape (sites, customers).

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("cap.txt").write_text("2 1   10 100   10 150   4 8 12")
    >>> facilities = fw.read_orlib("cap.txt")
    >>> facilities.opening, facilities.serving.T
    (array([100., 150.]), array([[2., 3.]]))
    """
    path = Path(file)
    text = text_to_parse(path)
    lines = (line.partition("#")[0].lower().split() for line in text.split("\n"))
    words = [word for line in dropwhile(_is_title, lines) for word in line]
    if len(words) < 2 or not all(map(_COUNT.fullmatch, words[:2])):
        raise InputError(f"{path} must start with the numbers of sites and of customers.")
    sites, customers = int(words[0]), int(words[1])
    if len(words) != (expected := 2 + 2 * sites + customers * (1 + sites)):
        raise InputError(
            f"{path} has {len(words)} words, but {sites} sites and {customers} customers take {expected}."
        )
    costs = words[2 + 2 * sites :]
    del costs[:: 1 + sites]
    check_last_number(path, text, costs)
    placeholders = words[2 : 2 + 2 * sites : 2].count("capacity")
    if 0 < placeholders < sites:
        raise InputError(
            f"{path} has the word 'capacity' for {placeholders} of its {sites} sites. Give each site a number."
        )
    if placeholders:
        words[2 : 2 + 2 * sites : 2] = ["0"] * sites
    try:
        numbers = np.array(words[2:], dtype=float)
    except ValueError as error:
        raise InputError(f"{path}: {error}. Numbers take a decimal point and no grouping.") from None
    if not (valid := (numbers >= 0) & (numbers < _LARGEST)).all():
        raise InputError(
            f"{path} holds {numbers[valid.argmin()]}; every number must be from 0 up, and below {_LARGEST:g}."
        )
    capacity, opening = numbers[: 2 * sites].reshape(-1, 2).T
    rows = numbers[2 * sites :].reshape(customers, -1)
    demand, totals = rows[:, 0], rows[:, 1:].T  # the file's costs are for all of a customer's demand
    has_demand = demand > 1 / _LARGEST
    if (idle := totals.any(axis=0) & ~has_demand).any():
        raise InputError(f"{path}: customer {idle.argmax() + 1} has costs but no demand.")
    return Facilities(
        opening=opening,
        serving=totals / np.where(has_demand, demand, 1),
        demand=demand,
        capacity=None if placeholders else capacity,
        sites=range(1, sites + 1),
        customers=range(1, customers + 1),
        capacity_missing=bool(placeholders),
    )


def _is_title(words: list[str]) -> bool:
    return not (words and all(word.isdecimal() for word in words[:2]))
