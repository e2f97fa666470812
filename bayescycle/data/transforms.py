"""Putting counts and linear measurements on a log scale, and telling which a table holds."""

from dataclasses import dataclass

import numpy as np

from bayescycle.data.wording import count, option
from bayescycle.errors import InputError

PSEUDOCOUNT = 5.0
# No logarithm of an abundance is larger: log2 intensities of proteins and qPCR cycles reach 40.
_LARGEST_LOG = 45
# Size factors assume that most genes do not change. That is safe in a table of many genes, and
# cannot be checked in a table of few.
_FEW_GENES, _MANY_GENES = 50, 500


@dataclass(frozen=True, eq=False)
class Transformed:
    """log2(values / size_factors + offset), or the values themselves, and a sentence on which."""

    name: str
    values: np.ndarray
    note: str
    offset: float = 0.0
    size_factors: np.ndarray | None = None


def apply_transform(
    values: np.ndarray, transform: str, times: np.ndarray, environments: np.ndarray
) -> Transformed:
    """Apply the named transform, or for "auto" the one that the values call for."""
    name = choose_transform(values) if transform == "auto" else transform
    if name == "log2":
        return _log2(values)
    if name == "ct":
        note = "The values were taken as qPCR cycle thresholds, and −Ct as log2 of the abundance."
        return Transformed("ct", -values, note)
    if name == "counts":
        return _counts(values, times, environments, always_scale=transform == "counts")
    reason = "They seem to be on a log scale already" if transform == "auto" else "As asked"
    return Transformed("none", values, f"The values were not transformed. {reason}.")


def undo_transform(values: np.ndarray, offset: float, factors: np.ndarray | None) -> np.ndarray:
    """Return x, to rounding error, from values = log2(x / factors + offset)."""
    return (2**values - offset) * (1 if factors is None else factors)


def choose_transform(values: np.ndarray) -> str:
    """Tell counts, other linear measurements and logarithms apart."""
    seen = values[np.isfinite(values)]
    low, middle, high = np.quantile(seen, [0.01, 0.5, 0.995], overwrite_input=True)
    if high > _LARGEST_LOG or (np.mean(seen > _LARGEST_LOG) > 0.001 and low >= 0 and middle < 1):
        if seen.min() >= 0:
            per_million = np.allclose(np.nansum(values, axis=0), 1e6, rtol=0.01)
            return (
                "counts"
                if _are_whole(seen) or (_lack_fractions(seen) and not per_million)
                else "log2"
            )
        # Subtracting a background leaves some intensities below zero, but never far below.
        return "log2" if low >= 0 or (middle >= 5 and high > -5 * low) else "none"
    if low < 0:
        return "none"
    if _are_whole(seen) and seen.min() == 0 and high >= 10:
        return "counts"
    rows = values[np.isfinite(values).sum(axis=1) > 1]
    return "log2" if len(rows) and (_are_ratios(rows) or _spread_follows_level(rows)) else "none"


def size_factors(counts: np.ndarray) -> np.ndarray:
    """Each sample's median ratio to the genes' geometric means (Anders and Huber 2010)."""
    positive = counts > 0
    complete = positive.all(axis=1)
    # In sparse data few genes are seen in every sample, so each uses the samples that see it.
    enough = complete.sum() >= max(1, min(_FEW_GENES, positive.any(axis=1).sum() / 2))
    rows = complete if enough else positive.any(axis=1)
    logs = np.log(np.where(positive[rows], counts[rows], np.nan))
    ratios = logs - np.nanmean(logs, axis=1, keepdims=True)
    seen = [column[np.isfinite(column)] for column in ratios.T]
    return np.exp([np.median(column) if len(column) else 0.0 for column in seen])


def _are_whole(seen: np.ndarray) -> bool:
    return bool(np.mean(seen == np.rint(seen)) > 0.99)


def _lack_fractions(seen: np.ndarray) -> bool:
    """Normalised or estimated counts jump from 0 to about 1; TPM and FPKM fill that gap."""
    positive = seen[seen > 0]
    smallest, middle = np.quantile(positive, [0.01, 0.5])
    return len(positive) < len(seen) and 0.2 < smallest < 20 <= middle


def _are_ratios(rows: np.ndarray) -> bool:
    """Linear ratios lie around 1 in most genes, and reach further above it than below."""
    low, tenth, middle, ninth, high = np.nanquantile(rows, [0.02, 0.1, 0.5, 0.9, 0.98])
    lower, upper = np.quantile(np.nanmean(rows, axis=1), [0.25, 0.75])
    centred = lower > 0.5 and upper < 2.5 and tenth < 1 < ninth
    return bool(low > 0 and centred and high - middle > 1.15 * (middle - low))


def _spread_follows_level(rows: np.ndarray) -> bool:
    """On a linear scale, a gene's spread grows in proportion to its level; on a log scale, not."""
    level, spread = np.nanmean(rows, axis=1), np.nanstd(rows, axis=1)
    varied = (spread > 0) & (level > 0)
    # Near zero, log(x + 1) is itself linear, so the upper half of the genes decides.
    upper = varied & (level >= np.median(level[varied])) if varied.any() else varied
    if upper.sum() < 8 or np.ptp(x := np.log(level[upper])) < np.log(2):
        return False
    y = np.log(spread[upper])
    slope, intercept = np.polyfit(x, y, 1)
    error = np.std(y - intercept - slope * x, ddof=2) / (np.std(x) * np.sqrt(len(x)))
    return bool(slope > 0.65 and slope - 3 * error > 0.2)


def _log2(values: np.ndarray) -> Transformed:
    seen = values[np.isfinite(values)]
    positive, negative = seen[seen > 0], seen[seen < 0]
    if len(positive) == len(seen):
        return Transformed("log2", np.log2(values), "The values were transformed to log2(x).")
    if len(negative) >= 0.4 * len(seen) or not len(positive):
        raise InputError(
            f"Only {len(positive) / len(seen):.0%} of the values are positive, so they cannot be "
            f"put on a log scale. If they are on one, give 'none' to {option('transform')}."
        )
    # The offset estimates the limit of detection, in the values' own unit.
    offset, middle = np.quantile(positive, [0.05, 0.5])
    if len(positive) < 0.99 * len(seen):
        offset = max(offset, min(1.0, middle / 4), -np.median(negative) if len(negative) else 0)
    offset = float(f"{offset:.2g}")
    note = f"The values were transformed to log2(x + {offset:g}), as some are not positive."
    if len(negative):
        note += f" Before that, {count(len(negative), 'negative value')} became 0."
    return Transformed("log2", np.log2(np.maximum(values, 0) + offset), note, offset)


def _counts(
    values: np.ndarray, times: np.ndarray, environments: np.ndarray, always_scale: bool
) -> Transformed:
    if (lowest := np.nanmin(values)) < 0:
        raise InputError(
            f"The values go down to {lowest:g}, so they are not counts. "
            f"Give 'auto', 'log2' or 'none' to {option('transform')}."
        )
    factors = size_factors(values)
    genes = int((values > 0).any(axis=1).sum())
    chosen = genes < _FEW_GENES or (
        genes < _MANY_GENES and _follows_time(np.log(factors), times, environments)
    )
    formula = f"log2(x + {PSEUDOCOUNT:g})"
    if chosen and not always_scale:
        factors = np.ones_like(factors)
        note = (
            f"The values were taken as counts and transformed to {formula}, without size factors: "
            f"among only {count(genes, 'gene')}, those would remove what the genes share. To allow "
            "for sequencing depth, read the whole table and select genes from it."
        )
    else:
        note = (
            "The values were taken as counts, divided by median-of-ratios size factors "
            f"({factors.min():.2f} to {factors.max():.2f}) and transformed to {formula}."
        )
    scaled = values / factors
    scaled += PSEUDOCOUNT
    return Transformed("counts", np.log2(scaled, out=scaled), note, PSEUDOCOUNT, factors)


def _follows_time(series: np.ndarray, times: np.ndarray, environments: np.ndarray) -> bool:
    """Whether `series` is correlated between replicates and neighbouring times.

    Sequencing depths are not, so size factors that are have picked up the genes' own signal.
    """
    step = np.unique(times, return_inverse=True)[1]
    together = environments[:, None] == environments
    # Environments sequenced to different depths say nothing about time.
    series = series - together @ series / together.sum(axis=1)
    near = together & (np.abs(step[:, None] - step) <= 1)
    first, second = np.nonzero(np.triu(near, 1))
    if not len(first) or not series.var():
        return False
    correlation = 1 - np.mean((series[first] - series[second]) ** 2) / (2 * series.var(ddof=1))
    return bool(correlation > min(0.5, 2 / np.sqrt(len(first))))
