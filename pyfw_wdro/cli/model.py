"""`pyfw-wdro model`."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.output import LISTED, Listing, answer, nonzero_lines
from pyfw_wdro.cli.readings import model_reading, noise_reading
from pyfw_wdro.cli.weights import WeightOptions
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.linear_model import named_table
from pyfw_wdro.io.models import read_statement
from pyfw_wdro.models.linear import ChanceRows, LinearModel
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.result import Result, counted
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.sets.protocols import lmo_uses_cuts

_chance = options.option_in("Chance rows")


@dataclass(frozen=True)
class ChanceOptions:
    chance: Annotated[
        Path | None,
        _chance(
            metavar="FILE",
            help="Scenarios for rows: a column ROW is its right-hand side, and ROW:VARIABLE a coefficient. "
            "It may be COSTS.",
        ),
    ] = None
    row: Annotated[
        list[str] | None, _chance(metavar="NAME", help="Take only this row of that file. It may be repeated.")
    ] = None
    alpha: Annotated[
        float | None, _chance(help="The probability with which a row may be broken.", show_default="0.05")
    ] = None
    joint: Annotated[
        bool, _chance("--joint", help="The rows must hold together, and not each by itself.")
    ] = False
    chance_radius: Annotated[
        float | None, _chance(min=0, help="In standard deviations.", show_default="calibrated on the file")
    ] = None

    def __post_init__(self) -> None:
        if not self.chance and (self.row or self.joint or (self.alpha, self.chance_radius) != (None, None)):
            raise InputError("--row, --alpha, --joint and --chance-radius need --chance FILE.")
        if self.alpha == 0 and self.chance_radius:
            raise InputError("--alpha 0 meets every scenario as it stands; leave out --chance-radius.")

    def constraints(self, model: LinearModel, check_signs: bool) -> list[ChanceRows]:
        if not self.chance:
            return []
        alpha = 0.05 if self.alpha is None else self.alpha
        ball = Wasserstein("auto" if self.chance_radius is None else self.chance_radius)
        ambiguity = ball if alpha else None
        return [
            model.chance(
                self.chance,
                self.row or None,
                alpha=alpha,
                joint=self.joint,
                ambiguity=ambiguity,
                check_signs=check_signs,
            )
        ]


def model(
    file: Annotated[Path, Argument(help="A linear or mixed-integer model: .mps or .lp, perhaps gzipped.")],
    costs: Annotated[
        Path | None, Argument(help="One scenario a row, with a named column for each uncertain cost.")
    ] = None,
    maximize: Annotated[
        bool, Option("--maximize", help="Maximise, where the file does not say so itself.")
    ] = False,
    check_signs: Annotated[
        bool, Option(help="Refuse a column that always has the other sign than the model's own number.")
    ] = True,
    solution: Annotated[
        Path | None,
        options.option_in("Output")(metavar="FILE.sol", help="Write every variable's name and value."),
    ] = None,
    *,
    ball: options.RobustnessOptions,
    risk: options.Costs,
    rows: ChanceOptions,
    weighting: WeightOptions,
    search: options.SearchOptions,
    files: options.Files,
    output: options.Output,
) -> None:
    """Your own model: as it stands, or robust to past costs of some of its variables."""
    if output.test and not (costs or rows.chance):
        raise InputError(
            "--test holds more scenarios like those of COSTS or --chance, so it needs one of them."
        )
    statement = read_statement(file)
    stated = LinearModel(
        replace(statement, sense="max") if maximize else statement,
        partial(named_table, files.layout(output.test)),
    )
    chances = rows.constraints(stated, check_signs)
    own_costs = Table(statement.costs[None], source="The model's own costs")
    problem = stated.problem(costs or own_costs, constraints=chances, check_signs=check_signs)
    ambiguity, loss = risk.ambiguity(ball, problem.scenarios), risk.loss(inner=problem.loss)
    if costs or ambiguity.radius or loss is not problem.loss:
        problem = replace(problem, loss=loss, ambiguity=ambiguity)
    is_linear = not (ambiguity.radius or problem.data.loss.tail or lmo_uses_cuts(problem.domain))
    if is_linear and search.prove is None:
        search = replace(search, prove=True)
    test = stated.read(output.test) if output.test else None
    # A test file of costs need not have the columns of the chance rows.
    tested = [each for each in chances if test is not None and (not costs or each.has_columns_in(test))]
    for chance in tested:
        chance.violated(np.zeros(len(stated.variables)), test)  # refuses a bad test file before the solve

    def describe(decision: Array) -> Listing:
        nonzero = {name: value for name, value in stated.solution(decision).items() if value}
        entries: dict[str, object] = {"nonzero": nonzero}
        for chance in chances:
            entries["chance"] = {
                "violated": chance.violated_by_row(decision),
                "violated_in_test": chance.violated_by_row(decision, test) if tested else None,
                "right_hand_sides": chance.right_hand_sides,
                "radii": chance.radii,
            }
        return entries, nonzero_lines(nonzero)

    def finish(result: Result) -> Result:
        if solution:
            stated.write_solution(solution, result)
        notes = [chance.findings(result.decision, test) for chance in tested]
        return replace(result, notes=(*result.notes, *notes))

    title = f"{file.name} with {costs.name}" if costs else file.name
    read = [model_reading(file, stated.sense, maximize, _size(stated)), *noise_reading(risk.noise)]
    for chance in chances:
        if isinstance(chance.scenarios, Table):
            read.append(f"{counted(len(chance.names), 'chance row')} from {chance.scenarios.reading}")
    if isinstance(test, Table) and not costs:
        read.append(f"Test data from {test.reading}")
    answer(
        weighting.applied_to(problem, ball, files),
        search,
        output,
        test if costs else None,
        describe,
        title,
        read=read,
        finish=finish,
        most_lines=LISTED,
        framing=Framing(caveats=noise_reading(risk.noise)),
    )


def _size(model: LinearModel) -> str:
    size = model.size
    return f"{counted(size.variables, 'variable')} ({size.integers:,} integer), {counted(size.rows, 'row')}"
