"""HiGHS's reader of MPS and LP files."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pyfw_wdro.arrays import Array
from pyfw_wdro.clock import first_use
from pyfw_wdro.errors import InputError
from pyfw_wdro.linear.formulation import Formulation, Rows

DROPPED = 1e-12  # HiGHS drops a coefficient of this size or less, and allows no lower setting
_OPTIONS = {
    "log_to_console": False,
    "small_matrix_value": DROPPED,
    "large_matrix_value": math.inf,
    "infinite_cost": math.inf,
    "infinite_bound": math.inf,
}


@dataclass(frozen=True)
class Parsed:
    """A model's numbers, with the rows and columns in the order of the file."""

    formulation: Formulation
    costs: Array
    constant: float


def parse(text: str, suffix: str) -> Parsed:
    """The model that HiGHS reads from `text`, which is ASCII in the format of `suffix`, '.mps' or '.lp'.

    HiGHS skips or misreads much that is malformed, so the text must have been checked.
    """
    highspy = first_use("highspy")
    highs = highspy.Highs()
    for name, value in _OPTIONS.items():
        highs.setOptionValue(name, value)
    with tempfile.TemporaryDirectory() as folder:
        file, log = Path(folder, f"model{suffix}"), Path(folder, "log.txt")
        file.write_text(text, encoding="ascii")
        highs.setOptionValue("log_file", str(log))
        status = highs.readModel(str(file))
        # This closes the log.
        highs.setOptionValue("log_file", "")
        if status == highspy.HighsStatus.kError:
            errors = [line for line in log.read_text(errors="replace").splitlines() if "ERROR" in line]
            raise InputError(f"HiGHS cannot read the model. {' '.join(errors[:1])}")
    return _parsed(highs.getLp(), highspy.HighsVarType.kInteger)


def _parsed(program: Any, integer_type: Any) -> Parsed:
    matrix, count = program.a_matrix_, program.num_col_
    rows = Rows(
        np.array(matrix.index_, int),
        np.repeat(np.arange(count), np.diff(matrix.start_)),
        np.array(matrix.value_, float),
        np.array(program.row_lower_, float),
        np.array(program.row_upper_, float),
    )
    # The list of types is empty when no variable is integer.
    integer = np.array([kind == integer_type for kind in program.integrality_] or [False] * count, bool)
    lower, upper = np.array(program.col_lower_, float), np.array(program.col_upper_, float)
    return Parsed(
        Formulation(lower, upper, integer, [rows]), np.array(program.col_cost_, float), program.offset_
    )
