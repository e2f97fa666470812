"""Data frames, and matrices with a frame that describes their samples, as tables of cells."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayescycle.data import limits
from bayescycle.data import vocabulary as words
from bayescycle.data.readers.table import Source, Table, may_be_long
from bayescycle.data.readers.workbook import cell_text


def read_matrix(source: str, values: Any, genes: Any, design: pd.DataFrame) -> Source:
    """Wrap a dense or sparse gene-by-sample matrix, with a row of `design` for each sample.

    `genes` are the identifiers, or a frame that they index, which may have common names.
    """
    limits.check_shape(source, *values.shape)
    values = values.toarray() if hasattr(values, "toarray") else np.asarray(values)
    names = [cell_text(name) for name in design.index]
    has_design = len(design.columns) > 0
    if has_design and (isinstance(design.index, pd.RangeIndex) or len(set(names)) < len(names)):
        names = [f"sample {i + 1}" for i in range(len(names))]
    about = genes if isinstance(genes, pd.DataFrame) else pd.DataFrame(index=genes)
    symbols = [
        column
        for name, column in about.items()
        if words.SYMBOL.rank(str(name)) in (0, 1) and column.dtype.kind == "O"
    ][:1]
    columns = [*map(_as_column, (about.index, *symbols, *map(pd.Series, values.T)))]
    header = ["gene", *["symbol"] * len(symbols), *names]
    table = Table(source, header, columns, np.arange(len(values)) + 1)
    if not has_design:
        return Source("data", table)
    cells = [pa.array(names), *(_as_column(column) for _, column in design.items())]
    header = ["sample", *map(cell_text, design.columns)]
    return Source("data", table, Table(source, header, cells, np.arange(len(names)) + 1))


def read_frame(source: str, frame: pd.DataFrame) -> Source:
    """Read a frame as if it were a file, with its index as the first columns."""
    if isinstance(frame.columns, pd.MultiIndex):
        if any(str(name) in words.TIME for name in frame.columns.names):
            design = frame.columns.to_frame(index=False)
            return read_matrix(source, frame.to_numpy(), frame.index.get_level_values(0), design)
        frame = frame.set_axis(["_".join(map(cell_text, c)) for c in frame.columns], axis=1)
    header = [cell_text(name) for name in frame.columns]
    if len(frame) > limits.most_rows(source, max(len(header), 1), may_be_long(header)):
        raise limits.too_large(source, f"{len(frame):,} rows of {len(header):,} columns")
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    # Unnamed whole numbers beside a column of genes or samples are left over from filtering.
    has_labels = any(name in words.GENE or name in words.SAMPLE for name in header)
    levels = [i for i in levels if i.name is not None or i.dtype.kind != "i" or not has_labels]
    header = [*("" if level.name is None else cell_text(level.name) for level in levels), *header]
    columns = [*map(_as_column, levels), *(_as_column(column) for _, column in frame.items())]
    return Source("data", Table(source, header, columns, np.arange(len(frame)) + 1))


def _as_column(cells: pd.Series | pd.Index) -> pa.Array:
    if cells.dtype.kind == "f":
        return pa.array(cells.to_numpy(float, na_value=np.nan), from_pandas=True)
    if cells.dtype.kind in "iu":
        return pa.array(cells.array, from_pandas=True)
    absent = np.asarray(cells.isna())
    text = (
        "" if gap else cell_text(cell) for cell, gap in zip(cells.tolist(), absent, strict=True)
    )
    return pa.array(text, pa.string())
