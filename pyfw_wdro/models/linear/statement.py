"""A linear model as its author stated it. Every reader produces one."""

from collections.abc import Callable
from dataclasses import dataclass

from pyfw_wdro.arrays import Array
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.result import Sense


@dataclass(frozen=True, eq=False)
class Statement:
    """Minimise or maximise `costs·z + constant` over `formulation`, whose n columns are the model's variables."""

    name: str
    formulation: Formulation  # its `matrix` has the m rows in the model's own order, scale and sign
    costs: Array  # (n,), in the model's own sign
    constant: float
    sense: Sense
    variables: tuple[str, ...]  # n distinct names, as the author would write them
    rows: tuple[str, ...]  # m distinct names, likewise
    # Sets the author's own variable objects to a decision (n,), and leaves those at NaN alone. A file has none.
    assign: Callable[[Array], None] | None = None
    auxiliary_count: int = 0  # of the last variables, which the reader has added to make the model linear
