"""How like one point of features each row is, by nearest neighbours or by a random forest."""

import numpy as np

from pyfw_wdro.arrays import Array, Indices
from pyfw_wdro.clock import check_time

SMALLEST_LEAF = 5  # rows
_MOST_TREES, _FEWEST_TREES = 100, 10  # more trees give smoother weights
_MOST_LEAF_NUMBERS = 20_000_000  # rows times trees, which are all kept
_MOST_ROWS_A_TREE = 5000
_OUTPUTS = 12  # principal components of the outcomes, which a split's time is proportional to


class Neighbours:
    """Epanechnikov's kernel, as wide as it must be to hold `bandwidth` rows and all that tie with them."""

    def __init__(self, points: Array) -> None:
        self._points = points

    def similarity(self, today: Array, count: int, bandwidths: list[int]) -> list[Array]:
        """For each bandwidth, the weights of the first `count` rows."""
        from sklearn import config_context
        from sklearn.metrics import pairwise_distances

        with config_context(assume_finite=True, skip_parameter_validation=True):
            squares = pairwise_distances(today[None], self._points[:count], metric="sqeuclidean")[0]
        ranked, found = np.sort(squares), []
        for bandwidth in bandwidths:
            outside = ranked.searchsorted(ranked[min(bandwidth, count) - 1] + 1e-9)
            found.append(np.ones(count) if outside == count else np.maximum(1 - squares / ranked[outside], 0))
        return found


class Forest:
    """The weights of a quantile regression forest (Meinshausen, 2006).

    One forest serves every bandwidth: a leaf with too few rows gives way to its nearest ancestor that has enough.
    """

    def __init__(self, points: Array, outcomes: Array, smallest_leaf: int) -> None:
        """It is grown on the first of `points` (N, D), for which there are `outcomes` (rows, columns)."""
        from sklearn.ensemble import RandomForestRegressor

        count = len(outcomes)
        trees = int(np.clip(_MOST_LEAF_NUMBERS // len(points), _FEWEST_TREES, _MOST_TREES))
        drawn = min(count, _MOST_ROWS_A_TREE)
        forest = RandomForestRegressor(
            min_samples_leaf=smallest_leaf, max_samples=drawn, random_state=0, n_jobs=1, warm_start=True
        )
        targets = _principal_components(outcomes)
        for grown in range(_FEWEST_TREES, trees + 1, _FEWEST_TREES):  # in batches, so that a time limit holds
            check_time()
            forest.set_params(n_estimators=grown).fit(
                points[:count], targets[:, 0] if targets.shape[1] == 1 else targets
            )
        self._trees = [each.tree_ for each in forest.estimators_]

        # The nodes of all the trees get one numbering. It is depth first, so a subtree is a range of numbers.
        self._roots = np.cumsum([0] + [tree.node_count for tree in self._trees[:-1]])
        left, right = (self._joined([getattr(tree, side) for tree in self._trees]) for side in _SIDES)
        nodes = np.arange(len(left))
        self._parent = nodes.copy()
        inner = left != nodes
        self._parent[left[inner]] = self._parent[right[inner]] = nodes[inner]
        self._last = right
        while not np.array_equal(deeper := self._last[self._last], self._last):
            self._last = deeper
        self._leaves = self._leaves_of(points)

    def similarity(self, today: Array, count: int, bandwidths: list[int]) -> list[Array]:
        """For each bandwidth, in ascending order, the weights of the first `count` rows."""
        leaves, nodes, found = self._leaves[:count], self._leaves_of(today[None])[0], []
        rows_before = np.append(0, np.bincount(leaves.ravel(), minlength=len(self._parent)).cumsum())
        for bandwidth in bandwidths:
            while True:
                sizes = rows_before[self._last[nodes] + 1] - rows_before[nodes]
                is_small = sizes < min(bandwidth, count)
                if not is_small.any():
                    break
                nodes = np.where(is_small, self._parent[nodes], nodes)
            found.append(((leaves >= nodes) & (leaves <= self._last[nodes])) @ (1 / sizes))
        return found

    def _leaves_of(self, points: Array) -> Indices:
        single = np.ascontiguousarray(points, np.float32)
        return np.column_stack([tree.apply(single) for tree in self._trees]) + self._roots

    def _joined(self, children: list[Indices]) -> Indices:
        """Each node's child on one side, in the common numbering. A leaf is its own child."""
        own = [np.where(each < 0, np.arange(len(each)), each) for each in children]
        return np.concatenate([each + root for each, root in zip(own, self._roots, strict=True)])


_SIDES = ("children_left", "children_right")


def _principal_components(outcomes: Array) -> Array:
    centred = outcomes - outcomes.mean(axis=0)
    if centred.shape[1] <= _OUTPUTS:
        return centred
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, -_OUTPUTS:]
