"""The data of a saved result."""

from typing import Any

from bayescycle.data.timecourse import TimeCourse
from bayescycle.storage.record import Variable

_ARRAYS = {
    "values": ("gene", "sample"),
    **dict.fromkeys(["genes", "status"], ("gene",)),
    **dict.fromkeys(
        ["samples", "times", "environments", "replicates", "size_factors"], ("sample",)
    ),
}
_OTHERS = ("time_unit", "transform", "offset", "notes", "warnings")


def split_time_course(data: TimeCourse) -> dict[str, Any]:
    """Return the parts of the data by name, with each array as a `Variable`."""
    arrays = {
        name: Variable(dimensions, values)
        for name, dimensions in _ARRAYS.items()
        if (values := getattr(data, name)) is not None
    }
    return arrays | {name: getattr(data, name) for name in _OTHERS}


def join_time_course(parts: dict[str, Any]) -> TimeCourse:
    """Undo `split_time_course`. The arrays may be bare, as format 1 gives them."""
    fields: dict[str, Any] = {
        name: part.values if isinstance(part, Variable) else part for name, part in parts.items()
    }
    return TimeCourse(**fields)
