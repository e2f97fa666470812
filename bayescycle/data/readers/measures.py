"""Tables with several measures of each sample, such as those of MaxQuant and FragPipe."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from bayescycle.data import vocabulary as words
from bayescycle.data.options import Options
from bayescycle.data.readers.table import Source, Table
from bayescycle.data.readers.wide import gene_column
from bayescycle.data.wording import count, listing, option, quote

# The best comes first. The group in each pattern is the sample's name.
_OF_PROTEINS = {
    "LFQ intensity": r"LFQ[ ._]intensity[ ._](.+)",
    "MaxLFQ Intensity": r"(.+) MaxLFQ Intensity",
    "Reporter intensity corrected": r"(Reporter[ ._]intensity[ ._]corrected[ ._].+)",
    "Ratio H/L normalized": r"Ratio[ ._]H[/._]L[ ._]normalized[ ._](.+)",
    "Intensity": r"Intensity[ ._](.+)|(.+)(?<!MaxLFQ)(?<!Unique)(?<!Total) Intensity",
    "iBAQ": r"iBAQ[ ._](?!peptides)(.+)",
}
_OF_READS = {
    name: rf"(.+?)[ ._]{word}|{word}[ ._](.+)"
    for name, word in (("count", "(?:read_?)?counts?"), ("TPM", "tpm"), ("FPKM", "[fr]pkm"))
}
_PROTEIN = words.Names("proteinids", "majorityproteinids", "proteinid")
_REJECTED = words.Names("reverse|(potential)?contaminant|onlyidentifiedbysite")


def read_one_measure(source: Source, options: Options) -> Source | None:
    """Keep the identifiers, the genes' names and one measure. Leave out proteins that are false."""
    table = source.table
    if source.sheet is not None or table.named(words.TIME):
        return None
    proteins = table.named(_PROTEIN)
    patterns = _OF_PROTEINS if proteins else _OF_READS
    found = {name: _columns_of(table, pattern) for name, pattern in patterns.items()}
    measures = [name for name, columns in found.items() if len(columns) > 1]
    if len(measures) < (1 if proteins else 2):
        return None
    wanted = words.squeeze(options.value_column or measures[0])
    measure = next((name for name in measures if words.squeeze(name) == wanted), None)
    if measure is None:
        raise table.error(f"give one of {listing(measures, 6)} to {option('value_column')}.")
    others = [name for name in measures if name != measure]
    choice = f" {option('value_column')} can choose {listing(others)}." if others else ""
    table.notes.append(f"The values are the columns of {quote(measure)}.{choice}")
    gene = proteins[0] if proteins and not options.gene_column else gene_column(table, options)
    rejected = np.array(pc.match_substring_regex(table.text(gene), "^(REV__|CON__|contam_)"))
    for column in table.named(_REJECTED):
        rejected |= table.strings(column) == "+"
    if rejected.any():
        table.notes.append(
            f"Left out {count(int(rejected.sum()), 'row')} of decoys, contaminants and proteins "
            "identified only by a modified site."
        )
    symbols = [j for j in table.named(words.SYMBOL) if j != gene][:1]
    samples = found[measure]
    kept = table.keep(~rejected).select([gene, *symbols, *samples])
    header = [options.gene_column or "id", *["symbol"] * len(symbols), *samples.values()]
    aliases = [*header[: -len(samples)], *kept.header[-len(samples) :]]
    undetected = "0" if proteins else None
    return replace(
        source, table=replace(kept, header=header), aliases=aliases, undetected=undetected
    )


def _columns_of(table: Table, pattern: str) -> dict[int, str]:
    """The columns of one measure, each with the name of its sample."""
    matches = (re.fullmatch(pattern, name, re.IGNORECASE) for name in table.header)
    return {j: match[match.lastindex or 0] for j, match in enumerate(matches) if match}
