"""Each cluster's curve in one environment, less its curve in another."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayescycle.mixture.hypotheses.null_hypotheses import NullHypotheses
from bayescycle.mixture.tables import spread_between

_COLUMNS = ["cluster", "environment", "other_environment", "time", "estimate", "lower", "upper"]


def difference_table(
    batches: Sequence[NullHypotheses],
    times: np.ndarray | int | None,
    band: Callable[[NullHypotheses], Sequence[np.ndarray]],
) -> pd.DataFrame:
    """Tabulate the estimate, lower and upper that `band` gives, each as (clusters, times)."""
    parts = []
    for hypotheses in batches:
        if not len(hypotheses.times):
            continue
        hypotheses = replace(hypotheses, times=_times(hypotheses, times))
        cluster, time = np.meshgrid(hypotheses.clusters[:, 0] + 1, hypotheses.times, indexing="ij")
        names = [hypotheses.design.names[k] for k in hypotheses.environments]
        values = [
            cluster.ravel(),
            *names,
            time.ravel(),
            *(part.ravel() for part in band(hypotheses)),
        ]
        parts.append(pd.DataFrame(dict(zip(_COLUMNS, values, strict=True))))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=_COLUMNS)


def _times(hypotheses: NullHypotheses, wanted: np.ndarray | int | None) -> np.ndarray:
    if wanted is None:
        return hypotheses.times
    if isinstance(wanted, int | np.integer):
        return spread_between(hypotheses.times, wanted)
    return np.unique(np.asarray(wanted, float))
