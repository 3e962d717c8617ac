"""Ready-made problems. Each field has a folder with its own loss, set and kernels."""

from pyfw_wdro.models.facility import Facilities
from pyfw_wdro.models.linear import ChanceRows, LinearModel
from pyfw_wdro.models.portfolio import portfolios
from pyfw_wdro.models.power import PowerSystem
from pyfw_wdro.models.routing import Routing
from pyfw_wdro.models.traffic import Roads
from pyfw_wdro.models.two_stage.program import TwoStage
from pyfw_wdro.models.two_stage.value import StochasticValue

__all__ = [
    "ChanceRows",
    "Facilities",
    "LinearModel",
    "PowerSystem",
    "Roads",
    "Routing",
    "StochasticValue",
    "TwoStage",
    "portfolios",
]
