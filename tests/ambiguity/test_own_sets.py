import cvxpy as cp
import networkx as nx
import numpy as np
import pytest
from support import all_trees

import pyfw_wdro as fw

LINEAR = fw.losses.Linear()
COSTS, RECENT = np.random.default_rng(0).gamma(4, 1, (40, 10)), 0.97 ** np.arange(40)[::-1]


class TotalVariation(fw.ambiguity.Reweighting):
    """All weights p with Σ|p − probabilities|/2 ≤ radius."""

    def worst_weights(self, losses, probabilities, radius):
        order = np.argsort(losses)
        above = np.maximum(probabilities[order].cumsum() - radius, 0)  # what stays of each running total
        weights = np.empty(len(losses))
        weights[order] = np.diff(above, prepend=0)
        weights[order[-1]] += min(radius, 1)
        return weights


def worst_mean(losses, probabilities, radius):
    """The dual of the linear program over the ball: an expression to minimise, and its constraints."""
    low, high = cp.Variable(), cp.Variable()
    return probabilities @ cp.maximum(losses, low) + radius * (high - low), [losses <= high, low <= high]


@pytest.mark.parametrize("weights", [np.ones(40), RECENT], ids=["equal", "recent"])
@pytest.mark.parametrize("tail", [False, True])
def test_a_set_that_only_gives_its_worst_weights_reaches_the_conic_optimum_with_a_proof(
    weights, tail, engine
):
    z, threshold = cp.Variable(10, nonneg=True), cp.Variable()
    losses = COSTS @ z + (threshold + cp.pos(COSTS @ z - threshold) / 0.4 if tail else 0)
    objective, limits = worst_mean(losses, weights / weights.sum(), 0.1)
    least = cp.Problem(cp.Minimize(objective), [*limits, cp.sum(z) == 1]).solve(cp.CLARABEL)
    loss = fw.losses.MeanCVaR(LINEAR, 0.6) if tail else LINEAR
    problem = fw.Problem(loss, fw.sets.Simplex(10), COSTS, TotalVariation(0.1), weights=weights)
    result = fw.solve(problem, engine=engine)
    assert (result.status, result.objective) == ("optimal", pytest.approx(least, rel=1e-6))
    assert result.lower_bound <= least + 1e-6


@pytest.mark.parametrize("radius", [0.2, "auto"])
def test_it_proves_the_best_tree_at_a_given_or_a_chosen_radius(radius):
    graph = nx.complete_graph(5)
    problem = fw.Problem(LINEAR, fw.sets.SpanningTrees(graph), COSTS, TotalVariation(radius), weights=RECENT)
    result = fw.solve(problem, engine="embedded")
    oracle = problem.at(result.radius).oracle()
    best = min(oracle(tree).value for tree in all_trees(graph))
    assert (result.status, result.objective) == ("optimal", pytest.approx(best))
    assert result.ambiguity == "TotalVariation"


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda losses, p: None, "must be an array"),
        (lambda losses, p: p[1:], r"shape \(39,\); expected \(40,\)"),
        (lambda losses, p: p * np.nan, "holds nan"),
        (lambda losses, p: 1.1 * p, "its sum 1.1"),
        (lambda losses, p: p + losses - losses.mean(), "from 0 up"),
        (lambda losses, p: np.eye(40)[losses.argmin()], "not the worst case.*the probabilities"),
        (lambda losses, p: np.eye(40)[np.argsort(losses)[-5]], "not the worst case.*an earlier answer"),
    ],
)
def test_a_wrong_answer_is_refused(answer, message):
    class Mistaken(fw.ambiguity.Reweighting):
        def worst_weights(self, losses, probabilities, radius):
            return answer(losses, probabilities)

    with pytest.raises(fw.errors.Error, match=f"Mistaken.worst_weights.*{message}"):
        fw.solve(fw.Problem(LINEAR, fw.sets.Simplex(10), COSTS, Mistaken(0.1)), engine="embedded")


def test_the_function_may_change_its_arguments():
    class InPlace(TotalVariation):
        def worst_weights(self, losses, probabilities, radius):
            probabilities[:] = super().worst_weights(losses, probabilities, radius)
            losses[:] = 0
            return probabilities

    first, second = (
        fw.solve(fw.Problem(LINEAR, fw.sets.Simplex(10), COSTS, kind(0.1)), engine="embedded")
        for kind in (TotalVariation, InPlace)
    )
    assert first.objective == second.objective


def test_a_set_that_is_not_a_dataclass_takes_a_chosen_radius():
    class Plain(fw.ambiguity.AmbiguitySet):
        default_radius = fw.ChiSquared.default_radius

        def __init__(self, radius):
            self.radius = radius

        def fit(self, scenarios, feasible):
            return fw.ChiSquared(self.size).fit(scenarios, feasible)

    plain = Plain("auto")
    first, second = (
        fw.solve(fw.Problem(LINEAR, fw.sets.Simplex(10), COSTS, each), engine="embedded")
        for each in (plain, fw.ChiSquared("auto"))
    )
    assert (first.radius, first.objective, plain.radius) == (second.radius, second.objective, "auto")


def test_an_unfinished_set_is_refused():
    class WithoutWeights(fw.ambiguity.Reweighting):
        pass

    class WithoutRadius(fw.ambiguity.AmbiguitySet):
        fit = fw.ChiSquared(0.1).fit

    with pytest.raises(TypeError, match=r"abstract method.*worst_weights"):
        WithoutWeights(0.1)
    with pytest.raises(fw.errors.InputError, match="WithoutRadius needs an attribute `radius`"):
        fw.Problem(LINEAR, fw.sets.Simplex(10), COSTS, WithoutRadius())


class Contamination(fw.ambiguity.Reweighting):
    """At most the share `cap` of the probability goes to the highest loss."""

    def __init__(self, radius, cap=0.1):
        super().__init__(radius)
        self.cap = cap

    def worst_weights(self, losses, probabilities, radius):
        share = min(radius, self.cap)
        return (1 - share) * probabilities + share * (np.arange(len(losses)) == losses.argmax())


def test_a_set_keeps_the_parameters_of_its_own_constructor_at_another_radius():
    problem = fw.Problem(LINEAR, fw.sets.Simplex(1), [[0.0], [10.0]], Contamination(0.1, cap=0.9))
    assert problem.at(0.8).oracle()([1.0]).value == pytest.approx(0.2 * 5 + 0.8 * 10)


class Bare(fw.ambiguity.AmbiguitySet):
    """Its oracle gives a value and a gradient, and nothing else."""

    class Oracle(fw.ambiguity.Oracle):
        title, estimator, exact, takes_batches = "each cost one higher", "exact", True, False

        def evaluate(self, z, rows=None, multiplier=None, smoothing=0.0):
            costs = self.data.mean_of(None) + 1
            return fw.ambiguity.Evaluation(float(costs @ z), costs)

    class Fitted(fw.ambiguity.FittedSet):
        def oracle(self, options):
            return Bare.Oracle(self.scenarios, self.feasible.shape, options.generator())

    def __init__(self, radius):
        self.radius = radius

    def fit(self, scenarios, feasible):
        return Bare.Fitted(scenarios, feasible, self.size)


def test_what_an_oracle_does_not_define_is_refused_and_not_guessed(tmp_path):
    problem = fw.Problem(LINEAR, fw.sets.Simplex(10), COSTS, Bare(1.0))
    with pytest.raises(fw.errors.UnsupportedError, match="does not define worst_case"):
        fw.worst_case(problem, fw.solve(problem))
    with pytest.raises(fw.errors.UnsupportedError, match="takes_tail"):
        fw.Problem(fw.losses.MeanCVaR(LINEAR), fw.sets.Simplex(10), COSTS, Bare(1.0))
    fw.write_report(tmp_path / "page.html", problem, fw.solve(problem))
    assert "<h2>The worst case</h2>" not in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("radius", ["0.5", "atuo", -1, np.nan])
def test_the_radius_of_any_set_is_checked(radius):
    with pytest.raises(fw.errors.InputError, match="radius"):
        fw.Problem(LINEAR, fw.sets.Simplex(10), COSTS, Bare(radius))
