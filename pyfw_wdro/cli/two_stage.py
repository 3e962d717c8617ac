"""`pyfw-wdro two-stage`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.output import LISTED, Finding, Listing, answer, nonzero_lines
from pyfw_wdro.cli.readings import model_reading, noise_reading
from pyfw_wdro.cli.two_stage_ambiguity import SetOptions
from pyfw_wdro.cli.weights import WeightOptions
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.linear_model import named_table
from pyfw_wdro.io.models import read_statement
from pyfw_wdro.io.smps.reader import companion, smps_program
from pyfw_wdro.models import LinearModel, TwoStage
from pyfw_wdro.models.two_stage.distributions import count_text
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.result import Result, Status, counted

_smps = options.option_in("SMPS")
_own = options.option_in("Your own model")


def two_stage(
    file: Annotated[
        Path, Argument(help="The core file of an SMPS program; or, with --first-stage, an .mps or .lp model.")
    ],
    scenarios: Annotated[
        Path | None,
        Argument(
            metavar="[TABLE]",
            help="One scenario a row. A column ROW is a right-hand side, ROW:VARIABLE a coefficient, VARIABLE a cost.",
        ),
    ] = None,
    first_stage: Annotated[
        list[str] | None,
        _own(
            metavar="NAME", help="A variable that is decided now; * and ? are wildcards. It may be repeated."
        ),
    ] = None,
    check_signs: Annotated[
        bool, _own(help="Refuse a column that always has the other sign than the model's own number.")
    ] = True,
    samples: Annotated[
        int | None,
        _smps(min=1, metavar="COUNT", help="Draw this many scenarios, in place of listing them all."),
    ] = None,
    time_file: Annotated[Path | None, _smps(metavar="FILE", show_default="the .tim beside the core")] = None,
    stoch_file: Annotated[Path | None, _smps(metavar="FILE", show_default="the .sto beside the core")] = None,
    maximize: Annotated[
        bool, Option("--maximize", help="Maximise, where the file does not say so itself.")
    ] = False,
    *,
    ball: options.RobustnessOptions,
    risk: options.Costs,
    sets: SetOptions,
    weighting: WeightOptions,
    search: options.SearchOptions,
    files: options.Files,
    output: options.Output,
) -> None:
    """A two-stage program: what to decide now, given the best reaction to each scenario.

    An SMPS file's own distribution is solved as it stands, unless --radius is given.
    """
    if scenarios and samples:
        raise InputError(
            "--samples draws from an SMPS file's own distribution. Pass it or a table, not both."
        )
    if files.weights and not scenarios:
        raise InputError("--weights names a column, so it needs a table of scenarios.")
    layout = files.layout(output.test)
    if first_stage:
        if time_file or stoch_file or not scenarios:
            raise InputError(
                "--first-stage goes with a table of scenarios, and not with a time or stoch file."
            )
        statement = read_statement(file)
        model = LinearModel(
            replace(statement, sense="max") if maximize else statement,
            partial(named_table, layout),
        )
        program = model.two_stage(first_stage, check_signs=check_signs)
        stages, stoch = "--first-stage", None
    elif ".lp" in (suffix.lower() for suffix in file.suffixes[-2:]):
        raise InputError(
            f"{file} has no stages. Pass a table of scenarios, and name variables with --first-stage."
        )
    else:
        program = smps_program(file, time_file, stoch_file, layout, maximize)
        stages, stoch = str(companion(file, "time", time_file)), companion(file, "stoch", stoch_file)
    read = [model_reading(file, program.sense, maximize, f"{_size(program)}, split by {stages}")]
    if scenarios:
        if stoch:
            read.append(f"Left out: the distribution in {stoch}, which the table replaces.")
        program = program.with_scenarios(scenarios)

    problem = program.problem(program.sample(samples, search.seed) if samples else None)
    ambiguity, notes = sets.chosen(ball, risk, problem, program.has_integer_recourse, is_stated=not scenarios)
    table = problem.scenarios
    if not scenarios:
        table = replace(table, source=str(stoch)).noting(_origin(program, samples, search.seed))
    problem = replace(problem, loss=risk.loss(inner=problem.loss), scenarios=table, ambiguity=ambiguity)
    is_robust = bool(ambiguity and ambiguity.radius)
    if search.prove is None and not (is_robust and (scenarios or isinstance(ambiguity, Wasserstein))):
        search = replace(search, prove=True)
    if samples:
        notes.append(f"The figures are those of {samples:,} scenario(s) drawn with the seed {search.seed}.")

    def describe(decision: Array) -> Listing:
        nonzero = {name: value for name, value in program.solution(decision).items() if value}
        return {"nonzero": nonzero}, nonzero_lines(nonzero)

    assumed = noise_reading(risk.noise if is_robust else None)
    problem = weighting.applied_to(problem, ball, files)
    answer(
        problem,
        search,
        output,
        program.read(output.test) if output.test else None,
        describe,
        f"{file.name} with {scenarios.name}" if scenarios else file.name,
        notes,
        read=[*read, *assumed],
        most_lines=LISTED,
        # Where the scenarios are the whole distribution, the objective already is the cost to expect.
        held_out=bool(scenarios or samples or is_robust),
        finding=partial(_stochastic_value, program, problem, search),
        framing=Framing("supplied" if scenarios or samples else "stated", assumed),
    )


def _size(program: TwoStage) -> str:
    return f"{len(program.first_stage):,} first-stage and {counted(len(program.second_stage), 'second-stage variable')}"


def _origin(program: TwoStage, samples: int | None, seed: int) -> str:
    """The clause that says how the rows came from a stoch file."""
    if not samples:
        return "the rows are all its scenarios, with their probabilities"
    count = program.scenario_count
    whole = "continuous distribution" if count is None else f"{count_text(count)} scenario(s)"
    return f"--samples drew the rows from its {whole}, with the seed {seed}"


def _stochastic_value(
    program: TwoStage, problem: Problem, search: options.SearchOptions, result: Result
) -> Finding:
    """After Ctrl-C, the mean-value problem gets only a second."""
    found = program.value_of_stochastic_solution(
        problem,
        result,
        engine=search.engine,
        seed=search.seed,
        time_limit=1.0 if result.status == Status.INTERRUPTED else search.time_limit,
        tolerance=search.tolerance,
        prove=search.prove is not False,
        workers=search.workers,
    )
    mean_value = {
        "decision": None if found.decision is None else program.solution(found.decision),
        "promised": found.promised,
        "score": found.score,
        "summary": found.summary(),
    }
    entries = {"value_of_stochastic_solution": found.value, "mean_value": mean_value}
    return Finding("The value of the stochastic solution", found.summary(), entries)
