"""Facility location with uncertain demand."""

from pyfw_wdro.models.facility.sites import Facilities

__all__ = ["Facilities"]
