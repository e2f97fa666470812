"""Each gene's fit with a period and σ of its own."""

import numpy as np
import pandas as pd

from bayescycle.inference.circular import wrap_difference
from bayescycle.periods.estimation.bounds import Bounds
from bayescycle.periods.estimation.least_squares import WaveFits, fit_each
from bayescycle.periods.estimation.problem import determined
from bayescycle.periods.rules import DISTORTED_RANGES


def own_fits(
    times: np.ndarray, values: np.ndarray, bounds: Bounds, checked: np.ndarray | None = None
) -> pd.DataFrame:
    """Return each gene's least-squares estimates, and whether they are `at_bound`.

    The `checked` genes are fitted again without the first two times, as Liu et al. (2004) do. Where
    that shows the first fit to be `distorted`, the second one stands.
    """
    fits = _table(fit_each(times, values, bounds))
    if checked is not None:
        replacements = _refit_distorted(times, values, bounds, fits[checked])
        fits.loc[replacements.index] = replacements
        fits["distorted"] = fits.index.isin(replacements.index)
    return fits.assign(at_bound=np.logical_or(*bounds.touched(fits["period"], fits["sigma"])))


def _table(fits: WaveFits) -> pd.DataFrame:
    names = ("amplitude", "period", "sigma", "phase", "intercept", "slope", "sse")
    return pd.DataFrame({name: getattr(fits, name) for name in names})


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
    return refits[distances > median + DISTORTED_RANGES * (high - low)]
