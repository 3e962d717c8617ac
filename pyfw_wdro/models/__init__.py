"""Ready-made problems: each is a loss and a set."""

from pyfw_wdro.models.facility import Facilities
from pyfw_wdro.models.portfolio import portfolios
from pyfw_wdro.models.power import PowerSystem
from pyfw_wdro.models.routing import Routing
from pyfw_wdro.models.traffic import Roads

__all__ = ["Facilities", "PowerSystem", "Roads", "Routing", "portfolios"]
