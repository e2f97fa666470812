"""What qPCR software exports: a row for each well, with its sample, target and cycle threshold."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from bayescycle.data import vocabulary as words
from bayescycle.data.options import Options
from bayescycle.data.readers.numbers import to_numbers
from bayescycle.data.readers.sample_sheet import adjusted_columns, environment_columns
from bayescycle.data.readers.table import Source

# Some versions of Applied Biosystems' software write the t in Cyrillic.
_THRESHOLD = words.Names("c[tqpт]|crt|c[tq](value|drn)", "(d|δ|delta)*c[tqт]|c[tqт]mean|meanc[tq]")
_TARGET = words.Names("(target|detector|assay|gene)(name)?")
_WELL = words.Names("well(position)?|pos(ition)?")
_TASK = words.Names("task|content|welltype|omit")
_NOT_SAMPLES = r"(?i)(ntc|nrt|std|standard|(neg|pos) ctrl|true)\b"


def read_qpcr(source: Source, options: Options) -> Source | None:
    """Make a long table of cycle thresholds, in which the wells of one sample are averaged."""
    table = source.table
    thresholds, targets = table.named(_THRESHOLD), table.named(_TARGET) or table.named(words.GENE)
    if not (thresholds and targets) or len(table.header) > 60:
        return None
    value = thresholds[0]
    if options.value_column is not None:
        value = table.find(options.value_column, "value_column")
    # Beside a column of values, CT is circadian time.
    if value not in thresholds or (options.value_column is None and table.named(words.VALUE)):
        return None
    keys = [*table.named(words.SAMPLE), *table.named(words.TIME)]
    given = [options.sample_column, options.time_column, options.replicate_column]
    keys += [j for j, name in enumerate(table.header) if name in given]
    if not (keys := [j for j in keys if j not in thresholds]):
        return None
    header = ["value" if j == value else name for j, name in enumerate(table.header)]
    if not table.named(_WELL):
        table = replace(table, header=header).blank([header[j] for j in thresholds if j != value])
        return replace(source, table=table, transform="ct")
    wanted = (table.strings(targets[0]) != "") & (table.strings(keys[0]) != "")
    for column in (*table.named(_TASK), keys[0]):
        wanted &= ~pd.Series(table.strings(column), dtype=str).str.match(_NOT_SAMPLES).to_numpy()
    table = table.keep(wanted)
    keys += [*environment_columns(table, options), *adjusted_columns(table, options)]
    keys = list(dict.fromkeys([targets[0], *keys, *table.named(words.REPLICATE)]))
    wells = pd.Series(to_numbers(table, [value], options)[:, 0]).replace(0, np.nan)
    groups = wells.groupby([table.strings(column) for column in keys], sort=False)
    table.notes.append(
        "Wells of one target and sample were averaged, as technical replicates. Standards, "
        "controls without template and omitted wells were left out."
    )
    means = table.keep(groups.cumcount().to_numpy() == 0).select(keys)
    columns = [*means.columns, pa.array(groups.mean().to_numpy(), from_pandas=True)]
    header = [options.gene_column or "gene", *means.header[1:], "value"]
    return replace(source, table=replace(means, header=header, columns=columns), transform="ct")
