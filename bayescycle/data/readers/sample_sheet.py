"""Sample sheets: which column says what, and which row belongs to which sample."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayescycle.data import vocabulary as words
from bayescycle.data.options import Options
from bayescycle.data.readers.file_names import sample_labels
from bayescycle.data.readers.groups import are_clear, are_codes, groups_in_names
from bayescycle.data.readers.matrix import Sample, merge_roles
from bayescycle.data.readers.numbers import as_float, to_numbers
from bayescycle.data.readers.sample_names import UnclearTimes, parse_times
from bayescycle.data.readers.table import Table
from bayescycle.data.wording import Caution, count, listing, option, quote
from bayescycle.errors import InputError

_ALIASES = ("title", "accession")
NAMED_GROUP = "group in name"


def time_columns(table: Table, options: Options) -> list[int]:
    """The column of times, if the table has one; or those of days and hours, if both were named."""
    if (given := options.time_column) is not None:
        names = [given] if given in table.header else given.split(",", 1)
        return [table.find(name.strip(), "time_column") for name in names]
    found = [j for j in table.named(words.TIME) if not np.isnan(table.numeric_share(j))]
    found = [j for j in found if j not in adjusted_columns(table, options)] or found
    # A plain "time" is the documented name, and wins over any other.
    found = [j for j in found if table.header[j].casefold() == "time"] or found
    found = [j for j in found if len(found) == 1 or len(set(table.strings(j))) > 1] or found
    if len(found) > 1:
        raise table.error(
            f"the time could be in any of the columns {listing(table.header[j] for j in found)}. "
            f"Choose one with {option('time_column')}, or give it DAYS,HOURS if two add up."
        )
    return found


def replicate_column(table: Table, options: Options) -> int | None:
    """The column of replicates, if the table has one."""
    if options.replicate_column is not None:
        return table.find(options.replicate_column, "replicate_column")
    return next(iter(table.named(words.REPLICATE)), None)


def environment_columns(table: Table, options: Options) -> list[int]:
    """The columns that were chosen, or whose names suggest an environment."""
    if options.environment_columns is not None:
        return [table.find(name, "environment_columns") for name in options.environment_columns]
    adjusted = adjusted_columns(table, options)
    found = [j for j in table.named(words.ENVIRONMENT) if j not in adjusted]
    plain = [j for j in found if words.ENVIRONMENT.rank(table.header[j]) == 0]
    return plain[:1] or sorted(found, key=lambda j: table.header[j].casefold())


def adjusted_columns(table: Table, options: Options) -> list[int]:
    """The columns that were named to be allowed for, or that name a batch or a subject."""
    named = {name.casefold() for name in options.adjust or ()}
    return [
        column
        for column, name in enumerate(table.header)
        if name.casefold() in named or name in words.BATCH or name in words.SUBJECT
    ]


def match_samples(
    sheet: Table, table: Table, names: Sequence[str], options: Options, elsewhere: Collection[str]
) -> list[Sample | None]:
    """Return the design of each name, or None if the sheet leaves it out.

    `elsewhere` holds the names in any other tables that the sheet describes.
    """
    wanted = [name for name in names if name not in options.ignore]
    column, rows = _match_rows(sheet, table, wanted, options)
    listed = sheet.strings(column)
    found = {*_matching_keys(names).values(), *_matching_keys([*elsewhere]).values()}
    found |= {*_matching_keys(options.ignore).values()}
    matched = {listed[row] for name in rows for row in rows[name]}
    absent = [
        name
        for name, key in _matching_keys(listed).items()
        if name and name[0] != "#" and name not in matched and key not in found
    ]
    unlisted = [name for name in wanted if name not in rows]
    if not rows or (absent and unlisted):
        raise table.error(
            f"its samples {listing(unlisted, 3)} are not in {sheet.source}, whose column "
            f"{quote(sheet.header[column])} has {listing(absent, 3)} instead. Add the table's "
            f"names to the sheet and choose that column with {option('sample_column')}, or leave "
            f"samples out with {option('ignore')}."
        )
    if absent:
        table.notes.append(
            Caution(f"The sample sheet also lists {listing(absent)}, which the data lack.")
        )
    if unlisted:
        table.notes.append(
            Caution(
                f"Left out {count(len(unlisted), 'column')} that the sample sheet does not list: "
                f"{listing(unlisted)}."
            )
        )
    pairs = [(name, row) for name in rows for row in rows[name]]
    used = sheet.take(np.array([row for _, row in pairs]))
    runs = defaultdict(list)
    for sample in read_design(used, [name for name, _ in pairs], options, column):
        # A sample may have a row for each of its sequencing runs.
        runs[sample.name].append(sample)
        if sample != runs[sample.name][0]:
            lines = " and ".join(map(str, sheet.rows[rows[sample.name]]))
            raise sheet.error(
                f"rows {lines} disagree about {quote(sample.name)}. Keep one of them."
            )
    table.notes.extend(sheet.notes)
    return [_merge_runs(runs[name]) if name in runs else None for name in names]


def _merge_runs(runs: Sequence[Sample]) -> Sample:
    """Make one sample of its rows. A column in which they differ lists each of its values."""
    sheet = {
        header: "; ".join(sorted({run.sheet[header] for run in runs} - {""}))
        for header in runs[0].sheet
    }
    return replace(runs[0], sheet=sheet)


def read_design(
    sheet: Table, names: Sequence[str], options: Options, name_column: int | None = None
) -> list[Sample]:
    """Read the time, environment and replicate in each row of a sheet."""
    timing = time_columns(sheet, options)
    if not timing:
        raise sheet.error(
            f"none of the columns {listing(sheet.header, 12)} is named like a time. "
            f"Choose one with {option('time_column')}."
        )
    times = _read_times(sheet, timing[-1]) if len(timing) == 1 else _add_days(sheet, *timing)
    moments = [time for time, _ in times]
    sheet = _with_indicators_joined(sheet, moments, timing, options)
    replicate = replicate_column(sheet, options)
    units = [_unit_in(sheet.header[timing[-1]])] * len(sheet)
    unit_columns = [
        column
        for column in sheet.named(words.TIME_UNIT)
        if any(cell.casefold() in words.UNITS for cell in sheet.strings(column))
    ]
    for column in unit_columns:
        cells = zip(sheet.strings(column), units, strict=True)
        units = [words.UNITS.get(cell.casefold(), unit) for cell, unit in cells]
    replicates = [""] * len(sheet) if replicate is None else list(sheet.strings(replicate))
    adjusted = adjusted_columns(sheet, options)
    # Times of day mean little without their dates.
    are_hours = {own or unit for (_, own), unit in zip(times, units, strict=True)} <= {None, "h"}
    may_be_clock = are_hours and min(moments) >= 0 and max(moments) <= 24
    dates = sheet.named(words.DAY) if may_be_clock and options.time_column is None else []
    taken = {*timing, replicate, name_column, *adjusted, *dates}
    factors = _choose_factors(sheet, moments, replicates, taken, options)
    levels = [sheet.strings(column) for column in factors]
    environments = ["_".join(column[row] for column in levels) for row in range(len(sheet))]
    samples = [
        Sample(name, time, own_unit or unit, environment, re.sub(r"^(\d+)\.0$", r"\1", replicate))
        for name, (time, own_unit), unit, environment, replicate in zip(
            names, times, units, environments, replicates, strict=True
        )
    ]
    for column in set(dates) - {*timing, *adjusted, *factors}:
        _check_dates(sheet, samples, column, timing[0])
    if _is_guessed(sheet, options):
        known: list[Iterable[str]] = [replicates, *map(sheet.strings, adjusted)]
        # GEO's sources are free text, whose slips matter only if they would part replicates.
        is_replicated = _count_groups(environments, moments) < len(samples)
        texts = ("title", "source") if is_replicated else ("title",)
        for column in (j for j, name in enumerate(sheet.header) if name in texts):
            samples = with_named_groups(sheet, samples, list(sheet.strings(column)), known)
        samples = with_named_groups(sheet, samples, names, known, ask=True)
    return with_sheet_columns(
        samples,
        sheet,
        sample=[j for j, name in enumerate(sheet.header) if j == name_column or name in _ALIASES],
        time=timing,
        time_unit=unit_columns,
        environment=factors,
        replicate=[] if replicate is None else [replicate],
    )


def with_named_groups(
    table: Table,
    samples: list[Sample],
    names: Sequence[str],
    known: Sequence[Iterable[str]] = (),
    ask: bool = False,
) -> list[Sample]:
    """Make environments of the groups that `names` show among replicates, or ask about them.

    Groups are let be if they are one of the `known` columns, such as the subjects.
    """
    times, environments = [s.time for s in samples], [s.environment for s in samples]
    groups = groups_in_names(sample_labels(names), times, environments)
    size = _count_groups(environments, groups)
    if size == len(set(environments)) or any(
        size == _count_groups(environments, column) == _count_groups(environments, groups, column)
        for column in known
    ):
        return samples
    # A sheet is taken at its word where the names have mere codes, or times that it corrects.
    if ask and are_codes(groups):
        return samples
    found = listing(dict.fromkeys(filter(None, groups)))
    if ask or not are_clear(groups, times):
        raise table.error(
            f"samples of one time would be replicates, but their names differ in {found}. If those "
            f"are environments, give a sample sheet with a column 'environment' to "
            f"{option('samples')}. If not, give the columns that make the environment, or 'none', "
            f"to {option('environment_columns')}."
        )
    table.notes.append(
        f"The samples' names tell the environments apart: {found}. If those are replicates, give "
        f"'none' to {option('environment_columns')}."
    )
    return [
        replace(
            sample,
            environment="_".join(filter(None, (sample.environment, group))),
            sheet={**sample.sheet, NAMED_GROUP: group},
            sheet_roles=merge_roles([sample.sheet_roles, {"environment": (NAMED_GROUP,)}]),
        )
        for sample, group in zip(samples, groups, strict=True)
    ]


def _read_times(sheet: Table, column: int) -> list[tuple[float, str | None]]:
    _check_filled(sheet, column, "time")
    try:
        return parse_times(list(sheet.strings(column)))
    except UnclearTimes as error:
        raise sheet.error(
            f"column {quote(sheet.header[column])}: {error}. Write each time as a number, or "
            f"choose another column with {option('time_column')}. That also takes DATES,HOURS."
        ) from None


def _add_days(sheet: Table, day: int, hour: int) -> list[tuple[float, str | None]]:
    """Return hours, from numbers of days or from dates, whose first is day 0, and times of day."""
    dates = _dates(sheet, day)
    if dates is not None:
        days = list((dates - dates.min()).days)
    elif any(re.search(r"\d[-/.]\w+[-/.]\d", cell) for cell in sheet.strings(day)):
        raise sheet.error(f"write the dates in column {quote(sheet.header[day])} as 2024-03-31.")
    else:
        days = [time for time, _ in _read_times(sheet, day)]
    clocks = [re.fullmatch(r"(\d\d?):([0-5]\d)(:\d\d)?", cell) for cell in sheet.strings(hour)]
    if all(clocks):
        hours = [int(clock[1]) + int(clock[2]) / 60 for clock in filter(None, clocks)]
    else:
        unit = _unit_in(sheet.header[hour]) or "h"
        hours = [t * words.SECONDS[own or unit] / 3600 for t, own in _read_times(sheet, hour)]
    return [(24.0 * whole + rest, "h") for whole, rest in zip(days, hours, strict=True)]


def _dates(sheet: Table, column: int) -> pd.DatetimeIndex | None:
    """The column as dates, if all are written in the one way that cannot be misread."""
    cells = [cell.removesuffix(" 00:00:00") for cell in sheet.strings(column)]
    dates = pd.to_datetime(cells, format="%Y-%m-%d", errors="coerce")
    return None if dates.hasnans else dates


def _check_dates(sheet: Table, samples: Sequence[Sample], date: int, time: int) -> None:
    """Refuse times that start again on another date within one series."""
    cells = sheet.strings(date)
    numbers = [as_float(cell) for cell in cells]
    order: Any = numbers if None not in numbers else _dates(sheet, date)
    frame = pd.DataFrame(samples).assign(date=cells, order=0 if order is None else order)
    days = frame.groupby(["environment", "replicate", "order", "date"])["time"].agg(["min", "max"])
    for _, spans in days.sort_values(["order", "min"]).groupby(["environment", "replicate"]):
        if (spans["min"].to_numpy()[1:] <= spans["max"].to_numpy()[:-1]).any():
            both = f"{sheet.header[date]},{sheet.header[time]}"
            raise sheet.error(
                f"the times start again with each {quote(sheet.header[date])}. If the series runs "
                f"on through the days, give {quote(both)} to {option('time_column')}. If each day "
                f"repeats the experiment, give {quote(sheet.header[date])} to {option('adjust')}."
            )


def _with_indicators_joined(
    sheet: Table, times: list[float], timing: list[int], options: Options
) -> Table:
    """Make one column of environments from a column of 0 and 1 for each, as maSigPro has them."""
    replicate = replicate_column(sheet, options)
    taken = {*timing, replicate, *adjusted_columns(sheet, options)}
    columns = [
        j
        for j, name in enumerate(sheet.header)
        if name and j not in taken and set(sheet.strings(j)) == {"0", "1"}
    ]
    if len(columns) < 2 or not _is_guessed(sheet, options):
        return sheet
    member = np.array([sheet.strings(j) == "1" for j in columns]).T
    # Environments may share their starting samples.
    is_start = member.all(axis=1) & (np.array(times) == min(times))
    if not (is_start | (member.sum(axis=1) == 1)).all():
        return sheet
    names = np.array([sheet.header[j] for j in columns])
    environments, unused = ["+".join(names[row]) for row in member], list(names)
    # maSigPro's replicate numbers the groups of replicates, not the samples in them.
    cells = _count_groups(environments, times)
    if replicate is not None and cells == _count_groups(
        environments, times, sheet.strings(replicate)
    ):
        unused.append(sheet.header[replicate])
    return sheet.blank(unused).with_column("condition", environments)


def _is_guessed(sheet: Table, options: Options) -> bool:
    """Whether neither an option nor a column named "environment" settles the environments."""
    plain = [j for j, name in enumerate(sheet.header) if words.ENVIRONMENT.rank(name) == 0]
    return options.environment_columns is None and not any(any(sheet.strings(j)) for j in plain)


def with_sheet_columns[S: (Sample, Sample | None)](
    samples: Sequence[S], sheet: Table, **roles: Sequence[int]
) -> list[S]:
    """Give each sample its row of `sheet`, and record the columns that had each of `roles`.

    A header that a sample already has keeps its value.
    """
    headers = _distinct_headers(sheet, {j for columns in roles.values() for j in columns})
    texts = {header: _with_decimal_points(sheet, j) for j, header in headers.items()}
    named = {role: tuple(headers[j] for j in columns) for role, columns in roles.items() if columns}

    def extended(sample: Sample, row: int) -> Sample:
        new = {key: column[row] for key, column in texts.items() if key not in sample.sheet}
        all_roles = merge_roles([sample.sheet_roles, named])
        return replace(sample, sheet={**sample.sheet, **new}, sheet_roles=all_roles)

    return [None if s is None else extended(s, row) for row, s in enumerate(samples)]


def _distinct_headers(sheet: Table, used: Collection[int]) -> dict[int, str]:
    """Name the columns to keep. An unused one without a header, such as row numbers, is dropped."""
    headers: dict[int, str] = {}
    for column, header in enumerate(sheet.header):
        if header or column in used:
            is_free = header and header not in headers.values()
            headers[column] = header if is_free else f"{header} (column {column + 1})".lstrip()
    return headers


def _with_decimal_points(sheet: Table, column: int) -> Sequence[str]:
    """Return a column's text, with numbers such as 7,5 written as 7.5."""
    texts = list(sheet.strings(column))
    if any("," in text for text in texts):
        # A column that is not clearly numeric stays as it was written.
        with suppress(InputError):
            numbers = to_numbers(sheet, [column], Options())[:, 0]
            return [t if np.isnan(x) else f"{x:.15g}" for t, x in zip(texts, numbers, strict=True)]
    return texts


def _choose_factors(
    sheet: Table, times: list[float], replicates: list[str], taken: set, options: Options
) -> list[int]:
    """Return the columns that together make the environment, or refuse if that is unclear."""
    columns = [j for j in environment_columns(sheet, options) if any(sheet.strings(j))]
    if _is_guessed(sheet, options):
        varied = [j for j in columns if j not in taken and _makes_series(sheet.strings(j), times)]
        # A "group" such as wt_15 holds the time too. Ask only if it splits the samples further.
        groups = _count_groups(times, *map(sheet.strings, varied))
        mixed = [
            j
            for j in columns
            if j not in taken and _count_groups(times, *map(sheet.strings, [j, *varied])) > groups
        ]
        columns = _without_redundant(sheet, varied)
        series: list[Iterable] = [replicates, *map(sheet.strings, columns)]
        others = [sheet.header[j] for j in mixed] + [
            name
            for j, name in enumerate(sheet.header)
            if j not in {*taken, *varied, *mixed}
            and not name.casefold().startswith("time (")
            and not any(
                name in kind for kind in (words.BOOKKEEPING, words.REPLICATE, words.TIME_UNIT)
            )
            and _have_overlapping_series(sheet.strings(j), times)
            and _count_groups(sheet.strings(j), *series) > _count_groups(*series)
        ]
        if others:
            raise sheet.error(
                f"the samples also differ in {listing(others)}, which may be an environment. Give "
                f"all the columns that make the environment, or none, to "
                f"{option('environment_columns')}, or those to allow for to {option('adjust')}."
            )
        if columns:
            source = " and ".join(quote(sheet.header[j]) for j in columns)
            sheet.notes.append(f"The environment was taken from {source}.")
    for column in columns:
        _check_filled(sheet, column, "environment")
    return columns


def _count_groups(*columns: Iterable) -> int:
    return len({*zip(*columns, strict=True)})


def _spans(labels: np.ndarray, times: list[float]) -> list[tuple[float, float]]:
    """The first and last time of each label that has more than one."""
    spans = pd.Series(times).groupby(labels).agg(["min", "max"])
    return sorted((first, last) for first, last in spans.to_numpy() if first < last)


def _makes_series(labels: np.ndarray, times: list[float]) -> bool:
    """Whether labels split the samples into several series, or into one and its controls."""
    series = len(_spans(labels, times))
    return series > 1 or (series == 1 and _count_groups(labels, times) > len(set(times)))


def _have_overlapping_series(labels: np.ndarray, times: list[float]) -> bool:
    """Whether most labels have a series of their own, and those overlap in time."""
    spans = _spans(labels, times)
    overlap = any(later[0] < earlier[1] for earlier, later in pairwise(spans))
    return overlap and len(spans) >= len(set(labels)) / 2


def _without_redundant(sheet: Table, columns: list[int]) -> list[int]:
    """Drop each column that splits the samples no further than the others do, gaps first."""
    groups = _count_groups(*map(sheet.strings, columns))
    for column in sorted(columns, key=lambda j: (all(sheet.strings(j)), -columns.index(j))):
        rest = [j for j in columns if j != column]
        if _count_groups(*map(sheet.strings, rest)) == groups:
            columns = rest
    return columns


def _check_filled(sheet: Table, column: int, what: str) -> None:
    if len(empty := np.flatnonzero(sheet.strings(column) == "")):
        raise sheet.error(
            f"row {sheet.rows[empty[0]]} has no {what} in column {quote(sheet.header[column])}. "
            f"Fill it in, leave the sample out with {option('ignore')}, or choose other columns "
            f"with {option('time_column' if what == 'time' else 'environment_columns')}."
        )


def _unit_in(name: str) -> str | None:
    """The unit in a column name such as "Time (h)", "minute" or "timeMin"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    units = words.UNITS | words.CLOCKS
    return next((units[word] for word in re.findall("[a-z]+", spaced) if word in units), None)


def _match_rows(
    sheet: Table, table: Table, names: Sequence[str], options: Options
) -> tuple[int, dict[str, list[int]]]:
    """Find the column that lists the most names, and the rows where it lists each."""
    columns = [*sheet.named(words.SAMPLE), *range(len(sheet.header))]
    if options.sample_column is not None:
        columns = [sheet.find(options.sample_column, "sample_column")]
    keys = _matching_keys(names)
    uses = Counter(keys.values())

    def rows_in(column: int) -> dict[str, list[int]]:
        exact, loose = defaultdict(list), defaultdict(list)
        cells = sheet.strings(column)
        folders = [re.sub(r".*\w/(?=\w)", "", cell) for cell in cells]
        cell_keys, folder_keys = _matching_keys(cells), _matching_keys(folders)
        for row, cell in enumerate(cells):
            exact[cell].append(row)
            if cell not in keys and not cell.startswith("#"):
                # A sheet may give the folder of each sample's files.
                for key in {cell_keys[cell], folder_keys[folders[row]]}:
                    loose[key].append(row)
        found = {
            name: exact[name] or (loose[key] if uses[key] == 1 else [])
            for name, key in keys.items()
        }
        return {name: rows for name, rows in found.items() if rows}

    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise table.error(
            f"more than one column is named {listing(repeated)}, so a sample sheet cannot tell "
            "them apart. Rename them, or leave the sheet out if the names are times."
        )
    return max(((j, rows_in(j)) for j in columns), key=lambda match: len(match[1]))


def _matching_keys(names: Collection[str]) -> dict[str, str]:
    """Return each name without its case, punctuation, folder and ending, which tools change."""
    keys = {}
    for name, label in zip(names, sample_labels(list(names)), strict=True):
        text = unicodedata.normalize("NFKC", label).casefold()
        # GEO puts the accession in front of each sample's file.
        text = re.sub(r"^x(?=\d)", "", re.sub(r"^(gsm\d+)[_.-].*", r"\1", text))
        keys[name] = "_".join(re.findall(r"[^\W_]+", text))
    return keys
