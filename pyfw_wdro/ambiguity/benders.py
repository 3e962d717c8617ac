"""Multi-cut Benders decomposition: an objective of many convex terms gets a cut for each term, not one for the sum."""

from dataclasses import replace

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.linear.formulation import Formulation
from pyfw_wdro.losses.affine import HasFeatureCuts
from pyfw_wdro.reformulation import BendersSubproblems, Reformulation


def by_feature(loss: HasFeatureCuts, size: int, over_features: Reformulation) -> Reformulation:
    """For convex features. `over_features` increases with each, so an auxiliary variable above it may stand for it."""
    unit = float(np.abs(loss.features(np.full(size, 0.5))).mean()) or 1.0

    def cuts(z: Array) -> tuple[Array, Array]:
        offsets, slopes = loss.cuts(z)
        return offsets / unit, slopes / unit

    top, norm = over_features.cvar, over_features.norm
    if top:
        top = replace(top, points=np.pad(top.points * unit, ((0, 0), (size, 0))))
    if norm:
        diagonal, factor = np.pad(norm.diagonal, (size, 0)), np.pad(norm.factor, ((size, 0), (0, 0)))
        norm = replace(norm, weight=norm.weight * unit, diagonal=diagonal, factor=factor)
    mass = loss.tail.mass if loss.tail else 1.0
    certain = np.zeros(size) if loss.offset is None else loss.offset * mass
    subproblems = BendersSubproblems(cuts, size * loss.width / 30)
    lifted = _with_auxiliaries(size, np.zeros(loss.width))
    return Reformulation(np.r_[certain, over_features.linear * unit], top, norm, lifted, subproblems)


def _with_auxiliaries(size: int, lower: Array) -> Formulation:
    """The decision's `size` columns, and then continuous variables with these lower bounds."""
    lower = np.r_[np.zeros(size), lower]
    return Formulation(lower, np.full(len(lower), np.inf), np.zeros(len(lower), bool))
