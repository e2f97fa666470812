"""What a method of testing returns, and the table that is made of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayescycle.mixture.hypotheses.null_hypotheses import NullHypotheses

NO_REPLICATES = "too few replicates to measure the noise of a sample"

_SUBJECT = {
    "test": "str",
    "cluster": "Int64",
    "other_cluster": "Int64",
    "environment": "str",
    "other_environment": "str",
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """The statistics and p-values of some hypotheses, or a note on why there are none."""

    statistic: np.ndarray | float
    p_value: np.ndarray | float
    note: str = ""

    @classmethod
    def untestable(cls, reason: str) -> Self:
        """Return the outcome of a test that the design cannot support."""
        return cls(np.nan, np.nan, f"no test: {reason}")


def tabulate(
    batches: Sequence[NullHypotheses],
    columns: Sequence[str],
    results: Callable[[NullHypotheses], dict[str, Any]],
) -> pd.DataFrame:
    """Return a row for each hypothesis: what it is about, then the `columns` of its `results`."""
    # One frame is made at the end, as there may be hundreds of pairs of environments.
    rows: list[dict[str, Any]] = []
    for hypotheses in (batch for batch in batches if len(batch.clusters)):
        found = _subject(hypotheses) | results(hypotheses)
        spread = [
            np.broadcast_to(part, len(hypotheses.clusters)).tolist() for part in found.values()
        ]
        rows += [dict(zip(found, row, strict=True)) for row in zip(*spread, strict=True)]
    return pd.DataFrame(rows).reindex(columns=[*_SUBJECT, *columns]).astype(_SUBJECT)


def _subject(hypotheses: NullHypotheses) -> dict[str, Any]:
    names = [hypotheses.design.names[k] for k in hypotheses.environments]
    subject: dict[str, Any] = {"test": hypotheses.test, "cluster": hypotheses.clusters[:, 0] + 1}
    if not hypotheses.compares_environments:
        return subject | {"other_cluster": hypotheses.clusters[:, 1] + 1, "environment": names[0]}
    # A test over three or more environments names none.
    pair = {"environment": names[0], "other_environment": names[1]}
    return subject | (pair if len(names) == 2 else {})
