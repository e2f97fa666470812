"""One self-contained HTML page, and the figures that are saved beside it."""

import base64
import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from bayescycle import __version__
from bayescycle.plots.style import as_svg
from bayescycle.report.attachments import attach
from bayescycle.report.explorer import Explorer

_MOST_BYTES = 9_500_000
_TEXT_BYTES = 200_000
_MOST_ROWS = 60
_WIDE_POINTS = 600
# The page's script is these files, each of which may use those before it.
_SCRIPTS = ["elements", "unpacking", "saving", "figures", "genes", "search", "filters", "table"]
_SCRIPTS += ["exporting", "curves", "chart", "explorer"]


@dataclass(frozen=True)
class Figure:
    """A figure, which is drawn once for both the page and the file `figures/<name>.svg`."""

    name: str
    title: str
    caption: str
    svg: bytes

    @classmethod
    def of(cls, name: str, draw: Callable[[], Any], title: str, caption: str = "") -> "Figure":
        return cls(name, title, caption, as_svg(draw))

    @property
    def source(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg).decode()}"

    @property
    def wide(self) -> bool:
        """Whether it would be illegible if it were shrunk to a phone's width."""
        return float(re.findall(rb'width="([\d.]+)pt"', self.svg[:1000])[0]) > _WIDE_POINTS


@dataclass(frozen=True, eq=False)
class Table:
    """Some `columns` of a table under new headings. The `file` holds all of it."""

    caption: str
    frame: pd.DataFrame
    columns: Mapping[str, str]
    file: str = ""
    folded: bool = False
    note: str = ""

    @property
    def header(self) -> list[tuple[str, bool]]:
        """Each heading, and whether its column holds numbers."""
        return [(text, self.frame[name].dtype.kind in "fiu") for name, text in self._shown.items()]

    @property
    def rows(self) -> list[list[str]]:
        rows = self.frame.head(_MOST_ROWS)[list(self._shown)].astype(object)
        return [[cell_text(cell) for cell in row] for row in rows.to_numpy()]

    @property
    def _shown(self) -> dict[str, str]:
        """The columns that have something to show."""
        return {
            name: text
            for name, text in self.columns.items()
            if name in self.frame and (self.frame[name].dropna().astype(str) != "").any()
        }


@dataclass(frozen=True)
class Links:
    """Links to other pages, by their text."""

    targets: Mapping[str, str]


@dataclass(frozen=True)
class Downloads:
    """Files of the results that the page carries and offers, by their text."""

    targets: Mapping[str, str]


type Block = str | Figure | Table | Links | Downloads | Explorer


@dataclass(frozen=True)
class Page:
    """A report: the findings first, then the warnings, then each section that has any blocks.

    The `preamble` is for the terminal, where it comes before the findings.
    """

    title: str
    findings: list[str]
    warnings: list[str]
    sections: Mapping[str, Sequence[Block]]
    subtitle: str = ""
    banner: str = ""
    preamble: str = ""

    def write(self, folder: Path) -> None:
        """Write each figure as SVG, and report.html, with copies of the files that it names."""
        blocks = [block for section in self.sections.values() for block in section]
        figures = [block for block in blocks if isinstance(block, Figure)]
        for figure in figures:
            (folder / "figures").mkdir(exist_ok=True)
            (folder / "figures" / f"{figure.name}.svg").write_bytes(figure.svg)
        named = [block.file for block in blocks if isinstance(block, Table) and block.file]
        named += [path for b in blocks if isinstance(b, Downloads) for path in b.targets.values()]
        attached = attach(folder, named)
        used = sum(len(figure.source) for figure in figures) + sum(map(len, attached.values()))
        script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
        environment = jinja2.Environment(
            autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
        )
        html = environment.from_string(_asset("page.html")).render(
            page=self,
            sections={title: blocks for title, blocks in self.sections.items() if blocks},
            kind=lambda block: type(block).__name__,
            slug=slug,
            version=__version__,
            style=_asset("page.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            attached=attached,
            spare_bytes=_MOST_BYTES - _TEXT_BYTES - used,
        )
        (folder / "report.html").write_bytes(html.encode(errors="replace"))


def cell_text(cell: Any) -> str:
    """Show a value as a reader wants it: few digits, and nothing for what is missing."""
    if pd.isna(cell):
        return ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if not isinstance(cell, int | float):
        return str(cell)
    digits = ",.0f" if isinstance(cell, int) or abs(cell) >= 999.5 else ".3g"
    text = format(cell, ".4g" if 10 <= abs(cell) < 999.5 else digits)
    return text.replace("inf", "∞").replace("-", "−")


def slug(text: str) -> str:
    """Return the plain letters and digits of a text, for a file's name or an anchor."""
    return "_".join(re.findall("[a-z0-9]+", text.lower()))[:40]


def file_tags(names: Sequence[str]) -> dict[str, str]:
    """Return an ending for each environment's files: safe, distinct, and empty if there is one."""
    if len(names) == 1:
        return {names[0]: ""}
    return {name: f"_{i}_{slug(name)}".rstrip("_") for i, name in enumerate(names, 1)}


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")
