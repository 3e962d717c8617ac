"""Writes a table as people and their programs would, with every choice drawn from a random generator."""

import csv
import gzip
import io
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

NAMES = [
    "AAA", "DAY", "YEAR", "ID", "TIME", "INDEX", "NA", "SUM", "Bär", "Société", "High St", "x[1,2]", "a;b", 'say "x"',
    "=1+1", "p|q", "7203.T", "BRK-B", "3M", "May", "%", "U", "Open", "cost (€)",
]  # fmt: skip
DATES = [
    "%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%y", "%d-%b-%y", "%d %B %Y",
    "%b %d, %Y", "%A, %B %d, %Y", "%Y%m%d", "%d%b%Y",
]  # fmt: skip
MONTHS = ["%b-%y", "%m/%y", "%m.%Y", "%m/%Y", "%Y-%m", "%Y%m", "%B %Y", "%YM%m"]
CLOCKS = ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"]
TITLES = ["Costs for 2024", "Costs, by day; in euros", "Source: the depot", "Report"]


@dataclass
class Written:
    content: bytes
    values: np.ndarray  # in the file's order
    names: list | None
    oldest_first: np.ndarray
    may_read_two_ways: bool  # its dates are shuffled or few, and some format other than theirs may fit


def _number(value, style, mark):
    text = {
        "plain": f"{value:.2f}",
        "short": f"{value:g}",
        "exponent": f"{value:.6e}",
        "grouped": f"{value:,.2f}",
        "spaced": f"{value:,.2f}".replace(",", "\xa0"),
        "money": f"{value:.2f} €",
        "accounts": f"({-value:,.2f})" if value < 0 else f"${value:,.2f}",
        "percent": f"{100 * value:.1f}%",
    }[style]
    return text.translate(str.maketrans(".,", ",.")) if mark == "," else text


def _dates(random, count):
    formats = random.choice([DATES, DATES, MONTHS, CLOCKS])
    start = datetime(random.choice([1966, 1999, 2011, 2023]), random.randint(1, 12), random.randint(1, 28))
    if formats is MONTHS:
        months = range(start.month, start.month + count)
        times = [datetime(start.year + month // 12, month % 12 + 1, 1) for month in months]
    else:
        step = (
            timedelta(hours=random.choice([1, 7]))
            if formats is CLOCKS
            else timedelta(random.choice([1, 7, 45]))
        )
        times = [start + row * step for row in range(count)]
    chosen = random.choice(formats)
    return [time.strftime(chosen) for time in times]


def written(random):
    """A random table in a random dialect. `random` is a `random.Random`."""
    count, width = random.choice([3, 5, 14, 40]), random.choice([1, 2, 3, 7])
    scale = random.choice([1, 30, 3000])
    values = np.array([[round(random.uniform(-scale, scale), 2) for _ in range(width)] for _ in range(count)])
    separator, mark = random.choice(",,;;\t| "), random.choice("..,")
    style = random.choice(
        ["plain", "plain", "short", "exponent", "grouped", "spaced", "money", "accounts", "percent"]
    )
    if width == 1:  # a lone column with commas in it is two columns, as far as any reader can tell
        mark, style = ".", random.choice(["plain", "exponent"])
    # 'NA' above a lone column is a missing number.
    names = (
        random.sample([name for name in NAMES if width > 1 or name != "NA"], width)
        if random.random() < 0.85
        else None
    )
    labels = _dates(random, count) if random.random() < 0.75 else None
    if labels and names and random.random() < 0.15:
        names = [str(name) for name in random.sample(range(1000, 9999), width)]
    # Without a heading, 20240131 and 10.2024 are numbers like any other.
    if labels and not names and labels[0].replace(".", "", 1).isdigit():
        labels = None
    order = list(range(count))
    if labels:
        order = random.choice([order, order, order[::-1], random.sample(order, count)])
    rows = [
        [*([labels[row]] if labels else []), *(_number(each, style, mark) for each in values[row])]
        for row in order
    ]
    if names:
        corner = random.choice(
            ["date", "Date", "DATE", "trade_date", "Datum"] + [""] * (separator != " " and "-" in str(labels))
        )
        rows.insert(0, [corner] * bool(labels) + names)
    if random.random() < 0.3:
        rows.insert(random.randrange(1, len(rows)), random.choice([[], [""] * len(rows[0])]))
    length = len(rows[-1])
    if names and length > 1 and random.random() < 0.4:
        padding = [""] * (length - 1) * random.randint(0, 1)
        rows[:0] = [[random.choice(TITLES), *padding], *[[]] * random.randint(0, 1)]
    if random.random() < 0.2:
        rows += [[], ["Source: the depot"]]
    text = io.StringIO()
    quoting = random.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])
    csv.writer(
        text, delimiter=separator, quoting=quoting, lineterminator=random.choice(["\n", "\r\n"])
    ).writerows(rows)
    content = text.getvalue().encode(random.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    return Written(
        gzip.compress(content) if random.random() < 0.1 else content,
        values[order],
        names,
        values,
        bool(labels) and (count < 14 or abs(np.diff(order)).max() > 1),
    )
