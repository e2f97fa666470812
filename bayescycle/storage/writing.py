"""Describing a value as JSON, while its arrays go into the netCDF file beside the description.

Numbers, text, None, lists and dictionaries of names stand for themselves. Anything else is an
object whose "is" names the method of `reading.Reader` that rebuilds it, and whose other keys are
that method's arguments. A user's family and a posterior's attributes may hold nearly any value.
"""

import sys
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any

import h5netcdf
import numpy as np
import pandas as pd

from bayescycle.errors import InputError
from bayescycle.storage.arrays import is_text, require_group, write_array
from bayescycle.storage.names import BUILT_IN, has_fields
from bayescycle.storage.record import Variable, arguments

# A netCDF variable costs milliseconds, so an unlabelled array this small stays in the JSON.
_INLINE_SIZE = 256


class Writer:
    """Writes the parts of one result into an open file."""

    def __init__(self, file: h5netcdf.File) -> None:
        self.file = file
        self._named: dict[str, Any] = {}
        self._root_is_free = True

    def describe(self, value: Any, path: str) -> Any:
        """Return the JSON for `value`; its arrays are written at or below `path`."""
        if isinstance(value, Variable):
            values = self._array(np.asarray(value.values), path, value.dimensions)
            return {"is": "labelled", "dimensions": list(value.dimensions), "values": values}
        if has_fields(type(value)):
            return self._instance(value, path)
        if isinstance(value, np.generic):
            return self.describe(value.item(), path)
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | tuple | set | frozenset):
            items = [self.describe(item, f"{path}/{i}") for i, item in enumerate(value)]
            kind = "sequence" if isinstance(value, tuple) else "collection"
            return items if isinstance(value, list) else {"is": kind, "items": items}
        if isinstance(value, np.ndarray):
            return self._array(value, path)
        if isinstance(value, pd.DataFrame | pd.Series | pd.Index):
            return self._pandas(value, path)
        # Nothing can be an xarray object until xarray is imported, and that takes a while.
        xr = sys.modules.get("xarray")
        if xr and isinstance(value, xr.DataTree | xr.Dataset | xr.DataArray):
            return self._xarray(value, path, xr)
        if isinstance(value, Mapping):
            if all(isinstance(key, str) and key and key != "is" for key in value):
                return {key: self.describe(item, f"{path}/{key}") for key, item in value.items()}
            items = self.describe([list(item) for item in value.items()], path)
            return {"is": "mapping", "items": items}
        if callable(value) and hasattr(value, "__name__"):
            return {"is": "named", "name": self._name(value)}
        raise InputError(
            f"Cannot save the {type(value).__name__} at {path}. A family must be a dataclass whose "
            "fields are numbers, text, arrays, named functions or other dataclasses."
        )

    def _name(self, thing: Any) -> str:
        name = thing.__name__
        if self._named.setdefault(name, thing) is not thing:
            raise InputError(
                f"Cannot save two different classes or functions that are both named {name!r}. "
                "Define each under a name of its own."
            )
        return name

    def _instance(self, value: Any, path: str) -> dict[str, Any]:
        kind = type(value)
        if isinstance(value, Enum):
            given = {"value": value.value}
        else:
            given = value._asdict() if hasattr(value, "_asdict") else arguments(value)
        fields = {name: self.describe(item, f"{path}/{name}") for name, item in given.items()}
        if BUILT_IN.get(kind.__name__) is kind:
            return {"is": "built_in", "name": kind.__name__, "fields": fields}
        return {"is": "record", "name": self._name(kind), "fields": fields}

    def _array(self, array: np.ndarray, path: str, dimensions: Sequence[str] | None = None) -> Any:
        storable = array.size and (array.dtype.kind in "biuf" or is_text(array))
        if not storable or (dimensions is None and array.size <= _INLINE_SIZE):
            return self._inline(array, path)
        name = path.rsplit("/", 1)[1]
        dimensions = dimensions or [f"{name}_dim_{axis}" for axis in range(array.ndim)]
        return {"is": "variable", **write_array(self.file, path, array, dimensions)}

    def _inline(self, array: np.ndarray, path: str) -> dict[str, Any]:
        if array.dtype.kind == "c":
            return {"is": "complex_array", "parts": self.describe([array.real, array.imag], path)}
        items = self.describe(array.ravel().tolist(), path)
        dtype = "str" if array.dtype.kind in "UT" else array.dtype.name
        return {"is": "array", "items": items, "shape": list(array.shape), "dtype": dtype}

    def _pandas(self, value: pd.DataFrame | pd.Series | pd.Index, path: str) -> dict[str, Any]:
        if isinstance(value, pd.Index):
            levels = [
                self._column(value.get_level_values(level), f"{path}_{level}")
                for level in range(value.nlevels)
            ]
            return {
                "is": "index",
                "levels": levels,
                "names": self.describe(list(value.names), path),
            }
        common = {
            "index": self._pandas(value.index, f"{path}/index"),
            "attrs": self.describe(value.attrs, f"{path}/attrs"),
        }
        if isinstance(value, pd.Series):
            column, name = self._column(value, f"{path}/values"), self.describe(value.name, path)
            return {"is": "series", "column": column, "name": name} | common
        columns = [
            self._column(column, f"{path}/column_{i}")
            for i, (_, column) in enumerate(value.items())
        ]
        names = self._pandas(value.columns, f"{path}/columns")
        return {"is": "table", "columns": columns, "names": names} | common

    def _column(self, column: pd.Series | pd.Index, path: str) -> dict[str, Any]:
        dtype = column.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            return {
                "is": "categorical",
                "codes": self._array(column.array.codes, path),
                "categories": self._pandas(dtype.categories, f"{path}_categories"),
                "ordered": bool(dtype.ordered),
            }
        # Nullable and text columns are stored as the values that are present, and where they are.
        if isinstance(dtype, np.dtype):
            present, values = None, column.to_numpy()
        else:
            present = self._array(np.asarray(column.notna()), f"{path}_present")
            values = column.dropna().to_numpy()
        values = self._array(values, path)
        return {"is": "column", "values": values, "present": present, "dtype": str(dtype)}

    def _xarray(self, value: Any, path: str, xr: Any) -> dict[str, Any]:
        if isinstance(value, xr.DataArray):
            dataset = self._xarray(value.to_dataset(name="values"), path, xr)
            return {"is": "data_array", "dataset": dataset, "name": value.name}
        if isinstance(value, xr.DataTree):
            # With a posterior's groups at the root, ArviZ opens the file as one of its own.
            root = "" if self._root_is_free else path
            self._root_is_free = False
            groups = [
                [name, self._xarray(node.to_dataset(inherit=False), f"{root}/{name}", xr)]
                for name, node in value.subtree_with_keys
                if name != "."
            ]
            top = self._xarray(value.to_dataset(), f"{path}/root", xr)
            return {"is": "tree", "groups": [["/", top], *groups]}
        parts = {
            part: [
                [name, self._variable(variable.variable, f"{path}/{name}")]
                for name, variable in variables.items()
            ]
            for part, variables in [("coords", value.coords), ("data_vars", value.data_vars)]
        }
        if labels := [str(name) for name in value.coords if name not in value.dims]:
            require_group(self.file, path).attrs["coordinates"] = " ".join(labels)
        return {"is": "dataset", **parts, "attrs": self.describe(value.attrs, f"{path}/attrs")}

    def _variable(self, variable: Any, path: str) -> list[Any]:
        values = self._array(variable.to_numpy(), path, variable.dims)
        return [list(variable.dims), values, self.describe(variable.attrs, f"{path}_attrs")]
