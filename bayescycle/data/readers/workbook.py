"""The sheets of a workbook as tables."""

import datetime
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from bayescycle.data import limits
from bayescycle.data.readers.table import Table, find_header
from bayescycle.data.wording import Caution, listing, suggest
from bayescycle.errors import InputError


def read_workbook(path: Path, sheets: Sequence[str] | None = None) -> dict[str, Table]:
    """Read the named sheets, or all that hold anything."""
    tables = {
        name: _as_table(f"{path}, sheet {name!r}", grid)
        for name, grid in _grids(path, sheets).items()
        if sheets or len(grid) > 1
    }
    if not tables:
        raise InputError(f"{path} holds no table. Check that it was saved whole.")
    return tables


def read_cells(path: Path) -> list[list[str]]:
    """Read the first sheet that holds anything as rows of text."""
    grid = next(filter(None, _grids(path, None).values()), [])
    return [[cell_text(cell) for cell in row] for row in grid]


def _grids(path: Path, sheets: Sequence[str] | None) -> dict[str, list[list[Any]]]:
    try:
        _check_size(path)
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as book,
        ):
            if unknown := [name for name in sheets or () if name not in book.sheet_names]:
                raise InputError(
                    f"{path} has no sheet {suggest(unknown[0], book.sheet_names)}. "
                    f"Its sheets are {listing(book.sheet_names, 20)}."
                )
            return {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in sheets or book.sheet_names
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged or is not a workbook ({error}).") from None


def cell_text(cell: Any) -> str:
    """A typed cell as a spreadsheet would show it."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.timedelta):
        return f"{cell.total_seconds() / 3600!r} h"
    return str(cell).replace("\0", "").strip()


def _check_size(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if (size := sum(part.file_size for part in archive.infolist())) > limits.MAX_BYTES:
            raise limits.too_large(str(path), f"{size:,} bytes once decompressed")
        for name in archive.namelist():
            with archive.open(name) as part:
                found = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            # The stated size includes cells that are only formatted, which are never read.
            if found and _cells_up_to([found.groups()]) > 1.25 * limits.MAX_VALUES:
                with archive.open(name) as part:
                    _check_filled_size(path, part)


def _check_filled_size(path: Path, sheet: IO[bytes]) -> None:
    """Refuse a sheet with far-flung values, since the reader fills the rectangle around them."""
    corners: list[tuple[bytes, bytes]] = []
    tail = b""
    while block := sheet.read(2**22):
        cells = corners + re.findall(rb'<c r="([A-Z]+)(\d+)"[^>/]*><(?!/c)', tail + block)
        if cells:
            corners = [max(cells, key=_column_number), max(cells, key=lambda cell: int(cell[1]))]
        if corners and _cells_up_to(corners) > 1.25 * limits.MAX_VALUES:
            corner = (corners[0][0] + corners[1][1]).decode()
            raise limits.too_large(str(path), f"cells as far as {corner}")
        tail = block[-200:]


def _cells_up_to(cells: Sequence[Sequence[bytes]]) -> int:
    return max(map(_column_number, cells)) * max(int(row) for _, row in cells)


def _column_number(cell: Sequence[bytes]) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(cell[0][::-1]))


def _as_table(source: str, grid: list[list[Any]]) -> Table:
    start = [[cell_text(cell) for cell in row] for row in grid[:200]]
    position, header = find_header(source, start)
    body = grid[position + 1 :]
    notes: list[str] = []
    columns = [_as_column(cells, notes) for cells in zip(*body, strict=True)]
    columns = columns or [pa.array([], pa.string())] * len(header)
    rows = np.arange(len(body)) + position + 2
    return Table(source, header, columns, rows, start[:position], notes).without_non_data_rows()


def _as_column(cells: tuple[Any, ...], notes: list[str]) -> pa.Array:
    kinds = set(map(type, cells))
    if kinds <= {float, str} and not any(cell for cell in cells if type(cell) is str):
        return pa.array([None if cell == "" else cell for cell in cells], pa.float64())
    if str in kinds and kinds & {datetime.date, datetime.datetime}:
        dates = listing(cell for cell in cells if isinstance(cell, datetime.date))
        notes.append(
            Caution(
                f"The workbook has dates among its text ({dates}). Spreadsheets turn gene names "
                "such as MARCH1 and SEPT2 into dates."
            )
        )
    return pa.array(map(cell_text, cells), pa.string())
