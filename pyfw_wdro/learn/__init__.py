"""Robust learning. The estimators load scikit-learn on first use, and `TorchLoss` and `robustify` PyTorch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyfw_wdro.learn.criterion import robustify
    from pyfw_wdro.learn.decisions import Newsvendor, Portfolio, Weber
    from pyfw_wdro.learn.linear import LinearRegression, LinearSVC, LogisticRegression, QuantileRegression
    from pyfw_wdro.learn.torch_loss import TorchLoss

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

_HOMES = {"robustify": "criterion", "TorchLoss": "torch_loss"} | dict.fromkeys(
    ("Newsvendor", "Portfolio", "Weber"), "decisions"
)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'linear')}"), name)
    except ModuleNotFoundError as error:
        extra = "torch" if error.name == "torch" else "learn"
        raise ModuleNotFoundError(
            f'{name} needs {error.name}: pip install ".[{extra}]" in the clone.', name=error.name
        ) from None
