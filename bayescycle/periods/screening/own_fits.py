"""Each gene's fit with a period and σ of its own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayescycle.inference.circular import wrap_difference
from bayescycle.inference.estimates import interval
from bayescycle.inference.sandwich import invert
from bayescycle.periods import rules
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.least_squares import WaveFits, fit_each
from bayescycle.periods.estimation.problem import determined
from bayescycle.periods.estimation.trajectory import PERIOD, PHASE, SIGMA, linearise

_WAVE = ("period", "sigma", "amplitude", "phase")


def own_fits(
    times: np.ndarray, values: np.ndarray, bounds: Bounds, nuisance: np.ndarray, level: float
) -> pd.DataFrame:
    """Return each gene's least-squares estimates, with intervals that allow for serial noise.

    `nuisance` holds the columns of the baseline. The intercept and the slope are its mean line.
    """
    fits = fit_each(times, values, bounds, nuisance)
    line = np.vander(times, 2, increasing=True)
    trend = fits.baseline @ (np.linalg.pinv(line) @ nuisance).T
    table = _table(replace(fits, baseline=trend))
    limits = _limits(times, values - fits.baseline @ nuisance.T, table, bounds, nuisance, level)
    return _with_bounds(table, bounds).assign(**limits)


def published_fits(
    times: np.ndarray, values: np.ndarray, bounds: Bounds, checked: np.ndarray, level: float = 0.95
) -> pd.DataFrame:
    """Return each gene's least-squares estimates, as Liu et al. (2004) make them.

    The `checked` genes are fitted again without the first two times. Where that shows the first fit
    to be `distorted`, the second one stands.
    """
    table = _table(fit_each(times, values, bounds))
    replacements = _refit_distorted(times, values, bounds, table[checked])
    table.loc[replacements.index] = replacements
    table["distorted"] = table.index.isin(replacements.index)
    line = np.vander(times, 2, increasing=True)
    cycles = values - table[["intercept", "slope"]].to_numpy() @ line.T
    cycles[np.ix_(table["distorted"], times <= np.unique(times)[1])] = np.nan
    limits = _limits(times, cycles, table, bounds, line, level, serial=False)
    return _with_bounds(table, bounds).assign(**limits)


def _table(fits: WaveFits) -> pd.DataFrame:
    names = ("amplitude", "period", "sigma", "phase", "intercept", "slope", "sse")
    return pd.DataFrame({name: getattr(fits, name) for name in names})


def _with_bounds(table: pd.DataFrame, bounds: Bounds) -> pd.DataFrame:
    return table.assign(at_bound=np.logical_or(*bounds.touched(table["period"], table["sigma"])))


def _limits(
    times: np.ndarray,
    cycles: np.ndarray,
    table: pd.DataFrame,
    bounds: Bounds,
    nuisance: np.ndarray,
    level: float,
    serial: bool = True,
) -> dict[str, np.ndarray]:
    """Wald limits of T and σ, for `cycles` that are the values less their fitted baseline.

    Var θ̂ = s² (VᵀV)⁻¹ for the Jacobian V. With `serial`, s² is the noise's spectrum near the
    cycle's frequency, since only noise on that time scale can move the estimates.
    """
    estimates = table[list(_WAVE)].to_numpy()
    variances, df = np.zeros((len(table), 2)), np.ones(len(table))
    free = [PERIOD] * (bounds.period[0] < bounds.period[1]) + [SIGMA] * (bounds.sigma > 0)
    if len(table) and free:
        means, jacobian = linearise(times, np.pad(estimates, [(0, 0), (0, 2)]))
        seen = np.isfinite(cycles)
        baseline = np.broadcast_to(nuisance, (len(table), *nuisance.shape))
        wave = jacobian[..., [*free, *range(SIGMA + 1, PHASE + 1)]]
        columns = np.concatenate([wave, baseline], axis=-1) * seen[..., None]
        inverse, residuals = invert(columns.mT @ columns), np.nan_to_num(cycles - means)
        df = (seen.sum(axis=1) - columns.shape[-1]).clip(1)
        noise = (residuals**2).sum(axis=1) / df
        if serial:
            near = _noise_near_cycle(times, seen, residuals, columns, inverse, estimates[:, PERIOD])
            noise, df = near
        variances[:, free] = noise[:, None] * inverse.diagonal(0, 1, 2)[:, : len(free)]
    period = interval(estimates[:, PERIOD], variances[:, PERIOD], level, df)
    square = interval(estimates[:, SIGMA] ** 2, variances[:, SIGMA], level, df)
    return {f"period_{end}": period[end].clip(0) for end in ("lower", "upper")} | {
        f"sigma_{end}": np.sqrt(square[end].clip(0)) for end in ("lower", "upper")
    }


def _noise_near_cycle(
    times: np.ndarray,
    seen: np.ndarray,
    residuals: np.ndarray,
    columns: np.ndarray,
    inverse: np.ndarray,
    period: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The residuals' mean square along the cosines slower than a few cycles, and its df.

    Fitting removes some of each cosine, and the degrees of freedom count what is left.
    """
    ranks = np.arange(1, len(times))
    distinct = len(np.unique(times))
    cosines = np.cos(np.pi * np.outer(times - times.min(), ranks[: distinct - 1]) / np.ptp(times))
    fastest = 2 * rules.NOISE_BAND * np.ptp(times) / period
    count = int(max(fastest.max(), columns.shape[-1] + rules.NOISE_DF))
    basis = np.linalg.qr(np.c_[np.ones(len(times)), cosines[:, :count]]).Q
    if basis.shape[1] >= distinct:
        basis = np.eye(len(times))
    band = (
        np.arange(basis.shape[1])
        <= np.maximum(fastest, columns.shape[-1] + rules.NOISE_DF)[:, None]
    )
    band |= basis.shape[1] == len(times)
    overlap = basis.T @ columns
    left = seen @ basis**2 - np.vecdot(overlap @ inverse, overlap)
    df = (left * band).sum(axis=1).clip(1)
    return ((residuals @ basis) ** 2 * band).sum(axis=1) / df, df.round()


def _refit_distorted(
    times: np.ndarray, values: np.ndarray, bounds: Bounds, fits: pd.DataFrame
) -> pd.DataFrame:
    """The refits that lie more than three interquartile ranges beyond the median distance."""
    distinct = np.unique(times)
    later = times > distinct[1]
    values = values[fits.index][:, later]
    able = determined(values, times[later], 6)
    fits = fits[able]
    if fits.empty:
        return fits
    refits = _table(fit_each(times[later], values[able], bounds)).set_axis(fits.index)
    moves = (refits - fits).drop(columns="sse")
    moves["phase"] = wrap_difference(moves["phase"])
    # The paper's unit, the hour, is its sampling interval. Using that keeps the rule unit-free.
    interval = np.median(np.diff(distinct))
    moves["period"] /= interval
    moves["slope"] *= interval
    distances = np.linalg.norm(moves, axis=1)
    low, median, high = np.quantile(distances, [0.25, 0.5, 0.75])
    return refits[distances > median + rules.DISTORTED_RANGES * (high - low)]
