"""Simulated sequencing experiments on rhythms, with the faults of real ones."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayescycle.curves.quadrature import wave
from bayescycle.data.timecourse import TimeCourse
from bayescycle.errors import InputError
from bayescycle.studies.cultures import Seed, SimulatedCulture
from bayescycle.studies.settings import check_settings

ONE_DAY = np.arange(0.0, 24, 4)


def simulate_rhythm(
    genes: int = 5000,
    *,
    cycling: float = 0.15,
    times: ArrayLike = ONE_DAY,
    replicates: int = 3,
    period: float = 24.0,
    sigma: float = 0.0,
    harmonic: float = 0.3,
    depth_spread: float = 0.5,
    quality_spread: float = 0.3,
    shared: float = 0.2,
    batches: int = 1,
    subjects: bool = False,
    seed: Seed = 0,
) -> SimulatedCulture:
    """Simulate overdispersed counts. The defaults are one day in an animal's tissue.

    Times are in hours. Amplitudes are lognormal about 0.4, on the log2 scale.

    Parameters
    ----------
    genes, cycling
        The number of genes, and the share of them that cycles.
    times, replicates, period, sigma
        As for `simulate_culture`. A σ above 0 gives a culture that fades.
    harmonic
        The typical amplitude of the second harmonic, as a share of the wave's.
    depth_spread, quality_spread
        The SDs of the logs of the samples' depths, and of the sizes of their noise.
    shared
        The share of each gene's biological variance that comes from factors common to all genes.
    batches
        The number of batches, in the sheet's column `batch`. Later times tend to be in later ones.
    subjects
        Whether each replicate is one subject, with levels of its own, in the column `subject`.
    """
    check_settings(genes=genes, cycling=cycling, period=period, sigma=sigma)
    check_settings(replicates=replicates, shared=shared)
    if min(harmonic, depth_spread, quality_spread) < 0 or batches < 1:
        raise InputError("harmonic and the spreads must be 0 or more, and batches 1 or more.")
    rng = np.random.default_rng(seed)
    replicate, times = (grid.ravel() for grid in np.meshgrid(range(replicates), np.sort(times)))
    samples = len(times)
    amplitude = (rng.permutation(genes) < round(cycling * genes)) * rng.lognormal(-0.9, 0.6, genes)
    truth = pd.DataFrame(
        {
            "amplitude": amplitude,
            # Genes crowd round two times of day, as they do round dawn and dusk.
            "phase": (rng.vonmises(1.0, 1.5, genes) + np.pi * rng.integers(2, size=genes))
            % (2 * np.pi),
            "harmonic_amplitude": amplitude * harmonic * rng.rayleigh(0.8, genes),
            "harmonic_phase": rng.uniform(0, 2 * np.pi, genes),
            "level": rng.normal(8, 2.2, genes),
            "noise": rng.lognormal(np.log(0.2), 0.45, genes),
            "period": period,
            "sigma": sigma,
        },
        pd.Index([f"gene{i + 1}" for i in range(genes)], name="gene"),
    )
    logs = np.repeat(truth[["level"]].to_numpy(), samples, axis=1)
    for order, prefix in [(1, ""), (2, "harmonic_")]:
        size, phase = truth[[f"{prefix}amplitude", f"{prefix}phase"]].to_numpy().T
        logs += np.outer(size * np.exp(1j * phase), wave(times, period / order, sigma)).real

    factors = rng.normal(size=(genes, 4)) @ rng.normal(size=(4, samples)) / 2
    noise = np.sqrt(1 - shared) * rng.normal(size=logs.shape) + np.sqrt(shared) * factors
    logs += truth[["noise"]].to_numpy() * noise * rng.lognormal(0, quality_spread, samples)
    lateness = (times - times.mean()) / times.std() + rng.normal(size=samples)
    sheet = {"batch": np.argsort(np.argsort(lateness)) * batches // samples} if batches > 1 else {}
    sheet |= {"subject": replicate} if subjects else {}
    for labels in sheet.values():
        logs += rng.normal(0, 0.4, (genes, labels.max() + 1))[:, labels]

    counts = rng.poisson(2**logs * rng.lognormal(0, depth_spread, samples))
    data = TimeCourse.from_arrays(
        counts,
        times,
        genes=truth.index,
        replicates=[str(number + 1) for number in replicate],
        columns={name: labels + 1 for name, labels in sheet.items()},
        time_unit="h",
        transform="counts",
    )
    return SimulatedCulture(data, truth)
