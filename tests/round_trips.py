"""Small graphs for tours, and all their tours by brute force."""

import itertools

import networkx as nx
import numpy as np


def graph_with_a_tour(generator, nodes, directed, density=1.0):
    """A random cycle, and each other edge with the probability `density`. The edges are in a random order."""
    graph, order = (nx.DiGraph if directed else nx.Graph)(), generator.permutation(nodes).tolist()
    pairs = (itertools.permutations if directed else itertools.combinations)(range(nodes), 2)
    edges = [
        *nx.utils.pairwise(order, cyclic=True),
        *(pair for pair in pairs if generator.random() < density),
    ]
    graph.add_edges_from(edges[index] for index in generator.permutation(len(edges)))
    return graph


def all_tours(graph):
    """One row a tour, over `graph.edges`."""
    column = {edge: index for index, edge in enumerate(graph.edges)}
    if not graph.is_directed():
        column |= {edge[::-1]: index for edge, index in column.items()}
    first, *others = graph
    cycles = (nx.utils.pairwise((first, *rest), cyclic=True) for rest in itertools.permutations(others))
    found = {frozenset(column.get(leg) for leg in cycle) for cycle in cycles}
    legs = sorted(sorted(each) for each in found if None not in each)
    tours = np.zeros((len(legs), graph.number_of_edges()))
    tours[np.arange(len(legs))[:, None], np.array(legs, int)] = 1
    return tours


def travel_times(generator, nodes, count, directed=False):
    """A complete graph on random places, and `count` log-normal scenarios of its lengths."""
    graph = nx.complete_graph(nodes, nx.DiGraph if directed else nx.Graph)
    ends = generator.uniform(0, 100, (nodes, 2))[np.array(graph.edges)]
    lengths = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
    return graph, lengths * generator.lognormal(
        0, generator.uniform(0.1, 0.6, len(lengths)), (count, len(lengths))
    )
