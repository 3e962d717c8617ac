"""A decision drawn on its graph."""

from typing import TYPE_CHECKING

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.result import label_text
from pyfw_wdro.sets.graphs import EdgeSet, GraphSet
from pyfw_wdro.sets.protocols import cardinality_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMED = 40  # the most nodes whose names are written
_ARROWS = 100  # the most arcs whose direction is shown
_PIVOTS = 50  # nodes from which distances are measured in a large graph
_SMALL = 300  # the most nodes for which all distances are measured


def draw_graph(
    ax: "Axes", graph: GraphSet, ours: Array, other: Array | None, colours: tuple[str, str]
) -> None:
    """Line widths follow `ours`. Edges that only `other` uses are dashed."""
    from matplotlib.collections import LineCollection

    nodes = len(graph.nodes)
    used = ours > 1e-9 * ours.max()
    dropped = np.zeros(len(ours), bool) if other is None or not graph.binary else (other > 0.5) & ~used
    crowded = len(ours) > 6 * nodes  # then the edges that were not chosen would hide the rest
    shapeless = crowded or 2 * len(ours) >= nodes * (nodes - 1)  # so the decision's own shape is drawn
    places = _layout(graph, used if shapeless and cardinality_of(graph) else np.ones(len(ours), bool))
    lines = np.stack([places[graph.tails], places[graph.heads]], axis=1)
    if not crowded:
        raster = len(ours) > 5000  # keeps the file small
        ax.add_collection(LineCollection(list(lines), colors="#d5dadf", linewidths=0.7, rasterized=raster))
    if dropped.any() and not (crowded and dropped.sum() > 15):
        ax.add_collection(
            LineCollection(list(lines[dropped]), colors=colours[1], linestyles="--", label="ERM only")
        )
    thickness = 2.4 if nodes <= 200 else 1.2
    widths = thickness * (1 if graph.binary else 1.5) * ours[used] / ours.max()
    label = "chosen" if graph.binary else "used; the width shows how much"
    ax.add_collection(LineCollection(list(lines[used]), colors=colours[0], linewidths=widths, label=label))
    if isinstance(graph, EdgeSet) and np.count_nonzero(used & graph.one_way) <= _ARROWS:
        _draw_arrows(ax, lines[used & graph.one_way], colours[0])
    if nodes <= 2000:
        ax.scatter(
            places[:, 0], places[:, 1], s=min(24, 1200 / nodes), color="#2b333b", zorder=3, linewidths=0
        )
    named = np.arange(nodes) if nodes <= _NAMED else np.union1d(graph.tails[used], graph.heads[used])
    if len(named) <= _NAMED:
        for node in named:
            text, place = label_text(graph.nodes[node])[:24], tuple(places[node])
            ax.annotate(text, place, (4, 4), textcoords="offset points", fontsize="small", parse_math=False)
    ax.autoscale_view()
    ax.margins(0.1)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    ax.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, 0.02), ncols=2, frameon=False)


def _draw_arrows(ax: "Axes", lines: Array, colour: str) -> None:
    """An arrowhead on each of `lines` (arcs, 2, 2), just past its middle."""
    style = {
        "arrowstyle": "-|>",
        "color": colour,
        "linewidth": 0,
        "mutation_scale": 16,
        "shrinkA": 0,
        "shrinkB": 0,
    }
    for tail, head in lines:
        ax.annotate("", tuple(0.4 * tail + 0.6 * head), tuple(tail), arrowprops=style)


def _layout(graph: GraphSet, shown: Array) -> Array:
    """The nodes' own `pos`; or places whose distances follow those along the `shown` edges (pivot MDS)."""
    from scipy.sparse import coo_array, csgraph

    given, count = [graph.places.get(node, ()) for node in graph.nodes], len(graph.nodes)
    if all(np.shape(place) == (2,) for place in given):
        return np.array(given, float)
    joined = coo_array(
        (np.ones(np.count_nonzero(shown)), (graph.tails[shown > 0], graph.heads[shown > 0])), (count,) * 2
    )
    pivots = np.linspace(0, count - 1, count if count <= _SMALL else _PIVOTS).astype(int)
    hops = csgraph.shortest_path(joined.tocsr(), directed=False, unweighted=True, indices=pivots).T
    hops = np.where(np.isfinite(hops), hops, hops[np.isfinite(hops)].max() + 1)
    centred = hops**2 - (hops**2).mean(axis=0)
    vectors, values, _ = np.linalg.svd(centred - centred.mean(axis=1, keepdims=True), full_matrices=False)
    places = np.pad(vectors * np.sqrt(values), ((0, 0), (0, 1)))[:, :2]
    return _majorised(places, hops) if count <= _SMALL else places


def _majorised(places: Array, hops: Array) -> Array:
    """Stress majorisation (SMACOF) from `places`. It separates the nodes that lie equally far from all others."""
    places = places + np.random.default_rng(0).normal(0, 0.05, places.shape)
    weights = np.divide(1, hops**2, out=np.zeros(hops.shape), where=hops > 0)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, 1e-10, hermitian=True)
    for _ in range(100):
        as_complex = places[:, 0] + 1j * places[:, 1]
        pull = weights * hops / np.maximum(np.abs(as_complex[:, None] - as_complex), 1e-9)
        places = inverse @ (pull.sum(axis=1)[:, None] * places - pull @ places)
    return places
