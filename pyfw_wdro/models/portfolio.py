"""Long-only portfolios."""

import numpy as np

from pyfw_wdro.linear.constraints import Cardinality
from pyfw_wdro.sets import Constrained, FeasibleSet, Polytope, Simplex


def portfolios(assets: int, max_weight: float = 1.0, max_assets: int | None = None) -> FeasibleSet:
    """Weights that sum to 1. Caps are bounds and not rows, which makes a limit on the assets tighter."""
    capped = (
        Polytope(A_eq=np.ones((1, assets)), b_eq=[1], upper=max_weight) if max_weight < 1 else Simplex(assets)
    )
    return Constrained(capped, [Cardinality(max_assets)]) if max_assets and max_assets < assets else capped
