"""Two-stage programs in the SMPS format of Birge, Dempster, Gassmann, Gunn, King and Wallace (1987)."""

from pyfw_wdro.io.smps.reader import read_smps

__all__ = ["read_smps"]
