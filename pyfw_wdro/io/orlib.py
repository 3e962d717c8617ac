"""Warehouse location instances in the layout of Beasley's OR-Library."""

import os
from pathlib import Path

import numpy as np

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.text import read_text
from pyfw_wdro.models.facility import Facilities


def read_orlib(file: str | os.PathLike[str]) -> Facilities:
    """Read a warehouse location instance in the format of Beasley's OR-Library.

    Parameters
    ----------
    file
        It holds the numbers of sites and of customers, each site's capacity and opening cost, and then each
        customer's demand followed by the cost of serving all of it from each site. Where every capacity is the word
        'capacity', the sites have no limit.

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
    lines = [line.partition("#")[0].lower().split() for line in read_text(path).split("\n")]
    while lines and not (lines[0] and all(word.isdecimal() for word in lines[0][:2])):  # a title
        lines.pop(0)
    words = [word for line in lines for word in line]
    if len(words) < 2 or not words[1].isdecimal() or not int(words[0]) * int(words[1]):
        raise InputError(f"{path} must start with the numbers of sites and of customers.")
    sites, customers = int(words[0]), int(words[1])
    if len(words) != (expected := 2 + 2 * sites + customers * (1 + sites)):
        raise InputError(
            f"{path} has {len(words)} words, but {sites} sites and {customers} customers take {expected}."
        )
    unlimited = set(words[2 : 2 + 2 * sites : 2]) == {"capacity"}
    if unlimited:
        words[2 : 2 + 2 * sites : 2] = ["0"] * sites
    try:
        numbers = np.array(words[2:], dtype=float)
    except ValueError as error:
        raise InputError(f"{path}: {error}. Numbers take a decimal point and no grouping.") from None
    if not (valid := np.isfinite(numbers) & (numbers >= 0)).all():
        raise InputError(
            f"{path} holds {numbers[valid.argmin()]}; every number must be finite and from 0 up."
        )
    capacity, opening = numbers[: 2 * sites].reshape(-1, 2).T
    rows = numbers[2 * sites :].reshape(customers, -1)
    demand, totals = rows[:, 0], rows[:, 1:].T  # the file's costs are for all of a customer's demand
    if totals[:, demand == 0].any():
        raise InputError(
            f"{path}: customer {(totals.any(axis=0) & (demand == 0)).argmax() + 1} has costs but no demand."
        )
    serving = totals / np.where(demand > 0, demand, 1)
    return Facilities(
        opening=opening, serving=serving, demand=demand, capacity=None if unlimited else capacity
    )
