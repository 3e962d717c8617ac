"""Costs and limits on a change of decision, on sets and losses other than a portfolio's, and moving them on."""

import pickle
from dataclasses import replace
from itertools import combinations

import desks
import numpy as np
import pytest
from desks import CURRENT, LIMITS, RATE, in_order
from support import linear_as_custom

import pyfw_wdro as fw
from pyfw_wdro.constraints import OneNorm, Turnover
from pyfw_wdro.errors import UnsupportedError
from pyfw_wdro.losses import CVaR, Linear, MeanCVaR, TransactionCosts
from pyfw_wdro.rebalancing import after, cost_of_change, depends_on_holdings

COSTS = np.random.default_rng(0).gamma(4, 1, (30, 6))
HELD = np.array([1.0, 1, 1, 0, 0, 0])
CHOICES = [np.isin(np.arange(6), chosen).astype(float) for chosen in combinations(range(6), 3)]


@pytest.mark.parametrize("risk", [lambda loss: loss, MeanCVaR, CVaR])
@pytest.mark.parametrize(
    ("ambiguity", "most"),
    [(None, None), (fw.Wasserstein(0.5), None), (fw.Wasserstein(0.5), 2), (fw.ChiSquared(0.2), 2)],
)
def test_a_discrete_choice_with_costs_matches_enumeration(risk, most, ambiguity):
    rates, limits = np.linspace(0.3, 0.05, 6), [Turnover(most, HELD)] if most else []
    free = fw.Problem(risk(Linear()), fw.sets.ChooseK(6, 3), COSTS, ambiguity)
    result = fw.solve(replace(free, loss=risk(TransactionCosts(Linear(), rates, HELD)), constraints=limits))
    oracle, mass = free.oracle(), 2 if risk is MeanCVaR else 1
    allowed = [z for z in CHOICES if np.abs(z - HELD).sum() <= (most or 6)]
    assert result.status == "optimal"
    assert result.objective == pytest.approx(
        min(oracle(z).value + mass * rates @ np.abs(z - HELD) for z in allowed)
    )


@pytest.mark.parametrize(
    "loss", [fw.losses.Newsvendor(overage=1, underage=3), linear_as_custom()], ids=["Newsvendor", "Custom"]
)
def test_costs_add_to_any_loss_and_survive_pickling(loss):
    box, z, ball = (
        fw.sets.Box(np.zeros(6), 9),
        np.arange(6) + 0.5,
        fw.Wasserstein(0.3, metric="scaled")
        if isinstance(loss, fw.losses.Newsvendor)
        else fw.ChiSquared(0.1),
    )
    free, charged = (
        fw.Problem(each, box, COSTS, ball) for each in (loss, TransactionCosts(loss, 0.2, 3 * HELD))
    )
    cost = 0.2 * np.abs(z - 3 * HELD).sum()
    assert charged.losses(z) == pytest.approx(free.losses(z) + cost)
    assert charged.oracle(seed=0)(z).value == pytest.approx(free.oracle(seed=0)(z).value + cost)
    fw.check_loss(charged.loss, z, COSTS)
    if isinstance(loss, fw.losses.Newsvendor):
        assert pickle.loads(pickle.dumps(charged)).losses(z) == pytest.approx(charged.losses(z))


def test_a_newsvendor_with_costs_moves_only_to_the_edge_of_the_band_of_no_change():
    loss = TransactionCosts(fw.losses.Newsvendor(overage=1, underage=1), 0.5, [0, 9, 5])
    result = fw.solve(
        fw.Problem(loss, fw.sets.Box(np.zeros(3), 9), np.arange(1.0, 10)[:, None].repeat(3, axis=1))
    )
    assert result.status == "optimal"
    assert result.decision == pytest.approx([3, 7, 5], abs=1e-3)  # the quartiles, and no change between them


@pytest.mark.parametrize("loss", [MeanCVaR(Linear()), TransactionCosts(Linear(), 1), fw.losses.Squared()])
def test_a_loss_that_cannot_take_costs_is_refused_before_anything_is_held(loss):
    with pytest.raises(UnsupportedError, match="TransactionCosts"):
        fw.Problem(TransactionCosts(loss, 0.1), fw.sets.Simplex(6), COSTS)


@pytest.mark.parametrize("sense", ["min", "max"])
def test_a_problem_on_some_rows_moves_on_to_new_holdings(sense):
    def stated(current):
        loss = MeanCVaR(TransactionCosts(Linear(), RATE, current), 0.8)
        feasible = fw.models.portfolios(6, **LIMITS | {"current": current, "max_turnover": 0.5})
        weights = np.r_[0, np.linspace(1, 2, 59)]
        return fw.Problem(
            loss, feasible, desks.returns(), fw.Wasserstein(0.1), weights=weights, sense=sense
        ).on(slice(40))

    first, z = stated(None), np.full(6, 1 / 6)
    assert depends_on_holdings(first)
    assert cost_of_change(first, z) == 0
    moved = after(after(first, z), in_order(CURRENT))
    assert fw.solve(moved).objective == pytest.approx(fw.solve(stated(CURRENT)).objective)
    cost = cost_of_change(moved, z)
    assert cost == pytest.approx(RATE * np.abs(z - in_order(CURRENT)).sum())
    assert moved.losses(z) == pytest.approx(first.losses(z) + (cost if sense == "min" else -cost))


def test_each_part_of_a_product_follows_its_own_coordinates():
    frozen = fw.sets.Constrained(fw.sets.Simplex(3), [Turnover(0)])
    problem = fw.Problem(Linear(), fw.sets.Product(fw.sets.Simplex(3), frozen), COSTS)
    assert fw.solve(after(problem, [1, 0, 0, 0.2, 0.3, 0.5])).decision[3:] == pytest.approx([0.2, 0.3, 0.5])


def test_a_problem_without_holdings_stays_the_same_object():
    problem = fw.Problem(CVaR(Linear()), fw.sets.ChooseK(6, 3), COSTS, constraints=[OneNorm(2, HELD)])
    assert not depends_on_holdings(problem)
    assert after(problem, CHOICES[-1]) is problem
    assert cost_of_change(problem, CHOICES[-1]) == 0
