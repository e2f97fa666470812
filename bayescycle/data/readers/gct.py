"""GCT files, whose second line says how much of the table is values and how much is metadata."""

import re
from dataclasses import replace

import numpy as np

from bayescycle.data.options import Options
from bayescycle.data.readers.table import Source, Table


def read_gct(source: Source, options: Options) -> Source | None:
    """Separate the values of a GCT file from what it says of genes and samples."""
    table = source.table
    start = " ".join(cell for row in table.above for cell in row).split()
    if not re.fullmatch(r"#1\.[23] \d+ \d+( \d+ \d+)?", " ".join(start)):
        return None
    # Version 1.2 has one column of descriptions, and nothing about the samples.
    genes, samples, about_genes, about_samples = [*map(int, start[1:]), 1, 0][:4]
    first = 1 + about_genes
    found = len(table) - about_samples, len(table.header) - first
    if found != (genes, samples):
        raise table.error(
            f"line 2 promises {genes:,} genes and {samples:,} samples, but there are {found[0]:,} "
            f"and {found[1]:,}. Copy the file again. If it was cut on purpose, correct that line."
        )
    columns = {"sample": list(table.header[first:])}
    for row in map(table.row, range(about_samples)):
        columns[row[0] if row[0] not in columns else f"{row[0]} (GCT)"] = row[first:]
    table = table.take(np.arange(about_samples, len(table)))
    numeric = [j for j in range(1, first) if table.numeric_share(j) >= 0.5]
    table = table.blank({table.header[j] for j in numeric} - {options.gene_column, ""})
    sheet = Table.of_columns(table.source, columns, table.notes) if about_samples else None
    return replace(source, table=replace(table, above=()), sheet=sheet)
