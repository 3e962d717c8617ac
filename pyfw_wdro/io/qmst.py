"""Quadratic minimum spanning tree instances, in the AMPL layout of Cordone and Passeri (2012)."""

import re
from pathlib import Path

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.instances import brief_errors, text_to_parse
from pyfw_wdro.memory import check_memory

MOST_EDGES = 10_000
_LARGEST = 1e150  # so that sums of the costs, and their squares, stay finite
_STATEMENT = re.compile(r"\b(?:param|set)\s+(\w+)\s*:=([^;]*)(;?)", re.IGNORECASE)
_PUNCTUATION = str.maketrans("[](),", "     ")


@brief_errors()
def read_qmst(path: Path) -> tuple[list[tuple[int, int]], Array]:
    """The edges, and the matrix `ξ` for which a tree costs `zᵀξz`: `c` on the diagonal and `q` off it."""
    bodies: dict[str, str] = {}
    for name, body, closed in _STATEMENT.findall(re.sub(r"#.*", "", text_to_parse(path))):
        if not closed or name.lower() in bodies:
            raise InputError(
                f"{path}: '{name}' {'is given twice' if closed else 'has no closing semicolon'}."
            )
        bodies[name.lower()] = body

    def table(name: str, nodes: int, values: int, mark: str) -> tuple[Indices, Array]:
        if name not in bodies:
            raise InputError(f"{path} has no '{name} := … ;'. Is it a quadratic spanning tree instance?")
        try:
            numbers = np.array(bodies[name].translate(_PUNCTUATION).split(), dtype=float)
            rows = numbers.reshape(bodies[name].count(mark) if mark else 1, nodes + values)
        except ValueError as error:
            raise InputError(
                f"{path}: each entry of '{name}' must hold {nodes + values} number(s) ({error})."
            ) from None
        ends = rows[:, :nodes]
        if not (np.abs(rows) < _LARGEST).all() or (ends % 1).any() or (np.abs(ends) > 2**53).any():
            raise InputError(f"{path}: '{name}' needs whole node numbers and finite costs.")
        return ends.astype(np.int64), rows[:, nodes:].reshape(-1)

    n, m = (int(table(name, 1, 0, "")[0][0, 0]) for name in "nm")
    if m > MOST_EDGES:
        raise InputError(f"{path} has {m} edges; the limit is {MOST_EDGES}.")
    ends = table("edges", 2, 0, "(")[0]
    if len(ends) != m or not m:
        raise InputError(f"{path} says m = {m} but lists {len(ends)} edges.")
    if n > m + 1 or not np.array_equal(np.unique(ends), np.arange(1, n + 1)):
        raise InputError(f"{path} says n = {n}, but its edges do not touch exactly the nodes 1 to {n}.")
    keys = ends.min(axis=1) * n + ends.max(axis=1)
    order = keys.argsort()

    def locate(pairs: Indices) -> Indices:
        found = order[np.searchsorted(keys[order], pairs.min(axis=1) * n + pairs.max(axis=1)).clip(max=m - 1)]
        unknown = (np.sort(ends[found]) != np.sort(pairs)).any(axis=1)
        if unknown.any():
            raise InputError(
                f"{path} gives a cost for {tuple(pairs[unknown][0].tolist())}, which is not an edge."
            )
        return found

    (own, linear), (pairs, quadratic) = table("c", 2, 1, "["), table("q", 4, 1, "[")
    cells = locate(pairs[:, :2]) * m + locate(pairs[:, 2:])
    if len(np.unique(locate(own))) != m or len(own) != m or len(np.unique(cells)) != len(cells):
        raise InputError(
            f"{path} must list each edge once, with one cost in 'c' and at most one a pair in 'q'."
        )
    check_memory(f"The costs of {path}", m * m, "Use fewer edges.")
    matrix = np.zeros((m, m))
    matrix.flat[cells] = quadratic
    matrix[locate(own), locate(own)] += linear
    return [(tail, head) for tail, head in ends.tolist()], matrix
