"""What a posterior predictive check looks at: features of residuals that the model could miss."""

import numpy as np

from bayescycle.periods.estimation.observations import Observations


def discrepancies(
    observations: Observations, residuals: np.ndarray, period: np.ndarray
) -> dict[str, np.ndarray]:
    """Return each feature for residuals (draws, genes, samples), given periods (draws, genes)."""
    variances = (residuals**2).sum(-1, keepdims=True) / observations.counts[:, None]
    scores = residuals / np.sqrt(variances)
    series = (
        scores @ observations.lags.pool / observations.lags.counts
        if observations.replicated
        else scores
    )
    harmonic = np.exp(4j * np.pi * observations.times / period[..., None])
    features = {
        "spread": np.sqrt(variances.mean((1, 2))),
        "serial_correlation": (series[..., 1:] * series[..., :-1]).sum((1, 2))
        / (series**2).sum((1, 2)),
        "kurtosis": ((scores**2) ** 2).sum((1, 2)) / observations.counts.sum(),
        "second_harmonic": (
            2 * np.abs(np.vecdot(harmonic, scores) / observations.counts) ** 2
        ).mean(1),
    }
    if (genes := len(observations.counts)) > 1:
        units = scores / np.sqrt(observations.counts)[:, None]
        products = units @ units.mT if genes < len(observations.times) else units.mT @ units
        between = ((products**2).sum((1, 2)) - genes) / (genes * (genes - 1))
        features["gene_correlation"] = np.sqrt(between.clip(0))
    return features
