"""Finds the three files of an SMPS program, and reads them."""

from functools import partial
from os import PathLike
from pathlib import Path

from pyfw_wdro.errors import InputError
from pyfw_wdro.files import File
from pyfw_wdro.io.instances import brief_errors
from pyfw_wdro.io.linear_model import named_table
from pyfw_wdro.io.smps.core import read_core
from pyfw_wdro.io.smps.stoch import read_stoch
from pyfw_wdro.io.smps.time import read_time
from pyfw_wdro.models.two_stage.program import TwoStage
from pyfw_wdro.scenarios.tabular.layout import Layout

_SUFFIXES = {"time": (".tim", ".time"), "stoch": (".sto", ".stoch")}


def read_smps(core_file: File, *, time_file: File | None = None, stoch_file: File | None = None) -> TwoStage:
    r"""Read a two-stage program in the SMPS format, with its scenarios and their probabilities.

    The stoch file may have INDEP, BLOCKS and SCENARIOS sections. More than two stages are refused.

    Parameters
    ----------
    core_file
        The model, in the MPS format. Its name usually ends in .cor, .core or .mps. Each file may be gzipped.
    time_file
        The stages. By default, the file beside the core that has its name and ends in .tim or .time.
    stoch_file
        The random numbers. By default, the file beside the core that has its name and ends in .sto or .stoch.

    Returns
    -------
    TwoStage
        Its `problem` method takes the file's own scenarios by default, and `sample` draws some.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("buy.cor").write_text(
    ...     "ROWS\n N COST\n G NEED\nCOLUMNS\n NOW COST 2 NEED 1\n LATER COST 5 NEED 1\nRHS\n RHS NEED 6\nENDATA\n"
    ... )
    >>> _ = Path("buy.tim").write_text("TIME\nPERIODS\n NOW COST T1\n LATER NEED T2\nENDATA\n")
    >>> _ = Path("buy.sto").write_text("STOCH\nINDEP DISCRETE\n RHS NEED 4 T2 0.5\n RHS NEED 8 T2 0.5\nENDATA\n")
    >>> result = fw.solve(fw.read_smps("buy.cor").problem())
    >>> result.objective, result.chosen
    (16.0, {'NOW': 8.0})
    """
    return smps_program(core_file, time_file, stoch_file, Layout())


@brief_errors()
def smps_program(
    core_file: File, time_file: File | None, stoch_file: File | None, layout: Layout, maximize: bool = False
) -> TwoStage:
    """`read_smps`, for a program whose tables have this `layout`. With `maximize` the core's own sense is ignored."""
    for given in (core_file, *filter(None, (time_file, stoch_file))):
        if not isinstance(given, str | PathLike):
            raise InputError(f"read_smps takes the paths of files, not {type(given).__name__}.")
    path = Path(core_file)
    for kind, suffixes in _SUFFIXES.items():
        if _unzipped(path).suffix.lower() in suffixes:
            raise InputError(
                f"{path} is the {kind} file. Pass the core file, which ends in .cor, .core or .mps."
            )
    core = read_core(path, _unzipped(path).stem, maximize)
    periods = read_time(companion(path, "time", time_file), core)
    distribution = read_stoch(companion(path, "stoch", stoch_file), core, periods)
    # A core may hold any number in the place of a random one, so its signs say nothing about a table.
    return TwoStage(
        core.statement,
        periods.first_variables,
        partial(named_table, layout),
        distribution,
        anchors=core.anchors,
        check_signs=False,
    )


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def companion(core: Path, kind: str, given: File | None) -> Path:
    """The core's time or stoch file, unless one is `given`.

    Letter case counts only where several files differ in nothing else.
    """
    if given:
        return Path(given)
    stem = _unzipped(core).stem
    wanted = {f"{stem}{suffix}{packed}".lower() for suffix in _SUFFIXES[kind] for packed in ("", ".gz")}
    found = sorted(path for path in core.parent.glob("*") if path.name.lower() in wanted)
    found = [path for path in found if path.name.startswith(stem)] or found
    if len(found) == 1:
        return found[0]
    option = f"{kind}_file (--{kind}-file)"
    if found:
        raise InputError(f"Both {found[0]} and {found[1]} could be the {kind} file. Name one as {option}.")
    raise InputError(
        f"{core} has no {kind} file beside it, such as {stem}{_SUFFIXES[kind][0]}. Name it as {option}. A model "
        "that has none is split with read_model(file).two_stage(), or with a table and --first-stage."
    )
