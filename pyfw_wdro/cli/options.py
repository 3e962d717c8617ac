"""Options that the solving commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.ambiguity.estimation import FEWEST_SCENARIOS
from pyfw_wdro.arrays import Array, check_number
from pyfw_wdro.errors import InputError, check_choice
from pyfw_wdro.formats.table import Layout
from pyfw_wdro.losses import Linear, Loss, MeanCVaR

Radius = Annotated[
    float | None,
    Option(help="How far the data may move, in standard deviations. 0 is ERM.", show_default="1"),
]
Metric = Annotated[
    str, Option(help="mahalanobis, scaled, or identity (the radius is then in the data's units).")
]
Noise = Annotated[
    float | None,
    Option(
        help="Describe the uncertainty yourself: each cost's standard deviation over its size, such as 0.1."
    ),
]
Engine = Annotated[str, Option(help="julia, embedded, or auto (Julia where it is installed).")]
Seed = Annotated[int, Option(min=0, help="Fixes every random choice.")]
TimeLimit = Annotated[float | None, Option(help="Seconds; the best decision so far is returned.")]
Tolerance = Annotated[float, Option(min=0, help="The relative gap to reach.")]
Test = Annotated[
    Path | None, Option(metavar="FILE", help="Score the decision on other data in the same form.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Header = Annotated[
    bool | None, Option("--header/--no-header", help="Whether a first row of numbers names the columns.")
]
Decimal = Annotated[
    str | None, Option(metavar="MARK", help="The decimal mark, . or , where a file leaves it open.")
]
Table = Annotated[int | None, Option(min=1, metavar="NUMBER", help="Which of several tables in one file.")]
Prove = Annotated[
    bool | None,
    Option(
        "--prove/--no-prove",
        help="Search until the decision is proved best, or not at all. By default, for a moment.",
        show_default=False,
    ),
]
Order = Annotated[int, Option(help="Of the Wasserstein distance: 1 or 2.")]
Norm = Annotated[float, Option(help="Of a move: 1, 2 or inf.")]
CVaR = Annotated[
    float | None,
    Option("--cvar", metavar="LEVEL", help="Add the mean of the worst outcomes; 0.95 is the worst 5%."),
]
CVaRWeight = Annotated[
    float | None, Option("--cvar-weight", help="How much they count beside the mean.", show_default="1")
]
Scenarios = Annotated[Path | None, Option(metavar="FILE", help="One scenario a row.")]
Draws = Annotated[
    float | None,
    Option(
        "--noise", help="Draw scenarios instead: each number's standard deviation over its size, such as 0.1."
    ),
]
Count = Annotated[int, Option(min=5, max=100_000, help="How many scenarios --noise draws.")]


def one_source(scenarios: Path | None, noise: float | None) -> None:
    if scenarios and noise is not None:
        raise InputError("Pass --scenarios or --noise, not both.")


def scenario_rows(
    file: Path | None,
    noise: float | None,
    read: Callable[[Path], Array],
    draw: Callable[[float], Array],
    nominal: Array,
) -> Array:
    if file:
        return read(file)
    return draw(noise) if noise else nominal


def linear_loss(level: float | None, weight: float | None) -> Loss:
    if level is None and weight is None:
        return Linear()
    return MeanCVaR(Linear(), MeanCVaR.level if level is None else level, 1.0 if weight is None else weight)


def layout(header: bool | None, decimal: str | None, table: int | None) -> Layout:
    if decimal is not None:
        check_choice("decimal mark", decimal, ".,")
    return Layout(header, decimal, table)


def ambiguity(
    scenarios: Array, radius: float | None, metric: str, noise: float | None, order: int = 2, norm: float = 2
) -> Wasserstein:
    """A single scenario is solved as it stands, unless the user describes the uncertainty."""
    metric = metric.lower()
    if radius is None:
        radius = 0.0 if len(scenarios) == 1 and noise is None and metric == "auto" else 1.0
    if noise is not None:
        check_number("--noise", noise)
        if metric != "auto":
            raise InputError("--noise is a metric of its own; leave out --metric.")
        return Wasserstein(radius, order=order, norm=norm, metric=(noise * np.mean(scenarios, axis=0)) ** 2)
    ball = Wasserstein(radius, order=order, norm=norm, metric=metric)
    if radius and metric != "identity" and len(scenarios) < FEWEST_SCENARIOS:
        raise InputError(
            f"{len(scenarios)} scenario(s) cannot show how the costs vary; that takes {FEWEST_SCENARIOS}. "
            "Say so with --noise 0.1 (10% of each cost), or pass --radius 0."
        )
    return ball
