"""Plots. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Mask, as_numbers
from pyfw_wdro.errors import InputError, check_choice
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.entries import own_entries
from pyfw_wdro.report.graphs import draw_graph
from pyfw_wdro.result import WORDING, Result, Sense, figure, label_text
from pyfw_wdro.scenarios.given_weights import checked_weights
from pyfw_wdro.sets.graphs import GraphSet
from pyfw_wdro.sets.protocols import without_constraints
from pyfw_wdro.validation.comparison import HELD_OUT, TEST, TRAINING, Comparison, mean_and_cvar
from pyfw_wdro.validation.worst_case import WorstCase

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["convergence", "decision", "losses", "moves", "price", "shifts"]

ERM, ROBUST, NOTED = "#7d8792", "#1f6fb2", "#d1701c"
# Two decisions may be the same one, so each style shows through the one before it.
_STYLES = ((ERM, "stepfilled", "-", 0.4), (ROBUST, "step", "-", 1.0), (NOTED, "step", "--", 1.0))
_BARS = 20
_NARROWEST = 1e-3  # the least reach of an axis, as a share of its value, so that it does not magnify rounding
_SHORTEST_BAR = 0.02  # as a share of the longest; with any shorter one, the bars carry their values
_LAST_BIN = 0.995  # the quantile beyond which outliers are gathered in the last bin


def losses(
    source: Comparison | Mapping[str, ArrayLike],
    ax: "Axes | None" = None,
    *,
    weights: ArrayLike | None = None,
    sense: Sense = "min",
) -> "Axes":
    """Draw histograms of losses or gains. The bin at the bad end also takes the worst 0.5%.

    Parameters
    ----------
    source
        A `Comparison`, of which the test data is shown, or else the held-out folds, or else the training data. Or
        losses of shape (N,) for each label.
    ax
        The matplotlib axes to draw on. By default, those of a new figure.
    weights
        Shape (N,): the probabilities of the scenarios, up to a common factor. A comparison brings its own.
    sense
        "max" if the numbers are gains. A comparison brings its own.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = fw.plots.losses({"ours": [1.0, 2.0, 6.0]}, weights=[2, 1, 1])
    >>> ax.get_legend().get_texts()[0].get_text()
    'ours: mean 2.5'
    """
    check_choice("sense", sense, WORDING)
    ax = _axes(ax)
    if isinstance(source, Comparison):
        name = next(name for name in (TEST, HELD_OUT, TRAINING) if name in source.losses)
        weights, sense = source.weights.get(name), source.robust.sense
        source = dict(zip(("ERM", "robust"), source.losses[name], strict=True))
        where = name if name == HELD_OUT else f"{name} data"
        ax.set_title(f"{WORDING[sense].losses.capitalize()} on the {where}")
    words = WORDING[sense]
    samples = {label: _counted(label, values, weights) for label, values in source.items()}
    # The bins are laid out for losses, and mirrored for gains.
    edges = _bin_edges([(words.sign * values, counts) for values, counts in samples.values()])
    middles = words.sign * (edges[:-1] + edges[1:]) / 2
    for (label, (values, counts)), (colour, kind, line, alpha) in zip(samples.items(), cycle(_STYLES)):
        heights, _ = np.histogram((words.sign * values).clip(max=edges[-1]), edges, weights=counts)
        style: dict[str, Any] = {"color": colour, "histtype": kind, "linestyle": line, "alpha": alpha}
        text = f"{label}: mean {figure(np.average(values, weights=counts))}"
        ax.hist(middles, sorted(words.sign * edges), weights=heights, label=text, linewidth=1.6, **style)
    ax.set(xlabel=words.loss, ylabel="scenarios" if weights is None else "scenarios, by their weights")
    ax.margins(y=0.35)
    for entry in ax.legend(fontsize="small", loc="upper right").get_texts():
        entry.set_parse_math(False)
    return ax


def price(source: Result | Comparison, ax: "Axes | None" = None) -> "Axes":
    """Draw the price of robustness: the training cost, the held-out cost and the objective against the radius.

    Parameters
    ----------
    source
        A `Comparison`, or a `Result` whose radius was chosen by cross-validation.
    ax
        The matplotlib axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> costs = np.random.default_rng(0).gamma(4, 1, (20, 3))
    >>> result = fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), costs, fw.Wasserstein("auto")))
    >>> fw.plots.price(result).get_title()
    'The price of robustness'
    """
    if isinstance(source, Comparison):
        path, sense = source.path, source.robust.sense
    else:
        path, sense = source.held_out if source.has_path else None, source.sense
    if path is None:
        raise InputError(
            "There is no path of radii. Solve with radius='auto', or pass the outcome of compare()."
        )
    ax, places, cost = _axes(ax), np.arange(len(path.radii)), WORDING[sense].cost
    ax.fill_between(
        places, path.costs - path.errors, path.costs + path.errors, color=ROBUST, alpha=0.12, lw=0
    )
    ax.plot(places, path.costs, "o-", color=ROBUST, label=f"held-out {cost}, ± its error")
    ax.plot(places, path.fitted, "o-", color=ERM, label=f"training {cost}")
    ax.margins(y=0.3)
    limits = ax.get_ylim()  # the worst case grows without end, and is allowed to leave the plot
    ax.plot(places, path.objectives, "--", color=NOTED, label="robust objective")
    ax.axvline(path.place, color="black", linewidth=0.8, linestyle=":", label="the radius used")
    ax.set_xticks(places, [f"{radius:.3g}" for radius in path.radii])
    ax.set(title="The price of robustness", xlabel="radius (0 is ERM)", ylabel=cost, ylim=limits)
    ax.legend(fontsize="small", ncols=2, loc="upper left")
    return ax


def convergence(result: Result, ax: "Axes | None" = None) -> "Axes":
    """Draw the value and its proven bound over time: on the convex hull, and then in branch and bound.

    Values that are smoothed or sampled belong to another function than the bound does. They get the right-hand axis,
    with a band for their estimated gap.

    Parameters
    ----------
    result
        From `solve` or `minimize`.
    ax
        The matplotlib axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> result = fw.solve(fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), [[1.0, 2.0]]))
    >>> [line.get_label() for line in fw.plots.convergence(result).lines]
    ['Frank-Wolfe or bundle', 'proven lower bound', 'the decision']
    """
    ax, history, search = _axes(ax), result.history, result.search
    seconds, values, bounds = history["seconds"], history["value"], history["bound"]
    other = _draw_own_function(ax, result) if _is_of_another_function(result) else None
    if other:
        values = values[:0]
    elif len(values):
        # Before the first bound of a subsampling method, a value from the subsample may lie beyond the final bound.
        values = np.where(_beyond_bound(result), np.nan, values)
        ax.plot(seconds, values, ".-", color=ERM, markersize=3, label="Frank-Wolfe or bundle")
    if search:
        ax.step(search["seconds"], search["value"], color=ROBUST, where="post", label="best decision")
        seconds, bounds = np.r_[seconds, search["seconds"]], np.r_[bounds, search["bound"]]
    end = seconds.max(initial=0)
    if result.bound is not None:
        seconds, bounds = np.r_[seconds, end], np.r_[bounds, result.bound]
        label = f"proven {WORDING[result.sense].bound}"
        ax.step(seconds, bounds, ".-", color=NOTED, markersize=3, where="post", label=label)
    ax.plot(end, result.objective, "o", color=ROBUST, label="the decision")
    shown = np.r_[values, bounds]
    distances = np.abs(shown[np.isfinite(shown)] - result.objective)
    if len(distances) > 10 and (reach := 1.5 * np.quantile(distances, 0.85)) > 1e-9 * abs(result.objective):
        # The first steps would flatten the rest.
        ax.set_ylim(result.objective - reach, result.objective + reach)
    elif distances.max(initial=0.0) < (least := _NARROWEST * abs(result.objective)):
        ax.set_ylim(result.objective - least, result.objective + least)
    ax.set(title="Convergence", xlabel="seconds", ylabel="objective")
    ax.locator_params(axis="x", nbins=5)
    handles = [handle for each in (other, ax) if each for handle in each.get_legend_handles_labels()[0]]
    ax.legend(handles=handles, fontsize="small")
    return ax


def _beyond_bound(result: Result) -> Mask:
    """Which values in the history are better than the proven bound, as no value of the true objective can be."""
    values = result.history["value"]
    if result.bound is None:
        return np.zeros(len(values), bool)
    return WORDING[result.sense].sign * (result.bound - values) > 1e-9 * abs(result.bound)


def _is_of_another_function(result: Result) -> bool:
    """Whether the method saw a smoothed objective, or a noisy one from which it proved nothing."""
    if np.isfinite(result.history["bound"]).any():
        return False
    is_smoothed = result.smoothed is not None and not np.isclose(result.smoothed, result.objective, 1e-9, 0)
    return is_smoothed or bool(_beyond_bound(result).any())


def _draw_own_function(ax: "Axes", result: Result) -> "Axes":
    seconds, values, gaps = (result.history[name] for name in ("seconds", "value", "gap"))
    other, known = ax.twinx(), np.isfinite(values)
    seconds, values, ends = seconds[known], values[known], (values - WORDING[result.sense].sign * gaps)[known]
    other.plot(seconds, values, color=ERM, linewidth=0.8, label="the method's own estimate (right)")
    other.fill_between(seconds, values, ends, color=ERM, alpha=0.25, linewidth=0, label="its gap estimate")
    other.set_ylabel("smoothed or sampled objective")
    # The first steps would flatten the rest.
    late = np.r_[values[len(values) // 10 :], ends[len(values) // 10 :]]
    late = late[np.isfinite(late)]
    if len(late) and np.ptp(late):
        other.set_ylim(late.min() - np.ptp(late) / 10, late.max() + np.ptp(late) / 2)
    # Keep the proven figures in front.
    ax.set_zorder(other.get_zorder() + 1)
    ax.patch.set_visible(False)
    return other


def decision(problem: Problem, source: Result | Comparison, ax: "Axes | None" = None) -> "Axes":
    """Draw the decision on its graph, or its 20 largest entries as bars.

    Parameters
    ----------
    problem
        The problem that was solved. The nodes of a graph are drawn at their attribute `pos`, if all have one.
    source
        Its `Result`, or a `Comparison`, which adds ERM's decision.
    ax
        The matplotlib axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(3, 2), [[1.0, 3.0, 2.0]])
    >>> [label.get_text() for label in fw.plots.decision(problem, fw.solve(problem)).get_yticklabels()]
    ['0', '2']
    """
    ax = _axes(ax)
    result, erm = (source.robust, source.erm) if isinstance(source, Comparison) else (source, None)
    if isinstance(source, Comparison) and source.is_certain:
        erm = None
    ours = own_entries(problem, result)
    other = None if erm is None else own_entries(problem, erm)
    ax.set_title("The decision")
    graph = without_constraints(problem.feasible)
    if isinstance(graph, GraphSet):
        draw_graph(ax, graph, ours, other, (ROBUST, NOTED))
        return ax
    sizes = np.abs(ours) if other is None else np.maximum(np.abs(ours), np.abs(other))
    shown = [at for at in np.argsort(-sizes, kind="stable")[:_BARS] if sizes[at] > 1e-9 * sizes.max()]
    places = np.arange(len(shown))
    if other is None:
        groups = [ax.barh(places, ours[shown], 0.8, color=ROBUST, label="robust")]
    else:
        groups = [
            ax.barh(places - 0.2, ours[shown], 0.4, color=ROBUST, label="robust"),
            ax.barh(places + 0.2, other[shown], 0.4, color=ERM, label="ERM"),
        ]
        ax.legend(fontsize="small")
    if shown and sizes[shown[-1]] < _SHORTEST_BAR * sizes.max():
        for bars in groups:
            ax.bar_label(bars, fmt=lambda value: figure(value, 3), padding=2, fontsize="x-small")
        ax.margins(x=0.12)
    _name_bars(ax, [result.labels[at] if result.labels else at for at in shown])
    return ax


def shifts(comparison: Comparison, ax: "Axes | None" = None) -> "Axes":
    """Draw the robust decision's mean and CVaR less ERM's, with 95% intervals, under generated shifts of growing size.

    Parameters
    ----------
    comparison
        From `compare`.
    ax
        The matplotlib axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> costs = np.random.default_rng(0).gamma(4, 1, (8, 3))
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(3), costs, fw.Wasserstein(1.0))
    >>> fw.plots.shifts(fw.compare(problem, shifts=[1])).lines[0].get_xdata()
    array([0., 1.])
    """
    ax = _axes(ax)
    sizes = {TEST if TEST in comparison.losses else TRAINING: 0.0} | comparison.shifts
    places = list(sizes.values())
    means, tails = zip(*(mean_and_cvar(comparison, name) for name in sizes), strict=True)
    for line, colour in ((means, ROBUST), (tails, NOTED)):
        ax.plot(places, [row.robust - row.erm for row in line], "o-", color=colour, label=line[0].measure)
        ax.fill_between(
            places, [row.low for row in line], [row.high for row in line], color=colour, alpha=0.12, lw=0
        )
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(
        title="Under generated shifts",
        xlabel="shift, in standard deviations",
        ylabel=f"robust − ERM ({WORDING[comparison.robust.sense].better} is better)",
    )
    ax.legend(fontsize="small")
    return ax


def moves(worst: WorstCase, ax: "Axes | None" = None) -> "Axes":
    """Draw the inputs through which the worst case does most harm, as bars.

    Parameters
    ----------
    worst
        From `worst_case`.
    ax
        The matplotlib axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ball = fw.Wasserstein(1.0, metric="identity")
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.Simplex(2), [[1.0, 2.0]], ball)
    >>> [round(bar.get_width()) for bar in fw.plots.moves(fw.worst_case(problem, [0.75, 0.25])).patches]
    [90, 10]
    """
    ax = _axes(ax)
    ax.barh(range(len(worst.moves)), [100 * move.harm for move in worst.moves], color=NOTED)
    _name_bars(ax, [move.name for move in worst.moves])
    ax.set(title="What the adversary moves", xlabel="share of the harm, %")
    return ax


def _counted(label: str, given: ArrayLike, weights: ArrayLike | None) -> tuple[Array, Array]:
    """The values of positive weight, and for how many scenarios each counts, which is 1 on average."""
    values = as_numbers(label, given).reshape(-1)
    checked = checked_weights("weights", weights, given, len(values))
    if checked is None:
        return values, np.ones(len(values))
    present = checked > 0
    return values[present], checked[present] / checked[present].mean()


def _bin_edges(samples: list[tuple[Array, Array]]) -> Array:
    """Bins for all the `samples` of losses and their counts together."""
    pooled, counts = (np.concatenate(each) for each in zip(*samples, strict=True))
    if np.ptp(counts):
        top = np.quantile(pooled, _LAST_BIN, method="inverted_cdf", weights=counts)
    else:
        top = np.quantile(pooled, _LAST_BIN, method="higher")
    span = (pooled.min(), top) if top - pooled.min() > 1e-9 * abs(top) else (top - 0.5, top + 0.5)
    return np.linspace(*span, min(40, 4 + int(len(pooled) ** 0.5)))


def _name_bars(ax: "Axes", names: Sequence[Hashable]) -> None:
    texts = [text if len(text) <= 32 else f"{text[:15]}…{text[-16:]}" for text in map(label_text, names)]
    ax.set_yticks(range(len(names)), texts, parse_math=False, fontsize="small")
    ax.invert_yaxis()


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
