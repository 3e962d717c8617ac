"""A checker for unit commitment, written from pglib-uc's MODEL.pdf. It reads the file itself and uses no solver."""

from itertools import groupby

import numpy as np

SLACK = 1e-5


def commitment_faults(unit, on):
    before = [unit["unit_on_t0"]] * (unit["time_up_t0"] if unit["unit_on_t0"] else unit["time_down_t0"])
    spells = [(state, len(list(run))) for state, run in groupby([*before, *on])]
    short = [
        spell
        for spell in spells[:-1]
        if spell[1] < unit["time_up_minimum" if spell[0] else "time_down_minimum"]
    ]
    return (
        short
        + ["must run"] * (unit["must_run"] and not all(on))
        + [state for state in on if state not in (0, 1)]
    )


def unit_cost(unit, on, output, reserve):
    """Asserts every limit on the way."""
    assert not commitment_faults(unit, on)
    least, most, cost = unit["power_output_minimum"], unit["power_output_maximum"], 0.0
    curve = np.array([(point["mw"], point["cost"]) for point in unit["piecewise_production"]]).T
    was_on, off_for = unit["unit_on_t0"], unit["time_down_t0"]
    last, last_used = (unit["power_output_t0"] - least) * was_on, unit["power_output_t0"]
    for running, power, spare in zip(on, output, reserve, strict=True):
        above = power - least * running
        assert above >= -SLACK
        assert spare >= -SLACK
        assert power + spare <= most * running + SLACK
        assert above + spare - last <= unit["ramp_up_limit"] + SLACK
        assert last - above <= unit["ramp_down_limit"] + SLACK
        if running and not was_on:
            assert power + spare <= unit["ramp_startup_limit"] + SLACK
            cost += max(
                kind["cost"]
                for kind in unit["startup"]
                if kind["lag"] <= off_for or kind is unit["startup"][0]
            )
        if was_on and not running:
            assert last_used <= unit["ramp_shutdown_limit"] + SLACK
        cost += running * np.interp(power, *curve)
        was_on, off_for, last, last_used = running, 0 if running else off_for + 1, above, power + spare
    return cost


def checked_cost(case, schedule, operation, demand=None, price=None):
    """Without a `price`, nothing may be short."""
    units = case["thermal_generators"].items()
    cost = sum(
        unit_cost(unit, schedule[name], operation.output[at], operation.reserve[at])
        for at, (name, unit) in enumerate(units)
    )
    least, most = (
        np.sum([each[f"power_output_{end}"] for each in case["renewable_generators"].values()], axis=0)
        for end in ("minimum", "maximum")
    )
    left = np.asarray(case["demand"] if demand is None else demand) - operation.output.sum(axis=0)
    missed = np.r_[left - most, least - left, case["reserves"] - operation.reserve.sum(axis=0)].clip(0)
    assert price or missed.max() <= SLACK
    return cost + (price or 0) * missed.sum()
