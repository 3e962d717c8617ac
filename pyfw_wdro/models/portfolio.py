"""Long-only portfolios."""

from typing import Any

import numpy as np

from pyfw_wdro.labels import is_labelled
from pyfw_wdro.linear.constraints import Cardinality
from pyfw_wdro.sets import Constrained, FeasibleSet, Polytope, Simplex


def portfolios(assets: int, max_weight: Any = 1.0, max_assets: int | None = None) -> FeasibleSet:
    """The set of long-only portfolios: weights from 0 up that sum to 1.

    Parameters
    ----------
    assets : int
        The number of assets.
    max_weight : float or array (assets,)
        The largest share that an asset may have. A Series or a dict is matched to the assets by label.
    max_assets : int, optional
        The most assets that a portfolio may hold.

    Returns
    -------
    FeasibleSet
        Its decisions have shape (assets,).

    Examples
    --------
    >>> fw.models.portfolios(3, max_weight=0.6).minimize([1, 2, 3])
    array([0.6, 0.4, 0. ])
    """
    feasible: FeasibleSet = Simplex(assets)
    if is_labelled(max_weight) or np.ndim(max_weight) or max_weight < 1:
        # As bounds and not as rows, the caps also tighten the big-M rows of a limit on the number of assets.
        feasible = Polytope(A_eq=np.ones((1, assets)), b_eq=[1], upper=max_weight)
    if max_assets and max_assets < assets:
        return Constrained(feasible, [Cardinality(max_assets)])
    return feasible
