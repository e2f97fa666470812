"""Simulated synchronised cultures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayescycle.curves.quadrature import wave
from bayescycle.data.timecourse import TimeCourse
from bayescycle.noise.autoregression import innovation_sd
from bayescycle.studies.settings import check_settings

type Seed = int | np.random.Generator

HELA_TIMES = np.arange(47.0)
HELA_PERIOD, HELA_SIGMA = 14.42, 0.073

# Table 1 of Liu et al. (2004), PNAS 101:7240. Periods are in hours.
_TABLE_1 = {
    "CCNE1": (0.67, 15.1, 0.054, 0.56, 0.46, 0.002, 1.705),
    "CDC6": (0.69, 14.7, 0.056, 5.96, 0.46, 0.000, 1.774),
    "PCNA": (0.62, 15.1, 0.074, 5.87, 0.54, 0.012, 1.529),
    "E2F1": (0.46, 14.3, 0.055, 5.83, 0.42, 0.005, 1.346),
    "RFC4": (0.36, 14.3, 0.058, 5.47, 0.38, 0.007, 1.224),
    "RRM2": (0.69, 15.3, 0.075, 5.36, 0.76, -0.008, 3.281),
    "CDC2": (1.33, 14.8, 0.081, 4.24, 0.12, 0.005, 8.157),
    "TOP2A": (0.81, 14.6, 0.080, 3.74, 0.14, 0.008, 3.345),
    "CCNA2": (0.58, 14.5, 0.068, 3.55, 0.55, -0.003, 2.785),
    "CCNF": (1.00, 13.9, 0.083, 3.25, 0.44, 0.000, 2.946),
    "STK15": (1.23, 14.2, 0.076, 3.06, 0.32, 0.004, 3.257),
    "CCNB1": (0.37, 13.9, 0.115, 2.67, 0.36, 0.003, 1.420),
    "PLK": (1.16, 14.0, 0.070, 2.61, 0.43, 0.005, 1.741),
    "BUB1": (0.69, 13.8, 0.073, 2.51, 0.56, -0.002, 1.608),
    "VEGFC": (0.49, 14.4, 0.068, 2.66, 0.67, 0.003, 1.781),
    "PTTG1": (0.52, 14.6, 0.071, 2.40, 0.54, 0.008, 1.068),
    "CDKN3": (0.51, 14.0, 0.096, 2.25, 0.30, 0.007, 1.842),
    "RAD21": (0.36, 13.2, 0.084, 1.81, 0.29, 0.009, 1.745),
}


def liu_table() -> pd.DataFrame:
    """Return Table 1 of Liu et al. (2004): 18 HeLa markers, each fitted on its own."""
    columns = ["amplitude", "period", "sigma", "phase", "intercept", "slope", "sse"]
    return pd.DataFrame.from_dict(_TABLE_1, orient="index", columns=columns).rename_axis("gene")


def hela_markers() -> pd.DataFrame:
    """Return the 18 markers of Table 1 as genes for `simulate_culture`."""
    table = liu_table()
    table["noise"] = np.sqrt(table["sse"] / (len(HELA_TIMES) - 6))
    return table.drop(columns=["period", "sigma", "sse"])


def random_genes(
    count: int,
    *,
    cycling: float = 0.05,
    amplitude: tuple[float, float] = (0.3, 1.2),
    noise: float = 0.22,
    correlation: tuple[float, float] = (0.0, 0.5),
    shocked: float = 0.1,
    duration: float = 46.0,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Draw a genome for `simulate_culture`, with the faults of a real one.

    A share `cycling` of the genes cycles, with amplitudes and AR(1) correlations uniform on their
    ranges. Noise levels are lognormal about `noise`. Every gene drifts over `duration`, and a
    share `shocked` starts with a transient.
    """
    check_settings(genes=count, cycling=cycling, noise=noise, shocked=shocked, duration=duration)
    rng = np.random.default_rng(seed)

    def chosen(share: float) -> np.ndarray:
        return rng.permutation(count) < round(share * count)

    genes = {
        "amplitude": chosen(cycling) * rng.uniform(*amplitude, count),
        "phase": rng.uniform(0, 2 * np.pi, count),
        "intercept": rng.normal(0, 0.4, count),
        "slope": rng.normal(0, 0.25 / duration, count),
        "noise": noise * rng.lognormal(0, 0.35, count),
        "correlation": rng.uniform(*correlation, count),
        "shock": chosen(shocked) * rng.normal(0, 1.2, count),
        "shock_time": duration * rng.uniform(0.02, 0.08, count),
    }
    return pd.DataFrame(genes, pd.Index([f"gene{i + 1}" for i in range(count)], name="gene"))


@dataclass(frozen=True)
class SimulatedCulture:
    """Simulated data, and the table of true gene parameters behind it."""

    data: TimeCourse
    truth: pd.DataFrame


def simulate_culture(
    genes: pd.DataFrame | None = None,
    *,
    period: float = HELA_PERIOD,
    sigma: float = HELA_SIGMA,
    times: ArrayLike = HELA_TIMES,
    replicates: int = 1,
    correlation: float = 0.0,
    shared: float = 0.0,
    tails: float | None = None,
    missing: float = 0.0,
    environment: str | None = None,
    time_unit: str | None = None,
    seed: Seed = 0,
) -> SimulatedCulture:
    """Simulate a culture from the random-periods model. The defaults are the paper's experiment.

    Parameters
    ----------
    genes
        A row a gene, with `amplitude`, `phase` and `noise` (a standard deviation). Optional
        columns: `intercept`, `slope`; a transient `shock` × exp(−t / `shock_time`); and `period`,
        `sigma` and `correlation`, which override the arguments. By default, `hela_markers()`.
    correlation
        Of the noise at consecutive times. Each replicate is a series of its own.
    shared
        The share of each gene's noise variance that is common to all genes.
    tails
        Degrees of freedom of Student-t innovations, above 2. None is Gaussian.
    missing
        The share of values removed at random.
    time_unit
        A name for the unit of `times` and `period`, such as "h", for findings and figures.
    """
    check_settings(period=period, sigma=sigma, replicates=replicates, correlation=correlation)
    check_settings(shared=shared, tails=tails, missing=missing)
    rng = np.random.default_rng(seed)
    defaults = {"intercept": 0.0, "slope": 0.0, "shock": 0.0, "shock_time": 1.0}
    defaults |= {"period": period, "sigma": sigma, "correlation": correlation}
    truth = hela_markers() if genes is None else genes
    truth = truth.assign(**{name: value for name, value in defaults.items() if name not in truth})
    gene = {name: truth[name].to_numpy(float)[:, None] for name in truth.select_dtypes("number")}
    times = np.sort(np.asarray(times, float))

    cultures, culture_of = np.unique(truth[["period", "sigma"]], axis=0, return_inverse=True)
    waves = np.array([wave(times, *culture) for culture in cultures])[culture_of]
    means = (gene["amplitude"] * np.exp(1j * gene["phase"]) * waves).real
    means += gene["intercept"] + gene["slope"] * times
    means += gene["shock"] * np.exp(-(times - times[0]) / gene["shock_time"])

    shape = (replicates, len(truth), len(times))
    own = _autoregression(_innovations(rng, shape, tails), gene["correlation"][:, 0])
    common = _innovations(rng, (replicates, 1, len(times)), tails)
    common = _autoregression(common, gene["correlation"].mean())
    noise = gene["noise"] * (np.sqrt(1 - shared) * own + np.sqrt(shared) * common)
    values = np.hstack(list(means + noise))
    values[rng.random(values.shape) < missing] = np.nan

    data = TimeCourse.from_arrays(
        values,
        np.tile(times, replicates),
        genes=truth.index,
        environments=None if environment is None else [environment] * values.shape[1],
        time_unit=time_unit,
        transform="none",
    )
    return SimulatedCulture(data, truth)


def simulate_cultures(
    cultures: Mapping[str, Mapping[str, Any]], *, seed: Seed = 0, **common: Any
) -> TimeCourse:
    """Simulate the same genes in several environments.

    `cultures` gives each environment's arguments to `simulate_culture`, beyond the `common` ones.
    """
    rng = np.random.default_rng(seed)
    parts = [
        simulate_culture(**{**common, **own}, environment=name, seed=rng).data
        for name, own in cultures.items()
    ]
    return join_cultures(parts)


def join_cultures(parts: Sequence[TimeCourse]) -> TimeCourse:
    """Put simulated cultures of the same genes into one table."""
    return TimeCourse.from_arrays(
        np.hstack([part.values for part in parts]),
        np.concatenate([part.times for part in parts]),
        genes=parts[0].genes,
        environments=np.concatenate([part.environments for part in parts]),
        time_unit=parts[0].time_unit,
    )


def _innovations(
    rng: np.random.Generator, shape: tuple[int, ...], tails: float | None
) -> np.ndarray:
    if tails is None:
        return rng.standard_normal(shape)
    return rng.standard_t(tails, shape) * np.sqrt(1 - 2 / tails)


def _autoregression(innovations: np.ndarray, correlation: np.ndarray | float) -> np.ndarray:
    """Return a stationary AR(1) series of unit variance along the last axis.

    `SerialNoise.colour` allows fractional lags, and so needs ρ > 0. Here ρ may be 0 or negative.
    """
    series = innovations * innovation_sd(np, correlation)[..., None]
    series[..., 0] = innovations[..., 0]
    for step in range(1, series.shape[-1]):
        series[..., step] += correlation * series[..., step - 1]
    return series
