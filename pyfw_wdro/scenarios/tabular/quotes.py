"""Tables of quotes, as yfinance and brokers give them: an open, a high, a low, a close and a volume for each asset."""

import re
from collections.abc import Hashable
from dataclasses import replace

from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.table import listed
from pyfw_wdro.scenarios.tabular import words
from pyfw_wdro.scenarios.tabular.layout import Expected, Layout
from pyfw_wdro.scenarios.tabular.sheet import Sheet

_FIELD = r"(?:adj[ ._]?close|adjusted|open|high|low|close|volume)"
_JOINED = re.compile(rf"({_FIELD})[ ._](.+)|(.+?)[ ._]({_FIELD})", re.IGNORECASE)
_FEWEST_FIELDS = 3  # 'high' and 'low' alone may be the names of anything


def closing_prices(sheet: Sheet, layout: Layout, expected: Expected) -> Sheet:
    """One column for each asset, if the headings are pairs of a field and an asset. Any other sheet is unchanged."""
    pairs = {
        place: pair
        for place, column in enumerate(sheet.columns)
        if (pair := _field_and_asset(column.heading))
    }
    fields = {words.words_of(field): field for field, _ in pairs.values()}
    wanted = words.PRICES if layout.value is None else (words.words_of(layout.value),)
    chosen = next((field for field in wanted if field in fields), None)
    is_known = any(expected.knows(sheet.columns[place].heading) for place in pairs)
    if chosen is None or len(fields) < _FEWEST_FIELDS or is_known or len(pairs) == expected.width:
        return sheet
    assets = {place: asset for place, (field, asset) in pairs.items() if words.words_of(field) == chosen}
    if len(assets) == 1 and expected.assets:
        raise _one_stock(list(fields.values()))
    columns = [
        replace(column, heading=assets[place]) if place in assets else column
        for place, column in enumerate(sheet.columns)
        if place in assets or place not in pairs
    ]
    others = [field for name, field in fields.items() if name != chosen]
    return replace(sheet, columns=columns).noting(
        f"took each asset's {fields[chosen]!r}, and left out {listed(others, 6)}"
    )


def check_not_one_stock(headings: list[Hashable]) -> None:
    """Refuse columns of assets that are the fields of one quote."""
    fields = [str(heading) for heading in headings if words.words_of(heading) in words.QUOTE_FIELDS]
    if len(fields) >= _FEWEST_FIELDS:
        raise _one_stock(fields)


def _one_stock(fields: list[str]) -> InputError:
    return InputError(
        f"The columns {listed(fields, 6)} are one stock's open, high, low, close and volume, and not "
        f"{len(fields)} assets. A portfolio needs one column for each asset, such as its close."
    )


def _field_and_asset(heading: Hashable) -> tuple[str, Hashable] | None:
    if isinstance(heading, str) and (found := _JOINED.fullmatch(heading)):
        if words.words_of(heading) not in words.QUOTE_FIELDS:
            return (found[1], found[2]) if found[1] else (found[4], found[3])
    elif isinstance(heading, tuple) and len(heading) == 2:
        for field, asset in heading, heading[::-1]:
            name = words.words_of(field)
            if name in words.QUOTE_FIELDS or name in ("dividends", "stock splits", "capital gains"):
                return str(field), asset
    return None
