"""What the solving commands do with a problem: solve it, print the answer, and write what was asked for."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, is_dataclass, replace
from typing import Any

import numpy as np

from pyfw_wdro.api import compare, solve
from pyfw_wdro.arrays import Array
from pyfw_wdro.cli.options import Output, SearchOptions
from pyfw_wdro.io.export import export
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.page import write_report
from pyfw_wdro.result import Result, Status, tabulated
from pyfw_wdro.sets.graphs import EdgeSet
from pyfw_wdro.storage import fields_of
from pyfw_wdro.validation.worst_case import worst_case

# The decision under the user's labels, and its first entry as lines for a person.
FormulatedSet = tuple[Mapping[str, object], Sequence[str]]


def statistics(losses: Array) -> dict[str, float]:
    return {
        "scenarios": len(losses),
        "mean": float(losses.mean()),
        "quantile_95": float(np.quantile(losses, 0.95)),
        "worst": float(losses.max()),
    }


def print_json(entries: Mapping[str, object]) -> None:
    print(json.dumps(_plain(entries), allow_nan=False))


def answer(
    problem: Problem,
    search: SearchOptions,
    output: Output,
    test: Any,
    describe: Callable[[Array], FormulatedSet],
    title: str,
    notes: Sequence[str] = (),
    labels: Sequence[str] | None = None,
) -> Result:
    """The decision is printed and saved before the slower evidence is gathered, so that a stop there loses nothing."""
    later = None if test is None else problem.read(test)
    result = solve(problem, held_out=True, **asdict(search))
    result = replace(result, notes=(*result.notes, *notes), labels=tuple(labels) if labels else result.labels)
    (chosen, lines), comparison = describe(result.decision), None
    scored = statistics(later.losses(result.decision.reshape(-1))) if later else None
    try:
        if not output.as_json:
            _print(result, scored, next(iter(chosen)), lines)
        if output.save:
            result.save(output.save)
        if output.export:
            export(output.export, result)
        if output.worst_case:
            export(output.worst_case, worst_case(problem, result))
        if output.compare or output.report:
            limit = 1.0 if result.status == Status.INTERRUPTED else search.time_limit
            settings: dict[str, Any] = {
                "engine": search.engine,
                "seed": search.seed,
                "workers": search.workers,
            }
            comparison = compare(problem, result, test=test, time_limit=limit, **settings)
            if not output.as_json:
                print(f"\n{comparison.summary() if output.compare else comparison.verdict}")
        if comparison and output.report:
            write_report(output.report, problem, comparison, title=title)
            if not output.as_json:
                print(f"Wrote {output.report}")
    finally:
        if output.as_json:
            rows = comparison and [asdict(row) | {"verdict": row.verdict} for row in comparison.differences]
            more = {"gap": result.gap, "expected": result.expected, **chosen, "test": scored}
            more["comparison"] = comparison and {"verdict": comparison.verdict, "differences": rows}
            print_json(fields_of(result) | more)
    return result


def _summary(result: Result) -> str:
    """A command always asks for the folds, so where it got none, the advice to ask for them does not apply."""
    rows = []
    for label, text in result.rows():
        if label != "expected" or result.held_out:
            rows.append((label, text))
        elif result.radius:
            rows.append(
                (label, "not estimated: that takes 10 scenarios, and the time to solve folds of them")
            )
    return tabulated(rows)


def _print(result: Result, scored: Mapping[str, float] | None, heading: str, lines: Sequence[str]) -> None:
    print(_summary(result))
    if scored:
        figures = (
            "mean {mean:.8g}, 95% quantile {quantile_95:.8g}, worst {worst:.8g} over {scenarios} scenario(s)"
        )
        print(f"{'test':<12} {figures.format_map(scored)}")
    shown = (f"  {line if line.isprintable() else repr(line)}" for line in lines)
    print(f"{heading:<12} {len(lines)}", *shown, sep="\n", flush=True)


def edges_of(graph: EdgeSet) -> Callable[[Array], FormulatedSet]:
    def describe(decision: Array) -> FormulatedSet:
        edges, names = graph.selected(decision), graph.edge_names
        labels = [f" ({names[index]})" if names else "" for index in np.flatnonzero(decision)]
        return {"edges": edges}, [
            f"{tail} - {head}{label}" for (tail, head), label in zip(edges, labels, strict=True)
        ]

    return describe


def _plain(value: object) -> object:
    """JSON has no NaN, so it becomes null."""
    if is_dataclass(value):
        value = fields_of(value)
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
