import csv
import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from enumerable import cube
from hypothesis import given, settings
from scipy.optimize import linprog
from scipy.sparse import csr_array
from support import dense_metric, generators, published

import pyfw_wdro as fw


def region(generator, capacity=None):
    return fw.models.Facilities(
        opening=generator.uniform(2, 8, 4),
        serving=generator.uniform(0.2, 3, (4, 5)),
        demand=generator.uniform(1, 4, 5),
        capacity=capacity,
    )


def served(sites, z, demand, price):
    rows = np.kron(np.eye(4, 5), np.ones(5)), sites.capacity * z, np.tile(np.eye(5), 5), demand
    return sites.opening @ z + linprog(np.append(sites.serving, [price] * 5), *rows).fun


@pytest.mark.parametrize(("order", "norm"), [(2, 2), (1, 1), (1, np.inf)])
@pytest.mark.parametrize("weight", [0, 1])
@settings(max_examples=4)
@given(generators)
def test_uncapacitated_matches_a_conic_model_on_every_set_of_sites(engine, order, norm, weight, generator):
    sites = region(generator)
    rows, x, z = sites.noisy_scenarios(0.4, 10), cp.Variable((4, 5), nonneg=True), cp.Parameter((4, 1))
    unit = cp.sum(cp.multiply(sites.serving, x), axis=0)
    leverage = 1 + 5 * weight if order == 1 else np.sqrt(1 + 7 * weight)
    spread = cp.norm(np.sqrt(dense_metric("scaled", rows)) @ unit, {1: "inf", 2: 2, np.inf: 1}[norm])
    objective = cp.mean(rows @ unit) + weight * cp.sum_largest(rows @ unit, 2) / 2 + 1.5 * leverage * spread
    model, values = cp.Problem(cp.Minimize(objective), [cp.sum(x, axis=0) == 1, x <= z]), []
    for solution in cube(4)[1:]:
        z.value = solution[:, None]
        values.append((1 + weight) * sites.opening @ solution + model.solve(cp.CLARABEL))
    plain = sites.problem()
    loss, ball = fw.losses.MeanCVaR(plain.loss, 0.8, weight), fw.Wasserstein(1.5, order=order, norm=norm)
    result = fw.solve(fw.Problem(loss, plain.feasible, rows, ball), engine=engine)
    assert (result.status, result.objective) == ("optimal", pytest.approx(min(values), rel=1e-6))


@settings(max_examples=5)
@given(generators)
def test_capacitated_erm_matches_enumeration(engine, generator):
    sites = region(generator, generator.uniform(3, 7, 4))
    rows = sites.noisy_scenarios(0.4, 5)
    least = min(np.mean([served(sites, z, demand, 5) for demand in rows]) for z in cube(4))
    result = fw.solve(sites.problem(rows, unmet_price=5), engine=engine)
    assert (result.status, result.objective) == ("optimal", pytest.approx(least, rel=1e-7))
    assert result.lower_bound <= least * (1 + 1e-9)


def test_ample_capacity_gives_the_closed_form_but_is_called_an_estimate(engine):
    sites = region(np.random.default_rng(0), np.full(4, 1e4))
    rows, ball = sites.noisy_scenarios(0.4, 6), fw.Wasserstein(1)
    exact = fw.solve(sites.uncapacitated().problem(rows, ball, 3.0), engine=engine)
    found = fw.solve(sites.problem(rows, ball, 3.0), engine=engine, prove=True)
    assert found.objective == pytest.approx(exact.objective, rel=1e-6)
    assert found.lower_bound == pytest.approx(exact.objective, rel=1e-5)
    assert (found.status, found.gap) == ("converged", None)
    assert "(estimated)" in found.summary()


def test_the_capacitated_gradients_hold_at_fractional_decisions():
    sites = region(np.random.default_rng(0), np.full(4, 5.0))
    fw.check_loss(sites.problem(unmet_price=5).loss, [0.3, 0.5, 0.2, 0.6], sites.noisy_scenarios(0.3, 5))


@pytest.mark.parametrize("radius", [0, 0.7])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_newsvendor_written_as_recourse_has_its_exact_answer(engine, radius, unit):
    """Its worst case has two modes, too much demand and too little."""
    rows, box = unit * np.random.default_rng(0).gamma(9, 1, (9, 1)), fw.sets.Box(0, 30 * unit)
    recourse = fw.losses.Recourse(
        cost=[3, 1], matrix=csr_array([[2.0, -2.0]]), decision=[[2]], scenario=[[2]], equal=True
    )
    exact, found = (
        fw.solve(fw.Problem(loss, box, rows, fw.Wasserstein(radius)), engine=engine)
        for loss in (fw.losses.Newsvendor(overage=1, underage=3), recourse)
    )
    assert found.objective == pytest.approx(exact.objective, rel=1e-5)
    assert exact.objective * (1 - 1e-4) <= found.lower_bound <= exact.objective * (1 + 1e-9)


def test_sites_can_be_counted_or_chosen_by_other_sets(engine):
    sites = region(np.random.default_rng(1), np.full(4, 6.0))
    rows, loss = sites.noisy_scenarios(0.4, 4), sites.problem(unmet_price=5).loss
    least = min(np.mean([served(sites, z, row, 5) for row in rows]) for z in cube(4) if z.sum() == 2)
    result = fw.solve(fw.Problem(loss, fw.sets.ChooseK(4, 2), rows), engine=engine)
    assert (result.status, result.objective) == ("optimal", pytest.approx(least))
    few = fw.Problem(loss, fw.sets.Box(np.zeros(4), 1), rows, constraints=[fw.constraints.Cardinality(2)])
    boxes = [fw.sets.Box(0, z) for z in cube(4) if z.sum() == 2]
    least = min(fw.solve(fw.Problem(loss, box, rows), engine=engine).objective for box in boxes)
    assert fw.solve(few, engine=engine).objective == pytest.approx(least, rel=1e-6)


def test_a_used_recourse_problem_pickles():
    problem = region(np.random.default_rng(0), np.full(4, 5.0)).problem()
    first = fw.solve(problem)
    assert fw.solve(pickle.loads(pickle.dumps(problem))).objective == pytest.approx(first.objective)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"matrix": [[-1]]}, "no solution"),
        ({"cost": [-1]}, "unbounded"),
        ({"scenario": [[1, 1]]}, "Recourse's scenario has shape"),
        ({"matrix": [[1], [1]]}, "same number of rows"),
    ],
)
def test_a_faulty_recourse_is_named(given, message):
    loss = fw.losses.Recourse(**{"cost": [1], "matrix": [[1]], "decision": [[1]], "scenario": [[1]]} | given)
    with pytest.raises(fw.errors.InputError, match=message):
        fw.solve(fw.Problem(loss, fw.sets.Box(0, 1), [[5.0]]), engine="embedded")


def test_demand_beyond_the_capacity_needs_a_price():
    sites = region(np.random.default_rng(0), np.ones(4))
    with pytest.raises(fw.errors.EmptySetError, match="together serve 4"):
        sites.problem()
    with pytest.raises(fw.errors.InputError, match="unmet_price"):
        sites.problem(sites.noisy_scenarios(0.1), fw.Wasserstein(1))


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_a_fold_opens_the_sites_that_its_own_rows_need(form):
    sites = fw.models.Facilities(
        opening=np.array([10, 10, 100]), serving=np.ones((3, 2)), demand=np.array([4, 4]), capacity=[5, 5, 20]
    )
    rows = np.random.default_rng(0).uniform(3, 4.5, (20, 2))
    rows[-1] = 12  # only this row needs the large site, and no fold is solved on it
    result = fw.solve(sites.problem(form(rows)), engine="embedded", held_out=True)
    assert result.decision.tolist() in ([1, 0, 1], [0, 1, 1])
    assert result.held_out.losses[0] == pytest.approx(20 + rows[10:].sum(axis=1))


def test_demands_keep_their_dates_and_one_vector_is_one_scenario():
    sites = region(np.random.default_rng(0), np.full(4, 9.0))
    rows = sites.noisy_scenarios(0.2, 3)
    dated = pd.DataFrame(rows).assign(date=pd.to_datetime(["2024-03-01", "2024-01-01", "2024-02-01"]))
    assert sites.problem(dated).time_order.tolist() == [1, 2, 0]
    assert sites.problem(rows[0]).losses(np.ones(4)) == pytest.approx([served(sites, np.ones(4), rows[0], 9)])
    with pytest.raises(fw.errors.InputError, match="5 columns"):
        sites.problem(rows[:, :4])
    rows[1, 2] = np.inf
    with pytest.raises(fw.errors.InputError, match="Scenario 1 holds inf"):
        sites.problem(rows)


def test_every_published_instance_is_proved_at_its_reference_value(engine):
    folder = published("facility_location")
    with (folder / "reference.csv").open() as file:
        for line in csv.DictReader(file):
            result = fw.solve(fw.read_orlib(folder / f"{line['instance']}.txt").problem(), engine=engine)
            assert (result.status, result.objective) == (
                "optimal",
                pytest.approx(float(line["value"]), abs=2e-3),
            )
