"""FrankWolfe.jl and Julia LMOs from Python. Julia starts at the first call that needs it."""

from pyfw_wdro.bridge.calls import include
from pyfw_wdro.bridge.lmos import BUILT_IN, SpanningTrees, lmo
from pyfw_wdro.bridge.runtime import available

__all__ = ["BUILT_IN", "SpanningTrees", "available", "include", "lmo"]
