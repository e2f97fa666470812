"""Telling from a table's values whether they are counts, other linear values or logarithms."""

import numpy as np

from bayescycle.data.wording import option
from bayescycle.errors import InputError

# No logarithm of an abundance is larger: log2 intensities of proteins and qPCR cycles reach 40.
LARGEST_LOG = 45
# A qPCR plate has 384 wells.
_LARGEST_PANEL = 400


def choose_transform(values: np.ndarray) -> str:
    """Return "counts", "log2" or "none", or ask if the values could be on either of two scales."""
    seen = values[np.isfinite(values)]
    low, middle, high = np.quantile(seen, [0.01, 0.5, 0.995], overwrite_input=True)
    if high > LARGEST_LOG or (np.mean(seen > LARGEST_LOG) > 0.001 and low >= 0 and middle < 1):
        if seen.min() >= 0:
            per_million = np.allclose(np.nansum(values, axis=0), 1e6, rtol=0.01)
            counted = _are_counts(seen) or (_lack_fractions(seen) and not per_million)
            return "counts" if counted else "log2"
        # Subtracting a background leaves some intensities below zero, but never far below.
        return "log2" if low >= 0 or (middle >= 5 and high > -5 * low) else "none"
    if low < 0:
        return "none"
    if are_whole(seen) and seen.min() == 0 and high >= 10:
        return "counts"
    rows = values[np.isfinite(values).sum(axis=1) > 1]
    if not len(rows):
        return "none"
    if _are_ratios(rows):
        return "log2"
    level, spread = np.nanmean(rows, axis=1), np.nanstd(rows, axis=1)
    level, spread = (x[(spread > 0) & (level > 0)] for x in (level, spread))
    if low >= 5 and (middle >= 16 or np.quantile(seen, 0.75) >= 20) and not are_whole(seen):
        # Noise grows with the cycle threshold, and falls with the log intensity of a protein.
        grows = len(level) > _LARGEST_PANEL and _growth(level, spread, least_range=1)[0] > 0.5
        if grows or len(values) <= _LARGEST_PANEL:
            raise InputError(
                f"The values lie between {low:.3g} and {high:.3g}, so they could be qPCR cycle "
                "thresholds, which fall as expression rises. If they are, give 'ct' to "
                f"{option('transform')}. Give 'none' for logarithms, or 'log2' for linear values."
            )
    return _by_growth_of_spread(level, spread, high) if len(level) else "none"


def linear_among_logs(values: np.ndarray) -> np.ndarray:
    """Mark the samples on a linear scale, if all the others are clearly logarithms."""
    tops = np.fmax.reduce(values, axis=0)
    linear = tops > LARGEST_LOG
    if linear.any() and not linear.all() and tops[linear].min() > 5 * LARGEST_LOG:
        others = values[:, ~linear]
        # Small whole numbers are a failed library.
        if not are_whole(others[np.isfinite(others) & (others != 0)]):
            return linear
    return np.zeros_like(linear)


def are_whole(seen: np.ndarray) -> bool:
    """Whether next to all values are whole numbers."""
    return bool(np.sum(seen == np.rint(seen)) >= 0.99 * len(seen))


def _are_counts(seen: np.ndarray) -> bool:
    """Estimated counts are whole wherever a gene shares no reads. Intensities are never small."""
    above = seen[seen > seen.min()]
    return bool(seen.min() < 1000 and np.sum(above == np.rint(above)) >= 0.3 * len(above))


def _lack_fractions(seen: np.ndarray) -> bool:
    """Normalised counts jump from 0 to about 1; TPM and FPKM fill that gap."""
    positive = seen[seen > 0]
    smallest, middle = np.quantile(positive, [0.01, 0.5])
    return len(positive) < len(seen) and 0.2 < smallest < 20 <= middle


def _are_ratios(rows: np.ndarray) -> bool:
    """Linear ratios lie around 1 in most genes, and reach further above it than below."""
    low, tenth, middle, ninth, high = np.nanquantile(rows, [0.02, 0.1, 0.5, 0.9, 0.98])
    lower, upper = np.quantile(np.nanmean(rows, axis=1), [0.25, 0.75])
    centred = lower > 0.5 and upper < 2.5 and tenth < 1 < ninth
    return bool(low > 0 and centred and high - middle > 1.15 * (middle - low))


def _by_growth_of_spread(level: np.ndarray, spread: np.ndarray, high: float) -> str:
    """On a linear scale, a gene's spread grows in proportion to its level; on a log scale, not."""
    upper = level >= np.median(level)
    slope, error = _growth(level[upper], spread[upper], least_range=2)
    if not (slope > 0.65 and slope - 3 * error > 0.2):
        return "none"
    # Near zero, log(x + 1) is itself linear, so only the highest genes tell it from x.
    highest = upper & (level > 1.5)
    slope, error = _growth(level[highest], spread[highest], least_range=1)
    if high < 1 or (slope > 0.65 and slope - 2 * error > 0.4):
        return "log2"
    if slope + 2 * error < 0.8:
        return "none"
    raise InputError(
        f"Nearly all values are below {high:.2g}, where log(x + 1) cannot be told from x. Give "
        f"'none' to {option('transform')} if they are logarithms, and 'log2' if they are not."
    )


def _growth(level: np.ndarray, spread: np.ndarray, least_range: float) -> tuple[float, float]:
    """The slope of log spread on log level, and its standard error; NaN if it cannot be told."""
    if len(level) < 8 or level.max() <= least_range * level.min():
        return np.nan, np.nan
    x, y = np.log(level), np.log(spread)
    slope, intercept = np.polyfit(x, y, 1)
    return slope, np.std(y - intercept - slope * x, ddof=2) / (np.std(x) * np.sqrt(len(x)))
