"""Unit commitment: `z` says which generator is on in which period, and a scenario holds each period's demand."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyfw_wdro.arrays import Array, Indices, Mask, Shape, check_number, filled
from pyfw_wdro.errors import InputError
from pyfw_wdro.labels import in_order
from pyfw_wdro.linear.formulation import FEASIBILITY
from pyfw_wdro.losses.base import Labeller, Loss
from pyfw_wdro.losses.protocols import BlockSeparable
from pyfw_wdro.losses.recourse import Recourse
from pyfw_wdro.losses.two_stage import FlatRecourse, check_feasible
from pyfw_wdro.models.power.generator import Generator
from pyfw_wdro.models.power.subproblems import GeneratorSubproblems
from pyfw_wdro.recourse.reactions import Reactions
from pyfw_wdro.result import figure

BY_PERIOD = ("renewable_least", "renewable_most", "reserve")


@dataclass(frozen=True, eq=False, kw_only=True)
class Dispatch(Loss):
    """The cost of a unit commitment: its starts, and the cheapest output that meets demand and reserve.

    The decision (generators·periods,) holds each generator's periods in turn, with 1 where it is on. The scenarios
    (N, periods) hold the demand. `models.PowerSystem` builds the whole problem.

    Parameters
    ----------
    generators : sequence of Generator
        With their costs, limits and ramps.
    reserve : float or array (periods,)
        The spinning reserve that each period needs, in the unit of the output.
    renewable_least, renewable_most : float or array (periods,)
        Renewables give anything between these two, at no cost.
    shortfall_price : float
        The cost of each unit of demand or reserve that is not met, and of output that cannot be shed.

    Examples
    --------
    >>> gas = fw.losses.Generator(name="gas", curve=[(10, 300), (50, 1500)], startup=[(1, 200)])
    >>> fw.Problem(fw.losses.Dispatch(generators=[gas]), fw.sets.Schedules(2), [[10, 20]]).losses([1, 1])
    array([1100.])
    """

    generators: Sequence[Generator]
    reserve: ArrayLike = 0.0
    renewable_least: ArrayLike = 0.0
    renewable_most: ArrayLike = 0.0
    shortfall_price: float = 10_000.0

    def flatten(self, decision: Shape, scenario: Shape) -> "FlatDispatch":
        if len(scenario) != 1 or decision != (len(self.generators) * scenario[0],):
            raise InputError(
                f"The Dispatch loss needs one demand a period, and a decision for each of {len(self.generators)} "
                f"generators in each; got scenarios of shape {scenario} and a decision of shape {decision}."
            )
        check_number("shortfall_price", self.shortfall_price)
        ordered = {name: in_order(name, getattr(self, name), scenario) for name in BY_PERIOD}
        return FlatDispatch(replace(self, **ordered), scenario[0])


class _Builder:
    """Builds the rows `matrix·w + decision·z ≥ scenario·ξ + constant`, one for each period at a time."""

    def __init__(self, periods: int) -> None:
        self.periods = periods
        self.costs: list[Array] = []
        self.uppers: list[Array] = []
        self.constants: list[Array] = []
        self.cells: dict[str, list[Any]] = {"matrix": [], "decision": [], "scenario": []}

    def columns(self, cost: float, upper: float = np.inf) -> Indices:
        """Add a variable for each period, and return their indices."""
        self.costs.append(np.full(self.periods, cost))
        self.uppers.append(np.full(self.periods, upper))
        return (len(self.costs) - 1) * self.periods + np.arange(self.periods)

    def rows(self, constant: Array | float) -> Indices:
        """Add a row for each period, and return their indices."""
        self.constants.append(np.zeros(self.periods) + constant)
        return (len(self.constants) - 1) * self.periods + np.arange(self.periods)

    def put(self, name: str, rows: Indices, columns: Indices, value: float) -> None:
        """Enter `value` into the matrix `name`, at `rows` and `columns` broadcast against each other."""
        self.cells[name].append([np.ravel(each) for each in np.broadcast_arrays(value, rows, columns)])

    def recourse(self, first_stage: Array) -> Recourse:
        from scipy.sparse import coo_array

        widths = {
            "matrix": len(self.costs) * self.periods,
            "decision": len(first_stage),
            "scenario": self.periods,
        }
        matrices = {}
        for name, cells in self.cells.items():
            values, rows, columns = map(np.concatenate, zip(*cells, strict=True))
            matrices[name] = coo_array(
                (values, (rows, columns)), (len(self.constants) * self.periods, widths[name])
            )
        costs, constants, uppers = map(np.concatenate, (self.costs, self.constants, self.uppers))
        return Recourse(cost=costs, constant=constants, upper=uppers, first_stage=first_stage, **matrices)


class FlatDispatch(FlatRecourse, BlockSeparable):
    """The economic dispatch as a recourse program, plus the start-up costs, which depend on the decision alone."""

    name = "The Dispatch loss"

    def __init__(self, loss: Dispatch, periods: int) -> None:
        self._generators, self._price = list(loss.generators), loss.shortfall_price
        self._needs = [filled(name, getattr(loss, name), periods) for name in BY_PERIOD]
        least, most, reserve = self._needs
        built, each = _Builder(periods), np.arange(periods)
        if (least > most).any():
            raise InputError("renewable_least is above renewable_most.")
        demand_rows, surplus_rows, reserve_rows = built.rows(-most), built.rows(least), built.rows(reserve)
        self._slacks = [built.columns(self._price) for _ in range(3)]
        for rows, slack, sign in zip(
            (demand_rows, surplus_rows, reserve_rows), self._slacks, (1, -1, 0), strict=True
        ):
            built.put("matrix", rows, slack, 1)
            built.put("scenario", rows, each, sign)
        self._columns = []
        for index, unit in enumerate(self._generators):
            segments = np.array(
                [built.columns(*piece) for piece in zip(unit.slopes, np.diff(unit.levels), strict=True)], int
            )
            segments = segments.reshape(-1, periods)
            on, held = index * periods + each, built.columns(0.0)
            self._columns.append((segments, held))
            for rows, sign in ((demand_rows, 1), (surplus_rows, -1)):
                built.put("matrix", rows, segments, sign)
                built.put("decision", rows, on, sign * unit.curve[0][0])
            built.put("matrix", reserve_rows, held, 1)
            _limit_output(built, unit, on, segments, held)
        # The unmet demand, surplus and unmet reserve, for each decision and scenario that was seen to have any.
        self._shortfalls: dict[int, Array] = {}
        no_load_costs = np.repeat([unit.curve[0][1] for unit in self._generators], periods).astype(float)
        super().__init__(*built.recourse(no_load_costs).arguments(len(no_load_costs), periods))

    def first_stage_cost(self, z: Array) -> tuple[float, Array]:
        (no_load, slope), (starts, start_slope) = super().first_stage_cost(z), self._starts(z)
        return no_load + starts, slope + start_slope

    def program(self, points: Array, weights: Array) -> None:
        return None

    def label(self, entry: Shape, decision_label: Labeller) -> str:
        return f"the demand in period {entry[0] + 1}"

    def subproblems(self, points: Array, weights: Array, restricted: bool = False) -> GeneratorSubproblems:
        return GeneratorSubproblems(self._generators, points, weights, self._needs, self._price, restricted)

    def outcome(self, z: Array, point: Array) -> tuple[Array, Array, Array]:
        """Each generator's output and reserve; and the unmet demand, the surplus and the unmet reserve."""
        solved = self.solver.solve(z, point[None], columns=np.arange(len(self.stage.costs)))
        check_feasible(solved.values, point[None])
        found, on = solved.solutions[0], z.reshape(-1, self.width)
        above = np.array([found[segments].sum(axis=0) for segments, _ in self._columns])
        least = np.array([unit.curve[0][0] for unit in self._generators])[:, None]
        return (
            above + on * least,
            np.array([found[held] for _, held in self._columns]),
            found[np.array(self._slacks)],
        )

    def notes(self, z: Array, chunks: Iterable[Array]) -> list[str]:
        met = [self._shortfalls.get(_key(z, point), np.zeros(3)) for chunk in chunks for point in chunk]
        amounts = np.max([np.zeros(3), *met], axis=0)
        kinds = ("of demand unmet", "of surplus output", "of reserve unmet")
        found = [f"{figure(amount)} {kind}" for amount, kind in zip(amounts, kinds, strict=True) if amount]
        if not found:
            return []
        return [
            f"In a single scenario the schedule leaves up to {' and '.join(found)}, summed over the periods. "
            f"The cost includes {self._price:,g} for each unit of that."
        ]

    def _second_stage(self, z: Array, points: Array, binary: Mask | None) -> Reactions:
        """Also remembers any shortfall, for `notes`.

        By complementary slackness there is one only in a row whose multiplier has reached the shortfall price, so most
        solves need not read their solution.
        """
        found = self.solver.solve(z, points, rows=np.arange(3 * self.width))
        short = points[found.duals.max(axis=1) >= 0.5 * self._price]
        slacks = self.solver.solve(z, short, columns=np.concatenate(self._slacks)).solutions
        for point, amounts in zip(short, slacks.reshape(-1, 3, self.width).sum(axis=2), strict=True):
            self._shortfalls[_key(z, point)] = np.where(
                amounts > FEASIBILITY * np.abs(point).max(), amounts, 0.0
            )
        return found

    def _starts(self, z: Array) -> tuple[float, Array]:
        """The start-up costs and their gradient.

        Period t pays `max(0, cost·(on[t] − Σ on[t − lag : t]))` for the kind of start that costs most.
        That is convex in `z`.
        """
        total, gradient = 0.0, np.zeros((len(self._generators), self.width))
        each = np.arange(self.width)
        for unit, on, slope in zip(self._generators, z.reshape(-1, self.width), gradient, strict=True):
            lags, costs = np.array(unit.startup, float).T
            lags[0] = 1
            apart = each[:, None] - each
            # The coefficients of `on` for each kind of start and each period; shape (kinds, periods, periods).
            weights = np.eye(self.width) - np.where((apart > 0) & (apart <= lags[:, None, None]), 1.0, 0.0)
            # Whether the lag reaches back to a time before the first period at which the generator was on.
            earlier = each + (0 if unit.was_on else unit.initial_periods) < lags[:, None]
            earlier[0] = (each == 0) & unit.was_on
            paid = costs[:, None] * (weights @ on - earlier)
            kind, starting = paid.argmax(axis=0), paid.max(axis=0) > 0
            total += float(paid.max(axis=0).clip(0).sum())
            slope += np.where(starting, costs[kind], 0.0) @ weights[kind, each]
        return total, gradient.reshape(-1)


def _key(z: Array, point: Array) -> int:
    return hash((z.tobytes(), point.tobytes()))


def _limit_output(built: _Builder, unit: Generator, on: Indices, segments: Indices, held: Indices) -> None:
    """Add the rows for one generator's capacity, its limits at a start and at a stop, and its ramps.

    `on` has its coordinates of the decision. `segments` has the columns of its output on each segment of its curve,
    and `held` those of its reserve.
    """
    used = np.vstack([segments, held])
    first = np.eye(1, len(on))[0]  # 1 in the first period

    def capacity(own: float, constant: Array | float) -> Indices:
        rows = built.rows(constant)
        built.put("matrix", rows, used, -1)
        built.put("decision", rows, on, own)
        return rows

    capacity(unit.span, 0.0)
    if unit.starting < unit.span:  # the rest of the span needs the period before to be on
        rest = unit.span - unit.starting
        rows = capacity(unit.starting, -rest * first if unit.was_on else 0.0)
        built.put("decision", rows[1:], on[:-1], rest)
    if unit.stopping < unit.span:  # and likewise the period after
        rest = unit.span - unit.stopping
        rows = capacity(unit.stopping, -rest * first[::-1])
        built.put("decision", rows[:-1], on[1:], rest)
    for ramp, sign, columns in ((unit.ramp_up, 1, used), (unit.ramp_down, -1, segments)):
        if ramp < unit.span:
            rows = built.rows(-ramp - sign * unit.initial * first)
            built.put("matrix", rows, columns, -sign)
            built.put("matrix", rows[1:], segments[:, :-1], sign)
