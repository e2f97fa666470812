"""Tables of proteins from MaxQuant and FragPipe, which give several measures for each sample."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from bayescycle.data import vocabulary as words
from bayescycle.data.options import Options
from bayescycle.data.readers.table import Source, Table
from bayescycle.data.wording import count, listing, option, quote

# The best comes first. The group in each pattern is the sample's name.
_MEASURES = {
    "LFQ intensity": r"LFQ[ ._]intensity[ ._](.+)",
    "MaxLFQ Intensity": r"(.+) MaxLFQ Intensity",
    "Reporter intensity corrected": r"(Reporter[ ._]intensity[ ._]corrected[ ._].+)",
    "Ratio H/L normalized": r"Ratio[ ._]H[/._]L[ ._]normalized[ ._](.+)",
    "Intensity": r"Intensity[ ._](.+)|(.+)(?<!MaxLFQ)(?<!Unique)(?<!Total) Intensity",
    "iBAQ": r"iBAQ[ ._](?!peptides)(.+)",
}
_PROTEIN = words.Names("proteinids", "majorityproteinids", "proteinid")
_REJECTED = words.Names("reverse|(potential)?contaminant|onlyidentifiedbysite")


def read_proteins(source: Source, options: Options) -> Source | None:
    """Keep the identifiers, the genes' names and one measure, for the proteins that are real."""
    table = source.table
    proteins = table.named(_PROTEIN)
    found = {name: _columns_of(table, pattern) for name, pattern in _MEASURES.items() if proteins}
    measures = [name for name, columns in found.items() if len(columns) > 1]
    if not measures:
        return None
    wanted = words.squeeze(options.value_column or measures[0])
    measure = next((name for name in measures if words.squeeze(name) == wanted), None)
    if measure is None:
        raise table.error(f"give one of {listing(measures, 6)} to {option('value_column')}.")
    others = [name for name in measures if name != measure]
    choice = f" {option('value_column')} can choose {listing(others)}." if others else ""
    table.notes.append(f"The values are the columns of {quote(measure)}.{choice}")
    rejected = np.array(pc.match_substring_regex(table.text(proteins[0]), "^(REV__|CON__|contam_)"))
    for column in table.named(_REJECTED):
        rejected |= table.strings(column) == "+"
    if rejected.any():
        table.notes.append(
            f"Left out {count(int(rejected.sum()), 'row')} of decoys, contaminants and proteins "
            "identified only by a modified site."
        )
    gene = table.find(options.gene_column, "gene_column") if options.gene_column else proteins[0]
    symbols = [j for j in table.named(words.SYMBOL) if j != gene][:1]
    samples = found[measure]
    kept = table.keep(~rejected).select([gene, *symbols, *samples])
    header = [options.gene_column or "id", *["symbol"] * len(symbols), *samples.values()]
    aliases = [*header[: -len(samples)], *kept.header[-len(samples) :]]
    return replace(source, table=replace(kept, header=header), aliases=aliases, undetected="0")


def _columns_of(table: Table, pattern: str) -> dict[int, str]:
    """The columns of one measure, each with the name of its sample."""
    matches = (re.fullmatch(pattern, name) for name in table.header)
    return {j: match[match.lastindex or 0] for j, match in enumerate(matches) if match}
