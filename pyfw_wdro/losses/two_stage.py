"""A two-stage program as a loss on flat vectors."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pyfw_wdro.arrays import Array, Mask
from pyfw_wdro.clock import first_use
from pyfw_wdro.errors import NoRecourseError
from pyfw_wdro.losses.protocols import HasGradXi, SolvesPrograms
from pyfw_wdro.recourse.extensive import ScenarioProgram
from pyfw_wdro.recourse.program import SecondStage
from pyfw_wdro.recourse.reactions import Reactions

if TYPE_CHECKING:
    from pyfw_wdro.recourse.solver import RecourseSolver

_NUMBERS_SHOWN = 20
_REMEMBERED_NUMBERS = 2**22


class TwoStageLoss(SolvesPrograms):
    """`offset + first_stage·z`, plus the value of `stage`. Its gradients are those of the linear relaxation."""

    name = "The Recourse loss"

    def __init__(self, stage: SecondStage, first_stage: Array, offset: float) -> None:
        self.stage, self.first_stage, self.offset = stage, first_stage, offset
        self.width, self.program_cost = stage.width, stage.cost
        self._latest: tuple[bytes, Reactions | None] = b"", None

    @cached_property
    def solver(self) -> "RecourseSolver":
        return first_use("pyfw_wdro.recourse.solver").RecourseSolver(self.stage)

    def forget(self) -> None:
        """Drop what earlier calls have left, so that a solve takes the same course each time."""
        self._latest = b"", None
        vars(self).pop("_searches", None)
        if "solver" in vars(self):
            self.solver.forget()

    def reactions(self, z: Array, points: Array, binary: Mask | None = None) -> Reactions:
        """The linear relaxation at each point, with the first stage added where it is feasible. Do not change it.

        One solve gives the value and both gradients, so the answer for the latest batch is remembered. `binary` is
        as for `RecourseSolver.solve`.
        """
        key, (known, found) = (
            z.tobytes() + points.tobytes() + (b"" if binary is None else binary.tobytes()),
            self._latest,
        )
        if found is None or key != known:
            found = self._second_stage(z, points, binary)
            (cost, gradient), feasible = self.first_stage_cost(z), ~found.infeasible
            found.values[:] += cost
            found.bounds[:] += cost * feasible
            found.grad_z[:] += gradient if feasible.all() else np.outer(feasible, gradient)
            self._latest = key, found
        return found

    def first_stage_cost(self, z: Array) -> tuple[float, Array]:
        """The part of the loss that no scenario changes, and its gradient."""
        return self.offset + float(self.first_stage @ z), self.first_stage

    def program(self, points: Array, weights: Array) -> ScenarioProgram | None:
        """The mean loss over `points`, for the extensive form. None if the first-stage cost is not linear."""
        return ScenarioProgram(self.stage, self.first_stage, self.offset, points, weights)

    def grad_z(self, z: Array, points: Array) -> Array:
        return self._feasible_reactions(z, points).grad_z.copy()

    def _second_stage(self, z: Array, points: Array, binary: Mask | None) -> Reactions:
        return self.solver.solve(z, points, binary=binary)

    def _feasible_reactions(self, z: Array, points: Array) -> Reactions:
        found = self.reactions(z, points)
        check_feasible(found.values, points)
        return found

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("solver", "_searches")} | {
            "_latest": (b"", None)
        }


class FlatRecourse(TwoStageLoss, HasGradXi):
    """With continuous variables alone, the loss is convex in the decision."""

    convex = True

    def values(self, z: Array, points: Array) -> Array:
        return self._feasible_reactions(z, points).values.copy()

    def grad_xi(self, z: Array, points: Array) -> Array:
        return self._feasible_reactions(z, points).grad_xi.copy()


class IntegerRecourse(TwoStageLoss):
    """With integer variables, the linear relaxation is only a convex function below the loss."""

    name = "The Recourse loss with integer variables"

    def values(self, z: Array, points: Array) -> Array:
        values = self.searched(z, points, np.ones(len(points), bool), np.inf)[:, 0]
        check_feasible(values, points)
        return values

    def searched(self, z: Array, points: Array, wanted: Mask, nodes: float) -> Array:
        """The best value and the proven bound that are known for each point; shape (B, 2).

        The `wanted` points that are not settled are first searched for up to `nodes` nodes. The figures of the latest
        decisions are remembered.
        """
        key = z.tobytes(), hash(points.tobytes())
        known = dict(self._searches)
        figures = known.pop(key) if key in known else np.tile([np.inf, -np.inf], (len(points), 1))
        self._searches = dict(
            [*list(known.items())[-1 - _REMEMBERED_NUMBERS // (figures.size + 1000) :], (key, figures)]
        )
        if len(rows := np.flatnonzero(wanted & is_open(figures))):
            found = self.solver.search(z, points, rows, nodes)
            figures[rows] = np.column_stack(
                [np.minimum(figures[rows, 0], found[:, 0]), np.maximum(figures[rows, 1], found[:, 1])]
            )
        return figures + self.first_stage_cost(z)[0]

    @cached_property
    def _searches(self) -> dict[tuple[bytes, int], Array]:
        return {}


def is_open(figures: Array) -> Mask:
    """Which rows of values and bounds (B, 2) still differ by more than rounding."""
    return figures[:, 1] + 1e-9 * np.abs(figures[:, 1].clip(-1e300, 1e300)) < figures[:, 0]


def check_feasible(values: Array, points: Array) -> None:
    """Raise `NoRecourseError` for the first of `points` whose value is infinite."""
    if (infeasible := values == np.inf).any():
        scenario = points[infeasible.argmax()].copy()
        error = NoRecourseError(
            f"The recourse program has no solution for this decision in the scenario {shown(scenario)}. "
            "Give each shortfall a column with a price, or keep the scenarios within a support."
        )
        error.scenario = scenario
        raise error


def shown(point: Array) -> str:
    """A scenario as a message shows it."""
    numbers = [f"{number + 0.0:.6g}" for number in point[:_NUMBERS_SHOWN]]
    return f"[{', '.join(numbers)}{', …' if len(point) > _NUMBERS_SHOWN else ''}]"
