"""Files that hold one sample each, as htseq-count, STAR, RSEM, Salmon and kallisto write them."""

import os.path
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from bayescycle.data import vocabulary as words
from bayescycle.data.options import Options
from bayescycle.data.readers.file_names import is_file_name, sample_labels
from bayescycle.data.readers.frames import read_matrix
from bayescycle.data.readers.matrix import Matrix, Sample, join
from bayescycle.data.readers.numbers import as_float, to_numbers
from bayescycle.data.readers.table import Source, Table
from bayescycle.data.readers.wide import gene_column, gene_names, symbol_column, without_tallies
from bayescycle.data.wording import count, listing
from bayescycle.errors import InputError

# STAR's three columns, by the names that the Genomic Data Commons gives them.
_STRANDS = ["unstranded", "stranded_first", "stranded_second"]
_COUNTS = words.Names("numreads|estcounts|expectedcount|unstranded|stranded(first|second)")
_TRANSCRIPT = words.Names("transcriptid")
_ABUNDANCES = words.Names("tpm", "fpkm")
# A stranded library has next to all its reads on one strand, and an unstranded one half.
_STRANDED_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class Quantified:
    """One sample, named by a path, and the header of the column that gave its values."""

    matrix: Matrix
    column: str
    notes: Sequence[str]


def read_one_sample(table: Table, options: Options, like: Quantified | None) -> Quantified | None:
    """Read a file of one sample, or return None. It shares the genes of `like` if they agree."""
    table = _with_header(table)
    value = _value_column(table, options)
    if value is None:
        return None
    # RSEM's transcripts come with their genes, which are not what the rows are.
    transcripts = table.named(_TRANSCRIPT) if options.gene_column is None else []
    gene = transcripts[0] if transcripts else gene_column(table, options)
    if pc.count_distinct(table.text(gene)).as_py() <= len(table) / 2:
        return None
    table = without_tallies(table, gene)
    if options.value_column is None and set(_STRANDS) <= set(table.header):
        strands = [table.header.index(name) for name in _STRANDS]
        totals = np.nansum(to_numbers(table, strands, options), axis=0)
        on_one_strand = totals[1:].max() > _STRANDED_SHARE * totals[1:].sum()
        value = strands[1 + totals[1:].argmax() if on_one_strand else 0]
    header = table.header[value]
    # featureCounts heads its column with the path of the reads.
    sample = Sample(header if is_file_name(header) else "", 0)
    genes, values = table.strings(gene), to_numbers(table, [value], options)
    if like and np.array_equal(like.matrix.genes, genes):
        matrix = replace(like.matrix, values=values, samples=[sample])
    else:
        matrix = Matrix(genes, values, [sample], gene_names(table, symbol_column(table, gene)))
    return Quantified(matrix, "" if sample.name else header, table.notes)


def as_one_table(paths: Sequence[str], files: Sequence[Quantified]) -> Source:
    """Put the samples side by side, each under the name that its file or folder gives it."""
    if len(files) == 1:
        raise InputError(f"{paths[0]} holds one sample. Give the files of all samples together.")
    where = f"{paths[0]} and {count(len(paths) - 1, 'other file')}"
    notes = list(dict.fromkeys(note for file in files for note in file.notes))
    columns = list(dict.fromkeys(file.column for file in files))
    if len({column in _ABUNDANCES for column in columns}) > 1:
        raise InputError(f"{where} give different measures: {listing(columns)}. Use one tool.")
    if any(columns):
        notes.append(
            f"Each file is one sample, with its values in {listing(filter(None, columns))}."
        )
    matrix = join(where, [file.matrix for file in files], notes)
    given = [sample.name for sample in matrix.samples]
    if "" in given or len(set(given)) < len(given):
        given = [_with_usual_ending(path) for path in paths]
    genes = pd.DataFrame({} if matrix.names is None else {"symbol": matrix.names}, matrix.genes)
    source = read_matrix(where, matrix.values, genes, pd.DataFrame(index=sample_labels(given)))
    source.table.notes.extend(notes)
    aliases = [*source.table.header[: -len(paths)], *(Path(path).name for path in paths)]
    transform = "counts" if all(column in _COUNTS for column in columns) else None
    return replace(source, aliases=aliases, transform=transform)


def _with_usual_ending(path: str) -> str:
    """The whole path, with an ending that marks it as a file's whatever its own is."""
    whole = os.path.normpath(Path(path).absolute())
    whole = re.sub(r"(?i)\.(gz|bz2|xz)$", "", whole)
    return re.sub(r"\.[A-Za-z]{3,}$", "", whole) + ".txt"


def _with_header(table: Table) -> Table:
    """Name the columns of htseq-count and STAR, which write no header."""
    first, *rest = table.header
    is_number = [as_float(cell) is not None for cell in rest]
    if first == "N_unmapped" and is_number == [True] * 3:
        header = ["gene", *_STRANDS]
    elif first and first not in words.GENE and is_number in ([True], [False, True]):
        header = ["gene", *["symbol"] * (len(rest) - 1), "count"]
    else:
        return table
    return replace(table.with_header_as_row(), header=header)


def _value_column(table: Table, options: Options) -> int | None:
    if len(table.header) > 25 or table.named(words.TIME) or table.named(words.SAMPLE):
        return None
    written = table.named(_COUNTS) or table.named(_ABUNDANCES)[:-1]
    if written:
        chosen = options.value_column
        return written[0] if chosen is None else table.find(chosen, "value_column")
    numeric = [
        column
        for column, name in enumerate(table.header)
        if column and table.numeric_share(column) >= 0.5 and name not in words.ANNOTATION
    ]
    name = table.header[numeric[0]] if len(numeric) == 1 else None
    is_unnamed = name is not None and (name in words.VALUE or name == "V2" or is_file_name(name))
    return numeric[0] if is_unnamed or (name and name == options.value_column) else None
