"""Failed libraries, and the table of every sample's depth and weight."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayescycle.data.quality import gene_status
from bayescycle.data.timecourse import TimeCourse
from bayescycle.data.transforms import apply_transform
from bayescycle.data.wording import Caution, count, listing
from bayescycle.linear import rules


def without_failed_libraries(data: TimeCourse) -> TimeCourse:
    """Leave out the libraries with next to no reads, and normalise the rest as if read alone."""
    usable = data.status == "ok"
    # In a table of chosen genes, which gets no size factors, a low total may be the biology.
    if data.counts is None or not usable.any() or not np.ptp(np.asarray(data.size_factors)):
        return data
    depths = np.nansum(data.counts, axis=0)
    typical = np.median(np.nanmean(data.counts[usable], axis=1)) * depths / depths.mean()
    failed = (depths < rules.FAILED_DEPTH * np.median(depths)) & (typical < rules.FAILED_COUNT)
    if not failed.any():
        return data
    kept, counts = data.take_samples(~failed), data.counts[:, ~failed]
    done = apply_transform(counts, "counts", kept.times, kept.environments)
    status = gene_status(counts, done.size_factors)
    note = Caution(
        f"Left out {count(int(failed.sum()), 'failed sample')}, with at most "
        f"{depths[failed].max():,.0f} reads against a median of {np.median(depths):,.0f}: "
        f"{listing(data.samples[failed], 20)}."
    )
    kept = replace(kept, values=done.values, size_factors=done.size_factors, status=status)
    return kept.with_notes(note)


def sample_quality(given: TimeCourse, kept: TimeCourse, weights: np.ndarray) -> pd.DataFrame:
    """Return the table of sample_quality.csv, for the `weights` of the samples that were `kept`."""
    table = pd.DataFrame({"sample": given.samples, "depth": np.nan})
    if given.counts is not None:
        table["depth"] = np.nansum(given.counts, axis=0)
    factors = np.nan if kept.size_factors is None else kept.size_factors
    used = pd.DataFrame({"size_factor": factors, "weight": weights}, kept.samples)
    table = table.join(used, on="sample").fillna({"weight": 0.0})
    low = np.where(table["weight"] < rules.LOW_WEIGHT, "low weight", "ok")
    status = np.where(table["weight"] == 0, "left out", low)
    return table.assign(status=status, environment=given.environments, time=given.times)


def notes_on_weights(quality: pd.DataFrame) -> list[str]:
    """Name the samples of that table that count for little."""
    low = quality[quality["status"] == "low weight"].sort_values("weight")
    note = (
        f"These samples are much noisier than the rest, and were given under "
        f"{rules.LOW_WEIGHT:.0%} of the usual weight: {listing(low['sample'], 20)}."
    )
    return [note] if len(low) else []
