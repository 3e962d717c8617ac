"""Lets a model's `problem` take a rule for its weights, although the model itself works with numbers."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from pyfw_wdro.problem import Problem
from pyfw_wdro.weights.rules import rules_in

P = ParamSpec("P")


def taking_rules(build: Callable[P, Problem]) -> Callable[P, Problem]:
    """`build` has a parameter `weights`. A rule given for it is held back, and applied to the finished problem."""
    signature = inspect.signature(build)

    @wraps(build)
    def with_rules(*arguments: P.args, **options: P.kwargs) -> Problem:
        given = signature.bind(*arguments, **options)
        weights = given.arguments.get("weights")
        if not any(rules_in(weights)):
            return build(*arguments, **options)
        given.arguments["weights"] = None
        return build(*given.args, **given.kwargs).weighted(weights)

    return with_rules
