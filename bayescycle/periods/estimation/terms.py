"""The terms of a gene's mean beside its wave. Each gene has its own coefficient for each."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescycle.curves.quadrature import wave
from bayescycle.data.design import Design
from bayescycle.errors import InputError
from bayescycle.linear.regression import indicators, span
from bayescycle.linear.terms import Adjustment
from bayescycle.periods.estimation.baseline import Baseline
from bayescycle.periods.estimation.bounds import Bounds


@dataclass(frozen=True, eq=False)
class Terms:
    """mean = level + slope × t + wave + second harmonic + baseline(t) + adjustment(sample).

    The defaults are the paper's curve.

    Attributes
    ----------
    drifts : bool
        Whether there is a slope.
    harmonics : int
    baseline : Baseline or None
    adjustment : array, shape (samples, columns), or None
        Batches, subjects and covariates, as orthogonal columns of mean 0 and mean square 1.
    """

    drifts: bool = True
    harmonics: int = 1
    baseline: Baseline | None = None
    adjustment: np.ndarray | None = None

    def adjusted(self, design: Design, bounds: Bounds) -> Self:
        """Add the sheet's batches, subjects and covariates, but for what the curve can make."""
        adjustment, times = Adjustment.of(design), design.times
        curve = np.c_[self.trend(times), *self.columns(times).values()]
        if bounds.period[0] == bounds.period[1]:
            curve = np.c_[curve, self.waves(times, bounds.period[0])]
        columns = adjustment.with_subjects(curve)
        others = span(np.c_[curve, columns])
        if (
            bounds.period[0] < bounds.period[1]
            and span(np.c_[others, indicators(times)]).shape == others.shape
        ):
            # With a batch for each time, these columns could make a wave of any period.
            columns = adjustment.with_subjects(indicators(times))
        scaled = np.sqrt(len(times)) * columns if columns.size else None
        return type(self)(self.drifts, self.harmonics, self.baseline, scaled)

    def check_harmonic(self, times: np.ndarray, bounds: Bounds) -> None:
        """Refuse a second harmonic that the times cannot tell from the rest of the curve."""
        if self.harmonics == 1:
            return
        columns = np.c_[self.trend(times), self.waves(times, np.sqrt(np.prod(bounds.period)))]
        if span(columns).shape != columns.shape:
            raise InputError(
                "These times cannot show a second harmonic, which needs samples at five or more "
                "phases of the cycle. Use harmonics=1."
            )

    @property
    def is_papers(self) -> bool:
        """Whether the curve is a + bt and one wave."""
        extra = self.baseline is not None or self.adjustment is not None
        return self.drifts and self.harmonics == 1 and not extra

    @property
    def widths(self) -> dict[str, int]:
        """The number of columns of the baseline and of the adjustment, if the model has them."""
        widths = {} if self.baseline is None else {"baseline": self.baseline.mixing.shape[1]}
        if self.adjustment is not None:
            widths["adjustment"] = self.adjustment.shape[1]
        return widths

    def trend(self, times: np.ndarray) -> np.ndarray:
        """Return the columns of the intercept and of any slope."""
        return np.vander(times, 1 + self.drifts, increasing=True)

    def waves(self, times: np.ndarray, period: float) -> np.ndarray:
        """Return the columns of each harmonic of a wave that does not fade."""
        waves = wave(times[:, None], period / np.arange(1, self.harmonics + 1), 0.0)
        return np.c_[waves.real, waves.imag]

    def columns(self, times: np.ndarray, *, sampled: bool = True) -> dict[str, np.ndarray]:
        """Return the columns of `widths`. Times that were not `sampled` get the average batch."""
        columns = {} if self.baseline is None else {"baseline": self.baseline.at(times)}
        if self.adjustment is not None:
            average = np.zeros((len(times), self.adjustment.shape[1]))
            columns["adjustment"] = self.adjustment if sampled else average
        return columns

    def matrix(self, times: np.ndarray, *, sampled: bool = True) -> np.ndarray:
        """Return `columns` side by side."""
        return np.c_[np.zeros((len(times), 0)), *self.columns(times, sampled=sampled).values()]
