"""Size factors: estimating them, deciding whether they apply, and checking the outcome."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescycle.data.wording import Caution, count, quote

# Size factors assume that most genes do not change. That cannot be checked among few genes, is
# likely among many, and is taken for granted in a table as large as a small genome.
FEW_GENES, MANY_GENES, GENOME = 50, 500, 2000
# Shifts of half a gene's own spread make a fifth of its variance.
_UNEVEN = 0.5
# Natural and binary logarithms differ by a factor of 1.44.
_OTHER_BASE = 1.35
_GENES_COMPARED = 4000


def size_factors(counts: np.ndarray) -> np.ndarray:
    """Each sample's median ratio to the genes' geometric means (Anders and Huber 2010)."""
    positive = counts > 0
    complete = positive.all(axis=1)
    # In sparse data few genes are seen in every sample, so each uses the samples that see it.
    enough = complete.sum() >= max(1, min(FEW_GENES, positive.any(axis=1).sum() / 2))
    rows = complete if enough else positive.any(axis=1)
    return np.exp(_median_shifts(np.log(np.where(positive[rows], counts[rows], np.nan))))


@dataclass(frozen=True, eq=False)
class Shifts:
    """What all genes of a sample share on the log scale: its depth, or a common response.

    Depths differ from one sample to the next, whereas a response is alike in replicates and at
    neighbouring times.

    Attributes
    ----------
    genes : int
        The number that vary.
    shifts : array, shape (samples,)
    size : float
        Their standard deviation within environments, over the typical gene's about them.
    smoothness, gene_smoothness : float
        The correlation between neighbouring samples: of the shifts, and of what they leave in the
        typical gene.
    error : float
        The standard error of such a correlation in independent samples.
    """

    genes: int
    shifts: np.ndarray
    size: float = 0.0
    smoothness: float = 0.0
    gene_smoothness: float = 0.0
    error: float = 1.0

    @classmethod
    def of(cls, logs: np.ndarray, times: np.ndarray, environments: np.ndarray) -> Self:
        """Measure the shifts in a gene-by-sample matrix of logarithms."""
        rows = np.flatnonzero(np.fmax.reduce(logs, axis=1) > np.fmin.reduce(logs, axis=1))
        first, second = _neighbours(times, environments)
        if not len(rows) or not len(first):
            return cls(len(rows), np.zeros(len(times)))
        # Sorted first, so that the choice does not depend on the order of the rows.
        order = np.argsort(np.nansum(logs, axis=1)[rows])
        logs = logs[rows[order[:: -(-len(rows) // _GENES_COMPARED)]]].clip(-1e100, 1e100)
        shifts = _median_shifts(logs)
        rest = logs - shifts
        series = np.vstack([shifts, np.nan_to_num(rest - np.nanmean(rest, axis=1, keepdims=True))])
        # Environments sequenced to different depths say nothing about time.
        for name in set(environments):
            series[:, environments == name] -= series[:, environments == name].mean(1)[:, None]
        variance = series.var(axis=1, ddof=1) + 1e-24
        some = slice(None, None, -(-len(first) // 2000))
        jumps = np.mean((series[:, first[some]] - series[:, second[some]]) ** 2, axis=1)
        smoothness = np.where(variance > 1e-20, 1 - jumps / (2 * variance), 0)
        size = np.sqrt(variance[0] / np.median(variance[1:]))
        error = 1 / np.sqrt(len(first))
        return cls(len(rows), shifts, size, smoothness[0], np.median(smoothness[1:]), error)

    @property
    def follow_time(self) -> bool:
        """Whether the shifts look like a response."""
        return self.smoothness > min(0.5, 2 * self.error)

    @property
    def most_genes_change(self) -> bool:
        """Whether the typical gene follows time, even without what all genes share."""
        return self.gene_smoothness > min(0.25, 2 * self.error)

    def call_for_size_factors(self, scale: str) -> bool:
        """Whether to remove the shifts from values that were "counts", "linear" or "logs"."""
        uneven = self.size > _UNEVEN and not self.follow_time
        if scale == "logs":
            return self.genes >= MANY_GENES and uneven
        if self.genes >= MANY_GENES:
            is_a_response = self.smoothness > max(0.5, 4 * self.error) and self.most_genes_change
            return self.genes >= GENOME or not is_a_response
        return self.genes >= FEW_GENES and (not self.follow_time if scale == "counts" else uneven)

    def notes_if_removed(self) -> list[str]:
        """Say that a table which may hold chosen genes was normalised on itself."""
        if self.genes >= GENOME:
            return []
        note = (
            f"The size factors come from only {count(self.genes, 'gene')}, and assume that most of "
            "them do not change. If these genes were chosen, what they share is lost: read the "
            "whole table and select genes from it."
        )
        return [Caution(note) if self.follow_time or self.most_genes_change else note]

    def notes_if_kept(self, remedy: str) -> list[str]:
        """Warn of shifts that a response is unlikely to explain."""
        if self.genes >= MANY_GENES:
            uneven = self.size > _UNEVEN
        else:
            uneven = self.genes >= 8 and self.size > 2 * _UNEVEN and not self.follow_time
        note = (
            "The samples may not be comparable: most genes rise and fall together, by up to "
            f"{np.ptp(self.shifts):.2g} on the log scale. Unless that is their response, {remedy}."
        )
        return [Caution(note)] if uneven and np.ptp(self.shifts) > 0.25 else []


def notes_on_bases(logs: np.ndarray, environments: np.ndarray) -> list[str]:
    """Warn if the genes' levels in one environment are a multiple of those in another."""
    names = list(dict.fromkeys(environments))
    logs = logs[np.isfinite(logs).all(axis=1)] if len(names) > 1 else logs[:0]
    if len(logs) < FEW_GENES:
        return []
    levels = np.array([logs[:, environments == name].mean(axis=1) for name in names])
    spreads = levels.std(axis=1)
    low, high = spreads.argmin(), spreads.argmax()
    is_wider = spreads[high] > _OTHER_BASE * spreads[low] > 0
    if not is_wider or np.corrcoef(levels[low], levels[high])[0, 1] < 0.95:
        return []
    note = (
        f"The genes' levels are {spreads[high] / spreads[low]:.2g} times as far apart in "
        f"{quote(names[high])} as in {quote(names[low])}, as with logarithms to different bases. "
        "If so, every amplitude will seem to differ: convert them to log2."
    )
    return [Caution(note)]


def _median_shifts(logs: np.ndarray) -> np.ndarray:
    deviations = logs - np.nanmean(logs, axis=1, keepdims=True)
    seen = (column[np.isfinite(column)] for column in deviations.T)
    return np.array([np.median(column) if len(column) else 0.0 for column in seen])


def _neighbours(times: np.ndarray, environments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of samples of one environment that are replicates, or next in time."""
    pairs = []
    for name in dict.fromkeys(environments):
        columns = np.flatnonzero(environments == name)
        step = np.unique(times[columns], return_inverse=True)[1].astype(np.int16)
        pairs.append(columns[np.argwhere(np.triu(np.abs(step[:, None] - step) <= 1, 1))])
    first, second = np.vstack(pairs).T
    return first, second
