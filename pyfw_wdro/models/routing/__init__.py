"""Routing under uncertain demand."""

from pyfw_wdro.models.routing.network import Routing

__all__ = ["Routing"]
