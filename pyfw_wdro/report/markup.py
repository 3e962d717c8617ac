"""The parts of an HTML page that needs no other file, no network and no script.

Every function takes plain text and escapes it. Only `gallery` and `write_html` take markup, which the others return.
"""

import base64
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from io import BytesIO
from typing import TYPE_CHECKING, Any, Literal

from pyfw_wdro.files import File, replacing
from pyfw_wdro.result import figure, label_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #20262c; max-width: 1100px; margin: 0 auto; padding: 1.2em 1.5em; }
h1 { font-size: 1.5em; margin: .2em 0 .5em; overflow-wrap: anywhere; }
h2 { font-size: 1.15em; margin: 1.5em 0 .4em; border-bottom: 1px solid #d5dadf; }
.answer { background: #eef4fa; border-left: 4px solid #1f6fb2; padding: .7em 1em; }
.caveat { background: #fdf3e7; border-left: 4px solid #d1701c; padding: .7em 1em; }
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


def write_html(path: File, title: str, parts: Iterable[str]) -> None:
    """Write `parts` under the heading `title`. An existing file is replaced only once the new one is whole."""
    lines = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title>',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        f'<meta name="viewport" content="width=device-width, initial-scale=1"><style>{_STYLE}</style>',
        f"<h1>{escape(title)}</h1>",
        *filter(None, parts),
        "</html>",
    ]
    with replacing(path) as scratch:
        scratch.write_text("\n".join(lines), encoding="utf-8", errors="replace")


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(*sentences: str, kind: Literal["answer", "caveat", "aside"] | None = None) -> str:
    """The `sentences` that are not empty, if there are any. An answer or a caveat is boxed, and an aside is small."""
    text = escape(" ".join(filter(None, sentences)))
    opening = f'<p class="{kind}">' if kind else "<p>"
    return f"{opening}{text}</p>" if text else ""


def key_figures(figures: Mapping[str, str]) -> str:
    """A row of large figures, each above the caption that is its key."""
    cells = (f"<div><b>{escape(text)}</b><span>{escape(name)}</span></div>" for name, text in figures.items())
    return f'<div class="figures">{"".join(cells)}</div>'


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]], ends_in_verdict: bool = False) -> str:
    """Floats get six digits. With `ends_in_verdict`, a last cell of "better" or "worse" is coloured."""
    lines = ["".join(f"<th>{escape(text)}</th>" for text in headings)] if headings else []
    for row in rows:
        cells = [escape(figure(cell, 6) if isinstance(cell, float) else label_text(cell)) for cell in row]
        last = f'<td class="{cells[-1]}">' if ends_in_verdict else "<td>"
        lines.append("".join(f"<td>{cell}</td>" for cell in cells[:-1]) + f"{last}{cells[-1]}</td>")
    return '<div class="scroll"><table>' + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table></div>"


def gallery(pictures: Iterable[str]) -> str:
    """Pictures in as many columns as fit."""
    return "\n".join(['<div class="plots">', *pictures, "</div>"])


def picture(description: str, draw: Callable[["Axes"], object]) -> str:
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
    encoded = base64.b64encode(image.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{encoded}">'
