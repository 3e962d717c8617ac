"""One HTML page that needs no other file, no network and no script."""

import base64
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from html import escape
from io import BytesIO
from typing import Any

import numpy as np

from pyfw_wdro.api import compare
from pyfw_wdro.errors import UnsupportedError
from pyfw_wdro.files import File, replacing
from pyfw_wdro.losses.affine import SelectedCosts
from pyfw_wdro.losses.base import Tail
from pyfw_wdro.models.linear import ChanceRows
from pyfw_wdro.problem import Problem
from pyfw_wdro.report import plots
from pyfw_wdro.report.entries import own_entries
from pyfw_wdro.result import WORDING, Result, figure, label_text, set_name
from pyfw_wdro.sets.protocols import constraints_of
from pyfw_wdro.validation.comparison import HELD_OUT, TEST, Comparison, Difference, interval_text
from pyfw_wdro.validation.worst_case import WorstCase, worst_case

_LISTED = 2000  # entries of the decision
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #20262c; max-width: 1100px; margin: 0 auto; padding: 1.2em 1.5em; }
h1 { font-size: 1.5em; margin: .2em 0 .5em; overflow-wrap: anywhere; }
h2 { font-size: 1.15em; margin: 1.5em 0 .4em; border-bottom: 1px solid #d5dadf; }
.answer { background: #eef4fa; border-left: 4px solid #1f6fb2; padding: .7em 1em; }
.figures { display: flex; flex-wrap: wrap; gap: .6em 2.5em; margin: 1em 0; }
.figures b { display: block; font-size: 1.5em; }
.figures span, .aside { color: #5a6570; font-size: .9em; }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(420px, 100%), 1fr)); gap: .8em; }
.plots img { width: 100%; max-width: 640px; }
.scroll { overflow-x: auto; }
@media screen { .scroll { max-height: 52em; overflow-y: auto; } }
td:first-child { white-space: nowrap; }
th { position: sticky; top: 0; background: #fff; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .2em 1.2em .2em 0; border-bottom: 1px solid #eceff2; }
.better { color: #15703c; font-weight: 600; } .worse { color: #b3261e; font-weight: 600; }
"""
_FOLDS = "Held-out folds were solved on some rows and scored on others."
_SHIFTS = (
    "In a generated shift every input moves in its harmful direction by its own random amount, which favours steady "
    "inputs by design. Its size is in standard deviations (sd)."
)
_CHANCE = (
    "What is enforced is stricter: that a row holds on average over its worst scenarios, even after they move by the "
    "radius. So it is usually broken less often than is allowed."
)
_CHANCE_IN_FOLDS = (
    " ERM's decision has the same chance rows, so the comparison below is about the objective alone."
)


def write_report(
    path: File,
    problem: Problem,
    result: Result | Comparison,
    *,
    test: Any = None,
    title: str = "A robust decision",
    sections: Mapping[str, str] | None = None,
) -> None:
    """Write the decision and its evidence as one HTML page, which needs no other file, no network and no script.

    Parameters
    ----------
    path
        The file to write. An existing one is replaced only once the new one is whole.
    problem
        The problem that was solved.
    result
        Its `Result`, which is first compared with ERM, or the `Comparison` that `compare` has already made.
    test
        Other scenarios for that comparison and for a model's chance rows, in any form that `Problem` takes.
    title
        The page's heading.
    sections
        Further paragraphs of plain text, each under its heading, which follow the decision.

    Examples
    --------
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0]])
    >>> fw.write_report("report.html", problem, fw.solve(problem), title="One of two")
    """
    comparison = result if isinstance(result, Comparison) else compare(problem, result, test=test)
    solved = comparison.robust
    worst = None
    with suppress(UnsupportedError):  # shards keep their scenarios, and a user's own oracle may not give one
        worst = worst_case(problem, solved) if solved.radius else None
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><style>{_STYLE}</style>',
        f'<h1>{escape(title)}</h1><p class="answer">{escape(comparison.verdict)}</p>',
        *_headline(comparison, problem.data.loss.tail),
        *_terms(comparison, problem.data.loss.tail),
        *_about_weights(problem, comparison),
        *_plots(problem, comparison, worst),
        *_decision(problem, comparison),
        *(f"<h2>{escape(heading)}</h2><p>{escape(text)}</p>" for heading, text in (sections or {}).items()),
        *_chance_rows(problem, solved, test),
        *_differences(comparison),
        *_moves(problem, worst),
        "<h2>The solve</h2>",
        _table((), [row for row in solved.rows() if row[0] != "expected" or solved.held_out]),
        "</html>",
    ]
    with replacing(path) as scratch:
        scratch.write_text("\n".join(parts), encoding="utf-8", errors="replace")


def _headline(comparison: Comparison, tail: Tail | None) -> Iterator[str]:
    result, path = comparison.robust, comparison.path
    words, figures = WORDING[result.sense], {}
    if path:
        expected = f"{figure(path.costs[path.place])} ± {figure(path.errors[path.place], 2)}"
        figures[f"{escape(path.measure)} to expect, from held-out folds"] = expected
    worst = f"worst case in the {set_name(result)}"
    figures[f"{worst}; not a forecast" if result.radius else "objective"] = figure(result.objective)
    if not comparison.is_certain:
        figures[f"{'objective' if tail else words.cost} on the data as given"] = figure(
            result.empirical or 0.0
        )
        figures["radius"] = f"{result.radius:.3g}"
    figures["status"] = result.status.replace("_", " ")
    cells = "".join(f"<div><b>{text}</b><span>{name}</span></div>" for name, text in figures.items())
    yield f'<div class="figures">{cells}</div>'
    if path and result.radius and words.sign * (path.costs[path.place] - result.objective) > 0:
        yield f"<p>The held-out {words.cost} is {words.worse} than the {worst}, so plan for the former.</p>"


def _terms(comparison: Comparison, tail: Tail | None) -> Iterator[str]:
    """What the words of the verdict and the figures mean."""
    result, sentences = comparison.robust, []
    if not comparison.is_certain:
        sentences.append(
            "ERM (empirical risk minimisation) is the decision that is best on the data as given. Each change runs "
            "from ERM's figure to the robust decision's."
        )
    if result.radius:
        sentences.append(
            f"The robust decision is best in the worst case of the {set_name(result)}: the distributions that lie "
            "within the radius of the data."
        )
    if tail:
        sentences.append(
            f"The objective is the mean {WORDING[result.sense].cost} plus {tail.weight:g} × the mean of its worst "
            f"{100 * (1 - tail.level):g}%, so it is about {tail.mass:g} times as large as in one scenario."
        )
    if sentences:
        yield f'<p class="aside">{" ".join(sentences)}</p>'


def _about_weights(problem: Problem, comparison: Comparison) -> Iterator[str]:
    data, sentences = problem.data, []
    if data.given_weights is not None:
        sentences.append(
            f"The scenarios are weighted, and so is every figure that comes from them. These {data.count:,} have an "
            f"effective sample size of {figure(data.effective_count, 3)}."
        )
    if problem.weights is not None and (absent := np.size(problem.weights) - data.count):
        sentences.append(f"{absent:,} scenario(s) of weight 0 are left out.")
    if TEST in comparison.weights:
        sentences.append("The test scenarios have weights of their own.")
    if sentences:
        yield f"<p>{' '.join(sentences)}</p>"


def _plots(problem: Problem, comparison: Comparison, worst: WorstCase | None) -> Iterator[str]:
    words = WORDING[comparison.robust.sense]
    yield '<div class="plots">'
    yield _picture("The decision", partial(plots.decision, problem, comparison))
    if not comparison.is_certain or TEST in comparison.losses:
        yield _picture(f"Histograms of the {words.losses}", partial(plots.losses, comparison))
    if comparison.path:
        yield _picture(f"The {words.cost} against the radius", partial(plots.price, comparison))
    if comparison.shifts:
        yield _picture("Generated shifts", partial(plots.shifts, comparison))
    if worst and worst.moves:
        yield _picture("What the adversary moves", partial(plots.moves, worst))
    yield _picture("Convergence", partial(plots.convergence, comparison.robust))
    yield "</div>"


def _differences(comparison: Comparison) -> Iterator[str]:
    if comparison.is_certain and TEST not in comparison.losses:
        return
    words = WORDING[comparison.robust.sense]
    yield "<h2>Robust against ERM</h2>"
    sentences = [
        f"A {words.better} {words.cost} is better.",
        f"The CVaR is the mean of the worst {100 * (1 - comparison.level):g}% of the scenarios.",
    ]
    if HELD_OUT in comparison.losses:
        sentences.append(_FOLDS)
    if comparison.shifts:
        sentences.append(_SHIFTS)
    yield f'<p class="aside">{" ".join(sentences)} Intervals come from a paired bootstrap.</p>'
    rows = [
        (row.data, row.measure, row.erm, row.robust, _interval(row), row.verdict)
        for row in comparison.differences
    ]
    headings = ("data", "measure", "ERM", "robust", "95% interval of the change", "robust is")
    yield _table(headings, rows, ends_in_verdict=True)


def _decision(problem: Problem, comparison: Comparison) -> Iterator[str]:
    """The coordinates that are not 0, beside ERM's where those differ."""
    result = comparison.robust
    decisions = {"robust": own_entries(problem, result), "ERM": own_entries(problem, comparison.erm)}
    count = len(decisions["robust"])
    if np.array_equal(decisions["robust"], decisions["ERM"]):
        decisions = {"value": decisions["robust"]}
    sizes = np.abs(list(decisions.values()))
    used = np.flatnonzero(sizes.any(axis=0))
    shown = used[np.lexsort(-sizes[::-1, used])[:_LISTED]]
    if isinstance(problem.data.loss, SelectedCosts):  # a model's variables differ in unit, and have an order
        shown.sort()
    rows = zip(
        result.names_of(shown.tolist()), *(each[shown].tolist() for each in decisions.values()), strict=True
    )
    yield "<h2>The decision</h2>"
    if len(used) > _LISTED:
        yield f'<p class="aside">The largest {_LISTED:,} of the {len(used):,} entries that are not 0.</p>'
    elif len(used) < count:
        both = " in both decisions" if len(decisions) > 1 else ""
        zeros = f"{count - len(used):,} of {count:,}"
        yield f'<p class="aside">Entries that are 0{both} are left out: {zeros}.</p>'
    yield _table(("name", *decisions), rows)


def _chance_rows(problem: Problem, result: Result, test: Any) -> Iterator[str]:
    for chance in constraints_of(problem.domain):
        if not isinstance(chance, ChanceRows):
            continue
        shares = {"broken in the scenarios": chance.violated_by_row(result.decision)}
        if test is not None and chance.has_columns_in(test):
            shares["broken in the test data"] = chance.violated_by_row(result.decision, test)
        limits, radii = chance.right_hand_sides, chance.radii
        columns: dict[str, dict[str, Any]] = {"right-hand side to plan for": limits} if limits else {}
        columns |= {
            name: {row: f"{share:.1%}" for row, share in each.items()} for name, each in shares.items()
        }
        columns["radius"] = radii
        rows = [(row, *(each.get(row, "") for each in columns.values())) for row in chance.names[:_LISTED]]
        yield "<h2>Chance rows</h2>"
        yield f"<p>{escape(chance.promise)} {escape(chance.findings(result.decision))}</p>"
        yield f'<p class="aside">{_CHANCE}{_CHANCE_IN_FOLDS if problem.data.count > 1 else ""}</p>'
        yield _table(("row", *columns), rows)


def _moves(problem: Problem, worst: WorstCase | None) -> Iterator[str]:
    if worst and worst.moves:
        rows = [
            (
                move.name,
                move.shift,
                "" if math.isnan(move.deviations) else move.deviations,
                f"{move.harm:.1%}",
            )
            for move in worst.moves
        ]
        yield "<h2>The worst case</h2>"
        if isinstance(problem.data.loss, SelectedCosts):
            yield '<p class="aside">Each input is the coefficient of that variable in the objective.</p>'
        yield _table(("input", "change of its mean", "move, in deviations", "share of the harm"), rows)


def _interval(row: Difference) -> str:
    return "too few scenarios" if math.isnan(row.low) else interval_text(row, 3)


def _table(headings: Sequence[str], rows: Iterable[Sequence[Any]], ends_in_verdict: bool = False) -> str:
    lines = ["".join(f"<th>{heading}</th>" for heading in headings)] if headings else []
    for row in rows:
        cells = [escape(figure(cell, 6) if isinstance(cell, float) else label_text(cell)) for cell in row]
        last = f'<td class="{cells[-1]}">' if ends_in_verdict else "<td>"
        lines.append("".join(f"<td>{cell}</td>" for cell in cells[:-1]) + f"{last}{cells[-1]}</td>")
    return '<div class="scroll"><table>' + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>"


def _picture(name: str, draw: Callable[[Any], object]) -> str:
    """An inline SVG. Its text is left for the browser to set, so that labels in any alphabet show."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    style = {
        "svg.fonttype": "none",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "text.usetex": False,
    }
    with rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        canvas, image = Figure(figsize=(5.8, 3.7), layout="constrained"), BytesIO()
        draw(canvas.add_subplot())
        canvas.savefig(
            image, format="svg", dpi=150, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return f'<img alt="{name}" src="data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}">'
