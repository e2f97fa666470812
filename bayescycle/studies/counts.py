"""Simulated counts from an experiment with several environments, batches and subjects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayescycle.curves.scales import rank
from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError


@dataclass(frozen=True, eq=False)
class SimulatedCounts:
    """A simulated experiment, with its truth for each gene.

    Attributes
    ----------
    data : TimeCourse
    responds, differs, interacts : arrays of bool, shape (genes,)
        Whether the gene changes with time, differs between environments, and does so by more than
        a constant.
    differences : array, shape (genes, environments, times)
        From the first environment, in log2 units.
    """

    data: TimeCourse
    responds: np.ndarray
    differs: np.ndarray
    interacts: np.ndarray
    differences: np.ndarray


def simulate_counts(
    genes: int = 3000,
    *,
    environments: int = 2,
    times: Sequence[float] = (0, 1, 2, 4, 8, 16),
    replicates: int = 3,
    batches: int = 1,
    subjects: str | None = None,
    differing: float = 0.1,
    seed: int = 0,
) -> SimulatedCounts:
    """Simulate negative binomial counts, whose depth, quality and dispersion all vary.

    Three genes in ten follow a pulse in all environments. Of the share `differing`, half differ by
    a constant, and half by a pulse of their own. Sizes are lognormal about one log2 unit.

    Parameters
    ----------
    batches : int
        Samples fall in batches at random, and each batch moves each gene.
    subjects : {None, "crossed", "nested"}
        Whether each replicate is a subject who is in all environments, or in only one.
    """
    if subjects not in (None, "crossed", "nested"):
        raise InputError(f"Got subjects={subjects!r}; give None, 'crossed' or 'nested'.")
    rng, moments = np.random.default_rng(seed), np.unique(np.asarray(times, float))
    environment, time, replicate = np.indices((environments, len(moments), replicates)).reshape(
        3, -1
    )

    def sizes(*shape: int) -> np.ndarray:
        return rng.choice([-1, 1], (*shape, 1)) * rng.lognormal(0, 0.5, (*shape, 1))

    def pulses(*shape: int) -> np.ndarray:
        peaks = rng.uniform(0.2, 1, (*shape, 1))
        return sizes(*shape) * np.exp(-(((rank(moments, moments) - peaks) / 0.4) ** 2))

    common, kind = rng.random(genes) < 0.3, rng.random(genes)
    differs = (kind < differing) & (environments > 1)
    interacts = differs & (kind < differing / 2)
    own = np.where(
        interacts[:, None, None], pulses(genes, environments), sizes(genes, environments)
    )
    differences = own * differs[:, None, None] * (np.arange(environments) > 0)[:, None]
    logs = rng.normal(7, 2.5, (genes, 1)) + (pulses(genes) * common[:, None])[:, time]
    logs += differences[:, environment, time]
    columns = {}
    if batches > 1:
        columns["batch"] = rng.permutation(len(time)) % batches
    if subjects:
        columns["subject"] = replicate + replicates * environment * (subjects == "nested")
    for labels in columns.values():
        spread = rng.lognormal(np.log(0.4), 0.5, (genes, 1))
        logs += (spread * rng.normal(size=(genes, labels.max() + 1)))[:, labels]
    dispersion = rng.lognormal(np.log(0.03), 0.7, (genes, 1)) * rng.lognormal(0, 0.4, len(time))
    means = np.exp2(logs) * rng.lognormal(0, 0.4, len(time))
    data = TimeCourse.from_arrays(
        rng.negative_binomial(1 / dispersion, 1 / (1 + dispersion * means)),
        moments[time],
        environments=[f"treatment {e}" if e else "control" for e in environment],
        replicates=replicate + 1,
        columns=columns,
        transform="counts",
    )
    return SimulatedCounts(data, common | interacts, differs, interacts, differences)
