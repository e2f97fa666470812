"""Putting measurements on a log scale on which the samples can be compared."""

from dataclasses import dataclass, replace

import numpy as np

from bayescycle.data.normalisation import Shifts, notes_on_bases, size_factors
from bayescycle.data.scales import LARGEST_LOG, choose_transform, linear_among_logs
from bayescycle.data.wording import Caution, count, listing, option
from bayescycle.errors import InputError

PSEUDOCOUNT = 5.0
# Among fewer genes, one environment's values may simply be small.
_GENES_TO_TELL_SCALES = 20


@dataclass(frozen=True, eq=False)
class Transformed:
    """log2(x / size_factors + offset), or logarithms as they were given, and notes on which."""

    name: str
    values: np.ndarray
    notes: tuple[str, ...]
    offset: float = 0.0
    size_factors: np.ndarray | None = None


def apply_transform(
    values: np.ndarray,
    transform: str,
    times: np.ndarray,
    environments: np.ndarray,
    known: str | None = None,
) -> Transformed:
    """Apply the named transform, or for "auto" the one that the values call for.

    `known` is the transform that the file's format implies, if it does.
    """
    automatic = transform == "auto"
    if automatic and not known and (done := _on_two_scales(values, times, environments)):
        return done
    name = (known or choose_transform(values)) if automatic else transform
    plain = _without_size_factors(values, name, automatic)
    shifts = Shifts.of(plain.values, times, environments)
    scale = {"counts": "counts", "log2": "linear"}.get(name, "logs")
    # Scores and percentages are no logarithms, and no factor would even them out.
    can_scale = name != "ct" and np.nanmax(np.abs(plain.values)) <= LARGEST_LOG
    if transform == "counts" or (automatic and can_scale and shifts.call_for_size_factors(scale)):
        done = _with_size_factors(values, plain)
        return replace(done, notes=(*done.notes, *shifts.notes_if_removed()))
    if name == "ct":
        remedy = "subtract each sample's Ct of the reference genes first"
    elif not automatic:
        remedy = f"leave out {option('transform')}, or normalise them first"
    elif name == "counts":
        remedy = f"give 'counts' to {option('transform')}"
    else:
        remedy = "normalise them first"
    notes = [*plain.notes, *shifts.notes_if_kept(remedy)]
    if name == "counts":
        notes.append(
            f"No size factors were applied: among only {count(shifts.genes, 'gene')}, they would "
            "remove what the genes share. To allow for sequencing depth, read the whole table and "
            "select genes from it."
        )
    elif name == "none":
        notes += notes_on_bases(values, environments)
    return replace(plain, notes=tuple(notes))


def undo_transform(values: np.ndarray, offset: float, factors: np.ndarray | None) -> np.ndarray:
    """Return x, to rounding error, from values = log2(x / factors + offset)."""
    return (2**values - offset) * (1 if factors is None else factors)


def _without_size_factors(values: np.ndarray, name: str, automatic: bool) -> Transformed:
    if name == "log2":
        return _log2(values)
    if name == "ct":
        note = "The values were taken as qPCR cycle thresholds, and −Ct as log2 of the abundance."
        return Transformed(name, -values, (note,))
    if name == "none":
        reason = "They seem to be on a log scale already" if automatic else "As asked"
        return Transformed(name, values, (f"The values were not transformed. {reason}.",))
    if (lowest := np.nanmin(values)) < 0:
        raise InputError(
            f"The values go down to {lowest:g}, so they are not counts. "
            f"Give 'auto', 'log2' or 'none' to {option('transform')}."
        )
    note = f"The values were taken as counts and transformed to log2(x + {PSEUDOCOUNT:g})."
    logs = values + PSEUDOCOUNT
    return Transformed(name, np.log2(logs, out=logs), (note,), PSEUDOCOUNT, np.ones(logs.shape[1]))


def _with_size_factors(values: np.ndarray, plain: Transformed) -> Transformed:
    """Do `plain` again with size factors, in place. Logarithms are first made linear."""
    offset, logs = plain.offset, plain.values
    if plain.name == "none":
        # Logarithms that start at 0 are of x + 1.
        offset = float(0 <= np.nanmin(values) < 0.1)
        values, logs = 2**values - offset, np.empty_like(values)
    # Values that were raised to a floor say nothing about the sample, and stay there.
    floor = np.nanmin(values)
    at_floor = values == floor
    has_floor = plain.name != "counts" and floor > 0 and at_floor.mean() > 0.01
    factors = size_factors(np.where(at_floor, 0, values) if has_floor else values)
    np.maximum(np.divide(values, factors, out=logs), floor if has_floor else 0, out=logs)
    if has_floor:
        logs[at_floor] = floor
    logs += offset
    scaled = f"median-of-ratios size factors ({factors.min():.2f} to {factors.max():.2f})"
    note = {
        "counts": f"The values were taken as counts, divided by {scaled} and transformed to "
        f"log2(x + {PSEUDOCOUNT:g}).",
        "log2": f"The samples were divided by {scaled}. {plain.notes[0]}",
        "none": "The values seem to be on a log scale, but the samples' overall levels differed. "
        f"They were evened out by {scaled}.",
    }[plain.name]
    return Transformed(plain.name, np.log2(logs, out=logs), (note,), offset, factors)


def _log2(values: np.ndarray) -> Transformed:
    seen = values[np.isfinite(values)]
    positive, negative = seen[seen > 0], seen[seen < 0]
    if len(positive) == len(seen):
        return Transformed("log2", np.log2(values), ("The values were transformed to log2(x).",))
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
    return Transformed("log2", np.log2(np.maximum(values, 0) + offset), (note,), offset)


def _on_two_scales(
    values: np.ndarray, times: np.ndarray, environments: np.ndarray
) -> Transformed | None:
    """If only some environments are logarithms already, transform the others apart."""
    linear = linear_among_logs(values)
    names = list(dict.fromkeys(environments[linear]))
    by_environment = set(names).isdisjoint(environments[~linear])
    is_clear = len(values) >= _GENES_TO_TELL_SCALES
    if not names or not (by_environment or is_clear):
        return None
    if not (by_environment and is_clear):
        raise InputError(
            f"The values reach {np.nanmax(values):,.0f} in {count(int(linear.sum()), 'sample')} "
            f"(of {listing(names)}) and only {np.nanmax(values[:, ~linear]):.3g} in the others, as "
            "if only those were logarithms. Put all samples on one scale or, if all are linear, "
            f"give 'log2' to {option('transform')}."
        )
    logs, notes = np.empty_like(values), []
    for part in (linear, ~linear):
        done = apply_transform(values[:, part], "auto", times[part], environments[part])
        logs[:, part] = done.values
        where = listing(dict.fromkeys(environments[part]))
        notes += [type(note)(f"In {where}: {note}") for note in done.notes]
    caution = Caution(
        "The environments came on different scales, and were transformed apart. Their amplitudes "
        "can be compared if the logarithms are to base 2, but their levels cannot."
    )
    return Transformed("none", logs, (*notes, caution, *notes_on_bases(logs, environments)))
