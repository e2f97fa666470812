"""The kinetic runs of plate readers: a trace for each well, among settings and summaries."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from bayescycle.data import vocabulary as words
from bayescycle.data.options import Options
from bayescycle.data.readers.matrix import Matrix, occurrences
from bayescycle.data.readers.numbers import as_float, to_numbers
from bayescycle.data.readers.sample_names import is_plain_time
from bayescycle.data.readers.sample_sheet import read_design
from bayescycle.data.readers.table import Table
from bayescycle.data.wording import option

# Days come before the hours as 1.02:00:00 or, in a workbook, as a date in January 1900.
_ELAPSED = re.compile(r"(?:(?:1900-01-)?(\d+)[. ])?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")
_INSTRUMENT = re.compile(r"(?i)cycle[ ._]?(nr|no|number)\.?|t ?[°º∞].*|temp(erature|\.)? ?[(\[°].*")
_READINGS = words.Names("cycle|read|temp|temperature")
_OVERFLOW = ("OVRFLW", "OVER", "overflow", "#SAT", "?????")


def read_plate(table: Table, options: Options) -> Matrix | None:
    """Read the wells as genes. Return None if the table is no plate reader's."""
    if len(table) > 100_000 or options.times is not None:
        return None
    turned = _with_wells_as_columns(table, options)
    table = turned or table
    times = table.named(words.TIME)
    if len(times) != 1 or options.time_column not in (None, table.header[times[0]]):
        return None
    time, header = times[0], table.header
    written = list(table.strings(time))
    instrument = [j for j, name in enumerate(header) if _INSTRUMENT.fullmatch(name)]
    if words.are_wells(header) and len(set(written)) > 0.9 * len(written):
        instrument += table.named(_READINGS)
    wells = [j for j, name in enumerate(header) if name and j not in (time, *instrument)]
    design = (words.GENE, words.SAMPLE, words.ENVIRONMENT, words.REPLICATE, words.VALUE)
    if not wells or any(header[j] in family for j in wells for family in design):
        return None
    cells = _as_durations(written, options.time_unit == "h")
    is_elapsed = cells != written
    names = [header[j] for j in wells]
    # D1, D3 and D7 may be days.
    are_wells = words.are_wells(names) and not all(map(is_plain_time, names))
    if not (instrument or is_elapsed or are_wells):
        return None
    # Settings and summaries are shorter than the rows of wells, and that is no fault.
    table.notes[:] = [note for note in table.notes if "ended early" not in note]
    rows = _rows_of_one_read(
        table, time, wells, cells, replace(options, layer=None) if turned else options
    )
    if not len(rows):
        raise table.error(
            f"{table.cell(0, time)}, which is no clear time. Write numbers or 0:30:00. For hours "
            f"and minutes alone, give 'h' to {option('time_unit')}."
        )
    table = table.take(rows)
    sheet = Table.of_columns(table.source, {table.header[time]: [cells[row] for row in rows]})
    samples = read_design(sheet, [""] * len(rows), options)
    if is_elapsed and (np.diff([sample.time for sample in samples]) < 0).any():
        raise table.error(
            "its times start again, as a clock's do. Write them as the hours since the start."
        )
    wells = [
        j
        for j in wells
        if (any(table.strings(j)) and words.WELL.fullmatch(header[j]))
        or table.numeric_share(j) >= 0.5
    ]
    if not wells:
        return None
    values = to_numbers(table, wells, replace(options, missing=(*options.missing, *_OVERFLOW)))
    # What comes straight from the instrument is linear, however small.
    is_raw = (instrument or is_elapsed) and not (values < 0).any()
    genes = np.array([header[j] for j in wells], object)
    return Matrix(genes, values.T, samples, transform="log2" if is_raw else None)


def _as_durations(cells: list[str], in_hours: bool) -> list[str]:
    """Write 1:30:00 as hours, and dates with their times as hours since the first."""
    stamps = pd.to_datetime(cells, format="%Y-%m-%d %H:%M:%S", errors="coerce")
    if not stamps.hasnans and stamps.min().year > 1900:
        return [f"{span.total_seconds() / 3600:.6f} h" for span in stamps - stamps.min()]
    return [_in_hours(re.sub(r"^\d+:\d\d$", r"\g<0>:00", c) if in_hours else c) for c in cells]


def _in_hours(cell: str) -> str:
    found = _ELAPSED.fullmatch(f"{cell} 0:00:00" if re.fullmatch(r"1900-01-\d\d", cell) else cell)
    if not found:
        return cell
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
    return f"{24 * days + hours + minutes / 60 + seconds / 3600:.6f} h"


def _with_wells_as_columns(table: Table, options: Options) -> Table | None:
    """Turn a table that has a row of times, and then a row for each well."""
    start = table.take(np.arange(min(len(table), 24)))
    labels = range(min(len(table.header), 4))
    well = next((j for j in labels if words.are_wells(list(start.strings(j)))), None)
    if well is None or table.header[well] in words.GENE:
        return None
    for row in (table.header, *map(start.row, range(min(len(start), 3)))):
        time = next((j for j in labels if row[j] in words.TIME), None)
        if time is not None and all(is_plain_time(_in_hours(c)) for c in row[time + 1 :][:3]):
            break
    else:
        return None
    table = table.keep(np.array([bool(words.WELL.fullmatch(name)) for name in table.strings(well)]))
    table = table.keep(_choose_read(table, occurrences(table.strings(well)), options))
    columns = range(time + 1, len(table.header))
    grid = np.array([[row[j], *table.strings(j)] for j in columns], object)
    header = [row[time], *table.strings(well)]
    turned = [pa.array(cells, pa.string()) for cells in grid.reshape(-1, len(header)).T]
    return replace(table, header=header, columns=turned, rows=np.array(columns) + 1)


def _rows_of_one_read(
    table: Table, time: int, wells: list[int], cells: list[str], options: Options
) -> np.ndarray:
    """The rows that have a time and values. Each further read starts again below a gap."""
    filled = np.any([table.strings(j) != "" for j in wells], axis=0)
    rows = np.flatnonzero(
        filled & np.array([is_plain_time(cell) and ":" not in cell for cell in cells])
    )
    for row in sorted({*range(rows[-1] if len(rows) else 0)} - {*rows}):
        if all(as_float(table.row(row)[j]) is not None for j in wells):
            raise table.error(f"{table.cell(row, time)}, which is not a time. Correct it.")
    numbers = [as_float(cells[row].removesuffix(" h").replace(",", ".")) or 0 for row in rows]
    restarts = (np.diff(numbers) < 0) & (np.diff(table.rows[rows]) > 1)
    return rows[_choose_read(table, np.r_[0, restarts.cumsum()][: len(rows)], options)]


def _choose_read(table: Table, reads: np.ndarray, options: Options) -> np.ndarray:
    numbers = [str(read + 1) for read in np.unique(reads)] or ["1"]
    if (options.layer or len(numbers) > 1) and options.layer not in numbers:
        raise table.error(
            f"it holds {len(numbers)} reads of the plate, such as absorbance and luminescence. "
            f"Give the number of one, counting from 1 at the top, to {option('layer')}."
        )
    return reads == int(options.layer or 1) - 1
