"""Damages a file at random, as a failed transfer, a careless edit or a faulty writer would."""

import gzip
import json
import re
from functools import reduce
from operator import getitem

DEPTH = 20_000  # far beyond Python's recursion limit
_NUMBERS = [
    *("0", "-0", "-1", "2", "0.5", "1e-9", "1,5", "1_0", "1.2.3", "0x10", "1e", "1D2", "٣", "²"),
    *("nan", "NaN", "inf", "-inf", "Infinity", "1e999", "1e308", "-1e308", "1e149", "1e99", "1e19", "1e-320"),
    *("1999", "9999", "30000000", "999999999", str(2**31), str(2**63), "9" * 30, "9" * 5000),
    *("0e999999999", "0e-99999999999999999999", "0." + "3" * 5000),
]
_WORDS = ["", "null", "true", "x", "é", "\ufeff", "\\ud800", *";:,#~$*<>[](){}\"'\n\t\f\0"]
_NESTED = [opening * DEPTH + "1" + closing * DEPTH for opening, closing in ("[]", "()", "<>", ('{"a":', "}"))]
_VALUES = [
    *(None, True, 0, -1, 0.5, 10**9, 10**30, 10**400, 1e308, -1e308, 1e-320, float("nan"), float("inf")),
    *("", "x", "nan", "inf", "-inf", "\ud800", [], [[]], [1], [None], [[1, 2], [3]], [10**9, 10**9, 0], {}),
    {"shape": [], "values": [1]},
    {"shape": [0], "values": []},
    {"shape": [10**9, 0], "values": []},
    {"shape": [1] * 100, "values": [1]},
    reduce(lambda inner, _: [inner], range(200), 1),
]
_TOKEN = re.compile(r"([-+]?\d[\d.]*(?:e[-+]?\d+)?|\w+|\S)")


def _place(generator, items):
    return int(generator.integers(len(items)))


def _pick(generator, items):
    return items[_place(generator, items)]


def _change_number(generator, text):
    parts = _TOKEN.split(text)
    places = [at for at, part in enumerate(parts) if re.match(r"[-+]?\d", part)]
    parts[_pick(generator, places or [0])] = _pick(generator, _NUMBERS)
    return "".join(parts)


def _change_token(generator, text):
    parts = _TOKEN.split(text)
    at, tokens = _place(generator, parts), parts[1::2] or [""]
    parts[at] = _pick(generator, _pick(generator, [_NUMBERS, _WORDS, _WORDS, _NESTED, tokens, tokens]))
    return "".join(parts)


def _change_token_everywhere(generator, text):
    parts = _TOKEN.split(text)
    old, new = _pick(generator, parts[1::2] or [""]), _pick(generator, _NUMBERS + _WORDS)
    # Within deep nesting, every token would be too many.
    for at in [at for at, part in enumerate(parts) if part == old][:50]:
        parts[at] = new
    return "".join(parts)


def _change_lines(generator, text):
    """Some lines are dropped, doubled or moved."""
    lines = text.split("\n")
    start = _place(generator, lines)
    span = slice(start, start + _pick(generator, [1, 1, 1, 2, 5]))
    chosen = lines[span]
    del lines[span]
    at = _pick(generator, [start, int(generator.integers(len(lines) + 1))])
    lines[at:at] = chosen * int(generator.integers(3))
    return "\n".join(lines)


def _paths(value, path=()):
    """The keys that lead to each part of a JSON value. Of a long list, only the first entries count."""
    entries = (
        value.items() if isinstance(value, dict) else enumerate(value[:2] if type(value) is list else [])
    )
    for key, item in entries:
        yield (*path, key)
        yield from _paths(item, (*path, key))


def _change_value(generator, text):
    """A part of a JSON file is dropped or replaced, and the file is still JSON. Other text loses a number."""
    try:
        whole = json.loads(text)
        paths = list(_paths(whole))
        (*path, key), other = _pick(generator, paths), _pick(generator, paths)
    except (ValueError, RecursionError):
        return _change_number(generator, text)
    parent = reduce(getitem, path, whole)
    if generator.random() < 0.15:
        del parent[key]
    else:
        borrowed = reduce(getitem, other, json.loads(text))
        parent[key] = borrowed if generator.random() < 0.2 else _pick(generator, _VALUES)
    return json.dumps(whole, indent=0)


def _truncate(generator, content):
    return content[: generator.integers(len(content) + 1)]


def _change_bytes(generator, content):
    at = generator.integers(len(content) + 1)
    return content[:at] + generator.bytes(generator.integers(3)) + content[at + generator.integers(3) :]


_IN_TEXT = [_change_number, _change_token, _change_token_everywhere, _change_lines, _change_value]
_ENCODINGS = ["utf-8"] * 6 + ["utf-8-sig", "utf-16", "cp1252"]


def damaged(generator, text):
    """The bytes of a file that held `text`, after a few faults."""
    changes = _pick(generator, [0, 1, 1, 1, 1, 2, 3])
    for _ in range(changes):
        text = _pick(generator, _IN_TEXT)(generator, text)
    content = text.encode(_pick(generator, _ENCODINGS), "replace")
    if generator.random() < 0.15:
        content = gzip.compress(content, mtime=0)
    if not changes or generator.random() < 0.1:
        content = _pick(generator, [_truncate, _change_bytes])(generator, content)
    return content
