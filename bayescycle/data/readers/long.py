"""Tables that carry their design in columns: a row for each value, or a row for each sample."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayescycle.data import limits
from bayescycle.data import vocabulary as words
from bayescycle.data.options import Options
from bayescycle.data.readers.header_rows import (
    design_from_names,
    with_given_times,
    with_time_column,
)
from bayescycle.data.readers.matrix import Matrix, Sample, occurrences
from bayescycle.data.readers.numbers import as_float, to_numbers
from bayescycle.data.readers.sample_names import have_clear_times, is_plain_time
from bayescycle.data.readers.sample_sheet import (
    adjusted_columns,
    environment_columns,
    match_samples,
    read_design,
    replicate_column,
    time_columns,
    with_sheet_columns,
)
from bayescycle.data.readers.table import Table
from bayescycle.data.readers.wide import gene_names, symbol_column, without_tallies
from bayescycle.data.wording import listing, option, quote


def value_column(table: Table, options: Options) -> int | None:
    """The column of values if the table is long, and None if it is not."""
    if options.value_column is not None:
        return table.find(options.value_column, "value_column")
    has_genes = options.gene_column or table.named(words.GENE)
    named = table.named(words.VALUE)
    keys = options.time_column or table.named(words.TIME) or table.named(words.SAMPLE)
    if not (named or (has_genes and keys)) or _has_time_headers(table):
        return None
    numeric = [j for j in _columns_without_role(table, options) if not table.numeric_share(j) < 0.5]
    plain = [j for j in named if words.VALUE.rank(table.header[j]) == 0]
    others = [j for j in numeric if j not in named]
    if len(others) > 3 and not (has_genes and keys and named):
        return None
    if not has_genes and not any(
        table.numeric_share(j) < 0.5 for j in _columns_without_role(table, options)
    ):
        return None
    choices = plain or named or numeric or table.named(words.ANNOTATION)
    if len(choices) > 1:
        raise table.error(
            f"the values could be in any of {listing(table.header[j] for j in choices)}. "
            f"Choose one with {option('value_column')}."
        )
    return next(iter(choices), None)


def has_samples_in_rows(table: Table, sheet: Table | None, options: Options) -> bool:
    """Whether the table has a column of times or of the sheet's samples, and one for each gene."""
    if sheet is not None:
        listed = sheet.cells() - {"", *sheet.header}
        rows = listed.intersection(table.take(np.arange(min(len(table), 100))).strings(0))
        in_header = len(listed.intersection(table.header)) / len(table.header)
        return len(rows) > min(len(table), 100) / 2 and in_header < 0.5
    if options.gene_column or table.named(words.GENE):
        return False
    if options.time_column and options.time_column.split(",")[0] in table.header:
        return True
    named = [j for j in table.named(words.TIME) if j < 5 or words.TIME.rank(table.header[j]) == 0]
    timed = [j for j in named if all(map(is_plain_time, table.strings(j)[:20]))]
    if _has_time_headers(table):
        # Wells may be numbered, and a wide table may have "Time" over its numbered genes.
        return any(_is_time_axis(table, column) for column in timed)
    if timed or len(table) > limits.MAX_SAMPLES:
        return bool(timed)
    if options.times is not None:
        return table.header[0] in words.SAMPLE and len(options.times) == len(table)
    may_be_samples = table.header[0] in words.SAMPLE or len(table) <= max(200, len(table.header))
    in_rows = may_be_samples and have_clear_times(list(table.strings(0)))
    return in_rows and not have_clear_times(table.header[1:])


def _is_time_axis(table: Table, column: int) -> bool:
    """Whether a column rises in even steps, and does not just count rows under real times."""
    cells, header = table.strings(column)[:50], table.header[column + 1 :]
    numbers, others = (np.array([as_float(t) for t in texts], float) for texts in (cells, header))
    steps = np.diff(numbers)
    if len(steps) < 2 or not (steps > 0).all():
        return False
    if np.array_equal(others, np.arange(len(others)) + 1):
        if numbers[0] == 1 and (steps == 1).all():
            raise table.error(
                f"its rows and columns both count from 1. Give {quote(table.header[column])} to "
                f"{option('time_column')} if it holds times, or else to {option('gene_column')}."
            )
        return True
    is_even = np.isclose(steps, np.median(steps), rtol=0.1).mean() > 0.8
    return bool(is_even and np.median(steps) != 1 and not have_clear_times(header))


def read_samples_in_rows(table: Table, sheet: Table | None, options: Options) -> Matrix:
    """Read a table with a row for each sample and a column for each gene."""
    # Genes have names such as Ct, Min and env too; the design comes first, or is named in full.
    without_role = set(_columns_without_role(table, options))
    design = [
        j
        for j, name in enumerate(table.header)
        if table.numeric_share(j) < 0.5
        or not name
        or (j == 0 and sheet is not None)
        or re.fullmatch(words.TALLY, name)
        or (j not in without_role and (j < 5 or len(name) > 3))
    ]
    genes = sorted({*range(len(table.header))} - {*design})
    if not genes:
        raise table.error(
            f"its columns ({listing(table.header)}) hold no expression values. If it is a sample "
            f"sheet, give it to {option('samples')}, and the expression table as the data."
        )
    labels = np.array([table.header[j] for j in genes], object)
    values = to_numbers(table, genes, options).T
    if sheet is not None:
        return Matrix.of_described(
            labels, values, match_samples(sheet, table, list(table.strings(0)), options, ())
        )
    own = table.select(design)
    named = next(iter(own.named(words.SAMPLE)), None)
    if time_columns(own, options):
        names = [""] * len(table) if named is None else list(own.strings(named))
        return Matrix(labels, values, read_design(own, names, options, named))
    table.notes.append("Each row was taken as a sample, and each column as a gene.")
    sheet, options = with_time_column(own, options)
    return Matrix(labels, values, read_design(sheet, list(sheet.strings(0)), options, 0))


def read_long(
    table: Table, value: int, sheet: Table | None, options: Options, elsewhere: Collection[str] = ()
) -> Matrix:
    """Read a table with a row for each value."""
    gene, label, keys = _key_columns(table, value, sheet is not None, options)
    first = table.take(np.zeros(1, int))
    # A row of units has neither a gene nor a number.
    if len(table) > 1 and not (first.row(0)[gene] or first.numeric_share(value) > 0):
        table = table.take(np.arange(1, len(table)))
    table = without_tallies(table, gene)
    gene_codes, first_rows = _group(table, [gene])
    genes = table.take(first_rows)
    sample_codes, first_rows = _group(table, keys)
    limits.check_shape(table.source, len(genes), len(first_rows))
    cells = gene_codes * len(first_rows) + sample_codes
    if np.bincount(cells).max() > 1:
        copy = occurrences(cells)
        _check_repeats(table, cells, copy, {gene, value, *keys})
        if keys == [label] or replicate_column(table, options) is not None:
            # Each sample is named, so a second value belongs to a second gene of that name.
            _check_whole_copies(table, gene, gene_codes, copy)
            gene_codes, gene_rows = _renumber(gene_codes * (copy.max() + 1) + copy)
            genes = table.take(gene_rows)
        else:
            sample_codes, first_rows = _renumber(sample_codes * (copy.max() + 1) + copy)
            table.notes.append("Rows of one gene and time were taken as replicates, in order.")
        limits.check_shape(table.source, len(genes), len(first_rows))
    values = np.full((len(genes), len(first_rows)), np.nan)
    values[gene_codes, sample_codes] = to_numbers(table, [value], options)[:, 0]
    rows = table.take(first_rows)
    names = [""] * len(rows) if label is None else list(rows.strings(label))
    design: list[Sample | None]
    if sheet is not None:
        design = match_samples(sheet, table, names, options, elsewhere)
    elif options.times is not None:
        design = list(with_given_times(table, names, options))
    elif keys == [label]:
        design = list(design_from_names(table, names))
    else:
        design = list(read_design(rows.select(keys), names, options))
    if label is not None and sheet is None:
        design = with_sheet_columns(design, rows.select([label]), sample=[0])
    unused = [
        column
        for column, header in enumerate(table.header)
        if header and column not in (gene, value, *keys) and header not in words.GENE
    ]
    others = rows.select(_columns_about_samples(table, unused, sample_codes, first_rows))
    matrix = Matrix.of_described(genes.strings(gene), values, with_sheet_columns(design, others))
    return replace(matrix, names=gene_names(genes, symbol_column(genes, gene)))


def _key_columns(
    table: Table, value: int, has_sheet: bool, options: Options
) -> tuple[int, int | None, list[int]]:
    """The columns of genes and of sample names, and all those that tell samples apart."""
    spare = [j for j in _columns_without_role(table, options) if j != value and table.header[j]]
    genes = table.named(words.GENE) or [j for j in spare if table.numeric_share(j) < 0.5][:1]
    if options.gene_column is not None:
        genes = [table.find(options.gene_column, "gene_column"), *genes]
    if not genes:
        raise table.error(f"no column names the genes. Choose it with {option('gene_column')}.")
    timing = [] if has_sheet else time_columns(table, options)
    labels = table.named(words.SAMPLE)
    if options.sample_column is not None and not has_sheet:
        labels = [table.find(options.sample_column, "sample_column")]
    if not timing:
        labels = labels or [j for j in (*spare, *genes) if j != genes[0]]
        if not labels:
            raise table.error(
                f"none of the columns {listing(table.header)} names a time or a sample. Choose "
                f"one with {option('time_column')} or {option('sample_column')}."
            )
        return genes[0], labels[0], labels[:1]
    keys = [
        *timing,
        *environment_columns(table, options),
        replicate_column(table, options),
        *labels,
    ]
    keys += [*adjusted_columns(table, options), *table.named(words.DAY)]
    return genes[0], next(iter(labels), None), [j for j in dict.fromkeys(keys) if j is not None]


def _columns_without_role(table: Table, options: Options) -> list[int]:
    """Return the columns that have no role, either by their names or by the options."""
    chosen = [options.gene_column, options.sample_column, *(options.time_column or "").split(",")]
    chosen += [options.replicate_column, *(options.environment_columns or ())]
    chosen += options.adjust or ()
    given = {words.squeeze(name) for name in chosen if name}
    families = (words.GENE, words.SAMPLE, words.TIME, words.ENVIRONMENT, words.REPLICATE)
    return [
        column
        for column, name in enumerate(table.header)
        if name
        and words.squeeze(name) not in given
        and not any(
            name in names for names in (*families, words.ANNOTATION, words.BATCH, words.SUBJECT)
        )
    ]


def _has_time_headers(table: Table) -> bool:
    return sum(map(is_plain_time, table.header[:100])) >= max(2, len(table.header[:100]) / 3)


def _columns_about_samples(
    table: Table, columns: list[int], sample_codes: np.ndarray, first_rows: np.ndarray
) -> list[int]:
    """Return those of `columns` that have a single value within each sample."""
    first_of_sample = pa.array(first_rows[sample_codes] if columns else [])
    texts = ((column, table.text(column)) for column in columns)
    return [column for column, text in texts if text.equals(text.take(first_of_sample))]


def _group(table: Table, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows of some columns; return the numbers and where each first occurs."""
    codes, rows = np.zeros(len(table), np.int64), np.zeros(1, int)
    for column in columns:
        encoded = table.text(column).dictionary_encode()
        codes, rows = _renumber(codes * len(encoded.dictionary) + np.asarray(encoded.indices))
    return codes, rows


def _renumber(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    codes = pd.factorize(keys)[0]
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _check_repeats(table: Table, cells: np.ndarray, copy: np.ndarray, taken: set[int]) -> None:
    """Refuse to pool repeated rows if an unused column with a few labels tells them apart."""
    again = int(copy.argmax())
    rows = table.take(np.flatnonzero(cells == cells[again]))
    for column in sorted({*range(len(table.header))} - taken):
        labels = pc.count_distinct(table.text(column)).as_py()
        if len(set(rows.strings(column))) > 1 and labels <= min(100, len(table) / 4):
            raise table.error(
                f"rows {rows.rows[0]} and {rows.rows[1]} have the same gene and time, and differ "
                f"in {quote(table.header[column])}. Give that column to "
                f"{option('environment_columns')}, {option('replicate_column')} or "
                f"{option('ignore')}."
            )


def _check_whole_copies(table: Table, gene: int, gene_codes: np.ndarray, copy: np.ndarray) -> None:
    """Refuse a second value that is not part of a second series."""
    first, later = (np.bincount(gene_codes, mask) for mask in (copy == 0, copy > 0))
    if len(stray := np.flatnonzero((later % first != 0)[gene_codes] & (copy > 0))):
        raise table.error(
            f"row {table.rows[stray[0]]} gives {quote(table.row(stray[0])[gene])} a second value "
            "in the same sample. Remove it, or give it a replicate of its own."
        )
