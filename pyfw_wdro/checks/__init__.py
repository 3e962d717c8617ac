"""One call that tests a user's own LMO or loss."""

from pyfw_wdro.checks.lmo import check_lmo
from pyfw_wdro.checks.loss import check_loss

__all__ = ["check_lmo", "check_loss"]
