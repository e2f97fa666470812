"""How each gene's mean level differs between environments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from bayescycle.data.timecourse import TimeCourse
from bayescycle.inference.fdr import benjamini_hochberg
from bayescycle.linear.model import LinearFit, fit_genes
from bayescycle.periods.screening.calls import Calls


@dataclass(frozen=True, eq=False)
class Levels:
    """All environments fitted together, so that their batches and subjects are allowed for.

    `contrasts` has, for each environment, the row that picks its level out of the coefficients.
    """

    fit: LinearFit
    rows: np.ndarray
    contrasts: dict[str, np.ndarray]

    @classmethod
    def of(cls, data: TimeCourse, calls: Mapping[str, Calls]) -> Self:
        """Give each environment the waves, the trend and the typical noise of its own screen."""
        waves = [own.waves for own in calls.values()]
        order = np.concatenate([np.flatnonzero(data.environments == name) for name in calls])
        tested, covariance = block_diag(*(own.tested for own in waves)), None
        if any(own.noise for own in waves):
            noises = [own.noise.typical if own.noise else np.eye(len(own.tested)) for own in waves]
            covariance = block_diag(*noises)
        starts = np.cumsum([0, *(own.tested.shape[1] for own in waves)])
        places = [
            start + 2 + 2 * bool(own.second) for start, own in zip(starts, waves, strict=False)
        ]
        rows = np.flatnonzero(data.status == "ok")
        fit, _ = fit_genes(data.take(rows).take_samples(order), tested, covariance)
        return cls(fit, rows, dict(zip(calls, np.eye(starts[-1])[places], strict=True)))

    def change(self, first: str, second: str) -> pd.DataFrame:
        """Return the second's level less the first's, with its test, indexed by the genes' rows."""
        contrast = self.contrasts[second] - self.contrasts[first]
        p_value = self.fit.test(contrast).p_value
        change = np.where(np.isnan(p_value), np.nan, self.fit.estimate(contrast).values[:, 0])
        columns = {"level_change": change, "level_p_value": p_value}
        return pd.DataFrame(columns | {"level_q_value": benjamini_hochberg(p_value)}, self.rows)
