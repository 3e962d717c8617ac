"""The names of the months in the languages of Western Europe. A spreadsheet writes them in its user's."""

import unicodedata
from functools import cache

# The first name is the one that `%b` reads.
_NAMES = (
    "jan january januar januari janner janvier janeiro enero gennaio",
    "feb february februar februari fevrier fevereiro febrero febbraio",
    "mar march marz mrz maart mrt mars marco marzo",
    "apr april avril abril aprile",
    "may mai mei maio mayo maggio",
    "jun june juni juin junho junio giugno",
    "jul july juli juillet julho julio luglio",
    "aug august augustus aout agosto",
    "sep september septembre setembro septiembre settembre",
    "oct october oktober octobre outubro octubre ottobre",
    "nov november novembre novembro noviembre",
    "dec december dezember decembre dezembro diciembre dicembre",
)
_SHORTEST = 3  # letters of an abbreviation


def month_of(word: str) -> str | None:
    """'mar' for 'March', 'Mär' or 'mars'. None for any other word, and for 'jui', which may be June or July."""
    letters = unicodedata.normalize("NFD", word.casefold())
    months = _starts().get("".join(each for each in letters if not unicodedata.combining(each)), set())
    return min(months) if len(months) == 1 else None


@cache
def _starts() -> dict[str, set[str]]:
    months: dict[str, set[str]] = {}
    for names in map(str.split, _NAMES):
        for name in names:
            for length in range(_SHORTEST, len(name) + 1):
                months.setdefault(name[:length], set()).add(names[0])
    return months
