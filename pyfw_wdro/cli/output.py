"""What the solving commands do with a problem: solve it, print the answer, and write what was asked for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from typer import Exit

from pyfw_wdro.api import compare, solve
from pyfw_wdro.arrays import Array
from pyfw_wdro.cli.backtest import BacktestOptions, answer_over_time
from pyfw_wdro.cli.json_output import print_json
from pyfw_wdro.cli.options import Output, SearchOptions
from pyfw_wdro.errors import InputError, NoRecourseError
from pyfw_wdro.io.export import export
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.report.page import write_page
from pyfw_wdro.result import Result, Sense, Status, tabulated
from pyfw_wdro.scenarios.reading import arranged
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.sets.graphs import EdgeSet
from pyfw_wdro.storage import fields_of
from pyfw_wdro.validation.comparison import Comparison
from pyfw_wdro.validation.worst_case import worst_case

# A decision as a command shows it: its entries in the JSON object, and the first of those as lines for a person.
Listing = tuple[Mapping[str, object], Sequence[str]]
LISTED = 50  # variables of a model in the terminal
_PLAIN = Framing()


class Finding(NamedTuple):
    """A command's own evidence: a section of the report, whose text the terminal shows too, and entries in JSON."""

    heading: str
    text: str
    entries: Mapping[str, object]


def nonzero_lines(values: Mapping[str, float]) -> list[str]:
    """A line for each variable, with the values of the first `LISTED` in one column."""
    width = min(40, max(map(len, islice(values, LISTED)), default=0))
    return [f"{name:<{width}}  {value:.10g}" for name, value in values.items()]


def statistics(losses: Array, sense: Sense = "min", weights: Array | None = None) -> dict[str, float]:
    """The count, the mean and the bad end of some losses, or of gains under `sense="max"`."""
    if weights is not None:
        losses, weights = losses[weights > 0], weights[weights > 0]
    name, level, worst = (
        ("quantile_95", 0.95, losses.max()) if sense == "min" else ("quantile_05", 0.05, losses.min())
    )
    quantile = np.quantile(
        losses, level, method="linear" if weights is None else "inverted_cdf", weights=weights
    )
    mean = np.average(losses, weights=weights)
    return {"scenarios": len(losses), "mean": float(mean), name: float(quantile), "worst": float(worst)}


def answer(
    problem: Problem,
    search: SearchOptions,
    output: Output | BacktestOptions,
    test: Any,
    describe: Callable[[Array], Listing],
    title: str,
    notes: Sequence[str] = (),
    labels: Sequence[str] | None = None,
    *,
    read: Sequence[str] = (),
    finish: Callable[[Result], Result] | None = None,
    most_lines: int | None = None,
    held_out: bool = True,
    finding: Callable[[Result], Finding] | None = None,
    framing: Framing = _PLAIN,
) -> Result:
    """Solve `problem`, and print and write what `output` asks for. `test` holds other scenarios, or is None.

    The decision is printed and saved before the slower evidence is gathered, so that a stop there loses nothing.
    `read` has a sentence on each input whose reading the problem does not hold, such as an edge list.
    `finish` may add to the result before that. The terminal shows at most `most_lines` of the decision.
    `held_out` asks for the folds at a given radius, and `finding` gathers the command's own evidence.
    `framing` says how the page and the verdict tell the figures. Under `backtest`, the command ends in here.
    """
    if isinstance(output, BacktestOptions):
        answer_over_time(problem, search, output, lambda z: describe(z)[0], title, [*read, *notes], framing)
        raise Exit
    if problem.weighting and problem.weighting.features and not problem.weighting.today:
        raise InputError("--features and --calendar need --today.")
    test_reading = _test_reading(problem, test)
    result = solve(problem, held_out=held_out, **asdict(search))
    notes = (*result.notes, *notes, *framing.sign_notes)
    result = replace(result, notes=notes, labels=tuple(labels) if labels else result.labels)
    readings = [*read, result.reading, test_reading]
    result = replace(result, reading=" ".join(dict.fromkeys(filter(None, readings))) or None)
    if finish:
        result = finish(result)
    entries, lines = describe(result.decision)
    try:
        scores = None if test is None else _scores(problem, result, test)
    except NoRecourseError as error:
        scores, result = None, replace(result, notes=(*result.notes, f"The decision fails the test. {error}"))
    comparison, found = None, None
    try:
        if not output.as_json:
            _print(_summary(result, framing), result.sense, scores, next(iter(entries)), lines, most_lines)
        if output.save:
            result.save(output.save)
        if output.export:
            export(output.export, result)
        if finding:
            found = finding(result)
            if not output.as_json:
                print(f"\n{found.text}", flush=True)
        if output.worst_case:
            export(output.worst_case, worst_case(problem, result))
        if output.compare or output.report:
            comparison = _comparison(problem, result, test, search)
            if not output.as_json:
                verdict = framing.told(comparison).verdict
                print("", *(comparison.lines() if output.compare else ()), verdict, sep="\n")
        if comparison and output.report:
            sections = {found.heading: found.text} if found else {}
            write_page(output.report, problem, comparison, framing, title, test, sections)
            if not output.as_json:
                print(f"Wrote {output.report}")
    finally:
        if output.as_json:
            more = {
                "gap": result.gap,
                "expected": result.expected,
                "interval": result.interval,
                **entries,
                **(found.entries if found else {}),
                "test": scores,
                "comparison": None,
            }
            if comparison:
                verdict = framing.told(comparison).verdict
                more["comparison"] = {"verdict": verdict, "differences": comparison.differences}
            print_json(fields_of(result) | more)
    return result


def _scores(problem: Problem, result: Result, test: Any) -> dict[str, float]:
    weights = test.weights if isinstance(test, Table) else None
    return statistics(problem.losses(result.decision, test), problem.sense, weights)


def _test_reading(problem: Problem, test: Any) -> str | None:
    """What the problem reads in `test`. A bad test file is thus refused before the solve."""
    if test is None:
        return None
    problem.read(test)
    table = arranged(test, problem.feasible, problem.columns).table
    return None if table is None else f"Test data from {table.reading}"


def _comparison(problem: Problem, result: Result, test: Any, search: SearchOptions) -> Comparison:
    """After Ctrl-C, each further solve gets only a second."""
    return compare(
        problem,
        result,
        test=test,
        time_limit=1.0 if result.status == Status.INTERRUPTED else search.time_limit,
        engine=search.engine,
        seed=search.seed,
        workers=search.workers,
    )


def _summary(result: Result, framing: Framing) -> str:
    """A command always asks for the folds, so where it got none, the advice to ask for them does not apply."""
    rows = []
    for label, text in framing.rows(result):
        if label != "expected" or result.held_out:
            rows.append((label, text))
        elif result.radius:
            rows.append(
                (label, "not estimated: that takes 10 scenarios, and the time to solve folds of them")
            )
    return tabulated(rows)


def _print(
    summary: str,
    sense: Sense,
    scores: Mapping[str, float] | None,
    heading: str,
    lines: Sequence[str],
    most: int | None,
) -> None:
    print(summary)
    if scores:
        quantile = "95% quantile {quantile_95:.8g}" if sense == "min" else "5% quantile {quantile_05:.8g}"
        text = f"mean {{mean:.8g}}, {quantile}, worst {{worst:.8g}} over {{scenarios}} scenario(s)"
        print(tabulated([("test", text.format_map(scores))]))
    shown = [f"  {line if line.isprintable() else repr(line)}" for line in lines[:most]]
    if len(shown) < len(lines):
        shown.append(f"  and {len(lines) - len(shown):,} more; --export FILE writes them all")
    print(f"{heading:<12} {len(lines)}", *shown, sep="\n", flush=True)


def edges_of(graph: EdgeSet) -> Callable[[Array], Listing]:
    """A `describe` for `answer` that lists the chosen edges."""

    def describe(decision: Array) -> Listing:
        edges, names = graph.selected(decision), graph.edge_names
        labels = [f" ({names[index]})" if names else "" for index in np.flatnonzero(decision)]
        return {"edges": edges}, [
            f"{tail} - {head}{label}" for (tail, head), label in zip(edges, labels, strict=True)
        ]

    return describe
