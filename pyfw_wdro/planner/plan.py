"""Chooses the algorithms for a model. Every choice is an ordered list, in which the first supported entry wins."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from pyfw_wdro.algorithms.base import Algorithm, Method
from pyfw_wdro.algorithms.branch_and_bound.frank_wolfe_nodes import FrankWolfeBound
from pyfw_wdro.algorithms.branch_and_bound.gilmore_lawler import GilmoreLawlerBound
from pyfw_wdro.algorithms.branch_and_bound.linear_nodes import LinearProgramBound
from pyfw_wdro.algorithms.branch_and_bound.search import BranchAndBound, NoProof
from pyfw_wdro.algorithms.cutting_planes.method import CutsAfterStall, CuttingPlanes
from pyfw_wdro.algorithms.frank_wolfe.blockwise import BlockwiseFrankWolfe
from pyfw_wdro.algorithms.frank_wolfe.certificate import FrankWolfeCertificate
from pyfw_wdro.algorithms.frank_wolfe.decomposition_invariant import DecompositionInvariantFrankWolfe
from pyfw_wdro.algorithms.frank_wolfe.methods import (
    ActiveSetFrankWolfe,
    CorrectiveFrankWolfe,
    FrankWolfe,
    StochasticFrankWolfe,
)
from pyfw_wdro.algorithms.frank_wolfe.variance_reduced import VarianceReducedFrankWolfe
from pyfw_wdro.algorithms.heuristics.averaging import AveragedIterates
from pyfw_wdro.algorithms.heuristics.convex_parts import ConvexParts
from pyfw_wdro.algorithms.heuristics.exchange import ExchangeDescent
from pyfw_wdro.algorithms.heuristics.flips import FlipDescent
from pyfw_wdro.algorithms.heuristics.lmo_search import LmoSearch
from pyfw_wdro.algorithms.heuristics.mean_costs import MeanCostAnswer
from pyfw_wdro.algorithms.heuristics.moves import MoveSearch
from pyfw_wdro.algorithms.heuristics.rounding import FirstVertex, Rounding, StartingDecisions, VisitedVertices
from pyfw_wdro.algorithms.heuristics.tabu import TabuSearch
from pyfw_wdro.algorithms.heuristics.tidying import Tidying
from pyfw_wdro.algorithms.interior_point.method import InteriorPoint
from pyfw_wdro.algorithms.lagrangian.method import LagrangianDecomposition
from pyfw_wdro.algorithms.lbfgs import LBFGS
from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.algorithms.outer_approximation.method import OuterApproximation
from pyfw_wdro.algorithms.two_stage.extensive_form import ExtensiveForm
from pyfw_wdro.algorithms.two_stage.l_shaped import LShaped
from pyfw_wdro.algorithms.two_stage.nodes import BendersBound
from pyfw_wdro.errors import UnsupportedError, check_choice
from pyfw_wdro.planner.engines import Engine, choose_engine
from pyfw_wdro.schedules import Decay
from pyfw_wdro.sets.protocols import Unbounded, constraints_of, has_formulation, has_neighbourhood, lmo_is_mip


@dataclass(frozen=True)
class Plan:
    """The method, its engine, and the steps around it."""

    model: Model
    options: Options
    method: Method
    engine: Engine
    recipe: "Recipe"
    # The methods that came earlier in the list, each with the reason.
    passed_over: tuple[tuple[Method, str], ...]

    def steps(self) -> list[Algorithm]:
        """In the order in which they run. Choosing them may read the data."""
        choices = self.recipe(self.model, replace(self.method, engine=self.engine.name), self.options)
        return [step for candidates in choices if (step := _first_supported(self.model, candidates))]


# A recipe lists the steps around a method. Each step is a list of candidates, and is left out if none is supported.
Steps = list[list[Algorithm]]
Recipe = Callable[[Model, Method, Options], Steps]


def _relax_and_search(model: Model, method: Method, options: Options) -> Steps:
    """Solve the continuous relaxation, round it, improve the decision, and then prove it."""
    return [
        _first_decision(model, options),
        [method],
        [CutsAfterStall()],
        [Rounding()],
        *_search(model, method, options),
    ]


def _sample_first(model: Model, method: Method, options: Options) -> Steps:
    """A stochastic method is for data too large to read at once, so it goes first unless a MIP may hold it up."""
    first = _first_decision(model, options)
    sampling: Steps = [[method], [Rounding()], [AveragedIterates()]]
    if model.structure.mean_costs is not None or lmo_is_mip(model.feasible):
        return [first, *sampling, *_search(model, method, options)]
    return [*sampling, first, *_search(model, method, options)]


def _branch_and_cut(model: Model, method: Method, options: Options) -> Steps:
    """Where each LMO call would be a MIP or each cut is expensive, the cuts go straight into a tree."""
    if _first_supported(model, TWO_STAGE_SEARCHES):
        return _two_stage(model, method, options)
    first = _first_decision(model, options)
    if options.prove is False and not constraints_of(model.feasible) and not MoveSearch().unsupported(model):
        # Moves find a better decision than rounding does, and call no MIP.
        return [[MoveSearch()]]
    expensive = model.discrete and (model.uses_benders_cuts or (lmo_is_mip(model.feasible) and model.exact))
    if not expensive or not has_formulation(model.feasible) or options.prove is False:
        return [first, [method], [Rounding()], *_search(model, method, options)]
    own_tree = BranchAndBound(LinearProgramBound(), _first_supported(model, LOCAL_SEARCHES))
    if model.is_linear and not OuterApproximation().unsupported(model):
        # HiGHS then gets the problem itself, so the LMO at the mean scenario would only repeat its search.
        return [
            [StartingDecisions()],
            [OuterApproximation(fallback=[MeanCostAnswer(), own_tree])],
            [Tidying()],
        ]
    return [[StartingDecisions()], first, [OuterApproximation(fallback=[own_tree]), own_tree], [Tidying()]]


def _two_stage(model: Model, method: Method, options: Options) -> Steps:
    """Integer variables in either stage take a search, and otherwise the method is enough."""
    return [[*TWO_STAGE_SEARCHES, method], [Tidying()]]


def _alone(model: Model, method: Method, options: Options) -> Steps:
    """The method finds its own decisions and its own bound."""
    return [[method]]


def _without_search(model: Model, method: Method, options: Options) -> Steps:
    """The set is convex, so the method's point needs at most the repair of its rounding errors."""
    return [[StartingDecisions()], [method], [Rounding()]]


def _first_decision(model: Model, options: Options) -> list[Algorithm]:
    # The decision of an inner solve is never returned, so it is not worth a MIP.
    if options.is_inner and lmo_is_mip(model.feasible):
        return [MoveSearch()]
    return [MoveSearch(), MeanCostAnswer()]


def _search(model: Model, method: Method, options: Options) -> Steps:
    """What follows the relaxation."""
    inner = CorrectiveFrankWolfe(engine=method.engine)
    trees = _trees(model, inner, options)
    # The search through the LMO takes longer than a quick proof, so a tree starts it only once it turns out slow.
    has_tree = _first_supported(model, trees) is not None
    # Under a convex objective, rounding is good enough for an inner solve to tell radii apart.
    searches_lmo = not has_tree and not (options.is_inner and model.convex)
    return [
        [FrankWolfeCertificate()],
        [VisitedVertices(), FirstVertex()],
        [*LOCAL_SEARCHES, LmoSearch()] if searches_lmo else LOCAL_SEARCHES,
        [ConvexParts(inner)],
        [Tidying()],
        [*trees, NoProof()] if options.prove else trees,
    ]


def _trees(model: Model, inner: CorrectiveFrankWolfe, options: Options) -> list[Algorithm]:
    # An estimated objective cannot be proved, so where local search finds the decision, a tree is not worth its time.
    decomposes = model.uses_benders_cuts or model.subproblems is not None
    needless = not model.exact and not decomposes and has_neighbourhood(model.feasible)
    if options.prove is False or (needless and not options.prove):
        return []
    bounds = [GilmoreLawlerBound(), LinearProgramBound(), FrankWolfeBound(inner)]
    late_search = None if _first_supported(model, LOCAL_SEARCHES) else LmoSearch()
    return [*TWO_STAGE_SEARCHES, *(BranchAndBound(bound, late_search=late_search) for bound in bounds)]


TWO_STAGE_SEARCHES: list[Algorithm] = [ExtensiveForm(), BranchAndBound(BendersBound())]
LOCAL_SEARCHES: list[Algorithm] = [TabuSearch(), ExchangeDescent(), FlipDescent()]

ENTRIES: list[tuple[Method, Recipe]] = [
    (LBFGS(), _relax_and_search),
    (LagrangianDecomposition(), _alone),
    (LShaped(), _two_stage),
    (BlockwiseFrankWolfe(), _relax_and_search),
    (InteriorPoint(), _without_search),
    (CuttingPlanes(), _branch_and_cut),
    (VarianceReducedFrankWolfe(), _relax_and_search),
    (CorrectiveFrankWolfe(), _relax_and_search),
    (
        StochasticFrankWolfe(
            name="momentum", title="stochastic Frank-Wolfe with momentum", momentum=Decay(4, 8, 2 / 3)
        ),
        _sample_first,
    ),
    # The momentum method takes whatever is left, so these run only by name.
    (StochasticFrankWolfe(name="stochastic", title="stochastic Frank-Wolfe"), _sample_first),
    (FrankWolfe(name="plain", title="Frank-Wolfe"), _relax_and_search),
    (FrankWolfe(name="lazy", title="lazy Frank-Wolfe", engines=("julia",)), _relax_and_search),
    (ActiveSetFrankWolfe(name="away", title="away-step Frank-Wolfe"), _relax_and_search),
    (ActiveSetFrankWolfe(name="pairwise", title="pairwise Frank-Wolfe"), _relax_and_search),
    (ActiveSetFrankWolfe(name="blended_pairwise", title="blended pairwise Frank-Wolfe"), _relax_and_search),
    (ActiveSetFrankWolfe(name="blended", title="blended conditional gradients"), _relax_and_search),
    (
        FrankWolfe(name="block_coordinate", title="block-coordinate Frank-Wolfe", engines=("julia",)),
        _relax_and_search,
    ),
    (DecompositionInvariantFrankWolfe(), _relax_and_search),
]


def plan(model: Model, options: Options, warm: bool = False) -> Plan:
    """Reads no data and starts no engine. Raises `UnsupportedError`, with the reason, if the options do not fit."""
    named = named_method(options)
    entries = [(method, recipe) for method, recipe in ENTRIES if named in (None, method)]
    passed_over: list[tuple[Method, str]] = []
    for method, recipe in entries:
        if reason := method.unsupported(model) or (None if named else _unsuited(method, model, options)):
            passed_over.append((method, reason))
            continue
        method = method.configured(model, options, warm)
        return Plan(
            model, options, method, choose_engine(method, options, model.feasible), recipe, tuple(passed_over)
        )
    raise UnsupportedError(passed_over[0][1])


def named_method(options: Options) -> Method | None:
    """The method that the user named, or None under `method="auto"`."""
    methods = {method.name: method for method, _ in ENTRIES}
    check_choice("method", options.method, ("auto", *methods))
    return methods.get(options.method)


def _unsuited(method: Method, model: Model, options: Options) -> str | None:
    # Whoever names Julia or a step rule wants a Frank-Wolfe method, if the set has an LMO at all.
    wants_frank_wolfe = options.engine == "julia" or options.step is not None
    if wants_frank_wolfe and "julia" not in method.engines and not isinstance(model.feasible, Unbounded):
        return "it takes neither a step rule nor the julia engine"
    return method.unsuited(model)


def _first_supported(model: Model, candidates: list[Algorithm]) -> Algorithm | None:
    return next((each for each in candidates if not each.unsupported(model)), None)
