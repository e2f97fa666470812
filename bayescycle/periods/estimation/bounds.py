"""Where to look for a culture's period and σ."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescycle.errors import InputError
from bayescycle.periods.rules import MAX_CYCLES, MAX_SIGMA, MIN_STEADY_TIMES, MIN_TIMES


@dataclass(frozen=True)
class Bounds:
    """A range of periods, and the largest σ. With `sigma=0` the wave does not fade."""

    period: tuple[float, float]
    sigma: float = MAX_SIGMA

    @classmethod
    def for_times(
        cls, times: np.ndarray, period: tuple[float, float] | None = None, *, steady: bool = False
    ) -> Self:
        """Check a user's range of periods against the times, or choose one.

        The default runs from four samples a cycle, below which artefacts that alternate between
        samples pass for cycles, to the whole length of the experiment. Short series go down to
        three, since they are often sampled at just four a cycle. A `steady` rhythm does not fade,
        and needs fewer times.
        """
        distinct = np.unique(times)
        known = period is not None and period[0] == period[1]
        needed = MIN_STEADY_TIMES + (not known) if steady else MIN_TIMES
        if len(distinct) < needed:
            fewer = f" A steady rhythm of known period needs {MIN_STEADY_TIMES}."
            raise InputError(
                f"A cycle needs at least {needed} distinct times; the data have {len(distinct)}."
                + fewer * (len(distinct) >= MIN_STEADY_TIMES)
            )
        if period is None:
            gaps = np.diff(distinct)
            # The mean gap guards against near-duplicate times, such as two interleaved series.
            spacing = max(np.median(gaps), 0.75 * gaps.mean())
            length = gaps.sum() + spacing
            period = (float(np.clip(length / 4, 3 * spacing, 4 * spacing)), float(length))
        low, high = period
        if not 0 < low <= high < np.inf:
            raise InputError(
                f"The period range must be two positive numbers, low then high; got {low:g} "
                f"and {high:g}."
            )
        if (cycles := np.abs(distinct).max() / low) > MAX_CYCLES:
            raise InputError(
                f"A period of {low:g} makes {cycles:.0f} cycles between time 0 and the furthest "
                f"sample; the limit is {MAX_CYCLES}. Count times from the release, and give the "
                "period range in their unit."
            )
        return cls((float(low), float(high)), 0.0 if steady else MAX_SIGMA)

    def frequencies(self, times: np.ndarray) -> float:
        """Return how many frequencies in the range the times can tell apart, beyond the first."""
        return float(np.ptp(times) * (1 / self.period[0] - 1 / self.period[1]))

    def touched(self, period: np.ndarray, sigma: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return which periods lie on either end of their range, and which σs on the upper end."""
        low, high = self.period
        at_end = (period < low * 1.0001) | (period > high / 1.0001)
        return (low < high) & at_end, (self.sigma > 0) & (sigma > self.sigma / 1.0001)
