"""The model of pglib-uc's MODEL.pdf for HiGHS, with one dispatch a scenario. It shares no code with the library."""

import time

import highspy
import numpy as np
from scipy.sparse import coo_array


class Model:
    def __init__(self):
        self.costs, self.lower, self.upper, self.whole = [], [], [], []
        self.cells, self.low, self.high = ([], [], []), [], []

    def columns(self, count, cost=0.0, lower=0.0, upper=np.inf, whole=False):
        first = len(self.costs)
        for kept, given in zip(
            (self.costs, self.lower, self.upper, self.whole), (cost, lower, upper, whole), strict=True
        ):
            kept.extend(np.broadcast_to(given, count).tolist())
        return list(range(first, first + count))

    def row(self, terms, low=-np.inf, high=np.inf):
        for column, value in terms:
            for kept, entry in zip(self.cells, (len(self.low), column, value), strict=True):
                kept.append(entry)
        self.low.append(low)
        self.high.append(high)

    def solve(self, seconds, gap):
        """The best cost, the bound, and the seconds."""
        matrix = coo_array((self.cells[2], self.cells[:2]), (len(self.low), len(self.costs))).tocsc()
        matrix.eliminate_zeros()
        program, highs = highspy.HighsLp(), highspy.Highs()
        program.num_row_, program.num_col_ = matrix.shape
        program.col_cost_, program.col_lower_, program.col_upper_ = self.costs, self.lower, self.upper
        program.row_lower_, program.row_upper_ = self.low, self.high
        program.a_matrix_.start_, program.a_matrix_.index_, program.a_matrix_.value_ = (
            matrix.indptr,
            matrix.indices,
            matrix.data,
        )
        program.integrality_ = [highspy.HighsVarType(int(whole)) for whole in self.whole]
        for name, value in {"output_flag": False, "time_limit": float(seconds), "mip_rel_gap": gap}.items():
            highs.setOptionValue(name, value)
        highs.passModel(program)
        started = time.perf_counter()
        highs.run()
        return (
            highs.getInfo().objective_function_value,
            highs.getInfo().mip_dual_bound,
            time.perf_counter() - started,
        )


def commitment(model, unit, periods):
    was_on, up, down = (
        unit["unit_on_t0"],
        min(unit["time_up_minimum"], periods),
        min(unit["time_down_minimum"], periods),
    )
    held = (
        unit["time_up_minimum"] - unit["time_up_t0"]
        if was_on
        else unit["time_down_minimum"] - unit["time_down_t0"]
    )
    early = np.arange(periods) < held
    lower, upper = np.maximum(unit["must_run"], early * was_on), 1 - early * (1 - was_on)
    on = model.columns(periods, unit["piecewise_production"][0]["cost"], lower, upper, True)
    start, stop = (model.columns(periods, upper=1, whole=True) for _ in range(2))
    kinds = [model.columns(periods, each["cost"], upper=1, whole=True) for each in unit["startup"]]
    lags = [each["lag"] for each in unit["startup"]]
    if was_on and unit["power_output_t0"] > unit["ramp_shutdown_limit"]:
        model.upper[stop[0]] = 0
    for t in range(periods):
        before = 0 if t else was_on
        model.row(
            [(on[t], 1), (start[t], -1), (stop[t], 1), *([(on[t - 1], -1)] if t else [])], before, before
        )
        model.row([(on[t], -1), *((start[i], 1) for i in range(max(0, t - up + 1), t + 1))], high=0)
        model.row([(on[t], 1), *((stop[i], 1) for i in range(max(0, t - down + 1), t + 1))], high=1)
        model.row([(start[t], -1), *((kind[t], 1) for kind in kinds)], 0, 0)
        for kind, lag, later in zip(kinds, lags, lags[1:], strict=False):
            if t + 1 >= later:
                model.row([(kind[t], 1), *((stop[t - i], -1) for i in range(lag, later))], high=0)
            elif t + unit["time_down_t0"] >= later:
                model.upper[kind[t]] = 0
    return on, start, stop


def extensive_form(case, demands, prices=None):
    """`prices` are those of unmet demand, unmet reserve and surplus; without them none is allowed."""
    model, periods, weight = Model(), case["time_periods"], 1 / len(demands)
    units = [(unit, *commitment(model, unit, periods)) for unit in case["thermal_generators"].values()]
    wind = [
        np.sum([each[f"power_output_{end}"] for each in case["renewable_generators"].values()], axis=0)
        for end in ("minimum", "maximum")
    ]
    for demand in demands:
        supply = [[(column, 1)] for column in model.columns(periods, 0.0, *wind)]
        reserve = [[] for _ in range(periods)]
        for price, rows, sign in zip(prices or (), (supply, reserve, supply), (1, 1, -1), strict=False):
            for terms, column in zip(rows, model.columns(periods, weight * price), strict=True):
                terms.append((column, sign))
        for unit, on, start, stop in units:
            least, most = unit["power_output_minimum"], unit["power_output_maximum"]
            outputs, costs = np.array([(each["mw"], each["cost"]) for each in unit["piecewise_production"]]).T
            widths, before = np.diff(outputs), unit["unit_on_t0"] * (unit["power_output_t0"] - least)
            earlier = []
            for t in range(periods):
                pieces, (spare,) = (
                    model.columns(len(widths), weight * np.diff(costs) / widths),
                    model.columns(1),
                )
                output = [(piece, 1) for piece in pieces]
                for piece, width in zip(pieces, widths, strict=True):
                    model.row([(piece, 1), (on[t], -width)], high=0)
                used = [*output, (spare, 1), (on[t], least - most)]
                model.row([*used, (start[t], max(most - unit["ramp_startup_limit"], 0))], high=0)
                if t + 1 < periods:
                    model.row([*used, (stop[t + 1], max(most - unit["ramp_shutdown_limit"], 0))], high=0)
                if min(unit["ramp_up_limit"], unit["ramp_down_limit"]) < most - least:
                    model.row(
                        [*output, (spare, 1), *earlier], high=unit["ramp_up_limit"] + (0 if t else before)
                    )
                    model.row([*output, *earlier], low=(0 if t else before) - unit["ramp_down_limit"])
                earlier = [(piece, -1) for piece in pieces]
                supply[t] += [*output, (on[t], least)]
                reserve[t].append((spare, 1))
        for t in range(periods):
            model.row(supply[t], demand[t], demand[t])
            model.row(reserve[t], low=case["reserves"][t])
    return model
