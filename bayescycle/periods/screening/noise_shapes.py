"""What a gene that does not cycle may do: a small set of covariances, each up to a scale."""

from collections.abc import Iterator

import numpy as np

from bayescycle.noise.autoregression import correlation

_CORRELATIONS = (-0.5, 0.0, 0.3, 0.55, 0.8, 0.95)
_TRANSIENT_SIZES = (0.0, 3.0, 15.0)
_RESPONSE_SIZE = 3.5
_REPLICATE_SHARES = (0.0, 0.6, 0.95)


def noise_shapes(times: np.ndarray, replicates: np.ndarray) -> Iterator[np.ndarray]:
    """Yield sample × sample covariances.

    Each is AR(1) noise, of which replicates share a part, plus a transient that dies away after
    the first sample, as the shock of a release does. A few more have a delayed response instead: a
    pulse or a switch.
    """
    distinct, position = np.unique(times, return_inverse=True)
    spacing = np.ptp(distinct) / (len(distinct) - 1)
    lags = np.abs(times[:, None] - times) / spacing
    # A negative correlation stands for artefacts that alternate from one sample to the next.
    alternation = (-1.0) ** (position[:, None] + position)
    serial = [
        correlation(np, max(abs(rho), 1e-300), lags) * (alternation if rho < 0 else 1)
        for rho in _CORRELATIONS
    ]
    # A little independent noise keeps samples at nearly the same time from being tied together.
    serial = [0.95 * matrix + 0.05 * (lags == 0) for matrix in serial]
    if len(distinct) < len(times):
        own = replicates[:, None] == replicates
        serial = [m * np.where(own, 1, share) for m in serial for share in _REPLICATE_SHARES]

    lifetimes = np.geomspace(spacing / 2, np.ptp(distinct) / 5, 6)
    decays = np.exp(-(times[:, None] - distinct[0]) / lifetimes)
    transient = decays @ decays.T / len(lifetimes)
    yield from (m + size**2 * transient for size in _TRANSIENT_SIZES for m in serial)

    elapsed, mild = (times - distinct[0])[:, None], serial[len(serial) // 3]
    for delay in np.geomspace(2 * spacing, np.ptp(distinct) / 2, 5):
        peaks = delay * np.array([0.75, 1, 1.3])
        pulses = np.exp(-(((elapsed - peaks) / (0.4 * peaks)) ** 2) / 2)
        responses = np.c_[pulses, np.tanh((elapsed - delay) / (0.3 * delay)) / 2]
        yield mild + _RESPONSE_SIZE**2 * responses @ responses.T
