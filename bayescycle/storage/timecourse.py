"""The data of a saved result."""

from typing import Any

import numpy as np

from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.transforms import undo_transform
from bayescycle.storage.record import Variable

_ARRAYS = {
    **dict.fromkeys(["values", "counts"], ("gene", "sample")),
    **dict.fromkeys(["genes", "names", "status"], ("gene",)),
    **dict.fromkeys(
        ["samples", "times", "environments", "replicates", "size_factors"], ("sample",)
    ),
}
_OTHERS = ("time_unit", "transform", "offset", "notes", "warnings", "sheet_roles")


def split_time_course(data: TimeCourse) -> dict[str, Any]:
    """Return the parts of the data by name, with each array as a `Variable`."""
    arrays = {
        name: Variable(dimensions, values)
        for name, dimensions in _ARRAYS.items()
        if (values := getattr(data, name)) is not None
    }
    if data.sheet:
        # A header may be any text, so it cannot be the name of a variable.
        arrays["sheet_headers"] = Variable(("sheet_column",), np.array(list(data.sheet), object))
        arrays["sheet"] = Variable(("sheet_column", "sample"), np.stack(list(data.sheet.values())))
    return arrays | {name: getattr(data, name) for name in _OTHERS}


def join_time_course(parts: dict[str, Any]) -> TimeCourse:
    """Undo `split_time_course`. The arrays may be bare, as format 1 gives them."""
    fields: dict[str, Any] = {
        name: part.values if isinstance(part, Variable) else part for name, part in parts.items()
    }
    fields["sheet"] = dict(
        zip(fields.pop("sheet_headers", ()), fields.get("sheet", ()), strict=True)
    )
    if fields["transform"] == "counts" and "counts" not in fields:
        fields["counts"] = _recover_counts(
            fields["values"], fields["offset"], fields["size_factors"]
        )
    return TimeCourse(**fields)


def _recover_counts(values: np.ndarray, offset: float, size_factors: np.ndarray) -> np.ndarray:
    """Invert the transform. Counts that are whole numbers but for rounding error become whole."""
    counts = np.maximum(undo_transform(values, offset, size_factors), 0)
    whole = np.rint(counts)
    return np.where(np.isclose(counts, whole, rtol=1e-12, atol=1e-9), whole, counts)
