"""Readers that turn a model file, or a model of Pyomo, PuLP or cvxpy, into a `Statement`."""

import os
from importlib import import_module
from pathlib import Path

from pyfw_wdro.errors import InputError
from pyfw_wdro.io.models.checks import checked
from pyfw_wdro.io.models.file import read_file
from pyfw_wdro.models.linear.statement import Statement

# Each library's reader. It imports its library, so it is loaded only for an object of that library.
_READERS = {"pyomo": "from_pyomo", "pulp": "from_pulp", "cvxpy": "from_cvxpy"}


def read_statement(source: object) -> Statement:
    """The linear model in an MPS or LP file, a Pyomo model, a PuLP problem or a cvxpy problem.

    `source` is left as it was. What is not linear raises `UnsupportedError`, and any other fault `InputError`.
    """
    if isinstance(source, str | os.PathLike):
        return checked(read_file(Path(source)))
    for kind in type(source).__mro__:
        if reader := _READERS.get(kind.__module__.partition(".")[0]):
            return checked(import_module(f"{__name__}.{reader}").read(source))
    raise InputError(
        "A model is the path of an MPS or LP file, a Pyomo model, a PuLP problem or a cvxpy problem, "
        f"not {type(source).__name__}. Most other tools can write an MPS file."
    )
