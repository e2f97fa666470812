"""Choosing the reader for a file or an object."""

import sys
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayescycle.data.options import Options
from bayescycle.data.readers.anndata import read_anndata, read_h5ad
from bayescycle.data.readers.delimited import COMPRESSED, read_delimited
from bayescycle.data.readers.frames import read_frame
from bayescycle.data.readers.table import Source
from bayescycle.data.readers.workbook import read_workbook
from bayescycle.data.readers.xarray import read_xarray
from bayescycle.errors import InputError

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def open_source(source: Any, options: Options) -> list[Source]:
    """Return the tables in a file or an object: one, or a workbook's several."""
    if isinstance(source, str | PathLike):
        return _open_file(Path(source).expanduser(), options)
    if isinstance(source, pd.DataFrame):
        return [read_frame("the data frame", source)]
    # Neither type can be met before its package is imported, which takes a while.
    if (xr := sys.modules.get("xarray")) and isinstance(source, xr.DataArray | xr.Dataset):
        return [read_xarray(source, options)]
    if (anndata := sys.modules.get("anndata")) and isinstance(source, anndata.AnnData):
        return [read_anndata("the AnnData", source, options)]
    raise InputError(
        f"Cannot read a {type(source).__name__}. Give a path, a DataFrame, a DataArray or an "
        "AnnData; for a plain matrix, use TimeCourse.from_arrays."
    )


def is_workbook(path: Path) -> bool:
    """Whether a file is named as a workbook and is one. Many tools name plain text .xls."""
    if path.suffix.lower() not in _WORKBOOKS:
        return False
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def _open_file(path: Path, options: Options) -> list[Source]:
    suffix = path.suffix.lower()
    if is_workbook(path):
        return [Source(*sheet) for sheet in read_workbook(path, options.sheets).items()]
    if suffix == ".h5ad":
        return [replace(read_h5ad(path, options), name=path.stem)]
    name = Path(path.stem).stem if suffix in COMPRESSED else path.stem
    return [Source(name, read_delimited(path, options))]
