"""Linear and mixed-integer models that users bring from a file or a modelling library."""

from pyfw_wdro.models.linear.chance_rows import ChanceRows
from pyfw_wdro.models.linear.model import LinearModel
from pyfw_wdro.models.linear.model_set import ModelSet

__all__ = ["ChanceRows", "LinearModel", "ModelSet"]
