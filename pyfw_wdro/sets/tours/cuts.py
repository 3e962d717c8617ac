"""Separates the inequalities that all tours meet: subtour elimination, and blossoms."""

from collections.abc import Iterator

import numpy as np

from pyfw_wdro.arrays import Array, Indices, Mask
from pyfw_wdro.linear.formulation import Rows

_SLACK = 1e-6  # a value this near to 0 or 1 counts as whole, and a cut must be violated by more


class TourCuts:
    """A separation routine for points that meet the degree equations.

    No tour of three nodes or more uses an arc and its opposite. So their sum acts as one undirected link, and the same
    inequalities serve directed graphs.
    """

    def __init__(self, nodes: int, tails: Indices, heads: Indices) -> None:
        self._nodes, self._tails, self._heads = nodes, tails, heads
        keys = np.minimum(tails, heads) * nodes + np.maximum(tails, heads)
        keys, self._link_of_edge = np.unique(keys, return_inverse=True)
        self._lows, self._highs = np.divmod(keys, nodes)

    def __call__(self, point: Array) -> Iterator[Rows]:
        """One block of violated rows, if it finds any. It finds a violated subtour row whenever there is one."""
        values = np.bincount(self._link_of_edge, point[: len(self._tails)]).astype(float)
        links = (values > _SLACK).nonzero()[0]
        rows = [self._subtour_row(inside) for inside in self._subtours(links, values[links])]
        rows = rows or list(self._blossom_rows(links, values[links]))
        if rows:
            columns, limits = zip(*rows, strict=True)
            row = np.arange(len(rows)).repeat([len(each) for each in columns])
            lower = np.full(len(rows), -np.inf)
            yield Rows(row, np.concatenate(columns), np.ones(len(row)), lower, np.array(limits, float))

    def _subtours(self, links: Indices, values: Array) -> list[Mask]:
        """Sets of nodes that the point crosses into less than twice: its components, or else its light cuts."""
        from pyfw_wdro.sets.tours.cut_kernels import light_cuts

        count, component = self._components(links)
        if count > 1:
            return [component == each for each in range(1 if count == 2 else count)]
        # Shrinking each path of whole links to a node keeps a violated cut, if there is one (Padberg and Rinaldi).
        count, path = self._components(links[values >= 1 - _SLACK])
        cells = path[self._lows[links]] * count + path[self._highs[links]]
        weights = np.bincount(cells, values, count**2).astype(float).reshape(count, count)
        sides = np.zeros((count, count), bool)
        return list(sides[: light_cuts(weights + weights.T, 2 - 100 * _SLACK, sides)][:, path])

    def _subtour_row(self, inside: Mask) -> tuple[Indices, int]:
        """`Σ edges inside S ≤ |S| − 1`, as its columns and its limit."""
        within, size = self._smaller_side(inside)
        return within.nonzero()[0], size - 1

    def _blossom_rows(self, links: Indices, values: Array) -> Iterator[tuple[Indices, int]]:
        """`Σ edges inside H + Σ teeth ≤ |H| + (teeth − 1) / 2`, for an odd number of teeth that leave H (Edmonds).

        The handles H that it tries are the components of the fractional links, with the whole links as teeth.
        """
        whole = links[values >= 1 - _SLACK]
        count, component = self._components(links[values < 1 - _SLACK])
        ends = component[np.array([self._lows[whole], self._highs[whole]])]
        leaves = ends[0] != ends[1]
        for handle in (np.bincount(ends[:, leaves].ravel(), minlength=count) % 2).nonzero()[0]:
            is_tooth = np.zeros(len(self._lows), bool)
            is_tooth[whole[leaves & (ends == handle).any(axis=0)]] = True
            within, size = self._smaller_side(component == handle)
            yield (within | is_tooth[self._link_of_edge]).nonzero()[0], size + int(is_tooth.sum()) // 2

    def _smaller_side(self, inside: Mask) -> tuple[Mask, int]:
        """The edges within a set of nodes, and its size. Its complement gives the same cut, so take the smaller."""
        inside = inside if 2 * np.count_nonzero(inside) <= self._nodes else ~inside
        return inside[self._tails] & inside[self._heads], int(np.count_nonzero(inside))

    def _components(self, links: Indices) -> tuple[int, Indices]:
        """The number of connected components under `links`, and that of each node."""
        from pyfw_wdro.sets.tree_kernels import kruskal

        roots = kruskal(self._nodes, self._lows[links], self._highs[links], np.zeros(len(links)))[1]
        numbers = (roots == np.arange(self._nodes)).cumsum()
        return int(numbers[-1]), numbers[roots] - 1
