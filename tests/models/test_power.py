import itertools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from schedules import checked_cost, commitment_faults
from scipy.optimize import linprog
from support import generators, published

import pyfw_wdro as fw

PRICE = 200


def some_unit(generator):
    least, widths, on = (
        generator.uniform(1, 6),
        generator.uniform(1, 5, generator.integers(0, 4)),
        int(generator.integers(2)),
    )
    outputs, down = least + np.r_[0, widths.cumsum()], int(generator.integers(1, 4))
    costs = (
        generator.uniform(5, 30) + np.r_[0, (widths * np.sort(generator.uniform(1, 9, len(widths)))).cumsum()]
    )
    return {
        "must_run": int(on and generator.uniform() < 0.15),
        "power_output_minimum": least,
        "power_output_maximum": outputs[-1],
        "ramp_up_limit": float(generator.choice([2, 3, 50])),
        "ramp_down_limit": float(generator.choice([2, 3, 50])),
        "ramp_startup_limit": least + generator.choice([0, 1.5, 50]),
        "ramp_shutdown_limit": least + generator.choice([0, 2.5, 50]),
        "time_up_minimum": int(generator.integers(1, 4)),
        "time_down_minimum": down,
        "unit_on_t0": on,
        "power_output_t0": on * generator.uniform(least, outputs[-1]),
        "time_up_t0": on * int(generator.integers(1, 4)),
        "time_down_t0": (1 - on) * int(generator.integers(1, 5)),
        "startup": [{"lag": down + more, "cost": 4.0 + 6 * more} for more in range(generator.integers(1, 4))],
        "piecewise_production": [{"mw": mw, "cost": cost} for mw, cost in zip(outputs, costs, strict=True)],
    }


def some_case(generator, units, periods):
    wind = generator.uniform(0, 8, periods)
    return {
        "time_periods": periods,
        "demand": generator.uniform(4, 7 * units, periods).tolist(),
        "reserves": generator.uniform(0, 1.5, periods).tolist(),
        "thermal_generators": {f"unit {index}": some_unit(generator) for index in range(units)},
        "renewable_generators": {
            "wind": {"power_output_minimum": (wind / 9).tolist(), "power_output_maximum": wind.tolist()}
        },
    }


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("cases") / "case.json"

    def read(case):
        path.write_text(case if isinstance(case, str) else json.dumps(case))
        return fw.read_pglib(path, shortfall_price=PRICE)

    return read


def patterns(unit, periods):
    """Those that keep the minimum times, and stop no sooner than the initial output can come down."""
    above, ramp = unit["power_output_t0"] - unit["power_output_minimum"], unit["ramp_down_limit"]
    for on in itertools.product((0, 1), repeat=periods):
        lowest = max(0, above - on.index(0) * ramp) if unit["unit_on_t0"] and 0 in on else 0
        if (
            not commitment_faults(unit, on)
            and lowest <= min(ramp, unit["ramp_shutdown_limit"] - unit["power_output_minimum"]) + 1e-9
        ):
            yield on


def solutions(case):
    each = [list(patterns(unit, case["time_periods"])) for unit in case["thermal_generators"].values()]
    return [np.concatenate(chosen) * 1.0 for chosen in itertools.product(*each)]


@given(generators)
def test_the_lmo_and_the_description_of_a_schedule_match_enumeration(read, generator):
    case = some_case(generator, 1, 7)
    (schedules,), direction = read(case).problem().feasible.parts, generator.standard_normal(7)
    least = min(solution @ direction for solution in solutions(case))
    assert schedules.minimize(direction) @ direction == pytest.approx(least)
    described = fw.sets.Constrained(schedules, [fw.constraints.Linear(np.ones(7), upper=7)])
    assert described.minimize(direction) @ direction == pytest.approx(least)


def best_earnings(unit, on, energy, reserve):
    """The least running cost less earnings of one pattern, as a linear program in (output, reserve, cost)."""
    count, least, on = len(on), unit["power_output_minimum"], np.array(on)
    eye, back, none = np.eye(count), np.eye(count, k=-1), np.zeros((count, count))
    first = eye[0] * unit["unit_on_t0"] * (unit["power_output_t0"] - least)
    starts, stops = on > np.r_[unit["unit_on_t0"], on[:-1]], on > np.r_[on[1:], 1]
    caps = np.min(
        [np.where(starts, unit["ramp_startup_limit"], 99), np.where(stops, unit["ramp_shutdown_limit"], 99)],
        axis=0,
    )
    rows = [[eye, eye, none], [eye - back, eye, none], [back - eye, none, none]]
    ends = [
        on * (caps.clip(max=unit["power_output_maximum"]) - least),
        unit["ramp_up_limit"] + first,
        unit["ramp_down_limit"] - first,
    ]
    for one, other in itertools.pairwise(curve := unit["piecewise_production"]):
        slope = (other["cost"] - one["cost"]) / (other["mw"] - one["mw"])
        rows.append([slope * eye, none, -eye])
        ends.append(np.full(count, slope * (one["mw"] - least) - one["cost"] + curve[0]["cost"]))
    found = linprog(np.r_[-energy, -reserve, np.ones(count)], np.block(rows), np.concatenate(ends))
    return found.fun + on @ (curve[0]["cost"] - energy * least)


@given(generators)
def test_a_generators_answer_to_multipliers_matches_a_linear_program_for_each_pattern(read, generator):
    case, multipliers = some_case(generator, 1, 5), generator.uniform(0, [[[12], [3]]], (2, 2, 5))
    case["thermal_generators"]["unit 0"]["startup"] = [{"lag": 1, "cost": 0}]
    (unit,), problem, probabilities = (
        case["thermal_generators"].values(),
        read(case).problem(),
        np.array([0.3, 0.7]),
    )
    subproblems = problem.data.loss.subproblems(np.ones((2, 5)), probabilities)
    score, solution = problem.feasible.parts[0].cheapest(
        *subproblems.run_costs(0, multipliers.reshape(-1)), np.zeros(5)
    )
    assert score == pytest.approx(
        min(
            probabilities @ [best_earnings(unit, on, *each) for each in multipliers]
            for on in patterns(unit, 5)
        ),
        abs=1e-6,
    )
    supply = subproblems.supply(0, multipliers.reshape(-1), solution).reshape(2, 2, 5)
    curve = np.array([(point["mw"], point["cost"]) for point in unit["piecewise_production"]]).T
    assert probabilities @ (
        np.interp(supply[:, 0], *curve) @ solution - (multipliers * supply).sum(axis=(1, 2))
    ) == pytest.approx(score, abs=1e-6)


@given(generators)
def test_the_loss_of_any_schedule_is_what_the_checker_counts(read, generator):
    case = some_case(generator, 3, 8)
    system = read(case)
    problem, demand = system.problem(), system.noisy_scenarios(0.2, 1)
    z = problem.feasible.minimize(generator.standard_normal(24))
    cost = checked_cost(case, system.schedule(z), system.dispatch(z, demand[0]), demand[0], PRICE)
    assert problem.losses(z, demand) == pytest.approx([cost])


@settings(max_examples=8)
@pytest.mark.parametrize("ambiguity", [None, fw.KullbackLeibler(0.2)])
@given(generators)
def test_the_bound_is_below_the_enumerated_optimum_and_branching_reaches_it(read, ambiguity, generator):
    case = some_case(generator, 2, 4)
    system = read(case)
    problem = system.problem(system.noisy_scenarios(0.1, 3), ambiguity)
    oracle = problem.oracle()
    least = min(oracle(solution).value for solution in solutions(case))
    result = fw.solve(problem, prove=False)
    assert (result.method, result.objective) == ("lagrangian", pytest.approx(oracle(result.decision).value))
    assert result.lower_bound <= least * (1 + 1e-9) <= result.objective * (1 + 2e-9)
    assert any((solution == result.decision).all() for solution in solutions(case))
    assert fw.solve(problem, method="bundle", prove=True).objective == pytest.approx(least, rel=1e-5)


def test_unequal_ramps_leave_the_bound_true_and_the_demand_met():
    slow = fw.losses.Generator(
        name="slow", curve=[(0, 0), (100, 100)], ramp_up=np.pi**2, ramp_down=12, initial_output=50
    )
    expensive = fw.losses.Generator(name="expensive", curve=[(0, 30), (10, 60)])
    result = fw.solve(
        fw.models.PowerSystem(generators=[slow, expensive], demand=np.array([61.0, 61])).problem(),
        prove=False,
    )
    assert result.chosen.keys() == {("slow", 1), ("slow", 2), ("expensive", 1)}
    assert result.lower_bound <= result.objective == pytest.approx(122 + 30 + 2 * (11 - np.pi**2))


def test_both_engines_give_a_feasible_schedule_under_a_wasserstein_ball(read, engine):
    case = some_case(np.random.default_rng(1), 2, 4)
    system = read(case)
    problem = system.problem(system.noisy_scenarios(0.1, 5), fw.Wasserstein(0.2))
    result = fw.solve(problem, engine=engine, prove=False, max_iterations=1000 if engine == "embedded" else 5)
    checked_cost(case, system.schedule(result.decision), system.dispatch(result.decision), price=PRICE)
    assert result.empirical < result.objective
    assert result.lower_bound <= result.objective


def test_a_real_day_is_met_in_full_within_a_proven_gap():
    path = published("unit_commitment", "rts_gmlc", "2020-07-06.json")
    system = fw.read_pglib(path)
    result = fw.solve(system.problem(), tolerance=0.005)
    cost = checked_cost(
        json.loads(path.read_text()), system.schedule(result.decision), system.dispatch(result.decision)
    )
    assert (result.status, result.objective) == ("optimal", pytest.approx(cost))
    assert ("121_NUCLEAR_1", 48) in result.chosen
    stopped = fw.solve(system.problem(), time_limit=0.05)
    assert stopped.status == "time_limit"
    checked_cost(
        json.loads(path.read_text()),
        system.schedule(stopped.decision),
        system.dispatch(stopped.decision),
        price=1e4,
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:100], r"case\.json is not valid JSON.*line 1"),
        (lambda text: text.replace('"must_run": 0', '"must_run": "no"'), "must_run .* .found text"),
        (lambda text: text.replace('"reserves"', '"reserve"'), "lacks the entry 'reserves'"),
        (lambda text: text.replace('"time_periods": 4', '"time_periods": 5'), r"expected \(5,\)"),
        (lambda text: text.replace("unit 1", "unit 0"), "'unit 0' is given twice"),
        (lambda text: text.replace('"must_run": 0', '"must_run": null'), "must_run of generator 'unit 1'"),
        (
            lambda text: text.replace('"power_output_minimum": ', '"power_output_minimum": -', 1),
            "piecewise_production",
        ),
    ],
)
def test_a_damaged_case_names_the_cause(read, change, message):
    with pytest.raises(fw.errors.InputError, match=message):
        read(change(json.dumps(some_case(np.random.default_rng(3), 2, 4))))


@pytest.mark.parametrize("time_limit", [None, 0.0])
def test_the_summary_states_what_is_unmet_or_surplus(time_limit):
    unit = fw.losses.Generator(name="coal", curve=[(10, 100), (50, 500)], must_run=True, initial_output=30)
    tight = fw.models.PowerSystem(generators=[unit], demand=np.array([57.0, 30, 6]))
    assert (
        "7 of demand unmet and 4 of surplus output"
        in fw.solve(tight.problem(), time_limit=time_limit).summary()
    )
    easy = fw.models.PowerSystem(generators=[unit], demand=np.array([50.0, 30, 10]))
    assert "unmet" not in fw.solve(easy.problem(), time_limit=time_limit).summary()


def test_the_summary_counts_no_shortfall_that_only_the_search_for_the_worst_case_met():
    unit = fw.losses.Generator(name="coal", curve=[(10, 100), (50, 500)], must_run=True, initial_output=30)
    system = fw.models.PowerSystem(generators=[unit], demand=np.array([30.0, 30]))
    result = fw.solve(system.problem(system.noisy_scenarios(0.05, 5), fw.Wasserstein(0.5)), prove=False)
    assert "unmet" not in result.summary()
