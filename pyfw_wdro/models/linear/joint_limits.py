"""The linear form of a joint chance constraint in which only right-hand sides are uncertain.

In its standard deviations, the excess of row `j` in scenario `i` is `g_ij = y_j + h_ij`, where `y_j` is linear in the
decision. Under an estimated metric and no support, a move raises every `g_ij` at the same rate. So the worst CVaR of
`max_j g_ij` is the empirical one plus a constant margin, and Rockafellar and Uryasev's (2000) rows describe it:

    t + Σ_i p_i·s_i / alpha + margin ≤ 0,    s_i ≥ g_ij − t,    s_i ≥ 0.

The best `t` is the value at risk of the maximum, and so is at least that of each row alone. With that as a bound, a
row needs only the scenarios in its own tail.
"""

import numpy as np

from pyfw_wdro.ambiguity import AmbiguitySet, Wasserstein
from pyfw_wdro.ambiguity.protocols import MovesScenarios
from pyfw_wdro.arrays import Array
from pyfw_wdro.linear.constraints import CURVED_TOLERANCE
from pyfw_wdro.linear.formulation import Formulation, Rows
from pyfw_wdro.models.linear.inequalities import Group
from pyfw_wdro.problem import Problem
from pyfw_wdro.scenarios.tails import mean_cvar


def adds_a_constant_margin(ambiguity: AmbiguitySet | None) -> bool:
    """Whether the worst case raises each number by the same multiple of its standard deviation."""
    if ambiguity is None or not ambiguity.size:
        return True
    if not isinstance(ambiguity, Wasserstein) or ambiguity.support is not None or ambiguity.epsilon:
        return False
    return isinstance(ambiguity.metric, str) and ambiguity.metric != "identity"


class JointLimits:
    """A `group` of right-hand sides, on the local scenarios, the tail and the ball of `problem`."""

    def __init__(self, group: Group, problem: Problem) -> None:
        data, fitted, tail = problem.data, problem.fitted, problem.data.loss.tail
        assert tail
        self._tail, self._weights = tail, data.weights
        self._margin = (
            fitted.radius * fitted.ball.leverage(tail) if isinstance(fitted, MovesScenarios) else 0.0
        )
        entries = np.concatenate([each.entries for each in group.inequalities])
        signs = np.array([each.sign for each in group.inequalities])
        at_first = Rows.stacked([each.at(data.all_points[0]) for each in group.inequalities]).on(
            group.variables
        )
        # A right-hand side that never varies is certain, so its row simply holds.
        varies = data.deviation[entries] > 0
        self._certain, self._rows = (at_first.subset(np.flatnonzero(chosen)) for chosen in (~varies, varies))
        self._deviations = data.deviation[entries[varies]]
        self._offsets = -signs[varies] * data.all_points[:, entries[varies]] / self._deviations  # h, (N, J)

    def hold_at(self, z: Array) -> bool:
        if not self._certain.hold_at(z):
            return False
        if not len(self._deviations):
            return True
        excesses = (self._rows.activity(z) / self._deviations + self._offsets).max(axis=1)
        allowance = CURVED_TOLERANCE * max(1.0, (self._rows.terms(z) / self._deviations).max())
        return bool(mean_cvar(excesses, self._tail, self._weights) + self._margin <= allowance)

    def impose(self, formulation: Formulation) -> Formulation:
        """It adds `t`, the `s_i` of the scenarios in some row's tail, and `w_j = y_j + VaR_j − t` for each row."""
        count = len(self._deviations)
        if not count:
            return formulation.having([self._certain])
        at_risk = self._values_at_risk()
        beyond = np.maximum(self._offsets - at_risk, 0.0)
        used = np.flatnonzero(beyond.any(axis=1))
        beyond, shares = beyond[used], self._weights[used] / (1 - self._tail.level)
        scenario, row = np.nonzero(beyond)
        t, each, pair = len(formulation.lower), np.arange(count), np.arange(len(row))
        s, w = t + 1 + np.arange(len(used)), t + 1 + len(used) + each
        own = (self._rows.row, self._rows.column, self._rows.value)
        rows = [
            self._certain,
            Rows.sparse(
                count,
                [own, (each, t, -self._deviations), (each, w, -self._deviations)],
                -np.inf,
                -self._deviations * at_risk,
            ),
            Rows.sparse(
                len(row), [(pair, w[row], 1), (pair, s[scenario], -1)], -np.inf, -beyond[scenario, row]
            ),
            Rows.sparse(1, [(0, t, 1), (0, s, shares)], -np.inf, -self._margin),
        ]
        most_s = beyond.max(axis=1)
        lower = np.r_[-self._margin - shares @ most_s, np.zeros(len(used)), -beyond.max(axis=0, initial=0.0)]
        upper = np.r_[-self._margin, most_s, np.zeros(count)]
        return formulation.with_columns(lower, upper, integer=False).having(rows)

    def _values_at_risk(self) -> Array:
        """For each row, the least `h_ij` that is exceeded with a probability of at most alpha; shape (J,)."""
        order = np.argsort(-self._offsets, axis=0)
        # A value that is too low only adds rows, so rounding is made to err that way.
        within = self._weights[order].cumsum(axis=0) <= (1 - self._tail.level) * (1 + 1e-9)
        places = np.minimum(within.sum(axis=0), len(order) - 1)
        columns = np.arange(order.shape[1])
        return self._offsets[order[places, columns], columns]
