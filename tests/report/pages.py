"""Reads a report as a person sees it."""

import base64
import re
from html.parser import HTMLParser
from xml.etree import ElementTree


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.pictures, self.rows = set(), [], [], []
        self._in_cell = False
        self.feed(path.read_text(encoding="utf-8"))

    @property
    def text(self):
        """All the words, those in the pictures too."""
        return " ".join([*self.texts, *(text for picture in self.pictures for text in sorted(picture))])

    def table(self, first_heading):
        """The rows under the headings that start with `first_heading`."""
        start = next(
            at for at, (tag, cells) in enumerate(self.rows) if (tag, cells[0]) == ("th", first_heading)
        )
        ends = (at for at, (tag, _) in enumerate(self.rows) if at > start and tag != "td")
        return [cells for _, cells in self.rows[start + 1 : next(ends)]]

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append(["", []])
        if tag in ("td", "th"):
            self._in_cell, self.rows[-1][0] = True, tag
            self.rows[-1][1].append("")
        for name, value in attributes:
            if name in ("src", "href"):
                image = base64.b64decode(re.fullmatch(r"data:image/svg\+xml;base64,(.*)", value)[1])
                self.pictures.append({text.strip() for text in ElementTree.fromstring(image).itertext()})

    def handle_endtag(self, tag):
        self._in_cell = False
        if tag == "table":
            self.rows.append(["end", [""]])

    def handle_data(self, text):
        self.texts.append(text)
        if self._in_cell:
            self.rows[-1][1][-1] += text
