"""Two-stage programs over a Wasserstein ball of order 1 and norm 1 in a box, against exact linear programs on HiGHS.

The peers share no code with the library. Only their solves are timed, and ours includes building the problem.
"""

import itertools

import numpy as np
import pandas as pd
from common import DATA, row, timed
from scipy import sparse
from scipy.spatial import HalfspaceIntersection
from two_stage_peers import ExtensiveForm, highs_on

import pyfw_wdro as fw

REVENUES = np.array([4.50, 4.41, 3.61, 4.49, 4.38, 4.58, 4.53, 4.64, 4.58, 4.32])
TAXI_COST, TAXIS = 3, 400
SHORTFALL_PRICE, MOST_STOCK, MOST_DEMAND = 6, 40, 25


def least(costs, blocks, floors, lower, upper):
    """Minimise `costs·x` where `blocks·x ≥ floors`."""
    matrix, costs = sparse.block_array(blocks, format="csc"), np.concatenate(costs)
    floors, whole = np.concatenate(floors), np.zeros(len(costs), bool)
    ceilings = np.full(len(floors), np.inf)
    bounds = np.concatenate(lower), np.concatenate(upper)
    return highs_on(ExtensiveForm(costs, 0.0, matrix, floors, ceilings, *bounds, whole, 1.0), time_limit=120)


def column(values):
    return sparse.coo_array(np.reshape(values, (-1, 1)))


def repeated(matrix, times):
    return sparse.kron(np.ones((times, 1)), matrix)


def taxi_program(demands, radius):
    """The variables are the taxis, the price of transport, and the worst loss of each day and region.

    A region loses `(3 − r)·z + r·max(z − ξ, 0)`, so its demand either stays or falls to its least.
    """
    (days, regions), falls = demands.shape, demands - demands.min(axis=0)
    sold, each = repeated(sparse.diags_array(-REVENUES), days), sparse.eye_array(demands.size)
    return least(
        [TAXI_COST - REVENUES, [radius], np.full(demands.size, 1 / days)],
        [[-np.ones((1, regions)), None, None], [sold, None, each], [sold, column(falls), each]],
        [[-TAXIS], -(REVENUES * demands).ravel(), -(REVENUES * (demands - falls)).ravel()],
        [np.zeros(regions + 1 + demands.size)],
        [np.full(regions + 1 + demands.size, np.inf)],
    )


def balance(sites):
    """What arrives at each site less what leaves it, and then its shortfall."""
    ones, each = np.ones(sites), np.eye(sites)
    return np.hstack([np.kron(ones, each) - np.kron(each, ones), each])


def program_over_moves(costs, demands, radius):
    """The loss rises with demand, so each number stays or goes to its bound. Each such move has its own shipments."""
    count, sites = demands.shape
    raised = np.array(list(itertools.product([0, 1], repeat=sites)))
    atoms = (demands[:, None] + raised * (MOST_DEMAND - demands[:, None])).reshape(-1, sites)
    lengths, each = (atoms - demands.repeat(len(raised), axis=0)).sum(axis=1), sparse.eye_array(len(atoms))
    origins, shipments = (
        sparse.kron(sparse.eye_array(count), np.ones((len(raised), 1))),
        len(atoms) * len(costs),
    )
    return least(
        [np.ones(sites), [radius], np.full(count, 1 / count), np.zeros(shipments)],
        [
            [repeated(np.eye(sites), len(atoms)), None, None, sparse.kron(each, balance(sites))],
            [None, column(lengths), origins, sparse.kron(each, -costs[None])],
        ],
        [atoms.ravel(), np.zeros(len(atoms))],
        [np.zeros(sites + 1 + count + shipments)],
        [np.full(sites, MOST_STOCK), np.full(1 + count + shipments, np.inf)],
    )


def program_over_prices(costs, demands, radius):
    """The recourse is the largest `π·(ξ − z)` over the vertices of its dual, which Qhull lists beforehand.

    At the price of transport λ, a move gains `max(π − λ, 0)` on each unit up to the bound.
    """
    count, sites = demands.shape
    normals = np.vstack([balance(sites).T, -np.eye(sites)])
    halfspaces = np.column_stack([normals, -np.r_[costs, np.zeros(sites)]])[normals.any(axis=1)]
    inside = np.full(sites, SHORTFALL_PRICE / 2)
    prices = np.unique(HalfspaceIntersection(halfspaces, inside).intersections.round(12), axis=0)
    each = sparse.eye_array(len(prices))
    gains = sparse.vstack([sparse.kron(each, (point - MOST_DEMAND)[None]) for point in demands])
    origins = sparse.kron(sparse.eye_array(count), np.ones((len(prices), 1)))
    return least(
        [np.ones(sites), [radius], np.full(count, 1 / count), np.zeros(prices.size)],
        [
            [repeated(prices, count), None, origins, gains],
            [None, column(np.ones(prices.size)), None, sparse.eye_array(prices.size)],
        ],
        [(demands @ prices.T).ravel(), prices.ravel()],
        [np.zeros(sites + 1 + count + prices.size)],
        [np.full(sites, MOST_STOCK), np.full(1 + count + prices.size, np.inf)],
    )


def compare(name, loss, feasible, points, support, radius, peers):
    ball = fw.Wasserstein(radius, order=1, norm=1, metric="identity", support=support)
    seconds, result = timed(lambda: fw.solve(fw.Problem(loss, feasible, points, ball), workers=1))
    assert result.status == "optimal"
    error = max(abs(result.objective / peer.objective - 1) for peer in peers)
    times = " and ".join(f"{peer.seconds:.3g}" for peer in peers)
    row(name, radius, f"{result.objective:.8g}", f"{error:.0e}", seconds, times, min(peers).seconds / seconds)


row(
    "problem",
    "radius",
    "optimum",
    "relative difference",
    "ours, s",
    "exact programs, s",
    "ratio to the faster",
)
demands = pd.read_csv(DATA / "scenarios" / "taxi_rain" / "taxi_rain.csv").to_numpy()[:, :10]
unit = np.eye(10)
taxis = fw.losses.Recourse(
    first_stage=TAXI_COST - REVENUES, cost=REVENUES, matrix=unit, decision=-unit, scenario=-unit
)
fleet, extent = fw.sets.Polytope(np.ones((1, 10)), [TAXIS]), (demands.min(axis=0), demands.max(axis=0))
for radius in 1, 5, 10, 20:
    compare("taxis", taxis, fleet, demands, extent, radius, [taxi_program(demands, radius)])

generator, unit = np.random.default_rng(5), np.eye(6)
places = generator.random((6, 2))
costs = np.r_[4 * np.linalg.norm(places[:, None] - places, axis=2).ravel(), np.full(6, SHORTFALL_PRICE)]
shipping = fw.losses.Recourse(
    first_stage=np.ones(6), cost=costs, matrix=balance(6), decision=unit, scenario=unit
)
stocks = fw.sets.Box(np.zeros(6), MOST_STOCK)
for count, radius in itertools.product((20, 100), (1, 10)):
    demands = generator.uniform(2, 20, (count, 6))
    peers = [program(costs, demands, radius) for program in (program_over_moves, program_over_prices)]
    compare(f"transshipment, {count} scenarios", shipping, stocks, demands, (0, MOST_DEMAND), radius, peers)
