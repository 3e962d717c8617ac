"""Matches labels to things that have only their numbers, as the customers and links of an instance file do."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence

from pyfw_wdro.errors import InputError
from pyfw_wdro.scenarios.table import Table
from pyfw_wdro.spelling import heading_text, name_key

_NUMBERED = re.compile(r"(\D*?)[\W_]*(\d{1,18})(\D*)")
_FEWEST_SURE = 6  # a scenario of fewer numbers may count them by chance


def under_numbers(whose: str, table: Table, numbers: Sequence[int], noun: str) -> Table:
    """`table` with its first row as the header, if that lists the things' `numbers` or counts the things from 0."""
    if not table.may_start_with_header or len(table) < 2:
        return table
    first, second = (sorted(row) for row in table.values[:2].tolist())
    if first not in (list(numbers), list(range(len(numbers)))) or len(first) < 2:
        return table
    if len(first) < _FEWEST_SURE or second == first:
        raise InputError(
            f"{whose}: the first row could number the {noun}s or be a scenario. Pass --header or --no-header, which in "
            "fw.read_table is header=True or False."
        )
    return table.restored(set(first))


def order_by_number(whose: str, labels: Sequence[Hashable], noun: str) -> list[int] | None:
    """The place of each thing's label, or None if the labels are names and not numbers.

    Labels such as 3, 'c3' or 'Customer 3' must count the things once each, from 1 or from 0.
    """
    count = len(labels)
    matches = [_NUMBERED.fullmatch(name_key(heading_text(label))) for label in labels]
    stems = Counter((match[1], match[3]) for match in matches if match)
    if not stems:
        return None
    stem = stems.most_common(1)[0][0]
    places = {
        int(match[2]): place for place, match in enumerate(matches) if match and (match[1], match[3]) == stem
    }
    first = 0 if 0 in places else 1
    order = [places[number] for number in range(first, first + count) if number in places]
    if len(order) == count:
        return order
    # Numbers that are mostly out of range, such as postcodes, are names.
    if 2 * len(order) < count or stems[stem] < 2 or 2 * stems[stem] == count:
        return None
    stray = labels[min(set(range(count)).difference(order))]
    raise InputError(
        f"{whose}: the labels number the {noun}s from {first} to {first + count - 1}, but "
        f"{heading_text(stray)!r} is none of those, or repeats one. Correct it, or leave out the labels."
    )
