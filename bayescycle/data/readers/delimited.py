"""Delimited text, compressed or not, as a table."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from bayescycle.data import limits
from bayescycle.data import vocabulary as words
from bayescycle.data.options import Options
from bayescycle.data.readers.table import Table, find_header, is_comment, may_be_long
from bayescycle.data.wording import Caution, count, listing, option
from bayescycle.errors import InputError

COMPRESSED = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# One stray accent cannot tell the single-byte encodings apart, so only the commonest is tried.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_BLOCK = 2**25
_LONGEST_LINE = 500 * limits.MAX_SAMPLES


@dataclass(frozen=True)
class _Layout:
    """What the first rows say about the rest."""

    separator: str
    header: list[str]
    above: list[list[str]]
    lines: int  # up to the header's last


def read_delimited(path: Path, options: Options) -> Table:
    """Read a file of delimited text."""
    source = str(path)
    blocks = _blocks(path)
    raw = next(blocks, b"")
    whole = len(raw) < _BLOCK
    # An even length keeps the characters of UTF-16 whole.
    start = raw if whole else raw[: (raw.rfind(b"\n") + 2) // 2 * 2 or None]
    data, encoding = decode(source, start, options.encoding, "strict" if whole else "ignore")
    layout = _find_layout(source, data, options.separator)
    most = limits.most_rows(source, len(layout.header), may_be_long(layout.header))
    rows = _count_lines(raw)
    while rows <= most and (block := next(blocks, b"")):
        rows += (lines := _count_lines(block))
        _check_line_length(source, len(block) / (lines + 1))
    if rows > most:
        raise limits.too_large(source, f"over {most:,} rows of {len(layout.header):,} columns")
    if not whole:
        data, encoding = decode(source, b"".join(_blocks(path)), options.encoding)
    skipped = zip(range(layout.lines), _lines(data), strict=False)
    data = data[sum(len(line.encode()) for _, line in skipped) :]
    table = _parse(source, data, layout)
    if "1252" in encoding and not options.encoding:
        table.notes.append(
            f"{path.name} was read as Windows-1252 text. If names look wrong, give "
            f"{option('encoding')}."
        )
    return table


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    """Read a short text file."""
    raw = next(_blocks(path), b"")
    if len(raw) == _BLOCK:
        raise InputError(f"{path} has over {_BLOCK >> 20} MB, which is too much for a list.")
    return decode(str(path), raw, encoding)[0].decode().splitlines()


def decode(
    source: str, raw: bytes, encoding: str | None, errors: str = "strict"
) -> tuple[bytes, str]:
    """Return the text as UTF-8, and the encoding that it had."""
    if encoding is None:
        found = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)
        encoding = found["encoding"] or "utf-8"
    try:
        text = raw.decode(encoding, errors)
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{source} cannot be read as text ({error}). Save it as CSV in UTF-8, or give "
            f"{option('encoding')}."
        ) from None
    return text.removeprefix("\ufeff").replace("\0", "").encode(), encoding


def _blocks(path: Path) -> Iterator[bytes]:
    size = 0
    with COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as stream:  # type: ignore[operator]
        try:
            while block := stream.read(_BLOCK):
                size += len(block)
                if max(size, path.stat().st_size) > limits.MAX_BYTES:
                    raise limits.too_large(str(path), f"over {limits.MAX_BYTES:,} bytes")
                yield block
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            raise InputError(
                f"{path} is damaged or is not what its name says ({error}). Copy it again."
            ) from None


def _count_lines(raw: bytes) -> int:
    return raw.count(b"\n") or raw.count(b"\r")


def _check_line_length(source: str, length: float) -> None:
    if length > _LONGEST_LINE:
        raise limits.too_large(source, f"a line of over {_LONGEST_LINE:,} characters")


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")


def _find_layout(source: str, data: bytes, separator: str | None) -> _Layout:
    lines: list[str] = []
    body: list[str] = []
    for line in _lines(data):
        _check_line_length(source, len(line))
        # A quotation mark in a comment may never be closed.
        stray = is_comment([line]) and line.count('"') % 2
        lines.append(line.replace('"', "") if stray else line)
        if line.strip(" \t,;\r\n") and not is_comment([line]):
            body.append(line.strip("\r\n"))
        # The settings that an instrument puts above its table are many, but short.
        if (len(body) >= 60 and len(line) > 60) or len(body) == 200 or len(lines) == 10_000:
            break
    separator = separator or _sniff(body[-20:])
    if separator == " ":
        lines = [re.sub(" +", " ", line.strip()) + "\n" for line in lines]
    elif (
        most := max((line.count(separator) for line in body), default=0)
    ) > 10 * limits.MAX_SAMPLES:
        raise limits.too_large(source, f"{most + 1:,} columns")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        numbered = [([cell.strip() for cell in row], reader.line_num) for row in reader]
    except csv.Error as error:
        raise InputError(f"{source} is not a table: line {reader.line_num}: {error}.") from None
    rows = [row for row, _ in numbered]
    position, header = find_header(source, rows)
    below = [row for row in rows[position + 1 :] if any(row) and not is_comment(row)]
    return _Layout(separator, _align(header, below), rows[:position], numbered[position][1])


def _sniff(lines: list[str]) -> str:
    # The cells between tabs may hold any number of commas, semicolons and bars.
    tabs = {len(re.findall(r"(?<![,;|])\t", line.strip(" "))) for line in lines}
    if len(tabs) == 1 and all("\t" in line.strip() for line in lines) and tabs != {0}:
        return "\t"
    import clevercsv  # Slow to import, and only some text files need it.

    # The apostrophe of 5' is no quotation mark, and a space separates only where nothing else does.
    sample = "\n".join(line[:2000] for line in lines).replace("'", "")
    dialect = clevercsv.Detector().detect(sample, [*"\t;,|"]) if sample else None
    return (dialect and dialect.delimiter) or " "


def _align(header: list[str], rows: list[list[str]]) -> list[str]:
    """Give the header as many names as the rows have cells."""
    lengths = Counter(map(len, rows))
    width = max(lengths, key=lengths.__getitem__, default=0)
    # R writes no name over its row names.
    if width == len(header) + 1 and any(row[-1] for row in rows if len(row) == width):
        second = rows[0][1] if len(rows[0]) > 1 else ""
        if header[0] not in words.GENE or second[:1].isalpha():
            return ["", *header]
    while len(header) > max(width, 1) and not header[-1]:
        header = header[:-1]
    return header + [""] * (width - len(header))


def _parse(source: str, data: bytes, layout: _Layout) -> Table:
    separator, width = layout.separator.encode(), len(layout.header)
    if separator == b" ":
        data = re.sub(rb"(?m)^ +| +(?=[ \r\n]|$)", b"", data)
    elif b'"' in data:
        data = data.replace(separator + b' "', separator + b'"')
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number] = row.text
        return "skip"

    names = list(map(str, range(width)))
    try:
        # Not in the system's memory pool, which keeps a block's worth of addresses for each column.
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(data or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=b'"' in data,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid as error:
        raise InputError(f"{source} is not a table. Is a quotation mark open? ({error})") from None
    rows = np.arange(1, parsed.num_rows + len(ragged) + 1) + layout.lines
    columns = parsed.columns
    # One column at a time, so that the text is never held twice.
    del parsed
    for position, column in enumerate(columns):
        columns[position] = pa.concat_arrays(column.chunks, pa.system_memory_pool())
    table = Table(source, layout.header, columns, rows, layout.above)
    if ragged:
        table = _with_ragged_rows(table, ragged, layout, cut_off=data[-1:] not in b"\r\n")
    if b'"' in data and _count_lines(data) > len(table):
        _check_quotes(table, layout.separator)
    return table.without_non_data_rows()


def _with_ragged_rows(
    table: Table, ragged: dict[int, str], layout: _Layout, cut_off: bool
) -> Table:
    """Put back the rows that have fewer or more cells than the header."""
    width, rows, short = len(table.header), [], []
    for number, text in ragged.items():
        line = number + layout.lines
        if text.count('"') % 2 and len(text.splitlines()) > 1:
            raise table.error(f"a quotation mark in row {line} is never closed. Remove it.")
        cells = next(csv.reader(io.StringIO(text, newline=""), delimiter=layout.separator), [])
        cells = [] if is_comment(cells) else [cell.strip() for cell in cells]
        if any(cells[width:]):
            raise table.error(
                f"row {line} has {len(cells)} cells under a header of {width}: {listing(cells, 3)}"
                f". Put quotation marks around any cell that holds {layout.separator!r}, or give "
                f"{option('separator')}."
            )
        if any(cells) and any(table.header[len(cells) :]):
            short.append(line)
        rows.append((cells + [""] * width)[:width])
    if cut_off and short == [table.rows[-1]] and any(rows[-1][1:]):
        raise table.error(
            f"the file stops in the middle of row {short[0]}. Copy it again, or complete that row."
        )
    if short:
        table.notes.append(
            Caution(
                f"{count(len(short), 'row')} ended early (the first is row {short[0]}); "
                "the last cells were taken as missing."
            )
        )
    is_ragged = np.zeros(len(table), bool)
    is_ragged[np.array(list(ragged)) - 1] = True
    order = np.argsort(np.argsort(is_ragged, kind="stable"))
    columns = [
        pa.concat_arrays([column, pa.array(cells, pa.string())]).take(order)
        for column, cells in zip(table.columns, zip(*rows, strict=True), strict=True)
    ]
    return replace(table, columns=columns)


def _check_quotes(table: Table, separator: str) -> None:
    """Refuse a cell in which a stray quotation mark has swallowed whole rows."""
    for column in table.columns:
        breaks = np.asarray(pa.compute.match_substring_regex(column, "[\r\n]"))
        cells = np.asarray(pa.compute.count_substring(column, separator)) + 1
        if len(rows := table.rows[breaks & (cells >= len(table.header))]):
            raise table.error(f"a quotation mark in row {rows[0]} is never closed. Remove it.")
