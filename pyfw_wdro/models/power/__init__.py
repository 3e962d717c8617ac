"""Unit commitment under uncertain demand."""

from pyfw_wdro.models.power.system import PowerSystem

__all__ = ["PowerSystem"]
