"""`pyfw-wdro portfolio`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from pyfw_wdro.api import solve
from pyfw_wdro.cli import options
from pyfw_wdro.cli.output import show
from pyfw_wdro.errors import EmptySetError
from pyfw_wdro.formats.returns import in_order_of, read_returns
from pyfw_wdro.models.portfolio import portfolios
from pyfw_wdro.problem import Problem

_SHOWN = 5e-7  # a smaller weight would print as 0


def portfolio(
    returns: Annotated[Path, Argument(help="One period a row, one column an asset.")],
    prices: Annotated[
        bool | None, Option("--prices/--returns", help="What the file holds.", show_default="returns")
    ] = None,
    max_weight: Annotated[float, Option(min=0, max=1, help="The largest share of one asset.")] = 1.0,
    max_assets: Annotated[int | None, Option(min=1, help="How many assets may be held.")] = None,
    radius: options.Radius = None,
    metric: options.Metric = "auto",
    noise: options.Noise = None,
    order: options.Order = 2,
    norm: options.Norm = 2,
    cvar: options.CVaR = 0.95,
    cvar_weight: options.CVaRWeight = None,
    engine: options.Engine = "auto",
    seed: options.Seed = 0,
    time_limit: options.TimeLimit = None,
    prove: options.Prove = None,
    test: options.Test = None,
    header: options.Header = None,
    decimal: options.Decimal = None,
    table: options.Table = None,
    as_json: options.Json = False,
) -> None:
    """The long-only portfolio whose mean loss plus CVaR holds up best. A loss is minus the return."""
    layout = options.layout(header, decimal, table)
    past = read_returns(returns, layout, prices)
    later = -in_order_of(past, read_returns(test, layout, prices), test) if test else None
    losses, count = -past.values, past.values.shape[1]
    if max_weight * (held := min(count, max_assets or count)) < 1 - 1e-12:
        raise EmptySetError(f"{held} asset(s) of at most --max-weight {max_weight:g} cannot add up to 1.")
    ambiguity = options.ambiguity(losses, radius, metric, noise, order, norm)
    feasible = portfolios(count, max_weight, max_assets)
    problem = Problem(options.linear_loss(cvar, cvar_weight), feasible, losses, ambiguity)
    result = solve(problem, engine=engine, seed=seed, time_limit=time_limit, prove=prove)

    names, weights = past.names or [f"column {column + 1}" for column in range(count)], result.decision
    lines = [
        f"{weights[asset]:9.4%}  {names[asset]}"
        for asset in np.argsort(-weights, kind="stable")
        if weights[asset] > _SHOWN
    ]
    result = replace(
        result, notes=(*result.notes, "Figures are losses: minus the return, in the file's units.")
    )
    show(problem, result, later, as_json, {"weights": dict(zip(names, weights.tolist(), strict=True))}, lines)
