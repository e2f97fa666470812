"""What users say about genes beside the expression table: lists of names, and covariates."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.data import vocabulary as words
from bayescycle.data.identifiers import GeneIndex
from bayescycle.data.options import Options
from bayescycle.data.readers.delimited import read_lines
from bayescycle.data.readers.numbers import to_numbers
from bayescycle.data.readers.sources import is_workbook, open_source
from bayescycle.data.readers.table import Table, is_comment, is_missing
from bayescycle.data.readers.wide import gene_names, symbol_column
from bayescycle.data.readers.workbook import read_cells
from bayescycle.data.wording import listing
from bayescycle.errors import InputError

_LIST_TITLE = words.Names("markers?(genes?|ids?|names?)?|x")


def read_gene_list(given: str, known: GeneIndex, encoding: str | None = None) -> list[str]:
    """Read names typed as A,B,C, or a file of them. `known` has the genes of the data.

    A file has a name on each line, names separated by commas or spaces, or a table with the
    names in one column. Unknown names are returned too, for `select` to report. Of the sets in
    a GMT file, which were not made for these data, only the known genes are returned.
    """
    path = Path(given).expanduser()
    if given in known or len(given) > 250 or not path.exists():
        if given not in known and re.fullmatch(r"(?i)[^,]*\.(txt|csv|tsv|xlsx|list|gmt)", given):
            raise InputError(f"There is no file {given}. Give a file of names, or names as A,B,C.")
        return [name for name in _split(given, known) if name]
    if ".gmt" in map(str.lower, path.suffixes):
        members = [name for names in read_gmt(path, encoding).values() for name in names]
        return [name for name in members if name in known] or members
    if is_workbook(path):
        rows = read_cells(path)
    else:
        rows = [_split(line, known) for line in read_lines(path, encoding)]
    rows = [row for row in rows if any(row) and (row[0] in known or not is_comment(row))]
    if rows and not any(name in known for name in rows[0]) and any(map(_is_title, rows[0])):
        rows = rows[1:]
    hits = [[column for column, name in enumerate(row) if name in known] for row in rows]
    columns = {column for row in hits for column in row}
    if len(rows) > 1 and len(columns) == 1:
        rows = [row[min(columns) :][:1] for row in rows]
    if not (names := [name for row in rows for name in row if name]):
        raise InputError(f"{given} lists no gene. Write one name on each line.")
    return names


def read_gmt(path: Path, encoding: str | None = None) -> dict[str, list[str]]:
    """Read gene sets: on each line a name, a description and the genes, between tabs.

    Lines with one name and one description are one set. Lines that share only the name stay apart,
    as "name (description)".
    """
    rows = [[cell.strip() for cell in line.split("\t")] for line in read_lines(path, encoding)]
    rows = [row for row in rows if len(row) > 2]
    descriptions = Counter(name for name, _ in {(row[0], row[1]) for row in rows})
    sets: dict[str, list[str]] = {}
    for name, description, *genes in rows:
        label = f"{name} ({description})" if description and descriptions[name] > 1 else name
        sets.setdefault(label, []).extend(filter(None, genes))
    return sets


def read_names(source: Any, genes: np.ndarray) -> np.ndarray:
    """Return a common name for each of `genes`, from a table, a Series or a dict."""
    if isinstance(source, Mapping | pd.Series):
        source = pd.Series(source).rename_axis("id").to_frame("symbol")
    table = open_source(source, Options())[0].table
    index = GeneIndex(genes)
    if any(name in index for name in table.header):
        table = table.with_header_as_row()
    gene = _column_of_genes(table, index, genes)
    symbol = symbol_column(table, gene)
    others = [j for j in range(len(table.header)) if j != gene and table.numeric_share(j) < 0.5]
    if symbol is None and len(others) != 1:
        raise table.error(
            f"cannot tell which of {listing(table.header, 12)} holds the genes' names. "
            "Head that column 'name'."
        )
    given: Any = gene_names(table, others[0] if symbol is None else symbol)
    names = np.full(len(genes), "", object)
    # Backwards, so that a gene's first name wins.
    for identifier, name in zip(table.strings(gene)[::-1], given[::-1], strict=True):
        if identifier and name:
            names[index.rows(identifier)] = name
    return names


def _column_of_genes(table: Table, index: GeneIndex, genes: Any) -> int:
    """The column that holds most of `genes`, or else the one named like identifiers."""
    candidates = [*table.named(words.GENE), *range(len(table.header))]
    found = {j: sum(cell in index for cell in set(table.strings(j))) for j in candidates}
    column = max(found, key=found.__getitem__)
    if len(genes) and not found[column]:
        raise table.error(
            f"it names {listing(table.strings(column), 3)}, while the data have "
            f"{listing(genes, 3)}. Use the same identifiers in both."
        )
    return column


def read_covariates(source: Any, genes: Any = ()) -> pd.DataFrame:
    """Read a table with a row for each gene. Columns of numbers become floats, the rest text.

    The index is the column that holds most of `genes`, or else the one named like identifiers.
    """
    table = open_source(source, Options())[0].table
    gene = _column_of_genes(table, GeneIndex(genes), genes)
    index = pd.Index(table.strings(gene), name="gene")
    columns = {}
    for column, name in enumerate(table.header):
        if column == gene or not name or name in words.GENE:
            continue
        if (share := table.numeric_share(column)) >= 0.5:
            columns[name] = to_numbers(table, [column], Options())[:, 0]
        elif share < 0.5:
            text = pd.Series(table.strings(column))
            columns[name] = text.mask(is_missing(table.text(column)).to_pylist()).to_numpy()
    if not columns:
        raise table.error(f"there is no covariate among its columns, {listing(table.header)}.")
    return pd.DataFrame(columns, index)


def _is_title(cell: str) -> bool:
    return cell in words.GENE or cell in _LIST_TITLE


def _split(line: str, known: GeneIndex) -> list[str]:
    """Split at the first kind of separator that the line has, unless it is one name."""
    line = line.strip()
    if (name := line.strip("\"'")) in known or is_comment([line]):
        return [line if line in known or is_comment([line]) else name]
    line = re.sub(r"\s+#.*", "", line)
    for separator in ("\t", ",", ";", r"\s+"):
        cells = [cell.strip() for cell in re.split(separator, line)]
        if len(cells) > 1 and (separator != r"\s+" or any(cell in known for cell in cells)):
            break
    else:
        cells = [line]
    return [cell if cell in known else cell.strip("\"'") for cell in cells]
