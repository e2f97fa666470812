"""Removing values and samples that are not measurements, with a note of each step."""

from dataclasses import replace

import numpy as np

from bayescycle.data import quality
from bayescycle.data.measurements import Measurements
from bayescycle.data.scales import LARGEST_LOG, are_whole, choose_transform
from bayescycle.data.wording import Caution, count, listing, option, quote

_MISSING_CODES = (-999, -9999, -99999)


def clean(data: Measurements, transform: str) -> Measurements:
    """Remove infinite values, codes for a missing value, empty samples and copied replicates."""
    transform = (data.known_transform or transform) if transform == "auto" else transform
    data = _without_invalid_values(data)
    if transform not in ("counts", "none"):
        data = _without_undetected(data)
    return _without_copies(_without_empty_samples(data, transform))


def _without_invalid_values(data: Measurements) -> Measurements:
    invalid = {"infinite value": np.isinf(data.values)}
    # A code for "missing" stands far below everything else.
    far_below = data.values[data.values < -100]
    if len(far_below) and np.isin(far_below, (*_MISSING_CODES, -np.inf)).all():
        invalid["missing-value code"] = np.isin(data.values, _MISSING_CODES)
    for what, cells in invalid.items():
        if cells.any():
            row, column = np.unravel_index(cells.argmax(), cells.shape)
            data = replace(data, values=np.where(cells, np.nan, data.values)).with_notes(
                Caution(
                    f"Took {count(int(cells.sum()), what)} as missing, such as "
                    f"{data.values[row, column]:g} for {quote(data.genes[row])} in "
                    f"{quote(data.samples[column])}."
                ),
            )
    return data


def _without_undetected(data: Measurements) -> Measurements:
    """Take zeros as missing if no other value comes near them, as in proteomics and qPCR."""
    values = data.values
    zero = values == 0
    if not zero.any() or (values < 0).any() or not (positive := values > 0).any():
        return data
    smallest = values.min(where=positive, initial=np.inf)
    genes = (zero[:, positive.any(axis=0)].any(axis=1) & positive.any(axis=1)).sum()
    # Counts come down to 1 before they reach 0, but a few chosen genes may be simply off or on.
    far = smallest >= 1000 or (smallest >= 20 and genes >= max(5, len(values) / 20))
    are_logs = smallest >= 4 and np.nanmax(values) <= LARGEST_LOG
    if not (far or (are_logs and genes and not are_whole(values[positive]))):
        return data
    return replace(data, values=np.where(zero, np.nan, values)).with_notes(
        f"Took {count(int(zero.sum()), 'zero')} as not detected, and so as missing: the next "
        f"smallest value is {smallest:g}."
    )


def _without_empty_samples(data: Measurements, transform: str) -> Measurements:
    empty = np.isnan(data.values).all(axis=0)
    if empty.all():
        return data
    # Zeros throughout are a failed library, unless they are log ratios to that very sample.
    zero = ~empty & ~(np.abs(data.values) > 0).any(axis=0)
    if zero.any():
        zeros_are_suspect = len(data.genes) >= 20 and not (zero | empty).all()
        if zeros_are_suspect and transform == "auto":
            transform = choose_transform(data.values[:, ~zero])
        zero &= zeros_are_suspect and transform != "none"
    notes = [
        Caution(f"Left out {count(len(names), 'sample')} with {what}: {listing(names)}.")
        for mask, what in ((empty, "no values"), (zero, "only zeros"))
        if len(names := data.samples[mask])
    ]
    return data.take_samples(~(empty | zero)).with_notes(*notes) if notes else data


def _without_copies(data: Measurements) -> Measurements:
    """Keep one of identical replicates. Warn of other identical samples, which are all kept."""
    keep, notes = np.ones(len(data.samples), bool), []
    for group in quality.identical_samples(data.values):
        first: dict[int, int] = {}
        for column in group:
            original = first.setdefault(data.design.cell[column], column)
            if original != column:
                keep[column] = False
                notes.append(
                    Caution(
                        f"Left out the sample {quote(data.samples[column])}: it is identical to "
                        f"{quote(data.samples[original])}, and so is not a replicate."
                    )
                )
        if len(first) > 1:
            notes.append(
                Caution(
                    f"The samples {listing(data.samples[list(first.values())])} are identical. "
                    "They were kept, as environments may share a starting sample. If one is a "
                    f"mistake, leave it out with {option('ignore')}."
                )
            )
    return (data if keep.all() else data.take_samples(keep)).with_notes(*notes)
