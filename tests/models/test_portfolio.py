"""Portfolios under a desk's limits and costs, against an independent cvxpy model."""

from dataclasses import replace
from itertools import combinations

import desks
import numpy as np
import pandas as pd
import pytest
from desks import CURRENT, LEVEL, LIMITS, NAMES, RATE, SECTORS, in_order

import pyfw_wdro as fw
from pyfw_wdro.errors import EmptySetError, InputError

BALL = fw.Wasserstein(0.1, metric="identity")
AMBIGUITIES = {
    "none": (None, desks.empirical),
    "order 2": (BALL, desks.wasserstein(0.1, 2, 2)),
    "order 1, norm 1": (replace(BALL, order=1, norm=1), desks.wasserstein(0.1, 1, "inf")),
    "order inf, norm inf": (replace(BALL, order=np.inf, norm=np.inf), desks.wasserstein(0.1, np.inf, 1)),
    "support": (fw.Wasserstein(3, order=1, norm=1, metric="identity", support=(-9, 9)), desks.bounded(3, 9)),
    "Kullback-Leibler": (fw.KullbackLeibler(0.05), desks.kullback_leibler(0.05)),
}


def assert_proves(result, optimum):
    assert result.status == "optimal"
    assert result.objective == pytest.approx(optimum, rel=2e-6)
    assert result.lower_bound <= optimum + 1e-7 * abs(optimum)


@pytest.mark.parametrize(
    "limits",
    [
        {"max_gross": 1.3},
        {"min_weight": -0.05},
        {"max_turnover": 0.3, "current": CURRENT},
        {"groups": SECTORS, "max_group": 0.2},
        LIMITS | {"max_weight": 0.45},
    ],
)
def test_each_limit_binds_and_matches_cvxpy(limits):
    result = fw.solve(desks.problem(BALL, rate=0, **limits))
    assert_proves(result, desks.optimum(AMBIGUITIES["order 2"][1], rate=0, **limits))
    assert result.objective != pytest.approx(fw.solve(desks.problem(BALL, rate=0)).objective, rel=1e-3)


@pytest.mark.parametrize("name", AMBIGUITIES)
@pytest.mark.parametrize(("risk", "mean"), [(fw.losses.MeanCVaR, 1), (fw.losses.CVaR, 0)])
def test_all_limits_with_costs_and_weights_match_cvxpy(name, risk, mean):
    (ambiguity, worst_mean), weights = AMBIGUITIES[name], np.linspace(1, 3, 60)
    result = fw.solve(desks.problem(ambiguity, risk, weights=weights, **LIMITS))
    assert_proves(result, desks.optimum(worst_mean, mean, weights=weights, **LIMITS))


@pytest.mark.parametrize(
    "ambiguity",
    [
        fw.Moments(0.1, 1.2),
        fw.ChiSquared(0.1),
        fw.Superquantile(0.3),
        fw.MMD(0.05),
        fw.Wasserstein(1, support=(-9, 9)),
    ],
    ids=lambda each: type(each).__name__,
)
def test_costs_add_to_the_worst_case_under_the_other_ambiguity_sets(ambiguity):
    z = np.array([0.3, -0.1, 0.2, 0.1, 0.2, 0.3])
    charged, free = (desks.problem(ambiguity, rate=rate, **LIMITS).oracle()(z) for rate in (RATE, 0))
    assert charged.value == pytest.approx(free.value + 2 * RATE * np.abs(z - in_order(CURRENT)).sum())
    assert charged.grad_z == pytest.approx(free.grad_z + 2 * RATE * np.sign(z - in_order(CURRENT)), abs=1e-4)


@pytest.mark.parametrize("name", ["none", "order 2"])
def test_a_limit_on_the_number_of_assets_matches_brute_force(name):
    ambiguity, worst_mean = AMBIGUITIES[name]
    result = fw.solve(desks.problem(ambiguity, max_assets=3, **LIMITS))
    assert np.count_nonzero(result.decision) <= 3
    assert_proves(
        result, min(desks.optimum(worst_mean, held=held, **LIMITS) for held in combinations(range(6), 3))
    )


@pytest.mark.parametrize("risk", [fw.losses.MeanCVaR, fw.losses.CVaR])
def test_maximising_the_return_pays_the_costs_too(risk):
    losses = desks.problem(BALL, risk, **LIMITS)
    gains = replace(losses, scenarios=desks.returns(), sense="max")
    least, most = fw.solve(losses), fw.solve(gains)
    assert most.status == "optimal"
    assert most.objective == pytest.approx(-least.objective, rel=1e-6)
    assert gains.losses(least.decision) == pytest.approx(-losses.losses(least.decision))


def test_an_automatic_radius_gives_the_optimum_at_that_radius():
    result = fw.solve(desks.problem(replace(BALL, radius="auto"), fw.losses.CVaR, **LIMITS))
    assert_proves(result, desks.optimum(desks.wasserstein(result.radius, 2, 2), mean=0, **LIMITS))


@pytest.mark.parametrize("scale", [1e-6, 0.01, 1e6])
@pytest.mark.parametrize("rate", [1e-12, RATE, 1e9])
def test_the_units_of_the_returns_do_not_matter(scale, rate):
    plain, scaled = (
        fw.solve(desks.problem(fw.Wasserstein(0.1), rate=rate, scale=each, **LIMITS)) for each in (1, scale)
    )
    assert plain.status == scaled.status == "optimal"
    assert scaled.objective == pytest.approx(scale * plain.objective, rel=1e-6)


def test_a_forbidding_cost_leaves_the_holdings_exactly_as_they_are():
    result = fw.solve(desks.problem(BALL, rate=1e9, max_gross=1.6))
    assert (result.status, result.chosen) == ("optimal", CURRENT)


def test_a_forbidding_cost_on_one_asset_pins_only_that_one():
    rates = np.array([1e9, *[RATE] * 5])
    result = fw.solve(desks.problem(BALL, rate=pd.Series(rates, NAMES).iloc[::-1], max_gross=1.6))
    assert result.chosen["oil"] == CURRENT["oil"]
    assert_proves(result, desks.optimum(AMBIGUITIES["order 2"][1], rate=np.minimum(rates, 10), max_gross=1.6))


def test_names_are_matched_in_any_order_and_form():
    expected = fw.solve(desks.problem(BALL, **LIMITS, max_weight=0.45))
    named = fw.models.portfolios(
        [name.upper() for name in sorted(NAMES)],
        pd.Series(0.45, NAMES[::-1]),
        max_gross=1.3,
        max_turnover=1.1,
        current=pd.Series(CURRENT),
        groups={"fuel": ["gas", "oil"], "freight": {"ship", "rail"}},
        max_group=pd.Series({"Freight": 0.4, "Fuel": 0.4}),
    )
    loss = fw.losses.MeanCVaR(fw.losses.TransactionCosts(fw.losses.Linear(), RATE, pd.Series(CURRENT)), LEVEL)
    result = fw.solve(fw.Problem(loss, named, -desks.returns(), BALL))
    assert result.chosen == pytest.approx(expected.chosen, abs=1e-4)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"max_turnover": 1, "current": {"oyl": 0.5, "golt": 0.5}}, "entry for 'oyl'"),
        ({"max_turnover": 1, "current": pd.Series({"golt": 1})}, "Did you mean 'gold'"),
        ({"groups": {"rails": "freight"}, "max_group": 1}, "Did you mean 'rail'"),
        ({"groups": {"freight": ["rails"]}, "max_group": 1}, "The group 'freight' has an entry for 'rails'"),
        ({"groups": SECTORS, "max_group": {"fule": 1}}, "none of the groups. Did you mean 'fuel'"),
        ({"groups": SECTORS}, "together with min_group or max_group"),
        ({"groups": ["a", "b"], "max_group": 1}, "2 entries; expected 6"),
        ({"current": CURRENT}, "no effect without max_turnover"),
        ({"max_turnover": -1}, "max_turnover must be"),
        ({"max_turnover": 1, "current": {"oil": np.nan}}, "holds nan"),
        ({"rate": -0.01}, "0 or more"),
        ({"rate": pd.Series({"oil": 0.1})}, "no entry for 'gas'"),
    ],
)
def test_a_mistake_is_named(limits, message):
    with pytest.raises(InputError, match=message):
        desks.problem(**limits)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"max_gross": 0.9}, "need at least 1"),
        ({"max_weight": 0.1}, "max_weight adds up to 0.6"),
        ({"min_weight": 0.2}, "min_weight adds up to 1.2"),
        (LIMITS | {"max_turnover": 0.1}, "turnover may be at most 0.1, but the other limits need 0.4"),
        (
            {"groups": SECTORS, "min_group": 0.6},
            "'freight' needs at least 0.6, but the other limits allow 0.4",
        ),
        (
            {"groups": SECTORS, "min_group": 0.3, "max_group": 0.2},
            "'fuel' needs at least 0.3, and at most 0.2",
        ),
    ],
)
def test_limits_that_conflict_say_which_and_by_how_much(limits, message):
    with pytest.raises(EmptySetError, match=message):
        desks.problem(**limits)


def test_too_few_assets_for_the_turnover_is_an_empty_set():
    with pytest.raises(EmptySetError):
        fw.solve(desks.problem(BALL, max_assets=2, max_turnover=0.15, current=CURRENT))


def test_assets_may_be_named_by_numbers_but_not_twice():
    assert fw.models.portfolios([2, 0, 1], {0: 0.2, 1: 1, 2: 1}).minimize([2, 1, 3]) == pytest.approx(
        [0.8, 0.2, 0]
    )
    with pytest.raises(InputError, match="'oil' more than once"):
        fw.models.portfolios(["oil", "gas", "oil"])
