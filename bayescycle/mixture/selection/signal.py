"""Whether there is anything to cluster."""

import numpy as np
from scipy.special import chdtrc

from bayescycle.inference.fdr import benjamini_hochberg
from bayescycle.linear.model import LinearFit
from bayescycle.mixture import rules
from bayescycle.mixture.estimation.layout import Layout
from bayescycle.mixture.estimation.observations import Observations


def has_signal(genes: Observations, layout: Layout) -> bool:
    """Return whether the genes differ from their mean by more than noise."""
    values = np.where(genes.missing, np.nan, genes.values - genes.values.mean(axis=0))
    if genes.variances is None:
        return (
            _samples_are_independent(np.nan_to_num(values), layout.contrasts) < rules.SIGNAL_LEVEL
        )
    return _no_gene_responds(values, layout) < rules.SIGNAL_LEVEL


def _no_gene_responds(values: np.ndarray, layout: Layout) -> float:
    """Judge each gene's cell means by its replicates, and combine the F tests as Simes (1986)."""
    cells = layout.design.membership
    fit = LinearFit.of(values, np.c_[cells, layout.nuisance], weights=layout.weights)
    baseline = np.linalg.lstsq(cells, layout.baseline)[0]
    responses = np.eye(len(baseline)) - baseline @ np.linalg.pinv(baseline)
    p_values = fit.test(responses, layout.baseline).p_value
    return float(np.nanmin(benjamini_hochberg(p_values), initial=1))


def _samples_are_independent(values: np.ndarray, contrasts: np.ndarray) -> float:
    """Test whether a variance for each sample accounts for the genes' scatter Σ_i y_i y_iᵀ.

    If so, what is left of its k free entries has a squared norm of about Σ_i |y_i|⁴ χ²_k / k,
    however the genes differ in their noise.
    """
    projector = contrasts.T @ contrasts
    values = values @ projector
    scatter = values.T @ values
    variances, _, rank, _ = np.linalg.lstsq(projector**2, scatter.diagonal())
    free = len(contrasts) * (len(contrasts) + 1) // 2 - rank
    if free < 1:
        return 0.0  # So few samples cannot tell signal from noise, and the genes may have some.
    left = np.sum((scatter - projector * variances @ projector) ** 2)
    return float(chdtrc(free, free * left / np.sum(np.vecdot(values, values) ** 2)))
