"""Running one repeat of a study, with the same result in any process."""

import threading
import traceback
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

# Loads SciPy's own BLAS now, since a library loaded during a trial would escape the limit.
import scipy.linalg  # noqa: F401

from bayescycle.errors import InputError
from bayescycle.inference.verdict import ConvergenceWarning
from bayescycle.parallel import one_blas_thread

type Row = Mapping[str, Any]
type Trial = Callable[..., Iterable[Row]]

ALL_METHODS = "all"

# Warning filters, thread limits and compiled models belong to the process, so the threads of a
# Dask worker take turns.
_PROCESS_LOCK = threading.RLock()


@dataclass(frozen=True)
class Outcome:
    """A repeat's rows, and the warnings that its trial gave."""

    rows: list[dict[str, Any]]
    warnings: list[str]

    @property
    def failed(self) -> bool:
        """Whether any of its methods failed."""
        return any("failure" in row for row in self.rows)

    @property
    def wholly_failed(self) -> bool:
        """Whether it has failures and nothing else."""
        return self.failed and all("failure" in row for row in self.rows)


def attempt(method: str, rows: Callable[[], Iterable[Row]]) -> list[Row]:
    """Return a method's rows, or else one row that says how it failed."""
    try:
        return list(rows())
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = "" if isinstance(error, InputError) else f" (in {frame.name}, line {frame.lineno})"
        failure = f"{type(error).__name__}: {error}{place}"
        return [{"method": method, "target": "fit", "failure": failure}]


def run_repeat(trial: Trial, seed: int, design: Row, repeat: int) -> Outcome:
    """Run the trial on the repeat's own random numbers.

    BLAS gets one thread, because the rounding of its sums depends on how many it has.
    """
    rng = np.random.default_rng([seed, repeat])
    with _PROCESS_LOCK, one_blas_thread(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        rows = attempt(ALL_METHODS, lambda: map(_with_python_types, trial(rng, **design)))
    counted = any("converged" in row for row in rows)
    messages = {
        f"{warning.category.__name__}: {warning.message}"
        for warning in caught
        if not (counted and issubclass(warning.category, ConvergenceWarning))
    }
    return Outcome([dict(row) for row in rows], sorted(messages))


def _with_python_types(row: Row) -> Row:
    """Return a row in Python's own types, which a checkpoint gives back exactly."""
    if not (isinstance(row, Mapping) and {"method", "target"} <= row.keys()):
        raise InputError(
            f"A trial must yield dictionaries with a method and a target; got {row!r:.200}."
        )
    plain = {}
    for name, value in row.items():
        value = value.item() if isinstance(value, np.generic | np.ndarray) else value
        plain[name] = np.nan if value is None or value is pd.NA else value
        if not isinstance(plain[name], str | int | float):
            raise InputError(f"A row holds numbers and text; got {name}={value!r:.200}.")
    return plain
