"""The sentences in which the commands on instances say where their numbers came from."""

from pathlib import Path

from pyfw_wdro.result import Sense


def noise_reading(noise: float | None) -> list[str]:
    """For a `--noise` that shapes the ball, and draws nothing."""
    if not noise:
        return []
    return [f"The uncertainty is assumed and not observed: --noise gives each number {_spread(noise)}."]


def draws_reading(noise: float | None, count: int, seed: int, numbers: str) -> list[str]:
    """For a `--noise` that draws the scenarios. `numbers` names what varies, such as 'demand'."""
    if not noise:
        return []
    scenarios = "The scenario is" if count == 1 else f"The {count:,} scenarios are"
    return [
        f"{scenarios} generated and not observed: --noise drew each {numbers} with "
        f"{_spread(noise)} (log-normal, seed {seed}). "
        "The decision and its cost to expect rest on that assumption."
    ]


def model_reading(file: Path, sense: Sense, is_forced: bool, *clauses: str) -> str:
    """A model file with its sense, which `is_forced` by `--maximize` or is the file's own."""
    verb = "minimised" if sense == "min" else "maximised, as --maximize asks" if is_forced else "maximised"
    return f"{file}: {'; '.join([*clauses, verb])}."


def _spread(noise: float) -> str:
    return f"a standard deviation of {100 * noise:g}% of its size"
