"""Which environments and genes can carry a cycle."""

from collections.abc import Callable

import numpy as np

from bayescycle.data.timecourse import TimeCourse, checked_data
from bayescycle.errors import InputError
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.problem import determined


def split_environments(
    data: TimeCourse, bounds: Callable[[np.ndarray], Bounds]
) -> dict[str, TimeCourse]:
    """Return each environment's samples, or name one whose times admit no `bounds`."""
    data = checked_data(data)
    parts = {name: data.environment(name) for name in data.environment_names}
    for name, part in parts.items():
        try:
            bounds(part.times)
        except InputError as error:
            raise InputError(f"In {name}: {error}" if len(parts) > 1 else error) from None
    return parts


def usable(part: TimeCourse, *, steady: bool = False, more: int = 0) -> np.ndarray:
    """Return which genes are sound, and have the values to fix a curve.

    That has a level, a cosine and a sine, a slope unless it is `steady`, and `more` parameters.
    """
    return (part.status == "ok") & determined(part.values, part.times, 3 + (not steady) + more)
