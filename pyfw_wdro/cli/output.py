"""What the solving commands print."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, is_dataclass

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import Result
from pyfw_wdro.sets.graphs import EdgeSet


def statistics(losses: Array) -> dict[str, float]:
    return {
        "scenarios": len(losses),
        "mean": float(losses.mean()),
        "quantile_95": float(np.quantile(losses, 0.95)),
        "worst": float(losses.max()),
    }


def print_json(fields: Mapping[str, object]) -> None:
    print(json.dumps(_plain(fields), allow_nan=False))


def show(
    problem: Problem,
    result: Result,
    test: Array | None,
    as_json: bool,
    chosen: Mapping[str, object],
    lines: Sequence[str],
) -> None:
    """`chosen` is the decision under the user's labels, and `lines` its first entry for a person."""
    scored = None if test is None else statistics(problem.losses(result.decision, test))
    if as_json:
        print_json({**asdict(result), "gap": result.gap, **chosen, "test": scored})
        return
    print(result.summary())
    if scored:
        figures = (
            "mean {mean:.8g}, 95% quantile {quantile_95:.8g}, worst {worst:.8g} over {scenarios} scenario(s)"
        )
        print(f"{'test':<12} {figures.format_map(scored)}")
    print(
        f"{next(iter(chosen)):<12} {len(lines)}",
        *(f"  {line if line.isprintable() else repr(line)}" for line in lines),
        sep="\n",
    )


def show_edges(
    problem: Problem, result: Result, test: Array | None, as_json: bool, names: Sequence[str] | None = None
) -> None:
    assert isinstance(problem.feasible, EdgeSet)
    edges, used = problem.feasible.selected(result.decision), np.flatnonzero(result.decision)
    labels = [f" ({names[index]})" if names else "" for index in used.tolist()]
    lines = [f"{tail} - {head}{label}" for (tail, head), label in zip(edges, labels, strict=True)]
    show(problem, result, test, as_json, {"edges": edges}, lines)


def _plain(value: object) -> object:
    """JSON has no NaN, so it becomes null."""
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
