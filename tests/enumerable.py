"""Small sets with all their members, found by brute force."""

import itertools

import networkx as nx
import numpy as np
from support import all_trees, random_graph

import pyfw_wdro as fw


def all_paths(graph, source, target):
    position = {edge: index for index, edge in enumerate(graph.edges)}
    paths = nx.all_simple_edge_paths(graph, source, target)
    used = [
        [position.get(edge, position.get((edge[1], edge[0], edge[2]))) for edge in path] for path in paths
    ]
    return np.array([np.isin(np.arange(len(position)), path) for path in used], dtype=float)


def cube(size):
    return np.array(list(itertools.product([0.0, 1.0], repeat=size)))


def trees(generator):
    graph = random_graph(generator, 6, 6)
    return fw.sets.SpanningTrees(graph), all_trees(graph)


def paths(generator, kind=nx.MultiDiGraph):
    graph = kind([(node, node + 1) for node in range(5)] + generator.integers(6, size=(10, 2)).tolist())
    return fw.sets.Paths(graph, 0, 5), all_paths(graph, 0, 5)


def undirected_paths(generator):
    return paths(generator, nx.MultiGraph)


def choose_k(generator):
    k = int(generator.integers(9))
    return fw.sets.ChooseK(8, k), cube(8)[cube(8).sum(axis=1) == k]


def assignments(generator):
    rows, columns = generator.integers(2, 5, 2)
    grids = np.array(
        [
            np.eye(max(rows, columns))[list(order)]
            for order in itertools.permutations(range(max(rows, columns)))
        ]
    )
    return fw.sets.Assignments(rows, columns), np.unique(
        grids[:, :rows, :columns].reshape(len(grids), -1), axis=0
    )


def knapsack(generator):
    weights = generator.uniform(1, 5, 8)
    return fw.sets.Knapsack(weights, 11), cube(8)[cube(8) @ weights <= 11]


def integer_polytope(generator):
    matrix, grid = (
        generator.standard_normal((3, 4)),
        np.array(list(itertools.product(range(-1, 3), repeat=4)), dtype=float),
    )
    return fw.sets.Polytope(matrix, np.ones(3), lower=-1, upper=2.5, integer=True), grid[
        (grid @ matrix.T <= 1).all(axis=1)
    ]


def binary_callback(generator):
    members = cube(7)[generator.permutation(128)[:30]]
    return fw.sets.Callback(
        lambda direction: members[(members @ direction).argmin()], 7, binary=True
    ), members


def budget_trees(generator):
    feasible, members = trees(generator)
    prices = generator.random(feasible.dimension)
    budget = np.median(members @ prices) + 1e-6
    return fw.sets.Constrained(feasible, [fw.constraints.Linear(prices, upper=budget)]), members[
        members @ prices <= budget
    ]


def degree_limited_trees(generator):
    graph = nx.complete_graph(5)
    feasible, members = fw.sets.SpanningTrees(graph), all_trees(graph)
    degrees = members @ nx.incidence_matrix(graph).T
    return fw.sets.Constrained(feasible, [feasible.degree_at_most(2)]), members[degrees.max(axis=1) <= 2]


def detours(generator):
    graph = nx.MultiGraph(nx.grid_2d_graph(3, 3))
    feasible, members = fw.sets.Paths(graph, (0, 0), (2, 2)), all_paths(graph, (0, 0), (2, 2))
    closed = int(generator.integers(12))
    return fw.sets.Constrained(feasible, [feasible.avoiding(feasible.edges[closed][1::-1])]), members[
        members[:, closed] == 0
    ]


def lazy_choices(generator):
    def no_neighbours(z):
        return [
            fw.constraints.Linear(np.eye(8)[i] + np.eye(8)[i + 1], upper=1)
            for i in range(7)
            if z[i] + z[i + 1] > 1
        ]

    members = cube(8)[(cube(8).sum(axis=1) == 3) & (cube(8)[:, 1:] + cube(8)[:, :-1] <= 1).all(axis=1)]
    return fw.sets.Constrained(fw.sets.ChooseK(8, 3), [fw.constraints.Lazy(no_neighbours)]), members


def product(generator):
    (first, left), second = undirected_paths(generator), fw.sets.ChooseK(3, 1)
    return fw.sets.Product(first, second), np.array([np.r_[a, b] for a in left for b in np.eye(3)])


SETS = [
    trees,
    paths,
    undirected_paths,
    choose_k,
    assignments,
    knapsack,
    integer_polytope,
    binary_callback,
    budget_trees,
    degree_limited_trees,
    detours,
    lazy_choices,
    product,
]
