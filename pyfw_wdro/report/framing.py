"""What a command knows about its problem that the problem does not hold, and that changes how figures are told."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pyfw_wdro.result import Result
from pyfw_wdro.validation.comparison import Comparison, in_gains


@dataclass(frozen=True)
class Framing:
    """How to tell a problem's figures in the user's terms.

    Attributes
    ----------
    origin
        The scenarios are a sample that the user "supplied", were "generated" from an assumed noise, or are the whole
        of a "stated" distribution.
    caveats
        Sentences on what was assumed or left out, which stand above every figure.
    gain
        What the user's numbers are, such as "return", if the command negated them in order to minimise.
    values
        A sentence on what an entry of the decision means.
    start
        The node at which a tour is listed first.
    """

    origin: Literal["supplied", "generated", "stated"] = "supplied"
    caveats: Sequence[str] = ()
    gain: str | None = None
    values: str = ""
    start: Hashable | None = None

    @property
    def scenarios(self) -> str:
        """What to call those that the problem was solved on."""
        return f"{'training' if self.origin == 'supplied' else self.origin} scenarios"

    @property
    def sign_notes(self) -> tuple[str, ...]:
        """The note that figures need wherever they stay negated."""
        return (f"Figures are losses: minus the {self.gain}, in the file's units.",) if self.gain else ()

    def told(self, comparison: Comparison) -> Comparison:
        """`comparison` in the user's sign."""
        if self.gain is None:
            return comparison
        notes = tuple(note for note in comparison.robust.notes if note not in self.sign_notes)
        return in_gains(replace(comparison, robust=replace(comparison.robust, notes=notes)), self.gain)

    def rows(self, result: Result) -> list[tuple[str, str]]:
        """The lines of the summary. Those on generated scenarios say so."""
        if self.origin != "generated":
            return result.rows()
        rows = []
        for label, text in result.rows():
            if label == "empirical":
                rows.append((label, f"{result.empirical:.8g} on the {self.scenarios}"))
            elif label == "expected" and result.held_out:
                rows.append(
                    (label, f"{text}; the scenarios are generated, so it holds only if --noise is right")
                )
            else:
                rows.append((label, text))
        return rows
