"""Plots. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import as_numbers
from pyfw_wdro.errors import InputError
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.graphs import draw_graph
from pyfw_wdro.result import Result, figure, label_text
from pyfw_wdro.sets import Constrained
from pyfw_wdro.sets.graphs import GraphSet
from pyfw_wdro.validation.comparison import HELD_OUT, TEST, TRAINING, Comparison
from pyfw_wdro.validation.worst_case import WorstCase

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["convergence", "decision", "losses", "moves", "price", "shifts"]

ERM, ROBUST, NOTED = "#7d8792", "#1f6fb2", "#d1701c"
# Two decisions may be the same one, so each style shows through the one before it.
_STYLES = ((ERM, "stepfilled", "-", 0.4), (ROBUST, "step", "-", 1.0), (NOTED, "step", "--", 1.0))
_BARS = 20


def losses(source: Comparison | Mapping[str, ArrayLike], ax: "Axes | None" = None) -> "Axes":
    """A histogram for each label; of a comparison, on its most telling real data. The last bin takes the top 0.5%."""
    ax = _axes(ax)
    if isinstance(source, Comparison):
        name = next(name for name in (TEST, HELD_OUT, TRAINING) if name in source.losses)
        source = dict(zip(("ERM", "robust"), source.losses[name], strict=True))
        ax.set_title(f"Losses on the {name}{' data' * (name != HELD_OUT)}")
    samples = {label: as_numbers(label, values).reshape(-1) for label, values in source.items()}
    pooled = np.concatenate(list(samples.values()))
    top = np.quantile(pooled, 0.995, method="higher")
    span = (pooled.min(), top) if top - pooled.min() > 1e-9 * abs(top) else (top - 0.5, top + 0.5)
    bins = np.linspace(*span, min(40, 4 + int(len(pooled) ** 0.5))).tolist()
    for (label, values), (colour, kind, line, alpha) in zip(samples.items(), cycle(_STYLES)):
        style: dict[str, Any] = {"color": colour, "histtype": kind, "linestyle": line, "alpha": alpha}
        ax.hist(
            values.clip(max=top), bins, label=f"{label}: mean {figure(values.mean())}", linewidth=1.6, **style
        )
    ax.set(xlabel="loss", ylabel="scenarios")
    ax.margins(y=0.35)
    for text in ax.legend(fontsize="small", loc="upper right").get_texts():
        text.set_parse_math(False)
    return ax


def price(source: Result | Comparison, ax: "Axes | None" = None) -> "Axes":
    """Against the radius: what robustness costs on the rows that were seen, and what it gives on the others."""
    path = source.path if isinstance(source, Comparison) else source.held_out if source.has_path else None
    if path is None:
        raise InputError(
            "There is no path of radii. Solve with radius='auto', or pass the outcome of compare()."
        )
    ax, places = _axes(ax), np.arange(len(path.radii))
    ax.fill_between(
        places, path.costs - path.errors, path.costs + path.errors, color=ROBUST, alpha=0.12, lw=0
    )
    ax.plot(places, path.costs, "o-", color=ROBUST, label="held-out cost, ± its error")
    ax.plot(places, path.fitted, "o-", color=ERM, label="training cost")
    ax.margins(y=0.3)
    limits = ax.get_ylim()  # the worst case grows without end, and may leave the frame
    ax.plot(places, path.objectives, "--", color=NOTED, label="robust objective")
    ax.axvline(path.place, color="black", linewidth=0.8, linestyle=":", label="the radius used")
    ax.set_xticks(places, [f"{radius:.3g}" for radius in path.radii])
    ax.set(title="The price of robustness", xlabel="radius (0 is ERM)", ylabel="cost", ylim=limits)
    ax.legend(fontsize="small", ncols=2, loc="upper left")
    return ax


def convergence(result: Result, ax: "Axes | None" = None) -> "Axes":
    """The value and its proven lower bound over time: on the hull, and then in the search among members."""
    ax, history, search = _axes(ax), result.history, result.search
    ax.plot(
        history["seconds"], history["value"], ".-", color=ERM, markersize=3, label="Frank-Wolfe or bundle"
    )
    seconds, bounds = history["seconds"], history["bound"]
    if search:
        ax.step(search["seconds"], search["value"], color=ROBUST, where="post", label="best decision")
        seconds, bounds = np.r_[seconds, search["seconds"]], np.r_[bounds, search["bound"]]
    end = seconds.max(initial=0)
    if result.lower_bound is not None:
        seconds, bounds = np.r_[seconds, end], np.r_[bounds, result.lower_bound]
        ax.step(seconds, bounds, ".-", color=NOTED, markersize=3, where="post", label="proven lower bound")
    ax.plot(end, result.objective, "o", color=ROBUST, label="the decision")
    shown = np.r_[history["value"], bounds]
    distances = np.abs(shown[np.isfinite(shown)] - result.objective)
    if len(distances) > 10 and (reach := 1.5 * np.quantile(distances, 0.85)) > 1e-9 * abs(result.objective):
        # The first steps would flatten the rest.
        ax.set_ylim(result.objective - reach, result.objective + reach)
    ax.set(title="Convergence", xlabel="seconds", ylabel="objective")
    ax.locator_params(axis="x", nbins=5)
    ax.legend(fontsize="small")
    return ax


def decision(problem: Problem, source: Result | Comparison, ax: "Axes | None" = None) -> "Axes":
    """The decision on its graph, or its largest entries as bars. A comparison adds ERM's."""
    ax = _axes(ax)
    result, erm = (source.robust, source.erm) if isinstance(source, Comparison) else (source, None)
    graph = problem.feasible.base if isinstance(problem.feasible, Constrained) else problem.feasible
    ours, other = result.decision.reshape(-1), None if erm is None else erm.decision.reshape(-1)
    ax.set_title("The decision")
    if isinstance(graph, GraphSet):
        draw_graph(ax, graph, ours, other, (ROBUST, NOTED))
        return ax
    sizes = np.abs(ours) if other is None else np.maximum(np.abs(ours), np.abs(other))
    shown = [at for at in np.argsort(-sizes, kind="stable")[:_BARS] if sizes[at] > 1e-9 * sizes.max()]
    places, thickness = np.arange(len(shown)), 0.8 if other is None else 0.4
    ax.barh(places - (0.4 - thickness / 2), ours[shown], thickness, color=ROBUST, label="robust")
    if other is not None:
        ax.barh(places + 0.2, other[shown], thickness, color=ERM, label="ERM")
        ax.legend(fontsize="small")
    _name_bars(ax, [result.labels[at] if result.labels else at for at in shown])
    return ax


def shifts(comparison: Comparison, ax: "Axes | None" = None) -> "Axes":
    """Robust less ERM under generated shifts of growing size, with 95% intervals."""
    ax, sizes = _axes(ax), {TEST if TEST in comparison.losses else TRAINING: 0.0} | comparison.shifts
    rows = [row for row in comparison.differences if row.data in sizes]
    for kind, colour in (("mean", ROBUST), ("CVaR", NOTED)):
        line = [row for row in rows if row.measure.startswith(kind)]
        places = [sizes[row.data] for row in line]
        ax.plot(places, [row.robust - row.erm for row in line], "o-", color=colour, label=line[0].measure)
        ax.fill_between(
            places, [row.low for row in line], [row.high for row in line], color=colour, alpha=0.12, lw=0
        )
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(
        title="Under generated shifts",
        xlabel="shift, in standard deviations",
        ylabel="robust − ERM (below 0 is a gain)",
    )
    ax.legend(fontsize="small")
    return ax


def moves(worst: WorstCase, ax: "Axes | None" = None) -> "Axes":
    """The inputs through which the worst case does most harm."""
    ax = _axes(ax)
    ax.barh(range(len(worst.moves)), [100 * move.harm for move in worst.moves], color=NOTED)
    _name_bars(ax, [move.name for move in worst.moves])
    ax.set(title="What the adversary moves", xlabel="share of the harm, %")
    return ax


def _name_bars(ax: "Axes", names: Sequence[Hashable]) -> None:
    texts = [text if len(text) <= 32 else f"{text[:15]}…{text[-16:]}" for text in map(label_text, names)]
    ax.set_yticks(range(len(names)), texts, parse_math=False, fontsize="small")
    ax.invert_yaxis()


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
