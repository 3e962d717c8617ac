"""Plots. Each draws on `ax`, or on a new pyplot figure, and returns the axes."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Mask, as_numbers
from pyfw_wdro.errors import InputError, check_choice
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.entries import entry_names, own_entries
from pyfw_wdro.report.graphs import draw_graph
from pyfw_wdro.result import WORDING, HeldOut, Result, Sense, Wording, figure, label_text
from pyfw_wdro.scenarios.given_weights import checked_weights
from pyfw_wdro.sets.graphs import GraphSet
from pyfw_wdro.sets.protocols import without_constraints
from pyfw_wdro.validation.backtest.record import POLICY, Backtest
from pyfw_wdro.validation.comparison import HELD_OUT, TEST, TRAINING, Comparison, mean_and_cvar
from pyfw_wdro.validation.worst_case import WorstCase

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["backtest", "convergence", "decision", "losses", "moves", "price", "shifts"]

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
    words, noun = WORDING[sense], WORDING[sense].loss
    if isinstance(source, Comparison):
        name = shown_data(source)
        weights, words, noun = source.weights.get(name), source.words, source.words.cost
        erm, robust = source.losses[name]
        source = {"ERM": erm, "robust": robust} if source.robust.radius else {"ERM": erm}
        ax.set_title(f"The {noun} on the {name if name == HELD_OUT else f'{name} data'}")
    samples = {label: _counted(label, values, weights) for label, values in source.items()}
    # The bins are laid out for losses, and mirrored for gains.
    edges = _bin_edges([(words.sign * values, counts) for values, counts in samples.values()])
    middles = words.sign * (edges[:-1] + edges[1:]) / 2
    for (label, (values, counts)), (colour, kind, line, alpha) in zip(samples.items(), cycle(_STYLES)):
        heights, _ = np.histogram((words.sign * values).clip(max=edges[-1]), edges, weights=counts)
        style: dict[str, Any] = {"color": colour, "histtype": kind, "linestyle": line, "alpha": alpha}
        text = f"{label}: mean {figure(np.average(values, weights=counts))}"
        ax.hist(middles, sorted(words.sign * edges), weights=heights, label=text, linewidth=1.6, **style)
    if any((words.sign * values).max() > edges[-1] for values, _ in samples.values()):
        noun += " (the bin at the bad end also holds all that are worse)"
    ax.set(xlabel=noun, ylabel="scenarios" if weights is None else "scenarios, by their weights")
    ax.margins(y=0.35)
    for entry in ax.legend(fontsize="small", loc="upper right").get_texts():
        entry.set_parse_math(False)
    return ax


def backtest(run: Backtest, ax: "Axes | None" = None) -> "Axes":
    """Draw how far the policy is ahead of each baseline, added up over the rows of a back-test.

    Parameters
    ----------
    run
        What `backtest` returned.
    ax
        The matplotlib axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> problem = fw.Problem(fw.losses.Linear(), fw.sets.ChooseK(2, 1), [[1.0, 2.0]] * 8)
    >>> ax = fw.plots.backtest(fw.backtest(problem, 4, 2, baselines={"the other": [0, 1]}))
    >>> ax.lines[1].get_ydata()
    array([1., 2., 3., 4.])
    """
    ax, words, count = _axes(ax), run.words, len(run.rows)
    weights = 1.0 if run.weights is None else count * run.weights
    baselines = [name for name in run.losses if name != POLICY]
    for name, colour in zip(baselines, cycle((ROBUST, NOTED, ERM, "black")), strict=False):
        lead = words.sign * weights * (run.losses[name] - run.losses[POLICY])
        ax.plot(lead.cumsum(), color=colour, label=f"against {label_text(name)}")
    ax.axhline(0, color=ERM, linewidth=0.6)
    ticks = np.unique(np.linspace(0, count - 1, 4).astype(int))
    names = [label_text(run.labels[at]) if run.labels else f"row {run.rows[at] + 1:,}" for at in ticks]
    ax.set_xticks(ticks, names, fontsize="small", parse_math=False)
    saved = f"{words.cost} saved" if run.sense == "min" else f"extra {words.cost}"
    ax.set(title="Above 0, the policy is ahead", ylabel=f"{saved} so far")
    for entry in ax.legend(fontsize="small").get_texts():
        entry.set_parse_math(False)
    return ax


def shown_data(comparison: Comparison) -> str:
    """The kind of data that says most about the future."""
    return next(name for name in (TEST, HELD_OUT, TRAINING) if name in comparison.losses)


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
    path, _ = _path_of(source)
    ax, places = _axes(ax), np.arange(len(path.radii))
    draw_held_out(ax, source, path.costs, path.errors, path.measure)
    ax.plot(places, path.fitted, "o-", color=ERM, label="on the folds' training rows")
    limits = ax.get_ylim()  # the worst case grows without end, and is allowed to leave the plot
    ax.plot(places, path.objectives, "--", color=NOTED, label="the folds' worst case")
    ax.set(title="The price of robustness", ylim=limits)
    legend_below(ax)
    return ax


def draw_held_out(
    ax: "Axes", source: Result | Comparison, scores: Array, errors: Array, measure: str
) -> None:
    """`scores` (radii,) along the path of `source`, in a band of their standard `errors`."""
    path, words = _path_of(source)
    places = np.arange(len(path.radii))
    ax.fill_between(places, scores - errors, scores + errors, color=ROBUST, alpha=0.12, lw=0)
    ax.plot(places, scores, "o-", color=ROBUST, label="held out, ± standard error")
    ax.axvline(path.place, color="black", linewidth=0.8, linestyle=":", label="the radius used")
    ax.margins(y=0.15)
    ax.set_xticks(places, [f"{radius:.3g}" for radius in path.radii])
    ax.set(title="The choice of the radius", xlabel="radius (0 is ERM)", ylabel=quantity(words, measure))


def legend_below(ax: "Axes") -> None:
    """A legend under the axes, their tick labels and their label, where it hides no line."""
    from matplotlib.transforms import offset_copy

    lines = max(label.get_text().count("\n") for label in ax.get_xticklabels()) + 1
    below = offset_copy(ax.transAxes, ax.figure.figure, y=-(20 + 12 * lines), units="points")
    ax.legend(
        fontsize="x-small",
        ncols=3,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        frameon=False,
    )


def quantity(words: Wording, measure: str) -> str:
    """Such as 'mean cost', or 'CVaR 0.9 of the gain'."""
    return f"mean {words.cost}" if measure == "mean" else f"{measure} of the {words.cost}"


def _path_of(source: Result | Comparison) -> tuple[HeldOut, Wording]:
    if isinstance(source, Comparison):
        path, words = source.path, source.words
    else:
        path, words = source.held_out if source.has_path else None, WORDING[source.sense]
    if path is None:
        raise InputError(
            "There is no path of radii. Solve with radius='auto', or pass the outcome of compare()."
        )
    return path, words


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
    ['the iterate', 'proven lower bound', 'the decision']
    """
    ax, history, search = _axes(ax), result.history, result.search
    seconds, values, bounds = history["seconds"], history["value"], history["bound"]
    other = _draw_own_function(ax, result) if _is_of_another_function(result) else None
    if other:
        values = values[:0]
    elif len(values):
        # Before the first bound of a subsampling method, a value from the subsample may lie beyond the final bound.
        values = np.where(_beyond_bound(result), np.nan, values)
        ax.plot(seconds, values, ".-", color=ERM, markersize=3, label="the iterate")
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
    if not result.radius:
        erm = None
    ours = own_entries(problem, result)
    other = None if erm is None else own_entries(problem, erm)
    ax.set_title("The decision")
    graph = without_constraints(problem.feasible)
    if isinstance(graph, GraphSet):
        draw_graph(ax, graph, ours, other, (ROBUST, NOTED))
        return ax
    sizes = np.abs(ours) if other is None else np.maximum(np.abs(ours), np.abs(other))
    count = np.count_nonzero(sizes > 1e-9 * sizes.max())
    shown = np.argsort(-sizes, kind="stable")[: min(count, _BARS)].tolist()
    if count > _BARS:
        ax.set_title(f"The decision: its {_BARS} largest entries")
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
    _name_bars(ax, entry_names(problem, result, shown))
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
    base = TEST if TEST in comparison.losses else TRAINING
    sizes = {base: 0.0} | comparison.shifts
    places = list(sizes.values())
    means, tails = zip(*(mean_and_cvar(comparison, name) for name in sizes), strict=True)
    for line, colour in ((means, ROBUST), (tails, NOTED)):
        ax.plot(places, [row.robust - row.erm for row in line], "o-", color=colour, label=line[0].measure)
        ax.fill_between(
            places, [row.low for row in line], [row.high for row in line], color=colour, alpha=0.12, lw=0
        )
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(
        title="Under generated shifts, with 95% intervals",
        xlabel=f"shift of the {base} data, in standard deviations",
        ylabel=f"robust − ERM ({comparison.words.better} is better)",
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
    ax.set(title="Most harmful inputs in the worst case", xlabel="share of the harm, %")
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
    texts = [text if len(text) <= 36 else f"{text[:17]}…{text[-18:]}" for text in map(label_text, names)]
    ax.set_yticks(range(len(names)), texts, parse_math=False, fontsize="small")
    ax.invert_yaxis()


def _axes(ax: "Axes | None") -> "Axes":
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]
