"""The headings and labels that say what a row or a column is for. A heading alone never removes numbers."""

import re
from collections.abc import Hashable
from functools import lru_cache

_SEPARATE_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")

DATE = re.compile(r"(.* )?(dates?|datetime|timestamp|datum|fecha)|(date|timestamp) .*")
TIME = re.compile(
    rf"{DATE.pattern}|time|time of day|when|uhrzeit|year|quarter|month|week|day|hour|period|(year|day) of \w+"
)
UNITS = ("year", "quarter", "month", "week", "day", "hour")
_NUMBERING = re.compile(r"|unnamed \d+|index|id|scenarios?|scenario (id|no|number|name)")
# What the rows of a long table are about.
ITEM = re.compile(
    r"(tickers?|symbol|asset|stock|security|instrument|permno|isin|cusip|edge|link|arc|segment|variable|item"
    r"|product|customer)( ?(id|name|code))?"
)
TAIL = re.compile(r"(from|source|src|tail|start|origin|init)( ?node)?( ?id)?|a ?node|u")
HEAD = re.compile(r"(to|target|dst|head|end|destination|dest|term)( ?node)?( ?id)?|b ?node|v")
KEY = re.compile(r"key")
NAME = re.compile(r"(.* )?(id|name|label|code)|notes?|comments?|remarks?|description")
_PROBABILITY = re.compile(r"(scenario )?(probability|probabilities|prob|probs|likelihood)")
_WEIGHT = re.compile(r"(scenario )?weights?|p")
TOTAL = re.compile(r"(grand |sub ?)?totals?|sum|summe|gesamt|all")
STATISTIC = re.compile(r"mean|average|avg|median|min(imum)?|max(imum)?|std( dev)?|stdev|count")
_LABEL = re.compile(
    "|".join(each.pattern for each in (TIME, _NUMBERING, ITEM, TAIL, HEAD, KEY, NAME, _PROBABILITY, _WEIGHT))
)
# The fields of a quote, and those that give its price, from the most to the least suitable.
QUOTE_FIELDS = frozenset({"open", "high", "low", "close", "adj close", "adjusted", "volume"})
PRICES = ("adj close", "adjusted close", "adjusted", "close", "price", "prc")
RETURNS = ("return", "returns", "ret")

# 'NA' may also be a name, so only a column or a row that holds nothing else counts as missing.
_GAP_MARK = re.compile(r"|n\.?/?a\.?|nan|nat|null|none|missing|<na>|[-–—.?]+|#[a-z].*", re.IGNORECASE)
_MISSING_NAME = re.compile(r"|n/a|nan|null|-+|[-+]?inf|#n/a|#\S+[!?]", re.IGNORECASE)


def words_of(heading: Hashable | None) -> str:
    """'TradeDate' and 'trade_date' are both 'trade date'. pandas pads a heading of several levels with ''."""
    if isinstance(heading, tuple):
        heading = " ".join(map(str, heading))
    return _words("" if heading is None else str(heading))


@lru_cache(maxsize=2**15)
def _words(text: str) -> str:
    return _SEPARATE_WORDS.sub(" ", text).strip().casefold()


def is_index(heading: Hashable | None) -> bool:
    """Whether `heading` is usual for a column that counts or dates the rows."""
    words = words_of(heading)
    if not words:
        return heading in ("", "#")
    return bool(TIME.fullmatch(words) or _NUMBERING.fullmatch(words))


def is_item(heading: Hashable | None) -> bool:
    """Whether `heading` is usual for a column that says which asset, edge or variable a row is about."""
    return any(pattern.fullmatch(words_of(heading)) for pattern in (ITEM, TAIL, HEAD))


def is_probability(heading: Hashable | None) -> bool:
    return bool(_PROBABILITY.fullmatch(words_of(heading)))


def may_be_weight(heading: Hashable | None) -> bool:
    """Whether `heading` is usual for the weights of the rows. 'weight' may also be that of an edge or an item."""
    return is_probability(heading) or bool(_WEIGHT.fullmatch(words_of(heading)))


def is_label(heading: Hashable | None) -> bool:
    """Whether `heading` is usual for a column of any kind that is no part of a scenario."""
    return bool(_LABEL.fullmatch(words_of(heading))) and heading is not None


def is_gap_mark(cell: str) -> bool:
    """Whether `cell` is empty, or a usual mark for a missing value."""
    return bool(_GAP_MARK.fullmatch(cell))


def is_missing_name(cell: str) -> bool:
    """Whether `cell` marks a gap where a name should stand. 'NA' and 'None' may be names."""
    return bool(_MISSING_NAME.fullmatch(cell))
