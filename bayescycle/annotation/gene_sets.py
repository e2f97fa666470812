"""Reading gene sets: a GMT file, a table of gene and set, or a mapping."""

from collections.abc import Iterable, Mapping
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayescycle.annotation.matching import Matcher
from bayescycle.data import vocabulary as words
from bayescycle.data.options import Options
from bayescycle.data.readers.gene_annotations import read_gmt
from bayescycle.data.readers.sources import open_source
from bayescycle.data.readers.table import Table, is_missing
from bayescycle.data.readers.workbook import cell_text
from bayescycle.data.wording import listing, quote
from bayescycle.errors import InputError

_KIND = "(gene)?set|gs|(go)?(slim)?term|pathway|signature|module"
# A name says more to a reader than an accession.
_SET = words.Names(f"({_KIND})s?(name|description)|name1006", f"({_KIND})s?", f"({_KIND}|go)id|go")
_FORMS = (
    "Gene sets are a table with the columns 'gene' and 'set', and a row for each gene of each set; "
    "or a file whose name ends in .gmt, with a set's name, description and genes on each line, "
    "between tabs."
)


def read_gene_sets(
    source: Any, genes: Iterable[str], names: Iterable[str] | None = None
) -> dict[str, list[str]]:
    """Return the members of each set, as the source spells them.

    Parameters
    ----------
    source : path, DataFrame or mapping
        A GMT file, a table with a row for each gene of each set, or the genes of each set's name.
    genes, names : iterable of str
        The identifiers of the data, and any common names. They pick a table's column of genes.

    Raises
    ------
    InputError
        If next to none of the sets' genes is in the data.
    """
    matcher = Matcher(genes, names)
    if isinstance(source, Mapping):
        sets = {str(name): _members(name, members) for name, members in source.items()}
    elif isinstance(source, str | PathLike) and ".gmt" in map(str.lower, Path(source).suffixes):
        sets = read_gmt(Path(source).expanduser())
    else:
        sets = _from_table(_open_table(source), matcher)
    if not (listed := dict.fromkeys(chain.from_iterable(sets.values()))):
        raise InputError(f"The gene sets list no gene. {_FORMS}")
    matcher.check_overlap(listed)
    return sets


def _members(name: Any, members: Any) -> list[str]:
    if isinstance(members, str) or not isinstance(members, Iterable):
        raise InputError(
            f"The gene set {quote(name)} is {quote(members)}. Give each set's name a list of genes."
        )
    return [m.strip() if isinstance(m, str) else cell_text(m) for m in members if not pd.isna(m)]


def _open_table(source: Any) -> Table:
    if not isinstance(source, str | PathLike | pd.DataFrame):
        raise InputError(
            f"Cannot read gene sets from a {type(source).__name__}. Give a path, a DataFrame of "
            "gene and set, or a dict of each set's genes."
        )
    # Row numbers would pass for Entrez identifiers.
    if isinstance(source, pd.DataFrame) and source.index.dtype.kind == "i" and len(source.columns):
        source = source if source.index.name else source.set_index(source.columns[0])
    try:
        return open_source(source, Options())[0].table
    except InputError as error:
        raise InputError(f"{error} {_FORMS}") from None


def _from_table(table: Table, matcher: Matcher) -> dict[str, list[str]]:
    named = table.named(_SET)
    columns = dict.fromkeys([*table.named(words.GENE), *range(len(table.header))])
    known = {j: matcher.count(table.strings(j)) for j in columns}
    # In a table without a header, the human gene SET may head its own column.
    gene = max(known, key=lambda j: (j not in named or table.header[j] == "SET", known[j]))
    label = next((j for j in named if j != gene), None)
    if label is None:
        label = 1 - gene
        # Numbers may be scores, and a second column of genes may be a second set.
        if (
            len(columns) != 2
            or table.numeric_share(label) >= 0.5
            or 2 * known[label] > len(set(table.strings(label)))
        ):
            raise table.error(
                f"cannot tell which of {listing(table.header)} names the sets. {_FORMS}"
            )
        if table.header[gene] not in words.GENE and matcher.rows(table.header[gene]):
            table = table.with_header_as_row()
    rows = pd.DataFrame({"gene": table.strings(gene), "set": table.strings(label)})
    rows = rows[(rows["gene"] != "") & ~is_missing(table.text(label)).to_numpy(False)]
    genes = rows["gene"].to_numpy(object)
    return {name: genes[at].tolist() for name, at in rows.groupby("set").indices.items()}
