"""Checks a file in the LP format of CPLEX, and puts it in plain form.

Left to itself, HiGHS reads the name `inflow` as infinity times `low`, drops a constant on the left of a row and an
objective under `Maximise`, and cannot read the names `gen` or `x[1,a]`.
"""

import re
from collections.abc import Iterator
from functools import cache

from pyfw_wdro.errors import InputError, UnsupportedError
from pyfw_wdro.highs.reading import DROPPED
from pyfw_wdro.io.models.checks import not_linear, not_supported, shortened
from pyfw_wdro.io.models.plain import PlainFile, number

_KEYWORDS = {
    "objective": r"(?:min|max)(?:imi[sz]e|imum)?",
    "rows": r"subject[ \t]+to:?|such[ \t]+that|st\.?|s\.t\.?|lazy[ \t]+constraints(?:[ \t]+-?[0-9](?=[ \t]*$))?",
    "cuts": r"user[ \t]+cuts",
    "general_constraints": r"general[ \t]+constr\w*|genconstrs?|pwl(?:obj)?",
    "scenarios": r"scenario",
    "bounds": r"bounds?",
    "integer": r"generals?|gen|integers?",
    "binary": r"binary|binaries|bin",
    "semi": r"semi-continuous|semis?",
    "sos": r"sos",
    "end": r"end",
}
_REFUSED = {
    "general_constraints": "a general or piecewise-linear constraint",
    "scenarios": "a section of scenarios",
    "semi": "a semi-continuous variable",
    "sos": "a special ordered set (SOS)",
}
_SEVERAL_OBJECTIVES = "The model has several objectives. Keep one."
_SECTION = "|".join(f"(?P<{section}>{words})" for section, words in _KEYWORDS.items())
_HEADER = rf"(?im)^[ \t]*+(?:{_SECTION})(?!\S)(?![ \t]*+(?:[:<>=]|free[ \t]*$))"
_LABEL = r"\s*+([^\s:<>=][^\s:]*+)[ \t]*+:"
_UNSIGNED = r"(?>[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?+"
_MISSPELT = re.compile(r"(?i)(?:bin|gen|int|bou|sem)[a-z-]*$")  # resembles the keyword of a section
_SPACE = re.compile(r"\s*+")
_SIGN = re.compile(r"[ \t]*+[+-]")
_RELATION = r"<=|=<|>=|=>|[<>=]"
_MIRRORED = {"<=": ">=", ">=": "<=", "=": "="}

# A name ends at an operator, or at a sign that a word processor has put for one. It may have indices in brackets.
_LETTER = r"[^\s+\-*^<>=:\[\]−–≤≥]"
_NAME = rf"(?![0-9.,;]){_LETTER}(?:{_LETTER}|\[[^\s\[\]]*+\])*+"
# Gurobi separates everything by spaces, and so can write and read names such as `a-b` and `2z`.
_GUROBI = "LP format - for model browsing"
_GUROBI_NAME = rf"(?!{_UNSIGNED}(?!\S))[^\s+\-*^<>=:\[\]][^\s:]*+"

# The opening comments of Gurobi, SCIP and PuLP. The last two also write such names, and cannot read them.
_SPACED = (_GUROBI, "SCIP STATISTICS", "\\* ")


class _Grammar:
    """The patterns for a file's terms and bounds. Each skips the space before it."""

    def __init__(self, name: str, spaced: bool) -> None:
        """Where terms are `spaced`, none of `2z`, `a-b` and `-a` is taken apart: each may be a name."""
        unsigned, sign = _UNSIGNED, "[+-]"
        if spaced:
            unsigned, sign, name = rf"{unsigned}(?!\S)", r"[+-](?=[\s0-9.])", rf"{name}(?!\S)"
        limit = rf"(?:[+-]\s*)?(?:{unsigned}|(?i:inf(?:inity)?)(?!{_LETTER}))"
        self.name = re.compile(rf"\s*+({name})")
        self.label = re.compile(_LABEL)
        self.quadratic = re.compile(r"[\s+-]*+\[[\s+]*+([^*^]*+[*^]\s*+\S*)")
        self.product = re.compile(rf"\s*+(\^\s*+\S+|\*\s*+{name})")
        self.term = re.compile(
            rf"\s*+((?:{sign}\s*+)*+)(?:({unsigned})(?:\s*+\*(?=\s*+{name}))?+)?+\s*+({name})?+"
        )
        # A row ends with its line, or at the label of the next row.
        self.limit = re.compile(rf"\s*+({_RELATION})\s*+({limit})(?=[^\S\n]*+$|\s{_LABEL})", re.MULTILINE)
        self.bound = re.compile(
            rf"\s*+(?:({limit})\s*+({_RELATION})\s*+)?({name})"
            rf"(?:\s*+({_RELATION})\s*+({limit})|[^\S\n]++((?i:free)))?(?!\S)"
        )


_grammar = cache(_Grammar)


def check_lp(text: str) -> PlainFile:
    return _Checker(text).run()


def _relation(symbol: str) -> str:
    return "<=" if "<" in symbol else ">=" if ">" in symbol else "="


def _limit(word: str) -> float:
    return number("".join(word.split()), infinite=True)


class _Checker:
    """One pass over the text, with a method for each section. Each reads from `position` up to `end`."""

    def __init__(self, text: str) -> None:
        opening = text.lstrip()[:1000]
        name = _GUROBI_NAME if _GUROBI in opening else _NAME
        self.spaced = any(comment in opening for comment in _SPACED)
        self.grammar = _grammar(name, self.spaced)
        self.text = re.sub(r"\\.*", "", text)
        self.position, self.end = 0, len(self.text)
        self.plain = PlainFile()
        self.costs: dict[str, float] = {}
        self.written: dict[str, list[str]] = {"subject to": [], "bounds": [], "general": []}

    def run(self) -> PlainFile:
        try:
            self._sections()
        except InputError as error:
            line = self.text.count("\n", 0, self.position) + 1
            raise type(error)(f"line {line}: {error}") from None
        return self._finished()

    def _sections(self) -> None:
        headers = list(self._headers())
        if not headers or headers[0].lastgroup != "objective" or self.text[: headers[0].start()].strip():
            raise self._expected("Minimize or Maximize, which opens a file in the LP format of CPLEX")
        if all(header.lastgroup != "end" for header in headers):
            self.position = len(self.text.rstrip())
            raise InputError("The last line, End, is missing. The file may have been cut short.")
        self.plain.sense = "max" if "max" in headers[0][0].lower() else "min"
        ends = [header.start() for header in headers[1:]] + [len(self.text)]
        for header, end in zip(headers, ends, strict=True):
            self.position, self.end = header.end(), end
            if header is headers[0]:
                self._objective()
            elif header.lastgroup == "objective":
                raise UnsupportedError(_SEVERAL_OBJECTIVES)
            elif header.lastgroup == "end":
                self.end = len(self.text)
            while self._more():
                self._statement(str(header.lastgroup))

    def _headers(self) -> Iterator[re.Match[str]]:
        """The keywords that open sections. A variable may have such a name, and begin a line."""
        last, margin = len(self.text.rstrip()), 0

        @cache
        def names_variable(word: str) -> bool:
            word = rf"{re.escape(word)}(?!{_LETTER}|\[)"
            after_operator = rf"(?:[-+:=]|(?<!{_LETTER}){_UNSIGNED})[ \t]*+{word}"
            return bool(re.search(rf"{after_operator}|(?<!\S){word}[ \t]*+[-+<>=]", self.text))

        for index, header in enumerate(re.finditer(_HEADER, self.text)):
            word = header[0].lstrip()
            indent = len(header[0]) - len(word)
            if index == 0:
                margin = indent
            if index == 0 or (header.lastgroup == "end" and header.end() == last) or not names_variable(word):
                yield header
            elif indent <= margin and not _SIGN.match(self.text, header.end()):
                self.position = header.start()
                raise InputError(
                    f"{word!r} may be a variable or open a section. Rename the variable, or save the model as MPS."
                )

    def _statement(self, section: str) -> None:
        if section in _REFUSED:
            raise not_supported(f"The model has {_REFUSED[section]}, at {self._rest_of_line()!r}")
        if section in ("rows", "cuts"):
            self._row(kept=section == "rows")
        elif section == "bounds":
            self._bound()
        elif section in ("integer", "binary"):
            self._integer(binary=section == "binary")
        else:
            raise self._expected("nothing after End")

    def _objective(self) -> None:
        if self._rest_of_line().lower().startswith("multi-objective"):
            raise UnsupportedError(_SEVERAL_OBJECTIVES)
        self._take(self.grammar.label)
        self.costs = self._terms("The objective")
        if self._more():
            raise self._expected("+ or - and the next term of the objective, or Subject To")
        for name in filter(None, self.costs):
            self._column(name)

    def _terms(self, where: str) -> dict[str, float]:
        """The sum of the coefficients of each variable in an expression. The constant has the empty name."""
        terms: dict[str, float] = {}
        latest = ""
        while term := self.grammar.term.match(self.text, self.position, self.end):
            signs, size, name = term.groups(default="")
            if not (size or name) or (terms and not signs):
                break
            value = number(size) if size else 1.0
            terms[name] = terms.get(name, 0.0) + (-value if signs.count("-") % 2 else value)
            latest, self.position = name, term.end()
        if bracket := self._take(self.grammar.quadratic):
            raise not_linear(where, bracket[1])
        if latest and (product := self._take(self.grammar.product)):
            raise not_linear(where, f"{latest} {product[1]}")
        return terms

    def _row(self, kept: bool) -> None:
        """Read a row. A cut only helps a solver, and is not `kept`."""
        row = len(self.plain.rows)
        label = self._take(self.grammar.label)
        name = label[1] if label else f"row {row + 1}"
        terms = self._terms(f"Row {name!r}")
        if terms.pop("", 0):
            raise InputError(
                f"Row {name!r} has a number on its left. "
                "The LP format has the variables on the left, and one number on the right."
            )
        limit = self._take(self.grammar.limit)
        if not limit and "->" in self._rest_of_line():
            raise not_supported(f"Row {name!r} is an indicator constraint")
        if not limit:
            raise self._expected(f"the next term of row {name!r}, or <=, >= or = and one number to end it")
        if not kept:
            return
        self.plain.rows.append(name)
        written = [f"r{row}:"]
        for variable, value in terms.items():
            if abs(value) <= DROPPED:
                self.plain.tiny.append((row, self._column(variable), value))
            else:
                written.append(f"{value:+} v{self._column(variable)}")
        self.written["subject to"].append(f"{' '.join(written)} {_relation(limit[1])} {_limit(limit[2])}")

    def _bound(self) -> None:
        bound = self.grammar.bound.match(self.text, self.position, self.end)
        if not bound or not (bound[1] or bound[4] or bound[6]):
            raise self._expected("a bound, such as 0 <= x <= 5 or x free")
        self.position = bound.end()
        left, left_relation, name, right_relation, right, free = bound.groups()
        variable, written = f"v{self._column(name)}", self.written["bounds"]
        if free:
            written.append(f"{variable} free")
        if left:
            written.append(f"{variable} {_MIRRORED[_relation(left_relation)]} {_limit(left)}")
        if right:
            written.append(f"{variable} {_relation(right_relation)} {_limit(right)}")

    def _integer(self, binary: bool) -> None:
        name = self._take(self.grammar.name)
        if not name:
            raise self._expected("the name of a variable")
        if name[1] not in self.plain.variables and _MISSPELT.match(name[1]):
            raise InputError(f"{name[1]!r} is neither a section nor a variable of the model.")
        column = self._column(name[1])
        self.written["general"].append(f"v{column}")
        if binary:
            self.plain.binary.append(column)

    def _finished(self) -> PlainFile:
        # Every variable stands in the objective, which fixes the order of HiGHS's columns.
        costs = (f"{self.costs.get(name, 0.0):+} v{column}" for name, column in self.plain.variables.items())
        sections = (line for section, lines in self.written.items() for line in (section, *lines))
        self.plain.lines = ["minimize", "cost:", *costs, f"{self.costs.get('', 0.0):+}", *sections, "end"]
        return self.plain

    def _column(self, name: str) -> int:
        return self.plain.variables.setdefault(name, len(self.plain.variables))

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Match `pattern` at the position, and move past it."""
        found = pattern.match(self.text, self.position, self.end)
        if found:
            self.position = found.end()
        return found

    def _more(self) -> bool:
        """Move past any space, and say whether the section goes on."""
        self._take(_SPACE)
        return self.position < self.end

    def _rest_of_line(self) -> str:
        self._more()
        return shortened(self.text[self.position : self.position + 1000].partition("\n")[0])

    def _expected(self, what: str) -> InputError:
        hint = (
            " In a file from PuLP, SCIP or Gurobi, spaces separate the terms and their parts."
            if self.spaced
            else ""
        )
        return InputError(f"Expected {what}, not {self._rest_of_line()!r}.{hint}")
