"""Reads a user's own model, and the tables of scenarios that go with it."""

from collections.abc import Collection, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyfw_wdro.io.models import read_statement
from pyfw_wdro.io.table import table_in
from pyfw_wdro.models.linear import LinearModel
from pyfw_wdro.scenarios.reading import as_scenarios
from pyfw_wdro.scenarios.shards import Shards, is_sharded
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.scenarios.tabular.layout import Layout


def read_model(source: Any) -> LinearModel:
    r"""Read a linear or mixed-integer model of your own, with its names, its sense and its constant term.

    Parameters
    ----------
    source
        The path of an MPS or LP file, which may be gzipped; or a Pyomo model, a `pulp.LpProblem` or a
        `cvxpy.Problem`. Later changes to it have no effect on what was read.

    Returns
    -------
    LinearModel
        Its `problem` method takes scenarios of the costs, and `write_back` returns the answer to your variables.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("buy.lp").write_text("Minimize\n cost: 2 coal + 3 gas\nSubject To\n heat: coal + gas >= 10\nEnd\n")
    >>> model = fw.read_model("buy.lp")
    >>> coal = [1.0, 3.0, 2.0, 5.0, 1.0]
    >>> fw.solve(model.problem({"coal": coal})).decision.round(3)
    array([10.,  0.])
    >>> fw.solve(model.problem({"coal": coal}, fw.Wasserstein(1.0))).decision.round(3)
    array([ 0., 10.])
    """
    return LinearModel(read_statement(source), partial(named_table, Layout()))


def named_table(layout: Layout, given: Any, known: Collection[str]) -> NDArray[Any] | Table | Shards:
    """A table in any form that a model takes. No column with a `known` heading is taken for an index or a scenario."""
    if isinstance(given, str | PathLike):
        return table_in(Path(given), layout, known)
    return as_scenarios("costs", _with_names_kept(given, known), None, known)


def _with_names_kept(given: Any, known: Collection[str]) -> Any:
    """`given` as a pandas frame, if it has names that it would lose as an array."""
    # Arrow and Polars convert themselves.
    if hasattr(type(given), "to_pandas"):
        given = given.to_pandas()
    # A Series is one variable's column, or else one scenario.
    if hasattr(type(given), "to_frame") and not is_sharded(given):
        return given.to_frame() if given.name in known else given.to_frame().T
    is_records = isinstance(given, list) and given and all(isinstance(each, Mapping) for each in given)
    if is_records or (isinstance(given, np.ndarray) and given.dtype.names):
        import pandas

        return pandas.DataFrame(given)
    return given
