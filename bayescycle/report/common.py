"""What both reports have: the record of the run, the account of the input, and lists of genes."""

import json
import platform
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayescycle import __version__
from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.wording import count
from bayescycle.inference.verdict import Verdict
from bayescycle.plots.style import with_unit
from bayescycle.report.files import write_csv
from bayescycle.report.page import Block, Downloads, Page, Table, cell_text

GENE_COLUMNS = {"gene": "Gene", "name": "Name"}
BOUND_NOTE = "≤ marks the least p-value that the resampling can give."

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "matplotlib")
_SAMPLERS = ("pymc", "pytensor", "nutpie", "arviz")
_SHOWN_NAMES = 5


@dataclass(frozen=True)
class Run:
    """How a command was run. `inputs` has each file's SHA-256; `banner` labels simulated data."""

    command: str
    options: Mapping[str, Any]
    inputs: Mapping[str, str]
    banner: str = ""

    @cached_property
    def versions(self) -> dict[str, str]:
        names = _LIBRARIES + _SAMPLERS * self.options["bayes"]
        own = {"bayescycle": __version__, "python": platform.python_version()}
        return own | {name: version(name) for name in names}

    def finish(self, folder: Path, page: Page, verdict: Verdict | None) -> Page:
        """Write run.json, and the page with the run's name and verdict; return that page."""
        record = {
            "command": self.command,
            "options": dict(self.options),
            "seed": self.options["seed"],
            "versions": self.versions,
            "input_sha256": dict(self.inputs),
            "simulated": bool(self.banner),
        }
        if verdict is not None:
            record["sampling"] = {"converged": verdict.converged, "verdict": str(verdict)}
            (page.findings if verdict.converged else page.warnings).append(str(verdict))
        (folder / "run.json").write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        names = ", ".join(Path(name).name for name in self.options["data"])
        page = replace(page, subtitle=names, banner=self.banner)
        page.write(folder)
        return page


def as_bounds(values: pd.Series, bounded: pd.Series | np.ndarray) -> pd.Series:
    """Show the `bounded` values as upper bounds. If there are none, the numbers stay numbers."""
    texts = values.map(cell_text)
    return texts.mask(bounded, "≤ " + texts) if bounded.any() else values


def write_tables(folder: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    """Write each table as `<name>.csv`."""
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")


def write_gene_lists(folder: Path, lists: Mapping[str, Iterable[str]]) -> list[Block]:
    """Write each list with a name on each line, as enrichment tools take it; return its links."""
    (folder / "gene_lists").mkdir()
    links = {}
    for name, genes in lists.items():
        lines = [re.sub(r"[\r\n]+", " ", gene) for gene in dict.fromkeys(genes)]
        path = f"gene_lists/{name}.txt"
        (folder / path).write_bytes("".join(f"{line}\n" for line in lines).encode(errors="replace"))
        links[f"{name} ({len(lines):,})"] = path
    return [
        "Lists for enrichment tools. Give the tool the background too: it holds the genes that "
        "were analysed, and a whole genome in its place would exaggerate enrichment.",
        Downloads(links),
    ]


def what_was_read(data: TimeCourse, quality: pd.DataFrame | None) -> str:
    """Say how much was read, and what was done to it that gives no cause for a warning.

    The table of the samples' `quality` also lists those that were left out of `data`.
    """
    samples = len(data.samples if quality is None else quality)
    missing = count(int(np.isnan(data.values).sum()), "missing value")
    done = " ".join(note for note in data.notes if note not in data.warnings)
    size = f"{count(len(data.genes), 'gene')} in {count(samples, 'sample')}"
    return f"Read {size}, with {missing}. {done}".strip()


def input_blocks(data: TimeCourse, genes: pd.DataFrame, read: str) -> list[Block]:
    """Say what was `read`, give the design, and say which of the table's `genes` were left out."""
    rows = []
    for name, samples in data.design.groupby("environment", sort=False):
        copies = samples["time"].value_counts()
        spread = " to ".join(map(str, sorted({copies.min(), copies.max()})))
        rows.append((name, len(samples), len(copies), spread, *samples["time"].agg(["min", "max"])))
    headings = ["Environment", "Samples", "Times", "Replicates"]
    headings += [with_unit(end, data.time_unit) for end in ("First", "Last")]
    blocks: list[Block] = [
        read,
        Table("The design", pd.DataFrame(rows, columns=headings), {h: h for h in headings}),
    ]
    left = genes[genes["status"] != "ok"]
    if left.empty:
        return [*blocks, "No gene was left out."]
    several = "environment" in genes and len(data.environment_names) > 1
    left = left.assign(gene=data.labels[left.index % len(data.genes)])
    groups = left.groupby(["environment"] * several + ["status"], sort=False)["gene"]
    table = groups.agg(genes="size", examples=lambda names: ", ".join(names.iloc[:_SHOWN_NAMES]))
    columns = {
        "environment": "Environment",
        "status": "Why",
        "genes": "Genes",
        "examples": "Such as",
    }
    return [*blocks, Table("Genes that were left out", table.reset_index(), columns, "genes.csv")]


def input_warnings(data: TimeCourse, genes: pd.DataFrame) -> list[str]:
    """Return what was odd about the input, and warn if most genes could not be analysed."""
    share = (genes["status"] != "ok").mean()
    why = 'see "What was read" for the reasons'
    return [
        *data.warnings,
        *[f"{share:.0%} of the genes were left out: {why}."] * bool(share > 0.5),
    ]


def status_column(statuses: np.ndarray) -> dict[str, np.ndarray]:
    """Return the page's column of reasons why genes were left out, unless none was."""
    ok = statuses == "ok"
    return {} if ok.all() else {"Left out": np.where(ok, "", statuses)}
