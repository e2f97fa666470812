"""One environment's values, in an order that does not depend on that of the input."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayescycle.data.timecourse import TimeCourse
from bayescycle.noise.autoregression import Lags


@dataclass(frozen=True, eq=False)
class Observations:
    """Genes × samples of one environment, sorted so that input order cannot affect any result.

    `rows` and `columns` give the place of each gene and sample in the time course.
    """

    values: np.ndarray
    times: np.ndarray
    rows: np.ndarray
    columns: np.ndarray

    @classmethod
    def of(cls, data: TimeCourse, environment: str) -> Self:
        columns = np.flatnonzero(data.environments == environment)
        values = data.values[:, columns]
        rows = np.lexsort((np.nanmax(values, axis=1), data.genes.astype(str)))
        order = np.lexsort((np.nansum(values[rows], axis=0), data.times[columns]))
        columns = columns[order]
        return cls(values[np.ix_(rows, order)], data.times[columns].astype(float), rows, columns)

    @cached_property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of values of each gene."""
        return self.seen.sum(axis=1)

    @cached_property
    def filled(self) -> np.ndarray:
        """The values, with zeros in the gaps."""
        return np.nan_to_num(self.values)

    @cached_property
    def time_index(self) -> np.ndarray:
        """Each sample's place among the distinct times."""
        return np.unique_inverse(self.times).inverse_indices

    @property
    def replicated(self) -> bool:
        return self.time_index[-1] + 1 < len(self.times)

    @property
    def middle(self) -> float:
        return float(self.times.mean())

    @cached_property
    def spacing(self) -> float:
        """The usual gap between distinct times."""
        return float(np.median(np.diff(np.unique(self.times))))

    @property
    def span(self) -> float:
        return float(self.times[-1] - self.times[0])

    @property
    def highest_correlation(self) -> float:
        """The most serial correlation that can be told from a trend: near 1 in a long series."""
        return max(0.97, 1 - 1.4 / (self.time_index[-1] + 1))

    @cached_property
    def lags(self) -> Lags:
        """How each gene's values follow one another in time."""
        return Lags.of(self.times, self.seen)

    def in_input_order(self, array: np.ndarray, axis: int = 0) -> np.ndarray:
        """Put an axis over the observations' genes back in the order of the time course."""
        return np.take(array, np.argsort(self.rows), axis)
