"""What `pyfw-wdro backtest` does with the problem that one of the other commands has built."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.api import backtest
from pyfw_wdro.arrays import Array
from pyfw_wdro.cli.json_output import print_json
from pyfw_wdro.cli.options import Files, Json, SearchOptions, check_page, option_in
from pyfw_wdro.errors import InputError
from pyfw_wdro.io.export import check_suffix, export
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.backtest import write_backtest
from pyfw_wdro.report.framing import Framing
from pyfw_wdro.result import label_text, tabulated
from pyfw_wdro.storage import fields_of
from pyfw_wdro.validation.backtest.record import POLICY

_when, _output = option_in("Back-test"), option_in("Output")


@dataclass(frozen=True)
class BacktestOptions:
    """They take the place of `Output`."""

    window: Annotated[int, _when(min=1, metavar="ROWS", help="How many rows each decision is taken from.")]
    every: Annotated[int, _when(min=1, metavar="ROWS", help="How many rows a decision stands.")] = 1
    expanding: Annotated[
        bool, _when("--expanding", help="Keep the older rows too, so that the window grows.")
    ] = False
    report: Annotated[Path | None, _output(metavar="FILE.html", help="Write one page with the plots.")] = None
    export: Annotated[
        Path | None, _output(metavar="FILE", help="Write each row's loss: .csv, .xlsx or .parquet.")
    ] = None
    as_json: Json = False
    test: ClassVar[None] = None  # the later rows are the test data

    def __post_init__(self) -> None:
        check_page(self.report)
        if self.export:
            check_suffix(self.export)


@dataclass(frozen=True)
class BacktestFiles(Files):
    def __post_init__(self) -> None:
        if self.gaps == "fill":
            raise InputError(
                "--gaps fill goes by all the rows, so a back-test would look ahead. Use --gaps drop-rows."
            )


def answer_over_time(
    problem: Problem,
    search: SearchOptions,
    options: BacktestOptions,
    describe: Callable[[Array], object],
    title: str,
    readings: Sequence[str],
    framing: Framing,
) -> None:
    """`describe` gives the JSON entries of a decision."""
    if framing.origin != "supplied":
        raise InputError("A back-test needs a file of scenarios that were observed, one after another.")
    if problem.weighting and problem.weighting.today:
        raise InputError("A back-test takes each day's own features, so leave out --today.")
    ball = problem.ambiguity
    if isinstance(ball, Wasserstein) and (
        not isinstance(ball.metric, str) or any(map(np.ndim, ball.support or ()))
    ):
        raise InputError(
            "--noise, and a support from the data's range, go by all the rows, so a back-test would look ahead. "
            "In Python, fw.backtest takes a metric and a support that you state."
        )
    if search.restarts > 1:
        raise InputError("A back-test solves each window once, so leave out --restarts.")
    run = backtest(
        problem,
        options.window,
        options.every,
        expanding=options.expanding,
        engine=search.engine,
        seed=search.seed,
        time_limit=search.time_limit,
        tolerance=search.tolerance,
        prove=search.prove,
        workers=search.workers,
    )
    told = run.in_gains(framing.gain) if framing.gain else run
    features = problem.weighting.reading if problem.weighting else None
    reading = " ".join(filter(None, [*readings, problem.reading, features]))
    if options.as_json:
        entries = fields_of(run) | {
            "changes": [row._asdict() for row in run.changes],
            "verdict": told.verdict,
        }
        entries |= {"notes": [*run.notes, *framing.sign_notes], "reading": reading}
        del entries["noun"]
        print_json(entries | {"chosen": [describe(decision) for decision in run.decisions[POLICY]]})
    else:
        print(tabulated([("read", label_text(reading))]), told.summary(), sep="\n")
    if options.export:
        export(options.export, told)
    if options.report:
        write_backtest(options.report, told, f"{title}: a back-test", reading)
        if not options.as_json:
            print(f"Wrote {options.report}")
