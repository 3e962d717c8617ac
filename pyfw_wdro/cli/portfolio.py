"""`pyfw-wdro portfolio`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from pyfw_wdro.arrays import Array
from pyfw_wdro.cli import options
from pyfw_wdro.cli.desk import Desk
from pyfw_wdro.cli.output import Listing, answer
from pyfw_wdro.cli.readings import noise_reading
from pyfw_wdro.cli.weights import WeightOptions
from pyfw_wdro.io.returns import read_returns
from pyfw_wdro.problem import Problem
from pyfw_wdro.report.framing import Framing

_SHOWN = 5e-7  # a smaller weight would print as 0


def portfolio(
    returns: Annotated[Path, Argument(help="One period a row, one column an asset.")],
    prices: Annotated[
        bool | None, Option("--prices/--returns", help="What the file holds.", show_default="returns")
    ] = None,
    *,
    desk: Desk,
    ball: options.RobustnessOptions,
    costs: options.Costs,
    weighting: WeightOptions,
    search: options.SearchOptions,
    files: options.Files,
    output: options.Output,
) -> None:
    """The portfolio whose mean loss plus CVaR (at 0.95) holds up best. A loss is minus the return."""
    is_single = isinstance(
        output, options.Output
    )  # in a back-test, each decision starts from the one before it
    if is_single:
        desk.require_holdings()
    layout = files.layout(output.test)
    losses = -read_returns(returns, layout, prices)
    test = -read_returns(output.test, layout, prices, losses.names or ()) if output.test else None
    count = losses.values.shape[1]
    names = [str(name) for name in losses.names or (f"column {column + 1}" for column in range(count))]
    book = desk.book(names, files.decimal)

    def describe(weights: Array) -> Listing:
        order = np.argsort(-weights, kind="stable")
        lines = [f"{weights[asset]:9.4%}  {names[asset]}" for asset in order if abs(weights[asset]) > _SHOWN]
        return {
            "weights": dict(zip(names, weights.tolist(), strict=True)),
            **desk.figures(weights, book if is_single else book._replace(current=None)),
        }, lines

    feasible = desk.feasible(count, book)
    problem = Problem(desk.loss(costs, book), feasible, losses, costs.ambiguity(ball, losses))
    assumed = noise_reading(costs.noise)
    answer(
        weighting.applied_to(problem, ball, files),
        search,
        output,
        test,
        describe,
        f"A portfolio from {returns.name}",
        labels=names,
        read=[*book.readings, *assumed],
        framing=Framing(
            caveats=assumed, gain="return", values="Each value is an asset's share of the portfolio."
        ),
    )
