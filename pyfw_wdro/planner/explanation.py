"""A plan in words."""

from pyfw_wdro.algorithms.model import Model
from pyfw_wdro.algorithms.options import Options
from pyfw_wdro.planner.joint_multiplier import JointMultiplier
from pyfw_wdro.planner.maximisation import Maximisation
from pyfw_wdro.planner.model import model_of, oracles_of
from pyfw_wdro.planner.plan import plan
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import figure, tabulated


class Explanation(str):
    """Text that a console or a notebook shows as it is, without quotes."""

    def __repr__(self) -> str:
        return str(self)


def explained(problem: Problem, options: Options, warm: bool) -> Explanation:
    """The same choices as `solve_once` makes. It reads the data, but runs no algorithm and starts no engine."""
    rows = []
    if maximisation := Maximisation.asked_for(problem):
        problem, options = maximisation.apply(problem, options)
        rows.append(
            ("transform", "the gain is maximised by minimising its negative, which the rows below describe")
        )
    if problem.awaits_weights:
        rows.append(
            ("weights", "chosen on a rolling origin, from many solves; this is the plan without them")
        )
    if problem.radius_rule:
        rule, problem = type(problem.radius_rule).__name__, problem.at(problem.default_radius)
        rows.append(("radius", f"chosen by {rule} from many solves; this is the plan at {problem.radius:g}"))
    oracles = oracles_of(problem, options)
    model = model_of(problem, oracles, options)
    joint = JointMultiplier.asked_for(problem, oracles.descended, options)
    if joint:
        model, _ = joint.apply(model, None)
        rows.append(("transform", f"the multiplier λ is a variable of the method, in [0, {joint.upper:.4g}]"))
    chosen = plan(model, options, warm)
    rows += [
        ("objective", _objective(problem, model)),
        ("oracle", f"{oracles.descended.estimator}: {oracles.descended.title}"),
        ("method", f"{chosen.method.name}: {chosen.method.title}"),
        *(("passed over", f"{method.name}: {reason}") for method, reason in chosen.passed_over),
        ("engine", f"{chosen.engine.name}: {chosen.engine.reason}"),
        *((f"step {number}", step.describe()) for number, step in enumerate(chosen.steps(), start=1)),
    ]
    return Explanation(tabulated(rows))


def _objective(problem: Problem, model: Model) -> str:
    data = problem.data
    over = f"{data.count:,} scenarios"
    if data.given_weights is not None:
        over = f"{data.count:,} weighted scenarios (effective sample size {figure(data.effective_count, 3)})"
    if problem.is_robust:
        over = (
            f"the worst case of {type(problem.ambiguity).__name__} at radius {problem.radius:g} around {over}"
        )
    curvature = "convex" if model.convex else "not known to be convex"
    return f"{model.name}, over {over}; {curvature}, on a {'discrete' if model.discrete else 'convex'} set"
