"""The loop that every bootstrap and permutation test runs, and the ways to resample times."""

from collections.abc import Callable

import numpy as np
from tqdm import tqdm

from bayescycle.errors import InputError
from bayescycle.inference.hypothesis import HypothesisTest, resampled_p_value


def resample(
    statistics: Callable[[int], np.ndarray], resamples: int, chunk: int | None = None
) -> np.ndarray:
    """Return the statistics of `resamples` data sets drawn under a null hypothesis, in rows.

    `statistics(count)` draws so many data sets and measures each. It is asked for at most `chunk`
    at a time, which bounds the memory. A loop that lasts shows its progress on a terminal.
    """
    chunk = resamples if chunk is None else max(chunk, 1)
    starts = tqdm(range(0, resamples, chunk), "resampling", leave=False, disable=None, delay=2)
    return np.concatenate([statistics(min(chunk, resamples - start)) for start in starts])


def resampled_test(statistic: float, null: np.ndarray, df: int, method: str) -> HypothesisTest:
    """Return the test of a statistic against its values under the null hypothesis."""
    return HypothesisTest(float(statistic), df, float(resampled_p_value(statistic, null)), method)


def default_block_length(times: int) -> int:
    """Return 9 for the 47 times of Liu et al. (2004), and scale that by the cube root for others.

    A short series gets at least four blocks.
    """
    return max(1, min(round(9 * (times / 47) ** (1 / 3)), times // 4))


def check_resamples(resamples: int) -> None:
    """Refuse a number of resamples that cannot give a useful p-value."""
    if not isinstance(resamples, int | np.integer) or not 19 <= resamples <= 1_000_000:
        raise InputError(
            f"resamples must be a whole number from 19 to 1,000,000; got {resamples!r}."
        )


def moving_blocks(
    time_index: np.ndarray, length: int, replicates: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the source of every sample, (replicates, samples), from blocks of consecutive times.

    `time_index` ranks each sample's time, and is sorted. The replicates of a time travel together.
    """
    sizes = np.bincount(time_index)
    firsts, times = np.cumsum(sizes) - sizes, len(sizes)
    if not isinstance(length, int | np.integer) or not 1 <= length < times:
        raise InputError(
            f"The block length must be a whole number from 1 to {times - 1}; got {length!r}."
        )
    starts = rng.integers(times - length + 1, size=(replicates, -(-times // length)))
    sources = (starts[..., None] + np.arange(length)).reshape(replicates, -1)[:, time_index]
    places = np.arange(len(time_index)) - firsts[time_index]
    return firsts[sources] + places % sizes[sources]


def fill_gaps(residuals: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Fill each gap with its gene's residual from half a series away, so any time can be drawn.

    From that far, the borrowed value adds no serial correlation.
    """
    counts = seen.sum(axis=1, keepdims=True)
    ranks = (np.cumsum(seen, axis=1) + np.cumsum(~seen, axis=1) + counts // 2) % counts
    donors = np.take_along_axis(np.argsort(~seen, axis=1, kind="stable"), ranks, axis=1)
    return np.where(seen, residuals, np.take_along_axis(residuals, donors, axis=1))
