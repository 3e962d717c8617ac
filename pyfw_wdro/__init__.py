"""Wasserstein distributionally robust decisions over any set with a linear minimisation oracle."""

from pyfw_wdro import bridge, constraints, errors, learn, losses, models, schedules, sets, weights
from pyfw_wdro.ambiguity import (
    MMD,
    ChiSquared,
    Confidence,
    CrossValidation,
    KullbackLeibler,
    Moments,
    Superquantile,
    Wasserstein,
)
from pyfw_wdro.api import backtest, compare, explain, minimize, solve
from pyfw_wdro.checks import check_lmo, check_loss
from pyfw_wdro.io.export import export
from pyfw_wdro.io.linear_model import read_model
from pyfw_wdro.io.orlib import read_orlib
from pyfw_wdro.io.pglib import read_pglib
from pyfw_wdro.io.saved import load
from pyfw_wdro.io.smps import read_smps
from pyfw_wdro.io.table import read_table
from pyfw_wdro.io.tntp import read_tntp, write_flows
from pyfw_wdro.io.tsplib import read_tsplib
from pyfw_wdro.problem import Problem
from pyfw_wdro.report import plots
from pyfw_wdro.report.page import write_report
from pyfw_wdro.result import ActiveSet, HeldOut, Lottery, Progress, Result, Status, WeightSetting
from pyfw_wdro.scenarios.shards import Shards
from pyfw_wdro.validation.backtest.record import Backtest
from pyfw_wdro.validation.comparison import Comparison
from pyfw_wdro.validation.worst_case import WorstCase, worst_case

__all__ = [
    "MMD",
    "ActiveSet",
    "Backtest",
    "ChiSquared",
    "Comparison",
    "Confidence",
    "CrossValidation",
    "HeldOut",
    "KullbackLeibler",
    "Lottery",
    "Moments",
    "Problem",
    "Progress",
    "Result",
    "Shards",
    "Status",
    "Superquantile",
    "Wasserstein",
    "WeightSetting",
    "WorstCase",
    "backtest",
    "bridge",
    "check_lmo",
    "check_loss",
    "compare",
    "constraints",
    "errors",
    "explain",
    "export",
    "learn",
    "load",
    "losses",
    "minimize",
    "models",
    "plots",
    "read_model",
    "read_orlib",
    "read_pglib",
    "read_smps",
    "read_table",
    "read_tntp",
    "read_tsplib",
    "schedules",
    "sets",
    "solve",
    "weights",
    "worst_case",
    "write_flows",
    "write_report",
]
