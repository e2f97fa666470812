"""What a saved file holds: what was estimated, and not the objects that estimated it."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from bayescycle.data.timecourse import TimeCourse


class Variable(NamedTuple):
    """An array, and the name of each of its dimensions."""

    dimensions: tuple[str, ...]
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Record:
    """A result in the terms of docs/saving.md, from which its class can rebuild it.

    Attributes
    ----------
    kind : str
        The registered name of the result, such as "periods_fit".
    specification : dict
        The public arguments of the model's class.
    data : TimeCourse
    estimates : dict of str to Variable
        A name may hold slashes, which make groups.
    details : dict
        What is no array, such as notes and the verdict.
    idata : xarray.DataTree, optional
        A posterior's draws.
    """

    kind: str
    specification: dict[str, Any]
    data: TimeCourse
    estimates: dict[str, Variable]
    details: dict[str, Any]
    idata: Any = None

    def group(self, name: str) -> dict[str, np.ndarray]:
        """Return the estimates in one group, by the rest of their names."""
        return {
            path.removeprefix(f"{name}/"): variable.values
            for path, variable in self.estimates.items()
            if path.startswith(f"{name}/")
        }


def arguments(instance: Any) -> dict[str, Any]:
    """Return the arguments that would construct a dataclass again."""
    return {field.name: getattr(instance, field.name) for field in fields(instance) if field.init}
