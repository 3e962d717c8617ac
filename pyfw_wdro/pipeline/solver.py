"""One solve at a known radius: picks the oracle and the method from what the problem declares."""

from dataclasses import dataclass

from pyfw_wdro.algorithms.table import Settings, choose_method, make_plan
from pyfw_wdro.arrays import check_count, check_number
from pyfw_wdro.clock import Clock
from pyfw_wdro.errors import InputError, UnsupportedError, check_choice
from pyfw_wdro.pipeline.priced import has_prices
from pyfw_wdro.pipeline.robust import solve_problem
from pyfw_wdro.pipeline.structure import is_linear_program
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, Result
from pyfw_wdro.schedules import GrowingBatch

_DEFAULT_BATCH = GrowingBatch(128, 128)  # scenarios, where a stochastic method meets a sampled oracle


@dataclass(frozen=True, kw_only=True)
class Options(Settings):
    """What `solve` adds to the settings of `minimize`."""

    estimator: str = "auto"
    multiplier: str = "eliminated"
    multiplier_bound: float | None = None
    samples: int | None = None
    seed: int | None = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("multiplier", self.multiplier, ("eliminated", "joint"))
        if self.seed is not None:
            check_count("seed", self.seed, least=0)
        if self.multiplier_bound is not None:
            check_number("multiplier_bound", self.multiplier_bound)
            if self.multiplier != "joint":
                raise InputError("multiplier_bound applies only to multiplier='joint'.")


def solve_once(
    problem: Problem, options: Options, start: ActiveSet | None, time_limit: float | None
) -> Result:
    clock = Clock(time_limit)
    feasible, loss, geometry = problem.domain, problem.data.loss, problem.binding_geometry
    if options.multiplier == "joint" and problem.weigher:
        raise UnsupportedError("multiplier='joint' needs a Wasserstein ball.")
    joint = options.multiplier == "joint" and geometry is not None
    smooth = joint or problem.smooths(options.estimator)
    oracle = problem.build_oracle(
        problem.weigher or (problem.geometry if smooth else geometry),
        options.estimator,
        options.samples,
        options.seed,
        smooth=smooth,
    )
    oracle.check_budget()
    batch = options.batch
    if batch and (batch.start >= problem.data.count or not oracle.takes_batches):
        batch = None
    noise = "batch_size" if batch else f"sampling (estimator={oracle.estimator!r})" if oracle.noisy else None
    if options.method == "bundle" and oracle.entropic:
        raise UnsupportedError(
            "method='bundle' solves the unsmoothed problem; leave out epsilon and multiplier."
        )
    linear = bool(feasible.convex) and is_linear_program(problem) and feasible.formulation() is not None
    cornered = not oracle.entropic and (
        loss.costly > 0 or feasible.curved or (oracle.exact and (feasible.costly or linear))
    )
    nonconvex = None if loss.convex else loss.name
    method = choose_method(
        options.method,
        feasible,
        noise,
        nonconvex,
        options.free and not joint,
        cornered,
        has_prices(problem) and not smooth,
    )
    if method.stochastic and options.batch is None and not oracle.exact:
        batch = _DEFAULT_BATCH
    ceiling = (options.multiplier_bound or problem.multiplier_bound) if joint else None
    plan = make_plan(method, options, bool(start), feasible)
    return solve_problem(problem, oracle, plan, batch, ceiling, start, clock, options.seed)
