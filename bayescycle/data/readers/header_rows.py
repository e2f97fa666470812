"""The design that a table gives in its own header: in the names, or in further rows about them."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayescycle.data import vocabulary as words
from bayescycle.data.options import Options
from bayescycle.data.readers.matrix import Sample
from bayescycle.data.readers.numbers import as_float
from bayescycle.data.readers.sample_names import (
    UnclearTimes,
    have_clear_times,
    parse_names,
    parse_times,
)
from bayescycle.data.readers.sample_sheet import (
    NAMED_GROUP,
    adjusted_columns,
    read_design,
    with_named_groups,
    with_sheet_columns,
)
from bayescycle.data.readers.table import Table, is_comment, is_missing, looks_numeric
from bayescycle.data.wording import Caution, count, listing, option

_Row = Sequence[str]


def with_given_times(table: Table, names: Sequence[str], options: Options) -> list[Sample]:
    """Pair the samples, in their order, with the times that the user gave."""
    samples = _timed(table, names, options.times or ())
    if options.environment_columns is not None or len(options.environments or ()) == len(names):
        return samples
    return with_named_groups(table, samples, names)


def with_time_column(sheet: Table, options: Options) -> tuple[Table, Options]:
    """Complete the sheet that came inside a file: by the times given, or else from its names."""
    sheet = sheet.keep(~np.isin(sheet.strings(0), options.ignore))
    varied = [j for j in sheet.named(words.TIME) if len(set(sheet.strings(j))) > 1]
    titles = list(sheet.strings(sheet.header.index("title") if "title" in sheet.header else 0))
    # An age is the time only if the names have none.
    only_age = all(words.squeeze(sheet.header[j]).startswith("age") for j in varied)
    if options.times is not None:
        samples = _timed(sheet, titles, options.times)
    elif options.time_column or not only_age or (varied and not have_clear_times(titles)):
        return sheet, options
    else:
        samples = design_from_names(sheet, titles)
    if len(set(groups := [sample.environment for sample in samples])) > 1:
        sheet = sheet.with_column(NAMED_GROUP, groups)
    if any(labels := [s.replicate for s in samples]) and not sheet.named(words.REPLICATE):
        sheet = sheet.with_column("replicate", labels)
    header = "time (given)" if "time" in map(str.casefold, sheet.header) else "time"
    cells = [f"{np.format_float_positional(s.time, trim='-')} {s.unit or ''}" for s in samples]
    return sheet.with_column(header, cells), replace(options, times=None, time_column=header)


def _timed(table: Table, names: Sequence[str], times: Sequence) -> list[Sample]:
    if len(times) != len(names):
        raise table.error(
            f"{option('times')} gives {count(len(times), 'time')} for {count(len(names), 'sample')}"
            f" ({listing(names)}). Give one for each, or leave columns out with {option('ignore')}."
        )
    try:
        return [Sample(name, *time) for name, time in zip(names, parse_times(times), strict=True)]
    except UnclearTimes as error:
        raise table.error(f"{option('times')}: {error}. Give numbers.") from None


def design_from_names(table: Table, names: Sequence[str]) -> list[Sample]:
    """Read the design from the samples' names, or say how else to give it."""
    try:
        samples = parse_names(names)
        are_clocks = all(re.fullmatch(r"0|\d\d?(h\d\d|[03]0)", name) for name in names)
        times = [sample.time for sample in samples]
        if are_clocks and times[-1] < times[0] < max(times) >= 600:
            raise UnclearTimes(f"{listing(names)} seem to be a clock that passes midnight")
    except UnclearTimes as error:
        raise table.error(
            f"{error}. Give every sample's time with {option('times')} or in a sample sheet with "
            f"{option('samples')}, or leave columns out with {option('ignore')}."
        ) from None
    if copies := [s.name for s in samples if as_float(s.name) not in (None, s.time)]:
        table.notes.append(
            Caution(
                f"Took {listing(copies)} for repeated headers as pandas or R renames them: "
                f"as replicates. If they are times, give them with {option('times')}."
            )
        )
    return samples


def _is_design_label(text: str) -> bool:
    """Whether a row's label names a part of the design. Short labels could be genes' names."""
    families = (words.TIME, words.ENVIRONMENT, words.REPLICATE, words.BATCH, words.SUBJECT)
    return (len(text) > 3 or text in ("ZT", "CT")) and any(text in names for names in families)


def split_header_rows(
    table: Table, gene: int, columns: list[int], options: Options
) -> tuple[Table, list[_Row]]:
    """Separate the genes from the rows next to the header that describe the samples."""
    width = len(table.header)
    extra: list[_Row] = []
    for cells in reversed(table.above):
        row = [*cells, *[""] * width][:width]
        if is_comment(row) or not any(row[column] for column in columns):
            break
        extra.insert(0, row)
    start = 0
    while start < min(len(table), 20):
        row = table.row(start)
        cells = pa.array([row[column] for column in columns])
        worded = pc.mean(pc.invert(pc.or_(is_missing(cells), looks_numeric(cells)))).as_py()
        label = row[gene] or row[0]
        has_numbers = pc.any(looks_numeric(cells)).as_py()
        is_gene = (
            label and label not in words.GENE and words.squeeze(label) not in ("unit", "units")
        )
        # Flies have a gene named temp. Unlike it, a row of temperatures has few distinct values.
        is_design = _is_design_label(label) and (
            label in words.TIME or 2 * len(cells.unique()) <= len(cells)
        )
        if is_design or label in (options.adjust or ()) or worded > 0.5:
            extra += [] if row[0] == "AID" else [row]
            table.notes.append(f"Row {table.rows[start]} describes the samples and is not a gene.")
        elif row[0] not in ("EWEIGHT", "EORDER") and (has_numbers or is_gene):
            break
        start += 1
    return table.keep(np.arange(len(table)) >= start), extra


def design_from_header(
    table: Table, columns: list[int], extra_rows: list[_Row], options: Options
) -> list[Sample | None]:
    """Read the design of each column; None for one that turns out not to be a sample."""
    names = [table.header[column] for column in columns]
    described = _rows_about_samples(columns, extra_rows)
    sheet = sheet_from_rows(table, columns, extra_rows)
    if options.time_column or any(_is_design_label(k) and k in words.TIME for k in sheet.header):
        return list(read_design(sheet, names, options))
    # A row of groups, such as strains, matters if it is named as one or the header repeats.
    repeats = len(set(names)) < len(names)
    groups = {
        j: [f"rep{cell}" if label in words.REPLICATE and cell.isdigit() else cell for cell in row]
        for j, (label, row) in enumerate(described)
        if len(set(row)) > 1
        and (repeats or _is_design_label(label))
        and (label in words.REPLICATE or j not in adjusted_columns(sheet, options))
    }
    if groups:
        names = ["_".join(parts) for parts in zip(*groups.values(), names, strict=True)]
    others = [
        name for name in names if not (re.search(r"\d", name) or name in words.UNTIMED_SAMPLE)
    ]
    if len(others) >= len(names) / 2:
        others = []
    if others:
        table.notes.append(Caution(f"Left out {listing(others)}: no time is in the name."))
    samples = iter(design_from_names(table, [name for name in names if name not in others]))
    return with_sheet_columns(
        [None if name in others else next(samples) for name in names],
        sheet,
        environment=[j for j in groups if sheet.header[j] not in words.REPLICATE],
        replicate=[j for j in groups if sheet.header[j] in words.REPLICATE],
    )


def sheet_from_rows(table: Table, columns: list[int], extra_rows: list[_Row]) -> Table:
    """Return the header rows that describe the samples as a sample sheet."""
    described = _rows_about_samples(columns, extra_rows)
    labels, cells = [label for label, _ in described], [pa.array(row) for _, row in described]
    return Table(table.source, labels, cells, np.arange(len(columns)) + 1, notes=table.notes)


def _rows_about_samples(columns: list[int], extra_rows: list[_Row]) -> list[tuple[str, list[str]]]:
    """Each extra header row's label and its cell for each sample."""
    described = []
    for row in extra_rows:
        label = next((cell for j, cell in enumerate(row) if cell and j not in columns), "")
        # A merged cell is stored once, at its left end.
        cells = [row[column] for column in columns]
        for position in range(1, len(cells)):
            cells[position] = cells[position] or cells[position - 1]
        described.append((label, cells))
    return described
