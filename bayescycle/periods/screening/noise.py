"""What a gene that does not cycle may do over time: a small set of covariances."""

from functools import lru_cache

import numpy as np

from bayescycle.data.design import Design
from bayescycle.linear.regression import SampleCovariance
from bayescycle.noise.autoregression import correlation

# These are grids, not thresholds: the genome sets the share of each covariance.
_CORRELATIONS = (-0.5, 0.0, 0.3, 0.55, 0.8, 0.95)
_SHARED_BY_REPLICATES = (0.0, 0.6, 0.95)
# In standard deviations of the gene's noise.
_TRANSIENT_SIZE, _RESPONSE_SIZE = 8.0, 3.5


def noise_covariances(design: Design) -> list[SampleCovariance]:
    """Return covariances over the samples of one environment.

    Each is AR(1) noise, of which replicates may share a part, with or without a transient that dies
    away after the first sample, as the shock of a release does. A few more have a delayed response
    instead: a pulse or a switch.
    """
    return _for_design(tuple(design.times), tuple(design.replicate))


# The search, its test and the screen all ask for these, and so does each further environment.
@lru_cache(maxsize=1)
def _for_design(times: tuple[float, ...], replicates: tuple[int, ...]) -> list[SampleCovariance]:
    design = Design(np.array(times), np.zeros(len(times)))
    series = np.equal.outer(replicates, replicates)
    elapsed, span = design.times - design.all_times[0], np.ptp(design.all_times)
    spacing = span / (len(design.all_times) - 1)
    lags = np.abs(elapsed[:, None] - elapsed) / spacing
    # A negative correlation stands for artefacts that alternate from one sample to the next.
    signs = (-1.0) ** (design.time[:, None] + design.time)
    serial = [np.eye(len(design))]
    for rho in _CORRELATIONS:
        matrix = correlation(np, abs(rho), lags) * signs ** (rho < 0) if rho else 1.0 * (lags == 0)
        for shared in _SHARED_BY_REPLICATES if design.replicated else (0.0,):
            if rho or shared:
                # A little independent noise keeps samples at nearly one time from being tied.
                serial.append(0.95 * matrix * np.where(series, 1, shared) + 0.05 * serial[0])

    decays = np.exp(-elapsed[:, None] / np.geomspace(spacing / 2, span / 5, 6))
    transient = _TRANSIENT_SIZE**2 * decays @ decays.T / decays.shape[1]
    responses = []
    for delay in np.geomspace(2 * spacing, span / 2, 5):
        peaks = delay * np.array([0.75, 1, 1.3])
        pulses = np.exp(-(((elapsed[:, None] - peaks) / (0.4 * peaks)) ** 2) / 2)
        patterns = np.c_[pulses, np.tanh((elapsed - delay) / (0.3 * delay)) / 2]
        responses.append(serial[len(serial) // 3] + _RESPONSE_SIZE**2 * patterns @ patterns.T)
    return list(
        map(SampleCovariance, [*serial, *(matrix + transient for matrix in serial), *responses])
    )
