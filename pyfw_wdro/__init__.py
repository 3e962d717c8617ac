"""Wasserstein distributionally robust decisions over any set with a linear minimisation oracle."""

from pyfw_wdro import bridge, constraints, errors, losses, schedules, sets
from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.api import minimize, solve
from pyfw_wdro.checks import check_lmo, check_loss
from pyfw_wdro.problem import Problem
from pyfw_wdro.result import ActiveSet, Lottery, Progress, Result, Status

__all__ = [
    "ActiveSet",
    "Lottery",
    "Problem",
    "Progress",
    "Result",
    "Status",
    "Wasserstein",
    "bridge",
    "check_lmo",
    "check_loss",
    "constraints",
    "errors",
    "losses",
    "minimize",
    "schedules",
    "sets",
    "solve",
]
