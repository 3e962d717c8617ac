"""Robust learning. The estimators load scikit-learn on first use, and `TorchLoss` and `robustify` PyTorch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyfw_wdro.learn.decisions import Newsvendor, Portfolio, Weber
    from pyfw_wdro.learn.linear import LinearRegression, LinearSVC, LogisticRegression, QuantileRegression
    from pyfw_wdro.learn.torch_loss import TorchLoss
    from pyfw_wdro.learn.training import robustify

__all__ = [
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "Newsvendor",
    "Portfolio",
    "QuantileRegression",
    "TorchLoss",
    "Weber",
    "robustify",
]

_MODULES = {
    "LinearRegression": "linear",
    "LinearSVC": "linear",
    "LogisticRegression": "linear",
    "Newsvendor": "decisions",
    "Portfolio": "decisions",
    "QuantileRegression": "linear",
    "TorchLoss": "torch_loss",
    "Weber": "decisions",
    "robustify": "training",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        raise ModuleNotFoundError(
            f'{name} needs torch: pip install ".[torch]" in the clone.', name="torch"
        ) from None
