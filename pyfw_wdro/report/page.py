"""The report: a decision and its evidence on one page."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.api import compare
from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.files import File
from pyfw_wdro.losses.affine import SelectedCosts
from pyfw_wdro.models.linear import ChanceRows
from pyfw_wdro.problem import Problem
from pyfw_wdro.report import plots, terms
from pyfw_wdro.report.backtest import write_backtest
from pyfw_wdro.report.entries import entry_name
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.report.listing import LISTED, decision_section
from pyfw_wdro.report.markup import gallery, heading, key_figures, paragraph, picture, table, write_html
from pyfw_wdro.report.radius_choice import RadiusScores, draw_choice, radius_scores, radius_section
from pyfw_wdro.result import Result, counted, figure, negative, set_name
from pyfw_wdro.sets.protocols import constraints_of
from pyfw_wdro.validation.backtest.record import Backtest
from pyfw_wdro.validation.comparison import TEST, TRAINING, Comparison, Difference, interval_text, worst_share
from pyfw_wdro.validation.solved import as_solved, at_its_weights
from pyfw_wdro.validation.worst_case import WorstCase, named_worst_case

_CHANCE = (
    "What is enforced is stricter: that a row holds on average over its worst scenarios, even after they move by the "
    "radius. So it is usually broken less often than is allowed."
)
_EVERY_SCENARIO = (
    "What is enforced is that it holds in every one of the scenarios. A new one may still break it."
)
_CHANCE_IN_FOLDS = (
    "ERM's decision has the same chance rows, so the comparison below is about the objective alone."
)


def write_report(
    path: File,
    problem: Problem,
    result: Result | Comparison | Backtest,
    *,
    test: Any = None,
    title: str | None = None,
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
        Its `Result`, which is first compared with ERM, or the `Comparison` that `compare` has already made. A
        `Backtest` gets a page of its own, and takes neither `test` nor `sections`.
    test
        Other scenarios for that comparison and for a model's chance rows, in any form that `Problem` takes.
    title
        The page's heading. By default it is "A robust decision", or "A decision" at radius 0.
    sections
        Further paragraphs of plain text, each under its heading, which follow the decision.

    Examples
    --------
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0]])
    >>> fw.write_report("report.html", problem, fw.solve(problem), title="One of two")
    """
    if isinstance(result, Backtest):
        if test is not None or sections:
            raise InputError("The page of a back-test takes neither test nor sections.")
        write_backtest(path, result, title or "A back-test", problem.reading)
        return
    comparison = result if isinstance(result, Comparison) else compare(problem, result, test=test)
    if title is None:
        title = "A robust decision" if comparison.robust.radius else "A decision"
    write_page(path, problem, comparison, Framing(), title, test, sections or {})


def write_page(
    path: File,
    problem: Problem,
    comparison: Comparison,
    framing: Framing,
    title: str,
    test: Any,
    sections: Mapping[str, str],
) -> None:
    """`write_report` under a command's `framing`. `comparison` is in the sign of `problem`."""
    problem = at_its_weights(problem, comparison.robust)
    worst = _worst_case(problem, comparison.robust, framing)
    comparison = framing.told(comparison)
    result, scores = comparison.robust, radius_scores(problem, comparison)
    meanings = [
        *terms.about_decisions(problem, comparison, framing),
        *terms.about_objective(problem, comparison),
    ]
    parts = [
        paragraph(comparison.verdict, kind="answer"),
        paragraph(*framing.caveats, kind="caveat"),
        *_headline(problem, comparison, framing),
        *map(paragraph, result.notes),
        paragraph(*meanings, kind="aside"),
        paragraph(*terms.about_weights(problem, comparison)),
        gallery(_plots(problem, comparison, worst, scores)),
        *decision_section(problem, comparison, framing),
        *(heading(name) + paragraph(text) for name, text in sections.items()),
        *_chance_rows(problem, result, test),
        *(radius_section(scores, comparison) if scores else ()),
        *_differences(comparison, framing),
        *_moves(problem, worst),
        heading("The solve"),
        table((), _about_solve(result, framing)),
    ]
    write_html(path, title, parts)


def _worst_case(problem: Problem, result: Result, framing: Framing) -> WorstCase | None:
    """Its `moves` have the page's names and the user's sign."""
    if not result.radius:
        return None
    with suppress(UnsupportedError):  # shards keep their scenarios, and a user's own oracle may not give one
        names = partial(entry_name, problem, result)
        worst = named_worst_case(as_solved(problem, result), result.decision.reshape(-1), names)
        if framing.gain is None:
            return worst
        return replace(worst, moves=tuple(replace(move, shift=negative(move.shift)) for move in worst.moves))
    return None


def _headline(problem: Problem, comparison: Comparison, framing: Framing) -> Iterator[str]:
    result, words, figures = comparison.robust, comparison.words, {}
    measure = "objective" if problem.data.loss.tail else f"mean {words.cost}"
    # The result's own folds come first, so that the figure is the one in its summary. Under a stated distribution
    # nothing is left to estimate.
    folds = None if framing.origin == "stated" else result.held_out or comparison.path
    is_forecast = framing.origin == "supplied"
    if folds:
        caption = "to expect, from held-out folds" if is_forecast else "on held-out generated scenarios"
        cost, error = folds.costs[folds.place], folds.errors[folds.place]
        figures[f"{measure} {caption} (± standard error)"] = f"{figure(cost)} ± {figure(error, 2)}"
        if folds.interval is not None and is_forecast:
            rows = "row" if folds.horizon == 1 else f"{folds.horizon:,} rows"
            figures[f"90% prediction interval for the next {rows}"] = " to ".join(map(figure, folds.interval))
    worst = f"worst case in the {set_name(result)}"
    estimated = "" if result.objective_is_exact else "estimated "
    if result.radius:
        figures[f"{estimated}{worst}; not a forecast"] = figure(result.objective)
    if comparison.is_certain:
        figures[f"{estimated}objective"] = figure(result.objective)
    else:
        count = problem.data.count
        where = f"{measure} on the {count:,} {framing.scenarios}"
        if count == 1:
            where = f"{measure.removeprefix('mean ')} in the one scenario"
        figures[where] = figure(result.objective if result.empirical is None else result.empirical)
        figures["radius"] = f"{result.radius:.3g}"
    figures["status"] = result.status.replace("_", " ")
    yield key_figures(figures)
    if folds and result.radius and words.sign * (folds.costs[folds.place] - result.objective) > 0:
        yield paragraph(f"The held-out {measure} is {words.worse} than the {worst}, so plan for the former.")


def _plots(
    problem: Problem, comparison: Comparison, worst: WorstCase | None, scores: RadiusScores | None
) -> Iterator[str]:
    cost, path = comparison.words.cost, comparison.path
    yield picture("The decision", partial(plots.decision, problem, comparison))
    if comparison.losses[plots.shown_data(comparison)].shape[1] > 1:
        yield picture(f"Histograms of the {cost}", partial(plots.losses, comparison))
    if scores:
        yield picture(f"The {cost} against the radius", partial(draw_choice, scores, comparison))
    elif path and len(path.radii) > 1:
        yield picture(f"The {cost} against the radius", partial(plots.price, comparison))
    if comparison.shifts and comparison.robust.radius:
        yield picture("Generated shifts", partial(plots.shifts, comparison))
    if worst and worst.moves:
        yield picture("The inputs that do most harm", partial(plots.moves, worst))
    yield picture("Convergence", partial(plots.convergence, comparison.robust))


def _differences(comparison: Comparison, framing: Framing) -> Iterator[str]:
    """Both decisions on each kind of data. At radius 0 there is only one decision."""
    counts = {name: losses.shape[1] for name, losses in comparison.losses.items()}
    is_same = all(row.verdict == "same" for row in comparison.differences)
    if list(counts) == [TRAINING] and counts[TRAINING] == 1 and is_same:
        return
    # The quantiles and the CVaR of one scenario only repeat its mean.
    rows = [row for row in comparison.differences if counts[row.data] > 1 or row.measure == "mean"]
    words, sentences = comparison.words, []
    if max(counts.values()) > 1:
        sentences.append(
            f"The CVaR is the mean of the worst {worst_share(comparison.level)} of the scenarios."
        )
    if TEST in counts:
        sentences.append(f"The test data has {counted(counts[TEST], 'scenario')}.")
    sentences = [
        f"A {words.better} {words.cost} is better.",
        *sentences,
        *terms.about_data(comparison, framing),
    ]
    if not comparison.robust.radius:
        yield heading(f"The {words.cost} on each kind of data")
        yield paragraph(*sentences, kind="aside")
        yield table(("data", "measure", words.cost), [(row.data, row.measure, row.robust) for row in rows])
        return
    if not all(math.isnan(row.low) for row in rows):
        sentences.append("Intervals come from a paired bootstrap.")
    yield heading("Robust against ERM")
    yield paragraph(*sentences, kind="aside")
    yield table(
        ("data", "measure", "ERM", "robust", "95% interval of the change", "robust is"),
        [(row.data, row.measure, row.erm, row.robust, _interval(row), row.verdict) for row in rows],
        ends_in_verdict=True,
    )


def _interval(row: Difference) -> str:
    return "too few scenarios" if math.isnan(row.low) else interval_text(row, 3)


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
        rows = [(row, *(each.get(row, "") for each in columns.values())) for row in chance.names[:LISTED]]
        is_compared = problem.data.count > 1 and result.radius
        yield heading("Chance rows")
        yield paragraph(chance.promise, chance.findings(result.decision))
        yield paragraph(
            _CHANCE if chance.alpha else _EVERY_SCENARIO,
            _CHANCE_IN_FOLDS if is_compared else "",
            kind="aside",
        )
        yield table(("row", *columns), rows)


def _moves(problem: Problem, worst: WorstCase | None) -> Iterator[str]:
    if not (worst and worst.moves):
        return
    moves = worst.moves
    sentences = [
        "These are the inputs that harm the decision most. Their shares are estimates to first order."
    ]
    if not worst.is_moved:
        sentences.append("No scenario moves: an input's mean changes because their probabilities do.")
    if isinstance(problem.data.loss, SelectedCosts):
        sentences.append("Each input is the coefficient of that variable in the objective.")
    columns: dict[str, list[Any]] = {
        "input": [move.name for move in moves],
        "change of its mean": [move.shift for move in moves],
    }
    # At order 1 a tiny weight far away may stand for the supremum, and its distance would swamp a mean of squares.
    is_order_1 = isinstance(problem.ambiguity, Wasserstein) and problem.ambiguity.order == 1
    if not is_order_1 and not all(math.isnan(move.deviations) for move in moves):
        size = "root mean square move" if worst.is_moved else "size of that change"
        columns[f"{size}, in standard deviations of the scenarios"] = [
            "" if math.isnan(move.deviations) else move.deviations for move in moves
        ]
    columns["share of the harm"] = [f"{move.harm:.1%}" for move in moves]
    yield heading("The worst case")
    yield paragraph(*sentences, kind="aside")
    yield table(list(columns), zip(*columns.values(), strict=True))


def _about_solve(result: Result, framing: Framing) -> list[tuple[str, str]]:
    """The summary, without its notes, which stand at the top of the page, and without advice on how to get folds."""
    left_out = {"note"} if result.held_out else {"note", "expected"}
    return [row for row in framing.rows(result) if row[0] not in left_out]
