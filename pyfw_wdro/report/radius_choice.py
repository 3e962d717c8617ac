"""The held-out scores from which cross-validation took its radius, as a plot and as a table."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from pyfw_wdro.ambiguity import CrossValidation
from pyfw_wdro.arrays import Array
from pyfw_wdro.problem import Problem
from pyfw_wdro.report import plots
from pyfw_wdro.report.markup import heading, paragraph, table
from pyfw_wdro.result import figure
from pyfw_wdro.validation.comparison import Comparison
from pyfw_wdro.validation.radius import scores_of
from pyfw_wdro.validation.workers import TOLERANCE

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class RadiusScores:
    """Every array has shape (radii,), and the scores are in the sign of the comparison."""

    radii: Array
    scores: Array
    errors: Array  # the standard error of each score
    margins: Array  # how far behind the best score each may be by chance
    multiple: float  # of the standard error of a difference, in each margin
    best: int
    roles: list[str]  # such as "used, default"
    measure: str
    is_objective: bool  # whether the measure is the problem's own, and not a CVaR that the rule asked for


def radius_scores(problem: Problem, comparison: Comparison) -> RadiusScores | None:
    """None unless cross-validation chose the radius."""
    rule, path = problem.radius_rule, comparison.path
    if not (isinstance(rule, CrossValidation) and path and comparison.robust.has_path):
        return None
    sign = comparison.words.sign
    scores, errors, margins, multiple = scores_of(
        problem, rule.tail, replace(path, losses=sign * path.losses)
    )
    best = int(scores.argmin())
    roles = []
    for place, radius in enumerate(path.radii):
        holds = {
            "used": place == path.place,
            "default": np.isclose(radius, path.default or problem.default_radius, 5e-3, 0),  # to three digits
            "best": scores[place] == scores[best],
        }
        roles.append(", ".join(role for role, is_so in holds.items() if is_so))
    return RadiusScores(
        radii=path.radii,
        scores=sign * scores,
        errors=errors,
        margins=margins,
        multiple=multiple,
        best=best,
        roles=roles,
        measure=path.measure if rule.tail is None else f"CVaR {rule.tail:g}",
        is_objective=rule.tail is None,
    )


def draw_choice(found: RadiusScores, comparison: Comparison, ax: "Axes") -> None:
    """The held-out scores, each with a bar that reaches the line of the best one unless it is clearly worse."""
    if found.is_objective:
        plots.price(comparison, ax)
    else:
        plots.draw_held_out(ax, comparison, found.scores, found.errors, found.measure)
    places = np.arange(len(found.radii))
    lows, highs = found.scores - found.margins, found.scores + found.margins
    ax.vlines(places, lows, highs, color="black", linewidth=1.2, zorder=3, label="margin of chance")
    ax.axhline(found.scores[found.best], color="black", linewidth=0.6, label="the best score")
    bottom, top = ax.get_ylim()
    ax.set_ylim(min(bottom, lows.min()), max(top, highs.max()))
    roles = (role.replace(", ", "\n") for role in found.roles)
    ax.set_xticks(places, [f"{radius:.3g}\n{role}" for radius, role in zip(found.radii, roles, strict=True)])
    plots.legend_below(ax)


def radius_section(found: RadiusScores, comparison: Comparison) -> list[str]:
    behind = np.abs(found.scores - found.scores[found.best])
    rows = [
        (
            f"{found.radii[place]:.3g}",
            f"{figure(found.scores[place], 5)} ± {figure(found.errors[place], 2)}",
            figure(behind[place], 3),
            figure(found.margins[place], 3),
            "yes" if behind[place] > found.margins[place] else "no",
            role,
        )
        for place, role in enumerate(found.roles)
    ]
    score = f"held-out {plots.quantity(comparison.words, found.measure)} ± standard error"
    return [
        heading("The radius"),
        paragraph(
            "The best score on a few rows is often luck. A radius is clearly worse only if it is behind the best by "
            f"more than its margin of chance: {found.multiple:.2g} standard errors of their difference on the same "
            f"rows, plus {TOLERANCE:.1%} of the score. Of the other radii, the nearest to the default is used.",
            kind="aside",
        ),
        table(("radius", score, "behind the best by", "margin of chance", "clearly worse", ""), rows),
    ]
