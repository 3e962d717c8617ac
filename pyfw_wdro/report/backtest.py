"""A back-test on one page."""

from functools import partial
from typing import TYPE_CHECKING

from pyfw_wdro.files import File
from pyfw_wdro.report import plots
from pyfw_wdro.report.markup import gallery, heading, key_figures, paragraph, picture, table, write_html
from pyfw_wdro.result import figure
from pyfw_wdro.validation.backtest.record import ERM, POLICY, Backtest, interval_of
from pyfw_wdro.validation.comparison import worst_share

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LISTED = 200  # decisions


def write_backtest(path: File, run: Backtest, title: str, reading: str | None = None) -> None:
    """`reading` is the line on what was read."""
    words = run.words
    figures = {
        f"{row.measure} of the {words.cost}; ERM's is {figure(row.baseline)}": figure(row.policy)
        for row in run.changes
        if row.against == ERM
    }
    changes = [
        (row.against, row.measure, row.baseline, row.policy, interval_of(row), row.verdict)
        for row in run.changes
    ]
    parts = [
        paragraph(run.verdict, kind="answer"),
        paragraph(*run.notes, kind="caveat"),
        key_figures(figures),
        paragraph(
            "The policy solves the problem again and again, each time on earlier rows alone.",
            "ERM (empirical risk minimisation) does the same without ambiguity, and without any rule for the weights.",
            f"A {words.better} {words.cost} is better.",
            f"The CVaR is the mean of the worst {worst_share(run.level)} of the rows.",
            "Intervals come from a paired block bootstrap.",
            "The rows count by their own probabilities." if run.weights is not None else "",
            kind="aside",
        ),
        gallery(
            [
                picture(f"The {words.cost} over time", partial(plots.backtest, run)),
                picture(f"Histograms of the {words.cost}", partial(_histograms, run)),
            ]
        ),
        heading("The policy against each baseline"),
        table(
            ("against", "measure", "baseline", "policy", "95% interval of the change", "the policy is"),
            changes,
            ends_in_verdict=True,
        ),
        heading("The decisions"),
        *_decisions(run),
        heading("The back-test"),
        table(
            (), [row for row in run.facts() if row[0] != "note"] + ([("read", reading)] if reading else [])
        ),
    ]
    write_html(path, title, parts)


def _histograms(run: Backtest, ax: "Axes") -> None:
    plots.losses({name: run.losses[name] for name in (ERM, POLICY)}, ax, weights=run.weights, sense=run.sense)
    ax.set_xlabel(ax.get_xlabel().replace(run.words.loss, run.words.cost, 1))


def _decisions(run: Backtest) -> list[str]:
    ends = [*run.starts[1:], len(run.rows)]
    rows = [
        (
            run.labels[first] if run.labels else f"row {run.rows[first] + 1:,}",
            f"{radius:.3g}",
            str(setting or "as given"),
            *(run.mean_of(name, slice(first, last)) for name in run.losses),
            status,
        )
        for first, last, radius, setting, status in zip(
            run.starts, ends, run.radii, run.weightings, run.statuses, strict=True
        )
    ]
    means = (f"mean {run.words.cost}: {name}" for name in run.losses)
    remarks = [
        f"These are the last {_LISTED} of {len(rows):,}." if len(rows) > _LISTED else "",
        "" if run.labels else "Rows count from 1.",
    ]
    return [
        paragraph(*remarks, kind="aside"),
        table(("from", "radius", "weights", *means, "status"), rows[-_LISTED:]),
    ]
