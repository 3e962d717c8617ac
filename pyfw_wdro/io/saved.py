"""Reads a saved result, and checks that its fields fit together."""

import math
from pathlib import Path

import numpy as np

from pyfw_wdro import storage
from pyfw_wdro.arrays import Array
from pyfw_wdro.files import File
from pyfw_wdro.io.instances import brief_errors, text_to_parse
from pyfw_wdro.result import ActiveSet, HeldOut, Result, Status


@brief_errors()
def load(path: File) -> Result:
    """Read a result that `Result.save` or ``--save`` wrote, in this release or any earlier one.

    Parameters
    ----------
    path
        The JSON file, which may be gzipped. One that lacks a field, or whose fields do not fit together, is refused
        with an `InputError`.

    Returns
    -------
    Result

    Examples
    --------
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0]])
    >>> fw.solve(problem).save("result.json")
    >>> fw.load("result.json").chosen
    {0: 1.0}
    """
    return storage.parse(path, text_to_parse(Path(path)), Result, _check_result)


def _check_result(result: Result) -> None:
    """Raise `ValueError` unless the fields fit together as those of a solve do."""
    shape = result.decision.shape
    _require(result.relaxed.shape == shape, "relaxed and decision differ in shape")
    _require(not result.labels or len(result.labels) == math.prod(shape), "labels do not match the decision")
    _require(result.decision.size > 0, "its decision is empty")
    _require(bool(np.isfinite(result.decision).all()), "its decision is not finite")
    for name in ("iterations", "nodes", "seconds", "radius"):
        _require(0 <= (getattr(result, name) or 0) < math.inf, f"{name} is negative or not finite")
    _check_bounds(result)
    _require((result.radius is None) == (result.empirical is None), "radius and empirical come together")
    _require(bool(result.metric or result.ambiguity or not result.radius), "its radius has no ambiguity set")
    columns = ["iteration", "seconds", "value", "gap", "bound"]
    oracle_columns = ["multiplier", "effective_samples"]
    if any(column in result.history for column in oracle_columns):
        columns += oracle_columns
    _check_columns("history", result.history, columns)
    if result.search is not None:
        _check_columns("search", result.search, ["nodes", "seconds", "value", "bound"])
    if result.active_set:
        _check_mixture("active_set", result.active_set, shape)
    if result.lottery:
        _check_mixture("lottery", result.lottery.mixture, shape)
    _require(
        (result.row_weights is None) == (result.weighting is None), "row_weights and weighting come together"
    )
    if result.row_weights is not None:
        _require(
            result.row_weights.ndim == 1 and _are_probabilities(result.row_weights),
            "row_weights are not probabilities",
        )
    if result.held_out:
        _check_held_out(result.held_out, result.radius)


def _check_bounds(result: Result) -> None:
    lower, upper = result.lower_bound, result.upper_bound
    own, other = (lower, upper) if result.sense == "min" else (upper, lower)
    _require(other is None, f"its bound is on the wrong side for the sense {result.sense!r}")
    _require(own is not None or result.status != Status.OPTIMAL, "it is optimal without a bound")
    _require(lower is None or not lower > result.objective, "lower_bound is above the objective")
    _require(upper is None or not upper < result.objective, "upper_bound is below the objective")


def _check_columns(name: str, table: dict[str, Array], columns: list[str]) -> None:
    for column in columns:
        _require(column in table, f"{name} lacks the column {column!r}")
    rows = table[columns[0]].size
    _require(all(each.shape == (rows,) for each in table.values()), f"the columns of {name} differ in length")


def _check_mixture(name: str, mixture: ActiveSet, shape: tuple[int, ...]) -> None:
    weights, columns = mixture.weights, mixture.columns
    inside = bool(((columns >= 0) & (columns < math.prod(shape))).all())
    _require(mixture.shape == shape and inside, f"{name} does not match the decision")
    _require(
        weights.ndim == columns.ndim == 1 and mixture.entries.shape == (weights.size, columns.size),
        f"the entries of {name} do not match its weights and columns",
    )
    _require(math.isclose(weights.sum(), 1, rel_tol=1e-6), f"the weights of {name} do not sum to 1")


def _check_held_out(found: HeldOut, radius: float | None) -> None:
    figures = (found.radii, found.objectives, found.fitted, found.costs, found.errors)
    shapes = {each.shape for each in figures} | {found.losses.shape[:-1]}
    _require(shapes == {(found.radii.size,)}, "held_out does not have one row for each radius")
    _require(1 <= found.folds <= found.losses.shape[1], "held_out has no scenario for a fold")
    _require(found.radius == radius and radius in found.radii, "held_out is not for the result's radius")
    if found.weights is not None:
        _require(found.weights.shape == found.losses.shape[1:], "held_out lacks a weight for a scenario")
        _require(_are_probabilities(found.weights), "the weights of held_out are not probabilities")
    if found.interval is not None:
        ends = found.interval
        _require(
            ends.shape == (2,) and not ends[0] > ends[1], "the interval of held_out is not two ends in order"
        )
        _require((found.horizon or 0) > 0, "the interval of held_out has no horizon")


def _are_probabilities(weights: Array) -> bool:
    return bool(weights.size and 0 <= weights.min() <= weights.max() <= 1) and math.isclose(
        weights.sum(), 1, rel_tol=1e-6
    )


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)
