"""One HTML page that needs no other file, no network and no script."""

import base64
import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from html import escape
from io import BytesIO
from typing import Any

from pyfw_wdro.api import compare
from pyfw_wdro.files import File, replacing
from pyfw_wdro.problem import Problem
from pyfw_wdro.report import plots
from pyfw_wdro.result import Result, figure, label_text
from pyfw_wdro.validation.comparison import Comparison
from pyfw_wdro.validation.worst_case import worst_case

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
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: .2em 1.2em .2em 0; border-bottom: 1px solid #eceff2; }
.better { color: #15703c; font-weight: 600; } .worse { color: #b3261e; font-weight: 600; }
"""
_READING = (
    "Lower is better. ERM is the decision with the least cost on the data as given. Held-out folds were solved on "
    "some rows and scored on others. In a generated shift every input moves the costly way by its own random amount, "
    "which favours steady inputs by design. Intervals come from a paired bootstrap."
)


def write_report(
    path: File,
    problem: Problem,
    result: Result | Comparison,
    *,
    test: Any = None,
    title: str = "A robust decision",
) -> None:
    """Write the decision and its evidence as one page. A `Result` is first compared with ERM, on `test` if given."""
    comparison = result if isinstance(result, Comparison) else compare(problem, result, test=test)
    solved = comparison.robust
    worst = worst_case(problem, solved) if solved.radius and problem.data.local else None
    drawings: dict[str, Callable[[Any], object] | None] = {
        "The decision": lambda ax: plots.decision(problem, comparison, ax),
        "Histograms of the losses": lambda ax: plots.losses(comparison, ax),
        "Cost against radius": (lambda ax: plots.price(comparison, ax)) if comparison.path else None,
        "Generated shifts": (lambda ax: plots.shifts(comparison, ax)) if comparison.shifts else None,
        "What the adversary moves": (lambda ax: plots.moves(worst, ax)) if worst and worst.moves else None,
        "Convergence": lambda ax: plots.convergence(solved, ax),
    }
    (_, names), (_, values) = solved.table()
    entries = sorted(zip(names, values, strict=True), key=lambda entry: -abs(entry[1]))
    differences = [
        (row.data, row.measure, row.erm, row.robust, _interval(row.low, row.high), row.verdict)
        for row in comparison.differences
    ]
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><style>{_STYLE}</style>',
        f'<h1>{escape(title)}</h1><p class="answer">{escape(comparison.verdict)}</p>',
        _figures(comparison),
        '<div class="plots">',
        *(_picture(name, draw) for name, draw in drawings.items() if draw),
        f'</div><h2>Robust against ERM</h2><p class="aside">{_READING}</p>',
        _table(
            ("data", "measure", "ERM", "robust", "95% interval of the change", "robust is"), differences, True
        ),
        "<h2>The decision</h2>",
        _table(("name", "value"), entries[:_LISTED]),
        f'<p class="aside">The largest {_LISTED} of {len(entries)}.</p>' * (len(entries) > _LISTED),
    ]
    if worst and worst.moves:
        rows = [(move.name, move.shift, move.deviations, f"{move.harm:.1%}") for move in worst.moves]
        headings = "input", "change of its mean", "move, in deviations", "share of the harm"
        parts += ["<h2>The worst case</h2>", _table(headings, rows)]
    parts += ["<h2>The solve</h2>", _table((), solved.rows()), "</html>"]
    with replacing(path) as scratch:
        scratch.write_text("\n".join(parts), encoding="utf-8", errors="replace")


def _figures(comparison: Comparison) -> str:
    result, path, figures = comparison.robust, comparison.path, {}
    if path:
        figures[f"{escape(path.measure)} to expect, from held-out folds"] = (
            f"{figure(path.costs[path.place])} ± {figure(path.errors[path.place], 2)}"
        )
    figures["worst case in the ball; not a forecast" if result.radius else "objective"] = figure(
        result.objective
    )
    figures |= {
        "cost on the data as given": figure(result.empirical or 0.0),
        "radius": f"{result.radius:.3g}",
    }
    figures["status"] = result.status.replace("_", " ")
    cells = "".join(f"<div><b>{text}</b><span>{name}</span></div>" for name, text in figures.items())
    higher = path is not None and result.radius and path.costs[path.place] > result.objective
    warning = "<p>The held-out cost is higher than the worst case in the ball, so plan for the former.</p>"
    return f'<div class="figures">{cells}</div>{warning if higher else ""}'


def _interval(low: float, high: float) -> str:
    return "too few scenarios" if math.isnan(low) else f"{low:+.3g} to {high:+.3g}"


def _table(headings: Sequence[str], rows: Iterable[Sequence[Any]], judged: bool = False) -> str:
    lines = ["".join(f"<th>{heading}</th>" for heading in headings)] if headings else []
    for row in rows:
        cells = [escape(figure(cell, 6) if isinstance(cell, float) else label_text(cell)) for cell in row]
        last = f'<td class="{cells[-1]}">' if judged else "<td>"
        lines.append("".join(f"<td>{cell}</td>" for cell in cells[:-1]) + f"{last}{cells[-1]}</td>")
    return '<div class="scroll"><table>' + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>"


def _picture(name: str, draw: Callable[[Any], object]) -> str:
    """The browser sets the text, so that labels in any script show."""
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
