"""Tables with a row for each gene and a column for each sample."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayescycle.data import vocabulary as words
from bayescycle.data.options import Options
from bayescycle.data.readers.header_rows import (
    design_from_header,
    sheet_from_rows,
    split_header_rows,
    with_given_times,
)
from bayescycle.data.readers.matrix import Matrix, join
from bayescycle.data.readers.numbers import as_float, to_numbers
from bayescycle.data.readers.sample_names import is_plain_time
from bayescycle.data.readers.sample_sheet import match_samples, with_sheet_columns
from bayescycle.data.readers.table import Table, is_missing
from bayescycle.data.wording import count, listing, option, quote


def read_wide(
    table: Table, sheet: Table | None, options: Options, elsewhere: Collection[str] = ()
) -> Matrix:
    """Read a wide table. Its design is in a sheet, in `options.times`, or in its own header."""
    gene = gene_column(table, options)
    _check_has_header(table, gene, options)
    table = without_tallies(table, gene)
    factors = _factor_columns(table, gene)
    symbol = symbol_column(table, gene)
    columns = _sample_columns(table, {gene, symbol, *factors}, sheet, options)
    table, extra_rows = split_header_rows(table, gene, columns, options)
    names = [table.header[column] for column in columns]
    if sheet is not None:
        design = match_samples(sheet, table, names, options, elsewhere)
    elif options.times is not None:
        design = list(with_given_times(table, names, options))
    else:
        design = design_from_header(table, columns, extra_rows, options)
    if sheet is not None or options.times is not None:
        design = with_sheet_columns(design, sheet_from_rows(table, columns, extra_rows))
    kept = [(column, sample) for column, sample in zip(columns, design, strict=True) if sample]
    values = to_numbers(table, [column for column, _ in kept], options)
    if (total := _row_of_totals(values)) is not None:
        table.notes.append(f"Left out {quote(table.row(total)[gene])}, the sum of the other rows.")
        table, values = table.keep(np.arange(len(table)) != total), np.delete(values, total, 0)
    matrix = Matrix(table.strings(gene), values, [s for _, s in kept], gene_names(table, symbol))
    return _unstack(table, matrix, factors) if factors else matrix


def gene_column(table: Table, options: Options) -> int:
    """The column of identifiers: by its name, or else the text that tells most rows apart."""
    if options.gene_column is not None:
        return table.find(options.gene_column, "gene_column")
    # Cluster and TreeView put the identifiers first, or after their own GID.
    if "GWEIGHT" in table.header:
        return int(table.header[0] == "GID")
    ranked = []
    for column, name in enumerate(table.header):
        name = "" if name in words.ROW_NAMES else name
        rank = words.GENE.rank(name)
        if rank is None and (is_plain_time(name) or (name and name in words.ANNOTATION)):
            continue
        share = table.numeric_share(column)
        if rank is None and not share < 0.5 and (column or re.search(r"\d", name)):
            continue
        text = table.text(column)
        distinct = pc.count_distinct(text.filter(pc.not_equal(text, ""))).as_py()
        if share >= 0.5 and pc.any(pc.match_substring_regex(text, r"^-?\d+[.,]\d*[1-9]")).as_py():
            continue
        # Row names have no header, and count as identifiers unless they only number the rows.
        rank = (1 if not name and not column else 9) if rank is None else rank
        if distinct:
            ranked.append((_numbers_rows(text), rank, share >= 0.5, -distinct, name, column))
    if not ranked:
        raise table.error(
            f"none of the columns {listing(table.header)} seems to name the genes. Add one, or "
            f"choose it with {option('gene_column')}."
        )
    column = min(ranked)[-1]
    if len(ranked) > 1:
        table.notes.append(
            f"Genes are named by column {quote(table.header[column] or column + 1)}."
        )
    return column


def symbol_column(table: Table, gene: int) -> int | None:
    """The column of common names. Unlike descriptions, they are single words that vary."""
    for column in table.named(words.SYMBOL):
        if column == gene or not table.numeric_share(column) < 0.5:
            continue
        text = table.text(column)
        known = text.filter(pc.invert(is_missing(text)))
        are_words = pc.mean(pc.match_substring_regex(known, r"^\S+( ?(///|[;,]) ?\S+)*$")).as_py()
        varies = pc.count_distinct(known).as_py() > min(1, len(known) - 1)
        if are_words > 0.8 and varies and not text.equals(table.text(gene)):
            return column
    return None


def gene_names(table: Table, column: int | None) -> np.ndarray | None:
    """The names in a column, empty where they are missing."""
    if column is None:
        return None
    text = table.text(column)
    # Affymetrix writes --- for no name. Nan is a gene of flies, so case matters here.
    absent = pc.match_substring_regex(text, r"^(\W*|NA|na|nan|NaN|#?N/A|n/a|null|NULL|None|<NA>)$")
    return pc.if_else(absent, "", text).to_numpy(zero_copy_only=False)


def without_tallies(table: Table, gene: int) -> Table:
    """Drop the totals and the tallies of unassigned reads, which are not genes."""
    text = table.text(gene)
    summary = np.asarray(pc.match_substring_regex(text, f"^({words.TALLY})$"))
    if summary.any():
        names = listing(dict.fromkeys(text.filter(summary).to_pylist()))
        table.notes.append(f"Left out the rows {names}, which are not genes.")
    return table.keep(~summary)


def _row_of_totals(values: np.ndarray) -> int | None:
    """The first or last row if, whatever its name, it is the sum of the others in every sample."""
    if len(values) < 5 or values.shape[1] < 3:
        return None
    with np.errstate(all="ignore"):
        half = np.nansum(values, axis=0) / 2
        ends = (row for row in (0, len(values) - 1) if np.allclose(values[row], half, 1e-4, 0))
        return next(ends, None) if half.any() else None


def _numbers_rows(text: pa.Array) -> bool:
    start = text.slice(0, 50).to_pylist()
    return any(start == [str(first + i) for i in range(len(start))] for first in (0, 1))


def _check_has_header(table: Table, gene: int, options: Options) -> None:
    """Refuse a table whose first row is a gene, since its values would pass for times."""
    name = table.header[gene]
    numbers = [as_float(cell) for j, cell in enumerate(table.header) if j != gene and cell]
    values = [number for number in numbers if number is not None]
    is_title = re.search(r"(?i)(gene|id|name|probe|symbol|time|hour|log2?|expr)\D*$", name)
    if not name or is_title or options.gene_column or name in words.GENE or name in words.ROW_NAMES:
        return
    if not values or len(values) < len(numbers):
        return
    # Replicate series may follow one another, and then their times repeat.
    distinct = list(dict.fromkeys(values))
    in_order = sorted(distinct) in (distinct, distinct[::-1])
    if not in_order or re.search(r"\d", name) or any(value % 0.25 for value in values):
        raise table.error(
            f"the first row ({listing(table.header, 4)}) looks like a gene, not a header. Add a "
            f"header or, if this is one, give {quote(name)} to {option('gene_column')}."
        )


def _factor_columns(table: Table, gene: int) -> list[int]:
    """Columns such as "condition" that explain why each gene has several rows."""
    columns = [
        column
        for column in (*table.named(words.ENVIRONMENT), *table.named(words.REPLICATE))
        if column != gene and 1 < pc.count_distinct(table.text(column)).as_py() <= 100
    ]
    repeats = columns and pc.count_distinct(table.text(gene)).as_py() <= 0.6 * len(table)
    return columns if repeats else []


def _unstack(table: Table, matrix: Matrix, factors: list[int]) -> Matrix:
    cells = list(zip(*map(table.strings, factors), strict=True))
    is_replicate = [table.header[column] in words.REPLICATE for column in factors]
    parts = []
    for labels in dict.fromkeys(cells):
        rows = np.array([row == labels for row in cells])
        environment, replicate = (
            "_".join(
                text for text, kind in zip(labels, is_replicate, strict=True) if kind == wanted
            )
            for wanted in (False, True)
        )
        samples = with_sheet_columns(
            matrix.samples,
            table.select(factors).take(np.full(len(matrix.samples), rows.argmax())),
            environment=[j for j, kind in enumerate(is_replicate) if not kind],
            replicate=[j for j, kind in enumerate(is_replicate) if kind],
        )
        names = None if matrix.names is None else matrix.names[rows]
        part = Matrix(matrix.genes[rows], matrix.values[rows], samples, names)
        parts.append(part.labelled(environment, replicate))
    return join(table.source, parts, table.notes)


def _sample_columns(
    table: Table, taken: set[int | None], sheet: Table | None, options: Options
) -> list[int]:
    listed = sheet.cells() if sheet else set()
    columns, annotations, empty = [], [], []
    for column, name in enumerate(table.header):
        if column in taken:
            continue
        share = table.numeric_share(column)
        expected = is_plain_time(name) or (name != "" and name in listed)
        if np.isnan(share) and not expected:
            empty.append(column)
        elif expected or (share >= 0.5 and not (name in words.ANNOTATION or name in words.GENE)):
            columns.append(column)
        else:
            annotations.append(name or f"column {column + 1}")
    if unnamed := [j for j in columns if not table.header[j]]:
        if unnamed != [0] or not _numbers_rows(table.text(0)):
            raise table.error(
                f"column {unnamed[0] + 1} has numbers and no header. Name it or remove it; if the "
                f"file is split in the wrong places, give {option('separator')}."
            )
        columns.remove(0)
    # An empty column still takes its place in a list of times.
    named_empty = [j for j in empty if table.header[j]]
    if options.times is not None and len(options.times) == len(columns) + len(named_empty):
        columns, named_empty = sorted(columns + named_empty), []
    if named_empty:
        names = listing(table.header[j] for j in named_empty)
        table.notes.append(f"Left out {count(len(named_empty), 'empty column')}: {names}.")
    if annotations:
        table.notes.append(f"Not samples, and not used: {listing(annotations, 8)}.")
    if not columns:
        raise table.error(
            f"none of the columns {listing(table.header)} holds a sample's numbers. If the file "
            f"is split in the wrong places, give {option('separator')}."
        )
    return columns
