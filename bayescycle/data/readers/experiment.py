"""Reading one experiment from all its tables and its sample sheet."""

import re
from collections.abc import Sequence
from dataclasses import fields, replace
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa

from bayescycle.data import limits
from bayescycle.data import vocabulary as words
from bayescycle.data.measurements import Measurements
from bayescycle.data.options import Options
from bayescycle.data.readers import long, quantifiers
from bayescycle.data.readers.gct import read_gct
from bayescycle.data.readers.geo import geo_sheet, read_geo
from bayescycle.data.readers.header_rows import with_time_column
from bayescycle.data.readers.matrix import Matrix, in_one_unit, join, merge_roles, with_one_spelling
from bayescycle.data.readers.measures import read_one_measure
from bayescycle.data.readers.plates import read_plate
from bayescycle.data.readers.qpcr import read_qpcr
from bayescycle.data.readers.sample_sheet import with_sheet_columns
from bayescycle.data.readers.sources import open_source
from bayescycle.data.readers.table import Source, Table
from bayescycle.data.readers.wide import read_wide
from bayescycle.data.wording import count, listing, option, quote, suggest
from bayescycle.errors import InputError


def read_measurements(source: Any, samples: Any = None, **given: Any) -> Measurements:
    """Read with the arguments of `bayescycle.read`, but neither clean nor transform the values."""
    known = [field.name for field in fields(Options)]
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"There is no option {suggest(unknown[0], known)}.")
    options = Options(**given)
    if isinstance(source, dict):
        options, source = replace(options, environments=list(source)), list(source.values())
    inputs = source if isinstance(source, list | tuple) else [source]
    if not inputs:
        raise InputError("The list of tables is empty. Give at least one.")
    if samples is not None and options.times is not None:
        raise InputError(f"Give either {option('samples')} or {option('times')}, not both.")
    sheet = None if samples is None else open_sheet(samples, options)
    sources, options = _open_all(inputs, sheet, options)
    headers = {name for part in sources for name in part.table.header}
    if options.ignore:
        headers |= {name for part in sources for name in part.table.strings(0)}
    parts = [_read_one(part, sheet, options, headers) for part in sources]
    notes = [note for part in sources for note in part.table.notes]
    where = " and ".join(dict.fromkeys(part.table.source for part in sources))
    matrix = join(where, _label_tables(where, sources, parts, options, notes), notes)
    if len({part.transform for part in parts}) == 1:
        matrix = replace(matrix, transform=parts[0].transform)
    # The text takes more memory than the numbers, and Arrow keeps it unless asked to release it.
    del sources, parts
    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()
    data = _as_measurements(where, matrix, options, notes)
    if options.ignore:
        data = _without_ignored(data, options.ignore, headers | (sheet.cells() if sheet else set()))
    if len(set(data.design.times)) < 2:
        raise InputError(
            f"{where}: a time course needs at least two times, and the samples "
            f"({listing(data.samples)}) have one."
        )
    return data


def open_sheet(samples: Any, options: Options) -> Table:
    """Open a sample sheet. In a workbook, it is the sheet with a column of times."""
    sources = open_source(samples, Options(encoding=options.encoding))
    timed = [
        part.table
        for part in sources
        if len(sources) == 1
        or part.table.named(words.TIME)
        or options.time_column in part.table.header
    ]
    if len(timed) != 1:
        raise InputError(
            f"{samples} has the sheets {listing(part.name for part in sources)}, and "
            f"{len(timed)} of them have a column of times. Save the sample sheet by itself."
        )
    if (series := geo_sheet(timed[0])) is not None:
        return with_time_column(series, options)[0]
    if not len(timed[0]):
        raise timed[0].error("there is a header and no sample below it.")
    return timed[0]


def _open_all(
    inputs: Sequence[Any], sheet: Table | None, options: Options
) -> tuple[list[Source], Options]:
    """Open every input. Return the tables, and the options that are still to be applied.

    Files of one sample each become one table, and only their values stay in memory.
    """
    sources: list[Source] = []
    paths: list[str] = []
    files: list[quantifiers.Quantified] = []
    for item in inputs:
        opened = open_source(item, options)
        file = None
        if isinstance(item, str | PathLike) and len(opened) == 1 and opened[0].sheet is None:
            file = quantifiers.read_one_sample(opened[0].table, options, next(iter(files), None))
        if file is None:
            sources += _choose_sheets(opened, sheet, options)
            continue
        limits.check_shape(f"{item} with the other files", len(file.matrix.genes), len(inputs))
        paths.append(str(item))
        files.append(file)
    if files and sources:
        raise sources[0].table.error(
            f"it is not laid out like {paths[0]}, which holds one sample. Give only the samples' "
            "own files."
        )
    if not files:
        return sources, options
    rest = replace(options, gene_column=None, value_column=None)
    return [quantifiers.as_one_table(paths, files)], rest


def _choose_sheets(sources: list[Source], sheet: Table | None, options: Options) -> list[Source]:
    """Of a workbook's sheets, take those asked for or the only one that holds a time course."""
    if len(sources) == 1 or options.sheets:
        return sources
    readable = []
    for source in sources:
        try:
            trial = replace(source, table=replace(source.table, notes=[]))
            if len({s.time for s in _read_one(trial, sheet, options, set()).samples}) > 1:
                readable.append(source)
        except InputError:
            continue
    if len(readable) == 1:
        others = listing(source.name for source in sources if source is not readable[0])
        readable[0].table.notes.append(f"Read the sheet {quote(readable[0].name)}, not {others}.")
        return readable
    raise InputError(
        f"{sources[0].table.source.rpartition(', sheet ')[0]} has several sheets that could hold "
        f"the data: {listing((source.name for source in readable or sources), 20)}. "
        f"Choose one or more with {option('sheets')}."
    )


def _read_one(source: Source, sheet: Table | None, options: Options, headers: set[str]) -> Matrix:
    if not len(source.table):
        if geo_sheet(source.table) is not None:
            raise source.table.error(
                "this series matrix has no table of values, as is usual for RNA-seq. Give the "
                "counts from the series' supplementary files as the data, and this file to "
                f"{option('samples')}."
            )
        raise source.table.error(
            "there is a header and no gene below it. Check that the file is whole."
        )
    source = read_gct(source, options) or read_geo(source) or source
    if plain := read_one_measure(source, options) or read_qpcr(source, options):
        source, options = plain, replace(options, value_column=None)
    if source.undetected:
        options = replace(options, missing=(*options.missing, source.undetected))
    headers.update(source.table.header, source.aliases or ())
    if source.aliases is not None:
        known = {*options.ignore, *(sheet.cells() if sheet else ())}
        if len(known.intersection(source.aliases)) > len(known.intersection(source.table.header)):
            source = source.by_aliases()
    source = replace(source, table=source.table.without(options.ignore))
    matrix = _read_layout(source, sheet, options, headers)
    return replace(matrix, transform=source.transform or matrix.transform)


def _read_layout(
    source: Source, sheet: Table | None, options: Options, headers: set[str]
) -> Matrix:
    table, own = source.table, source.sheet
    if own is None:
        if sheet is None and (plate := read_plate(table, options)):
            return plate
        if (value := long.value_column(table, options)) is not None:
            return long.read_long(table, value, sheet, options, headers)
        if long.has_samples_in_rows(table, sheet, options):
            return long.read_samples_in_rows(table, sheet, options)
        return read_wide(table, sheet, options, headers)
    if sheet is None:
        return read_wide(table, *with_time_column(own, options), headers)
    # The design comes from the user's sheet, but what the source says of its samples is kept.
    matrix = read_wide(table, sheet, options, headers)
    row_of = {name: row for row, name in enumerate(own.strings(0))}
    if not all(sample.name in row_of for sample in matrix.samples):
        return matrix
    rows = np.array([row_of[sample.name] for sample in matrix.samples])
    annotations = own.take(rows).select(range(1, len(own.header)))
    return replace(matrix, samples=with_sheet_columns(matrix.samples, annotations))


def _without_ignored(data: Measurements, names: Sequence[str], known: set[str]) -> Measurements:
    """Drop samples by the names that `check` prints. Ignored columns were blanked earlier."""
    known = known | set(data.samples)
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"{option('ignore')} names {suggest(unknown[0], known)}, which is absent.")
    kept = data.take_samples(np.array([name not in names for name in data.samples]))
    return kept.with_notes(f"Left out, as asked: {listing(names)}.")


def _label_tables(
    where: str, sources: list[Source], parts: list[Matrix], options: Options, notes: list[str]
) -> list[Matrix]:
    """Mark each table's samples as an environment or a replicate, where they need it."""
    names = [source.name for source in sources]
    cells = [{(s.environment, s.time, s.replicate) for s in part.samples} for part in parts]
    overlap = len(set().union(*cells)) < sum(map(len, cells))
    if options.environments is not None:
        environments = list(options.environments)
        if len(parts) == 1 and len(environments) == len(parts[0].samples):
            pairs = zip(parts[0].samples, environments, strict=True)
            return [replace(parts[0], samples=[replace(s, environment=e) for s, e in pairs])]
        if len(environments) != len(parts):
            raise InputError(
                f"{option('environments')} has {count(len(environments), 'name')} for "
                f"{count(len(parts), 'table')} ({listing(names)}). Give one for each, or for each "
                "sample of a single table."
            )
    elif len(parts) == 1 or (options.join is None and not overlap and _are_described(parts)):
        return parts
    elif options.join == "replicates" or (options.join is None and _are_replicates(names)):
        environments = [""] * len(parts)
    elif options.join == "environments" or options.sheets:
        if len(set(names)) < len(names):
            raise InputError(f"{where} share a name. Name them with {option('environments')}.")
        environments = names
        notes.append(f"Each of {listing(names)} was taken as an environment.")
    else:
        raise InputError(
            f"{where} could be replicates or environments. Say which with {option('join')}, or "
            f"name the environment of each with {option('environments')}."
        )
    labelled = []
    for position, (part, environment) in enumerate(zip(parts, environments, strict=True)):
        # Numbered by name, so that the order of the files does not matter.
        peers = sorted(
            (names[i], i) for i, other in enumerate(environments) if other == environment
        )
        replicate = str(peers.index((names[position], position)) + 1) if len(peers) > 1 else ""
        labelled.append(part.labelled(environment, replicate))
    return labelled


def _are_described(parts: list[Matrix]) -> bool:
    """Whether the samples' own names or a sheet say how the tables relate."""
    samples = [sample for part in parts for sample in part.samples]
    return all(s.environment or s.replicate for s in samples) or all(
        len(part.samples) == 1 for part in parts
    )


def _are_replicates(names: list[str]) -> bool:
    stems = [re.subn(r"(?i)(?<![a-z])rep(licate)?[ _-]?\d+", "", name) for name in names]
    return len(set(stems)) == 1 and stems[0][1] == 1


def _as_measurements(
    where: str, matrix: Matrix, options: Options, notes: list[str]
) -> Measurements:
    limits.check_shape(where, *matrix.values.shape)
    samples = with_one_spelling(matrix.samples, notes)
    times, unit = in_one_unit(where, samples, options.time_unit, notes)
    headers = dict.fromkeys(header for sample in samples for header in sample.sheet)
    try:
        data = Measurements.from_unsorted(
            matrix.genes,
            matrix.values,
            names=[sample.name for sample in samples],
            times=times,
            environments=[sample.environment for sample in samples],
            replicates=[sample.replicate for sample in samples],
            sheet={header: [s.sheet.get(header, "") for s in samples] for header in headers},
            sheet_roles=merge_roles(sample.sheet_roles for sample in samples),
            time_unit=unit,
        )
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
    data = replace(data, names=matrix.names, known_transform=matrix.transform)
    return data.with_notes(*dict.fromkeys(notes))
