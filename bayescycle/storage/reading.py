"""Rebuilding a value from the description that `writing.Writer` made of it."""

from collections.abc import Iterable
from typing import Any

import h5py
import numpy as np
import pandas as pd

from bayescycle.storage import names
from bayescycle.storage.arrays import read_array
from bayescycle.storage.record import Variable


class Reader:
    """Reads the parts of one result from an open file. Each `_build_` method is one kind."""

    def __init__(self, file: h5py.File, families: Iterable[Any]) -> None:
        self.file = file
        self.families = list(families)

    def rebuild(self, description: Any) -> Any:
        """Return the value that `description` stands for."""
        if isinstance(description, list):
            return [self.rebuild(item) for item in description]
        if not isinstance(description, dict):
            return description
        parts = {key: self.rebuild(part) for key, part in description.items() if key != "is"}
        if "is" not in description:
            return parts
        return getattr(self, f"_build_{description['is']}")(**parts)

    def _build_sequence(self, items: list) -> tuple:
        return tuple(items)

    def _build_collection(self, items: list) -> frozenset:
        return frozenset(items)

    def _build_mapping(self, items: list) -> dict:
        return dict(items)

    def _build_named(self, name: str) -> Any:
        return names.find_users(name, self.families)

    def _build_built_in(self, name: str, fields: dict[str, Any]) -> Any:
        if name not in names.BUILT_IN:
            raise ValueError(f"it asks for {name!r}, which a result cannot hold")
        return names.BUILT_IN[name](**fields)

    def _build_record(self, name: str, fields: dict[str, Any]) -> Any:
        kind = names.find_users(name, self.families)
        if not names.has_fields(kind):
            raise ValueError(f"{name!r} is not a dataclass")
        return kind(**fields)

    def _build_labelled(self, dimensions: list[str], values: np.ndarray) -> Variable:
        return Variable(tuple(dimensions), values)

    def _build_variable(self, path: str, dtype: str) -> np.ndarray:
        return read_array(self.file, path, dtype)

    def _build_array(self, items: list, shape: list[int], dtype: str) -> np.ndarray:
        return np.fromiter(items, object, len(items)).astype(dtype).reshape(shape)

    def _build_complex_array(self, parts: list[np.ndarray]) -> np.ndarray:
        return parts[0] + 1j * parts[1]

    def _build_column(self, values: np.ndarray, present: np.ndarray | None, dtype: str) -> Any:
        column = pd.Series(values, dtype=dtype)
        if present is None:
            return column
        return column.set_axis(np.flatnonzero(present)).reindex(range(len(present)))

    def _build_categorical(self, codes: np.ndarray, categories: pd.Index, ordered: bool) -> Any:
        return pd.Series(pd.Categorical.from_codes(codes, categories, ordered))

    def _build_index(self, levels: list[pd.Series], names: list) -> pd.Index:
        if len(levels) > 1:
            return pd.MultiIndex.from_arrays(levels, names=names)
        return pd.Index(levels[0], name=names[0])

    def _build_series(self, column: pd.Series, name: Any, index: pd.Index, attrs: dict) -> Any:
        series = column.set_axis(index).rename(name)
        series.attrs = attrs
        return series

    def _build_table(self, columns: list, names: pd.Index, index: pd.Index, attrs: dict) -> Any:
        table = pd.DataFrame(dict(enumerate(columns)), index=range(len(index)))
        table.index, table.columns, table.attrs = index, names, attrs
        return table

    def _build_dataset(self, coords: list, data_vars: list, attrs: dict) -> Any:
        import xarray as xr

        variables, labels = ({name: tuple(v) for name, v in part} for part in (data_vars, coords))
        return xr.Dataset(variables, labels, attrs)

    def _build_data_array(self, dataset: Any, name: str | None) -> Any:
        return dataset["values"].rename(name)

    def _build_tree(self, groups: list) -> Any:
        import xarray as xr

        return xr.DataTree.from_dict(dict(groups))
