"""Wasserstein distributionally robust decisions over any set with a linear minimisation oracle."""

from pyfw_wdro import bridge, constraints, errors, losses, models, schedules, sets
from pyfw_wdro.ambiguity import Wasserstein
from pyfw_wdro.api import minimize, solve
from pyfw_wdro.checks import check_lmo, check_loss
from pyfw_wdro.formats.orlib import read_orlib
from pyfw_wdro.formats.tntp import read_tntp, write_flows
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
    "models",
    "read_orlib",
    "read_tntp",
    "schedules",
    "sets",
    "solve",
    "write_flows",
]
