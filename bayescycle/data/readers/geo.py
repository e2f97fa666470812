"""GEO series matrices, which describe their samples in lines above the table."""

import re
from contextlib import suppress
from dataclasses import replace

from bayescycle.data import vocabulary as words
from bayescycle.data.readers.sample_names import UnclearTimes, parse_names
from bayescycle.data.readers.table import Source, Table


def geo_sheet(table: Table) -> Table | None:
    """The accessions, titles and characteristics of a series matrix; None for another table."""
    lines = [row for row in table.above if row and row[0].startswith("!Sample_")]
    accessions = next((row[1:] for row in lines if row[0] == "!Sample_geo_accession"), None)
    accessions = list(filter(None, accessions or table.header[1:]))
    if not lines or not accessions:
        return None
    columns = {"sample": accessions, "accession": accessions}
    for label, *cells in lines:
        for sample, cell in enumerate(cells[: len(accessions)]):
            # A sample that lacks a characteristic has the later ones moved up, so keys decide.
            for key, value in _entries(label.removeprefix("!Sample_"), cell):
                column = columns.setdefault(key, [""] * len(accessions))
                column[sample] = column[sample] or value
    return Table.of_columns(table.source, columns, table.notes)


def read_geo(source: Source) -> Source | None:
    """Give a series matrix its sample sheet. The samples' titles are their other names."""
    table, sheet = source.table, geo_sheet(source.table)
    if sheet is None:
        return None
    titles = list(sheet.strings(sheet.header.index("title"))) if "title" in sheet.header else []
    if len(set(titles)) < len(sheet):
        return replace(source, sheet=sheet)
    title_of = dict(zip(sheet.strings(0), titles, strict=True))
    source = replace(source, sheet=sheet, aliases=[title_of.get(n, n) for n in table.header])
    if not sheet.named(words.TIME):
        # Titles that spell the design are the better names.
        with suppress(UnclearTimes):
            parse_names(titles)
            return source.by_aliases()
    return source


def _entries(label: str, cell: str) -> list[tuple[str, str]]:
    if label in ("title", "description", "source_name_ch1"):
        return [(label.removesuffix("_name_ch1"), cell)]
    if not label.startswith("characteristics"):
        return []
    pairs = (part.partition(":") for part in re.split(r"[;,] (?=[^\W\d][\w ]*: )", cell))
    return [(key.strip().casefold(), value.strip()) for key, colon, value in pairs if colon]
