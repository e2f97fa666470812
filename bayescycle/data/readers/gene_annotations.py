"""What users say about genes beside the expression table: lists of names, and covariates."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from bayescycle.data import vocabulary as words
from bayescycle.data.options import Options
from bayescycle.data.readers.delimited import read_lines
from bayescycle.data.readers.numbers import to_numbers
from bayescycle.data.readers.sources import WORKBOOKS, open_source
from bayescycle.data.readers.table import is_comment, is_missing
from bayescycle.data.readers.workbook import read_cells
from bayescycle.data.wording import listing
from bayescycle.errors import InputError

_LIST_TITLE = words.Names("markers?(genes?|ids?|names?)?|x")


def read_gene_list(given: str, genes: Any, encoding: str | None = None) -> list[str]:
    """Read names typed as A,B,C, or a file of them. `genes` are the names in the data.

    A file has a name on each line, names separated by commas or spaces, or a table with the
    names in one column. Names that `genes` lacks are returned too, for `select` to report.
    """
    known = set(genes) - {""}
    path = Path(given).expanduser()
    if given in known or len(given) > 250 or not path.exists():
        if given not in known and re.fullmatch(r"(?i)[^,]*\.(txt|csv|tsv|xlsx|list)", given):
            raise InputError(f"There is no file {given}. Give a file of names, or names as A,B,C.")
        return [name for name in _split(given, known) if name]
    if path.suffix.lower() in WORKBOOKS:
        rows = read_cells(path)
    else:
        rows = [_split(line, known) for line in read_lines(path, encoding)]
    rows = [row for row in rows if any(row) and (row[0] in known or not is_comment(row))]
    if rows and not known.intersection(rows[0]) and any(map(_is_title, rows[0])):
        rows = rows[1:]
    hits = [[column for column, name in enumerate(row) if name in known] for row in rows]
    columns = {column for row in hits for column in row}
    if len(rows) > 1 and len(columns) == 1:
        rows = [row[min(columns) :][:1] for row in rows]
    if not (names := [name for row in rows for name in row if name]):
        raise InputError(f"{given} lists no gene. Write one name on each line.")
    return names


def read_covariates(source: Any, genes: Any = None) -> pd.DataFrame:
    """Read a table with a row for each gene. Columns of numbers become floats, the rest text.

    The index is the column that holds most of `genes`, or else the one named like identifiers.
    """
    table = open_source(source, Options())[0].table
    known = set(() if genes is None else genes)
    candidates = [*table.named(words.GENE), *range(len(table.header))]
    gene = max(candidates, key=lambda column: len(known.intersection(table.strings(column))))
    index = pd.Index(table.strings(gene), name="gene")
    if known and known.isdisjoint(index):
        raise table.error(
            f"it names {listing(index, 3)}, while the data have {listing(genes, 3)}. "
            "Use the same identifiers in both."
        )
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


def _split(line: str, known: set[str]) -> list[str]:
    """Split at the first kind of separator that the line has, unless it is one name."""
    line = line.strip()
    if (name := line.strip("\"'")) in known or is_comment([line]):
        return [line if line in known or is_comment([line]) else name]
    line = re.sub(r"\s+#.*", "", line)
    for separator in ("\t", ",", ";", r"\s+"):
        cells = [cell.strip() for cell in re.split(separator, line)]
        if len(cells) > 1 and (separator != r"\s+" or known.intersection(cells)):
            break
    else:
        cells = [line]
    return [cell if cell in known else cell.strip("\"'") for cell in cells]
