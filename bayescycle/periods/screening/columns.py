"""The columns on which the screen regresses genes, and what a set of times can show."""

import numpy as np

from bayescycle.data.design import Design
from bayescycle.data.vocabulary import SECONDS
from bayescycle.linear.regression import indicators, span
from bayescycle.linear.terms import Adjustment
from bayescycle.periods import rules


def wave_columns(waves: np.ndarray) -> np.ndarray:
    """Return the regressors of K cos φ and K sin φ, (..., samples, 2), for complex waves."""
    return np.stack([waves.real, -waves.imag], axis=-1)


def trend_columns(times: np.ndarray, drift: bool = True) -> np.ndarray:
    """Return the regressors of a level and, with `drift`, of a slope that is free of the unit."""
    return np.vander((times - times.mean()) / times.std(), 1 + drift, increasing=True)


def nuisance_for_any_period(design: Design, drift: bool) -> np.ndarray:
    """Return the trend, batches, subjects and covariates, for use beside waves of any period."""
    adjustment, trend = Adjustment.of(design), trend_columns(design.times, drift)
    columns, times = np.c_[trend, adjustment.with_subjects(trend)], indicators(design.time)
    left = span(times - span(columns) @ span(columns).T @ times)
    # A batch for each time could make any wave, so the times keep what the two share.
    return columns if left.shape[1] >= 2 else np.c_[trend, adjustment.with_subjects(times)]


def day_length(unit: str | None) -> float:
    """Return a day in the unit of the times. Times without a known unit are taken to be hours."""
    return SECONDS["d"] / SECONDS.get(unit or "h", SECONDS["h"])


def repeats(times: np.ndarray, periods: np.ndarray | float) -> np.ndarray:
    """Whether enough cycles are sampled, closely enough, to see each period come round again."""
    gaps, periods = np.diff(np.unique(times)), np.asarray(periods)
    close = rules.SAMPLES_PER_CYCLE * gaps <= periods[..., None] * (1 + 1e-9)
    return (gaps * close).sum(axis=-1) + np.median(gaps) >= rules.REPEATED_CYCLES * periods


def covers(times: np.ndarray, period: float) -> bool:
    """Whether the times, wrapped round one cycle, leave no part of it unsampled."""
    phases = np.unique(times % period)
    widest = np.diff(phases, append=phases[0] + period).max()
    return bool(rules.SAMPLES_PER_CYCLE * widest <= period * (1 + 1e-9))
