"""Traffic assignment on a road network."""

from pyfw_wdro.models.traffic.roads import Roads

__all__ = ["Roads"]
